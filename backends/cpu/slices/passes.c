/* Slices that fit in a tile take one pass. Longer ones are reduced a segment at a time, their partials are
 * combined, and APPLY writes the results. There are two schedules for that:
 *
 *   - With enough panels, each worker takes whole panels through all the passes (panels_chunk).
 *   - Otherwise all the workers share each pass, and wait for each other after it (share_passes).
 *
 * The tiles and the order of combining depend only on the shape, so both schedules give the same bits. */
#include "backends/cpu/slices/passes.h"

#include "backends/cpu/threads/share.h"

typedef struct passes_job {
    const slice_call *work;
    const tiling *tiling;
    tile_pass last_reduce;
    tile_pass pass; /* the one that the workers are sharing */
    int64_t tiles_in_chunk, panels_in_chunk;
    /* APPLY_BACK takes the first `leading` segments of each panel, and the shared passes leave them out.
     * It takes the panels in `groups` runs of neighbours, each of which is a chunk. */
    int64_t leading, groups;
    char *partials;        /* for each panel, or for each worker if it takes whole panels */
    int64_t partial_bytes; /* of one panel */
} passes_job;

/* Returns how many segments of each panel `pass` visits. An op with only one result for each slice needs
 * APPLY only once. */
static int64_t segments_in_pass(const passes_job *job, tile_pass pass)
{
    return pass == APPLY && !has_element_output(job->work) ? 1 : job->tiling->segments - job->leading;
}

static char *partials_at(const passes_job *job, int64_t index)
{
    return job->partials ? job->partials + index * job->partial_bytes : NULL;
}

/* Runs job->pass on the tiles of `chunk`. Tiles are numbered in the order of memory, in which the panels of
 * columns, or the segments of rows, are the minor index. */
static void pass_chunk(void *argument, int64_t chunk, int worker)
{
    const passes_job *job = argument;
    const tiling *t = job->tiling;
    tile_worker w;
    xg_cpu_start_worker(&w, job->work, worker);
    bool columns = t->geometry == COLUMNS;
    int64_t segments = segments_in_pass(job, job->pass), across = columns ? t->panels : segments;
    int64_t first = chunk * job->tiles_in_chunk, major = first / across, minor = first % across;
    for (int64_t left = min(job->tiles_in_chunk, t->panels * segments - first); left > 0; left--) {
        int64_t panel = columns ? minor : major;
        w.partials = partials_at(job, panel);
        xg_cpu_run_tile(&w, panel, job->leading + (columns ? major : minor), job->pass);
        if (++minor == across)
            major++, minor = 0;
    }
    xg_cpu_finish_worker(&w);
}

static void combine_chunk(void *argument, int64_t panel, int worker)
{
    (void)worker;
    const passes_job *job = argument;
    xg_cpu_combine_panel(job->work, panel, partials_at(job, panel), job->pass, 0,
                         segments_in_pass(job, job->pass));
}

static int64_t chunks_in_pass(const passes_job *job, tile_pass pass)
{
    return divide_up(job->tiling->panels * segments_in_pass(job, pass), job->tiles_in_chunk);
}

/* Runs `pass` on all the workers, and combines the partials that it leaves. */
static void share_pass(const xg_cpu *cpu, passes_job *job, tile_pass pass)
{
    job->pass = pass;
    run_chunks(cpu, chunks_in_pass(job, pass), pass_chunk, job);
    if (pass == REDUCE || pass == REDUCE_BACK)
        run_chunks(cpu, job->tiling->panels, combine_chunk, job);
}

/* Runs APPLY_BACK on the first `leading` segments of the panels [first, end), from the last such segment to
 * the first. That saves them a REDUCE_BACK pass. `partials` are those of panel `first`. */
static void apply_back(const passes_job *job, tile_worker *w, int64_t first, int64_t end, int64_t leading,
                       char *partials)
{
    int64_t segments = job->tiling->segments;
    for (int64_t done = segments - leading; done < segments; done++) {
        for (int64_t panel = first; panel < end; panel++) {
            bool wraps = panel + 1 == end;
            prefetch_tile_ahead(w, wraps ? first - panel : 1, wraps ? -1 : 0);
            w->partials = partials + (panel - first) * job->partial_bytes;
            xg_cpu_run_tile(w, panel, segments - 1 - done, APPLY_BACK);
            xg_cpu_combine_panel(job->work, panel, w->partials, REDUCE_BACK, done, done + 1);
        }
    }
}

/* The first job->groups chunks are groups of panels for APPLY_BACK. The rest are chunks of APPLY. */
static void both_ways_chunk(void *argument, int64_t chunk, int worker)
{
    const passes_job *job = argument;
    if (chunk >= job->groups) {
        pass_chunk(argument, chunk - job->groups, worker);
        return;
    }
    tile_worker w;
    xg_cpu_start_worker(&w, job->work, worker);
    int64_t panels = job->tiling->panels, first = panels * chunk / job->groups;
    apply_back(job, &w, first, panels * (chunk + 1) / job->groups, job->leading, partials_at(job, first));
    xg_cpu_finish_worker(&w);
}

