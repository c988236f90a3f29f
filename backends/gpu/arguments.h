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
    XG_GPU_BATCH = 4, /* packs that a thread loads at once from dense operands */

    /* Bytes of local memory for one operand's tile. Two small tiles and their pairs fit the 32 KiB that
     * OpenCL promises, and two large ones CUDA's 48 KiB. */
    XG_GPU_SMALL_TILE = 8192,
    XG_GPU_LARGE_TILE = 16384,
    XG_GPU_PAIR_BYTES = 4096
};

/* xg_gpu_arguments.flags */
enum {
    XG_GPU_COLUMNS = 1 << 0, /* a slice is a column of the matrix, and not a row */
    XG_GPU_INVERT_MASK = 1 << 1,
    XG_GPU_CHECK_LENGTH = 1 << 2,
    XG_GPU_EXCLUSIVE = 1 << 3,
    XG_GPU_REVERSE = 1 << 4
};

/* xg_gpu_arguments.stage. A slice that one group holds is done WHOLE. Otherwise groups SUMMARISE their
 * parts, the summaries are combined, and groups APPLY the result. */
enum { XG_GPU_WHOLE, XG_GPU_SUMMARISE, XG_GPU_SUMMARISE_BACKWARD, XG_GPU_APPLY };

/* xg_gpu_arguments.function in a tile kernel: what a term weighs, given its key and the top key. */
enum {
    XG_GPU_WEIGH_EQUALLY,     /* 1 */
    XG_GPU_WEIGH_EXPONENTIAL, /* exp(key - top) */
    XG_GPU_WEIGH_SQUARE,      /* (key / top)^2 */
    XG_GPU_WEIGH_POWER,       /* (key / top)^p */
    XG_GPU_WEIGH_TIES         /* key == top */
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
    XG_GPU_ACCUMULATE = 1 << 2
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

/* The nest's axes are innermost first, and its elements are numbered in that order. Those numbers are
 * laid out as a matrix, which is cut into a block for each group. */
typedef struct xg_gpu_arguments {
    xg_gpu_divisor periods[XG_GPU_MAX_RANK];
    xg_gpu_operand operands[XG_GPU_OPERANDS];
    uint64_t count; /* of the nest's elements */
    uint64_t rows, columns;
    uint64_t block_rows, block_columns;
    uint64_t blocks_across;
    xg_gpu_divisor by_blocks_across;
    uint64_t first_group; /* of this launch, where the grid takes several */
    uint64_t parts;       /* blocks along a slice */
    uint64_t length;      /* of a table, or a selection's packed side */

    /* The bits of a constant operand, repeated to fill a pack; or of p and p - 1 in the compute type. */
    uint64_t constants[2];

    uint32_t rank, flags, function, stage;
    uint32_t lane_shift;   /* log2 of the threads across a sum's block, or of a tile's runs to a slice */
    uint32_t column_shift; /* log2 of the packs across a tile of columns */
} xg_gpu_arguments;

#endif
