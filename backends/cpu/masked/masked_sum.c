/* The masked sum: masked_fill_grad with a value_grad, in one pass.
 *
 * The loop nest is put in the order [groups, rows, columns], and the rows are summed. The columns are cut
 * into panels and the rows into segments. A tile is one segment of one panel of one group:
 *
 *                   panel 0    panel 1
 *                 +----------+-------+
 *     segment 0   |## tile ##|       |  -->  a row of partial sums --+
 *                 +----------+-------+                               +-->  a row of value_grad
 *     segment 1   |          |       |  -->  a row of partial sums --+
 *                 +----------+-------+
 *
 * Tiles depend only on the shape, and their partial sums are combined as a tree. So the result is the same
 * however the workers share them. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/threads/share.h"

enum {
    PANEL_BYTES = 8192, /* of a panel's sums, which stay in the first-level cache */
    RUN_LENGTH = 16,    /* terms that are added one by one, which bounds the rounding error */
    RUNS_IN_SEGMENT = 8,
    MIN_ROWS_FOR_TOTAL = 16 /* a shorter sum is not worth a kernel call of its own */
};

typedef struct sum_job {
    const xg_cpu_kernels *kernels;
    layout mask, terms, totals;             /* the mask, out_grad and value_grad */
    output rest;                            /* x_grad */
    xg_dtype dtype, sum_dtype, total_dtype; /* of out_grad, of the sums, and of value_grad */
    int sum_width;
    bool invert, accumulate;

    int64_t rows, columns;
    int64_t rows_in_block; /* short rows that the kernel takes at once, to fill a block */
    int64_t segment_rows, segments, panel_columns, panels;
    int64_t tiles, tiles_in_chunk;
    char *partials; /* [group][panel][segment][column], if there are several segments */
} sum_job;

typedef struct splitter {
    reader mask, terms;
    writer rest;
} splitter;

static void splitter_seek(const sum_job *job, splitter *s, int64_t position)
{
    if (s->terms.cursor.position == position)
        return;
    cursor_seek(&s->mask.cursor, position);
    cursor_seek(&s->terms.cursor, position);
    if (job->rest.layout.data)
        cursor_seek(&s->rest.cursor, position);
}

/* Copies the next `count` terms to x_grad, if there is one. The mask must exclude them all from the sum. */
static void pass_unsummed(const sum_job *job, splitter *s, int64_t count)
{
    cursor_skip(&s->mask.cursor, count);
    if (job->rest.layout.data)
        xg_cpu_copy_through(&s->rest, &s->terms, count, BYTES_AHEAD);
    else
        cursor_skip(&s->terms.cursor, count);
}

/* Passes on up to `limit` whole rows that have nothing to sum, and returns their number. It looks for them
 * only under a mask with repeating rows, where that is quick. */
static int64_t pass_unsummed_rows(const sum_job *job, splitter *s, int64_t limit)
{
    if (job->panels > 1 || job->rows_in_block > 1 || !has_repeating_rows(&job->mask))
        return 0;
    cursor ahead = s->mask.cursor;
    int64_t rows = xg_cpu_skip_run(&ahead, job->invert, limit * job->columns) / job->columns;
    pass_unsummed(job, s, rows * job->columns);
    return rows;
}

/* Runs `kernel` on the next `count` elements. Returns false, and leaves `sums` alone, if one broadcast
 * element of the mask excludes them all. */
static inline bool split_block(const sum_job *job, splitter *s, void (*kernel)(const xg_cpu_split *),
                               char *sums, int64_t count)
{
    bool has_rest = job->rest.layout.data;
    const cursor *mask = &s->mask.cursor;
    if (cursor_repeats(mask, count) && (*cursor_address(mask) != 0) == job->invert) {
        pass_unsummed(job, s, count);
        return false;
    }
    xg_cpu_split split = {.mask = reader_next(&s->mask, count),
                          .terms = reader_next(&s->terms, count),
                          .rest = has_rest ? writer_destination(&s->rest, count) : (destination){0},
                          .sums = sums,
                          .count = count,
                          .dtype = job->dtype,
                          .invert = job->invert};
    kernel(&split);
    if (has_rest)
        writer_commit(&s->rest, split.rest.data, count);
    return true;
}

/* Adds up the dense matrix `sums` as a tree, and leaves the total in its first row. */
static void combine_rows(const sum_job *job, char *sums, int64_t rows, int64_t columns)
{
    for (int64_t half; (half = rows / 2) > 0; rows -= half)
        job->kernels->add(sums, sums + (rows - half) * columns * job->sum_width, half * columns,
                          job->sum_dtype);
}

/* Sets sums[0] to the total of the next `rows` terms. The rest of `sums` is used for the total of each
 * block. */
static void sum_one_column(const sum_job *job, splitter *s, int64_t rows, char *sums)
{
    int64_t block = elements_in(BLOCK_BYTES, job->terms.width), totals = 0;
    /* Blocks average at least half the usual size, so there is room for all their totals. */
    for (int64_t done = 0, count; done < rows; done += count) {
        count = cursor_trim_to_row(&s->mask.cursor, min(block, rows - done), block);
        totals += split_block(job, s, job->kernels->split_to_total, sums + totals * job->sum_width, count);
    }
    if (totals == 0)
        memset(sums, 0, (size_t)job->sum_width);
    combine_rows(job, sums, totals, 1);
}

