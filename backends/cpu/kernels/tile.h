/* What the kernels of softmax, logcumsumexp and p_norm work on: a tile of float32 or float64 that fits
 * in a core's cache.
 *
 * A tile holds dense sequences of vectors. Lengthwise, a sequence is one slice, at least a vector long.
 * Crosswise, each lane of a sequence is a slice of its own. Slices that are too long for a tile are cut
 * into segments. */
#ifndef XG_CPU_KERNELS_TILE_H
#define XG_CPU_KERNELS_TILE_H

#include "backends/cpu/kernels/lookahead.h"

typedef enum {
    WHOLE,          /* the tile has whole slices, or its op needs no summary */
    SUMMARIZE,      /* sum up one segment */
    SUMMARIZE_BACK, /* the same for a scan in the other direction, given the joined first summaries */
    FINISH          /* write one segment's results, given all joined summaries */
} tile_pass;

/* For each segment of each slice: two from each summarizing pass. */
enum { SUMMARY_ELEMENTS = 4 };

typedef struct xg_cpu_tile {
    const char *in[2];
    char *out;      /* may be the last input */
    char *streamed; /* if not NULL, results go past the caches to here instead, in whole aligned vectors */
    bool lengthwise;
    int64_t sequences, length;
    int64_t pitch; /* bytes from one sequence to the next */
    char *spare;   /* room for as many sequences as the kernel asks for */
    lookahead *ahead;

    /* An element for each slice: p_norm's out_grad, and its out, which is NULL if it is absent. */
    const char *weights;
    char *norms;

    char *summaries;
    int64_t segment, segments;

    double p;
    bool exclusive;
} xg_cpu_tile;

typedef struct xg_cpu_tile_op {
    void (*run)(const xg_cpu_tile *tile, tile_pass pass);
    /* Combines each of that pass's summaries with all those before it. */
    void (*join)(const xg_cpu_tile *tile, tile_pass pass);
    int spare_sequences;
} xg_cpu_tile_op;

typedef struct xg_cpu_tile_kernels {
    xg_cpu_tile_op ops[XG_OP_P_NORM_GRAD - XG_OP_SOFTMAX + 1]; /* from XG_OP_SOFTMAX */

    /* Between dense rows and crosswise sequences. Both sides are taken in order, and rows of less than 16
     * bytes as if they had 16, so each side needs room to spare after its end. */
    void (*rows_to_lanes)(char *tile, int64_t pitch, const char *rows, int64_t length, int64_t sequences,
                          lookahead *ahead);
    void (*lanes_to_rows)(char *rows, const char *tile, int64_t pitch, int64_t length, int64_t sequences,
                          lookahead *ahead);
} xg_cpu_tile_kernels;

/* The name of that table in the instruction set being compiled. */
#define PASTE(a, b) a##b
#define SUFFIXED(a, b) PASTE(a, b)
#define TILE_KERNELS(bits) SUFFIXED(XG_ISA_KERNELS, _float##bits)

#endif
