/* masked_select_grad and masked_scatter. Both expand a source into the places of `out` where the mask is
 * true. The other places get zeros in the first, and the elements of x in the second.
 *
 * Counting the mask only reads, and expanding mostly writes, so memory is used best if
 * the two overlap. The chunks therefore go in waves, and each wave counts the next. But a wrong length must
 * be refused before anything is written, so a call that checks its length has a single wave. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/masked/selection.h"
#include "backends/cpu/strided/matrix.h"

typedef struct expand_job {
    selection selection;
    layout source, x; /* x has no data in masked_select_grad. */
    output out;
    int64_t first; /* the first chunk of the current wave */
} expand_job;

/* These are one worker's places in the operands that have an element for each of the mask's. */
typedef struct expander {
    bool has_x;
    reader mask, x;
    writer out;
} expander;

/* The kernel reads a whole dense block. A window supplies one where source can't: near its end, where it
 * pads with zeros, or if source is broadcast. */
typedef struct window {
    int64_t available; /* elements of source in the buffer, or -1 before its first use */
    _Alignas(LINE_BYTES) char buffer[BLOCK_BYTES];
} window;

/* Returns a block that holds source from `position` on. */
static const char *window_at(const expand_job *job, window *w, int64_t position)
{
    const selection *s = &job->selection;
    const layout *in = &job->source;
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

/* Writes the next `left` elements of out, under a mask with repeating rows. `selected` counts the true
 * elements before them. */
static void expand_rows(const expand_job *job, expander *e, int64_t left, int64_t selected)
{
    reader source;
    reader_start(&source, &job->source, min(selected, job->selection.length));
    while (left > 0) {
        int64_t gap = xg_cpu_skip_run(&e->mask.cursor, false, left);
        if (e->has_x)
            xg_cpu_copy_through(&e->out, &e->x, gap, BYTES_AHEAD);
        else
            xg_cpu_write_zeros(&e->out, gap);
        int64_t run = xg_cpu_skip_run(&e->mask.cursor, true, left - gap),
                supplied = min(run, source.cursor.left);
        xg_cpu_copy_through(&e->out, &source, supplied, BYTES_AHEAD);
        xg_cpu_write_zeros(&e->out, run - supplied);
        if (e->has_x)
            cursor_skip(&e->x.cursor, run);
        left -= gap + run;
    }
}

/* Writes the next `left` elements of out, under any mask. `selected` counts the true elements before
 * them, and the result counts those before their end. */
static int64_t expand_elements(const expand_job *job, expander *e, int64_t left, int64_t selected)
{
    const selection *s = &job->selection;
    window source;
    uint64_t words[BLOCK_WORDS];
    writer *out = &e->out;
    source.available = -1;
    for (int64_t count; left > 0; left -= count) {
        /* A block may be longer than BLOCK_BYTES if no operand needs a buffer. */
        int64_t unbuffered = min(writer_direct_count(out), job->source.steps[0] ? s->length - selected : 0);
        if (e->has_x)
            unbuffered = min(unbuffered, cursor_dense_count(&e->x.cursor));
        unbuffered = min(min(unbuffered, left), s->words ? left : BLOCK_BYTES) & -MASK_WORD;
        count = max(unbuffered, min(s->block, left));
        destination expanded =
            count % MASK_WORD == 0 ? writer_destination(out, count) : (destination){out->buffer, false};
        const char *x = e->has_x ? reader_next(&e->x, count) : NULL;
        /* The kernel reads whole words, so a last block that ends within one goes through the buffer. */
        if (x && count % MASK_WORD != 0)
            x = memcpy(out->buffer, x, (size_t)(count * job->x.width));
        selected +=
            s->kernels->expand(expanded, window_at(job, &source, selected), x,
                               xg_cpu_next_words(s, &e->mask, count, words), count, job->source.width);
        writer_commit(out, expanded.data, count);
    }
    return selected;
}

/* Expands the whole of `chunk`, and counts the chunk that is one wave later. It alternates between the two,
 * so that reads and writes overlap. */
static void expand_and_count(const expand_job *job, expander *e, int64_t chunk)
{
    const selection *s = &job->selection;
    int64_t later = chunk + s->wave, selected = s->starts[chunk], counted = 0;
    int64_t part = 2 * s->block;
    reader later_mask;
    reader_start(&later_mask, &s->mask, later * s->chunk);
    for (int64_t at = 0; at < s->chunk; at += part) {
        selected = expand_elements(job, e, part, selected);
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
    expander e;
    reader_start(&e.mask, &s->mask, chunk * s->chunk);
    e.has_x = job->x.data;
    if (e.has_x)
        reader_start(&e.x, &job->x, chunk * s->chunk);
    writer_start(&e.out, &job->out, chunk * s->chunk);
    if (has_repeating_rows(&s->mask))
        expand_rows(job, &e, elements_of_chunk(s, chunk), s->starts[chunk]);
    else if (chunk + s->wave < s->chunks)
        expand_and_count(job, &e, chunk);
    else
        expand_elements(job, &e, elements_of_chunk(s, chunk), s->starts[chunk]);
    writer_finish(&e.out);
}

/* `x` may be NULL. `operands` are the mask, the source, out and the count. */
static xg_status expand(const xg_cpu *cpu, const xg_call *call, const xg_operand *x,
                        const xg_operand *operands)
{
    const xg_operand *mask = &operands[0], *source = &operands[1], *out = &operands[2],
                     *count = &operands[3];
    bool checks = call->flags & XG_CALL_CHECK_LENGTH;
    expand_job job;
    selection *s = &job.selection;
    xg_status status = xg_cpu_plan_selection(s, cpu, call, mask, out, &job.out.layout, !checks);
    if (status != XG_OK)
        return status;
    xg_cpu_count_first_wave(cpu, s);
    if (checks && !xg_cpu_report_count(call, s, count))
        return XG_OK;
    layout_of_array(&job.source, address_of(source), out->width, s->length,
                    source->strides[0] * out->width);
    job.x.data = NULL;
    if (x) {
        axis_order order = {0};
        append_axes(&order, call, all_axes(call));
        layout_of_operand(&job.x, call, x, &order);
    }
    output_prepare(&job.out, cpu, out, s->count, &job.x);
    for (job.first = 0; job.first < s->chunks; job.first += s->wave) {
        run_chunks(cpu, min(s->wave, s->chunks - job.first), expand_chunk, &job);
        xg_cpu_sum_wave(s, job.first + s->wave);
    }
    if (!checks)
        xg_cpu_report_count(call, s, count);
    return XG_OK;
}

xg_status xg_cpu_masked_select_grad(const xg_cpu *cpu, const xg_call *call)
{
    return expand(cpu, call, NULL, call->operands);
}

xg_status xg_cpu_masked_scatter(const xg_cpu *cpu, const xg_call *call)
{
    return expand(cpu, call, &call->operands[0], &call->operands[1]);
}