/* Sets the first `columns` of `sums` to the totals of the next `rows` rows. Short rows are summed side by
 * side, each into a row of `sums` of its own, and those are combined at the end. */
static void sum_columns(const sum_job *job, splitter *s, int64_t rows, int64_t columns, char *sums)
{
    _Alignas(LINE_BYTES) char later_run[PANEL_BYTES];
    int64_t start = s->terms.cursor.position, block = elements_in(BLOCK_BYTES, job->terms.width);
    int64_t side_by_side = min(job->rows_in_block, rows), run_rows = RUN_LENGTH * side_by_side;
    for (int64_t first = 0; first < rows; first += run_rows) {
        char *run = first == 0 ? sums : later_run;
        memset(run, 0, (size_t)(side_by_side * columns * job->sum_width));
        for (int64_t row = first, end = min(first + run_rows, rows); row < end; row += side_by_side) {
            splitter_seek(job, s, start + row * job->columns);
            if ((row += pass_unsummed_rows(job, s, end - row)) == end)
                break;
            int64_t count = min(side_by_side, rows - row) * columns;
            for (int64_t done = 0; done < count; done += block)
                split_block(job, s, job->kernels->split_to_columns, run + done * job->sum_width,
                            min(block, count - done));
        }
        if (run != sums)
            job->kernels->add(sums, run, side_by_side * columns, job->sum_dtype);
    }
    combine_rows(job, sums, side_by_side, columns);
}

/* Here and below, `panel` counts through all the groups. */
static int64_t columns_in_panel(const sum_job *job, int64_t panel)
{
    return min(job->panel_columns, job->columns - panel % job->panels * job->panel_columns);
}

/* Stores `count` sums, at most a block, as the next totals. To accumulate, it adds the old values in the
 * sums' dtype, so that the result is rounded only once. */
static void store_block(const sum_job *job, cursor *totals, char *sums, int64_t count)
{
    _Alignas(LINE_BYTES) char stored[BLOCK_BYTES], widened[BLOCK_BYTES];
    if (job->accumulate) {
        cursor present = *totals;
        xg_cpu_cursor_read(&present, stored, count);
        xg_cpu_convert(job->kernels, widened, job->sum_dtype, stored, job->total_dtype, count);
        job->kernels->add(sums, widened, count, job->sum_dtype);
    }
    char *to = cursor_is_dense(totals, count) ? cursor_address(totals) : stored;
    xg_cpu_convert(job->kernels, to, job->total_dtype, sums, job->sum_dtype, count);
    if (to == stored)
        xg_cpu_cursor_write(totals, stored, count);
    else
        cursor_skip(totals, count);
}

/* Stores the `sums` of `panel` in value_grad. */
static void store_totals(const sum_job *job, int64_t panel, char *sums)
{
    int64_t count = columns_in_panel(job, panel), block = elements_in(BLOCK_BYTES, job->sum_width);
    cursor totals;
    cursor_start(&totals, &job->totals,
                 panel / job->panels * job->columns + panel % job->panels * job->panel_columns);
    for (int64_t done = 0; done < count; done += block)
        store_block(job, &totals, sums + done * job->sum_width, min(block, count - done));
}

static char *partials_of(const sum_job *job, int64_t panel)
{
    return job->partials + panel * job->segments * job->panel_columns * job->sum_width;
}

static void sum_tile(const sum_job *job, splitter *s, int64_t tile)
{
    int64_t group = tile / job->panels / job->segments, segment = tile / job->panels % job->segments;
    int64_t panel = group * job->panels + tile % job->panels, first_row = segment * job->segment_rows;
    int64_t rows = min(job->segment_rows, job->rows - first_row), columns = columns_in_panel(job, panel);
    splitter_seek(job, s,
                  (group * job->rows + first_row) * job->columns + tile % job->panels * job->panel_columns);

    _Alignas(LINE_BYTES) char sums[PANEL_BYTES];
    if (job->columns == 1)
        sum_one_column(job, s, rows, sums);
    else
        sum_columns(job, s, rows, columns, sums);
    int64_t bytes = columns * job->sum_width;
    if (job->segments == 1)
        store_totals(job, panel, sums);
    else
        memcpy(partials_of(job, panel) + segment * bytes, sums, (size_t)bytes);
}

static void sum_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const sum_job *job = argument;
    splitter s;
    reader_start(&s.mask, &job->mask, 0);
    reader_start(&s.terms, &job->terms, 0);
    writer_start(&s.rest, &job->rest, 0);
    int64_t first = chunk * job->tiles_in_chunk, end = min(first + job->tiles_in_chunk, job->tiles);
    for (int64_t tile = first; tile < end; tile++)
        sum_tile(job, &s, tile);
    writer_finish(&s.rest);
}

static int64_t panels_in_combine_chunk(const sum_job *job)
{
    return divide_up(CHUNK_BYTES, job->segments * job->panel_columns * job->sum_width);
}

