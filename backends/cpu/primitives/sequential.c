/* The primitives that walk each slice from its start: scan, and reduce to the maximum or minimum. They
 * compute in int64 or double, and a worker takes whole slices. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/threads/share.h"

#include <math.h>

/* Both count elements. A batch of wide values fills a block. */
enum { BATCH = BLOCK_BYTES / 8, CHUNK = 16 << 10 };

typedef union wide_value {
    int64_t integer;
    double real;
} wide_value;

typedef struct sequential_job {
    const xg_cpu_kernels *kernels;
    const xg_call *call;
    layout inputs[2], outputs[2];
    xg_dtype wide_dtype; /* int64 or float64 */
    int64_t slices, length, slices_in_chunk;
} sequential_job;

static void read_values(const sequential_job *job, reader *from, wide_value *to, int64_t count)
{
    xg_cpu_convert(job->kernels, to, job->wide_dtype, reader_next(from, count), job->call->dtype, count);
}

static void write_values(const sequential_job *job, cursor *to, const wide_value *from, int64_t count)
{
    _Alignas(LINE_BYTES) char block[BLOCK_BYTES];
    xg_cpu_convert(job->kernels, block, job->call->dtype, from, job->wide_dtype, count);
    xg_cpu_cursor_write(to, block, count);
}

static int64_t slices_in(const sequential_job *job, int64_t chunk)
{
    return min(job->slices_in_chunk, job->slices - chunk * job->slices_in_chunk);
}

/* Returns whether `a` replaces `b` as the maximum or minimum. A NaN always does, and is never replaced by a
 * number. */
static bool beats(const sequential_job *job, wide_value a, wide_value b)
{
    bool largest = job->call->function == XG_FUNCTION_MAXIMUM;
    if (job->wide_dtype == XG_INT64)
        return largest ? a.integer > b.integer : a.integer < b.integer;
    return isnan(a.real) || (largest ? a.real > b.real : a.real < b.real);
}

static void extreme_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const sequential_job *job = argument;
    reader in;
    cursor out;
    reader_start(&in, &job->inputs[0], chunk * job->slices_in_chunk * job->length);
    cursor_start(&out, &job->outputs[0], chunk * job->slices_in_chunk);
    wide_value best = {0}, values[BATCH];
    int64_t seen = 0;
    for (int64_t left = slices_in(job, chunk) * job->length; left > 0; left -= BATCH) {
        int64_t count = min(BATCH, left), finished = 0;
        read_values(job, &in, values, count);
        for (int64_t i = 0; i < count; i++) {
            if (seen == 0 || beats(job, values[i], best))
                best = values[i];
            if (++seen == job->length)
                values[finished++] = best, seen = 0;
        }
        write_values(job, &out, values, finished);
    }
}

/* This sum also adds up its own rounding errors (Knuth's TwoSum), and so is as accurate as a tree at any
 * length. */
typedef struct compensated_sum {
    double rounded, error;
} compensated_sum;

static void add_term(compensated_sum *sum, double term)
{
    double next = sum->rounded + term, taken = next - sum->rounded;
    if (isfinite(next))
        sum->error += (sum->rounded - (next - taken)) + (term - taken);
    sum->rounded = next;
}

static double value_of(compensated_sum sum)
{
    return sum.rounded + sum.error;
}

/* Returns exp(key - max), which is exactly 1 if the two are equal, even if infinite. */
static double weight(double key, double max)
{
    return key == max ? 1 : exp(key - max);
}

/* This is the sum of term * exp(key - max), where `max` is the largest key so far. Rescaling one sum at
 * every new max would add a rounding error each time. So the terms from before the current max are kept
 * relative to `base`, which moves only in steps that dwarf the errors made so far. */
typedef struct weighted_sum {
    double max, base;
    compensated_sum recent, earlier; /* relative to `max`, and to `base` */
    double carried;                  /* `earlier`, made relative to `max` */
} weighted_sum;

