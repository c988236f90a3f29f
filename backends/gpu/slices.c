#include "backends/gpu/slices.h"

enum {
    /* A row of up to this many elements is never split, and may take all of a group's local memory so that
     * it is read only once. */
    MAX_HELD_ROW = 16384,

    /* A row needs this many vectors to repay the start of a team. */
    MIN_ROW_VECTORS = 4,

    /* In the layout of rows, this many lanes read a sector of 32 bytes. In that of columns, neighbouring
     * teams read a cache line, or only a sector where that lets one tile hold whole columns. */
    MIN_ROW_LANES = 2,
    TEAMS_IN_LINE = 32,
    TEAMS_IN_SECTOR = 8,

    /* A thread needs this many runs to repay its start, or in a heavy family the second number. */
    WORTHWHILE_RUNS = 12,
    WORTHWHILE_HEAVY_RUNS = 48,

    /* This many threads fill a multiprocessor. */
    RESIDENT_THREADS = 1024,

    /* A group of one thread needs this many elements to repay its start. */
    SERIAL_ELEMENTS = 4096,

    /* With this many groups of one thread for each core, the cores get even shares. */
    SERIAL_GROUPS = 32,

    STAGES = XG_GPU_REDUCE | XG_GPU_COMBINE | XG_GPU_APPLY
};

/* The limits of one layout, from the macros of arguments.h. */
typedef struct thread_share {
    uint64_t run_length, runs, breadth;
    uint64_t threads; /* the maximum in a group */
} thread_share;

static bool is_serial(const xg_gpu_slice_job *job)
{
    return job->base.device.group_size == 1;
}

static uint64_t resident_threads(const xg_gpu_slice_job *job)
{
    return job->op->heavy ? XG_GPU_HEAVY_GROUPS * XG_GPU_GROUP_SIZE : RESIDENT_THREADS;
}

static const xg_operand *operand_in(const xg_gpu_slice_job *job, int slot)
{
    return &job->base.call->operands[job->op->order[slot]];
}

/* Returns the bytes in an element of the widest tiled operand. */
static int variant_width(const xg_gpu_slice_job *job)
{
    return xg_dtypes[job->base.launch.build.variant].width;
}

static thread_share share_of(const xg_gpu_slice_job *job, int layout)
{
    const xg_gpu_queue *device = &job->base.device;
    int width = variant_width(job);
    bool serial = is_serial(job), scans = job->op->scans;
    return (thread_share){
        XG_GPU_RUN_LENGTH(layout, width, serial), XG_GPU_RUNS(layout, width, serial, scans),
        XG_GPU_BREADTH(layout, width, serial, scans),
        XG_GPU_MAX_THREADS(layout, width, job->op->heavy, device->group_size, device->max_group_size)};
}

/* Returns the lanes that a team needs in order to hold `runs` runs in one tile. */
static uint64_t lanes_for(uint64_t runs, thread_share each)
{
    return xg_gpu_power_of_two_up(xg_gpu_divide_up(runs, each.runs));
}

/* Records `layout`, with teams of `lanes` threads in groups of `threads`. A slice's `runs` runs are shared
 * evenly among as few tiles as can hold them. */
static void set_geometry(xg_gpu_slice_job *job, int layout, uint64_t runs, uint64_t lanes, uint64_t threads)
{
    xg_gpu_slice_arguments *arguments = &job->arguments;
    job->base.launch.build.layout = layout;
    job->base.launch.build.group_size = (uint32_t)threads;
    thread_share each = share_of(job, layout);
    arguments->lanes = (uint32_t)lanes;
    arguments->lane_shift = xg_gpu_log2_up(lanes);
    arguments->team_shift = xg_gpu_log2_up(threads) - arguments->lane_shift;
    uint64_t lane_runs = xg_gpu_divide_up(runs, UINT64_C(1) << arguments->lane_shift);
    arguments->tiles = xg_gpu_divide_up(lane_runs, each.runs);
    arguments->runs = (uint32_t)xg_gpu_divide_up(lane_runs, arguments->tiles);
    bool interleaved = layout != XG_GPU_SHORT_ROWS || job->op->scans;
    arguments->run_shift = xg_gpu_log2_up((interleaved ? lanes : 1) * each.run_length);
    arguments->span = (uint32_t)(arguments->runs * lanes * each.run_length);
    arguments->rounds = 1;
}

