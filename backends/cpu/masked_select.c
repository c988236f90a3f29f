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

/* Kept words are streamed, since this pass is bound by reads and a store would cause one. */
static int64_t count_elements(const select_job *job, reader *mask, int64_t count)
{
    enum { MOST_WORDS = BLOCK_BYTES / sizeof(uint64_t) };
    _Alignas(LINE_BYTES) uint64_t words[MOST_WORDS];
    int64_t total = 0;
    line_stream stream;
    stream_start(&stream);
    for (int64_t part; count > 0; count -= part) {
        int64_t first = mask->cursor.position / MASK_WORD;
        part = smaller(count, cursor_is_dense(&mask->cursor, count) ? MOST_WORDS * MASK_WORD : BLOCK_BYTES);
        total += job->kernels->mask_to_words(words, reader_take(mask, part), part);
        if (job->words)
            xg_cpu_stream(job->kernels, &stream, (char *)(job->words + first), (const char *)words,
                          divide_up(part, MASK_WORD) * (int64_t)sizeof *words);
    }
    if (job->words)
        xg_cpu_finish_stream(job->kernels, &stream);
    return total;
}

static void count_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = chunk * job->chunk, count = chunk_end(job, chunk) - at;
    reader mask;
    reader_start(&mask, &job->mask, at);
    job->starts[chunk + 1] = has_repeating_rows(&job->mask) ? xg_cpu_count_rows(&mask.cursor, count)
                                                            : count_elements(job, &mask, count);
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

/* Each short run prefetches the next, which the processor can't foresee. */
static void pack_rows(reader *mask, reader *x, writer *out, int64_t left, int64_t room)
{
    int width = x->cursor.layout->width;
    for (int64_t gap = xg_cpu_skip_run(&mask->cursor, false, left); room > 0;) {
        cursor_skip(&x->cursor, gap);
        left -= gap;
        int64_t run = xg_cpu_skip_run(&mask->cursor, true, smaller(left, room));
        left -= run, room -= run;
        gap = room > 0 ? xg_cpu_skip_run(&mask->cursor, false, left) : 0;
        xg_cpu_pass_on(out, x, run, gap * width + smaller(run * width, BYTES_AHEAD));
    }
}

static void pack_elements(const select_job *job, reader *mask, reader *x, writer *out, int64_t left,
                          int64_t room)
{
    uint64_t words[BLOCK_WORDS];
    for (int64_t count; left > 0 && room > 0; left -= count) {
        count = smaller(job->block, left);
        const char *block = reader_take(x, count);
        if (count % MASK_WORD != 0)
            block = memmove(x->buffer, block, (size_t)(count * job->in.width));
        /* The kernel may write a whole block's worth. */
        char *packed = room >= job->block ? writer_room(out, job->block) : out->buffer;
        int64_t selected =
            job->kernels->pack(packed, block, take_words(job, mask, count, words), count, job->in.width);
        selected = smaller(selected, room);
        writer_put(out, packed, selected);
        room -= selected;
    }
}

static void pack_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = chunk * job->chunk, count = chunk_end(job, chunk) - at;
    int64_t room = smaller(job->starts[chunk + 1], job->length) - job->starts[chunk];
    if (room <= 0)
        return;
    reader mask, x;
    writer out;
    reader_start(&mask, &job->mask, at);
    reader_start(&x, &job->in, at);
    writer_start(&out, &job->out, job->starts[chunk]);
    if (has_repeating_rows(&job->mask))
        pack_rows(&mask, &x, &out, count, room);
    else
        pack_elements(job, &mask, &x, &out, count, room);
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

static void unpack_rows(const select_job *job, reader *mask, writer *x_grad, int64_t left, int64_t selected)
{
    reader out_grad;
    reader_start(&out_grad, &job->in, smaller(selected, job->length));
    while (left > 0) {
        int64_t gap = out_grad.cursor.left > 0 ? xg_cpu_skip_run(&mask->cursor, false, left) : left;
        xg_cpu_write_zeros(x_grad, gap);
        int64_t run = xg_cpu_skip_run(&mask->cursor, true, smaller(left - gap, out_grad.cursor.left));
        xg_cpu_pass_on(x_grad, &out_grad, run, BYTES_AHEAD);
        left -= gap + run;
    }
}

static void unpack_elements(const select_job *job, reader *mask, writer *x_grad, int64_t left,
                            int64_t selected)
{
    window out_grad;
    uint64_t words[BLOCK_WORDS];
    out_grad.available = -1;
    for (int64_t count; left > 0; left -= count) {
        /* Only buffers limit a block. */
        int64_t unbuffered = smaller(writer_reach(x_grad), job->in.steps[0] ? job->length - selected : 0);
        unbuffered = smaller(smaller(unbuffered, left), job->words ? left : BLOCK_BYTES) & -MASK_WORD;
        count = larger(unbuffered, smaller(job->block, left));
        destination spread = count % MASK_WORD == 0 ? writer_destination(x_grad, count)
                                                    : (destination){x_grad->buffer, false};
        selected += job->kernels->unpack(spread, window_at(job, &out_grad, selected),
                                         take_words(job, mask, count, words), count, job->in.width);
        writer_put(x_grad, spread.data, count);
    }
}

static void unpack_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const select_job *job = argument;
    int64_t at = chunk * job->chunk, count = chunk_end(job, chunk) - at;
    reader mask;
    writer x_grad;
    reader_start(&mask, &job->mask, at);
    writer_start(&x_grad, &job->out, at);
    if (has_repeating_rows(&job->mask))
        unpack_rows(job, &mask, &x_grad, count, job->starts[chunk]);
    else
        unpack_elements(job, &mask, &x_grad, count, job->starts[chunk]);
    writer_finish(&x_grad);
}

/* Chunks are cut by the size of x, which says little about a pass that skips most of it. */
static void run_pass(const xg_cpu *cpu, select_job *job, xg_cpu_task *task, int64_t bytes)
{
    if (bytes > CHUNK_BYTES)
        run_chunks(cpu, job->chunks, task, job);
    else
        for (int64_t chunk = 0; chunk < job->chunks; chunk++)
            task(job, chunk, 0);
}

/* In bytes of a dense mask, of which about a piece takes as long as a row that repeats. */
static int64_t mask_work(const select_job *job)
{
    return has_repeating_rows(&job->mask) ? job->count / job->mask.extents[0] * 16 : job->count;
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
    int64_t words = keeps_words ? divide_up(job->count, MASK_WORD) : 0;
    void *starts = job->few_starts;
    if (keeps_words || job->chunks > CHUNKS_ON_STACK) {
        int64_t items = words + job->chunks + 1;
        xg_status status = call->scratch(call, (uint64_t)items * sizeof *job->starts, &starts);
        if (status != XG_OK)
            return status;
    }
    job->words = keeps_words ? starts : NULL;
    job->starts = (int64_t *)starts + words;
    job->starts[0] = 0;
    run_pass(cpu, job, count_chunk, mask_work(job));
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
    int64_t read = has_repeating_rows(&job.mask) ? job.length : job.count;
    run_pass(cpu, &job, pack_chunk, mask_work(&job) + read * out->width);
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