/* Runs every pass on each panel of `chunk` in turn, so that the later passes find their input in the
 * cache. */
static void panels_chunk(void *argument, int64_t chunk, int worker)
{
    const passes_job *job = argument;
    const tiling *t = job->tiling;
    tile_worker w;
    xg_cpu_start_worker(&w, job->work, worker);
    w.partials = partials_at(job, worker);
    int64_t first = chunk * job->panels_in_chunk, end = min(first + job->panels_in_chunk, t->panels);
    for (int64_t panel = first; panel < end; panel++) {
        prefetch_tile_ahead(&w, 0, 1);
        for (int64_t segment = 0; segment < t->segments; segment++)
            xg_cpu_run_tile(&w, panel, segment, REDUCE);
        xg_cpu_combine_panel(job->work, panel, w.partials, REDUCE, 0, t->segments);
        if (job->last_reduce == REDUCE_BACK) {
            apply_back(job, &w, panel, panel + 1, t->segments, w.partials);
            continue;
        }
        /* APPLY finds a small panel still in the cache, and so prefetches the next panel, if the call is
         * too large for that to be cached as well. */
        if (t->panel_slices * t->length * t->width <= CHUNK_BYTES)
            prefetch_tile_ahead(&w, job->work->is_large ? 1 : 0, 0);
        for (int64_t segment = 0; segment < segments_in_pass(job, APPLY); segment++)
            xg_cpu_run_tile(&w, panel, segment, APPLY);
    }
    xg_cpu_finish_worker(&w);
}

/* Finishes an op that also scans backward. APPLY_BACK is sequential within a panel, so one worker takes it
 * through as many leading segments as make one worker's share of the call. If segments remain, all workers
 * first run REDUCE_BACK on them, and those without a group then run APPLY on them. */
static void apply_both_ways(const xg_cpu *cpu, passes_job *job)
{
    const tiling *t = job->tiling;
    job->leading = min(t->segments, divide_up(t->panels * t->segments, cpu->threads));
    job->groups = t->geometry == COLUMNS ? min(t->panels, cpu->threads) : t->panels;
    if (job->leading < t->segments) {
        share_pass(cpu, job, REDUCE_BACK);
        job->tiles_in_chunk =
            divide_up(t->panels * (t->segments - job->leading), cpu->threads - job->groups);
    }
    job->pass = APPLY;
    run_chunks(cpu, job->groups + chunks_in_pass(job, APPLY), both_ways_chunk, job);
}

static void share_passes(const xg_cpu *cpu, passes_job *job)
{
    share_pass(cpu, job, REDUCE);
    if (job->last_reduce == REDUCE_BACK)
        apply_both_ways(cpu, job);
    else
        share_pass(cpu, job, APPLY);
}

static xg_status run_in_segments(const xg_cpu *cpu, passes_job *job)
{
    const tiling *t = job->tiling;
    job->panels_in_chunk = divide_up(job->tiles_in_chunk, t->segments);
    int64_t chunks = divide_up(t->panels, job->panels_in_chunk);
    bool stays_in_cache = t->geometry != COLUMNS || t->panel_slices * t->length * t->width <= CHUNK_BYTES;
    /* With four chunks or more for each thread, whole panels balance the load well enough. */
    bool by_panels = stays_in_cache && (cpu->threads == 1 || chunks >= INT64_C(4) * cpu->threads);
    xg_status status = allocate_scratch(
        job->work->call, (by_panels ? workers_for(cpu, chunks) : t->panels) * job->partial_bytes,
        &job->partials);
    if (status != XG_OK)
        return status;
    if (by_panels)
        run_chunks(cpu, chunks, panels_chunk, job);
    else
        share_passes(cpu, job);
    return XG_OK;
}

xg_status xg_cpu_run_passes(const xg_cpu *cpu, slice_call *work, tile_pass last_reduce)
{
    const tiling *t = &work->tiling;
    passes_job job = {.work = work, .tiling = t, .last_reduce = last_reduce};
    job.tiles_in_chunk = divide_up(CHUNK_BYTES, t->panel_slices * t->segment_length * t->compute_width);
    if (t->segments > 1 && last_reduce != WHOLE)
        job.partial_bytes = t->segments * t->panel_slices * t->partial_bytes;
    xg_cpu limited = *cpu;
    work->scratch = NULL;
    if (t->scratch_bytes > STACK_SCRATCH_BYTES) {
        limit_workers(&limited, t->scratch_limit - t->panels * job.partial_bytes, t->scratch_bytes);
        int workers = workers_for(&limited, t->panels * t->segments);
        xg_status status = allocate_scratch(work->call, workers * t->scratch_bytes, &work->scratch);
        if (status != XG_OK)
            return status;
    }
    if (job.partial_bytes > 0)
        return run_in_segments(&limited, &job);
    share_pass(&limited, &job, WHOLE);
    return XG_OK;
}
