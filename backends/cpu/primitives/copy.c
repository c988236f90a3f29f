/* The copy primitive. */
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/boxes.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/threads/share.h"

typedef struct copy_job {
    layout source;
    output target;
    xg_dtype source_dtype;
    int64_t count, block, chunk; /* in elements */
} copy_job;

static void copy_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const copy_job *job = argument;
    int64_t at = chunk * job->chunk, end = at + min(job->chunk, job->count - at);
    reader source;
    writer target;
    reader_start(&source, &job->source, at);
    writer_start(&target, &job->target, at);
    if (job->source_dtype == job->target.dtype) {
        xg_cpu_copy_through(&target, &source, end - at, BYTES_AHEAD);
    } else {
        for (int64_t count; at < end; at += count) {
            count = min(job->block, end - at);
            void *room = writer_block(&target, count);
            xg_cpu_convert(job->target.kernels, room, job->target.dtype, reader_next(&source, count),
                           job->source_dtype, count);
            writer_commit(&target, room, count);
        }
    }
    writer_finish(&target);
}

static xg_status copy(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *source = &call->operands[0], *target = &call->operands[1];
    copy_job job;
    axis_order order = {0};
    job.count = append_axes(&order, call, all_axes(call));
    layout_of_operand(&job.source, call, source, &order);
    layout_of_operand(&job.target.layout, call, target, &order);
    output_prepare(&job.target, cpu, target, job.count, &job.source);
    job.source_dtype = source->dtype;
    int width = (int)max(source->width, target->width);
    job.block = elements_in(BLOCK_BYTES, width);
    job.chunk = elements_in(CHUNK_BYTES, width);
    run_chunks(cpu, divide_up(job.count, job.chunk), copy_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_copy(const xg_cpu *cpu, const xg_call *call)
{
    return xg_cpu_run_elementwise(cpu, call, 1, copy);
}
