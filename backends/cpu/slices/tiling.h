/* How the slices of a call are cut into panels, segments and tiles, which slices.h draws. */
#ifndef XG_CPU_SLICES_TILING_H
#define XG_CPU_SLICES_TILING_H

#include "backends/cpu/cpu.h"

typedef enum {
    LONG_ROWS,  /* A slice is long, and lanes run along it in an inner tile. */
    SHORT_ROWS, /* Slices are short, and are transposed into an outer tile. */
    COLUMNS     /* Neighbouring slices are side by side. They form an outer tile as they lie. */
} geometry;

enum {
    /* A buffered tile of several rows has at most this much of each operand. */
    ROW_TILE_BYTES = 4096,
    /* A worker keeps this much scratch memory on its stack. */
    STACK_SCRATCH_BYTES = 50 << 10
};

typedef struct tiling {
    const xg_cpu_kernels *kernels;
    geometry geometry;
    xg_dtype dtype, compute_dtype;
    int width, compute_width, lanes; /* bytes in an element and in a compute_t; lanes in a vector */
    int64_t slices, panel_slices, panels;
    /* For COLUMNS, a line is a run of slices that are side by side. No panel crosses its end. */
    int64_t line, panels_in_line;
    int64_t length, segment_length, segments;
    int64_t buffers, buffer_bytes,
        mask_bytes;        /* the operands' buffers; the size of one, and of the mask's */
    int64_t scratch_bytes; /* of all of a worker's scratch memory */
    int64_t partial_bytes; /* for one segment of one slice */
    int64_t scratch_limit; /* for all the workers together, with the partials */
} tiling;

/* This tells the planner what the op and its operands need. */
typedef struct tile_use {
    xg_dtype dtype; /* of a tile's elements */
    int inputs;     /* An output that accumulates counts as one. */
    int scratch_vectors;
    int partials; /* for each segment of each slice */
    bool has_mask, spares_transposes;
    bool reduces;       /* the segments of a slice depend on each other */
    bool revisits;      /* and they are read a second time, for the results */
    bool nontemporal;   /* the output is written with non-temporal stores */
    bool dense_rows;    /* in every operand, slices are dense and evenly spaced */
    bool dense_columns; /* in every operand, neighbouring slices are side by side */
    /* If an operand is dense across its slices and not along them, this many lie side by side. */
    int64_t crossing_slices;
} tile_use;

/* Returns whether the geometry of `call` is COLUMNS. */
bool xg_cpu_has_columns(const xg_call *call);

/* Fills in `t` for `call`, which has `slices` slices. */
void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int64_t slices, tile_use use);

/* Returns whether the tiles are columns that need no buffer. */
static inline bool has_columns_in_place(const tiling *t)
{
    return t->geometry == COLUMNS && t->buffer_bytes == 0;
}

/* A region is the part of an operand that one tile covers: `length` elements from `start` on, in each of
 * `slices` slices from `first_slice` on. */
typedef struct region {
    int64_t first_slice, slices, start, length;
    int64_t lanes; /* the slices, plus any padding up to a whole vector */
    int64_t strips;
} region;

/* Returns the bytes from one step to the next in a buffer of `lanes` columns. A multiple of a large power
 * of two is padded, because it would crowd a strip into a few of the cache's sets. */
static inline int64_t column_step(int64_t lanes, int width)
{
    int64_t bytes = lanes * width;
    return bytes % (INT64_C(4) * LINE_BYTES) == 0 ? bytes + LINE_BYTES : bytes;
}

/* Returns the largest column_step for up to `lanes` columns. */
static inline int64_t max_column_step(int64_t lanes, int width)
{
    return lanes * width + (lanes * width >= INT64_C(4) * LINE_BYTES ? LINE_BYTES : 0);
}

/* Sets the slices of `r` to those of `panel`. A line's vectors are shared evenly among its panels, so that
 * the last panel has a whole vector for its incomplete one to overlap. */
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