static void combine_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const sum_job *job = argument;
    int64_t first = chunk * panels_in_combine_chunk(job);
    int64_t end = min(first + panels_in_combine_chunk(job), job->tiles / job->segments);
    for (int64_t panel = first; panel < end; panel++) {
        combine_rows(job, partials_of(job, panel), job->segments, columns_in_panel(job, panel));
        store_totals(job, panel, partials_of(job, panel));
    }
}

/* Returns the axes that make up the columns: the kept axes inside the last summed one, or all the kept axes
 * if the sums are short. */
static uint32_t column_axes(const xg_call *call)
{
    axis_order summed = {0};
    uint32_t kept = all_axes(call) & ~call->along;
    if (!kept || append_axes(&summed, call, call->along) < MIN_ROWS_FOR_TOTAL)
        return kept;
    return kept & ~0U << summed.axes[summed.count - 1];
}

static void plan_tiles(sum_job *job, int64_t groups)
{
    int width = job->terms.width;
    job->panel_columns = min(job->columns, elements_in(PANEL_BYTES, job->sum_width));
    job->panels = divide_up(job->columns, job->panel_columns);
    job->rows_in_block = max(1, elements_in(BLOCK_BYTES, width) / job->columns);
    job->segment_rows = min(job->rows, job->rows_in_block * RUN_LENGTH * RUNS_IN_SEGMENT);
    job->segments = divide_up(job->rows, job->segment_rows);
    job->tiles = groups * job->segments * job->panels;
    job->tiles_in_chunk = divide_up(CHUNK_BYTES, job->segment_rows * job->panel_columns * width);
}

/* Does the commonest small call, one dense block with one total, without any planning. Returns false,
 * having done nothing, for any other call. */
static bool sum_at_once(const xg_cpu *cpu, const xg_call *call, const xg_operand *mask,
                        const xg_operand *out_grad, const xg_operand *x_grad, const xg_operand *value_grad)
{
    if (call->rank > 1 || !call->along || call->extents[0] > elements_in(BLOCK_BYTES, out_grad->width) ||
        mask->strides[0] != 1 || out_grad->strides[0] != 1 || (x_grad->data && x_grad->strides[0] != 1) ||
        ((x_grad->flags | value_grad->flags) & XG_OPERAND_ACCUMULATE))
        return false;
    float wide;
    xg_dtype dtype = out_grad->dtype;
    cpu->kernels->split_to_total(
        &(xg_cpu_split){.mask = (const uint8_t *)address_of(mask),
                        .terms = address_of(out_grad),
                        .rest = {address_of(x_grad), false},
                        .sums = is_half(value_grad->dtype) ? (char *)&wide : address_of(value_grad),
                        .count = call->extents[0],
                        .dtype = dtype,
                        .invert = call->flags & XG_CALL_INVERT_MASK});
    if (is_half(value_grad->dtype))
        xg_cpu_convert(cpu->kernels, address_of(value_grad), dtype, &wide, XG_FLOAT32, 1);
    return true;
}

xg_status xg_cpu_sum_masked(const xg_cpu *cpu, const xg_call *call, const xg_operand *mask,
                            const xg_operand *out_grad, const xg_operand *x_grad,
                            const xg_operand *value_grad)
{
    if (sum_at_once(cpu, call, mask, out_grad, x_grad, value_grad))
        return XG_OK;

    sum_job job;
    job.kernels = cpu->kernels;
    job.dtype = out_grad->dtype;
    job.sum_dtype = sum_dtype_of(job.dtype);
    job.total_dtype = value_grad->dtype;
    job.sum_width = width_of(job.sum_dtype);
    job.invert = call->flags & XG_CALL_INVERT_MASK;
    job.accumulate = value_grad->flags & XG_OPERAND_ACCUMULATE;

    axis_order order = {0}, kept = {0};
    uint32_t columns = column_axes(call);
    int64_t groups = append_axes(&order, call, all_axes(call) & ~(call->along | columns));
    job.rows = append_axes(&order, call, call->along);
    job.columns = append_axes(&order, call, columns);
    append_axes(&kept, call, all_axes(call) & ~call->along);
    layout_of_operand(&job.mask, call, mask, &order);
    layout_of_operand(&job.terms, call, out_grad, &order);
    layout_of_operand(&job.rest.layout, call, x_grad, &order);
    layout_of_operand(&job.totals, call, value_grad, &kept);
    job.rest.mode = STORE;
    job.partials = NULL;
    if (x_grad->data)
        output_prepare(&job.rest, cpu, x_grad, groups * job.rows * job.columns, &job.terms);
    plan_tiles(&job, groups);

    if (job.segments > 1) {
        xg_status status =
            allocate_scratch(call, job.tiles * job.panel_columns * job.sum_width, &job.partials);
        if (status != XG_OK)
            return status;
    }
    run_chunks(cpu, divide_up(job.tiles, job.tiles_in_chunk), sum_chunk, &job);
    if (job.segments > 1)
        run_chunks(cpu, divide_up(groups * job.panels, panels_in_combine_chunk(&job)), combine_chunk, &job);
    return XG_OK;
}
