/* softmax, logcumsumexp, p_norm and their gradients: the order in which tiles meet their kernel.
 *
 * Slices that fit in a tile take one pass. Longer ones are summarized a segment at a time, the summaries
 * are joined, and a last pass writes the results. The tiles depend only on the shape, so the bits are the
 * same whether a thread does all of a panel or the threads share each pass. */
#include "backends/cpu/tile_io.h"

#include <math.h>

typedef struct slices_job {
    tiling tiling;
    const xg_cpu_tile_op *op;
    const xg_call *call;
    sliced in[2], out;
    layout norms, weights;
    int inputs;
    bool streams;

    tile_pass last_summary;
    tile_pass pass; /* while the threads share one */
    int64_t tiles_in_chunk;
    char *arenas;          /* one for each runner, unless they fit on the stack */
    char *summaries;       /* for each panel, or for each runner */
    int64_t summary_bytes; /* of a panel */
} slices_job;

typedef struct worker {
    const slices_job *job;
    char *arena;
    int64_t pace;         /* the lookahead's step */
    uintptr_t ahead_from; /* where it began this tile */
    tile_io io;
    _Alignas(LINE_BYTES) char norms[MOST_PANEL_SLICES * sizeof(double)];
    _Alignas(LINE_BYTES) char weights[MOST_PANEL_SLICES * sizeof(double)];
    _Alignas(LINE_BYTES) char small_arena[SMALL_ARENA_BYTES];
} worker;

static void worker_start(worker *w, const slices_job *job, int runner)
{
    w->job = job;
    w->arena = job->arenas ? job->arenas + runner * job->tiling.arena_bytes : w->small_arena;
    w->pace = LINE_BYTES / 2;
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
    const char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.stored;
    if (block == w->io.stored)
        xg_cpu_collect(&c, w->io.stored, r->slices);
    xg_cpu_convert(t->kernels, array, t->real_dtype, block, t->dtype, r->slices);
    if (r->lanes > r->slices)
        memset(array + r->slices * t->real_width, 0, (size_t)((r->lanes - r->slices) * t->real_width));
}

static void store_norms(worker *w, const region *r)
{
    const tiling *t = &w->job->tiling;
    cursor c;
    cursor_start(&c, &w->job->norms, r->first_slice);
    char *block = cursor_is_dense(&c, r->slices) ? cursor_address(&c) : w->io.stored;
    xg_cpu_convert(t->kernels, block, t->dtype, w->norms, t->real_dtype, r->slices);
    if (block == w->io.stored)
        xg_cpu_distribute(&c, block, r->slices);
}

