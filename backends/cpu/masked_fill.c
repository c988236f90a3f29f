/* masked_fill, and the part of its gradient that sums nothing: both choose between two operands. */
#include "backends/cpu/blocks.h"

typedef struct blend_job {
    layout mask, choices[2]; /* for false and for true */
    output out;
    int64_t count;
    bool invert; /* x is the choice for true */
} blend_job;

static void blend_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const blend_job *job = argument;
    int width = job->out.layout.width;
    int64_t at = chunk * elements_in(CHUNK_BYTES, width);
    int64_t end = at + smaller(elements_in(CHUNK_BYTES, width), job->count - at);
    int64_t block = elements_in(BLOCK_BYTES, width);
    reader mask, choices[2];
    writer out;
    reader_start(&mask, &job->mask, at);
    reader_start(&choices[false], &job->choices[false], at);
    reader_start(&choices[true], &job->choices[true], at);
    writer_start(&out, &job->out, at);
    for (int64_t count; at < end; at += count) {
        count =
            cursor_trim(&mask.cursor, cursor_trim_to_row(&mask.cursor, smaller(block, end - at), block));
        if (cursor_repeats(&mask.cursor, count)) {
            bool choice = *cursor_address(&mask.cursor) != 0;
            writer_put(&out, reader_take(&choices[choice], count), count);
            cursor_skip(&choices[!choice].cursor, count);
            cursor_skip(&mask.cursor, count);
        } else {
            destination room = writer_destination(&out, count);
            job->out.kernels->blend(room, reader_take(&mask, count), reader_take(&choices[true], count),
                                    reader_take(&choices[false], count), count, width);
            writer_put(&out, room.data, count);
        }
    }
    writer_finish(&out);
}

/* out = x where the mask is false, or where it is true if inverted, and otherwise value. */
static xg_status fill(const xg_cpu *cpu, const xg_call *call, const xg_operand *x, const xg_operand *mask,
                      const xg_operand *value, const xg_operand *out, bool invert)
{
    blend_job job;
    axis_order order = {0};
    job.invert = invert;
    job.count = append_axes(&order, call, all_axes(call));
    layout_of_operand(&job.mask, call, mask, &order);
    layout_of_operand(&job.choices[invert], call, x, &order);
    layout_of_operand(&job.choices[!invert], call, value, &order);
    layout_of_operand(&job.out.layout, call, out, &order);
    output_prepare(&job.out, cpu, out, job.count, &job.choices[invert]);
    run_chunks(cpu, divide_up(job.count, elements_in(CHUNK_BYTES, out->width)), blend_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_masked_fill(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return fill(cpu, call, &operands[0], &operands[1], &operands[2], &operands[3], false);
}

xg_status xg_cpu_masked_fill_grad(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *mask = &call->operands[0], *out_grad = &call->operands[1];
    const xg_operand *x_grad = &call->operands[2], *value_grad = &call->operands[3];
    if (value_grad->data)
        return xg_cpu_sum_masked(cpu, call, mask, out_grad, x_grad, value_grad);
    xg_operand zero = {.data = (void *)xg_cpu_zeros, .dtype = x_grad->dtype, .width = x_grad->width};
    return fill(cpu, call, out_grad, mask, &zero, x_grad, call->flags & XG_CALL_INVERT_MASK);
}
