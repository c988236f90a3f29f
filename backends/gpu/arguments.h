/* What the launch logic tells a kernel. This file is compiled as C, CUDA and OpenCL C, so it includes
 * nothing, and its structs have no padding for the compilers to disagree on.
 *
 * A kernel runs as a grid of groups of threads, which CUDA calls blocks and OpenCL work-groups. Local
 * memory is what a group shares. A vector is 16 bytes of consecutive elements. docs/gpu.md explains the
 * other terms. */
#ifndef XG_GPU_ARGUMENTS_H
#define XG_GPU_ARGUMENTS_H

/* These repeat xg_kind and xg_function, whose headers a kernel cannot include. job.c checks that they
 * agree. The kinds are macros so that a kernel can test XG_VARIANT_KIND with #if. */
#define XG_GPU_KIND_BOOL 1
#define XG_GPU_KIND_SIGNED 2
#define XG_GPU_KIND_UNSIGNED 3
#define XG_GPU_KIND_FLOAT 4
#define XG_GPU_KIND_COMPLEX 5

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
    XG_GPU_TERMS = 2, /* two are enough for a causal, padding or row mask */
    XG_GPU_VEC_BYTES = 16,
    XG_GPU_BATCH = 4, /* vectors that a thread loads at once from each operand */

    /* A group has XG_GPU_GROUP_SIZE threads if the device allows it. Only the slice kernels and mask_bits
     * ask for other sizes. Groups below the minimum would reach a multiprocessor's limit on groups before
     * its limit on threads. */
    XG_GPU_GROUP_SIZE = 256,
    XG_GPU_MIN_GROUP_SIZE = 128,
    XG_GPU_MAX_GROUP_SIZE = 512
};

/* The symbol of a kernel in the variant and layout being compiled. xg_gpu_symbol_of gives the same name. */
#define XG_GPU_SYMBOL(name) XG_GPU_EXPAND_SYMBOL(name, XG_VARIANT, XG_NARROW_DTYPE, XG_LAYOUT)
#define XG_GPU_EXPAND_SYMBOL(name, variant, narrow, layout)                                                \
    XG_GPU_PASTE_SYMBOL(name, variant, narrow, layout)
#define XG_GPU_PASTE_SYMBOL(name, variant, narrow, layout) name##_##variant##_##narrow##_##layout

/* A division by a constant: the quotient of n is the high half of 2 * n * multiplier, shifted right. */
typedef struct xg_gpu_divisor {
    uint64_t multiplier, shift;
} xg_gpu_divisor;

/* One summand of an element's offset, jump * (n / period), with the divisor and the jump in 32 bits. */
typedef struct xg_gpu_term {
    uint32_t multiplier, shift, jump;
} xg_gpu_term;

/* The bits of xg_gpu_operand.traits. */
enum {
    XG_GPU_DENSE = 1 << 0,  /* element n of the nest is at offset n */
    XG_GPU_NARROW = 1 << 1, /* jumps[0] and `terms` give every offset in 32 bits */
    XG_GPU_ACCUMULATE = 1 << 2,
    XG_GPU_INVERTED = 1 << 3 /* every element of this mask counts as its opposite */
};

/* Where an operand's elements are. Element n of the nest is at the offset, in elements,
 *
 *     sum over the axes k of jumps[k] * (n / periods[k])
 *
 * An axis's period is the number of elements in the axes inside it. Its jump is its stride, less the stride
 * that would let it merge with the next axis inward. So an axis that can merge has no jump, and costs
 * nothing. */
typedef struct xg_gpu_operand {
    uint64_t offset;
    int64_t jumps[XG_GPU_MAX_RANK];
    xg_gpu_term terms[XG_GPU_TERMS];

    /* This power of two says which vectors are one access. The `grain` elements from any multiple of
     * `grain` on either all share one address, or lie side by side from an offset that is also such a
     * multiple. */
    uint32_t grain;
    uint16_t traits, dtype;
} xg_gpu_operand;

/* The loop nest of a call, which is the first member of the arguments of every family but lists. Its axes
 * are innermost first, and its elements are numbered in that order. */
typedef struct xg_gpu_nest {
    xg_gpu_divisor periods[XG_GPU_MAX_RANK];
    xg_gpu_operand operands[XG_GPU_OPERANDS];
    uint64_t rank;
    uint64_t first_group; /* where this launch starts in a grid that takes several launches */
} xg_gpu_nest;

