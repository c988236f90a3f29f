/* Tiles are as small as their geometry allows, but a slice is kept whole if that saves reading it again
 * and its buffers are small beside the data. Segments that are summarized decide the order of sums, so
 * they may depend on nothing but the shape. */
#include "backends/cpu/tiling.h"

enum {
    FEWEST_COLUMNS = 4,
    ROW_SEGMENT_BYTES = 8192, /* as reals */
    STREAMED_TILE_BYTES = 16 << 10,
    UNBUFFERED_TILE_BYTES = 32 << 10,
    COLUMN_TILE_BYTES = 16 << 10,
    COLUMN_SEGMENT = 128, /* enough to keep the summaries under a sixteenth of the data */
    LARGEST_ARENA_BYTES = 1280 << 10,
    SLACK_BYTES = 2 * LINE_BYTES /* after a tile, for a last segment that runs over */
};

static geometry geometry_of(const tiling *t, const xg_call *call)
{
    int last = call->rank - 1;
    if (!(call->along >> last & 1) && call->extents[last] >= FEWEST_COLUMNS)
        return COLUMNS;
    bool is_long = t->length > LONGEST_SHORT_ROW || (t->length >= t->lanes && t->slices < t->lanes);
    return is_long ? LONG_ROWS : SHORT_ROWS;
}

/* Sets the tile's shape, and returns the memory that it needs. */
static int64_t set_shape(tiling *t, tile_use use, int64_t panel_slices, int64_t segment_length)
{
    t->panel_slices = larger(1, smaller(panel_slices, MOST_PANEL_SLICES));
    t->segment_length = segment_length;
    int64_t sequence_bytes =
        segment_length * (t->geometry == LONG_ROWS ? t->real_width : t->kernels->vector_bytes);
    int64_t position_bytes = t->geometry == COLUMNS     ? t->panel_slices * t->width + LINE_BYTES
                             : t->geometry == LONG_ROWS ? t->panel_slices * t->width
                                                        : t->panel_slices * t->real_width;
    bool needs_buffers = t->geometry != LONG_ROWS || !use.dense_rows || use.streams;
    t->buffer_bytes = !needs_buffers ? 0 : (segment_length * position_bytes + SLACK_BYTES) & -LINE_BYTES;
    t->arena_bytes =
        use.inputs * t->buffer_bytes + use.spare_sequences * ((sequence_bytes + SLACK_BYTES) & -LINE_BYTES);
    return t->arena_bytes;
}

static void plan_long_rows(tiling *t, tile_use use, int64_t budget)
{
    int64_t tile_bytes = !use.dense_rows ? ROW_TILE_BYTES
                         : use.streams   ? STREAMED_TILE_BYTES
                                         : UNBUFFERED_TILE_BYTES;
    int64_t segment =
        elements_in(use.spare_sequences > 1 ? ROW_SEGMENT_BYTES : 2 * ROW_SEGMENT_BYTES, t->real_width);
    tile_use buffered = use;
    buffered.dense_rows = false;
    bool keeps_whole =
        t->length <= segment || (use.revisits && use.spare_sequences > 0 && t->length <= budget &&
                                 set_shape(t, buffered, 1, t->length) <= budget);
    if (!use.summarizes)
        segment = elements_in(tile_bytes, t->width) /
                  (use.dense_rows && !use.streams ? t->real_width / t->width : 1);
    if (keeps_whole)
        set_shape(t, use, elements_in(tile_bytes, t->width) / t->length, t->length);
    else
        set_shape(t, use, 1, smaller(segment, t->length));
    /* A remainder of less than a vector joins the segment before it. */
    t->segments = (t->length - t->lanes) / t->segment_length + 1;
}

/* Memory delivers runs of 256 bytes nearly at full speed, and of 128 at half. */
static bool fit_columns(tiling *t, tile_use use, int64_t budget, int64_t length, int64_t least_run_bytes)
{
    int64_t all = (t->slices + t->lanes - 1) & -t->lanes;
    int64_t least = smaller(all, larger(t->lanes, elements_in(least_run_bytes, t->width)));
    int64_t columns = elements_in(length <= 256 ? 512 : 256, t->width);
    while (columns * length * t->width < COLUMN_TILE_BYTES)
        columns *= 2;
    for (columns = smaller(columns, all); set_shape(t, use, columns, length) > budget;) {
        if (columns <= least)
            return false;
        columns = larger(least, columns / 2 & -t->lanes);
    }
    return true;
}

static void plan_columns(tiling *t, tile_use use, int64_t budget)
{
    int64_t segment =
        larger(COLUMN_SEGMENT, elements_in(ROW_SEGMENT_BYTES, t->real_width) / larger(t->slices, t->lanes));
    if (!(use.revisits && t->length <= budget && fit_columns(t, use, budget, t->length, 128)))
        fit_columns(t, use, budget, smaller(t->length, segment), 0);
    t->segments = divide_up(t->length, t->segment_length);
}

void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int64_t slices, tile_use use)
{
    t->kernels = cpu->kernels;
    t->dtype = call->dtype;
    t->real_dtype = sum_dtype_of(t->dtype);
    t->width = width_of(t->dtype);
    t->real_width = width_of(t->real_dtype);
    t->lanes = (int)elements_in(cpu->kernels->vector_bytes, t->real_width);
    t->slices = slices;
    t->length = call->extents[__builtin_ctz(call->along)];
    t->geometry = geometry_of(t, call);

    int64_t budget =
        larger(SMALL_ARENA_BYTES, smaller(slices * t->length / 64 * t->width, LARGEST_ARENA_BYTES));
    if (t->geometry == LONG_ROWS) {
        plan_long_rows(t, use, budget);
    } else if (t->geometry == COLUMNS) {
        plan_columns(t, use, budget);
    } else {
        /* Reading one tile and streaming the last overlap better if they are small. */
        int64_t elements = elements_in(use.streams ? ROW_TILE_BYTES / 2 : ROW_TILE_BYTES, t->width);
        set_shape(t, use, larger(t->lanes, elements / t->length & -t->lanes), t->length);
        t->segments = 1;
    }
    t->panels = divide_up(slices, t->panel_slices);
}
