/* A tile that a kernel can't use in place is copied into a block, which keeps the order of the operand's
 * memory. Short rows are then transposed. Results take the same steps in reverse. */
#include "backends/cpu/slices/tile_io.h"

#include "backends/cpu/strided/convert.h"
#include "backends/cpu/strided/matrix.h"

/* Returns `block` as a matrix with a row for each slice of `r`. With `columns`, the slices lie side by
 * side. */
static matrix block_matrix(char *block, const region *r, int width, bool columns)
{
    return columns ? (matrix){block, width, column_step(r->lanes, width)}
                   : (matrix){block, r->length * width, width};
}

/* Returns whether `operand` has 16-bit floats, and its block float32. Short rows are instead converted as
 * they are transposed. */
static bool is_converted(const tiling *t, const sliced *operand)
{
    return operand->dtype != t->dtype && operand->dtype != XG_BOOL && t->geometry != SHORT_ROWS;
}

static matrix block_of(const tiling *t, char *block, const sliced *operand, const region *r)
{
    return block_matrix(block, r, is_converted(t, operand) ? t->width : operand->starts.width,
                        t->geometry == COLUMNS);
}

/* Returns the memory of `r`. Its data is NULL if the slices are not evenly spaced, or leave lanes empty. */
INLINE matrix whole_region(const sliced *operand, const region *r)
{
    cursor start;
    matrix memory = locate_region(operand, r, &start);
    return r->slices <= start.left && r->slices == r->lanes ? memory : (matrix){0};
}

/* Turns `elements`, which has a row for each slice, into a matrix of vectors with a row for each strip. */
INLINE void set_strips(matrix *tile, const tiling *t, matrix elements)
{
    tile->data = elements.data;
    tile->row_step = elements.row_step * (t->geometry == COLUMNS ? t->lanes : 1);
    tile->step = elements.step * (t->geometry == COLUMNS ? 1 : t->lanes);
}

/* Points `tile` at the operand's own memory. Returns false if a kernel can't load vectors from there. */
static bool find_in_place(matrix *tile, const tiling *t, const sliced *operand, const region *r)
{
    bool is_dense = t->geometry == LONG_ROWS ? operand->step == operand->starts.width
                                             : t->geometry == COLUMNS && has_dense_columns(operand);
    is_dense &= !is_converted(t, operand);
    if (is_dense)
        set_strips(tile, t, whole_region(operand, r));
    return is_dense && tile->data;
}

static void find_in_buffer(matrix *tile, const tiling *t, char *buffer, const sliced *operand,
                           const region *r)
{
    if (t->geometry == SHORT_ROWS)
        *tile = (matrix){buffer, t->kernels->vector_bytes, r->lanes * t->compute_width};
    else
        set_strips(tile, t, block_of(t, buffer, operand, r));
}

/* Copies `block` to `memory`. Runs of a cache line or more get non-temporal stores, if the call has them.
 */
static void store_block(tile_io *io, matrix block, matrix memory, int64_t slices, int64_t length, int width)
{
    const tiling *t = io->tiling;
    bool columns = t->geometry == COLUMNS;
    if (columns)
        block = transposed(block), memory = transposed(memory);
    int64_t runs = columns ? length : slices, count = columns ? slices : length;
    if (memory.row_step == count * memory.step && block.row_step == count * block.step)
        count *= runs, runs = 1;
    int64_t bytes = count * width;
    if (!io->nontemporal || memory.step != width || bytes < LINE_BYTES) {
        xg_cpu_move_tile(t->kernels, memory, block, runs, count, width);
        return;
    }
    for (int64_t i = 0; i < runs; i++, block.data += block.row_step, memory.data += memory.row_step) {
        /* A cache line that two panels share gets an ordinary store, which waits for the line to be read.
         * So the line that the next panel will end in is prefetched. */
        if (runs > 1 && bytes_to_line(memory.data + bytes) != 0)
            prefetch(memory.data, 2 * bytes);
        xg_cpu_nontemporal_write(t->kernels, &io->nontemporal_writer, memory.data, block.data, bytes);
    }
}

/* Widens `memory`, which has the 16-bit `dtype`, into `block` if `loads` is set, and otherwise narrows the
 * block into it. */
static void convert_block(tile_io *io, matrix block, matrix memory, int64_t slices, int64_t length,
                          xg_dtype dtype, bool loads)
{
    const tiling *t = io->tiling;
    bool columns = t->geometry == COLUMNS;
    if (columns)
        block = transposed(block), memory = transposed(memory);
    int width = width_of(dtype);
    int64_t runs = columns ? length : slices, count = columns ? slices : length;
    for (int64_t run = 0; run < runs; run++) {
        for (int64_t done = 0, part; done < count; done += part) {
            part = min(count - done, elements_in(sizeof io->rows, width));
            matrix strided = starting_at(memory, run, done);
            matrix dense = {memory.step == width ? strided.data : io->rows, 0, width};
            char *wide = starting_at(block, run, done).data;
            if (loads && dense.data == io->rows)
                xg_cpu_move_matrix(dense, strided, 1, part, width);
            if (loads)
                t->kernels->widen(wide, dense.data, part, dtype);
            else
                t->kernels->narrow(dense.data, wide, part, dtype);
            if (!loads && dense.data == io->rows)
                xg_cpu_move_matrix(strided, dense, 1, part, width);
        }
    }
}

