/* A tile comes in by up to three steps, each skipped if it would change nothing: it is collected into a
 * dense block, widened to float32, and transposed. It goes out by the same steps in reverse. */
#include "backends/cpu/tiling.h"

#include "backends/cpu/matrix.h"

enum {
    SHORTEST_LONG_ROW = 48, /* from here on, combining lanes costs less than transposing */
    FEWEST_COLUMNS = 4,
    ROW_TILE_BYTES = 4096,
    COLUMN_SEGMENT = 128 /* enough to keep the summaries under a sixteenth of the data */
};

static geometry geometry_of(const tiling *t, const xg_call *call, int axis)
{
    if (axis < call->rank - 1 && call->extents[call->rank - 1] >= FEWEST_COLUMNS)
        return COLUMNS;
    bool is_long = t->length >= SHORTEST_LONG_ROW || (t->length >= t->lanes && t->slices < t->lanes);
    return is_long ? LONG_ROWS : SHORT_ROWS;
}

void xg_cpu_plan_tiles(tiling *t, const xg_cpu *cpu, const xg_call *call, int axis, int64_t slices)
{
    t->kernels = cpu->kernels;
    t->dtype = call->dtype;
    t->real_dtype = sum_dtype_of(t->dtype);
    t->width = width_of(t->dtype);
    t->real_width = width_of(t->real_dtype);
    t->lanes = (int)elements_in(cpu->kernels->vector_bytes, t->real_width);
    t->slices = slices;
    t->length = call->extents[axis];
    t->geometry = geometry_of(t, call, axis);

    int64_t capacity = elements_in(TILE_BYTES, t->real_width);
    int64_t wanted = t->geometry == COLUMNS ? capacity : elements_in(ROW_TILE_BYTES, t->real_width);
    if (t->geometry == LONG_ROWS) {
        t->segment_length = smaller(t->length, capacity);
        t->segments = (t->length - t->lanes) / t->segment_length + 1;
        t->panel_slices = larger(1, wanted / t->segment_length);
    } else {
        int64_t all_lanes = (slices + t->lanes - 1) & -t->lanes;
        t->segment_length = smaller(t->length, larger(COLUMN_SEGMENT, capacity / all_lanes));
        t->segments = divide_up(t->length, t->segment_length);
        t->panel_slices = larger(t->lanes, wanted / t->segment_length & -t->lanes);
    }
    t->panel_slices = smaller(t->panel_slices, MOST_PANEL_SLICES);
    t->panels = divide_up(slices, t->panel_slices);
}

/* A buffer as a matrix with a row for each slice. */
static matrix by_slices(const char *data, const region *r, int width)
{
    return (matrix){(char *)data, r->length * width, width};
}

static matrix by_positions(const char *data, const region *r, int width)
{
    return (matrix){(char *)data, width, r->lanes * width};
}

/* The dense block is in the order of the operand's memory. */
static matrix block_matrix(const tiling *t, const char *data, const region *r)
{
    return t->geometry == COLUMNS ? by_positions(data, r, t->width) : by_slices(data, r, t->width);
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

/* The operand's memory, if it is that block already; else NULL. */
static char *block_in_place(const tiling *t, const sliced *operand, const region *r)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    matrix memory = memory_matrix(operand, r, &start), block = block_matrix(t, NULL, r);
    bool same = r->slices <= start.left && block_elements(t, r) == r->slices * r->length &&
                (r->slices == 1 || memory.row_step == block.row_step) &&
                (r->length == 1 || memory.step == block.step);
    return same ? memory.data : NULL;
}

static void stream_matrix(const tiling *t, matrix to, matrix from, int64_t rows, int64_t columns,
                          line_stream *stream)
{
    if (to.step == t->width && from.step == t->width) {
        for (int64_t i = 0; i < rows; i++)
            xg_cpu_stream(t->kernels, stream, to.data + i * to.row_step, from.data + i * from.row_step,
                          columns * t->width);
    } else if (to.row_step == t->width && from.row_step == t->width) {
        for (int64_t i = 0; i < columns; i++)
            xg_cpu_stream(t->kernels, stream, to.data + i * to.step, from.data + i * from.step,
                          rows * t->width);
    } else {
        xg_cpu_move_matrix(to, from, rows, columns, t->width);
    }
}

