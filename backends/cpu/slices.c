/* softmax, logcumsumexp, p_norm and their gradients: the order in which tiles meet their kernel.
 *
 * Slices that fit in a tile take one pass. Longer ones are summarized a segment at a time, the summaries
 * are joined, and a last pass writes the results. The tiles depend only on the shape, so the bits are the
 * same whether a thread does all of a panel or the threads share each pass. */
#include "backends/cpu/tile_io.h"

#include <math.h>

/* Columns are read along many rows at once, so a few lines of each are enough. */
enum { COLUMN_BYTES_AHEAD = 256 };

typedef struct slices_job {
    tiling tiling;
    const xg_cpu_tile_op *op;
    const xg_call *call;
    sliced in[2], out;
    layout norms, weights;
    int inputs;
    bool streams;
    bool by_panels; /* one thread takes every pass over a panel */

    tile_pass last_summary;
    tile_pass pass; /* while the threads share one */
    int64_t tiles_in_chunk, rows_ahead;
    char *arenas;          /* one for each runner, unless they fit on the stack */
    char *summaries;       /* for each panel, or for each runner */
    int64_t summary_bytes; /* of a panel */
} slices_job;

typedef struct worker {
    const slices_job *job;
    char *arena;
    tile_io io;
    _Alignas(LINE_BYTES) char norms[MOST_PANEL_SLICES * sizeof(double)];
    _Alignas(LINE_BYTES) char weights[MOST_PANEL_SLICES * sizeof(double)];
    _Alignas(LINE_BYTES) char small_arena[SMALL_ARENA_BYTES];
} worker;

static void worker_start(worker *w, const slices_job *job, int runner)
{
    w->job = job;
    w->arena = job->arenas ? job->arenas + runner * job->tiling.arena_bytes : w->small_arena;
    w->io.tiling = &job->tiling;
    w->io.streams = job->streams;
    stream_start(&w->io.stream);
}

static void worker_finish(worker *w)
{
    if (w->io.streams)
        xg_cpu_finish_stream(w->job->tiling.kernels, &w->io.stream);
}

static void load_for_slices(worker *w, const layout *l, const region *r, char *array)
{
    const tiling *t = &w->job->tiling;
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
    const tiling *t = &w->job->tiling;
    cursor c;
    cursor_start(&c, &w->job->norms, r->first_slice);
    char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.rows;
    xg_cpu_convert(t->kernels, block, t->dtype, w->norms, t->real_dtype, r->slices);
    if (block == w->io.rows)
        xg_cpu_distribute(&c, block, r->slices);
}

static void describe_tile(xg_cpu_tile *tile, const slices_job *job, const region *r, char *summaries)
{
    tile->lengthwise = job->tiling.geometry == LONG_ROWS;
    tile->sequences = r->sequences;
    tile->length = r->length;
    tile->summaries = summaries;
    tile->segments = job->tiling.segments;
    tile->p = job->call->p;
    tile->exclusive = job->call->flags & XG_SCAN_EXCLUSIVE;
}

static int inputs_read(const slices_job *job, tile_pass pass)
{
    if (pass == FINISH && job->call->op == XG_OP_P_NORM)
        return 0;
    return pass == SUMMARIZE && job->call->op == XG_OP_LOGCUMSUMEXP_GRAD ? 1 : job->inputs;
}

/* How far a kernel that works on an operand's own memory should prefetch. */
static int64_t bytes_ahead(const slices_job *job, const sliced *operand, tile_pass pass)
{
    const tiling *t = &job->tiling;
    if (t->geometry == COLUMNS)
        return t->panel_slices < operand->starts.extents[0] ? COLUMN_BYTES_AHEAD
                                                            : t->segment_length * operand->step;
    int64_t row_bytes = t->length * t->width, row_step = operand->starts.steps[0];
    if (t->segments > 1)
        return pass == FINISH && job->by_panels && row_bytes <= CHUNK_BYTES ? row_step : BYTES_AHEAD;
    return job->rows_ahead * row_step;
}

static void load_inputs(worker *w, xg_cpu_tile *tile, const region *r, tile_pass pass)
{
    const slices_job *job = w->job;
    const tiling *t = &job->tiling;
    for (int i = 0; i < 2; i++) {
        tile->ahead[i] = 0;
        if (i >= inputs_read(job, pass))
            tile->in[i] = (matrix){w->arena, 0, 0};
        else if (xg_cpu_load_tile(&w->io, &tile->in[i], w->arena + i * t->buffer_bytes, &job->in[i], r))
            tile->ahead[i] = bytes_ahead(job, &job->in[i], pass);
    }
    tile->weights = w->weights;
    tile->norms = job->norms.data ? w->norms : NULL;
    if (job->weights.data)
        load_for_slices(w, &job->weights, r, w->weights);
    if (job->weights.data && job->norms.data)
        load_for_slices(w, &job->norms, r, w->norms);
}