static bool is_evenly_spaced(const xg_gpu_slice_job *job, int slot)
{
    const xg_gpu_nest *nest = &job->arguments.nest;
    for (uint64_t axis = 1; axis < nest->rank; axis++)
        if (nest->operands[slot].jumps[axis] != 0)
            return false;
    return true;
}

/* Returns whether the inputs and outputs are all gapless, with one row after another. */
static bool has_dense_rows(const xg_gpu_slice_job *job)
{
    const xg_call *call = job->base.call;
    bool dense = true;
    for (int slot = 0; slot < job->op->inputs + job->op->outputs; slot++) {
        const int64_t *strides = operand_in(job, slot)->strides;
        int last = call->rank - 1;
        dense &= is_evenly_spaced(job, slot) && strides[last] == 1 &&
                 (last == 0 || strides[last - 1] == call->extents[last]);
    }
    return dense;
}

/* Returns whether some row starts or ends inside a run. Runs start at the multiples of `run_length` in the
 * last tiled operand. */
static bool has_ends(const xg_gpu_slice_job *job, uint64_t run_length)
{
    const xg_call *call = job->base.call;
    uint64_t bounds = job->arguments.length;
    for (int axis = 0; axis < call->rank - 1; axis++)
        bounds |= (uint64_t)operand_in(job, job->op->inputs + job->op->outputs - 1)->strides[axis];
    return bounds % run_length != 0;
}

/* Returns whether to use the layout of short rows. That is so if the smallest team of the layout of rows
 * would have too little to do. Where groups are too small to take a row's ends, it is so if one thread can
 * hold a row. */
static bool are_short(const xg_gpu_slice_job *job)
{
    thread_share each = share_of(job, XG_GPU_SHORT_ROWS);
    uint64_t vec_length = share_of(job, XG_GPU_ROWS).run_length, length = job->arguments.length;
    uint64_t max_length =
        has_ends(job, vec_length) ? 2 * vec_length * XG_GPU_END_LANES : MIN_ROW_VECTORS * vec_length - 1;
    if (job->base.device.group_size < XG_GPU_END_LANES)
        max_length = each.runs * each.run_length;
    return length <= max_length && has_dense_rows(job);
}

static void lay_out_short_rows(xg_gpu_slice_job *job)
{
    thread_share each = share_of(job, XG_GPU_SHORT_ROWS);
    uint64_t runs = xg_gpu_divide_up(job->arguments.length, each.run_length), lanes = lanes_for(runs, each);
    set_geometry(job, XG_GPU_SHORT_ROWS, runs, lanes, each.threads);
    uint32_t bytes = XG_GPU_SHORT_BYTES(job->op->inputs + job->op->outputs);
    uint64_t round_bytes = job->arguments.length * variant_width(job) << job->arguments.team_shift;
    job->arguments.rounds = (uint32_t)(bytes / round_bytes);
}

static void lay_out_rows(xg_gpu_slice_job *job)
{
    const xg_gpu_queue *device = &job->base.device;
    xg_gpu_slice_arguments *arguments = &job->arguments;
    thread_share each = share_of(job, XG_GPU_ROWS);
    bool ends = device->group_size >= XG_GPU_END_LANES &&
                (arguments->flags & XG_GPU_CAUSAL || has_ends(job, each.run_length));
    uint64_t runs = ends ? xg_gpu_max(arguments->length / each.run_length, 1)
                         : xg_gpu_divide_up(arguments->length, each.run_length);
    uint64_t lanes = lanes_for(runs, each);

    /* An op that writes no elements need not hold the row, so it does better with fewer threads that each
     * do more. */
    uint64_t resident = resident_threads(job) * device->multiprocessors;
    uint64_t worthwhile = job->op->heavy ? WORTHWHILE_HEAVY_RUNS : WORTHWHILE_RUNS;
    bool writes = job->op->outputs > 0 && !job->op->omits_outputs;
    while (!writes && lanes > 1 && runs / lanes < worthwhile && lanes / 2 * arguments->slices >= resident)
        lanes /= 2;
    uint64_t min_lanes = ends ? XG_GPU_END_LANES : xg_gpu_min(MIN_ROW_LANES, xg_gpu_power_of_two_up(runs));
    lanes = xg_gpu_min(xg_gpu_max(lanes, min_lanes), each.threads);

    /* A few long rows will be split, and smaller tiles then reach more multiprocessors. */
    while (arguments->length > MAX_HELD_ROW && lanes > device->min_group_size &&
           arguments->slices * xg_gpu_divide_up(runs, lanes * each.runs) < device->multiprocessors)
        lanes /= 2;
    set_geometry(job, XG_GPU_ROWS, runs, lanes,
                 xg_gpu_min(xg_gpu_max(lanes, device->min_group_size), each.threads));
    arguments->flags |= ends ? XG_GPU_HAS_ENDS : 0;
}

