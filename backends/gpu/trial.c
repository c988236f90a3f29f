#include "backends/gpu/trial.h"

#include "backends/gpu/images.h"
#include "backends/gpu/job.h"
#include "backends/gpu/known_answers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A slice of ROW_LENGTH is too long for short rows in any group, and has no ends. */
    SHORT_LENGTH = 6,
    ROW_LENGTH = 40,

    /* Any other call has a whole batch for the largest group, which is also a chunk, and then a tail. */
    BATCH_BYTES = XG_GPU_GROUP_SIZE * XG_GPU_BATCH * XG_GPU_VEC_BYTES,
    TAIL_LENGTH = 5,

    MAX_SCRATCH = 8,
    JUNK = 0xa5
};

typedef struct trial {
    xg_call call;
    const xg_backend *driver;
    xg_queue *queue;
    const uint8_t *roles;
    int length;
    xg_operand operands[XG_GPU_ROLES];
    xg_list_entry entry;
    double *values[XG_GPU_ROLES]; /* An output's are NaN where nothing is promised. */
    char *bytes;                  /* the operands, one after another */
    uint64_t size;
    void *buffers[1 + MAX_SCRATCH];
    int buffer_count;
} trial;

static xg_status allocate(const xg_call *call, uint64_t size, void **data)
{
    trial *t = (trial *)call;
    if (t->buffer_count > MAX_SCRATCH)
        return xg_fail(t->queue->error, XG_ERROR_DEVICE, "the test of a kernel asks for too many buffers");
    xg_status status = t->driver->allocate(t->queue, size, data);
    if (status == XG_OK)
        t->buffers[t->buffer_count++] = *data;
    return status;
}

/* Waits even after a failure, since queued work may be using memory that is about to be freed. */
static xg_status finish(const xg_backend *driver, xg_queue *queue, xg_status status)
{
    if (status == XG_OK && (status = driver->wait(queue)) == XG_OK)
        return XG_OK;
    xg_error first = *queue->error;
    driver->wait(queue);
    *queue->error = first;
    return status;
}

static xg_dtype dtype_of(int role, xg_gpu_build build)
{
    const xg_dtype dtypes[] = {
        [XG_GPU_ROLE_DATA] = build.narrow_dtype ? build.narrow_dtype : build.variant,
        [XG_GPU_ROLE_WIDE] = build.variant,
        [XG_GPU_ROLE_COMPUTE] = xg_dtypes[build.variant].compute,
        [XG_GPU_ROLE_MASK] = XG_BOOL,
        [XG_GPU_ROLE_INDEX] = XG_INT64,
    };
    return dtypes[role & XG_GPU_ROLE_DTYPES];
}

/* Returns element `i` of the input in `slot`. The values have no period, so a misplaced vector shows. A
 * mask starts with true and false. */
static double input_value(const trial *t, int slot, int i)
{
    uint32_t hash = (uint32_t)(i * XG_GPU_ROLES + slot + 1) * 0x9e3779b9;
    hash = (hash ^ hash >> 15) * 0x85ebca6b >> 30;
    if ((t->roles[slot] & XG_GPU_ROLE_DTYPES) == XG_GPU_ROLE_INDEX)
        return t->length - 1 - i;
    if (t->operands[slot].dtype == XG_BOOL)
        return i < 2 ? i == 0 : hash & 1;
    return 1 + hash;
}

/* Returns the bits of the whole number `value` in a dtype that is not complex. Integer data has it in every
 * byte, which moves and sums preserve, so that a lost word shows. */
static uint64_t bits_of(double value, xg_dtype dtype, int role)
{
    uint64_t single = xg_gpu_compute_bits(value, XG_FLOAT32);
    switch (dtype) {
    case XG_BOOL:
        return value != 0;
    case XG_FLOAT16:
        return (single >> 13) - ((127 - 15) << 10);
    case XG_BFLOAT16:
        return single >> 16;
    case XG_FLOAT32:
    case XG_FLOAT64:
        return xg_gpu_compute_bits(value, dtype);
    default:
        return (uint64_t)value *
               ((role & XG_GPU_ROLE_DTYPES) == XG_GPU_ROLE_INDEX ? 1 : 0x0101010101010101);
    }
}

