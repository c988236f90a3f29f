/* A tile that a kernel can't take where it lies is collected into a block, which keeps the order of the
 * operand's memory. Short rows are then transposed. Results go out by the same steps in reverse. */
#include "backends/cpu/tile_io.h"

/* Columns this far apart, or a multiple of it, crowd into a few of the cache's sets. */
enum { CROWDING_BYTES = 1024, FEWEST_CROWDED = 9 };

/* Matrices of elements have a row for each slice. */
static matrix block_matrix(const tiling *t, char *block, const region *r)
{
    return t->geometry == COLUMNS ? (matrix){block, t->width, column_step(t, r->lanes)}
                                  : (matrix){block, r->length * t->width, t->width};
}

static matrix memory_matrix(const sliced *operand, const region *r, const cursor *start)
{
    return (matrix){cursor_address(start) + r->start * operand->step, operand->starts.steps[0],
                    operand->step};
}

/* The data is NULL if the slices are not evenly spaced, or leave lanes empty. */
static matrix whole_region(const sliced *operand, const region *r)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    return r->slices <= start.left && r->slices == r->lanes ? memory_matrix(operand, r, &start)
                                                            : (matrix){0};
}

static matrix sequences_of(const tiling *t, matrix elements)
{
    if (t->geometry == COLUMNS)
        elements.row_step *= t->lanes;
    else
        elements.step *= t->lanes;
    return elements;
}

matrix xg_cpu_tile_in_place(const tiling *t, const sliced *operand, const region *r)
{
    bool suits = t->geometry == LONG_ROWS
                     ? operand->step == t->width
                     : t->geometry == COLUMNS && operand->starts.steps[0] == t->width &&
                           (operand->step % CROWDING_BYTES != 0 || r->length < FEWEST_CROWDED);
    return suits ? sequences_of(t, whole_region(operand, r)) : (matrix){0};
}

matrix xg_cpu_tile_in_buffer(const tiling *t, char *buffer, const region *r)
{
    if (t->geometry == SHORT_ROWS)
        return (matrix){buffer, r->length * t->kernels->vector_bytes, t->kernels->vector_bytes};
    return sequences_of(t, block_matrix(t, buffer, r));
}

/* The processor can't foresee a short run that is far from the last, so each asks for the one that the
 * next panel has beside it. */
static void prefetch_beside(const char *run, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += LINE_BYTES)
        prefetch(run + at, bytes);
}

static void collect(const tiling *t, matrix block, matrix memory, int64_t slices, int64_t length)
{
    if (t->geometry != COLUMNS || memory.row_step != t->width || slices * t->width < LINE_BYTES) {
        xg_cpu_move_matrix(block, memory, slices, length, t->width);
        return;
    }
    for (int64_t i = 0; i < length; i++, block.data += block.step, memory.data += memory.step) {
        prefetch_beside(memory.data, slices * t->width);
        memcpy(block.data, memory.data, (size_t)(slices * t->width));
    }
}

static void distribute(tile_io *io, matrix block, matrix memory, int64_t slices, int64_t length)
{
    const tiling *t = io->tiling;
    bool columns = t->geometry == COLUMNS;
    if (columns)
        block = transposed(block), memory = transposed(memory);
    int64_t runs = columns ? length : slices, count = columns ? slices : length;
    if (memory.row_step == count * memory.step && block.row_step == count * block.step)
        count *= runs, runs = 1;
    int64_t bytes = count * t->width;
    if (!io->streams || memory.step != t->width || bytes < LINE_BYTES) {
        xg_cpu_move_matrix(memory, block, runs, count, t->width);
        return;
    }
    for (int64_t i = 0; i < runs; i++, block.data += block.row_step, memory.data += memory.row_step) {
        /* A line that two panels share is stored as usual, which would wait for it to be read. */
        if (runs > 1 && (uintptr_t)(memory.data + bytes) % LINE_BYTES != 0)
            prefetch(memory.data, 2 * bytes);
        xg_cpu_stream(t->kernels, &io->stream, memory.data, block.data, bytes);
    }
}

static void transfer(tile_io *io, const sliced *operand, const region *r, char *data, bool loads)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    matrix block = block_matrix(io->tiling, data, r);
    for (int64_t left = r->slices, slices; left > 0; left -= slices) {
        slices = smaller(left, start.left);
        if (loads)
            collect(io->tiling, block, memory_matrix(operand, r, &start), slices, r->length);
        else
            distribute(io, block, memory_matrix(operand, r, &start), slices, r->length);
        block.data += slices * block.row_step;
        cursor_skip(&start, slices);
    }
}

/* Lanes without a slice get zeros, so that stale data can't send a kernel down a slow path. */
static void load_block(tile_io *io, char *block, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (r->lanes > r->slices)
        memset(block, 0,
               (size_t)(r->length *
                        (t->geometry == COLUMNS ? column_step(t, r->lanes) : r->lanes * t->width)));
    transfer(io, operand, r, block, true);
}

/* The operand's memory, if its short rows are a block as they lie; else NULL. */
static char *gapless_rows(const tiling *t, const sliced *operand, const region *r)
{
    matrix memory = whole_region(operand, r);
    bool gapless = (memory.step == t->width || r->length == 1) && memory.row_step == r->length * t->width;
    return gapless ? memory.data : NULL;
}

void xg_cpu_load_tile(tile_io *io, char *buffer, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (t->geometry != SHORT_ROWS) {
        load_block(io, buffer, operand, r);
        return;
    }
    const char *rows = gapless_rows(t, operand, r);
    if (!rows)
        load_block(io, io->rows, operand, r);
    t->kernels->tiles[t->dtype]->rows_to_lanes(buffer, rows ? rows : io->rows, r->length, r->sequences);
}

void xg_cpu_store_tile(tile_io *io, char *buffer, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (t->geometry != SHORT_ROWS) {
        transfer(io, operand, r, buffer, false);
        return;
    }
    char *rows = io->streams ? NULL : gapless_rows(t, operand, r);
    t->kernels->tiles[t->dtype]->lanes_to_rows(rows ? rows : io->rows, buffer, r->length, r->sequences);
    if (!rows)
        transfer(io, operand, r, io->rows, false);
}
