/* What the launch logic tells a kernel. Compiled as C, CUDA and OpenCL C, so it includes nothing, and
 * its structs have no padding for compilers to disagree on. */
#ifndef XG_GPU_ARGUMENTS_H
#define XG_GPU_ARGUMENTS_H

/* The public header's numbers, which a kernel cannot include and must be able to test with #if. */
#define XG_GPU_BOOL 1
#define XG_GPU_INT8 2
#define XG_GPU_UINT8 3
#define XG_GPU_INT16 4
#define XG_GPU_INT32 5
#define XG_GPU_INT64 6
#define XG_GPU_FLOAT16 7
#define XG_GPU_BFLOAT16 8
#define XG_GPU_FLOAT32 9
#define XG_GPU_FLOAT64 10
#define XG_GPU_COMPLEX64 11
#define XG_GPU_COMPLEX128 12

enum {
    XG_GPU_ADD = 1,
    XG_GPU_SUBTRACT,
    XG_GPU_MULTIPLY,
    XG_GPU_DIVIDE,
    XG_GPU_POW,
    XG_GPU_EXP,
    XG_GPU_LOG,
    XG_GPU_ABS,
    XG_GPU_SIGN,
    XG_GPU_LESS,
    XG_GPU_EQUAL,
    XG_GPU_SELECT,
    XG_GPU_MAXIMUM,
    XG_GPU_MINIMUM
};

enum {
    XG_GPU_MAX_RANK = 12,
    XG_GPU_OPERANDS = 4,
    XG_GPU_TERMS = 2, /* enough for a causal, padding or row mask */
    XG_GPU_PACK_BYTES = 16,
    XG_GPU_BATCH = 4, /* packs that a thread loads at once from each operand */

    /* Threads in a group, where the device allows so many. Only the slice kernels and mask_bits ask for
       other sizes. Smaller ones would reach a multiprocessor's limit on groups before its limit on threads.
     */
    XG_GPU_GROUP_SIZE = 256,
    XG_GPU_SMALLEST_GROUP = 128,
    XG_GPU_LARGEST_GROUP = 512
};

/* Divides n by taking the high half of 2 * n * multiplier and shifting it. */
typedef struct xg_gpu_divisor {
    uint64_t multiplier, shift;
} xg_gpu_divisor;

/* jump * (n / period), all in 32 bits. */
typedef struct xg_gpu_term {
    uint32_t multiplier, shift, jump;
} xg_gpu_term;

/* xg_gpu_operand.traits */
enum {
    XG_GPU_DENSE = 1 << 0,  /* element n is n elements in */
    XG_GPU_NARROW = 1 << 1, /* its terms, with jumps[0], find every element */
    XG_GPU_ACCUMULATE = 1 << 2,
    XG_GPU_INVERTED = 1 << 3 /* a mask whose every element counts as its opposite */
};

/* An axis's period is the number of elements in the axes within it, and its jump is what its stride adds
 * to where those would have led. So element n is the sum of jumps[k] * (n / periods[k]) elements in, and
 * an axis that this operand could merge with the one before costs nothing. */
typedef struct xg_gpu_operand {
    uint64_t offset;
    int64_t jumps[XG_GPU_MAX_RANK];
    xg_gpu_term terms[XG_GPU_TERMS];

    /* A power of two. So many elements, from any multiple of it on, are all one element, or are side by
     * side from a multiple of it on. */
    uint32_t grain;
    uint16_t traits, dtype;
} xg_gpu_operand;

/* The first member of every family's arguments. The axes are innermost first, and the nest's elements are
 * numbered in that order. */
typedef struct xg_gpu_nest {
    xg_gpu_divisor periods[XG_GPU_MAX_RANK];
    xg_gpu_operand operands[XG_GPU_OPERANDS];
    uint64_t rank;
    uint64_t first_group; /* of this launch, where the grid takes several */
} xg_gpu_nest;

/* move, convert and map. */
typedef struct xg_gpu_elementwise_arguments {
    xg_gpu_nest nest;
    uint64_t count;            /* of the nest's elements */
    uint64_t length;           /* of the table that is gathered from or scattered to */
    uint64_t constant_bits[2]; /* the bits of a constant operand, repeated to fill a pack */
    uint32_t block;            /* elements for each group */
    uint32_t function;
} xg_gpu_elementwise_arguments;

/* sum. The nest's elements are laid out as a matrix, which is cut into a block for each group. */
typedef struct xg_gpu_sum_arguments {
    xg_gpu_nest nest;
    uint64_t rows, columns;
    uint64_t block_rows, block_columns;
    uint64_t blocks_across;
    xg_gpu_divisor by_blocks_across;
    uint64_t segments; /* blocks along a slice; several yield partial sums */
    uint16_t function;
    uint16_t sums_columns; /* whether a slice is a column of the matrix, and not a row */
    uint32_t lane_shift;   /* log2 of the threads across a block */
} xg_gpu_sum_arguments;

/* How many elements of this width make up a chunk of a selection: 16 KiB, or half that of bytes. */
#define XG_GPU_CHUNK(width) ((width) == 1 ? 8192 : 16384 / (width))

