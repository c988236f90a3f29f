/* Launches total_norm and clip_by_norm. A launch carries many tensors in its arguments, so there is no
 * table to upload, and a captured graph needs no host memory. total_norm finds the norm of each block, and
 * then p_norm's kernel finds the norm of those. */
#include "backends/gpu/job.h"

enum {
    /* A block has from one batch of vectors for each thread of a usual group, up to the MAX_BATCHES that
     * repay a group's start. It is smaller only to give each multiprocessor GOOD_GROUPS groups. */
    BATCH_BYTES = XG_GPU_GROUP_SIZE * XG_GPU_BATCH * XG_GPU_VEC_BYTES,
    MAX_BATCHES = 4,
    GOOD_GROUPS = 4,

    /* A tensor of more blocks takes several entries. That keeps an entry's length within 32 bits, and the
     * groups of a full list within one launch. */
    MAX_ENTRY_BLOCKS = XG_GPU_FORCE_WIDE ? 1 : 1 << 14
};

typedef struct list_job {
    xg_queue *queue;
    const xg_gpu_queue *device;
    const xg_call *call;
    uint32_t capacity; /* inputs for each launch */
    xg_gpu_launch launch;
    void *listed[XG_GPU_LISTED_BUFFERS];
    xg_gpu_list_arguments arguments;
} list_job;

static uint32_t choose_block(const xg_gpu_queue *device, const xg_call *call)
{
    if (device->limits_loops)
        return XG_GPU_LIMITED_BLOCK;
    uint64_t batch = BATCH_BYTES / xg_dtypes[call->dtype].width, batches = 0;
    for (int64_t i = 0; i < call->length; i++)
        batches += xg_gpu_divide_up((uint64_t)call->list[i].length, batch);
    batches /= GOOD_GROUPS * xg_gpu_max(device->multiprocessors, 1);
    return (uint32_t)(batch * xg_gpu_min(xg_gpu_max(batches, 1), MAX_BATCHES));
}

/* Starts a job with an empty list. With `has_outputs`, half of the entries are for those. */
static void begin(list_job *job, xg_queue *queue, const xg_call *call, const char *kernel, bool has_outputs)
{
    const xg_gpu_queue *device = queue->state;
    uint32_t entries = device->has_addresses ? XG_GPU_LISTED_ADDRESSES : XG_GPU_LISTED_BUFFERS;
    *job = (list_job){
        .queue = queue,
        .device = device,
        .call = call,
        .capacity = has_outputs ? entries / 2 : entries,
        .launch = {.build = {"lists", call->dtype, .group_size = device->group_size,
                             .usual_size = device->group_size},
                   .kernel = kernel,
                   .listed = device->has_addresses ? NULL : job->listed,
                   .arguments = &job->arguments,
                   .arguments_size = XG_GPU_LIST_BYTES(entries)},
        .arguments = {.first_output = has_outputs ? entries / 2 : 0, .block = choose_block(device, call)},
    };
}

static void set_start(list_job *job, uint32_t entry, void *buffer, uint64_t offset)
{
    if (job->device->has_addresses)
        offset += (uintptr_t)buffer;
    else
        job->listed[entry] = buffer;
    job->arguments.entries[entry].start = offset;
}

/* Adds the elements of `tensor` from `first` on, or as many of them as an entry takes. Returns their
 * number. */
static uint32_t add_entry(list_job *job, const xg_list_entry *tensor, uint64_t first)
{
    xg_gpu_list_arguments *arguments = &job->arguments;
    uint64_t skipped = first * xg_dtypes[job->call->dtype].width;
    uint32_t length = (uint32_t)xg_gpu_min((uint64_t)tensor->length - first,
                                           (uint64_t)MAX_ENTRY_BLOCKS * arguments->block);
    uint32_t entry = arguments->count++;
    arguments->entries[entry] = (xg_gpu_list_entry){.length = length, .first_group = job->launch.groups};
    set_start(job, entry, tensor->data, tensor->offset + skipped);
    if (arguments->first_output)
        set_start(job, arguments->first_output + entry, tensor->out_data, tensor->out_offset + skipped);
    job->launch.groups += (uint32_t)xg_gpu_divide_up(length, arguments->block);
    return length;
}

/* Queues the entries so far, and empties the list. Each of their groups used `norm_bytes` of buffer 0. */
static xg_status flush(list_job *job, uint64_t norm_bytes)
{
    xg_status status = xg_gpu_fit_groups(job->queue, &job->launch);
    if (status == XG_OK)
        status = job->device->launch(job->queue, &job->launch);
    job->arguments.norm_offset += job->launch.groups * norm_bytes;
    job->arguments.count = job->launch.groups = 0;
    return status;
}

static xg_status run(list_job *job, uint64_t norm_bytes)
{
    const xg_call *call = job->call;
    for (const xg_list_entry *tensor = call->list; tensor < call->list + call->length; tensor++) {
        for (uint64_t done = 0; done < (uint64_t)tensor->length; done += add_entry(job, tensor, done)) {
            xg_status status = job->arguments.count == job->capacity ? flush(job, norm_bytes) : XG_OK;
            if (status != XG_OK)
                return status;
        }
    }
    return flush(job, norm_bytes);
}

xg_status xg_gpu_total_norm(xg_queue *queue, const xg_call *call)
{
    const xg_operand *out = &call->operands[0];
    list_job job;
    begin(&job, queue, call, "block_norms", false);
    job.arguments.function = xg_gpu_describe_norm(call->p, call->dtype, job.arguments.constants);
    uint64_t blocks = 0;
    for (int64_t i = 0; i < call->length; i++)
        blocks += xg_gpu_divide_up((uint64_t)call->list[i].length, job.arguments.block);
    void **norms = &job.launch.buffers[0];
    xg_status status = call->scratch(call, blocks * out->width, norms);
    if (status == XG_OK)
        status = run(&job, out->width);
    /* For p = 0 the blocks' norms are counts, which add up. */
    return status == XG_OK
               ? xg_gpu_norm_of_array(queue, call, *norms, blocks, call->p == 0 ? 1 : call->p, out)
               : status;
}

xg_status xg_gpu_clip_by_norm(xg_queue *queue, const xg_call *call)
{
    bool in_place = true;
    for (const xg_list_entry *tensor = call->list; tensor < call->list + call->length; tensor++)
        in_place &= tensor->out_data == tensor->data && tensor->out_offset == tensor->offset;
    list_job job;
    begin(&job, queue, call, "clip", !in_place);
    job.launch.buffers[0] = call->operands[0].data;
    job.arguments.norm_offset = call->operands[0].offset;
    job.arguments.constants[0] = xg_gpu_compute_bits(call->limit, call->dtype);
    return run(&job, 0);
}
