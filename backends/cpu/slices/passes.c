/* Slices that fit in a tile take one pass. Longer ones are summarized a segment at a time, the summaries
 * are joined, and a last pass writes the results. Tiles and joins depend only on the shape, so every order
 * here gives the same bits. */
#include "backends/cpu/slices/passes.h"

#include "backends/cpu/threads/share.h"

typedef struct passes_job {
    const tiled_call *work;
    const tiling *tiling;
    tile_pass last_summary;
    tile_pass pass; /* while the threads share one */
    int64_t tiles_in_chunk, panels_in_chunk;
    int64_t leading; /* segments of each panel that FINISH_BACK takes, and the shared passes leave out */
    int64_t groups;  /* of neighbouring panels, in which it takes them */
    char *summaries; /* for each panel, or for each runner */
    int64_t summary_bytes; /* of a panel */
} passes_job;

static xg_status get_scratch(const xg_call *call, int64_t bytes, char **memory)
{
    void *data = NULL;
    xg_status status = call->scratch(call, (uint64_t)bytes, &data);
    *memory = data;
    return status;
}

/* p_norm has one result for all of a slice's segments. */
static int64_t segments_in_pass(const passes_job *job, tile_pass pass)
{
    return inputs_read(job->work, pass) == 0 ? 1 : job->tiling->segments - job->leading;
}

static char *summaries_at(const passes_job *job, int64_t index)
{
    return job->summaries ? job->summaries + index * job->summary_bytes : NULL;
}

/* One pass over some tiles, in the order of memory. */
static void pass_chunk(void *argument, int64_t chunk, int runner)
{
    const passes_job *job = argument;
    const tiling *t = job->tiling;
    worker w;
    xg_cpu_start_worker(&w, job->work, runner);
    bool columns = t->geometry == COLUMNS;
    int64_t segments = segments_in_pass(job, job->pass), across = columns ? t->panels : segments;
    int64_t first = chunk * job->tiles_in_chunk, outer = first / across, inner = first % across;
    for (int64_t left = smaller(job->tiles_in_chunk, t->panels * segments - first); left > 0; left--) {
        int64_t panel = columns ? inner : outer;
        w.summaries = summaries_at(job, panel);
        xg_cpu_run_tile(&w, panel, job->leading + (columns ? outer : inner), job->pass);
        if (++inner == across)
            outer++, inner = 0;
    }
    xg_cpu_finish_worker(&w);
}

static void join_chunk(void *argument, int64_t panel, int runner)
{
    (void)runner;
    const passes_job *job = argument;
    xg_cpu_join_panel(job->work, panel, summaries_at(job, panel), job->pass, 0,
                      segments_in_pass(job, job->pass));
}

static int64_t chunks_in_pass(const passes_job *job, tile_pass pass)
{
    return divide_up(job->tiling->panels * segments_in_pass(job, pass), job->tiles_in_chunk);
}

static void share_pass(const xg_cpu *cpu, passes_job *job, tile_pass pass)
{
    job->pass = pass;
    run_chunks(cpu, chunks_in_pass(job, pass), pass_chunk, job);
    if (pass == SUMMARIZE || pass == SUMMARIZE_BACK)
        run_chunks(cpu, job->tiling->panels, join_chunk, job);
}

/* Finishes the leading segments of neighbouring panels, from last to first, which saves their
 * SUMMARIZE_BACK. */
static void finish_back(const passes_job *job, worker *w, int64_t first, int64_t end, int64_t leading,
                        char *summaries)
{
    int64_t segments = job->tiling->segments;
    for (int64_t done = segments - leading; done < segments; done++) {
        for (int64_t panel = first; panel < end; panel++) {
            bool wraps = panel + 1 == end;
            xg_cpu_look_ahead(w, wraps ? first - panel : 1, wraps ? -1 : 0);
            w->summaries = summaries + (panel - first) * job->summary_bytes;
            xg_cpu_run_tile(w, panel, segments - 1 - done, FINISH_BACK);
            xg_cpu_join_panel(job->work, panel, w->summaries, SUMMARIZE_BACK, done, done + 1);
        }
    }
}

/* A group, or else a chunk of FINISH. */
static void finish_scan_chunk(void *argument, int64_t chunk, int runner)
{
    const passes_job *job = argument;
    if (chunk >= job->groups) {
        pass_chunk(argument, chunk - job->groups, runner);
        return;
    }
    worker w;
    xg_cpu_start_worker(&w, job->work, runner);
    int64_t panels = job->tiling->panels, first = panels * chunk / job->groups;
    finish_back(job, &w, first, panels * (chunk + 1) / job->groups, job->leading, summaries_at(job, first));
    xg_cpu_finish_worker(&w);
}

