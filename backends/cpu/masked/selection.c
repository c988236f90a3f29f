#include "backends/cpu/masked/selection.h"

/* A wave is long enough that waiting for its last chunk costs little, and short enough for its words to
 * stay in the cache. */
enum { WAVE_CHUNKS_PER_THREAD = 32 };

xg_status xg_cpu_plan_selection(selection *s, const xg_cpu *cpu, const xg_call *call,
                                const xg_operand *mask, const xg_operand *expanded, layout *expanded_layout,
                                bool may_overlap)
{
    axis_order order = {0};
    int width = width_of(call->dtype);
    s->kernels = cpu->kernels;
    s->count = append_axes(&order, call, all_axes(call));
    s->length = call->length;
    s->block = elements_in(BLOCK_BYTES, width);
    s->chunk = elements_in(CHUNK_BYTES, width);
    s->chunks = divide_up(s->count, s->chunk);
    layout_of_operand(&s->mask, call, mask, &order);
    layout_of_operand(expanded_layout, call, expanded, &order);

    /* The words of a large mask are kept, to save reading it again. Beside one-byte elements, or
     * elements that are broadcast, they would take too much memory. */
    bool keeps_words = s->count >= elements_in(cpu->large_bytes, width) && s->length > 0 &&
                       s->mask.rank == 1 && s->mask.steps[0] != 0 && width > 1;
    for (int axis = 0; axis < expanded_layout->rank; axis++)
        keeps_words &= expanded_layout->steps[axis] != 0;
    s->wave = keeps_words && may_overlap ? min(s->chunks, (int64_t)cpu->threads * WAVE_CHUNKS_PER_THREAD)
                                         : s->chunks;
    s->word_count = keeps_words ? divide_up(min(s->count, 2 * s->wave * s->chunk), MASK_WORD) : 0;
    void *memory = s->stack_starts;
    if (keeps_words || s->chunks > CHUNKS_ON_STACK) {
        int64_t items = s->word_count + s->chunks + 1;
        xg_status status = call->scratch(call, (uint64_t)items * sizeof *s->starts, &memory);
        if (status != XG_OK)
            return status;
    }
    s->words = keeps_words ? memory : NULL;
    s->starts = (int64_t *)memory + s->word_count;
    s->starts[0] = 0;
    return XG_OK;
}

static uint64_t *kept_words(const selection *s, const reader *mask)
{
    return s->words + mask->cursor.position / MASK_WORD % s->word_count;
}

/* Returns how many of the next `count` elements to read at once: up to `limit` if they are dense, and
 * otherwise what fits in the reader's buffer. */
static int64_t next_part(const reader *mask, int64_t count, int64_t limit)
{
    return min(count, cursor_is_dense(&mask->cursor, count) ? limit : BLOCK_BYTES);
}

int64_t xg_cpu_count_ahead(const selection *s, reader *mask, int64_t count)
{
    int64_t total = 0;
    for (int64_t part; count > 0; count -= part) {
        uint64_t *words = kept_words(s, mask);
        part = next_part(mask, count, count);
        total += s->kernels->mask_to_words(words, reader_next(mask, part), part);
    }
    return total;
}

/* Returns how many of the next `count` elements are true. Words that are kept get non-temporal stores,
 * because this pass is bound by reads and an ordinary store would cause one more. */
static int64_t count_elements(const selection *s, reader *mask, int64_t count)
{
    enum { MAX_WORDS = BLOCK_BYTES / sizeof(uint64_t) };
    _Alignas(LINE_BYTES) uint64_t words[MAX_WORDS];
    int64_t total = 0;
    nontemporal_writer nt;
    nontemporal_start(&nt);
    for (int64_t part; count > 0; count -= part) {
        uint64_t *kept = s->words ? kept_words(s, mask) : NULL;
        part = next_part(mask, count, (int64_t)MAX_WORDS * MASK_WORD);
        total += s->kernels->mask_to_words(words, reader_next(mask, part), part);
        if (kept)
            xg_cpu_nontemporal_write(s->kernels, &nt, (char *)kept, (const char *)words,
                                     divide_up(part, MASK_WORD) * (int64_t)sizeof *words);
    }
    if (s->words)
        xg_cpu_nontemporal_finish(s->kernels, &nt);
    return total;
}

