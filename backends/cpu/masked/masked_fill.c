/* masked_fill, and its gradient when there is no value_grad to sum. Both choose between two operands. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/boxes.h"
#include "backends/cpu/threads/share.h"

typedef struct blend_job {
    layout mask, x, value;
    output out;
    int64_t count;
    bool invert; /* x is chosen where the mask is true */
} blend_job;

typedef struct blender {
    reader mask, x, value;
    writer out;
} blender;

/* Copies from one operand for as long as the mask, which has repeating rows, keeps its value. Returns the
 * number of elements, which is at most `limit`. */
static int64_t copy_run(const blend_job *job, blender *b, int64_t limit)
{
    bool choice = *cursor_address(&b->mask.cursor) != 0, takes_x = choice == job->invert;
    int64_t count = xg_cpu_skip_run(&b->mask.cursor, choice, limit);
    xg_cpu_copy_through(&b->out, takes_x ? &b->x : &b->value, count, BYTES_AHEAD);
    cursor_skip(takes_x ? &b->value.cursor : &b->x.cursor, count);
    return count;
}

/* Runs the kernel on the next block. Returns the number of elements, which is at most `limit`. */
static int64_t blend_block(const blend_job *job, blender *b, int64_t limit)
{
    int width = job->out.layout.width;
    bool is_constant = job->value.rank == 1 && job->value.steps[0] == 0;
    /* A block may be longer than BLOCK_BYTES if the data needs no buffer. The mask may still need one, but
     * its one-byte elements go further. */
    int64_t block = elements_in(BLOCK_BYTES, width);
    int64_t unbuffered = min(cursor_dense_count(&b->x.cursor), writer_direct_count(&b->out));
    if (!is_constant)
        unbuffered = min(unbuffered, cursor_dense_count(&b->value.cursor));
    unbuffered = min(unbuffered, max(cursor_dense_count(&b->mask.cursor), BLOCK_BYTES / 2));
    int64_t count = cursor_trim_to_row(&b->mask.cursor, min(max(block, unbuffered), limit), block);
    count = writer_trim(&b->out, count);

    xg_cpu_blend blend = {
        .mask = reader_next(&b->mask, count),
        .x = reader_next(&b->x, count),
        .value = reader_next(&b->value, is_constant ? min(count, elements_in(LINE_BYTES, width)) : count),
        .out = writer_destination(&b->out, count),
        .count = count,
        .width = width,
        .invert = job->invert,
        .value_is_constant = is_constant};
    job->out.kernels->blend(&blend);
    writer_commit(&b->out, blend.out.data, count);
    return count;
}

static void blend_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const blend_job *job = argument;
    int64_t size = elements_in(CHUNK_BYTES, job->out.layout.width), at = chunk * size;
    blender b;
    reader_start(&b.mask, &job->mask, at);
    reader_start(&b.x, &job->x, at);
    reader_start(&b.value, &job->value, at);
    writer_start(&b.out, &job->out, at);
    for (int64_t left = min(size, job->count - at); left > 0;)
        left -= has_repeating_rows(&job->mask) ? copy_run(job, &b, left) : blend_block(job, &b, left);
    writer_finish(&b.out);
}

/* Sets `out` to `value` where `mask` is true, and to `x` elsewhere. `invert` swaps the two. */
static xg_status fill(const xg_cpu *cpu, const xg_call *call, const xg_operand *x, const xg_operand *mask,
                      const xg_operand *value, const xg_operand *out, bool invert)
{
    blend_job job;
    axis_order order = {0};
    job.invert = invert;
    job.count = append_axes(&order, call, all_axes(call));
    layout_of_operand(&job.mask, call, mask, &order);
    layout_of_operand(&job.x, call, x, &order);
    layout_of_operand(&job.value, call, value, &order);
    layout_of_operand(&job.out.layout, call, out, &order);
    output_prepare(&job.out, cpu, out, job.count, &job.x);
    run_chunks(cpu, divide_up(job.count, elements_in(CHUNK_BYTES, out->width)), blend_chunk, &job);
    return XG_OK;
}

static xg_status fill_forward(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return fill(cpu, call, &operands[0], &operands[1], &operands[2], &operands[3], false);
}

xg_status xg_cpu_masked_fill(const xg_cpu *cpu, const xg_call *call)
{
    return xg_cpu_run_elementwise(cpu, call, 3, fill_forward);
}

static xg_status fill_with_zeros(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *mask = &call->operands[0], *out_grad = &call->operands[1],
                     *x_grad = &call->operands[2];
    xg_operand zero = {.data = (void *)xg_cpu_zeros, .dtype = x_grad->dtype, .width = x_grad->width};
    return fill(cpu, call, out_grad, mask, &zero, x_grad, call->flags & XG_CALL_INVERT_MASK);
}

xg_status xg_cpu_masked_fill_grad(const xg_cpu *cpu, const xg_call *call)
{
    if (call->operands[3].data)
        return xg_cpu_sum_in_boxes(cpu, call);
    return xg_cpu_run_elementwise(cpu, call, 2, fill_with_zeros);
}
