/* The contract between the slice engine and its kernels. slices/slices.h gives the engine's side.
 *
 * A slice is the run of elements along an op's axis. A tile is one segment of each of several slices, and
 * fits in a core's cache. A kernel sees it as strips of vectors, and takes one vector of a strip at each
 * step. With four lanes, and slices named a, b, c and so on, a tile has one of two orientations:
 *
 *                       step 0          step 1          step 2
 *     inner   strip 0   [a0 a1 a2 a3]   [a4 a5 a6 a7]   [a8 ...]     Lanes run along one slice, which is
 *             strip 1   [b0 b1 b2 b3]   [b4 b5 b6 b7]   [b8 ...]     at least a vector long.
 *
 *     outer   strip 0   [a0 b0 c0 d0]   [a1 b1 c1 d1]   [a2 ...]     Lanes run across slices, and each
 *             strip 1   [e0 f0 g0 h0]   [e1 f1 g1 h1]   [e2 ...]     lane stays with one slice.
 *
 * Elements are in the kernel's dtype. Everything else is in compute_t, which is float or double. */
#ifndef XG_CPU_KERNELS_SLICE_TILE_H
#define XG_CPU_KERNELS_SLICE_TILE_H

#include "backends/cpu/common.h"
#include "include/internal/signatures.h"

/* A pass says what a kernel is to do with a tile. A partial is the reduced state of part of a slice. */
typedef enum {
    WHOLE,       /* Write the results. The tile has whole slices, or its segments are independent. */
    REDUCE,      /* Store the segment's partial. */
    REDUCE_BACK, /* Store the segment's partial for a backward scan, given the combined ones of REDUCE. */
    APPLY,       /* Write the segment's results, given the combined partials. */
    APPLY_BACK,  /* Do REDUCE_BACK and APPLY at once. The segments must come from last to first. */
    PASS_COUNT
} tile_pass;

/* A role says how the engine brings an operand to the kernel. Only the first and the third may occur twice.
 */
typedef enum {
    ELEMENT_IN = 1, /* It has a value for each element, and arrives in tile->in. */
    ELEMENT_OUT,    /* It has a value for each element, and leaves from tile->out. */
    SLICE_IN,       /* It has a value for each slice, and arrives in tile->slice_in. */
    SLICE_OUT,      /* It has a value for each slice, and leaves from tile->slice_out. */
    MASK_IN,        /* It has a bool for each element, and arrives in tile->mask. */
    INDEX_IN        /* It has an integer for each slice, and arrives in tile->indices. */
} operand_role;

enum {
    MAX_ELEMENT_INPUTS = 2,
    MAX_SLICE_INPUTS = 2,
    PARTIAL_ELEMENTS = 2,
    /* A row up to this long fills too few vectors to pay for the sums across lanes, so it is transposed. */
    MAX_SHORT_ROW = 31,
    /* This holds a compute_t for each slice of any tile, and so limits a tile's slices. */
    SUBTILE_BYTES = 2048
};

/* This marks the first of the buffered results that have not yet been stored to the output. */
typedef struct pending_results {
    const char *from; /* its address in the buffer */
    char *to;         /* its address in the output, which begins a cache line */
} pending_results;

typedef struct xg_cpu_tile {
    const xg_call *call; /* for the op's attributes */
    double constant;     /* whatever the op's launcher computed for the whole call */
    bool inner;          /* the orientation */
    bool is_transposed;  /* made from short rows, so that all operands are buffers of one shape */
    int64_t strips;
    int64_t length; /* elements of each slice that the tile holds */
    int64_t lanes;  /* elements in a step of all the strips of an outer tile; at least a vector */
    int64_t segment, segments; /* this segment's number, and how many a slice has */
    int64_t start;             /* elements of each slice before this segment */

    /* Operands of one role are numbered in the call's order. Each matrix has a row for each strip and a
     * column for each step. `out` may be the same memory as the last input. */
    matrix in[MAX_ELEMENT_INPUTS], out;
    int64_t ahead[MAX_ELEMENT_INPUTS]; /* bytes from an input's vector to the one to prefetch with it */

    /* A gradient's results are to be added to what `out` holds. They then get no non-temporal stores. */
    bool accumulates;

    /* This is like an input, but has a byte for each lane. Its data is NULL if the call lacks it. */
    matrix mask;

    /* These have a compute_t, or an int64_t, for each slice. Each is NULL if the call lacks it. */
    const char *slice_in[MAX_SLICE_INPUTS];
    char *slice_out;
    const int64_t *indices;

    /* One of these is set when the kernel should use non-temporal stores; results.h then does the work.
     * With `pending`, an inner tile's `out` is a gapless buffer that results may bypass. With data in
     * `step_target`, an outer tile's `out` holds a single step, which is then copied to that matrix. */
    pending_results *pending;
    matrix step_target;

    /* This has the op's scratch_vectors for each vector of a subtile, and then an int32_t for each step. */
    char *scratch;
    char *partials; /* of every segment of the tile's slices */
} xg_cpu_tile;

/* This is all that the engine knows about an op. A kernel fills it in with SLICE_OP, from slice_op.h. */
typedef struct xg_cpu_slice_op {
    operand_role
        roles[XG_MAX_OPERANDS]; /* in the order of the call's operands; 0 from the first that has none */

    void (*run)(const xg_cpu_tile *tile, tile_pass pass);

    /* Combines the partials [first, end) of `pass` with those before them, which must be combined already.
     * The partials of REDUCE must all come in one call. */
    void (*combine)(const xg_cpu_tile *tile, tile_pass pass, int64_t first, int64_t end);

    /* Returns the last pass that must precede APPLY on a long slice: REDUCE or REDUCE_BACK. Returns WHOLE
     * if the segments of `call` are independent. */
    tile_pass (*last_reduce)(const xg_call *call);

    /* Returns whether `call` stores a second partial for each segment, under REDUCE_BACK. It may be NULL if
     * no call does. */
    bool (*has_second_partials)(const xg_call *call);

    int scratch_vectors;       /* how many the kernel needs for each vector of a subtile */
    uint8_t skips[PASS_COUNT]; /* bit i is set if the pass does not read tile->in[i] */
    bool spares_transposes;    /* it does too little to pay for transposing rows that fill a vector */
    uint32_t reverse_flag;     /* the bit of call->flags that reverses each slice, or 0 */
} xg_cpu_slice_op;

/* There is one of these tables for each instruction set and float dtype. */
typedef struct xg_cpu_slice_kernels {
    const xg_cpu_slice_op *ops[XG_OP_END]; /* NULL for an op that kernels/ops/list.h lacks */

    /* These transpose between gapless `rows` of `length` elements and an outer tile of compute_t, `lanes`.
     * Each of the `strips` takes as many rows as a vector has lanes. */
    void (*rows_to_lanes)(char *lanes, const char *rows, int64_t length, int64_t strips);
    void (*lanes_to_rows)(char *rows, const char *lanes, int64_t length, int64_t strips);
} xg_cpu_slice_kernels;

/* SLICE_KERNELS names the table of `dtype` for the instruction set that is being compiled. */
#define PASTE(a, b) a##b
#define SUFFIXED(a, b) PASTE(a, b)
#define SLICE_KERNELS(dtype) SUFFIXED(XG_ISA_KERNELS, _##dtype)

#endif