static void count_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const selection *s = argument;
    int64_t count = elements_of_chunk(s, chunk);
    reader mask;
    reader_start(&mask, &s->mask, chunk * s->chunk);
    s->starts[chunk + 1] =
        s->mask.steps[0] == 0 ? xg_cpu_count_rows(&mask.cursor, count) : count_elements(s, &mask, count);
}

void xg_cpu_count_first_wave(const xg_cpu *cpu, selection *s)
{
    if (s->wave < s->chunks)
        run_chunks(cpu, s->wave, count_chunk, s);
    else
        xg_cpu_run_pass(cpu, s, 0, count_chunk, s);
    xg_cpu_sum_wave(s, 0);
}

void xg_cpu_sum_wave(const selection *s, int64_t first)
{
    for (int64_t chunk = first; chunk < min(first + s->wave, s->chunks); chunk++)
        s->starts[chunk + 1] += s->starts[chunk];
}

/* Returns whether the next `count` elements of `mask` are short rows, few of which are selected, and whose
 * flags lie side by side. */
static bool has_few_short_rows(const selection *s, const cursor *mask, int64_t count)
{
    const layout *l = mask->layout;
    return l->rank > 1 && l->steps[0] == 0 && l->steps[1] == 1 && l->extents[0] < MASK_WORD &&
           s->length < s->count / SPARSE_IF_STRIDED &&
           count <= mask->left + mask->rows_left * l->extents[0];
}

/* Makes the words of such rows by setting the bits of those that are selected. */
static void rows_to_words(const selection *s, cursor *mask, int64_t count, uint64_t *words)
{
    int64_t length = mask->layout->extents[0], passed = length - mask->left,
            rows = divide_up(passed + count, length);
    uint64_t flags[BLOCK_WORDS];
    s->kernels->mask_to_words(flags, (const uint8_t *)cursor_address(mask), rows);
    memset(words, 0, BLOCK_WORDS * sizeof *words);
    for (int64_t i = 0; i * MASK_WORD < rows; i++) {
        for (uint64_t left = flags[i]; left; left &= left - 1) {
            int64_t start = (i * MASK_WORD + __builtin_ctzll(left)) * length - passed;
            int64_t first = max(start, 0), end = min(start + length, count), shift = first % MASK_WORD;
            uint64_t bits = (UINT64_C(1) << (end - first)) - 1;
            words[first / MASK_WORD] |= bits << shift;
            if (shift + end - first > MASK_WORD)
                words[first / MASK_WORD + 1] |= bits >> (MASK_WORD - shift);
        }
    }
    cursor_skip(mask, count);
}

const uint64_t *xg_cpu_next_words(const selection *s, reader *mask, int64_t count, uint64_t *buffer)
{
    if (!s->words) {
        if (has_few_short_rows(s, &mask->cursor, count))
            rows_to_words(s, &mask->cursor, count, buffer);
        else
            s->kernels->mask_to_words(buffer, reader_next(mask, count), count);
        return buffer;
    }
    const uint64_t *words = kept_words(s, mask);
    cursor_skip(&mask->cursor, count);
    return words;
}

/* The number of chunks follows from the size of x, and overstates the work of a pass that skips most of
 * x. */
void xg_cpu_run_pass(const xg_cpu *cpu, const selection *s, int64_t bytes, xg_cpu_task *task, void *job)
{
    /* A repeating row takes about as long as 16 bytes of a dense mask. */
    int64_t mask_bytes = has_repeating_rows(&s->mask) ? s->count / s->mask.extents[0] * 16 : s->count;
    if (mask_bytes + bytes > CHUNK_BYTES)
        run_chunks(cpu, s->chunks, task, job);
    else
        for (int64_t chunk = 0; chunk < s->chunks; chunk++)
            task(job, chunk, 0);
}

bool xg_cpu_report_count(const xg_call *call, const selection *s, const xg_operand *target)
{
    int64_t selected = s->starts[s->chunks];
    if (!(call->flags & XG_CALL_CHECK_LENGTH)) {
        *(int64_t *)address_of(target) = selected;
        return true;
    }
    if (selected != call->length)
        record_error(target, call->op, selected, call->length);
    return selected == call->length;
}
