#include "backends/cpu/slices/tile_worker.h"

#include "backends/cpu/strided/convert.h"

static int64_t bytes_ahead_in_memory(const tiling *t, const sliced *operand)
{
    int64_t row_bytes = t->length * t->width;
    return t->segments > 1 ? BYTES_AHEAD : divide_up(BYTES_AHEAD, row_bytes) * operand->starts.steps[0];
}

void xg_cpu_start_worker(worker *w, const tiled_call *work, int runner)
{
    const tiling *t = &work->tiling;
    w->work = work;
    w->arena = work->arenas ? work->arenas + runner * t->arena_bytes : w->small_arena;
    for (int i = 0; i < work->inputs; i++)
        w->ahead[i] = bytes_ahead_in_memory(t, &work->in[i]);
    w->panels_ahead = 1, w->segments_ahead = 0;
    w->io.tiling = t;
    w->io.streams = work->streams;
    stream_start(&w->io.stream);
}

void xg_cpu_finish_worker(worker *w)
{
    if (w->io.streams)
        xg_cpu_finish_stream(w->work->tiling.kernels, &w->io.stream);
}

void xg_cpu_look_ahead(worker *w, int64_t panels, int64_t segments)
{
    const tiling *t = &w->work->tiling;
    w->panels_ahead = panels, w->segments_ahead = segments;
    for (int i = 0; i < w->work->inputs; i++) {
        const sliced *operand = &w->work->in[i];
        w->ahead[i] = panels * t->panel_slices * operand->starts.steps[0] +
                      segments * t->segment_length * operand->step;
    }
}

static char *origin_of(const sliced *operand, const region *r)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    return cursor_address(&start) + r->start * operand->step;
}

/* Panels of columns are not evenly spaced. After the last comes the first, of the next segment. */
static void aim_at_columns(worker *w, const region *own, int64_t panel, int64_t segment)
{
    const tiling *t = &w->work->tiling;
    panel += w->panels_ahead;
    segment = smaller(larger(segment + w->segments_ahead + (panel == t->panels), 0), t->segments - 1);
    region next = region_of(t, panel % t->panels, segment);
    for (int i = 0; i < w->work->inputs; i++)
        w->ahead[i] = origin_of(&w->work->in[i], &next) - origin_of(&w->work->in[i], own);
}

static void load_for_slices(worker *w, const layout *l, const region *r, char *array)
{
    const tiling *t = &w->work->tiling;
    cursor c;
    cursor_start(&c, l, r->first_slice);
    const char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.rows;
    if (block == w->io.rows)
        xg_cpu_collect(&c, w->io.rows, r->slices);
    xg_cpu_convert(t->kernels, array, t->real_dtype, block, t->dtype, r->slices);
    if (r->lanes > r->slices)
        memset(array + r->slices * t->real_width, 0, (size_t)((r->lanes - r->slices) * t->real_width));
}

static void store_norms(worker *w, const region *r)
{
    const tiling *t = &w->work->tiling;
    cursor c;
    cursor_start(&c, &w->work->norms, r->first_slice);
    char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.rows;
    xg_cpu_convert(t->kernels, block, t->dtype, w->norms, t->real_dtype, r->slices);
    if (block == w->io.rows)
        xg_cpu_distribute(&c, block, r->slices);
}

static void describe_tile(xg_cpu_tile *tile, const tiled_call *work, const region *r, char *summaries)
{
    tile->lengthwise = work->tiling.geometry == LONG_ROWS;
    tile->is_transposed = work->tiling.geometry == SHORT_ROWS;
    tile->sequences = r->sequences;
    tile->length = r->length;
    tile->lanes = r->lanes;
    tile->summaries = summaries;
    tile->segments = work->tiling.segments;
    tile->p = work->call->p;
    tile->exclusive = work->call->flags & XG_SCAN_EXCLUSIVE;
}

/* Transposing asks for its own rows, and memory would then be idle until the next tile. So the kernel, as
 * it goes through the last input's buffer, prefetches rows that are further on. */
static void aim_past_buffer(xg_cpu_tile *tile, const tiled_call *work, const region *r)
{
    int last = work->inputs - 1;
    uintptr_t later_rows = (uintptr_t)origin_of(&work->in[last], r) + (uintptr_t)2 * BYTES_AHEAD;
    tile->ahead[last] = (int64_t)(later_rows - (uintptr_t)tile->in[last].data);
}

static void load_inputs(worker *w, xg_cpu_tile *tile, const region *r, tile_pass pass)
{
    const tiled_call *work = w->work;
    const tiling *t = &work->tiling;
    for (int i = 0; i < 2; i++) {
        tile->ahead[i] = 0;
        if (i >= inputs_read(work, pass))
            tile->in[i] = (matrix){w->arena, 0, 0};
        else if (xg_cpu_load_tile(&w->io, &tile->in[i], w->arena + i * t->buffer_bytes, &work->in[i], r))
            tile->ahead[i] = w->ahead[i];
    }
    if (t->geometry == SHORT_ROWS && work->is_large)
        aim_past_buffer(tile, work, r);
    tile->weights = w->weights;
    tile->norms = work->norms.data ? w->norms : NULL;
    if (work->weights.data)
        load_for_slices(w, &work->weights, r, w->weights);
    if (work->weights.data && work->norms.data)
        load_for_slices(w, &work->norms, r, w->norms);
}

void xg_cpu_run_tile(worker *w, int64_t panel, int64_t segment, tile_pass pass)
{
    const tiled_call *work = w->work;
    const tiling *t = &work->tiling;
    region r = region_of(t, panel, segment);
    xg_cpu_tile tile;
    describe_tile(&tile, work, &r, w->summaries);
    tile.segment = segment;
    tile.spare = w->arena + work->inputs * t->buffer_bytes;
    if (t->geometry == COLUMNS)
        aim_at_columns(w, &r, panel, segment);
    load_inputs(w, &tile, &r, pass);

    bool is_last = pass != SUMMARIZE && pass != SUMMARIZE_BACK, stores = is_last && work->out.starts.data;
    tile.out = (matrix){w->arena, 0, 0};
    tile.unsent = NULL;
    tile.streamed.data = NULL;
    if (stores)
        xg_cpu_open_output(&w->io, &tile, w->arena + (work->inputs - 1) * t->buffer_bytes, &work->out, &r);
    work->op->run(&tile, pass);
    if (stores)
        xg_cpu_close_output(&w->io, &tile, &work->out, &r);
    else if (is_last)
        store_norms(w, &r);
}

void xg_cpu_join_panel(const tiled_call *work, int64_t panel, char *summaries, tile_pass pass,
                       int64_t first, int64_t end)
{
    region r = region_of(&work->tiling, panel, 0);
    xg_cpu_tile tile;
    describe_tile(&tile, work, &r, summaries);
    work->op->join(&tile, pass, first, end);
}
