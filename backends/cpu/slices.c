/* softmax, logcumsumexp, p_norm and their gradients: the order in which tiles meet their kernel.
 *
 * Slices that fit in a tile take one pass. Longer ones are summarized a segment at a time, the summaries
 * are joined, and a last pass writes the results. The tiles depend only on the shape, so the bits are the
 * same whether a thread does all of a panel or the threads share each pass. */
#include "backends/cpu/tiling.h"

#include <math.h>

typedef struct slices_job {
    tiling tiling;
    const xg_cpu_slice_kernel *kernel;
    const xg_call *call;
    sliced in[2], out;
    layout norms, weights;
    int inputs;
    bool streams;

    tile_pass last_summary; /* WHOLE if there is none */
    tile_pass pass;         /* while the threads share one */
    int64_t tiles_in_chunk;
    char *summaries;
    int64_t summary_bytes; /* for a panel */
} slices_job;

/* What one thread needs. The output shares a buffer with the input that it may mirror. */
typedef struct workspace {
    tile_buffer buffers[2], spare[2];
    _Alignas(LINE_BYTES) char norms[MOST_PANEL_SLICES * sizeof(double)],
        weights[MOST_PANEL_SLICES * sizeof(double)];
    line_stream stream;
} workspace;

static void load_for_slices(const tiling *t, const layout *l, const region *r, char *array, char *spare)
{
    cursor c;
    cursor_start(&c, l, r->first_slice);
    if (!cursor_is_dense(&c, r->slices))
        xg_cpu_collect(&c, spare, r->slices);
    else
        spare = cursor_address(&c);
    xg_cpu_convert(t->kernels, array, t->real_dtype, spare, t->dtype, r->slices);
    memset(array + r->slices * t->real_width, 0, (size_t)((r->lanes - r->slices) * t->real_width));
}

static void store_for_slices(const tiling *t, const layout *l, const region *r, const char *array,
                             char *spare)
{
    cursor c;
    cursor_start(&c, l, r->first_slice);
    xg_cpu_convert(t->kernels, spare, t->dtype, array, t->real_dtype, r->slices);
    xg_cpu_distribute(&c, spare, r->slices);
}

static xg_cpu_tile describe_tile(const slices_job *job, const region *r, int64_t segment, char *summaries)
{
    return (xg_cpu_tile){.lengthwise = job->tiling.geometry == LONG_ROWS,
                         .sequences = sequences_in(&job->tiling, r),
                         .length = r->length,
                         .summaries = summaries,
                         .segment = segment,
                         .segments = job->tiling.segments,
                         .p = job->call->p,
                         .exclusive = job->call->flags & XG_SCAN_EXCLUSIVE};
}

static int inputs_read(const slices_job *job, tile_pass pass)
{
    if (pass == FINISH && job->call->op == XG_OP_P_NORM)
        return 0;
    return pass == SUMMARIZE && job->call->op == XG_OP_LOGCUMSUMEXP_GRAD ? 1 : job->inputs;
}

static void run_tile(const slices_job *job, workspace *w, int64_t panel, int64_t segment, tile_pass pass,
                     char *summaries)
{
    const tiling *t = &job->tiling;
    region r = region_of(t, panel, segment);
    region next = segment + 1 < t->segments ? region_of(t, panel, segment + 1)
                                            : region_of(t, smaller(panel + 1, t->panels - 1), 0);
    xg_cpu_tile tile = describe_tile(job, &r, segment, summaries);
    for (int i = 0; i < 2; i++) {
        tile.spare[i] = w->spare[i].bytes;
        tile.in[i] = w->buffers[i].bytes;
        if (i < inputs_read(job, pass)) {
            tile.in[i] = xg_cpu_load_tile(t, &job->in[i], &r, &w->buffers[i], w->spare);
            tile.ahead[i] = xg_cpu_look_ahead(t, &job->in[i], &r, &next);
        }
    }
    tile.weights = w->weights;
    tile.norms = job->norms.data ? w->norms : NULL;
    if (job->weights.data)
        load_for_slices(t, &job->weights, &r, w->weights, w->spare[0].bytes);
    if (job->weights.data && job->norms.data)
        load_for_slices(t, &job->norms, &r, w->norms, w->spare[0].bytes);

    bool is_last = pass == WHOLE || pass == FINISH, has_out = job->out.starts.data;
    char *in_place = is_last && has_out && !job->streams ? xg_cpu_tile_in_place(t, &job->out, &r) : NULL;
    tile.out = in_place ? in_place : w->buffers[1].bytes;
    job->kernel->run(&tile, pass);
    if (is_last && !has_out)
        store_for_slices(t, &job->norms, &r, w->norms, w->spare[0].bytes);
    else if (is_last && !in_place)
        xg_cpu_store_tile(t, &job->out, &r, tile.out, w->spare, job->streams ? &w->stream : NULL);
}

static void join_panel(const slices_job *job, int64_t panel, tile_pass pass, char *summaries)
{
    region r = region_of(&job->tiling, panel, 0);
    xg_cpu_tile tile = describe_tile(job, &r, 0, summaries);
    job->kernel->join(&tile, pass);
}

