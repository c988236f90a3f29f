/* masked_fill_grad with a value_grad, in one pass.
 *
 * The nest is put in the order [groups, rows, columns], and the rows are summed. A unit of work is a part
 * of one group's rows within a strip of its columns. Units depend only on the shape, and their partial
 * sums are combined as a tree, so the result is the same however they are shared out. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/threads/share.h"

enum {
    STRIP_BYTES = 8192,
    RUN_LENGTH = 16, /* terms in a running sum */
    RUNS_IN_PART = 8,
    FEWEST_ROWS_ALONE = 16 /* below this, a total is not worth a kernel call of its own */
};

typedef struct sum_job {
    const xg_cpu_kernels *kernels;
    layout mask, terms, totals;
    output rest;
    xg_dtype dtype, sum_dtype;
    int sum_width;
    bool invert, accumulate;

    int64_t rows, columns;
    int64_t rows_in_pass; /* short rows are laid side by side, to fill a block */
    int64_t part_rows, parts, strip_columns, strips;
    int64_t units, units_in_chunk;
    char *partials; /* [group][strip][part][column], if there are several parts */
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

static void pass_unsummed(const sum_job *job, splitter *s, int64_t count)
{
    cursor_skip(&s->mask.cursor, count);
    if (job->rest.layout.data)
        xg_cpu_pass_on(&s->rest, &s->terms, count, BYTES_AHEAD);
    else
        cursor_skip(&s->terms.cursor, count);
}

/* Passes as many whole rows as have nothing to sum, if that is quick to see. Returns their number. */
static int64_t pass_unsummed_rows(const sum_job *job, splitter *s, int64_t most)
{
    if (job->strips > 1 || job->rows_in_pass > 1 || !has_repeating_rows(&job->mask))
        return 0;
    cursor ahead = s->mask.cursor;
    int64_t rows = xg_cpu_skip_run(&ahead, job->invert, most * job->columns) / job->columns;
    pass_unsummed(job, s, rows * job->columns);
    return rows;
}

/* Runs a kernel on the next block. False if its mask is one element, which leaves nothing to sum. */
static inline bool split_block(const sum_job *job, splitter *s, void (*kernel)(const xg_cpu_split *),
                               char *sums, int64_t count)
{
    bool has_rest = job->rest.layout.data;
    const cursor *mask = &s->mask.cursor;
    if (cursor_repeats(mask, count) && (*cursor_address(mask) != 0) == job->invert) {
        pass_unsummed(job, s, count);
        return false;
    }
    xg_cpu_split split = {.mask = reader_take(&s->mask, count),
                          .terms = reader_take(&s->terms, count),
                          .rest = has_rest ? writer_destination(&s->rest, count) : (destination){0},
                          .sums = sums,
                          .count = count,
                          .dtype = job->dtype,
                          .invert = job->invert};
    kernel(&split);
    if (has_rest)
        writer_put(&s->rest, split.rest.data, count);
    return true;
}

/* Adds up a dense matrix's rows as a tree, into the first. */
static void fold_rows(const sum_job *job, char *sums, int64_t rows, int64_t columns)
{
    for (int64_t half; (half = rows / 2) > 0; rows -= half)
        job->kernels->add(sums, sums + (rows - half) * columns * job->sum_width, half * columns,
                          job->sum_dtype);
}

static void sum_one_column(const sum_job *job, splitter *s, int64_t rows, char *sums)
{
    int64_t block = elements_in(BLOCK_BYTES, job->terms.width), totals = 0;
    /* Blocks average at least half the usual size, so there is room for all their totals. */
    for (int64_t done = 0, count; done < rows; done += count) {
        count = cursor_trim_to_row(&s->mask.cursor, smaller(block, rows - done), block);
        totals += split_block(job, s, job->kernels->split_to_total, sums + totals * job->sum_width, count);
    }
    if (totals == 0)
        memset(sums, 0, (size_t)job->sum_width);
    fold_rows(job, sums, totals, 1);
}

static void sum_columns(const sum_job *job, splitter *s, int64_t rows, int64_t columns, char *sums)
{
    _Alignas(LINE_BYTES) char later_run[STRIP_BYTES];
    int64_t start = s->terms.cursor.position, block = elements_in(BLOCK_BYTES, job->terms.width);
    int64_t side_by_side = smaller(job->rows_in_pass, rows), run_rows = RUN_LENGTH * side_by_side;
    for (int64_t first = 0; first < rows; first += run_rows) {
        char *run = first == 0 ? sums : later_run;
        memset(run, 0, (size_t)(side_by_side * columns * job->sum_width));
        for (int64_t row = first, end = smaller(first + run_rows, rows); row < end; row += side_by_side) {
            splitter_seek(job, s, start + row * job->columns);
            if ((row += pass_unsummed_rows(job, s, end - row)) == end)
                break;
            int64_t count = smaller(side_by_side, rows - row) * columns;
            for (int64_t done = 0; done < count; done += block)
                split_block(job, s, job->kernels->split_to_columns, run + done * job->sum_width,
                            smaller(block, count - done));
        }
        if (run != sums)
            job->kernels->add(sums, run, side_by_side * columns, job->sum_dtype);
    }
    fold_rows(job, sums, side_by_side, columns);
}

/* Strips are numbered through all the groups. */
static int64_t columns_in_strip(const sum_job *job, int64_t strip)
{
    return smaller(job->strip_columns, job->columns - strip % job->strips * job->strip_columns);
}

/* Rounds once, after adding what is there if that is wanted. */
static void store_totals(const sum_job *job, int64_t strip, char *sums)
{
    _Alignas(LINE_BYTES) char stored[STRIP_BYTES], widened[STRIP_BYTES];
    int64_t count = columns_in_strip(job, strip);
    cursor totals;
    cursor_start(&totals, &job->totals,
                 strip / job->strips * job->columns + strip % job->strips * job->strip_columns);
    if (job->accumulate) {
        cursor present = totals;
        xg_cpu_collect(&present, stored, count);
        xg_cpu_convert(job->kernels, widened, job->sum_dtype, stored, job->dtype, count);
        job->kernels->add(sums, widened, count, job->sum_dtype);
    }
    char *to = cursor_is_dense(&totals, count) ? cursor_address(&totals) : stored;
    xg_cpu_convert(job->kernels, to, job->dtype, sums, job->sum_dtype, count);
    if (to == stored)
        xg_cpu_distribute(&totals, stored, count);
}

static char *partials_of(const sum_job *job, int64_t strip)
{
    return job->partials + strip * job->parts * job->strip_columns * job->sum_width;
}

static void sum_unit(const sum_job *job, splitter *s, int64_t unit)
{
    int64_t group = unit / job->strips / job->parts, part = unit / job->strips % job->parts;
    int64_t strip = group * job->strips + unit % job->strips, first_row = part * job->part_rows;
    int64_t rows = smaller(job->part_rows, job->rows - first_row), columns = columns_in_strip(job, strip);
    splitter_seek(job, s,
                  (group * job->rows + first_row) * job->columns + unit % job->strips * job->strip_columns);

    _Alignas(LINE_BYTES) char sums[STRIP_BYTES];
    if (job->columns == 1)
        sum_one_column(job, s, rows, sums);
    else
        sum_columns(job, s, rows, columns, sums);
    int64_t bytes = columns * job->sum_width;
    if (job->parts == 1)
        store_totals(job, strip, sums);
    else
        memcpy(partials_of(job, strip) + part * bytes, sums, (size_t)bytes);
}

static void sum_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const sum_job *job = argument;
    splitter s;
    reader_start(&s.mask, &job->mask, 0);
    reader_start(&s.terms, &job->terms, 0);
    writer_start(&s.rest, &job->rest, 0);
    int64_t first = chunk * job->units_in_chunk, end = smaller(first + job->units_in_chunk, job->units);
    for (int64_t unit = first; unit < end; unit++)
        sum_unit(job, &s, unit);
    writer_finish(&s.rest);
}

