/* The strided engine, under the copies and the masked ops. Readers and writers let a kernel see an operand
 * of any strides as a series of dense blocks.
 *
 * A call's elements are numbered in the order of its loop nest. A worker takes a chunk of them, and gives
 * the kernel a block at a time. Each operand has a cursor of its own. Where its next elements are side by
 * side, the block is the operand's own memory. Elsewhere it is a buffer of at most BLOCK_BYTES:
 *
 *     position   |<------------------- chunk ------------------->|<--- next chunk ...
 *                |<--- block --->|<--- block --->|<--- block --->|
 *
 *     dense      | 0 1 2 3 4 5 6 7 ...                                the kernel uses the memory itself
 *     strided    | 0 . 1 . 2 . 3 . ...  <-->  buffer | 0 1 2 3 ...    copied for each block
 *     broadcast  | 0 1 2 |               -->  buffer | 0 1 2 0 1 2    filled once for many blocks
 *
 * A writer stores its blocks, adds them to the output, or, if that is large, uses non-temporal stores. */
#ifndef XG_CPU_STRIDED_BLOCKS_H
#define XG_CPU_STRIDED_BLOCKS_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/strided/cursor.h"

typedef struct reader {
    cursor cursor;
    /* While the buffer holds a broadcast row, these are the row's offset in bytes and the number of
     * elements in the buffer. Otherwise `repeated` is 0. */
    int64_t repeated_offset, repeated;
    _Alignas(LINE_BYTES) char buffer[BLOCK_BYTES];
} reader;

static inline void reader_start(reader *r, const layout *l, int64_t position)
{
    cursor_start(&r->cursor, l, position);
    r->repeated_offset = r->repeated = 0;
}

/* This is reader_next for elements that are not side by side. */
const char *xg_cpu_read(reader *r, int64_t count);

/* Returns the next `count` elements as a dense block, which lasts until the next call. They must fit in
 * BLOCK_BYTES, unless they are side by side in memory. */
static inline const void *reader_next(reader *r, int64_t count)
{
    if (!cursor_is_dense(&r->cursor, count))
        return xg_cpu_read(r, count);
    const char *block = cursor_address(&r->cursor);
    cursor_skip(&r->cursor, count);
    return block;
}

/* Non-temporal stores bypass the caches, but pay only for whole cache lines. So this writer keeps the start
 * of an unfinished line pending, in case the next write continues it. */
typedef struct nontemporal_writer {
    char *end;       /* the address after the last write */
    int64_t pending; /* bytes in `line`, which belong just before `end` */
    int64_t ahead;   /* bytes to prefetch ahead of the source */
    _Alignas(LINE_BYTES) char line[LINE_BYTES];
} nontemporal_writer;

static inline void nontemporal_start(nontemporal_writer *nt)
{
    nt->end = NULL;
    nt->pending = nt->ahead = 0;
}

/* Copies `bytes` from `from` to `to`. Neither needs any alignment. */
void xg_cpu_nontemporal_write(const xg_cpu_kernels *kernels, nontemporal_writer *nt, char *to,
                              const char *from, int64_t bytes);
/* Stores what is pending, and makes all the writes visible to other threads. */
void xg_cpu_nontemporal_finish(const xg_cpu_kernels *kernels, nontemporal_writer *nt);

typedef enum { STORE, NONTEMPORAL, ACCUMULATE } write_mode;

/* All the writers of an operand share this description of it. */
typedef struct output {
    layout layout;
    write_mode mode;
    xg_dtype dtype;
    const xg_cpu_kernels *kernels;
} output;

/* Fills in the rest of `o`, whose layout is set and has `count` elements. `mirror` is the input that may be
 * the same memory, or NULL. If it is the same, non-temporal stores would only evict lines that have just
 * been read. */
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

/* To write a block, ask for its place with writer_block or writer_destination, fill it, and pass it to
 * writer_commit. End with writer_finish. */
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

/* Returns where to compute the next `count` elements: in the output itself if possible, or else in the
 * buffer. */
static inline void *writer_block(writer *w, int64_t count)
{
    bool in_place = w->output->mode == STORE && cursor_is_dense(&w->cursor, count);
    return in_place ? cursor_address(&w->cursor) : w->buffer;
}

/* This is writer_block for a kernel that can make non-temporal stores itself, and so overlap them with its
 * work. */
static inline destination writer_destination(writer *w, int64_t count)
{
    char *to = cursor_address(&w->cursor);
    if (w->output->mode == NONTEMPORAL && cursor_is_dense(&w->cursor, count) &&
        ((uintptr_t)to | (uintptr_t)(count * w->output->layout.width)) % LINE_BYTES == 0)
        return (destination){to, true};
    return (destination){writer_block(w, count), false};
}

/* Returns `count`, shortened so that the block ends with a cache line. The next block is then aligned for
 * non-temporal stores. */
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

/* Returns how many of the next elements a kernel can write straight to the output. */
static inline int64_t writer_direct_count(const writer *w)
{
    const layout *l = &w->output->layout;
    if (w->output->mode == ACCUMULATE || l->steps[0] != l->width)
        return 0;
    if (w->output->mode == STORE)
        return w->cursor.left;
    return (uintptr_t)cursor_address(&w->cursor) % LINE_BYTES == 0 ? w->cursor.left : 0;
}

/* This is writer_commit for a block that is not yet in the output. */
void xg_cpu_write(writer *w, const char *block, int64_t count);

/* Makes the `count` elements at `block` the next of the output, and copies them unless they are there
 * already. `block` may be any dense memory. */
static inline void writer_commit(writer *w, const void *block, int64_t count)
{
    if (w->output->mode != ACCUMULATE && block == cursor_address(&w->cursor) &&
        cursor_is_dense(&w->cursor, count))
        cursor_skip(&w->cursor, count);
    else
        xg_cpu_write(w, block, count);
}

/* Copies any `count` of elements from `r` to `w`. While it makes non-temporal stores, it prefetches a dense
 * source `ahead` bytes ahead. */
void xg_cpu_copy_through(writer *w, reader *r, int64_t count, int64_t ahead);
/* Writes any `count` of zeros. */
void xg_cpu_write_zeros(writer *w, int64_t count);

static inline void writer_finish(writer *w)
{
    if (w->output->mode == NONTEMPORAL)
        xg_cpu_nontemporal_finish(w->output->kernels, &w->nt);
}

/* This block is zero in every dtype. */
extern const char xg_cpu_zeros[BLOCK_BYTES];

#endif