/* Copies region `r` of `operand` into `block` if `loads` is set, and otherwise out of it. */
static void transfer(tile_io *io, const sliced *operand, const region *r, matrix block, bool loads)
{
    int width = operand->starts.width;
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    for (int64_t left = r->slices, slices; left > 0; left -= slices) {
        slices = min(left, start.left);
        if (is_converted(io->tiling, operand))
            convert_block(io, block, slices_at(operand, r, &start), slices, r->length, operand->dtype,
                          loads);
        else if (loads)
            xg_cpu_move_tile(io->tiling->kernels, block, slices_at(operand, r, &start), slices, r->length,
                             width);
        else
            store_block(io, block, slices_at(operand, r, &start), slices, r->length, width);
        block.data += slices * block.row_step;
        cursor_skip(&start, slices);
    }
}

/* Lanes without a slice get zeros, so that stale data can't send a kernel down a slow path. */
static void load_block(tile_io *io, matrix block, const sliced *operand, const region *r)
{
    if (r->lanes > r->slices)
        memset(block.data, 0, (size_t)max(r->length * block.step, r->lanes * block.row_step));
    transfer(io, operand, r, block, true);
}

/* Returns the memory of `r` if its rows are dense and follow each other without gaps, or else NULL. */
static char *gapless_rows(const sliced *operand, const region *r)
{
    matrix memory = whole_region(operand, r);
    bool gapless = (memory.step == operand->starts.width || r->length == 1) &&
                   (r->slices == 1 || memory.row_step == r->length * operand->starts.width);
    return gapless ? memory.data : NULL;
}

bool xg_cpu_load_tile(tile_io *io, matrix *tile, char *buffer, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (find_in_place(tile, t, operand, r))
        return true;
    find_in_buffer(tile, t, buffer, operand, r);
    if (t->geometry != SHORT_ROWS) {
        load_block(io, block_of(t, buffer, operand, r), operand, r);
        return false;
    }
    const char *rows = gapless_rows(operand, r);
    if (!rows)
        load_block(io, block_of(t, io->rows, operand, r), operand, r);
    t->kernels->slices[operand->dtype]->rows_to_lanes(buffer, rows ? rows : io->rows, r->length, r->strips);
    return false;
}

void xg_cpu_load_mask(tile_io *io, matrix *tile, char *buffer, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (find_in_place(tile, t, operand, r))
        return;
    bool inner = t->geometry == LONG_ROWS;
    matrix block = block_matrix(buffer, r, 1, !inner);
    load_block(io, block, operand, r);
    *tile = inner ? (matrix){buffer, block.row_step, t->lanes} : (matrix){buffer, t->lanes, block.step};
}

/* Has the kernel write each step to a buffer, and copy it from there with non-temporal stores. The cache
 * lines that a step shares with other tiles get ordinary stores, and are prefetched so as not to stall. */
static void write_by_steps(tile_io *io, xg_cpu_tile *tile, int width)
{
    tile->step_target = tile->out;
    tile->out = (matrix){io->rows, 0, 0};
    for (int64_t i = 0; i < tile->length; i++) {
        const char *start = tile->step_target.data + i * tile->step_target.step;
        const char *end = start + tile->lanes * width;
        if ((uintptr_t)start % LINE_BYTES != 0)
            prefetch(start, 0);
        if ((uintptr_t)end % LINE_BYTES != 0)
            prefetch(end, 0);
    }
}

void xg_cpu_open_output(tile_io *io, xg_cpu_tile *tile, char *buffer, const sliced *operand,
                        const region *r)
{
    const tiling *t = io->tiling;
    if (tile->accumulates) {
        io->in_place = xg_cpu_load_tile(io, &tile->out, buffer, operand, r);
        return;
    }
    int width = operand->starts.width;
    io->in_place =
        (!io->nontemporal || has_columns_in_place(t)) && find_in_place(&tile->out, t, operand, r);
    if (io->in_place && io->nontemporal)
        write_by_steps(io, tile, width);
    if (!io->in_place)
        find_in_buffer(&tile->out, t, buffer, operand, r);
    io->memory = io->nontemporal && t->geometry == LONG_ROWS ? gapless_rows(operand, r) : NULL;
    if (io->memory && r->slices * r->length * width > LINE_BYTES) {
        int64_t head = bytes_to_line(io->memory);
        io->pending = (pending_results){buffer + head, io->memory + head};
        tile->pending = &io->pending;
    }
}

/* Stores what the kernel left of the `bytes` in `buffer`: those before the first whole cache line, and
 * those that are still pending. */
static void store_ends(tile_io *io, const char *buffer, int64_t bytes)
{
    const xg_cpu_kernels *kernels = io->tiling->kernels;
    xg_cpu_nontemporal_write(kernels, &io->nontemporal_writer, io->memory, buffer,
                             bytes_to_line(io->memory));
    xg_cpu_nontemporal_write(kernels, &io->nontemporal_writer, io->pending.to, io->pending.from,
                             buffer + bytes - io->pending.from);
}

void xg_cpu_close_output(tile_io *io, const xg_cpu_tile *tile, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (tile->pending) {
        store_ends(io, tile->out.data, r->slices * r->length * operand->starts.width);
    } else if (t->geometry == SHORT_ROWS) {
        char *rows = io->nontemporal ? NULL : gapless_rows(operand, r);
        t->kernels->slices[operand->dtype]->lanes_to_rows(rows ? rows : io->rows, tile->out.data, r->length,
                                                          r->strips);
        if (!rows)
            transfer(io, operand, r, block_of(t, io->rows, operand, r), false);
    } else if (!io->in_place) {
        transfer(io, operand, r, block_of(t, tile->out.data, operand, r), false);
    }
}
