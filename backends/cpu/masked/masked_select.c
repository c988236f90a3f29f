/* masked_select. A first pass counts the mask, and a second compresses x. selection.h has a drawing. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/masked/selection.h"

typedef struct compress_job {
    selection selection;
    layout x;
    output out;
} compress_job;

/* Copies the selected runs of the next `left` elements, until `room` elements are written. The mask must
 * have repeating rows. The processor can't foresee where the next run begins, so each short run prefetches
 * it. */
static void compress_rows(reader *mask, reader *x, writer *out, int64_t left, int64_t room)
{
    int width = x->cursor.layout->width;
    for (int64_t gap = xg_cpu_skip_run(&mask->cursor, false, left); room > 0;) {
        cursor_skip(&x->cursor, gap);
        left -= gap;
        int64_t run = xg_cpu_skip_run(&mask->cursor, true, min(left, room));
        left -= run, room -= run;
        gap = room > 0 ? xg_cpu_skip_run(&mask->cursor, false, left) : 0;
        xg_cpu_copy_through(out, x, run, gap * width + min(run * width, BYTES_AHEAD));
    }
}

/* Compresses the next `left` elements under any mask, until `room` elements are written. */
static void compress_elements(const selection *s, reader *mask, reader *x, writer *out, int64_t left,
                              int64_t room)
{
    int width = x->cursor.layout->width;
    uint64_t words[BLOCK_WORDS];
    for (int64_t count; left > 0 && room > 0; left -= count) {
        count = min(s->block, left);
        const char *block = reader_next(x, count);
        /* The kernel reads whole words of elements, which could overrun x itself. */
        if (count % MASK_WORD != 0)
            block = memmove(x->buffer, block, (size_t)(count * width));
        /* The kernel may write a whole block, however few elements it selects. */
        char *compressed = room >= s->block ? writer_block(out, s->block) : out->buffer;
        int64_t selected =
            s->kernels->compress(compressed, block, xg_cpu_next_words(s, mask, count, words), count, width);
        selected = min(selected, room);
        writer_commit(out, compressed, selected);
        room -= selected;
    }
}

static void compress_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const compress_job *job = argument;
    const selection *s = &job->selection;
    int64_t room = min(s->starts[chunk + 1], s->length) - s->starts[chunk];
    if (room <= 0)
        return;
    reader mask, x;
    writer out;
    reader_start(&mask, &s->mask, chunk * s->chunk);
    reader_start(&x, &job->x, chunk * s->chunk);
    writer_start(&out, &job->out, s->starts[chunk]);
    if (has_repeating_rows(&s->mask))
        compress_rows(&mask, &x, &out, elements_of_chunk(s, chunk), room);
    else
        compress_elements(s, &mask, &x, &out, elements_of_chunk(s, chunk), room);
    writer_finish(&out);
}

/* Clears one chunk of the output's capacity beyond the selected elements. */
static void zero_tail_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const compress_job *job = argument;
    const selection *s = &job->selection;
    int64_t at = s->starts[s->chunks] + chunk * s->chunk;
    writer out;
    writer_start(&out, &job->out, at);
    xg_cpu_write_zeros(&out, min(s->chunk, s->length - at));
    writer_finish(&out);
}

xg_status xg_cpu_masked_select(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *x = &call->operands[0], *mask = &call->operands[1], *out = &call->operands[2];
    compress_job job;
    selection *s = &job.selection;
    xg_status status = xg_cpu_plan_selection(s, cpu, call, mask, x, &job.x, false);
    if (status != XG_OK)
        return status;
    xg_cpu_count_first_wave(cpu, s);
    if (!xg_cpu_report_count(call, s, &call->operands[3]) || s->length == 0)
        return XG_OK;
    layout_of_array(&job.out.layout, address_of(out), out->width, s->length, out->width);
    output_prepare(&job.out, cpu, out, s->length, NULL);
    int64_t read = has_repeating_rows(&s->mask) ? s->length : s->count;
    xg_cpu_run_pass(cpu, s, read * out->width, compress_chunk, &job);
    int64_t tail = s->length - s->starts[s->chunks];
    if (tail > 0)
        run_chunks(cpu, divide_up(tail, s->chunk), zero_tail_chunk, &job);
    return XG_OK;
}
