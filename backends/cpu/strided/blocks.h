/* Readers and writers, through which a kernel sees any operand as dense blocks. A block is the operand's
 * own memory where that is dense, and otherwise a buffer of at most BLOCK_BYTES. */
#ifndef XG_CPU_STRIDED_BLOCKS_H
#define XG_CPU_STRIDED_BLOCKS_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/strided/cursor.h"

typedef struct reader {
    cursor cursor;
    /* Of a row that repeats, as a constant does: where it starts, and how many elements the buffer has. */
    int64_t repeated_offset, repeated;
    _Alignas(LINE_BYTES) char buffer[BLOCK_BYTES];
} reader;

static inline void reader_start(reader *r, const layout *l, int64_t position)
{
    cursor_start(&r->cursor, l, position);
    r->repeated_offset = r->repeated = 0;
}

const char *xg_cpu_read(reader *r, int64_t count);

/* The block lasts until the next is taken. If it is dense, it may be of any size. */
static inline const void *reader_next(reader *r, int64_t count)
{
    if (!cursor_is_dense(&r->cursor, count))
        return xg_cpu_read(r, count);
    const char *block = cursor_address(&r->cursor);
    cursor_skip(&r->cursor, count);
    return block;
}

/* Writes past the caches. That pays only in whole lines, so the start of an unfinished line is held back
 * in case the next write continues it. */
typedef struct nontemporal_writer {
    char *end; /* of the last write */
    int64_t pending;
    int64_t ahead; /* how far beyond what it copies to prefetch */
    _Alignas(LINE_BYTES) char line[LINE_BYTES];
} nontemporal_writer;

static inline void nontemporal_start(nontemporal_writer *nt)
{
    nt->end = NULL;
    nt->pending = nt->ahead = 0;
}

void xg_cpu_nontemporal_write(const xg_cpu_kernels *kernels, nontemporal_writer *nt, char *to,
                              const char *from, int64_t bytes);
void xg_cpu_nontemporal_finish(const xg_cpu_kernels *kernels, nontemporal_writer *nt);

typedef enum { STORE, NONTEMPORAL, ACCUMULATE } write_mode;

typedef struct output {
    layout layout;
    write_mode mode;
    xg_dtype dtype;
    const xg_cpu_kernels *kernels;
} output;

/* Completes an output whose layout is set and has `count` elements. `mirror` is the input that it may
 * coincide with, or NULL: streaming would only evict lines that have just been read. */
static inline void output_prepare(output *o, const xg_cpu *cpu, const xg_operand *operand, int64_t count,
                                  const layout *mirror)
{
    const layout *l = &o->layout;
    bool nontemporal = count >= elements_in(cpu->large_bytes, l->width) && l->steps[0] == l->width &&
                       l->extents[0] * l->width >= BLOCK_BYTES / 2 && !(mirror && mirror->data == l->data);
    o->mode = operand->flags & XG_OPERAND_ACCUMULATE ? ACCUMULATE : nontemporal ? NONTEMPORAL : STORE;
    o->dtype = operand->dtype;
    o->kernels = cpu->kernels;
}

typedef struct writer {
    cursor cursor;
    const output *output;
    nontemporal_writer nt;
    _Alignas(LINE_BYTES) char buffer[BLOCK_BYTES];
} writer;

static inline void writer_start(writer *w, const output *o, int64_t position)
{
    cursor_start(&w->cursor, &o->layout, position);
    w->output = o;
    nontemporal_start(&w->nt);
}

/* The best place to compute the next block. */
static inline void *writer_block(writer *w, int64_t count)
{
    bool in_place = w->output->mode == STORE && cursor_is_dense(&w->cursor, count);
    return in_place ? cursor_address(&w->cursor) : w->buffer;
}

/* The same for a kernel that can stream by itself, which overlaps its work with the writing. */
static inline destination writer_destination(writer *w, int64_t count)
{
    char *to = cursor_address(&w->cursor);
    if (w->output->mode == NONTEMPORAL && cursor_is_dense(&w->cursor, count) &&
        ((uintptr_t)to | (uintptr_t)(count * w->output->layout.width)) % LINE_BYTES == 0)
        return (destination){to, true};
    return (destination){writer_block(w, count), false};
}

/* Shortens a block so that it ends with a cache line, and a kernel can stream the next. */
static inline int64_t writer_trim(const writer *w, int64_t count)
{
    if (w->output->mode != NONTEMPORAL)
        return count;
    int width = w->output->layout.width;
    int64_t excess = elements_in(
        (int64_t)(((uintptr_t)cursor_address(&w->cursor) + (uintptr_t)(count * width)) % LINE_BYTES),
        width);
    return excess < count ? count - excess : count;
}

/* How many of the next elements a kernel can write where they belong. */
static inline int64_t writer_direct_count(const writer *w)
{
    const layout *l = &w->output->layout;
    if (w->output->mode == ACCUMULATE || l->steps[0] != l->width)
        return 0;
    if (w->output->mode == STORE)
        return w->cursor.left;
    return (uintptr_t)cursor_address(&w->cursor) % LINE_BYTES == 0 ? w->cursor.left : 0;
}

void xg_cpu_write(writer *w, const char *block, int64_t count);

/* Takes the next block from that place or any other. */
static inline void writer_commit(writer *w, const void *block, int64_t count)
{
    if (w->output->mode != ACCUMULATE && block == cursor_address(&w->cursor) &&
        cursor_is_dense(&w->cursor, count))
        cursor_skip(&w->cursor, count);
    else
        xg_cpu_write(w, block, count);
}

/* Both take any number of elements. A dense source is prefetched so many bytes ahead. */
void xg_cpu_copy_through(writer *w, reader *r, int64_t count, int64_t ahead);
void xg_cpu_write_zeros(writer *w, int64_t count);

static inline void writer_finish(writer *w)
{
    if (w->output->mode == NONTEMPORAL)
        xg_cpu_nontemporal_finish(w->output->kernels, &w->nt);
}

/* A block that is zero in every dtype. */
extern const char xg_cpu_zeros[BLOCK_BYTES];

#endif
