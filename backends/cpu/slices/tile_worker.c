#include "backends/cpu/slices/tile_worker.h"

#include "backends/cpu/strided/convert.h"

#include <math.h>

void xg_cpu_start_worker(tile_worker *w, const slice_call *work, int worker)
{
    const tiling *t = &work->tiling;
    w->work = work;
    w->scratch = work->scratch ? work->scratch + worker * t->scratch_bytes : w->stack_scratch;
    w->prefetches_tile = false;
    w->panels_ahead = 1, w->segments_ahead = 0;
    w->io.tiling = t;
    w->io.nontemporal = work->nontemporal;
    nontemporal_start(&w->io.nontemporal_writer);
}

void xg_cpu_finish_worker(tile_worker *w)
{
    if (w->io.nontemporal)
        xg_cpu_nontemporal_finish(w->work->tiling.kernels, &w->io.nontemporal_writer);
}

/* Returns the tile of columns to prefetch. After the last panel comes the first, of the next segment. */
static region columns_ahead(const tile_worker *w, int64_t panel, int64_t segment)
{
    const tiling *t = &w->work->tiling;
    panel += w->panels_ahead;
    segment = min(max(segment + w->segments_ahead + (panel == t->panels), 0), t->segments - 1);
    return region_of(t, panel % t->panels, segment);
}

/* Returns the bytes from an element of a long row to the one to prefetch with it. */
static int64_t row_bytes_ahead(const tile_worker *w, const sliced *operand)
{
    const tiling *t = &w->work->tiling;
    int64_t row_step = operand->starts.steps[0];
    if (w->prefetches_tile)
        return w->panels_ahead * t->panel_slices * row_step +
               w->segments_ahead * t->segment_length * operand->step;
    return t->segments > 1 ? BYTES_AHEAD : divide_up(BYTES_AHEAD, t->length * operand->step) * row_step;
}

static char *origin_of(const sliced *operand, const region *r)
{
    cursor start;
    return locate_region(operand, r, &start).data;
}

/* The transpose of short rows prefetches only a little way on, and memory would then be idle until the next
 * tile. So the kernel prefetches later rows as it goes through the last input's buffer. */
static void prefetch_later_rows(xg_cpu_tile *tile, const slice_call *work, const region *r)
{
    int last = work->inputs - 1;
    uintptr_t later_rows = (uintptr_t)origin_of(&work->in[last], r) + (uintptr_t)2 * BYTES_AHEAD;
    tile->ahead[last] = (int64_t)(later_rows - (uintptr_t)tile->in[last].data);
}

static void load_elements(tile_worker *w, xg_cpu_tile *tile, const region *r, int64_t panel, tile_pass pass)
{
    const slice_call *work = w->work;
    const tiling *t = &work->tiling;
    region next = t->geometry == COLUMNS ? columns_ahead(w, panel, tile->segment) : *r;
    for (int i = 0; i < MAX_ELEMENT_INPUTS; i++) {
        const sliced *operand = &work->in[i];
        tile->ahead[i] = 0;
        /* A kernel steps through the addresses of all inputs, so one that it won't read needs an address.
         */
        if (i >= work->inputs || work->op->skips[pass] >> i & 1)
            tile->in[i] = (matrix){w->scratch, 0, 0};
        else if (xg_cpu_load_tile(&w->io, &tile->in[i], w->scratch + i * t->buffer_bytes, operand, r))
            tile->ahead[i] =
                tile->inner ? row_bytes_ahead(w, operand) : origin_of(operand, &next) - tile->in[i].data;
        else if (tile->inner && operand->dtype != t->dtype && operand->step == operand->starts.width)
            tile->ahead[i] = (int64_t)((uintptr_t)origin_of(operand, r) - (uintptr_t)tile->in[i].data) +
                             row_bytes_ahead(w, operand);
    }
    tile->mask.data = NULL;
    if (work->mask.starts.data)
        xg_cpu_load_mask(&w->io, &tile->mask, w->scratch + t->buffers * t->buffer_bytes, &work->mask, r);
    if (t->geometry == SHORT_ROWS && work->is_large)
        prefetch_later_rows(tile, work, r);
}

/* Reads the value of `operand` for each slice of `r` into `array`, as `dtype`. */
static void read_per_slice(tile_worker *w, const sliced *operand, const region *r, void *array,
                           xg_dtype dtype)
{
    cursor c;
    cursor_start(&c, &operand->starts, r->first_slice);
    const char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.rows;
    if (block == w->io.rows)
        xg_cpu_cursor_read(&c, w->io.rows, r->slices);
    xg_cpu_convert(w->work->tiling.kernels, array, dtype, block, operand->dtype, r->slices);
}