static int64_t strips_in_final_chunk(const sum_job *job)
{
    return divide_up(CHUNK_BYTES, job->parts * job->strip_columns * job->sum_width);
}

static void final_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const sum_job *job = argument;
    int64_t first = chunk * strips_in_final_chunk(job);
    int64_t end = smaller(first + strips_in_final_chunk(job), job->units / job->parts);
    for (int64_t strip = first; strip < end; strip++) {
        fold_rows(job, partials_of(job, strip), job->parts, columns_in_strip(job, strip));
        store_totals(job, strip, partials_of(job, strip));
    }
}

/* The columns are the kept axes inside the last summed one, or all of them if the sums are short. */
static uint32_t column_axes(const xg_call *call)
{
    axis_order summed = {0};
    uint32_t kept = all_axes(call) & ~call->along;
    if (!kept || append_axes(&summed, call, call->along) < FEWEST_ROWS_ALONE)
        return kept;
    return kept & ~0U << summed.axes[summed.count - 1];
}

static void plan_units(sum_job *job, int64_t groups)
{
    int width = job->terms.width;
    job->strip_columns = smaller(job->columns, elements_in(STRIP_BYTES, job->sum_width));
    job->strips = divide_up(job->columns, job->strip_columns);
    job->rows_in_pass = larger(1, elements_in(BLOCK_BYTES, width) / job->columns);
    job->part_rows = smaller(job->rows, job->rows_in_pass * RUN_LENGTH * RUNS_IN_PART);
    job->parts = divide_up(job->rows, job->part_rows);
    job->units = groups * job->parts * job->strips;
    job->units_in_chunk = divide_up(CHUNK_BYTES, job->part_rows * job->strip_columns * width);
}

/* One dense block with one total is the commonest small call, and needs none of the above. */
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
                        .sums = is_half(dtype) ? (char *)&wide : address_of(value_grad),
                        .count = call->extents[0],
                        .dtype = dtype,
                        .invert = call->flags & XG_CALL_INVERT_MASK});
    if (is_half(dtype))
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
    plan_units(&job, groups);

    if (job.parts > 1) {
        void *partials;
        xg_status status =
            call->scratch(call, (uint64_t)(job.units * job.strip_columns * job.sum_width), &partials);
        if (status != XG_OK)
            return status;
        job.partials = partials;
    }
    run_chunks(cpu, divide_up(job.units, job.units_in_chunk), sum_chunk, &job);
    if (job.parts > 1)
        run_chunks(cpu, divide_up(groups * job.strips, strips_in_final_chunk(&job)), final_chunk, &job);
    return XG_OK;
}
