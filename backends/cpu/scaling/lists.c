/* total_norm and clip_by_norm. Each tensor of the list is cut into pieces of at most a chunk, and the
 * workers share the pieces of all the tensors at once. */
#include "backends/cpu/scaling/scaling.h"
#include "backends/cpu/slices/slices.h"
#include "backends/cpu/threads/share.h"

typedef struct piece {
    char *x, *out;
    int64_t length;
} piece;

typedef struct list_job {
    const xg_cpu *cpu;
    const xg_call *call;
    piece *pieces;
    int64_t count, elements; /* the number of pieces, and their total length */
    char *norms;             /* of each piece, for total_norm */
    bool clips;              /* for clip_by_norm; otherwise it copies */
    double factor;
} list_job;

static xg_status cut_into_pieces(list_job *job)
{
    const xg_call *call = job->call;
    int width = width_of(call->dtype);
    int64_t size = elements_in(CHUNK_BYTES, width);
    for (int64_t i = 0; i < call->length; i++)
        job->count += divide_up(call->list[i].length, size);
    char *memory;
    xg_status status =
        allocate_scratch(call, job->count * (int64_t)(sizeof(piece) + sizeof(double)), &memory);
    if (status != XG_OK)
        return status;
    piece *next = job->pieces = (piece *)memory;
    for (const xg_list_entry *entry = call->list; entry < call->list + call->length; entry++) {
        for (int64_t done = 0; done < entry->length; done += size)
            *next++ = (piece){(char *)entry->data + entry->offset + done * width,
                              (char *)entry->out_data + entry->out_offset + done * width,
                              min(size, entry->length - done)};
        job->elements += entry->length;
    }
    job->norms = (char *)next;
    return XG_OK;
}

/* Pieces that together are no more than a chunk stay on the calling thread. */
static void run_pieces(list_job *job, xg_cpu_task *task)
{
    if (job->elements * width_of(job->call->dtype) > CHUNK_BYTES)
        run_chunks(job->cpu, job->count, task, job);
    else
        for (int64_t i = 0; i < job->count; i++)
            task(job, i, 0);
}

/* This is a call of p_norm that total_norm makes of the slice engine. A worker may not allocate, so the
 * call brings room for the partials of one piece, whose segments have at least BLOCK_BYTES. */
typedef struct norm_call {
    xg_call call;
    const xg_call *parent;
    double partials[CHUNK_BYTES / BLOCK_BYTES * PARTIAL_ELEMENTS];
} norm_call;

static xg_status give_scratch(const xg_call *call, uint64_t size, void **data)
{
    norm_call *own = (norm_call *)call;
    *data = own->partials;
    return size <= sizeof own->partials ? XG_OK : own->parent->scratch(own->parent, size, data);
}

/* Sets *norm, in the compute dtype, to the p-norm of `length` elements at `x`, on the calling thread. */
static xg_status take_norm(const list_job *job, char *x, int64_t length, xg_dtype dtype, double p,
                           char *norm)
{
    xg_cpu alone = *job->cpu;
    alone.threads = 1;
    xg_dtype compute = xg_dtypes[dtype].compute;
    xg_operand operands[] = {{.data = x, .dtype = dtype, .width = width_of(dtype), .strides = {1}},
                             {.data = norm, .dtype = compute, .width = width_of(compute)}};
    norm_call own;
    own.parent = job->call;
    own.call = (xg_call){.op = XG_OP_P_NORM,
                         .dtype = dtype,
                         .rank = 1,
                         .extents = {length},
                         .along = 1,
                         .operands = operands,
                         .p = p,
                         .scratch = give_scratch};
    return xg_cpu_slices(&alone, &own.call);
}

static void measure_piece(void *argument, int64_t index, int worker)
{
    (void)worker;
    const list_job *job = argument;
    const xg_call *call = job->call;
    /* It can fail only by allocating, which a piece doesn't. */
    (void)take_norm(job, job->pieces[index].x, job->pieces[index].length, call->dtype, call->p,
                    job->norms + index * call->operands[0].width);
}

/* The norm of a whole is the norm of its pieces' norms, except that counts, for p = 0, add up. */
xg_status xg_cpu_total_norm(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *out = &call->operands[0];
    list_job job = {.cpu = cpu, .call = call};
    xg_status status = cut_into_pieces(&job);
    if (status != XG_OK)
        return status;
    run_pieces(&job, measure_piece);
    return take_norm(&job, job.norms, job.count, out->dtype, call->p == 0 ? 1 : call->p, address_of(out));
}

static void clip_piece(void *argument, int64_t index, int worker)
{
    (void)worker;
    const list_job *job = argument;
    const piece *own = &job->pieces[index];
    xg_dtype dtype = job->call->dtype;
    int width = width_of(dtype);
    if (!job->clips) {
        if (own->out != own->x)
            memcpy(own->out, own->x, (size_t)(own->length * width));
        return;
    }
    scaling_job scaling = {.a = job->factor, .x_dtype = dtype};
    layout_of_array(&scaling.x, own->x, width, own->length, width);
    layout_of_array(&scaling.out.layout, own->out, width, own->length, width);
    output_prepare(&scaling.out, job->cpu, &(xg_operand){.dtype = dtype}, job->elements, &scaling.x);
    xg_cpu_scale_range(&scaling, 0, own->length);
}

xg_status xg_cpu_clip_by_norm(const xg_cpu *cpu, const xg_call *call)
{
    const char *data = address_of(&call->operands[0]);
    bool is_double = call->dtype == XG_FLOAT64;
    double norm = is_double ? *(const double *)data : *(const float *)data;
    double limit = is_double ? call->limit : (float)call->limit;
    list_job job = {.cpu = cpu, .call = call, .clips = !(norm <= limit), .factor = limit / norm};
    xg_status status = cut_into_pieces(&job);
    if (status == XG_OK)
        run_pieces(&job, clip_piece);
    return status;
}