/* Gives a team enough lanes to hold a whole column if a group then still reads whole sectors. Otherwise the
 * columns take several tiles. */
static void lay_out_columns(xg_gpu_slice_job *job)
{
    thread_share each = share_of(job, XG_GPU_COLUMNS);
    uint64_t runs = xg_gpu_divide_up(job->arguments.length, each.run_length), lanes = lanes_for(runs, each);
    uint64_t every_team = xg_gpu_power_of_two_up(xg_gpu_divide_up(job->arguments.slices, each.breadth));
    uint64_t teams = xg_gpu_min(every_team, TEAMS_IN_LINE);
    if (lanes * xg_gpu_min(teams, TEAMS_IN_SECTOR) > each.threads)
        lanes = xg_gpu_max(each.threads / teams, 1);
    set_geometry(job, XG_GPU_COLUMNS, runs, lanes,
                 xg_gpu_min(xg_gpu_max(lanes * teams, job->base.device.min_group_size), each.threads));
}

static bool is_causal(const xg_call *call)
{
    return (call->op == XG_OP_MASKED_SOFTMAX || call->op == XG_OP_MASKED_SOFTMAX_GRAD) &&
           call->flags & XG_SOFTMAX_CAUSAL;
}

static void lay_out(xg_gpu_slice_job *job)
{
    const xg_call *call = job->base.call;
    /* Only the layout of rows can stop short of a slice's end, and it takes any strides. */
    job->arguments.flags &= ~XG_GPU_HAS_ENDS;
    if (!is_causal(call) && !(call->along >> (call->rank - 1)))
        lay_out_columns(job);
    else if (!is_causal(call) && are_short(job))
        lay_out_short_rows(job);
    else
        lay_out_rows(job);
}

void xg_gpu_begin_slices(xg_gpu_slice_job *job, xg_queue *queue, const xg_call *call,
                         const xg_gpu_slice_op *op)
{
    xg_gpu_slice_arguments *arguments = &job->arguments;
    int axis = (int)xg_gpu_log2_up(call->along);
    xg_gpu_begin(&job->base, queue, call, arguments, sizeof *arguments);
    job->op = op;
    xg_gpu_choose_variant(&job->base, operand_in(job, 0)->dtype,
                          operand_in(job, op->inputs + op->outputs - 1)->dtype);
    arguments->slices = xg_gpu_add_axes(&job->base, ~call->along);
    arguments->length = (uint64_t)call->extents[axis];
    arguments->flags = (is_causal(call) ? XG_GPU_CAUSAL : 0) | (op->omits_outputs ? XG_GPU_NO_OUTPUTS : 0);
    for (int slot = 0; slot < op->operands; slot++) {
        const xg_operand *operand = operand_in(job, slot);
        xg_gpu_bind(&job->base, slot, operand);
        arguments->strides[slot] = operand->strides[axis] * operand->width;
        arguments->flags |= is_evenly_spaced(job, slot) ? XG_GPU_EVENLY_SPACED << slot : 0;
    }

    do
        lay_out(job);
    while (!xg_gpu_choose_kernel(&job->base, op->name, job->base.launch.build.variant, op->name));

    uint64_t breadth = share_of(job, job->base.launch.build.layout).breadth;
    if (is_serial(job) && job->base.launch.build.layout != XG_GPU_SHORT_ROWS)
        arguments->rounds = (uint32_t)xg_gpu_divide_up(SERIAL_ELEMENTS / breadth, arguments->length);
    arguments->blocks =
        xg_gpu_divide_up(arguments->slices, breadth * arguments->rounds << arguments->team_shift);
    arguments->by_blocks = xg_gpu_divisor_of(arguments->blocks);
    xg_gpu_split(job, 1);
}