/* The tolerances are far wider than any sound device's errors, which are the conformance suite's to judge.
 */
static bool matches(uint64_t bits, double value, xg_dtype dtype, int role)
{
    int width = xg_dtypes[dtype].width;
    if (xg_dtypes[dtype].kind != XG_KIND_FLOAT)
        return (bits ^ bits_of(value, dtype, role)) << (64 - 8 * width) == 0;
    uint32_t word = (uint32_t)(dtype == XG_FLOAT16    ? bits >> 15 << 31 | (bits & 0x7fff) << 13
                               : dtype == XG_BFLOAT16 ? bits << 16
                                                      : bits);
    float single;
    double got;
    memcpy(&single, &word, sizeof single);
    memcpy(&got, &bits, sizeof got);
    if (dtype != XG_FLOAT64)
        got = single * (dtype == XG_FLOAT16 ? 0x1p112 : 1);
    return fabs(got - value) <= (width == 2 ? 1e-2 : 1e-4) * fabs(value) + 1e-4;
}

/* Writes the inputs' bytes or, with `compares`, returns whether the outputs' are right. A complex element's
 * imaginary part is twice its real part. */
static bool visit_elements(const trial *t, bool compares)
{
    for (int slot = 0; slot < XG_GPU_ROLES; slot++) {
        int role = t->roles[slot];
        if (!role || compares != ((role & XG_GPU_ROLE_OUT) != 0))
            continue;
        const xg_operand *operand = &t->operands[slot];
        xg_dtype dtype = xg_real_dtype(operand->dtype);
        size_t width = (size_t)xg_dtypes[dtype].width, parts = operand->width / width;
        for (size_t i = 0; i < parts * (role & XG_GPU_ROLE_ONE ? 1 : t->length); i++) {
            char *address = t->bytes + operand->offset + i * width;
            double value = t->values[slot][i / parts] * (double)(1 + i % parts);
            uint64_t bits = compares ? 0 : bits_of(value, dtype, role);
            memcpy(compares ? (void *)&bits : address, compares ? address : (void *)&bits, width);
            if (compares && !isnan(value) && !matches(bits, value, dtype, role))
                return false;
        }
    }
    return true;
}

/* Describes the call, whose nest is one slice, and lays out its operands. A column has an inner axis. */
static void plan(trial *t, const xg_gpu_known_answer *answer, xg_gpu_build build)
{
    t->roles = answer->roles;
    t->length = build.layout == XG_GPU_ROWS ? ROW_LENGTH
                : build.layout              ? SHORT_LENGTH
                                            : BATCH_BYTES / xg_dtypes[build.variant].width + TAIL_LENGTH;
    bool takes_list = answer->op == XG_OP_TOTAL_NORM || answer->op == XG_OP_CLIP_BY_NORM;
    t->call = (xg_call){.op = answer->op,
                        .dtype = dtype_of(XG_GPU_ROLE_DATA, build),
                        .rank = build.layout == XG_GPU_COLUMNS ? 2 : 1,
                        .along = 1,
                        .extents = {t->length, 1},
                        .operands = t->operands,
                        .function = answer->function,
                        .length = takes_list ? 1 : t->length,
                        .scratch = allocate,
                        .list = &t->entry,
                        XG_GPU_KNOWN_ATTRIBUTES};
    for (int slot = 0; slot < XG_GPU_ROLES; slot++) {
        int role = t->roles[slot];
        xg_dtype dtype = dtype_of(role, build);
        uint16_t width = (uint16_t)xg_dtypes[dtype].width;
        if (role)
            t->operands[slot] = (xg_operand){NULL, t->size, dtype, width, 0, {!(role & XG_GPU_ROLE_ONE)}};
        t->size += xg_gpu_divide_up((uint64_t)t->length * width, XG_GPU_VEC_BYTES) * XG_GPU_VEC_BYTES;
    }
}

