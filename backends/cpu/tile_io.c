/* A tile comes in a slab of positions at a time, by up to three steps: the slab is collected into a dense
 * block, widened to float32, and arranged into sequences. It goes out by the same steps in reverse. */
#include "backends/cpu/tile_io.h"

#include "backends/cpu/simd/piece.h"

enum { SHORT_PANEL_BYTES = 32 << 10, PREFETCH_BYTES = 4 << 10 };

/* Matrices here have a row for each slice. A block keeps the order of the operand's memory. */
static matrix block_matrix(const tiling *t, const char *block, const region *r, int width)
{
    return t->geometry == COLUMNS ? (matrix){(char *)block, width, r->lanes * width}
                                  : (matrix){(char *)block, r->length * width, width};
}

static int64_t block_elements(const tiling *t, const region *r)
{
    return (t->geometry == COLUMNS ? r->lanes : r->slices) * r->length;
}

static matrix memory_matrix(const sliced *operand, const region *r, const cursor *start)
{
    return (matrix){cursor_address(start) + r->start * operand->step, operand->starts.steps[0],
                    operand->step};
}

char *xg_cpu_dense_region(const tiling *t, const sliced *operand, const region *r)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    matrix memory = memory_matrix(operand, r, &start), block = block_matrix(t, NULL, r, t->width);
    bool same = r->slices <= start.left && block_elements(t, r) == r->slices * r->length &&
                (r->slices == 1 || memory.row_step == block.row_step) &&
                (r->length == 1 || memory.step == block.step);
    return same ? memory.data : NULL;
}

/* The processor can't foresee a short run that is far from the last, so each asks for one that is some way
 * down its columns, or else for its neighbour in the next panel. */
static int64_t bytes_ahead(const tiling *t, const region *slab, int64_t step)
{
    int64_t run = slab->slices * t->width;
    return run * t->length <= SHORT_PANEL_BYTES && t->segments == 1 ? run
                                                                    : divide_up(PREFETCH_BYTES, run) * step;
}

static void collect(const tiling *t, matrix block, matrix memory, int64_t slices, const region *slab)
{
    if (t->geometry != COLUMNS || memory.row_step != t->width) {
        xg_cpu_move_matrix(block, memory, slices, slab->length, t->width);
        return;
    }
    int64_t bytes = slices * t->width, ahead = bytes_ahead(t, slab, memory.step);
    for (int64_t i = 0; i < slab->length; i++, block.data += block.step) {
        const char *run = memory.data + i * memory.step;
        for (int64_t at = 0; at < bytes; at += LINE_BYTES)
            prefetch(run + at, ahead);
        memcpy(block.data, run, (size_t)bytes);
    }
}

static void distribute(tile_io *io, matrix block, matrix memory, int64_t slices, const region *slab)
{
    const tiling *t = io->tiling;
    bool columns = t->geometry == COLUMNS;
    if (columns)
        block = transposed(block), memory = transposed(memory);
    int64_t runs = columns ? slab->length : slices, count = columns ? slices : slab->length;
    if (!io->streams || memory.step != t->width || count * t->width < LINE_BYTES) {
        xg_cpu_move_matrix(memory, block, runs, count, t->width);
        return;
    }
    for (int64_t i = 0; i < runs; i++)
        xg_cpu_stream(t->kernels, &io->stream, memory.data + i * memory.row_step,
                      block.data + i * block.row_step, count * t->width);
}

static void transfer(tile_io *io, const sliced *operand, const region *slab, const char *data, bool loads)
{
    cursor start;
    cursor_start(&start, &operand->starts, slab->first_slice);
    matrix block = block_matrix(io->tiling, data, slab, io->tiling->width);
    for (int64_t left = slab->slices, slices; left > 0; left -= slices) {
        slices = smaller(left, start.left);
        if (loads)
            collect(io->tiling, block, memory_matrix(operand, slab, &start), slices, slab);
        else
            distribute(io, block, memory_matrix(operand, slab, &start), slices, slab);
        block.data += slices * block.row_step;
        cursor_skip(&start, slices);
    }
}

/* The sequences of short rows that a transpose can take without leaving the block. The rest go through a
 * padded copy. */
static int64_t inner_sequences(const tiling *t, const region *r)
{
    int64_t rows_overrun = r->length * t->real_width < PIECE_BYTES ? 3 : 0;
    return elements_in(larger(0, r->slices - rows_overrun), t->lanes);
}

static void load_short_rows(tile_io *io, char *tile, const char *block, const region *r)
{
    const tiling *t = io->tiling;
    int64_t inner = inner_sequences(t, r), row_bytes = r->length * t->real_width, done = inner * t->lanes;
    t->tile_kernels->rows_to_lanes(tile, r->pitch, block, r->length, inner, &io->stream.ahead);
    if (done == r->slices)
        return;
    memmove(io->stored, block + done * row_bytes, (size_t)((r->slices - done) * row_bytes));
    memset(io->stored + (r->slices - done) * row_bytes, 0, (size_t)((r->lanes - r->slices) * row_bytes));
    t->tile_kernels->rows_to_lanes(tile + inner * r->pitch, r->pitch, io->stored, r->length,
                                   r->sequences - inner, &io->stream.ahead);
}

