/* How the slices of a call are cut into tiles. They are taken a panel at a time, and a tile is one segment
 * of each slice in a panel. */
#ifndef XG_CPU_TILING_H
#define XG_CPU_TILING_H

#include "backends/cpu/cpu.h"

typedef enum {
    LONG_ROWS,  /* lanes run along a slice */
    SHORT_ROWS, /* slices are transposed to get a lane each */
    COLUMNS     /* neighbouring slices are side by side, and have a lane each */
} geometry;

enum {
    MOST_PANEL_SLICES = 512,
    ROW_TILE_BYTES = 4096, /* the most of an operand in a tile of several rows, if they are buffered */
    SMALL_ARENA_BYTES = 58 << 10 /* buffers of this much go on the stack */
};

typedef struct tiling {
    const xg_cpu_kernels *kernels;
    geometry geometry;
    xg_dtype dtype, real_dtype;
    int width, real_width, lanes;
    int64_t slices, panel_slices, panels;
    int64_t length, segment_length, segments;
    int64_t buffer_bytes, arena_bytes; /* for one input's tile, and for all with the spare sequences */
} tiling;

/* What the tiles are for. */
typedef struct tile_use {
    int inputs, spare_sequences;
    bool summarizes; /* a slice's segments have to know about each other */
    bool revisits;   /* and are then read again */
    bool streams;
    bool dense_rows; /* every operand has evenly spaced, dense slices */
} tile_use;

void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int64_t slices, tile_use use);

/* Which slices and which of their positions a tile has. */
typedef struct region {
    int64_t first_slice, slices, start, length;
    int64_t lanes; /* the slices, rounded up to whole vectors where each has a lane */
    int64_t sequences;
} region;

/* Bytes from one position to the next in a block of columns. A large power of two would crowd a sequence
 * into a few of the cache's sets. */
static inline int64_t column_step(const tiling *t, int64_t lanes)
{
    int64_t bytes = lanes * t->width;
    return bytes % (INT64_C(4) * LINE_BYTES) == 0 ? bytes + LINE_BYTES : bytes;
}

static inline region region_of(const tiling *t, int64_t panel, int64_t segment)
{
    region r;
    r.first_slice = panel * t->panel_slices;
    r.slices = smaller(t->panel_slices, t->slices - r.first_slice);
    r.start = segment * t->segment_length;
    r.length = segment + 1 == t->segments ? t->length - r.start : t->segment_length;
    r.lanes = t->geometry == LONG_ROWS ? r.slices : (r.slices + t->lanes - 1) & -t->lanes;
    r.sequences = t->geometry == LONG_ROWS ? r.slices : elements_in(r.lanes, t->lanes);
    return r;
}

#endif