/* Fills `array` with the value of `operand` for each slice of `r`, in compute_t and padded with zeros to
 * the region's lanes. Returns `array`, or NULL if the operand is absent. */
static const char *load_per_slice(tile_worker *w, const sliced *operand, const region *r, char *array)
{
    if (!operand->starts.data)
        return NULL;
    const tiling *t = &w->work->tiling;
    read_per_slice(w, operand, r, array, t->compute_dtype);
    /* A kernel rounds to bfloat16 in a way that could turn another NaN of float32 into a number. */
    for (int64_t i = 0; t->dtype == XG_BFLOAT16 && operand->dtype == XG_FLOAT32 && i < r->slices; i++)
        if (isnan(((float *)array)[i]))
            ((float *)array)[i] = NAN;
    if (r->lanes > r->slices)
        memset(array + r->slices * t->compute_width, 0,
               (size_t)((r->lanes - r->slices) * t->compute_width));
    return array;
}

/* Returns the index of each slice of `r`, padded likewise, or NULL if the call has none. */
static const int64_t *load_indices(tile_worker *w, const region *r)
{
    const sliced *operand = &w->work->indices;
    if (!operand->dtype)
        return NULL;
    if (operand->starts.data) {
        read_per_slice(w, operand, r, w->indices, XG_INT64);
    } else {
        cursor c;
        cursor_start(&c, &operand->starts, r->first_slice);
        for (int64_t i = 0; i < r->slices; i++, cursor_skip(&c, 1))
            w->indices[i] = elements_in(c.offset, operand->starts.width);
    }
    memset(w->indices + r->slices, 0, (size_t)(r->lanes - r->slices) * sizeof *w->indices);
    return w->indices;
}

static void store_per_slice(tile_worker *w, const sliced *operand, const region *r, const char *array)
{
    const tiling *t = &w->work->tiling;
    cursor c;
    cursor_start(&c, &operand->starts, r->first_slice);
    char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.rows;
    xg_cpu_convert(t->kernels, block, operand->dtype, array, t->compute_dtype, r->slices);
    if (block == w->io.rows)
        xg_cpu_cursor_write(&c, block, r->slices);
}

/* Sets the fields of `tile` that an op's combine function may read. */
static void describe_tile(xg_cpu_tile *tile, const slice_call *work, const region *r, char *partials)
{
    tile->call = work->call;
    tile->inner = work->tiling.geometry == LONG_ROWS;
    tile->is_transposed = work->tiling.geometry == SHORT_ROWS;
    tile->strips = r->strips;
    tile->length = r->length;
    tile->lanes = r->lanes;
    tile->segments = work->tiling.segments;
    tile->partials = partials;
}

void xg_cpu_run_tile(tile_worker *w, int64_t panel, int64_t segment, tile_pass pass)
{
    const slice_call *work = w->work;
    const tiling *t = &work->tiling;
    region r = region_of(t, panel, segment);
    xg_cpu_tile tile;
    describe_tile(&tile, work, &r, w->partials);
    tile.segment = segment;
    tile.start = r.start;
    tile.constant = work->constant;
    tile.scratch = w->scratch + t->buffers * t->buffer_bytes + t->mask_bytes;
    tile.indices = load_indices(w, &r);
    load_elements(w, &tile, &r, panel, pass);
    for (int i = 0; i < work->slice_inputs; i++)
        tile.slice_in[i] = load_per_slice(w, &work->slice_in[i], &r, w->slice_in[i]);

    bool has_results = pass != REDUCE && pass != REDUCE_BACK;
    bool stores_elements = has_results && has_element_output(work);
    tile.out = (matrix){w->scratch, 0, 0};
    tile.slice_out = work->slice_out.starts.data ? w->slice_out : NULL;
    tile.accumulates = work->accumulates;
    tile.pending = NULL;
    tile.step_target.data = NULL;
    if (stores_elements)
        xg_cpu_open_output(&w->io, &tile, w->scratch + (t->buffers - 1) * t->buffer_bytes, &work->out, &r);
    work->op->run(&tile, pass);
    if (stores_elements)
        xg_cpu_close_output(&w->io, &tile, &work->out, &r);
    if (tile.slice_out && has_results && segment == 0)
        store_per_slice(w, &work->slice_out, &r, w->slice_out);
}

void xg_cpu_combine_panel(const slice_call *work, int64_t panel, char *partials, tile_pass pass,
                          int64_t first, int64_t end)
{
    region r = region_of(&work->tiling, panel, 0);
    xg_cpu_tile tile;
    describe_tile(&tile, work, &r, partials);
    work->op->combine(&tile, pass, first, end);
}
