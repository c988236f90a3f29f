/* The primitives that walk each slice from its start: scan, and reduce to the largest or smallest. They
 * compute in int64 or double, and share out whole slices. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/threads/share.h"

#include <math.h>

enum { BATCH = BLOCK_BYTES / 8, CHUNK = 16 << 10 };

typedef union number {
    int64_t integer;
    double real;
} number;

typedef struct slices_job {
    const xg_cpu_kernels *kernels;
    const xg_call *call;
    layout inputs[2], outputs[2];
    xg_dtype wide_dtype;
    int64_t slices, length, slices_in_chunk;
} slices_job;

static void read_numbers(const slices_job *job, reader *from, number *to, int64_t count)
{
    xg_cpu_convert(job->kernels, to, job->wide_dtype, reader_take(from, count), job->call->dtype, count);
}

static void write_numbers(const slices_job *job, cursor *to, const number *from, int64_t count)
{
    _Alignas(LINE_BYTES) char block[BLOCK_BYTES];
    xg_cpu_convert(job->kernels, block, job->call->dtype, from, job->wide_dtype, count);
    xg_cpu_distribute(to, block, count);
}

static int64_t slices_in(const slices_job *job, int64_t chunk)
{
    return smaller(job->slices_in_chunk, job->slices - chunk * job->slices_in_chunk);
}

static bool beats(const slices_job *job, number a, number b)
{
    bool largest = job->call->function == XG_FUNCTION_MAXIMUM;
    if (job->wide_dtype == XG_INT64)
        return largest ? a.integer > b.integer : a.integer < b.integer;
    return isnan(a.real) || (largest ? a.real > b.real : a.real < b.real);
}

static void extreme_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const slices_job *job = argument;
    reader in;
    cursor out;
    reader_start(&in, &job->inputs[0], chunk * job->slices_in_chunk * job->length);
    cursor_start(&out, &job->outputs[0], chunk * job->slices_in_chunk);
    number best = {0}, numbers[BATCH];
    int64_t seen = 0;
    for (int64_t left = slices_in(job, chunk) * job->length; left > 0; left -= BATCH) {
        int64_t count = smaller(BATCH, left), finished = 0;
        read_numbers(job, &in, numbers, count);
        for (int64_t i = 0; i < count; i++) {
            if (seen == 0 || beats(job, numbers[i], best))
                best = numbers[i];
            if (++seen == job->length)
                numbers[finished++] = best, seen = 0;
        }
        write_numbers(job, &out, numbers, finished);
    }
}

/* A sum that also adds up its own rounding errors, and so is as good as a tree at any length. */
typedef struct exact_sum {
    double rounded, error;
} exact_sum;

static void add_term(exact_sum *sum, double term)
{
    double next = sum->rounded + term, taken = next - sum->rounded;
    if (isfinite(next))
        sum->error += (sum->rounded - (next - taken)) + (term - taken);
    sum->rounded = next;
}

static double value_of(exact_sum sum)
{
    return sum.rounded + sum.error;
}

static double weight(double key, double top)
{
    return key == top ? 1 : exp(key - top);
}

/* Rescaling one sum at every new top would chain a rounding for each. So terms from before the top are
 * kept relative to a base, which moves only in steps that dwarf the errors made so far. */
typedef struct weighted_sum {
    double top, base;
    exact_sum recent, earlier; /* relative to the top, and to the base */
    double carried;            /* earlier, relative to the top */
} weighted_sum;

static void raise_top(weighted_sum *sum, double top)
{
    const double largest_lag = 4;
    if (!(top - sum->base <= largest_lag)) {
        sum->earlier = (exact_sum){value_of(sum->earlier) * weight(sum->base, top), 0};
        sum->base = top;
    }
    add_term(&sum->earlier, value_of(sum->recent) * weight(sum->top, sum->base));
    sum->recent = (exact_sum){0};
    sum->carried = value_of(sum->earlier) * weight(sum->base, top);
    sum->top = top;
}

static double add_weighted(weighted_sum *sum, double term, double key)
{
    if (key > sum->top || isnan(key))
        raise_top(sum, key);
    add_term(&sum->recent, term * weight(key, sum->top));
    return sum->carried + value_of(sum->recent);
}

static void scan_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const slices_job *job = argument;
    int64_t start = chunk * job->slices_in_chunk * job->length, seen = 0;
    reader terms_in, keys_in;
    cursor sums_out, tops_out;
    reader_start(&terms_in, &job->inputs[0], start);
    reader_start(&keys_in, &job->inputs[1], start);
    cursor_start(&sums_out, &job->outputs[0], start);
    cursor_start(&tops_out, &job->outputs[1], start);
    number terms[BATCH], keys[BATCH] = {0};
    uint64_t total = 0;
    weighted_sum sum = {0};
    for (int64_t left = slices_in(job, chunk) * job->length; left > 0; left -= BATCH) {
        int64_t count = smaller(BATCH, left);
        read_numbers(job, &terms_in, terms, count);
        if (job->inputs[1].data)
            read_numbers(job, &keys_in, keys, count);
        for (int64_t i = 0; i < count; i++) {
            if (seen == 0)
                total = 0, sum = (weighted_sum){.top = keys[i].real, .base = keys[i].real};
            seen = seen + 1 == job->length ? 0 : seen + 1;
            if (job->wide_dtype == XG_INT64) {
                terms[i].integer = (int64_t)(total += (uint64_t)terms[i].integer);
            } else {
                terms[i].real = add_weighted(&sum, terms[i].real, keys[i].real);
                keys[i].real = sum.top;
            }
        }
        write_numbers(job, &sums_out, terms, count);
        if (job->outputs[1].data)
            write_numbers(job, &tops_out, keys, count);
    }
}

/* Sets the order to the kept axes and then those in `along`. */
static slices_job plan(const xg_cpu *cpu, const xg_call *call, axis_order *order)
{
    slices_job job = {.kernels = cpu->kernels, .call = call};
    job.wide_dtype = call->dtype == XG_INT64 ? XG_INT64 : XG_FLOAT64;
    job.slices = append_axes(order, call, all_axes(call) & ~call->along);
    job.length = append_axes(order, call, call->along);
    job.slices_in_chunk = divide_up(CHUNK, job.length);
    return job;
}

xg_status xg_cpu_scan(const xg_cpu *cpu, const xg_call *call)
{
    axis_order order = {0};
    slices_job job = plan(cpu, call, &order);
    for (int i = 0; i < 2; i++) {
        layout_of_operand(&job.inputs[i], call, &call->operands[i], &order);
        layout_of_operand(&job.outputs[i], call, &call->operands[2 + i], &order);
    }
    run_chunks(cpu, divide_up(job.slices, job.slices_in_chunk), scan_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_reduce(const xg_cpu *cpu, const xg_call *call)
{
    if (call->function == XG_FUNCTION_ADD) {
        static const xg_operand always = {.data = "\1", .dtype = XG_BOOL, .width = 1}, absent = {0};
        return xg_cpu_sum_masked(cpu, call, &always, &call->operands[0], &absent, &call->operands[1]);
    }
    axis_order order = {0};
    slices_job job = plan(cpu, call, &order);
    layout_of_operand(&job.inputs[0], call, &call->operands[0], &order);
    order.count -= __builtin_popcount(call->along);
    layout_of_operand(&job.outputs[0], call, &call->operands[1], &order);
    run_chunks(cpu, divide_up(job.slices, job.slices_in_chunk), extreme_chunk, &job);
    return XG_OK;
}