static void set_inputs(trial *t, double *values)
{
    for (int slot = 0; slot < XG_GPU_ROLES; slot++, values += t->length) {
        int role = t->roles[slot];
        t->values[slot] = values;
        for (int i = 0; role && i < t->length; i++)
            values[i] = role & XG_GPU_ROLE_OUT ? NAN : input_value(t, slot, role & XG_GPU_ROLE_ONE ? 0 : i);
    }
    memset(t->bytes, JUNK, t->size);
    visit_elements(t, false);
}

static xg_status run(trial *t)
{
    void *data = NULL;
    xg_status status = allocate(&t->call, t->size, &data);
    if (status != XG_OK)
        return status;
    for (int slot = 0; slot < XG_GPU_ROLES; slot++)
        t->operands[slot].data = t->roles[slot] ? data : NULL;
    t->entry = (xg_list_entry){data, t->operands[1].offset, t->length, data, t->operands[2].offset};
    const xg_kernel_entry *entry = xg_gpu_kernels;
    while (entry->op != t->call.op)
        entry++;

    status = t->driver->write(t->queue, data, 0, t->bytes, t->size);
    if (status == XG_OK)
        status = entry->kernel(t->queue, &t->call);
    if (status == XG_OK)
        status = t->driver->read(t->queue, data, 0, t->bytes, t->size);
    status = finish(t->driver, t->queue, status);
    while (t->buffer_count)
        t->driver->release(t->queue, t->buffers[--t->buffer_count]);
    return status;
}

xg_status xg_gpu_try_kernel(const xg_backend *driver, xg_queue *queue, const xg_gpu_launch *launch,
                            bool *is_right)
{
    const xg_gpu_known_answer *answer = xg_gpu_known_answer_of(launch->kernel);
    *is_right = true;
    if (!answer)
        return XG_OK;
    trial t = {.driver = driver, .queue = queue};
    plan(&t, answer, launch->build);
    size_t value_count = (size_t)t.length * XG_GPU_ROLES;
    double *values = malloc(value_count * sizeof *values + t.size);
    if (!values)
        return xg_gpu_no_host_memory(queue->error);
    t.bytes = (char *)(values + value_count);
    set_inputs(&t, values);
    answer->formula(&t.call, t.length, t.values);
    xg_status status = run(&t);
    *is_right = status == XG_OK && visit_elements(&t, true);
    free(values);
    return status;
}

xg_status xg_gpu_try_long_loop(const xg_backend *driver, xg_queue *queue, const xg_gpu_launch *launch,
                               bool *ends_early)
{
    const xg_gpu_elementwise_arguments arguments = {.count = 70000, .function = 0x9e3779b9};
    xg_gpu_launch own = {launch->build, launch->kernel, .groups = 1, .arguments = &arguments,
                         .arguments_size = sizeof arguments};
    uint32_t got = 0, expected = 0;
    xg_status status = xg_gpu_fit_groups(queue, &own);
    if (status == XG_OK)
        status = driver->allocate(queue, sizeof got, &own.buffers[0]);
    if (status != XG_OK)
        return status;
    const xg_gpu_queue *device = queue->state;
    status = device->launch(queue, &own);
    if (status == XG_OK)
        status = driver->read(queue, own.buffers[0], 0, &got, sizeof got);
    for (uint64_t left = arguments.count; left > 0; left--)
        expected = (expected ^ expected >> 7) * arguments.function + 1;
    status = finish(driver, queue, status);
    driver->release(queue, own.buffers[0]);
    *ends_early = got != expected;
    return status;
}
