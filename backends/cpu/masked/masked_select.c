/* masked_select. A first pass counts the mask, and a second compresses x. selection.h has a drawing. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/masked/selection.h"
#include "backends/cpu/strided/matrix.h"

typedef struct compress_job {
    selection selection;
    layout x;
    output out;
    /* For pick_runs, the nest is a list of runs, which the mask selects whole. A run is one element, or the
     * innermost axis if the mask is broadcast along that. */
    layout run_mask, run_starts;
    int64_t run_length, run_step;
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

/* Copies `count` elements, `step` bytes apart, to the dense `to`. */
static inline void pick(char *to, const char *from, int64_t count, int64_t step, int width)
{
    if (step == width)
        copy_bytes(to, from, count * width);
    else
        for (int64_t i = 0; i < count; i++)
            copy_bytes(to + i * width, from + i * step, width);
}

/* Copies the selected runs one by one, as far as they lie in the elements [first, end), until `room`
 * elements are written. It reads nothing else of x. A run must fit in a block. */
static void pick_runs(const compress_job *job, writer *out, int64_t first, int64_t end, int64_t room)
{
    const selection *s = &job->selection;
    const int64_t length = job->run_length, step = job->run_step, end_run = divide_up(end, length);
    const int width = job->x.width;
    reader mask;
    cursor starts;
    reader_start(&mask, &job->run_mask, first / length);
    cursor_start(&starts, &job->run_starts, first / length);
    int64_t buffered = 0;
    for (int64_t base = first / length; base < end_run && room > 0; base += BLOCK_BYTES) {
        uint64_t buffer[BLOCK_WORDS];
        int64_t count = min(BLOCK_BYTES, end_run - base);
        const uint64_t *words = xg_cpu_next_words(s, &mask, count, buffer);
        for (int64_t i = 0; i * MASK_WORD < count; i++) {
            for (uint64_t word = words[i]; word; word &= word - 1) {
                int64_t run = base + i * MASK_WORD + __builtin_ctzll(word);
                int64_t skipped = max(first - run * length, 0);
                int64_t taken = min(min(end - run * length, length) - skipped, room);
                if (buffered + taken > s->block) {
                    writer_commit(out, out->buffer, buffered);
                    buffered = 0;
                }
                cursor_skip(&starts, run - starts.position);
                pick(out->buffer + buffered * width, cursor_address(&starts) + skipped * step, taken, step,
                     width);
                buffered += taken, room -= taken;
            }
        }
    }
    writer_commit(out, out->buffer, buffered);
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
    int64_t count = elements_of_chunk(s, chunk);
    int64_t sparse = count / (job->x.steps[0] == job->x.width ? SPARSE_IF_DENSE : SPARSE_IF_STRIDED);
    if (has_repeating_rows(&s->mask))
        compress_rows(&mask, &x, &out, count, room);
    else if (job->run_length > 1 || s->starts[chunk + 1] - s->starts[chunk] < sparse)
        pick_runs(job, &out, chunk * s->chunk, chunk * s->chunk + count, room);
    else
        compress_elements(s, &mask, &x, &out, count, room);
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

static void list_runs(compress_job *job, const xg_call *call, const xg_operand *x, const xg_operand *mask)
{
    int last = call->rank - 1;
    bool by_rows = mask->strides[last] == 0;
    axis_order order = {0};
    append_axes(&order, call, all_axes(call) >> by_rows);
    layout_of_operand(&job->run_mask, call, mask, &order);
    layout_of_operand(&job->run_starts, call, x, &order);
    job->run_length = by_rows ? call->extents[last] : 1;
    job->run_step = by_rows ? x->strides[last] * x->width : x->width;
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
    list_runs(&job, call, x, mask);
    int64_t read = s->mask.steps[0] == 0 ? s->length : s->count;
    xg_cpu_run_pass(cpu, s, read * out->width, compress_chunk, &job);
    int64_t tail = s->length - s->starts[s->chunks];
    if (tail > 0)
        run_chunks(cpu, divide_up(tail, s->chunk), zero_tail_chunk, &job);
    return XG_OK;
}