/* The arguments of the families move, convert, map and scale_add. */
typedef struct xg_gpu_elementwise_arguments {
    xg_gpu_nest nest;
    uint64_t count;            /* elements in the nest */
    uint64_t length;           /* elements in the table of a gather or a scatter */
    uint64_t constant_bits[2]; /* a constant operand, repeated to fill a vector, or scale_add's factors */
    uint32_t block;            /* elements for each group */
    uint32_t function;
} xg_gpu_elementwise_arguments;

/* The arguments of the family sum. The nest's elements form a matrix, of which each group takes one
 * block. */
typedef struct xg_gpu_sum_arguments {
    xg_gpu_nest nest;
    uint64_t rows, columns;
    uint64_t block_rows, block_columns;
    uint64_t blocks_across;
    xg_gpu_divisor by_blocks_across;
    uint64_t segments; /* blocks along a slice; if there are several, the kernel writes partials */
    uint16_t function;
    uint16_t sums_columns; /* whether each sum is of a column of the matrix rather than of a row */
    uint32_t lane_shift;   /* log2 of the threads across a block */
} xg_gpu_sum_arguments;

/* The number of elements of `width` bytes in a chunk of a selection. They take 16 KiB, or 8 KiB if `width`
 * is 1. */
#define XG_GPU_CHUNK(width) ((width) == 1 ? 8192 : 16384 / (width))

/* The arguments of the families mask_bits and select. The expanded side has the mask's shape, and the
 * compressed side has only the selected elements. The mask has a bit for each expanded element, or for each
 * row of them. */
typedef struct xg_gpu_select_arguments {
    xg_gpu_nest nest;
    uint64_t bits, chunks;
    uint64_t length;     /* elements on the compressed side */
    uint64_t row_length; /* elements for each bit */
    uint64_t tail_share; /* elements past the selected ones that each group may have to clear */
    uint64_t segments;   /* groups that share a row */
    xg_gpu_divisor by_segments;
    uint32_t chunk;       /* bits in a chunk */
    uint32_t checked_op;  /* the op to record if the length is wrong, or 0 to write the count */
    uint32_t has_offsets; /* whether the chunks' counts have been scanned */
    uint16_t lane_shift;  /* log2 of the threads that copy a row */
    uint16_t row_shift;   /* log2 of the rows for each group */
} xg_gpu_select_arguments;

/* One launch takes this many entries of a list. OpenCL has no addresses, so each entry there needs a
 * parameter for its buffer too. */
enum { XG_GPU_LISTED_ADDRESSES = 240, XG_GPU_LISTED_BUFFERS = 32 };

/* An array of `length` elements, of which each group takes one block. */
typedef struct xg_gpu_list_entry {
    uint64_t start; /* its address, or its offset in bytes within the entry's buffer */
    uint32_t length, first_group;
} xg_gpu_list_entry;

/* The arguments of the family lists. The first `count` entries are inputs, in the order of their groups. */
typedef struct xg_gpu_list_arguments {
    uint64_t norm_offset;  /* bytes into buffer 0, to clip's norm or to the norm of the first block */
    uint64_t constants[2]; /* the bits of the op's parameters, each a compute_t */
    uint32_t count;
    uint32_t first_output; /* the entry of the first input's output, which is 0 in place */
    uint32_t block;        /* elements for each group */
    uint32_t function;
#ifdef __OPENCL_VERSION__
    xg_gpu_list_entry entries[XG_GPU_LISTED_BUFFERS];
#else
    xg_gpu_list_entry entries[XG_GPU_LISTED_ADDRESSES];
#endif
} xg_gpu_list_arguments;

/* The ways in which the slice kernels lay their threads over memory. docs/gpu.md draws each. */
#define XG_GPU_ROWS 1
#define XG_GPU_SHORT_ROWS 2
#define XG_GPU_COLUMNS 3

/* A thread's share of a tile is up to RUNS runs of RUN_LENGTH elements, in each of BREADTH neighbouring
 * slices. `width` is the variant's, and `scans` is whether the op is a scan. `serial` is whether
 * groups have one thread, as on a CPU, which holds a large share in its cache. A GPU holds a small one in
 * registers. */
