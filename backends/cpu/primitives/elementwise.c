/* The primitives that take one element at a time: map, gather and scatter. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/boxes.h"
#include "backends/cpu/threads/share.h"

typedef struct elementwise_job {
    const xg_cpu_kernels *kernels;
    const xg_call *call;
    layout inputs[2];
    output out;
    int64_t count, block, chunk; /* in elements */
    /* Computes `count` elements of `out` from `a` and `b`. An absent `b` repeats `a`, and an absent `out`
     * has no data. */
    void (*compute)(const struct elementwise_job *job, destination out, const void *a, const void *b,
                    int64_t count);
} elementwise_job;

#define EACH(type, expression)                                                                             \
    for (int64_t i = 0; i < count; i++)                                                                    \
    ((type *)out.data)[i] = (type)(expression)

static void map_integers(const elementwise_job *job, destination out, const void *first, const void *second,
                         int64_t count)
{
    const int64_t *a = first, *b = second;
    switch (job->call->function) {
    case XG_FUNCTION_ADD:
        EACH(int64_t, (uint64_t)a[i] + (uint64_t)b[i]);
        break;
    case XG_FUNCTION_SUBTRACT:
        EACH(int64_t, (uint64_t)a[i] - (uint64_t)b[i]);
        break;
    case XG_FUNCTION_MULTIPLY:
        EACH(int64_t, (uint64_t)a[i] * (uint64_t)b[i]);
        break;
    case XG_FUNCTION_ABS:
        EACH(int64_t, a[i] < 0 ? 0 - (uint64_t)a[i] : (uint64_t)a[i]);
        break;
    case XG_FUNCTION_SIGN:
        EACH(int64_t, (a[i] > 0) - (a[i] < 0));
        break;
    case XG_FUNCTION_LESS:
        EACH(bool, a[i] < b[i]);
        break;
    default:
        EACH(bool, a[i] == b[i]);
    }
}

static void map_floats(const elementwise_job *job, destination out, const void *a, const void *b,
                       int64_t count)
{
    const layout *second = &job->inputs[1];
    job->kernels->map[job->call->dtype](
        &(xg_cpu_mapping){.a = a,
                          .b = b,
                          .out = out,
                          .count = count,
                          .function = job->call->function,
                          .b_is_constant = second->rank == 1 && second->steps[0] == 0});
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

static void gather_block(const elementwise_job *job, destination out, const void *indices,
                         const void *unused, int64_t count)
{
    (void)unused;
    const char *table = address_of(&job->call->operands[0]);
    WITH_WIDTH(job->out.layout.width, gather_as, out.data, table, job->call->length, indices, count);
}

INLINE void scatter_as(char *table, int64_t length, const char *source, const int64_t *indices,
                       int64_t count, int width)
{
    for (int64_t i = 0; i < count; i++)
        if (indices[i] >= 0 && indices[i] < length)
            memcpy(table + indices[i] * width, source + i * width, (size_t)width);
}

static void scatter_block(const elementwise_job *job, destination unused, const void *source,
                          const void *indices, int64_t count)
{
    (void)unused;
    char *table = address_of(&job->call->operands[2]);
    WITH_WIDTH(job->inputs[0].width, scatter_as, table, job->call->length, source, indices, count);
}

static void elementwise_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const elementwise_job *job = argument;
    bool has_b = job->inputs[1].data, has_out = job->out.layout.data;
    int64_t at = chunk * job->chunk;
    reader a, b;
    writer out;
    reader_start(&a, &job->inputs[0], at);
    reader_start(&b, &job->inputs[1], at);
    writer_start(&out, &job->out, at);
    for (int64_t left = min(job->chunk, job->count - at), count; left > 0; left -= count) {
        /* A block may be longer than BLOCK_BYTES if no operand needs a buffer. */
        int64_t unbuffered =
            min(min(cursor_dense_count(&a.cursor), has_out ? writer_direct_count(&out) : left),
                has_b ? cursor_dense_count(&b.cursor) : left);
        count = writer_trim(&out, min(max(job->block, unbuffered), left));
        destination room = has_out ? writer_destination(&out, count) : (destination){0};
        const void *first = reader_next(&a, count);
        job->compute(job, room, first, has_b ? reader_next(&b, count) : first, count);
        if (has_out)
            writer_commit(&out, room.data, count);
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
    int widest = (int)max(max(a->width, b->width), out->width);
    job.block = elements_in(BLOCK_BYTES, widest);
    job.chunk = elements_in(CHUNK_BYTES, widest);
    run_chunks(cpu, divide_up(job.count, job.chunk), elementwise_chunk, &job);
    return XG_OK;
}

static xg_status map(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(cpu, call, (elementwise_job){.compute = call->dtype == XG_INT64 ? map_integers : map_floats},
               &operands[0], &operands[1], &operands[3]);
}

xg_status xg_cpu_map(const xg_cpu *cpu, const xg_call *call)
{
    /* SELECT has the operands of masked_fill, in the same order. */
    return call->function == XG_FUNCTION_SELECT ? xg_cpu_masked_fill(cpu, call)
                                                : xg_cpu_run_elementwise(cpu, call, 3, map);
}

xg_status xg_cpu_gather(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(cpu, call, (elementwise_job){.compute = gather_block}, &operands[1], &absent, &operands[2]);
}

xg_status xg_cpu_scatter(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(cpu, call, (elementwise_job){.compute = scatter_block}, &operands[0], &operands[1], &absent);
}
