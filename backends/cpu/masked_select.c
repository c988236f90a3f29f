/* masked_select and its gradient. A first pass counts the mask in each chunk, which tells the second
 * where that chunk's elements are packed. */
#include "backends/cpu/blocks.h"
#include "backends/cpu/matrix.h"

enum { CHUNKS_ON_STACK = 64, BLOCK_WORDS = BLOCK_BYTES / MASK_WORD };

typedef struct select_job {
    const xg_cpu_kernels *kernels;
    layout mask, in; /* x or out_grad */
    output out;      /* out or x_grad */
    int64_t count, length, block, chunk, chunks;
    int64_t *starts; /* for each chunk, and the end: how many elements are selected before it */
    int64_t few_starts[CHUNKS_ON_STACK + 1];
    uint64_t *words; /* the mask as bits, if it is too large to read again; else NULL */
} select_job;

static int64_t chunk_end(const select_job *job, int64_t chunk)
{
    return chunk + 1 == job->chunks ? job->count : (chunk + 1) * job->chunk;
}

/* Passes over elements of a mask that repeats, and returns their value. */
static bool take_repeats(reader *mask, int64_t count)
{
    bool value = *cursor_address(&mask->cursor) != 0;
    cursor_skip(&mask->cursor, count);
    return value;
}

/* Passes over as many whole rows of a repeated false as come next, and returns their length. */
static int64_t skip_false_rows(reader *mask, int64_t most)
{
    int64_t skipped = 0;
    while (skipped < most) {
        int64_t count = cursor_trim(&mask->cursor, most - skipped);
        if (!cursor_repeats(&mask->cursor, count) || *cursor_address(&mask->cursor))
            break;
        cursor_skip(&mask->cursor, count);
        skipped += count;
    }
    return skipped;
}

static void count_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = chunk * job->chunk, end = chunk_end(job, chunk), total = 0;
    reader mask;
    reader_start(&mask, &job->mask, at);
    for (int64_t count; at < end; at += count) {
        count = cursor_trim(&mask.cursor, end - at);
        if (cursor_repeats(&mask.cursor, count)) {
            total += take_repeats(&mask, count) ? count : 0;
        } else {
            uint64_t unkept[BLOCK_WORDS], *words = job->words ? job->words + at / MASK_WORD : unkept;
            count = smaller(count, BLOCK_BYTES);
            total += job->kernels->mask_to_words(words, reader_take(&mask, count), count);
        }
    }
    job->starts[chunk + 1] = total;
}

static const uint64_t *take_words(const select_job *job, reader *mask, int64_t count, uint64_t *buffer)
{
    if (!job->words) {
        job->kernels->mask_to_words(buffer, reader_take(mask, count), count);
        return buffer;
    }
    const uint64_t *words = job->words + mask->cursor.position / MASK_WORD;
    cursor_skip(&mask->cursor, count);
    return words;
}

static void pack_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = chunk * job->chunk, end = chunk_end(job, chunk);
    int64_t room = smaller(job->starts[chunk + 1], job->length) - job->starts[chunk];
    if (room <= 0)
        return;
    reader mask, x;
    writer out;
    uint64_t words[BLOCK_WORDS];
    reader_start(&mask, &job->mask, at);
    reader_start(&x, &job->in, at);
    writer_start(&out, &job->out, job->starts[chunk]);
    for (int64_t count; at < end && room > 0; at += count) {
        count = skip_false_rows(&mask, end - at);
        if (count > 0) {
            cursor_skip(&x.cursor, count);
            continue;
        }
        count = cursor_trim(&mask.cursor, smaller(job->block, end - at));
        const char *block = reader_take(&x, count);
        int64_t selected;
        if (cursor_repeats(&mask.cursor, count)) {
            selected = take_repeats(&mask, count) ? count : 0;
        } else {
            if (count % MASK_WORD != 0)
                block = memmove(x.buffer, block, (size_t)(count * job->in.width));
            selected = job->kernels->pack(out.buffer, block, take_words(job, &mask, count, words), count,
                                          job->in.width);
            block = out.buffer;
        }
        selected = smaller(selected, room);
        writer_put(&out, block, selected);
        room -= selected;
    }
    writer_finish(&out);
}

static void zero_tail_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = job->starts[job->chunks] + chunk * job->chunk, end = smaller(at + job->chunk, job->length);
    writer out;
    writer_start(&out, &job->out, at);
    xg_cpu_write_zeros(&out, end - at);
    writer_finish(&out);
}

/* A window on out_grad that always holds a whole block, with zeros past its end. */
typedef struct window {
    int64_t available; /* elements of out_grad in the buffer, or -1 */
    _Alignas(LINE_BYTES) char buffer[BLOCK_BYTES];
} window;

static const char *window_at(const select_job *job, window *w, int64_t position)
{
    const layout *in = &job->in;
    int64_t available = smaller(job->length - position, job->block);
    if (available <= 0)
        return xg_cpu_zeros;
    char *first = in->data + position * in->steps[0];
    if (available == job->block && in->steps[0] != 0)
        return first;
    if (available != w->available) {
        xg_cpu_move_matrix((matrix){w->buffer, 0, in->width}, (matrix){first, 0, in->steps[0]}, 1,
                           available, in->width);
        memset(w->buffer + available * in->width, 0, (size_t)((job->block - available) * in->width));
        w->available = available;
    }
    return w->buffer;
}

