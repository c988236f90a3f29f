/* Tiles of rows are small, and tiles of columns are wide. A slice is kept whole if that saves reading it
 * twice and if its buffers are small beside the data.
 *
 * The length of a segment that is reduced decides the order of sums, and so does the width of an outer
 * tile. For results to repeat, both may depend on nothing but the shape and the strides. */
#include "backends/cpu/slices/tiling.h"

enum {
    /* Fewer slices side by side would waste most lanes, and are treated as rows. */
    MIN_COLUMNS = 4,
    /* A segment of a long row has this much in compute_t, or twice as much if the kernel needs at most one
     * scratch vector. It then stays in the first-level cache between the kernel's loops. */
    ROW_SEGMENT_BYTES = 8192,
    /* A tile of dense rows has this much of each operand, with non-temporal stores and without. */
    NONTEMPORAL_TILE_BYTES = 16 << 10,
    UNBUFFERED_TILE_BYTES = 32 << 10,
    /* The inputs and scratch vectors of a tile of columns should stay in a core's second-level cache. */
    COLUMN_TILE_BYTES = 384 << 10,
    /* Memory delivers runs of 256 bytes at nearly full speed, and runs of 128 at half. */
    GOOD_RUN_BYTES = 256,
    MIN_RUN_BYTES = 128,
    /* A line with less data is not tiled alone, since the overhead of its tiles would dominate. */
    MIN_LINE_BYTES = 512,
    /* A segment of columns is at least this long, which keeps the partials within a sixteenth of the
     * data. */
    COLUMN_SEGMENT = 128,
    /* To keep slices whole, a worker may take up to 1/SCRATCH_FRACTION of an operand, but no more than
     * MAX_SCRATCH_BYTES. */
    MAX_SCRATCH_BYTES = 1280 << 10,
    SCRATCH_FRACTION = 64,
    /* Each buffer has this much extra room, for a last segment that takes in a remainder. */
    SLACK_BYTES = 2 * LINE_BYTES
};

static geometry geometry_of(const tiling *t, const xg_call *call)
{
    int last = call->rank - 1;
    if (!(call->along >> last & 1) && call->extents[last] >= MIN_COLUMNS)
        return COLUMNS;
    bool is_long = t->length > MAX_SHORT_ROW || (t->length >= t->lanes && t->slices < t->lanes);
    return is_long ? LONG_ROWS : SHORT_ROWS;
}

/* Returns the size of tile->scratch. A long row is allowed two more steps, for an incomplete vector and
 * a remainder. */
static int64_t kernel_scratch_bytes(const tiling *t, tile_use use)
{
    bool inner = t->geometry == LONG_ROWS;
    int64_t steps = inner ? elements_in(t->segment_length, t->lanes) + 2 : t->segment_length;
    int64_t step_bytes = (inner ? t->lanes : t->panel_slices) * t->compute_width;
    int64_t bytes = steps * (use.scratch_vectors * step_bytes + (int64_t)sizeof(int32_t));
    return use.scratch_vectors == 0 ? 0 : (bytes + SLACK_BYTES) & -LINE_BYTES;
}

/* Sets the shape of a tile, and returns the scratch memory that a worker then needs. */
static int64_t set_shape(tiling *t, tile_use use, int64_t panel_slices, int64_t segment_length,
                         bool needs_buffers)
{
    t->panel_slices = max(1, min(panel_slices, elements_in(SUBTILE_BYTES, t->compute_width)));
    t->segment_length = segment_length;
    int64_t position_bytes = t->geometry == COLUMNS     ? t->panel_slices * t->width + LINE_BYTES
                             : t->geometry == LONG_ROWS ? t->panel_slices * t->width
                                                        : t->panel_slices * t->compute_width;
    t->buffer_bytes = !needs_buffers ? 0 : (segment_length * position_bytes + SLACK_BYTES) & -LINE_BYTES;
    int64_t mask_position_bytes = t->panel_slices + (t->geometry == LONG_ROWS ? 0 : LINE_BYTES);
    t->mask_bytes = !use.has_mask ? 0 : (segment_length * mask_position_bytes + SLACK_BYTES) & -LINE_BYTES;
    t->scratch_bytes = use.inputs * t->buffer_bytes + t->mask_bytes + kernel_scratch_bytes(t, use);
    return t->scratch_bytes;
}