static void raise_max(weighted_sum *sum, double max)
{
    const double max_lag = 4;
    if (!(max - sum->base <= max_lag)) {
        sum->earlier = (compensated_sum){value_of(sum->earlier) * weight(sum->base, max), 0};
        sum->base = max;
    }
    add_term(&sum->earlier, value_of(sum->recent) * weight(sum->max, sum->base));
    sum->recent = (compensated_sum){0};
    sum->carried = value_of(sum->earlier) * weight(sum->base, max);
    sum->max = max;
}

/* Adds `term`, and returns the sum so far relative to its max. A NaN `key` makes the max NaN for good. */
static double add_weighted(weighted_sum *sum, double term, double key)
{
    if (key > sum->max || isnan(key))
        raise_max(sum, key);
    add_term(&sum->recent, term * weight(key, sum->max));
    return sum->carried + value_of(sum->recent);
}

static void scan_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const sequential_job *job = argument;
    int64_t start = chunk * job->slices_in_chunk * job->length, seen = 0;
    reader terms_in, keys_in;
    cursor sums_out, maxima_out;
    reader_start(&terms_in, &job->inputs[0], start);
    reader_start(&keys_in, &job->inputs[1], start);
    cursor_start(&sums_out, &job->outputs[0], start);
    cursor_start(&maxima_out, &job->outputs[1], start);
    wide_value terms[BATCH], keys[BATCH] = {0};
    uint64_t total = 0;
    weighted_sum sum = {0};
    for (int64_t left = slices_in(job, chunk) * job->length; left > 0; left -= BATCH) {
        int64_t count = min(BATCH, left);
        read_values(job, &terms_in, terms, count);
        if (job->inputs[1].data)
            read_values(job, &keys_in, keys, count);
        for (int64_t i = 0; i < count; i++) {
            if (seen == 0)
                total = 0, sum = (weighted_sum){.max = keys[i].real, .base = keys[i].real};
            seen = seen + 1 == job->length ? 0 : seen + 1;
            if (job->wide_dtype == XG_INT64) {
                terms[i].integer = (int64_t)(total += (uint64_t)terms[i].integer);
            } else {
                terms[i].real = add_weighted(&sum, terms[i].real, keys[i].real);
                keys[i].real = sum.max;
            }
        }
        write_values(job, &sums_out, terms, count);
        if (job->outputs[1].data)
            write_values(job, &maxima_out, keys, count);
    }
}

/* Appends to `order` the axes that are kept, and then those in call->along, so that the slices follow each
 * other. */
static sequential_job plan(const xg_cpu *cpu, const xg_call *call, axis_order *order)
{
    sequential_job job = {.kernels = cpu->kernels, .call = call};
    job.wide_dtype = call->dtype == XG_INT64 ? XG_INT64 : XG_FLOAT64;
    job.slices = append_axes(order, call, all_axes(call) & ~call->along);
    job.length = append_axes(order, call, call->along);
    job.slices_in_chunk = divide_up(CHUNK, job.length);
    return job;
}

xg_status xg_cpu_scan(const xg_cpu *cpu, const xg_call *call)
{
    axis_order order = {0};
    sequential_job job = plan(cpu, call, &order);
    for (int i = 0; i < 2; i++) {
        layout_of_operand(&job.inputs[i], call, &call->operands[i], &order);
        layout_of_operand(&job.outputs[i], call, &call->operands[2 + i], &order);
    }
    run_chunks(cpu, divide_up(job.slices, job.slices_in_chunk), scan_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_reduce(const xg_cpu *cpu, const xg_call *call)
{
    /* A sum is a masked sum whose mask is always true. */
    if (call->function == XG_FUNCTION_ADD) {
        static const xg_operand always = {.data = "\1", .dtype = XG_BOOL, .width = 1}, absent = {0};
        return xg_cpu_sum_masked(cpu, call, &always, &call->operands[0], &absent, &call->operands[1]);
    }
    axis_order order = {0};
    sequential_job job = plan(cpu, call, &order);
    layout_of_operand(&job.inputs[0], call, &call->operands[0], &order);
    order.count -= __builtin_popcount(call->along);
    layout_of_operand(&job.outputs[0], call, &call->operands[1], &order);
    run_chunks(cpu, divide_up(job.slices, job.slices_in_chunk), extreme_chunk, &job);
    return XG_OK;
}