static void unpack_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = chunk * job->chunk, end = chunk_end(job, chunk), selected = job->starts[chunk];
    reader mask;
    window out_grad;
    uint64_t words[BLOCK_WORDS];
    writer x_grad;
    reader_start(&mask, &job->mask, at);
    out_grad.available = -1;
    writer_start(&x_grad, &job->out, at);
    for (int64_t count; at < end; at += count) {
        count = skip_false_rows(&mask, end - at);
        if (count > 0) {
            xg_cpu_write_zeros(&x_grad, count);
            continue;
        }
        count = cursor_trim(&mask.cursor, smaller(job->block, end - at));
        const char *packed = window_at(job, &out_grad, selected);
        if (!cursor_repeats(&mask.cursor, count)) {
            destination spread = count % MASK_WORD == 0 ? writer_destination(&x_grad, count)
                                                        : (destination){x_grad.buffer, false};
            selected += job->kernels->unpack(spread, packed, take_words(job, &mask, count, words), count,
                                             job->in.width);
            writer_put(&x_grad, spread.data, count);
        } else if (take_repeats(&mask, count)) {
            selected += count;
            writer_put(&x_grad, packed, count);
        } else {
            writer_put(&x_grad, xg_cpu_zeros, count);
        }
    }
    writer_finish(&x_grad);
}

/* The first pass, which also lays out the operand that is not packed. */
static xg_status count_mask(const xg_cpu *cpu, const xg_call *call, select_job *job, const xg_operand *mask,
                            const xg_operand *spread, layout *spread_layout)
{
    axis_order order = {0};
    job->kernels = cpu->kernels;
    job->count = append_axes(&order, call, all_axes(call));
    job->length = call->length;
    job->block = elements_in(BLOCK_BYTES, width_of(call->dtype));
    job->chunk = elements_in(CHUNK_BYTES, width_of(call->dtype));
    job->chunks = divide_up(job->count, job->chunk);
    layout_of_operand(&job->mask, call, mask, &order);
    layout_of_operand(spread_layout, call, spread, &order);

    /* For one-byte elements the bits would be too much beside the data. */
    bool keeps_words = job->count >= elements_in(cpu->large_bytes, width_of(call->dtype)) &&
                       job->length > 0 && job->mask.rank == 1 && job->mask.steps[0] != 0 &&
                       width_of(call->dtype) > 1;
    void *starts = job->few_starts;
    if (keeps_words || job->chunks > CHUNKS_ON_STACK) {
        int64_t items = job->chunks + 1 + (keeps_words ? divide_up(job->count, MASK_WORD) : 0);
        xg_status status = call->scratch(call, (uint64_t)items * sizeof *job->starts, &starts);
        if (status != XG_OK)
            return status;
    }
    job->starts = starts;
    job->words = keeps_words ? (uint64_t *)starts + job->chunks + 1 : NULL;
    job->starts[0] = 0;
    run_chunks(cpu, job->chunks, count_chunk, job);
    for (int64_t chunk = 0; chunk < job->chunks; chunk++)
        job->starts[chunk + 1] += job->starts[chunk];
    return XG_OK;
}

/* Gives the count to the caller. False if it shows the call to be a mistake, so that nothing is written. */
static bool report_count(const xg_call *call, int64_t selected)
{
    int64_t *count = (int64_t *)address_of(&call->operands[3]);
    if (!(call->flags & XG_CALL_CHECK_LENGTH)) {
        *count = selected;
        return true;
    }
    if (selected != call->length && count[0] == 0)
        count[0] = call->op, count[1] = selected, count[2] = call->length;
    return selected == call->length;
}

xg_status xg_cpu_masked_select(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *x = &call->operands[0], *mask = &call->operands[1], *out = &call->operands[2];
    select_job job;
    xg_status status = count_mask(cpu, call, &job, mask, x, &job.in);
    if (status != XG_OK || !report_count(call, job.starts[job.chunks]) || job.length == 0)
        return status;
    layout_of_array(&job.out.layout, address_of(out), out->width, job.length, out->width);
    output_prepare(&job.out, cpu, out, job.length, NULL);
    run_chunks(cpu, job.chunks, pack_chunk, &job);
    int64_t tail = job.length - job.starts[job.chunks];
    if (tail > 0)
        run_chunks(cpu, divide_up(tail, job.chunk), zero_tail_chunk, &job);
    return XG_OK;
}

xg_status xg_cpu_masked_select_grad(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *mask = &call->operands[0], *out_grad = &call->operands[1],
                     *x_grad = &call->operands[2];
    select_job job;
    xg_status status = count_mask(cpu, call, &job, mask, x_grad, &job.out.layout);
    if (status != XG_OK || !report_count(call, job.starts[job.chunks]))
        return status;
    layout_of_array(&job.in, address_of(out_grad), x_grad->width, job.length,
                    out_grad->strides[0] * x_grad->width);
    output_prepare(&job.out, cpu, x_grad, job.count, NULL);
    run_chunks(cpu, job.chunks, unpack_chunk, &job);
    return XG_OK;
}