#define XG_GPU_RUN_LENGTH(layout, width, serial)                                                           \
    ((layout) == XG_GPU_SHORT_ROWS ? 2                                                                     \
     : (serial)                    ? 8                                                                     \
     : (layout) == XG_GPU_ROWS     ? XG_GPU_VEC_BYTES / (width)                                            \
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

/* The maximum threads in a slice kernel's group, given the device's usual and maximum group sizes. 64-bit
 * elements and heavy families need more registers than the largest groups allow. */
#define XG_GPU_MAX_THREADS(layout, width, heavy, group_size, max_group_size)                               \
    ((layout) == XG_GPU_SHORT_ROWS && (group_size) > 64   ? 64                                             \
     : (layout) == XG_GPU_ROWS && (width) < 8 && !(heavy) ? (max_group_size)                               \
                                                          : (group_size))

enum {
    /* A row's head and tail are each shorter than a vector, so a team of this many lanes can take one
     * element of each in every lane. */
    XG_GPU_END_LANES = 8,

    /* A multiprocessor holds this many of a heavy family's groups, which leaves a thread 80 registers. */
    XG_GPU_HEAVY_GROUPS = 3,

    /* A segment has fewer elements than this, so that a group can count them in 32 bits. */
    XG_GPU_MAX_SEGMENT = 1 << 30
};

/* How many bytes of its widest operand a group of short rows stages in local memory. `tiled` is the number
 * of inputs and outputs, which share that memory. */
#define XG_GPU_SHORT_BYTES(tiled) (XG_GPU_VEC_BYTES * (1024 / (tiled)))

/* The bits of xg_gpu_slice_arguments.flags. The first three are the stages that a launch carries out. */
enum {
    XG_GPU_REDUCE = 1 << 0,  /* reduce the tiles of the group's segment */
    XG_GPU_COMBINE = 1 << 1, /* combine the partials that an earlier launch wrote */
    XG_GPU_APPLY = 1 << 2,   /* write results; a launch without this stage writes partials */
    XG_GPU_HAS_ENDS = 1 << 3,
    XG_GPU_EXCLUSIVE = 1 << 4,
    XG_GPU_REVERSE = 1 << 5,
    XG_GPU_MASKED = 1 << 6, /* the op is masked_softmax's gradient, and not softmax's */
    XG_GPU_CAUSAL = 1 << 7,
    XG_GPU_NO_OUTPUTS = 1 << 8, /* the tiled outputs are not to be written */

    /* Shifted left by a slot, this says that the operand's slices are all jumps[0] apart. */
    XG_GPU_EVENLY_SPACED = 1 << 9
};

/* The kinds of norm, which the kernels for norms get as their `function`. */
enum { XG_GPU_NORM_0, XG_GPU_NORM_1, XG_GPU_NORM_2, XG_GPU_NORM_INFINITY, XG_GPU_NORM_P };

/* How many numbers cross_entropy's loss_grad has, which its kernel gets as its `function`. */
enum { XG_GPU_NO_WEIGHT, XG_GPU_ONE_WEIGHT, XG_GPU_SLICE_WEIGHTS };

/* The arguments of the families that work along one axis. The nest has only the other axes, so its elements
 * are the slices. */
typedef struct xg_gpu_slice_arguments {
    xg_gpu_nest nest;
    int64_t strides[XG_GPU_OPERANDS]; /* along the axis, in bytes */
    uint64_t slices, length;
    uint64_t tiles;  /* tiles in a slice */
    uint64_t blocks; /* blocks of slices; a block has one group for each segment */
    xg_gpu_divisor by_blocks;
    uint64_t constants[3];            /* the bits of the op's parameters, each a compute_t */
    int64_t index;                    /* the causal diagonal, or the label to ignore */
    uint32_t segments, segment_tiles; /* segments in a slice, and tiles in a segment */
    uint32_t kept_tiles;              /* tiles that wait in local memory for the second pass */
    uint32_t lane_shift, team_shift;  /* log2 of the threads in a team, and of the teams in a group */
    uint32_t run_shift;               /* log2 of the distance from one of a thread's runs to the next */
    uint32_t lanes, span;             /* threads in a team, and elements of a slice in a tile */
    uint32_t runs;                    /* runs for each thread in a tile */
    uint32_t rounds;                  /* sets of slices that each team takes, one after another */
    uint32_t flags, function;
} xg_gpu_slice_arguments;

/* The arguments of the family labels. The nest's elements are the slices. */
typedef struct xg_gpu_label_arguments {
    xg_gpu_nest nest;
    uint64_t slices, classes;
    uint64_t block;   /* slices for each group */
    uint64_t weights; /* elements of loss_grad to copy */
    int64_t ignore;
    uint32_t blocks, op;
    uint32_t ignores, takes_mean; /* whether the call has XG_LOSS_IGNORE, and XG_LOSS_MEAN */
} xg_gpu_label_arguments;

#endif