/* select. The mask has a bit for each element of the spread side, or for each of its rows. */
typedef struct xg_gpu_select_arguments {
    xg_gpu_nest nest;
    uint64_t bits, chunks;
    uint64_t length;     /* of the packed side */
    uint64_t row_length; /* elements for each bit */
    uint64_t tail_share; /* how much of the packed side's tail each group clears */
    uint64_t segments;   /* groups that share a row */
    xg_gpu_divisor by_segments;
    uint32_t chunk;       /* bits in a chunk */
    uint32_t checked_op;  /* the op to record if the length is wrong, or 0 to write the count */
    uint32_t has_offsets; /* whether the chunks' counts have been scanned */
    uint16_t lane_shift;  /* log2 of the threads that copy a row */
    uint16_t row_shift;   /* log2 of the rows for each group */
} xg_gpu_select_arguments;

/* How the slice kernels lay their threads over memory. docs/gpu.md draws each layout. */
#define XG_GPU_ROWS 1
#define XG_GPU_SHORT_ROWS 2
#define XG_GPU_COLUMNS 3

/* A thread's share of a tile: up to RUNS runs, each of RUN_LENGTH elements, in each of BREADTH neighbouring
 * slices. A GPU holds it in registers. `serial` says that groups have one thread, as on a CPU, which holds
 * it in its cache. */
#define XG_GPU_RUN_LENGTH(layout, width, serial)                                                           \
    ((layout) == XG_GPU_SHORT_ROWS ? 2                                                                     \
     : (serial)                    ? 8                                                                     \
     : (layout) == XG_GPU_ROWS     ? XG_GPU_PACK_BYTES / (width)                                           \
     : (width) == 8                ? 4                                                                     \
                                   : 8)
#define XG_GPU_RUNS(layout, width, serial, scans)                                                          \
    ((layout) == XG_GPU_SHORT_ROWS ? ((serial) && !(scans) ? 16                                            \
                                      : (width) == 8       ? 4                                             \
                                                           : 8)                                                  \
     : (serial) && (scans)         ? 16                                                                    \
     : (layout) == XG_GPU_ROWS     ? ((serial) ? 256 : XG_GPU_BATCH)                                       \
     : (serial)                    ? 32                                                                    \
                                   : 3)
#define XG_GPU_BREADTH(layout, width, serial, scans)                                                       \
    ((layout) != XG_GPU_COLUMNS || (scans) ? 1 : (serial) ? 16 : (width) == 2 ? 2 : 1)

/* The most threads in a group, on a device with these two sizes. 64-bit numbers need more registers than
 * the largest groups allow. */
#define XG_GPU_MOST_THREADS(layout, width, group_size, largest_group)                                      \
    ((layout) == XG_GPU_SHORT_ROWS && (group_size) > 64 ? 64                                               \
     : (layout) == XG_GPU_ROWS && (width) < 8           ? (largest_group)                                  \
                                                        : (group_size))

enum {
    /* A team of so many threads has one for each element at either end of a row. */
    XG_GPU_END_LANES = 8,

    /* A segment has fewer elements than this, so that a group counts them in 32 bits. */
    XG_GPU_LONGEST_SEGMENT = 1 << 30
};

/* The bytes of its first operand that a group of short rows stages, where so many operands are tiled. */
#define XG_GPU_SHORT_BYTES(tiled) (XG_GPU_PACK_BYTES * (1024 / (tiled)))

/* xg_gpu_slice_arguments.flags. The first three say which stages a launch carries out. */
enum {
    XG_GPU_REDUCE = 1 << 0,  /* reduce the tiles of the group's segment */
    XG_GPU_COMBINE = 1 << 1, /* take in the partials that an earlier launch wrote */
    XG_GPU_APPLY = 1 << 2,   /* write results; a launch without this stage writes partials */
    XG_GPU_HAS_ENDS = 1 << 3,
    XG_GPU_EXCLUSIVE = 1 << 4,
    XG_GPU_REVERSE = 1 << 5
};

/* xg_gpu_slice_arguments.function in p_norm. */
enum { XG_GPU_NORM_0, XG_GPU_NORM_1, XG_GPU_NORM_2, XG_GPU_NORM_INFINITY, XG_GPU_NORM_P };

/* The families that work along one axis. The nest has the other axes, so its elements are the slices. */
typedef struct xg_gpu_slice_arguments {
    xg_gpu_nest nest;
    int64_t strides[XG_GPU_OPERANDS]; /* along the axis, in bytes */
    uint64_t slices, length;
    uint64_t tiles;  /* in a slice */
    uint64_t blocks; /* of slices; each has a group for each segment */
    xg_gpu_divisor by_blocks;
    uint64_t segments;     /* in a slice */
    uint64_t constants[2]; /* the bits of the op's own numbers, in the type that it computes in */
    uint32_t segment_tiles;
    uint32_t kept_tiles;             /* how many wait in local memory for the second pass */
    uint32_t lane_shift, team_shift; /* log2 of the threads in a team, and of the teams in a group */
    uint32_t run_shift;              /* log2 of the elements in one run of each lane */
    uint32_t lanes, span;            /* threads in a team, and elements of a slice in a tile */
    uint32_t runs;                   /* for each thread in a tile */
    uint32_t rounds;                 /* times that each team moves on to further slices */
    uint32_t flags, function;
    uint32_t padding;
} xg_gpu_slice_arguments;

#endif
