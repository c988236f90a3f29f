/* scale_add, on the strided engine. */
#include "backends/cpu/scaling/scaling.h"
#include "backends/cpu/strided/boxes.h"
#include "backends/cpu/threads/share.h"

void xg_cpu_scale_range(const scaling_job *job, int64_t position, int64_t count)
{
    reader x, y;
    writer out;
    reader_start(&x, &job->x, position);
    reader_start(&y, job->y.data ? &job->y : &job->x, position);
    writer_start(&out, &job->out, position);
    int64_t block = elements_in(BLOCK_BYTES, job->out.layout.width);
    for (int64_t part; count > 0; count -= part) {
        /* A block may be longer than BLOCK_BYTES if no operand needs a buffer. */
        int64_t unbuffered = min(min(cursor_dense_count(&x.cursor), cursor_dense_count(&y.cursor)),
                                 writer_direct_count(&out));
        part = writer_trim(&out, min(max(block, unbuffered), count));
        xg_cpu_scaling scaling = {.x = reader_next(&x, part),
                                  .y = job->y.data ? reader_next(&y, part) : NULL,
                                  .out = writer_destination(&out, part),
                                  .count = part,
                                  .a = job->a,
                                  .b = job->b,
                                  .x_dtype = job->x_dtype,
                                  .dtype = job->out.dtype};
        job->out.kernels->scale_add(&scaling);
        writer_commit(&out, scaling.out.data, part);
    }
    writer_finish(&out);
}

static void scale_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const scaling_job *job = argument;
    int64_t size = elements_in(CHUNK_BYTES, job->out.layout.width);
    xg_cpu_scale_range(job, chunk * size, min(size, job->count - chunk * size));
}

static xg_status scale_add(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *x = &call->operands[0], *y = &call->operands[1], *out = &call->operands[2];
    axis_order order = {0};
    scaling_job job = {.a = call->a, .b = call->b, .x_dtype = x->dtype};
    job.count = append_axes(&order, call, all_axes(call));
    layout_of_operand(&job.x, call, x, &order);
    layout_of_operand(&job.y, call, y, &order);
    layout_of_operand(&job.out.layout, call, out, &order);
    output_prepare(&job.out, cpu, out, job.count, job.x.data == job.out.layout.data ? &job.x : &job.y);
    run_chunks(cpu, divide_up(job.count, elements_in(CHUNK_BYTES, out->width)), scale_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_scale_add(const xg_cpu *cpu, const xg_call *call)
{
    return xg_cpu_run_elementwise(cpu, call, 2, scale_add);
}
