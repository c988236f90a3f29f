/* What the kernels of softmax, logcumsumexp and p_norm work on: a tile of float32 or float64 that fits
 * in a core's cache.
 *
 * A tile holds sequences of vectors. Lengthwise, a sequence is one slice, and the tile is a dense array of
 * slices, each at least a vector long. Crosswise, each lane of a sequence is a slice of its own, and the
 * tile is a dense array of positions. Slices that are too long for a tile are cut into segments. */
#ifndef XG_CPU_KERNELS_TILE_H
#define XG_CPU_KERNELS_TILE_H

#include "backends/cpu/common.h"

typedef enum {
    WHOLE,          /* the tile has whole slices */
    SUMMARIZE,      /* sum up one segment */
    SUMMARIZE_BACK, /* the same for a scan in the other direction, given the joined first summaries */
    FINISH          /* write one segment's results, given all joined summaries */
} tile_pass;

/* For each segment and sequence: two vectors from each summarizing pass. */
enum { SUMMARY_VECTORS = 4 };

/* Where to prefetch the next tile's input: an address for each vector of this tile. */
typedef struct lookahead {
    uintptr_t address, sequence_step, step;
} lookahead;

typedef struct xg_cpu_tile {
    const char *in[2];
    char *out;      /* may be the input that it mirrors */
    char *spare[2]; /* room for a sequence each */
    lookahead ahead[2];
    bool lengthwise;
    int64_t sequences, length;

    /* An element for each slice: p_norm's out_grad, and its out, which is NULL if it is absent. */
    const char *weights;
    char *norms;

    char *summaries;
    int64_t segment, segments;

    double p;
    bool exclusive;
} xg_cpu_tile;

typedef struct xg_cpu_slice_kernel {
    void (*run)(const xg_cpu_tile *tile, tile_pass pass);
    /* Combines each of that pass's summaries with all those before it. */
    void (*join)(const xg_cpu_tile *tile, tile_pass pass);
} xg_cpu_slice_kernel;

/* By op, from XG_OP_SOFTMAX. */
typedef xg_cpu_slice_kernel xg_cpu_slice_kernels[XG_OP_P_NORM_GRAD - XG_OP_SOFTMAX + 1];

/* The name of that table in the instruction set being compiled. */
#define PASTE(a, b) a##b
#define SUFFIXED(a, b) PASTE(a, b)
#define SLICE_KERNELS(bits) SUFFIXED(XG_ISA_KERNELS, _float##bits)

#endif
