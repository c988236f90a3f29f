/* How the slices of a call are cut into tiles. They are taken a panel at a time, and a tile is one segment
 * of each slice in a panel. */
#ifndef XG_CPU_SLICES_TILING_H
#define XG_CPU_SLICES_TILING_H

#include "backends/cpu/cpu.h"

typedef enum {
    LONG_ROWS,  /* lanes run along a slice */
    SHORT_ROWS, /* slices are transposed to get a lane each */
    COLUMNS     /* neighbouring slices are side by side, and have a lane each */
} geometry;

enum {
    ROW_TILE_BYTES = 4096, /* the most of an operand in a tile of several rows, if they are buffered */
    STACK_SCRATCH_BYTES = 50 << 10 /* buffers of this much go on the stack */
};

typedef struct tiling {
    const xg_cpu_kernels *kernels;
    geometry geometry;
    xg_dtype compute_dtype;
    int width, compute_width, lanes;
    int64_t slices, panel_slices, panels;
    int64_t line, panels_in_line; /* of columns: slices that are side by side, which no panel leaves */
    int64_t length, segment_length, segments;
    int64_t buffer_bytes, scratch_bytes; /* for one input's tile, and for all with the spare bands */
} tiling;

/* What the tiles are for. */
typedef struct tile_use {
    int inputs, scratch_vectors;
    bool reduces;  /* a slice's segments have to know about each other */
    bool revisits; /* and are then read again */
    bool nontemporal;
    bool dense_rows;    /* every operand has evenly spaced, dense slices */
    bool dense_columns; /* in every operand, neighbouring slices are side by side */
} tile_use;

void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int64_t slices, tile_use use);

/* Whether every tile is of columns that are used where they lie. */
static inline bool has_columns_in_place(const tiling *t)
{
    return t->geometry == COLUMNS && t->buffer_bytes == 0;
}

/* Which slices and which of their positions a tile has. */
typedef struct region {
    int64_t first_slice, slices, start, length;
    int64_t lanes; /* the slices, and any padding that a kernel needs */
    int64_t strips;
} region;

/* Bytes from one position to the next in a block of columns. A large power of two would crowd a sequence
 * into a few of the cache's sets. */
static inline int64_t column_step(int64_t lanes, int width)
{
    int64_t bytes = lanes * width;
    return bytes % (INT64_C(4) * LINE_BYTES) == 0 ? bytes + LINE_BYTES : bytes;
}

/* A line's vectors are shared evenly, so that its last panel has a whole one to overlap. */
static inline void place_columns(region *r, const tiling *t, int64_t panel)
{
    int64_t vectors = elements_in(t->line + t->lanes - 1, t->lanes), part = panel % t->panels_in_line;
    int64_t narrowest = vectors / t->panels_in_line, wider = vectors % t->panels_in_line;
    int64_t start = (part * narrowest + min(part, wider)) * t->lanes;
    r->first_slice = panel / t->panels_in_line * t->line + start;
    r->slices = min((narrowest + (part < wider)) * t->lanes, t->line - start);
}

static inline region region_of(const tiling *t, int64_t panel, int64_t segment)
{
    region r;
    r.first_slice = panel * t->panel_slices;
    r.slices = min(t->panel_slices, t->slices - r.first_slice);
    if (t->geometry == COLUMNS)
        place_columns(&r, t, panel);
    r.start = segment * t->segment_length;
    r.length = segment + 1 == t->segments ? t->length - r.start : t->segment_length;
    r.strips = t->geometry == LONG_ROWS ? r.slices : elements_in(r.slices + t->lanes - 1, t->lanes);
    r.lanes = t->geometry == SHORT_ROWS ? r.strips * t->lanes
              : t->geometry == COLUMNS  ? max(r.slices, t->lanes)
                                        : r.slices;
    return r;
}

#endif