/* p_norm has one result for all of a slice's segments. */
static int64_t segments_in_pass(const slices_job *job, tile_pass pass)
{
    return inputs_read(job, pass) == 0 ? 1 : job->tiling.segments;
}

static void finish_chunk(const slices_job *job, workspace *w)
{
    if (job->streams)
        xg_cpu_finish_stream(job->tiling.kernels, &w->stream);
}

/* One pass over some tiles. */
static void pass_chunk(void *argument, int64_t chunk, int runner)
{
    (void)runner;
    const slices_job *job = argument;
    workspace w;
    stream_start(&w.stream);
    int64_t segments = segments_in_pass(job, job->pass), first = chunk * job->tiles_in_chunk;
    int64_t panel = first / segments, segment = first % segments;
    for (int64_t i = 0; i < job->tiles_in_chunk && panel < job->tiling.panels; i++) {
        run_tile(job, &w, panel, segment, job->pass,
                 job->summaries ? job->summaries + panel * job->summary_bytes : NULL);
        if (++segment == segments)
            panel++, segment = 0;
    }
    finish_chunk(job, &w);
}

static void join_chunk(void *argument, int64_t panel, int runner)
{
    (void)runner;
    const slices_job *job = argument;
    join_panel(job, panel, job->pass, job->summaries + panel * job->summary_bytes);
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
    workspace w;
    stream_start(&w.stream);
    char *summaries = job->summaries + runner * job->summary_bytes;
    int64_t first = chunk * panels_in_chunk(job),
            end = smaller(first + panels_in_chunk(job), job->tiling.panels);
    for (int64_t panel = first; panel < end; panel++) {
        for (tile_pass pass = SUMMARIZE; pass <= job->last_summary; pass++) {
            for (int64_t segment = 0; segment < job->tiling.segments; segment++)
                run_tile(job, &w, panel, segment, pass, summaries);
            join_panel(job, panel, pass, summaries);
        }
        for (int64_t segment = 0; segment < segments_in_pass(job, FINISH); segment++)
            run_tile(job, &w, panel, segment, FINISH, summaries);
    }
    finish_chunk(job, &w);
}

static xg_status run_segmented(const xg_cpu *cpu, slices_job *job)
{
    const tiling *t = &job->tiling;
    int64_t chunks = divide_up(t->panels, panels_in_chunk(job));
    bool by_panels = cpu->threads == 1 || chunks >= INT64_C(4) * cpu->threads ||
                     t->panels * t->segments <= job->tiles_in_chunk;
    region first = region_of(t, 0, 0);
    job->summary_bytes =
        t->segments * sequences_in(t, &first) * SUMMARY_VECTORS * cpu->kernels->vector_bytes;
    void *summaries;
    xg_status status = job->call->scratch(
        job->call, (uint64_t)((by_panels ? runners_for(cpu, chunks) : t->panels) * job->summary_bytes),
        &summaries);
    if (status != XG_OK)
        return status;
    job->summaries = summaries;

    if (by_panels) {
        run_chunks(cpu, chunks, panels_chunk, job);
        return XG_OK;
    }
    for (tile_pass pass = SUMMARIZE; pass <= job->last_summary; pass++)
        share_pass(cpu, job, pass);
    share_pass(cpu, job, FINISH);
    return XG_OK;
}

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

xg_status xg_cpu_slices(const xg_cpu *cpu, const xg_call *call)
{
    slices_job job;
    tiling *t = &job.tiling;
    axis_order others = {0};
    int64_t slices = append_axes(&others, call, all_axes(call) & ~call->along);
    xg_cpu_plan_tiles(t, cpu, call, __builtin_ctz(call->along), slices);
    job.kernel = &cpu->kernels->slices[call->dtype == XG_FLOAT64][call->op - XG_OP_SOFTMAX];
    job.call = call;
    job.inputs = call->op == XG_OP_SOFTMAX_GRAD || call->op == XG_OP_LOGCUMSUMEXP_GRAD ? 2 : 1;
    job.norms.data = job.weights.data = job.out.starts.data = NULL;

    const xg_operand *operand = call->operands;
    for (int i = 0; i < job.inputs; i++)
        slice_operand(&job.in[i], call, operand++, &others);
    if (call->op == XG_OP_P_NORM || call->op == XG_OP_P_NORM_GRAD)
        layout_of_operand(&job.norms, call, operand++, &others);
    if (call->op == XG_OP_P_NORM_GRAD)
        layout_of_operand(&job.weights, call, operand++, &others);
    if (call->op != XG_OP_P_NORM)
        slice_operand(&job.out, call, operand, &others);

    job.streams = job.out.starts.data && job.out.starts.data != job.in[job.inputs - 1].starts.data &&
                  slices * t->length >= elements_in(cpu->stream_bytes, t->width);
    job.last_summary = last_summary_of(call);
    job.tiles_in_chunk = divide_up(CHUNK_BYTES, t->panel_slices * t->segment_length * t->real_width);
    job.summaries = NULL;
    if (t->segments > 1 && job.last_summary != WHOLE)
        return run_segmented(cpu, &job);
    share_pass(cpu, &job, WHOLE);
    return XG_OK;
}