static void run_tile(worker *w, int64_t panel, int64_t segment, tile_pass pass, char *summaries)
{
    const slices_job *job = w->job;
    const tiling *t = &job->tiling;
    region r = region_of(t, panel, segment);
    xg_cpu_tile tile;
    describe_tile(&tile, job, &r, summaries);
    tile.segment = segment;
    tile.spare = w->arena + job->inputs * t->buffer_bytes;
    load_inputs(w, &tile, &r, pass);

    bool is_last = pass == WHOLE || pass == FINISH, stores = is_last && job->out.starts.data;
    tile.out = (matrix){w->arena, 0, 0};
    tile.unsent = NULL;
    if (stores)
        xg_cpu_open_output(&w->io, &tile, w->arena + (job->inputs - 1) * t->buffer_bytes, &job->out, &r);
    job->op->run(&tile, pass);
    if (stores)
        xg_cpu_close_output(&w->io, &tile, &job->out, &r);
    else if (is_last)
        store_norms(w, &r);
}

static void join_panel(const slices_job *job, int64_t panel, tile_pass pass, char *summaries)
{
    region r = region_of(&job->tiling, panel, 0);
    xg_cpu_tile tile;
    describe_tile(&tile, job, &r, summaries);
    job->op->join(&tile, pass);
}

/* p_norm has one result for all of a slice's segments. */
static int64_t segments_in_pass(const slices_job *job, tile_pass pass)
{
    return inputs_read(job, pass) == 0 ? 1 : job->tiling.segments;
}

static char *summaries_at(const slices_job *job, int64_t index)
{
    return job->summaries ? job->summaries + index * job->summary_bytes : NULL;
}

/* One pass over some tiles, in the order of memory. */
static void pass_chunk(void *argument, int64_t chunk, int runner)
{
    const slices_job *job = argument;
    worker w;
    worker_start(&w, job, runner);
    bool columns = job->tiling.geometry == COLUMNS;
    int64_t segments = segments_in_pass(job, job->pass), across = columns ? job->tiling.panels : segments;
    int64_t first = chunk * job->tiles_in_chunk, outer = first / across, inner = first % across;
    for (int64_t left = smaller(job->tiles_in_chunk, job->tiling.panels * segments - first); left > 0;
         left--) {
        int64_t panel = columns ? inner : outer;
        run_tile(&w, panel, columns ? outer : inner, job->pass, summaries_at(job, panel));
        if (++inner == across)
            outer++, inner = 0;
    }
    worker_finish(&w);
}

static void join_chunk(void *argument, int64_t panel, int runner)
{
    (void)runner;
    join_panel(argument, panel, ((const slices_job *)argument)->pass, summaries_at(argument, panel));
}

static void share_pass(const xg_cpu *cpu, slices_job *job, tile_pass pass)
{
    job->pass = pass;
    run_chunks(cpu, divide_up(job->tiling.panels * segments_in_pass(job, pass), job->tiles_in_chunk),
               pass_chunk, job);
    if (pass == SUMMARIZE || pass == SUMMARIZE_BACK)
        run_chunks(cpu, job->tiling.panels, join_chunk, job);
}

static int64_t panels_in_chunk(const slices_job *job)
{
    return divide_up(job->tiles_in_chunk, job->tiling.segments);
}

/* Every pass over some panels, so that later passes find their input in the cache. */
static void panels_chunk(void *argument, int64_t chunk, int runner)
{
    const slices_job *job = argument;
    worker w;
    worker_start(&w, job, runner);
    char *summaries = summaries_at(job, runner);
    int64_t first = chunk * panels_in_chunk(job),
            end = smaller(first + panels_in_chunk(job), job->tiling.panels);
    for (int64_t panel = first; panel < end; panel++) {
        for (tile_pass pass = SUMMARIZE; pass <= job->last_summary; pass++) {
            for (int64_t segment = 0; segment < job->tiling.segments; segment++)
                run_tile(&w, panel, segment, pass, summaries);
            join_panel(job, panel, pass, summaries);
        }
        for (int64_t segment = 0; segment < segments_in_pass(job, FINISH); segment++)
            run_tile(&w, panel, segment, FINISH, summaries);
    }
    worker_finish(&w);
}

static xg_status get_scratch(const xg_call *call, int64_t bytes, char **memory)
{
    void *data = NULL;
    xg_status status = call->scratch(call, (uint64_t)bytes, &data);
    *memory = data;
    return status;
}

