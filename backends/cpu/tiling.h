/* How the slices of a call are cut into tiles, and how a tile gets between memory and a kernel.
 *
 * Slices are taken a panel at a time. A tile is one segment of each slice in a panel. */
#ifndef XG_CPU_TILING_H
#define XG_CPU_TILING_H

#include "backends/cpu/blocks.h"

typedef enum {
    LONG_ROWS,  /* slices are dense, and lanes run along them */
    SHORT_ROWS, /* slices are dense, and are transposed to get a lane each */
    COLUMNS     /* neighbouring slices are side by side, and have a lane each */
} geometry;

enum { TILE_BYTES = 16 << 10, MOST_PANEL_SLICES = 256 };

typedef struct tiling {
    const xg_cpu_kernels *kernels;
    geometry geometry;
    xg_dtype dtype, real_dtype;
    int width, real_width, lanes;
    int64_t slices, panel_slices, panels;
    int64_t length, segment_length, segments;
} tiling;

typedef struct sliced {
    layout starts; /* of the slices, in the direction of the scan */
    int64_t step;  /* bytes from one element of a slice to the next */
} sliced;

/* Which slices and which of their positions a tile has. */
typedef struct region {
    int64_t first_slice, slices, start, length;
    int64_t lanes; /* the slices, rounded up to whole vectors where each has a lane */
} region;

/* The last segment of a long row may run over by less than a vector. */
typedef struct tile_buffer {
    _Alignas(LINE_BYTES) char bytes[TILE_BYTES + LINE_BYTES];
} tile_buffer;

/* Plans for slices along `axis`, which are counted through the axes in `others`. */
void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int axis, int64_t slices);

static inline region region_of(const tiling *t, int64_t panel, int64_t segment)
{
    region r = {.first_slice = panel * t->panel_slices, .start = segment * t->segment_length};
    r.slices = smaller(t->panel_slices, t->slices - r.first_slice);
    r.length = segment + 1 == t->segments ? t->length - r.start : t->segment_length;
    r.lanes = t->geometry == LONG_ROWS ? r.slices : (r.slices + t->lanes - 1) & -t->lanes;
    return r;
}

static inline int64_t sequences_in(const tiling *t, const region *r)
{
    return t->geometry == LONG_ROWS ? r->slices : elements_in(r->lanes, t->lanes);
}

/* Returns the tile, which is in the buffer unless the operand's memory will do. */
const char *xg_cpu_load_tile(const tiling *t, const sliced *operand, const region *r, tile_buffer *buffer,
                             tile_buffer spare[2]);

/* The operand's own memory, if a kernel can write the tile there; else NULL. */
char *xg_cpu_tile_in_place(const tiling *t, const sliced *operand, const region *r);

/* `stream` is NULL to write through the caches. */
void xg_cpu_store_tile(const tiling *t, const sliced *operand, const region *r, const char *tile,
                       tile_buffer spare[2], line_stream *stream);

/* Has a kernel that works on one region prefetch the next. */
lookahead xg_cpu_look_ahead(const tiling *t, const sliced *operand, const region *r, const region *next);

#endif