static void describe_tile(xg_cpu_tile *tile, const slices_job *job, const region *r, char *summaries)
{
    tile->lengthwise = job->tiling.geometry == LONG_ROWS;
    tile->sequences = r->sequences;
    tile->length = r->length;
    tile->pitch = r->pitch;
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

/* Aims at the memory that follows the tile's inputs, if they are dense. One input takes both addresses. */
static void aim_lookahead(worker *w, const char *const dense[2], int64_t tile_bytes)
{
    lookahead *ahead = &w->io.stream.ahead;
    uintptr_t first = (uintptr_t)dense[0], second = dense[1] ? (uintptr_t)dense[1] : first + LINE_BYTES;
    /* A step that skipped lines would only mislead the processor's own prefetcher. */
    w->pace = smaller(w->pace, dense[1] ? LINE_BYTES : 2 * LINE_BYTES);
    if (dense[0])
        *ahead = (lookahead){{first + (uintptr_t)tile_bytes, second + (uintptr_t)tile_bytes},
                             (uintptr_t)w->pace};
    else
        look_nowhere(ahead);
    w->ahead_from = ahead->addresses[0];
}

/* So that the lookahead covers one tile in the time that a tile takes, whatever loops the op has. */
static void adjust_pace(worker *w, int64_t tile_bytes)
{
    int64_t covered = (int64_t)(w->io.stream.ahead.addresses[0] - w->ahead_from);
    if (covered > 0)
        w->pace = divide_up(w->pace * tile_bytes, covered);
}

static void load_inputs(worker *w, xg_cpu_tile *tile, const region *r, int inputs)
{
    const slices_job *job = w->job;
    const tiling *t = &job->tiling;
    const char *dense[2] = {NULL, NULL};
    for (int i = 0; i < inputs; i++)
        dense[i] = dense_region(t, &job->in[i], r);
    aim_lookahead(w, dense, r->slices * r->length * t->width);
    for (int i = 0; i < 2; i++) {
        char *buffer = w->arena + (i < inputs ? i : 0) * t->buffer_bytes;
        tile->in[i] = dense[i] && works_in_place(t) ? dense[i] : buffer;
        if (i < inputs && tile->in[i] == buffer)
            xg_cpu_load_tile(&w->io, buffer, &job->in[i], r);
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
    tile.ahead = &w->io.stream.ahead;
    load_inputs(w, &tile, &r, inputs_read(job, pass));

    bool is_last = pass == WHOLE || pass == FINISH, stores = is_last && job->out.starts.data;
    char *memory = stores && works_in_place(t) ? dense_region(t, &job->out, &r) : NULL;
    bool aligned = ((uintptr_t)memory | (uintptr_t)r.pitch) % (uintptr_t)t->kernels->vector_bytes == 0;
    tile.out = memory && !job->streams ? memory : w->arena + (job->inputs - 1) * t->buffer_bytes;
    tile.streamed = job->streams && aligned ? memory : NULL;
    job->op->run(&tile, pass);
    if (stores && tile.out != memory && !tile.streamed)
        xg_cpu_store_tile(&w->io, tile.out, &job->out, &r);
    else if (is_last && !stores)
        store_norms(w, &r);
    adjust_pace(w, r.slices * r.length * t->width);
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

/* One pass over some tiles. */
static void pass_chunk(void *argument, int64_t chunk, int runner)
{
    const slices_job *job = argument;
    worker w;
    worker_start(&w, job, runner);
    int64_t segments = segments_in_pass(job, job->pass), first = chunk * job->tiles_in_chunk;
    int64_t panel = first / segments, segment = first % segments;
    for (int64_t i = 0; i < job->tiles_in_chunk && panel < job->tiling.panels; i++) {
        run_tile(&w, panel, segment, job->pass, summaries_at(job, panel));
        if (++segment == segments)
            panel++, segment = 0;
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
    bool by_panels = cpu->threads == 1 || chunks >= INT64_C(4) * cpu->threads;
    job->summary_bytes = t->segments * t->panel_slices * SUMMARY_ELEMENTS * t->real_width;
    xg_status status =
        get_scratch(job->call, (by_panels ? runners_for(cpu, chunks) : t->panels) * job->summary_bytes,
                    &job->summaries);
    if (status != XG_OK)
        return status;
    if (by_panels) {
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
    const layout *l = &s->starts;
    s->is_gapless = s->step == l->width && l->rank == 1 &&
                    (l->extents[0] == 1 || l->steps[0] == call->extents[axis] * l->width);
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

xg_status xg_cpu_slices(const xg_cpu *cpu, const xg_call *call)
{
    slices_job job;
    tiling *t = &job.tiling;
    axis_order others = {0};
    int64_t slices = append_axes(&others, call, all_axes(call) & ~call->along);
    lay_out_operands(&job, call, &others);
    job.call = call;
    job.op = &cpu->kernels->tiles[call->dtype == XG_FLOAT64]->ops[call->op - XG_OP_SOFTMAX];
    job.last_summary = last_summary_of(call);
    bool revisits = job.last_summary != WHOLE && call->op != XG_OP_P_NORM;
    xg_cpu_plan_tiles(t, cpu, call, slices, (tile_use){job.inputs, job.op->spare_sequences, revisits});
    job.streams = job.out.starts.data && job.out.starts.data != job.in[job.inputs - 1].starts.data &&
                  slices * t->length >= elements_in(cpu->large_bytes, t->width);

    /* The lookahead of a chunk's last tile is wasted, so large tiles go several to a chunk. */
    int64_t tiles = t->panels * t->segments;
    job.tiles_in_chunk = larger(divide_up(CHUNK_BYTES, t->panel_slices * t->segment_length * t->real_width),
                                smaller(16, tiles / 8 / cpu->threads));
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