static xg_status run_passes(const xg_cpu *cpu, slices_job *job)
{
    const tiling *t = &job->tiling;
    int64_t chunks = divide_up(t->panels, panels_in_chunk(job));
    bool stays_in_cache = t->geometry != COLUMNS || t->panel_slices * t->length * t->width <= CHUNK_BYTES;
    job->by_panels = stays_in_cache && (cpu->threads == 1 || chunks >= INT64_C(4) * cpu->threads);
    job->summary_bytes = t->segments * t->panel_slices * SUMMARY_ELEMENTS * t->real_width;
    xg_status status =
        get_scratch(job->call, (job->by_panels ? runners_for(cpu, chunks) : t->panels) * job->summary_bytes,
                    &job->summaries);
    if (status != XG_OK)
        return status;
    if (job->by_panels) {
        run_chunks(cpu, chunks, panels_chunk, job);
        return XG_OK;
    }
    for (tile_pass pass = SUMMARIZE; pass <= job->last_summary; pass++)
        share_pass(cpu, job, pass);
    share_pass(cpu, job, FINISH);
    return XG_OK;
}

/* WHOLE if the op needs no summary. */
static tile_pass last_summary_of(const xg_call *call)
{
    if (call->op == XG_OP_P_NORM_GRAD && !isinf(call->p) &&
        (call->operands[1].data || call->p == 0 || call->p == 1))
        return WHOLE;
    return call->op == XG_OP_LOGCUMSUMEXP_GRAD ? SUMMARIZE_BACK : SUMMARIZE;
}

static void slice_operand(sliced *s, const xg_call *call, const xg_operand *operand,
                          const axis_order *others)
{
    int axis = __builtin_ctz(call->along);
    layout_of_operand(&s->starts, call, operand, others);
    s->step = operand->strides[axis] * operand->width;
    if (call->flags & XG_SCAN_REVERSE) {
        s->starts.data += (call->extents[axis] - 1) * s->step;
        s->step = -s->step;
    }
}

static void lay_out_operands(slices_job *job, const xg_call *call, const axis_order *others)
{
    const xg_operand *operand = call->operands;
    job->inputs = call->op == XG_OP_SOFTMAX_GRAD || call->op == XG_OP_LOGCUMSUMEXP_GRAD ? 2 : 1;
    job->norms.data = job->weights.data = job->out.starts.data = NULL;
    for (int i = 0; i < job->inputs; i++)
        slice_operand(&job->in[i], call, operand++, others);
    if (call->op == XG_OP_P_NORM || call->op == XG_OP_P_NORM_GRAD)
        layout_of_operand(&job->norms, call, operand++, others);
    if (call->op == XG_OP_P_NORM_GRAD)
        layout_of_operand(&job->weights, call, operand++, others);
    if (call->op != XG_OP_P_NORM)
        slice_operand(&job->out, call, operand, others);
}

static bool has_dense_rows(const sliced *operand)
{
    return operand->step == operand->starts.width && operand->starts.rank == 1;
}

xg_status xg_cpu_slices(const xg_cpu *cpu, const xg_call *call)
{
    slices_job job;
    tiling *t = &job.tiling;
    axis_order others = {0};
    int64_t slices = append_axes(&others, call, all_axes(call) & ~call->along);
    lay_out_operands(&job, call, &others);
    job.call = call;
    job.op = &cpu->kernels->tiles[call->dtype]->ops[call->op - XG_OP_SOFTMAX];
    job.by_panels = false;
    job.last_summary = last_summary_of(call);
    int64_t length = call->extents[__builtin_ctz(call->along)];
    job.streams = job.out.starts.data && job.out.starts.data != job.in[job.inputs - 1].starts.data &&
                  slices * length >= elements_in(cpu->large_bytes, width_of(call->dtype));
    xg_cpu_plan_tiles(t, cpu, call, slices,
                      (tile_use){.inputs = job.inputs,
                                 .spare_sequences = job.op->spare_sequences,
                                 .summarizes = job.last_summary != WHOLE,
                                 .revisits = job.last_summary != WHOLE && call->op != XG_OP_P_NORM,
                                 .streams = job.streams,
                                 .dense_rows = has_dense_rows(&job.in[0]) &&
                                               has_dense_rows(&job.in[job.inputs - 1]) &&
                                               (!job.out.starts.data || has_dense_rows(&job.out))});
    if (t->geometry == SHORT_ROWS) /* which are widened as they are transposed */
        job.op = &cpu->kernels->tiles[t->real_dtype]->ops[call->op - XG_OP_SOFTMAX];

    int64_t tiles = t->panels * t->segments;
    job.tiles_in_chunk = divide_up(CHUNK_BYTES, t->panel_slices * t->segment_length * t->real_width);
    job.rows_ahead = divide_up(BYTES_AHEAD, length * t->width);
    job.arenas = job.summaries = NULL;
    if (t->arena_bytes > SMALL_ARENA_BYTES) {
        xg_status status = get_scratch(call, runners_for(cpu, tiles) * t->arena_bytes, &job.arenas);
        if (status != XG_OK)
            return status;
    }
    if (t->segments > 1 && job.last_summary != WHOLE)
        return run_passes(cpu, &job);
    share_pass(cpu, &job, WHOLE);
    return XG_OK;
}
