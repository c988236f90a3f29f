/* What masked_select and its gradient share: a count of the mask in each chunk, which tells where that
 * chunk's elements are packed. */
#ifndef XG_CPU_MASKED_SELECTION_H
#define XG_CPU_MASKED_SELECTION_H

#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/threads/share.h"

enum { CHUNKS_ON_STACK = 64, BLOCK_WORDS = BLOCK_BYTES / MASK_WORD };

typedef struct selection {
    const xg_cpu_kernels *kernels;
    layout mask;
    int64_t count, length, block, chunk, chunks;
    int64_t wave;    /* chunks that are counted before any is used: all, unless waves overlap */
    int64_t *starts; /* for each chunk, and the end: how many elements are selected before it */
    int64_t stack_starts[CHUNKS_ON_STACK + 1];
    uint64_t *words; /* the mask as bits, if it is too large to read again; else NULL */
    int64_t word_count;
} selection;

/* Also lays out the operand that is not packed. With `may_overlap`, a large mask is cut into waves, and
 * only two waves' words are kept. */
xg_status xg_cpu_plan_selection(selection *s, const xg_cpu *cpu, const xg_call *call,
                                const xg_operand *mask, const xg_operand *expanded, layout *expanded_layout,
                                bool may_overlap);

static inline int64_t elements_of_chunk(const selection *s, int64_t chunk)
{
    return min(s->chunk, s->count - chunk * s->chunk);
}

void xg_cpu_count_first_wave(const xg_cpu *cpu, selection *s);

/* Counts the next elements, which lie in one chunk of a later wave, and keeps their words. */
int64_t xg_cpu_count_ahead(const selection *s, reader *mask, int64_t count);

/* A chunk's count is first left at starts[chunk + 1]. This adds up those of the wave from `first` on. */
void xg_cpu_sum_wave(const selection *s, int64_t first);

/* The next elements, which lie in one chunk. The buffer is for BLOCK_WORDS, and limits the count unless
 * words are kept. */
const uint64_t *xg_cpu_next_words(const selection *s, reader *mask, int64_t count, uint64_t *buffer);

/* Runs a task for each chunk, on one thread if it has to read only so few bytes beside the mask. */
void xg_cpu_run_pass(const xg_cpu *cpu, const selection *s, int64_t bytes, xg_cpu_task *task, void *job);

/* Gives the count to the caller. False if it shows the call to be a mistake, so that nothing is written. */
bool xg_cpu_report_count(const xg_call *call, const selection *s);

#endif