/* Here and below, `budget` is the most scratch memory that a worker may have. */
static void plan_long_rows(tiling *t, tile_use use, int64_t budget)
{
    int64_t tile_bytes = !use.dense_rows   ? ROW_TILE_BYTES
                         : use.nontemporal ? NONTEMPORAL_TILE_BYTES
                                           : UNBUFFERED_TILE_BYTES;
    int64_t segment =
        elements_in(use.scratch_vectors > 1 ? ROW_SEGMENT_BYTES : 2 * ROW_SEGMENT_BYTES, t->compute_width);
    bool needs_buffers = !use.dense_rows || use.nontemporal;
    bool keeps_whole =
        t->length <= segment || (use.revisits && use.scratch_vectors > 0 && t->length <= budget &&
                                 set_shape(t, use, 1, t->length, true) <= budget);
    if (!use.reduces)
        segment = elements_in(tile_bytes, t->width) /
                  (use.dense_rows && !use.nontemporal ? t->compute_width / t->width : 1);
    if (keeps_whole)
        set_shape(t, use, elements_in(tile_bytes, t->width) / t->length, t->length, needs_buffers);
    else
        set_shape(t, use, 1, min(segment, t->length), needs_buffers);
    /* A remainder of less than a vector is added to the segment before it. */
    t->segments = (t->length - t->lanes) / t->segment_length + 1;
    t->panels = divide_up(t->slices, t->panel_slices);
}

/* Cuts each line into even panels of at most `columns` columns, for segments of `length` elements. Returns
 * the scratch memory that a worker then needs. */
static int64_t set_columns(tiling *t, tile_use use, int64_t length, int64_t columns)
{
    int64_t vectors = divide_up(t->line, t->lanes);
    t->panels_in_line = divide_up(vectors, columns / t->lanes);
    bool fills_lanes = t->line % t->lanes == 0 || vectors >= 2 * t->panels_in_line;
    bool in_place = use.dense_columns && fills_lanes && t->line * t->width >= GOOD_RUN_BYTES;
    return set_shape(t, use, divide_up(vectors, t->panels_in_line) * t->lanes, length, !in_place);
}

/* Makes panels as wide as the cache and `budget` allow for segments of `length` elements, since wide panels
 * make long runs in memory. Returns false if not even `min_columns` fit. */
static bool fit_columns(tiling *t, tile_use use, int64_t budget, int64_t length, int64_t min_columns)
{
    int64_t column_bytes = length * (use.inputs * t->width + use.scratch_vectors * t->compute_width);
    int64_t columns = elements_in(SUBTILE_BYTES, t->compute_width);
    while (columns * t->width > GOOD_RUN_BYTES && columns * column_bytes > COLUMN_TILE_BYTES)
        columns /= 2;
    for (; columns >= min_columns; columns = columns * 3 / 4 & -t->lanes)
        if (set_columns(t, use, length, columns) <= budget &&
            t->panel_slices * column_bytes <= MAX_SCRATCH_BYTES)
            return true;
    return false;
}

/* `side_by_side` is the extent of the call's innermost axis. */
static void plan_columns(tiling *t, tile_use use, int64_t budget, int64_t side_by_side)
{
    use.dense_columns &= side_by_side >= t->lanes && side_by_side * t->length * t->width >= MIN_LINE_BYTES;
    t->line = use.dense_columns ? side_by_side : t->slices;
    int64_t segment =
        max(COLUMN_SEGMENT, elements_in(ROW_SEGMENT_BYTES, t->compute_width) / max(t->slices, t->lanes));
    bool keeps_whole = use.revisits && t->length <= MAX_SCRATCH_BYTES &&
                       fit_columns(t, use, budget, t->length, elements_in(MIN_RUN_BYTES, t->width));
    if (!keeps_whole)
        fit_columns(t, use, budget, min(t->length, segment), t->lanes);
    t->segments = divide_up(t->length, t->segment_length);
    t->panels = t->slices / t->line * t->panels_in_line;
}

void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int64_t slices, tile_use use)
{
    t->kernels = cpu->kernels;
    t->dtype = use.dtype;
    t->compute_dtype = xg_dtypes[use.dtype].compute;
    t->width = width_of(use.dtype);
    t->compute_width = width_of(t->compute_dtype);
    t->lanes = (int)elements_in(cpu->kernels->vector_bytes, t->compute_width);
    t->slices = slices;
    t->length = call->extents[__builtin_ctz(call->along)];
    t->geometry = geometry_of(t, call);

    int64_t budget =
        max(STACK_SCRATCH_BYTES, min(slices * t->length / SCRATCH_FRACTION * t->width, MAX_SCRATCH_BYTES));
    if (t->geometry == LONG_ROWS) {
        plan_long_rows(t, use, budget);
    } else if (t->geometry == COLUMNS) {
        plan_columns(t, use, budget, call->extents[call->rank - 1]);
    } else {
        int64_t elements = elements_in(ROW_TILE_BYTES, t->width);
        set_shape(t, use, max(t->lanes, elements / t->length & -t->lanes), t->length, true);
        t->segments = 1;
        t->panels = divide_up(slices, t->panel_slices);
    }
}