static void transfer(const tiling *t, const sliced *operand, const region *r, const char *data,
                     bool to_block, line_stream *stream)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    matrix block = block_matrix(t, data, r);
    for (int64_t left = r->slices, run; left > 0; left -= run) {
        run = smaller(left, start.left);
        matrix memory = memory_matrix(operand, r, &start);
        if (stream)
            stream_matrix(t, memory, block, run, r->length, stream);
        else
            xg_cpu_move_matrix(to_block ? block : memory, to_block ? memory : block, run, r->length,
                               t->width);
        block.data += run * block.row_step;
        cursor_skip(&start, run);
    }
}

const char *xg_cpu_load_tile(const tiling *t, const sliced *operand, const region *r, tile_buffer *buffer,
                             tile_buffer spare[2])
{
    bool widens = t->dtype != t->real_dtype, transposes = t->geometry == SHORT_ROWS;
    /* Lanes without a slice get zeros, so that stale data can't send a kernel down a slow path. */
    bool pads = r->lanes > r->slices;
    const char *tile = block_in_place(t, operand, r);
    if (!tile) {
        char *block = widens || transposes ? spare[0].bytes : buffer->bytes;
        if (pads && !transposes)
            memset(block, 0, (size_t)(r->lanes * r->length * t->width));
        transfer(t, operand, r, block, true, NULL);
        tile = block;
    }
    if (widens) {
        char *wide = transposes ? spare[1].bytes : buffer->bytes;
        t->kernels->widen(wide, tile, block_elements(t, r), t->dtype);
        tile = wide;
    }
    if (transposes) {
        if (pads)
            memset(buffer->bytes, 0, (size_t)(r->lanes * r->length * t->real_width));
        xg_cpu_move_matrix(by_positions(buffer->bytes, r, t->real_width), by_slices(tile, r, t->real_width),
                           r->slices, r->length, t->real_width);
        tile = buffer->bytes;
    }
    return tile;
}

char *xg_cpu_tile_in_place(const tiling *t, const sliced *operand, const region *r)
{
    return t->dtype == t->real_dtype && t->geometry != SHORT_ROWS ? block_in_place(t, operand, r) : NULL;
}

void xg_cpu_store_tile(const tiling *t, const sliced *operand, const region *r, const char *tile,
                       tile_buffer spare[2], line_stream *stream)
{
    bool narrows = t->dtype != t->real_dtype;
    char *memory = block_in_place(t, operand, r), *final = stream ? NULL : memory;
    if (t->geometry == SHORT_ROWS) {
        char *rows = final && !narrows ? final : spare[1].bytes;
        xg_cpu_move_matrix(by_slices(rows, r, t->real_width), by_positions(tile, r, t->real_width),
                           r->slices, r->length, t->real_width);
        tile = rows;
    }
    if (narrows) {
        char *block = final ? final : spare[0].bytes;
        t->kernels->narrow(block, tile, block_elements(t, r), t->dtype);
        tile = block;
    }
    if (memory && stream)
        xg_cpu_stream(t->kernels, stream, memory, tile, block_elements(t, r) * t->width);
    else if (tile != memory)
        transfer(t, operand, r, tile, false, stream);
}

lookahead xg_cpu_look_ahead(const tiling *t, const sliced *operand, const region *r, const region *next)
{
    cursor start;
    cursor_start(&start, &operand->starts, next->first_slice);
    matrix memory = memory_matrix(operand, next, &start);
    uintptr_t address = (uintptr_t)memory.data, lanes = (uintptr_t)t->lanes;
    uintptr_t row_step = (uintptr_t)memory.row_step, step = (uintptr_t)memory.step;
    (void)r;
    if (t->geometry == COLUMNS)
        return (lookahead){address, lanes * row_step, step};
    return (lookahead){address, t->geometry == LONG_ROWS ? row_step : lanes * row_step, lanes * step};
}
