/* Tiles of rows are small, and tiles of columns are wide. A slice is kept whole if that saves reading it
 * twice and if its buffers are small beside the data.
 *
 * The length of a segment that is reduced decides the order of sums, and so does the width of an outer
 * tile. For results to repeat, both may depend on nothing but the shape and the strides. */
#include "backends/cpu/slices/tiling.h"

enum {
    /* Fewer slices side by side would waste most lanes, and are treated as rows. Short rows cost more
     * than long ones, and so have the lower limit. */
    MIN_SHORT_COLUMNS = 4,
    MIN_LONG_COLUMNS = 16,
    /* An op that spares transposes takes dense rows as they lie from this length on. */
    MIN_UNTRANSPOSED_ROW = 16,
    /* A segment of a long row has this much in compute_t, or twice as much if the kernel needs at most one
     * scratch vector. It then stays in the first-level cache between the kernel's loops. */
    ROW_SEGMENT_BYTES = 8192,
    /* A tile of dense rows has this much of each operand, with non-temporal stores and without. */
    NONTEMPORAL_TILE_BYTES = 16 << 10,
    UNBUFFERED_TILE_BYTES = 32 << 10,
    /* A tile that is transposed from short lines has about this much, to fit the first-level cache. */
    CROSSING_TILE_BYTES = 16 << 10,
    /* The inputs and scratch vectors of a tile of columns should stay in a core's second-level cache. */
    COLUMN_TILE_BYTES = 384 << 10,
    /* Memory delivers runs of 256 bytes at nearly full speed, and runs of 128 at half. */
    GOOD_RUN_BYTES = 256,
    MIN_RUN_BYTES = 128,
    /* A line with less data is not tiled alone, since the overhead of its tiles would dominate. */
    MIN_LINE_BYTES = 512,
    /* A segment is at least this long, to pay for combining its partials. */
    MIN_SEGMENT = 128,
    /* The partials of a segment are at most 1/PARTIALS_FRACTION of its data. They keep within the limit on
     * scratch memory even if half the lanes are empty. */
    PARTIALS_FRACTION = 40,
    /* To keep slices whole, a worker may take as much scratch memory as leaves the same for MIN_WORKERS,
     * but no more than MAX_SCRATCH_BYTES. */
    MAX_SCRATCH_BYTES = 1280 << 10,
    MIN_WORKERS = 4,
    /* Each buffer has this much extra room, for a vector that overlaps its end. */
    SLACK_BYTES = 2 * LINE_BYTES
};

bool xg_cpu_has_columns(const xg_call *call)
{
    int last = call->rank - 1;
    bool is_long = call->extents[__builtin_ctz(call->along)] > MAX_SHORT_ROW;
    return !(call->along >> last & 1) &&
           call->extents[last] >= (is_long ? MIN_LONG_COLUMNS : MIN_SHORT_COLUMNS);
}

static geometry geometry_of(const tiling *t, const xg_call *call, tile_use use)
{
    if (xg_cpu_has_columns(call))
        return COLUMNS;
    bool avoids_transposes = t->slices < t->lanes ||
                             (use.spares_transposes && use.dense_rows && t->length >= MIN_UNTRANSPOSED_ROW);
    bool is_long = t->length > MAX_SHORT_ROW || (t->length >= t->lanes && avoids_transposes);
    return is_long ? LONG_ROWS : SHORT_ROWS;
}

static int64_t min_segment(const tiling *t)
{
    return max(MIN_SEGMENT, elements_in(PARTIALS_FRACTION * t->partial_bytes, t->width));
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
    int64_t position_bytes = t->geometry == COLUMNS     ? max_column_step(t->panel_slices, t->width)
                             : t->geometry == LONG_ROWS ? t->panel_slices * t->width
                                                        : t->panel_slices * t->compute_width;
    /* The last segment of a long row may take in a remainder. */
    if (t->geometry == LONG_ROWS && segment_length < t->length)
        segment_length += t->lanes;
    t->buffer_bytes = !needs_buffers ? 0 : (segment_length * position_bytes + SLACK_BYTES) & -LINE_BYTES;
    int64_t mask_position_bytes =
        t->geometry == LONG_ROWS ? t->panel_slices : max_column_step(t->panel_slices, 1);
    t->mask_bytes = !use.has_mask ? 0 : (segment_length * mask_position_bytes + SLACK_BYTES) & -LINE_BYTES;
    t->scratch_bytes = use.inputs * t->buffer_bytes + t->mask_bytes + kernel_scratch_bytes(t, use);
    return t->scratch_bytes;
}

/* An operand that crosses the rows is transposed, and a tile needs enough slices to use whole cache lines
 * of it. Here and below, `budget` is the most scratch memory that a worker may have. */
static void shape_crossing_rows(tiling *t, tile_use use, int64_t budget)
{
    int64_t line = use.crossing_slices, fewest = min(line, elements_in(LINE_BYTES, t->width));
    int64_t most = elements_in(GOOD_RUN_BYTES, t->width);
    /* A panel takes short lines whole. */
    if (line < most)
        most = max(1, min(most, elements_in(CROSSING_TILE_BYTES, t->width) / t->length) / line) * line;
    for (int64_t slices = min(most, t->slices); slices >= fewest && t->length <= budget; slices /= 2)
        if (set_shape(t, use, slices, t->length, true) <= (use.revisits ? budget : STACK_SCRATCH_BYTES))
            return;
    int64_t slices = use.inputs > 1 ? fewest : min(line, elements_in(MIN_RUN_BYTES, t->width));
    int64_t segment = elements_in(ROW_SEGMENT_BYTES, t->compute_width);
    while (set_shape(t, use, slices, min(segment, t->length), true) > STACK_SCRATCH_BYTES) {
        if (segment / 2 >= min_segment(t))
            segment /= 2;
        else
            slices /= 2;
    }
}

static void shape_long_rows(tiling *t, tile_use use, int64_t budget)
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
}

static void plan_long_rows(tiling *t, tile_use use, int64_t budget)
{
    if (use.crossing_slices > 1)
        shape_crossing_rows(t, use, budget);
    else
        shape_long_rows(t, use, budget);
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
        max(min_segment(t), elements_in(ROW_SEGMENT_BYTES, t->compute_width) / max(t->slices, t->lanes));
    bool keeps_whole = use.revisits && t->length <= MAX_SCRATCH_BYTES &&
                       fit_columns(t, use, budget, t->length, elements_in(MIN_RUN_BYTES, t->width));
    /* The partials may take half of the scratch memory. Only short runs are worth the workers that a full
     * budget then costs. */
    segment = min(t->length, segment);
    if (!keeps_whole && !fit_columns(t, use, max(budget / 2, STACK_SCRATCH_BYTES), segment,
                                     elements_in(GOOD_RUN_BYTES, t->width)))
        fit_columns(t, use, budget, segment, t->lanes);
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
    t->buffers = use.inputs;
    t->partial_bytes = (int64_t)use.partials * PARTIAL_ELEMENTS * t->compute_width;
    t->slices = slices;
    t->length = call->extents[__builtin_ctz(call->along)];
    t->scratch_limit = scratch_limit(slices * t->length) * t->width;
    t->geometry = geometry_of(t, call, use);

    int64_t budget = max(STACK_SCRATCH_BYTES, min(t->scratch_limit / MIN_WORKERS, MAX_SCRATCH_BYTES));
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
