/* What masked_select, masked_scatter and their gradients share. A first pass counts the true elements in
 * each chunk of the mask. The prefix sums of the counts say where each chunk starts in the compressed
 * operand, and so a second pass can take the chunks in any order:
 *
 *                  | chunk 0 | chunk 1 | chunk 2 |
 *     mask         | 1 0 0 1 | 0 0 1 0 | 1 1 0 1 |
 *     expanded     | a . . b | . . c . | d e . f |     x, or x_grad
 *     starts         0         2         3         6
 *     compressed   | a b | c | d e f |                 out, or out_grad
 */
#ifndef XG_CPU_MASKED_SELECTION_H
#define XG_CPU_MASKED_SELECTION_H

#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/threads/share.h"

/* A call of up to CHUNKS_ON_STACK chunks needs no scratch memory for its starts. BLOCK_WORDS hold the mask
 * of any block as bits. */
enum { CHUNKS_ON_STACK = 64, BLOCK_WORDS = BLOCK_BYTES / MASK_WORD };

/* A mask is sparse if it selects less than one in this many elements of an x that is dense, or that is not.
 * Picking those one by one is then faster than reading all. */
enum { SPARSE_IF_DENSE = 64, SPARSE_IF_STRIDED = 8 };

typedef struct selection {
    const xg_cpu_kernels *kernels;
    layout mask;
    int64_t count, length; /* elements of the mask, and of the compressed operand */
    int64_t block, chunk;  /* elements in each */
    int64_t chunks;
    int64_t wave;    /* chunks that are counted together; all, unless counting overlaps writing */
    int64_t *starts; /* true elements before each chunk, and before the end */
    int64_t stack_starts[CHUNKS_ON_STACK + 1];
    uint64_t *words;    /* the mask as bits, if it is too large to be read twice; or else NULL */
    int64_t word_count; /* `words` is a ring of this size */
} selection;

/* Sets up `s` for `mask`, and sets `expanded_layout` to that of `expanded`. With `may_overlap`, a large
 * mask is cut into waves, and the words of only two waves are kept. Fails if scratch memory runs out. */
xg_status xg_cpu_plan_selection(selection *s, const xg_cpu *cpu, const xg_call *call,
                                const xg_operand *mask, const xg_operand *expanded, layout *expanded_layout,
                                bool may_overlap);

static inline int64_t elements_of_chunk(const selection *s, int64_t chunk)
{
    return min(s->chunk, s->count - chunk * s->chunk);
}

/* Sets the starts of the first wave's chunks, and the start that follows them. */
void xg_cpu_count_first_wave(const xg_cpu *cpu, selection *s);

/* Returns how many of the next `count` elements of `mask` are true, and keeps them as words. They must lie
 * in one chunk of the next wave, and `s` must keep words. */
int64_t xg_cpu_count_ahead(const selection *s, reader *mask, int64_t count);

/* Turns counts into starts, for the wave that begins at chunk `first`. The count of each chunk must be in
 * starts[chunk + 1], and starts[first] must be final. */
void xg_cpu_sum_wave(const selection *s, int64_t first);

/* Returns the next `count` elements of `mask` as words. They must lie in one chunk. Unless `s` keeps words,
 * they go to `buffer`, and must fit in its BLOCK_WORDS. */
const uint64_t *xg_cpu_next_words(const selection *s, reader *mask, int64_t count, uint64_t *buffer);

/* Runs `task` for each chunk. `bytes` is how much data the pass reads beside the mask. If the two together
 * are no more than a chunk, the pass stays on the calling thread. */
void xg_cpu_run_pass(const xg_cpu *cpu, const selection *s, int64_t bytes, xg_cpu_task *task, void *job);

/* Stores the count of true elements in `target`, or under XG_CALL_CHECK_LENGTH records there that it is not
 * the call's length. Returns false in that case, and the caller must then write nothing. */
bool xg_cpu_report_count(const xg_call *call, const selection *s, const xg_operand *target);

#endif