static void store_short_rows(tile_io *io, const char *tile, char *block, const region *r)
{
    const tiling *t = io->tiling;
    int64_t inner = block == io->widened ? r->sequences : inner_sequences(t, r);
    int64_t row_bytes = r->length * t->real_width, done = inner * t->lanes;
    t->tile_kernels->lanes_to_rows(block, tile, r->pitch, r->length, inner, &io->stream.ahead);
    if (done >= r->slices)
        return;
    t->tile_kernels->lanes_to_rows(io->stored, tile + inner * r->pitch, r->pitch, r->length,
                                   r->sequences - inner, &io->stream.ahead);
    memcpy(block + done * row_bytes, io->stored, (size_t)((r->slices - done) * row_bytes));
}

/* For columns, a tile and a block are both matrices of vectors, with a row for each position. */
static matrix vectors_of_tile(const tiling *t, const char *tile, const region *r)
{
    return (matrix){(char *)tile, t->kernels->vector_bytes, r->pitch};
}

static matrix vectors_of_block(const tiling *t, const char *block, const region *r)
{
    return (matrix){(char *)block, r->lanes * t->real_width, t->kernels->vector_bytes};
}

static void load_slab(tile_io *io, char *tile, const sliced *operand, const region *slab)
{
    const tiling *t = io->tiling;
    bool widens = t->dtype != t->real_dtype;
    char *wide = t->geometry == LONG_ROWS ? tile : io->widened;
    const char *block = dense_region(t, operand, slab);
    if (!block) {
        char *collected = widens ? io->stored : wide;
        /* Lanes without a slice get zeros, so that stale data can't send a kernel down a slow path. */
        if (t->geometry == COLUMNS && slab->lanes > slab->slices)
            memset(collected, 0, (size_t)(block_elements(t, slab) * t->width));
        transfer(io, operand, slab, collected, true);
        block = collected;
    }
    if (widens) {
        t->kernels->widen(wide, block, block_elements(t, slab), t->dtype, &io->stream.ahead);
        block = wide;
    }
    if (t->geometry == COLUMNS)
        t->kernels->move_vectors(vectors_of_tile(t, tile, slab), vectors_of_block(t, block, slab),
                                 slab->length, slab->sequences, 0);
    else if (t->geometry == SHORT_ROWS)
        load_short_rows(io, tile, block, slab);
    else if (block != tile)
        memcpy(tile, block, (size_t)(block_elements(t, slab) * t->real_width));
}

static void store_slab(tile_io *io, const char *tile, const sliced *operand, const region *slab)
{
    const tiling *t = io->tiling;
    bool narrows = t->dtype != t->real_dtype;
    char *memory = dense_region(t, operand, slab), *in_place = io->streams ? NULL : memory;
    char *wide = in_place && !narrows ? in_place : io->widened;
    const char *block = t->geometry == LONG_ROWS ? tile : wide;
    if (t->geometry == COLUMNS)
        t->kernels->move_vectors(vectors_of_block(t, wide, slab), vectors_of_tile(t, tile, slab),
                                 slab->length, slab->sequences, 0);
    else if (t->geometry == SHORT_ROWS)
        store_short_rows(io, tile, wide, slab);
    if (narrows) {
        char *narrowed = in_place ? in_place : io->stored;
        t->kernels->narrow(narrowed, block, block_elements(t, slab), t->dtype, &io->stream.ahead);
        block = narrowed;
    }
    if (memory && io->streams)
        xg_cpu_stream(t->kernels, &io->stream, memory, block, block_elements(t, slab) * t->width);
    else if (block != memory)
        transfer(io, operand, slab, block, false);
}

/* Columns that need no widening and no padding can go between memory and the tile in one step. */
static bool move_columns_directly(tile_io *io, char *tile, const sliced *operand, const region *r,
                                  bool loads)
{
    const tiling *t = io->tiling;
    if (t->geometry != COLUMNS || t->dtype != t->real_dtype || r->lanes > r->slices ||
        (io->streams && !loads))
        return false;
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    if (!cursor_is_dense(&start, r->slices))
        return false;
    matrix memory = {memory_matrix(operand, r, &start).data, operand->step, t->kernels->vector_bytes};
    matrix vectors = vectors_of_tile(t, tile, r);
    t->kernels->move_vectors(loads ? vectors : memory, loads ? memory : vectors, r->length, r->sequences,
                             loads ? bytes_ahead(t, r, operand->step) : 0);
    return true;
}

static void move_tile(tile_io *io, char *tile, const sliced *operand, const region *r, bool loads)
{
    if (move_columns_directly(io, tile, operand, r, loads))
        return;
    const tiling *t = io->tiling;
    int64_t capacity = elements_in(SLAB_BYTES, t->real_width);
    int64_t positions = r->lanes * r->length <= capacity ? r->length : capacity / r->lanes;
    int64_t step = t->geometry == LONG_ROWS ? t->real_width : t->kernels->vector_bytes;
    region slab = *r;
    for (int64_t done = 0; done < r->length; done += positions) {
        slab.start = r->start + done;
        slab.length = smaller(positions, r->length - done);
        if (loads)
            load_slab(io, tile + done * step, operand, &slab);
        else
            store_slab(io, tile + done * step, operand, &slab);
    }
}

void xg_cpu_load_tile(tile_io *io, char *tile, const sliced *operand, const region *r)
{
    move_tile(io, tile, operand, r, true);
}

void xg_cpu_store_tile(tile_io *io, const char *tile, const sliced *operand, const region *r)
{
    move_tile(io, (char *)tile, operand, r, false);
}