bool xg_gpu_should_split(const xg_gpu_slice_job *job)
{
    const xg_gpu_slice_arguments *arguments = &job->arguments;
    bool is_held = job->base.launch.build.layout == XG_GPU_ROWS && arguments->length <= MAX_HELD_ROW;
    bool is_few = arguments->blocks < job->base.device.multiprocessors;
    return arguments->segments > 1 || (is_few && !is_held && arguments->tiles > 1);
}

uint64_t xg_gpu_resident_groups(const xg_gpu_slice_job *job)
{
    uint64_t each =
        is_serial(job) ? SERIAL_GROUPS : resident_threads(job) / job->base.launch.build.group_size;
    return each * job->base.device.multiprocessors;
}

void xg_gpu_split(xg_gpu_slice_job *job, uint64_t segments)
{
    xg_gpu_slice_arguments *arguments = &job->arguments;
    uint64_t max_tiles = XG_GPU_FORCE_WIDE ? 2 : XG_GPU_MAX_SEGMENT / arguments->span - 1;
    if (job->base.device.limits_loops) {
        uint64_t breadth = share_of(job, job->base.launch.build.layout).breadth;
        max_tiles = XG_GPU_LIMITED_SHARE / (arguments->span / arguments->lanes * breadth);
    }
    arguments->segment_tiles =
        (uint32_t)xg_gpu_min(xg_gpu_divide_up(arguments->tiles, segments), max_tiles);
    arguments->segments = (uint32_t)xg_gpu_divide_up(arguments->tiles, arguments->segment_tiles);
    job->base.groups = arguments->blocks * arguments->segments;
}

xg_status xg_gpu_allocate_partials(xg_gpu_slice_job *job, const xg_call *owner, int slot, uint64_t count)
{
    uint64_t size = job->arguments.slices * count * 2 * xg_gpu_compute_width(job);
    return owner->scratch(owner, size, &job->base.launch.buffers[slot]);
}

/* Sizes the launch's local memory. A scan needs one sum there for each run of each thread. If
 * `has_two_passes`, rows also keep as many of their first tiles there as fit. A row above MAX_HELD_ROW
 * shares the memory with the multiprocessor's other groups. A CPU needs none, since it has its cache. */
static void allot_local_memory(xg_gpu_slice_job *job, bool has_two_passes)
{
    xg_gpu_slice_arguments *arguments = &job->arguments;
    xg_gpu_launch *launch = &job->base.launch;
    if (is_serial(job))
        return;
    bool in_rows = launch->build.layout == XG_GPU_ROWS;
    uint64_t threads = launch->build.group_size, runs = share_of(job, launch->build.layout).runs;
    uint64_t sums_bytes =
        job->op->scans ? threads * (runs + (in_rows ? 2 : 0)) * xg_gpu_compute_width(job) : 0;
    uint64_t run_bytes = share_of(job, XG_GPU_ROWS).run_length * operand_in(job, 0)->width;
    uint64_t tile_bytes = in_rows ? threads * runs * run_bytes * job->op->kept_inputs : 0;
    uint64_t sharers = arguments->length <= MAX_HELD_ROW ? 1 : job->op->heavy ? XG_GPU_HEAVY_GROUPS : 2;
    uint64_t available = job->base.device.local_bytes / sharers;
    uint64_t fitting =
        has_two_passes && tile_bytes && available > sums_bytes ? (available - sums_bytes) / tile_bytes : 0;
    arguments->kept_tiles = (uint32_t)xg_gpu_min(arguments->tiles - 1, fitting);
    launch->local_bytes = (uint32_t)(sums_bytes + arguments->kept_tiles * tile_bytes);
}

xg_status xg_gpu_run_stages(xg_gpu_slice_job *job, uint32_t stages)
{
    job->arguments.flags = (job->arguments.flags & ~STAGES) | stages;
    allot_local_memory(job, stages == (XG_GPU_REDUCE | XG_GPU_APPLY));
    return xg_gpu_run(&job->base);
}
