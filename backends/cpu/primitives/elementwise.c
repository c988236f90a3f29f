/* The primitives that take one element at a time: map, gather and scatter. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/threads/share.h"

#include <math.h>

/* Both count elements. A batch fits in a block, whatever its dtype. */
enum { BATCH = BLOCK_BYTES / XG_MAX_WIDTH, CHUNK = 16 << 10 };

typedef struct elementwise_job {
    const xg_cpu_kernels *kernels;
    const xg_call *call;
    layout inputs[2];
    output out;
    int64_t count;
    /* Computes `count` elements of `out` from `a` and `b`. An absent `b` is all zeros, and an absent `out`
     * is NULL. */
    void (*compute)(const struct elementwise_job *job, void *out, const void *a, const void *b,
                    int64_t count);
} elementwise_job;

#define EACH(expression)                                                                                   \
    for (int64_t i = 0; i < count; i++)                                                                    \
    out[i] = (expression)

static void map_integers(xg_function function, int64_t *out, const int64_t *a, const int64_t *b,
                         int64_t count)
{
    switch (function) {
    case XG_FUNCTION_ADD:
        EACH((int64_t)((uint64_t)a[i] + (uint64_t)b[i]));
        break;
    case XG_FUNCTION_SUBTRACT:
        EACH((int64_t)((uint64_t)a[i] - (uint64_t)b[i]));
        break;
    case XG_FUNCTION_MULTIPLY:
        EACH((int64_t)((uint64_t)a[i] * (uint64_t)b[i]));
        break;
    case XG_FUNCTION_ABS:
        EACH(a[i] < 0 ? (int64_t)(0 - (uint64_t)a[i]) : a[i]);
        break;
    case XG_FUNCTION_SIGN:
        EACH((a[i] > 0) - (a[i] < 0));
        break;
    case XG_FUNCTION_LESS:
        EACH(a[i] < b[i]);
        break;
    default:
        EACH(a[i] == b[i]);
    }
}

static void map_doubles(xg_function function, double *out, const double *a, const double *b, int64_t count)
{
    switch (function) {
    case XG_FUNCTION_ADD:
        EACH(a[i] + b[i]);
        break;
    case XG_FUNCTION_SUBTRACT:
        EACH(a[i] - b[i]);
        break;
    case XG_FUNCTION_MULTIPLY:
        EACH(a[i] * b[i]);
        break;
    case XG_FUNCTION_DIVIDE:
        EACH(a[i] / b[i]);
        break;
    case XG_FUNCTION_POW:
        EACH(pow(a[i], b[i]));
        break;
    case XG_FUNCTION_EXP:
        EACH(exp(a[i]));
        break;
    case XG_FUNCTION_LOG:
        EACH(log(a[i]));
        break;
    case XG_FUNCTION_ABS:
        EACH(fabs(a[i]));
        break;
    case XG_FUNCTION_SIGN:
        EACH(isnan(a[i]) ? a[i] : (a[i] > 0) - (a[i] < 0));
        break;
    case XG_FUNCTION_LESS:
        EACH(a[i] < b[i]);
        break;
    default:
        EACH(a[i] == b[i]);
    }
}

/* float32 is computed in double. Rounding twice leaves its sums, products and quotients unchanged. */
static void map_batch(const elementwise_job *job, void *out, const void *a, const void *b, int64_t count)
{
    xg_dtype dtype = job->call->operands[0].dtype, wide = dtype == XG_INT64 ? XG_INT64 : XG_FLOAT64;
    union {
        int64_t integers[BATCH];
        double doubles[BATCH];
    } first, second, result;
    xg_cpu_convert(job->kernels, &first, wide, a, dtype, count);
    xg_cpu_convert(job->kernels, &second, wide, b, dtype, count);
    if (dtype == XG_INT64)
        map_integers(job->call->function, result.integers, first.integers, second.integers, count);
    else
        map_doubles(job->call->function, result.doubles, first.doubles, second.doubles, count);
    xg_cpu_convert(job->kernels, out, job->out.dtype, &result, wide, count);
}

INLINE void gather_as(char *out, const char *table, int64_t length, const int64_t *indices, int64_t count,
                      int width)
{
    for (int64_t i = 0; i < count; i++) {
        bool inside = indices[i] >= 0 && indices[i] < length;
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): Only a scatter runs without `out`. */
        memcpy(out + i * width, inside ? table + indices[i] * width : xg_cpu_zeros, (size_t)width);
    }
}

static void gather_batch(const elementwise_job *job, void *out, const void *indices, const void *unused,
                         int64_t count)
{
    (void)unused;
    const char *table = address_of(&job->call->operands[0]);
    WITH_WIDTH(job->out.layout.width, gather_as, out, table, job->call->length, indices, count);
}

INLINE void scatter_as(char *table, int64_t length, const char *source, const int64_t *indices,
                       int64_t count, int width)
{
    for (int64_t i = 0; i < count; i++)
        if (indices[i] >= 0 && indices[i] < length)
            memcpy(table + indices[i] * width, source + i * width, (size_t)width);
}

static void scatter_batch(const elementwise_job *job, void *unused, const void *source, const void *indices,
                          int64_t count)
{
    (void)unused;
    char *table = address_of(&job->call->operands[2]);
    WITH_WIDTH(job->inputs[0].width, scatter_as, table, job->call->length, source, indices, count);
}

static void elementwise_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const elementwise_job *job = argument;
    int64_t at = chunk * CHUNK, end = at + min(CHUNK, job->count - at);
    reader a, b;
    writer out;
    reader_start(&a, &job->inputs[0], at);
    reader_start(&b, &job->inputs[1], at);
    writer_start(&out, &job->out, at);
    for (int64_t count; at < end; at += count) {
        count = min(BATCH, end - at);
        void *room = job->out.layout.data ? writer_block(&out, count) : NULL;
        job->compute(job, room, reader_next(&a, count),
                     job->inputs[1].data ? reader_next(&b, count) : xg_cpu_zeros, count);
        if (room)
            writer_commit(&out, room, count);
    }
    writer_finish(&out);
}

static const xg_operand absent = {0};

static xg_status run(const xg_cpu *cpu, const xg_call *call, elementwise_job job, const xg_operand *a,
                     const xg_operand *b, const xg_operand *out)
{
    axis_order order = {0};
    job.kernels = cpu->kernels;
    job.call = call;
    job.count = append_axes(&order, call, all_axes(call));
    layout_of_operand(&job.inputs[0], call, a, &order);
    layout_of_operand(&job.inputs[1], call, b, &order);
    layout_of_operand(&job.out.layout, call, out, &order);
    if (out->data)
        output_prepare(&job.out, cpu, out, job.count, &job.inputs[0]);
    run_chunks(cpu, divide_up(job.count, CHUNK), elementwise_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_map(const xg_cpu *cpu, const xg_call *call)
{
    /* SELECT has the operands of masked_fill, in the same order. */
    if (call->function == XG_FUNCTION_SELECT)
        return xg_cpu_masked_fill(cpu, call);
    const xg_operand *operands = call->operands;
    return run(cpu, call, (elementwise_job){.compute = map_batch}, &operands[0], &operands[1],
               &operands[3]);
}

xg_status xg_cpu_gather(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(cpu, call, (elementwise_job){.compute = gather_batch}, &operands[1], &absent, &operands[2]);
}

xg_status xg_cpu_scatter(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(cpu, call, (elementwise_job){.compute = scatter_batch}, &operands[0], &operands[1], &absent);
}
