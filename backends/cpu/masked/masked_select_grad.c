/* masked_select_grad. Counting the mask only reads, and expanding mostly writes, so memory is used best if
 * the two overlap. The chunks therefore go in waves, and each wave counts the next. But a wrong length must
 * be refused before anything is written, so a call that checks its length has a single wave. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/masked/selection.h"
#include "backends/cpu/strided/matrix.h"

typedef struct expand_job {
    selection selection;
    layout out_grad;
    output x_grad;
    int64_t first; /* the first chunk of the current wave */
} expand_job;

/* The kernel reads a whole dense block. A window supplies one where out_grad can't: near its end, where it
 * pads with zeros, or if out_grad is broadcast. */
typedef struct window {
    int64_t available; /* elements of out_grad in the buffer, or -1 before its first use */
    _Alignas(LINE_BYTES) char buffer[BLOCK_BYTES];
} window;

/* Returns a block that holds out_grad from `position` on. */
static const char *window_at(const expand_job *job, window *w, int64_t position)
{
    const selection *s = &job->selection;
    const layout *in = &job->out_grad;
    int64_t available = min(s->length - position, s->block);
    if (available <= 0)
        return xg_cpu_zeros;
    char *first = in->data + position * in->steps[0];
    if (available == s->block && in->steps[0] != 0)
        return first;
    if (available != w->available) {
        xg_cpu_move_matrix((matrix){w->buffer, 0, in->width}, (matrix){first, 0, in->steps[0]}, 1,
                           available, in->width);
        memset(w->buffer + available * in->width, 0, (size_t)((s->block - available) * in->width));
        w->available = available;
    }
    return w->buffer;
}

/* Writes the next `left` elements of x_grad, under a mask with repeating rows. `selected` counts the true
 * elements before them. */
static void expand_rows(const expand_job *job, reader *mask, writer *x_grad, int64_t left, int64_t selected)
{
    reader out_grad;
    reader_start(&out_grad, &job->out_grad, min(selected, job->selection.length));
    while (left > 0) {
        int64_t gap = out_grad.cursor.left > 0 ? xg_cpu_skip_run(&mask->cursor, false, left) : left;
        xg_cpu_write_zeros(x_grad, gap);
        int64_t run = xg_cpu_skip_run(&mask->cursor, true, min(left - gap, out_grad.cursor.left));
        xg_cpu_copy_through(x_grad, &out_grad, run, BYTES_AHEAD);
        left -= gap + run;
    }
}

/* Writes the next `left` elements of x_grad, under any mask. `selected` counts the true elements before
 * them, and the result counts those before their end. */
static int64_t expand_elements(const expand_job *job, reader *mask, writer *x_grad, int64_t left,
                               int64_t selected)
{
    const selection *s = &job->selection;
    window out_grad;
    uint64_t words[BLOCK_WORDS];
    out_grad.available = -1;
    for (int64_t count; left > 0; left -= count) {
        /* A block may be longer than BLOCK_BYTES if neither x_grad nor out_grad needs a buffer. */
        int64_t unbuffered =
            min(writer_direct_count(x_grad), job->out_grad.steps[0] ? s->length - selected : 0);
        unbuffered = min(min(unbuffered, left), s->words ? left : BLOCK_BYTES) & -MASK_WORD;
        count = max(unbuffered, min(s->block, left));
        destination expanded = count % MASK_WORD == 0 ? writer_destination(x_grad, count)
                                                      : (destination){x_grad->buffer, false};
        selected +=
            s->kernels->expand(expanded, window_at(job, &out_grad, selected),
                               xg_cpu_next_words(s, mask, count, words), count, job->out_grad.width);
        writer_commit(x_grad, expanded.data, count);
    }
    return selected;
}

/* Expands the whole of `chunk`, and counts the chunk that is one wave later. It alternates between the two,
 * so that reads and writes overlap. */
static void expand_and_count(const expand_job *job, reader *mask, writer *x_grad, int64_t chunk)
{
    const selection *s = &job->selection;
    int64_t later = chunk + s->wave, selected = s->starts[chunk], counted = 0;
    int64_t part = 2 * s->block;
    reader later_mask;
    reader_start(&later_mask, &s->mask, later * s->chunk);
    for (int64_t at = 0; at < s->chunk; at += part) {
        selected = expand_elements(job, mask, x_grad, part, selected);
        counted += xg_cpu_count_ahead(s, &later_mask, min(part, elements_of_chunk(s, later) - at));
    }
    s->starts[later + 1] = counted;
}

static void expand_chunk(void *argument, int64_t index, int worker)
{
    (void)worker;
    const expand_job *job = argument;
    const selection *s = &job->selection;
    int64_t chunk = job->first + index;
    reader mask;
    writer x_grad;
    reader_start(&mask, &s->mask, chunk * s->chunk);
    writer_start(&x_grad, &job->x_grad, chunk * s->chunk);
    if (has_repeating_rows(&s->mask))
        expand_rows(job, &mask, &x_grad, elements_of_chunk(s, chunk), s->starts[chunk]);
    else if (chunk + s->wave < s->chunks)
        expand_and_count(job, &mask, &x_grad, chunk);
    else
        expand_elements(job, &mask, &x_grad, elements_of_chunk(s, chunk), s->starts[chunk]);
    writer_finish(&x_grad);
}

xg_status xg_cpu_masked_select_grad(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *mask = &call->operands[0], *out_grad = &call->operands[1],
                     *x_grad = &call->operands[2];
    bool checks = call->flags & XG_CALL_CHECK_LENGTH;
    expand_job job;
    selection *s = &job.selection;
    xg_status status = xg_cpu_plan_selection(s, cpu, call, mask, x_grad, &job.x_grad.layout, !checks);
    if (status != XG_OK)
        return status;
    xg_cpu_count_first_wave(cpu, s);
    if (checks && !xg_cpu_report_count(call, s))
        return XG_OK;
    layout_of_array(&job.out_grad, address_of(out_grad), x_grad->width, s->length,
                    out_grad->strides[0] * x_grad->width);
    output_prepare(&job.x_grad, cpu, x_grad, s->count, NULL);
    for (job.first = 0; job.first < s->chunks; job.first += s->wave) {
        run_chunks(cpu, min(s->wave, s->chunks - job.first), expand_chunk, &job);
        xg_cpu_sum_wave(s, job.first + s->wave);
    }
    if (!checks)
        xg_cpu_report_count(call, s);
    return XG_OK;
}