/* Every pass over some panels, so that later passes find their input in the cache. */
static void panels_chunk(void *argument, int64_t chunk, int runner)
{
    const passes_job *job = argument;
    const tiling *t = job->tiling;
    worker w;
    xg_cpu_start_worker(&w, job->work, runner);
    w.summaries = summaries_at(job, runner);
    int64_t first = chunk * job->panels_in_chunk, end = smaller(first + job->panels_in_chunk, t->panels);
    for (int64_t panel = first; panel < end; panel++) {
        xg_cpu_look_ahead(&w, 0, 1);
        for (int64_t segment = 0; segment < t->segments; segment++)
            xg_cpu_run_tile(&w, panel, segment, SUMMARIZE);
        xg_cpu_join_panel(job->work, panel, w.summaries, SUMMARIZE, 0, t->segments);
        if (job->last_summary == SUMMARIZE_BACK) {
            finish_back(job, &w, panel, panel + 1, t->segments, w.summaries);
            continue;
        }
        /* If this panel is still cached, memory can deliver the next, unless that is cached too. */
        if (t->panel_slices * t->length * t->width <= CHUNK_BYTES)
            xg_cpu_look_ahead(&w, job->work->is_large ? 1 : 0, 0);
        for (int64_t segment = 0; segment < segments_in_pass(job, FINISH); segment++)
            xg_cpu_run_tile(&w, panel, segment, FINISH);
    }
    xg_cpu_finish_worker(&w);
}

/* One thread goes back through as much of a panel as is its share of the call, and those that have no panel
 * divide the rest. */
static void finish_scan(const xg_cpu *cpu, passes_job *job)
{
    const tiling *t = job->tiling;
    job->leading = smaller(t->segments, divide_up(t->panels * t->segments, cpu->threads));
    job->groups = t->geometry == COLUMNS ? smaller(t->panels, cpu->threads) : t->panels;
    if (job->leading < t->segments) {
        share_pass(cpu, job, SUMMARIZE_BACK);
        job->tiles_in_chunk =
            divide_up(t->panels * (t->segments - job->leading), cpu->threads - job->groups);
    }
    job->pass = FINISH;
    run_chunks(cpu, job->groups + chunks_in_pass(job, FINISH), finish_scan_chunk, job);
}

static void share_passes(const xg_cpu *cpu, passes_job *job)
{
    share_pass(cpu, job, SUMMARIZE);
    if (job->last_summary == SUMMARIZE_BACK)
        finish_scan(cpu, job);
    else
        share_pass(cpu, job, FINISH);
}

static xg_status run_in_segments(const xg_cpu *cpu, passes_job *job)
{
    const tiling *t = job->tiling;
    job->panels_in_chunk = divide_up(job->tiles_in_chunk, t->segments);
    int64_t chunks = divide_up(t->panels, job->panels_in_chunk);
    bool stays_in_cache = t->geometry != COLUMNS || t->panel_slices * t->length * t->width <= CHUNK_BYTES;
    bool by_panels = stays_in_cache && (cpu->threads == 1 || chunks >= INT64_C(4) * cpu->threads);
    job->summary_bytes = t->segments * t->panel_slices * SUMMARY_ELEMENTS * t->real_width;
    xg_status status = get_scratch(job->work->call,
                                   (by_panels ? runners_for(cpu, chunks) : t->panels) * job->summary_bytes,
                                   &job->summaries);
    if (status != XG_OK)
        return status;
    if (by_panels)
        run_chunks(cpu, chunks, panels_chunk, job);
    else
        share_passes(cpu, job);
    return XG_OK;
}

xg_status xg_cpu_run_passes(const xg_cpu *cpu, tiled_call *work, tile_pass last_summary)
{
    const tiling *t = &work->tiling;
    work->arenas = NULL;
    if (t->arena_bytes > SMALL_ARENA_BYTES) {
        int runners = runners_for(cpu, t->panels * t->segments);
        xg_status status = get_scratch(work->call, runners * t->arena_bytes, &work->arenas);
        if (status != XG_OK)
            return status;
    }
    passes_job job = {.work = work, .tiling = t, .last_summary = last_summary};
    job.tiles_in_chunk = divide_up(CHUNK_BYTES, t->panel_slices * t->segment_length * t->real_width);
    if (t->segments > 1 && last_summary != WHOLE)
        return run_in_segments(cpu, &job);
    share_pass(cpu, &job, WHOLE);
    return XG_OK;
}
