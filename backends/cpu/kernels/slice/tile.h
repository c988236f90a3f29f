/* What the kernels of softmax, logcumsumexp and p_norm work on: a tile that fits in a core's cache.
 *
 * A tile holds sequences of vectors. Lengthwise, a sequence is one dense slice, at least a vector long.
 * Crosswise, each lane of a sequence is a slice of its own. Slices that are too long for a tile are cut
 * into segments. Elements are in the kernel's dtype; all else is in reals, the type that it computes in.
 * Short rows are widened as they are transposed, and so go to the kernel of that type. */
#ifndef XG_CPU_KERNELS_SLICE_TILE_H
#define XG_CPU_KERNELS_SLICE_TILE_H

#include "backends/cpu/common.h"

typedef enum {
    WHOLE,          /* the tile has whole slices, or its op needs no summary */
    SUMMARIZE,      /* sum up one segment */
    SUMMARIZE_BACK, /* the same for a scan in the other direction, given the joined first summaries */
    FINISH,         /* write one segment's results, given the joined summaries that they need */
    FINISH_BACK     /* the last two at once, for segments that come from last to first */
} tile_pass;

/* The first result that has yet to be streamed: its place in the buffer, and its aligned one in memory. */
typedef struct backlog {
    const char *from;
    char *to;
} backlog;

/* For each segment of each slice: two for SUMMARIZE, and two for SUMMARIZE_BACK or another use. */
enum { SUMMARY_ELEMENTS = 4 };

typedef struct xg_cpu_tile {
    matrix in[2], out; /* a row for each sequence; the output may be the last input */
    int64_t ahead[2];  /* bytes from an input's vector to one that a later sequence will want */
    bool lengthwise;
    bool is_transposed; /* from short rows, so that all its operands are buffers of one shape */
    backlog *unsent;    /* lengthwise, if not NULL: `out` is a gapless buffer, which a kernel may bypass */
    matrix streamed;    /* crosswise, if it has data: where each step goes from `out`, which holds one */
    int64_t sequences, length;
    int64_t lanes; /* crosswise: the elements of a step, which are at least a vector */
    char *spare; /* room for as many bands of reals as the kernel asks for, and an int32_t for each step */

    /* A real for each slice: p_norm's out_grad, and its out, which is NULL if it is absent. */
    const char *weights;
    char *norms;

    char *summaries;
    int64_t segment, segments;

    double p;
    bool exclusive;
} xg_cpu_tile;

typedef struct xg_cpu_tile_op {
    void (*run)(const xg_cpu_tile *tile, tile_pass pass);
    /* Combines some of that pass's summaries with those before them, which have been joined. Those of
     * SUMMARIZE are taken all at once. */
    void (*join)(const xg_cpu_tile *tile, tile_pass pass, int64_t first, int64_t end);
    int spare_bands;
} xg_cpu_tile_op;

enum {
    LONGEST_SHORT_ROW = 31,
    BAND_BYTES = 2048 /* hold a real for each slice of any tile */
};

typedef struct xg_cpu_tile_kernels {
    xg_cpu_tile_op ops[XG_OP_P_NORM_GRAD - XG_OP_SOFTMAX + 1]; /* from XG_OP_SOFTMAX */

    /* Between short rows of elements and a crosswise tile of reals, both without gaps. */
    void (*rows_to_lanes)(char *lanes, const char *rows, int64_t length, int64_t sequences);
    void (*lanes_to_rows)(char *rows, const char *lanes, int64_t length, int64_t sequences);
} xg_cpu_tile_kernels;

/* The name of a dtype's table in the instruction set being compiled. */
#define PASTE(a, b) a##b
#define SUFFIXED(a, b) PASTE(a, b)
#define TILE_KERNELS(dtype) SUFFIXED(XG_ISA_KERNELS, _##dtype)

#endif
