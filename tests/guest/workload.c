#include "tests/guest/workload.h"

#include "tests/unit/steps.h"

#include <crossgrad/tape.h>
#include <stdlib.h>
#include <string.h>

workload workload_create(int64_t rows)
{
    size_t count = (size_t)rows * WORKLOAD_COLUMNS;
    workload work = {
        rows, malloc(count * sizeof(float)), calloc(2 * count, sizeof(float)), malloc(count), malloc(count),
        0};
    if (!work.x || !work.y || !work.mask || !work.third)
        abort();
    /* The inputs are exact in any rounding mode. One is subnormal, to expose a mode that flushes those. */
    for (size_t i = 0; i < count; i++) {
        work.x[i] = i ? (float)(i * 7919 % 1021) / 256 : 0x1p-140F;
        work.mask[i] = i * i % 7 < 2;
        work.third[i] = i % 3 == 0;
    }
    return work;
}

void workload_destroy(workload *work)
{
    free(work->x);
    free(work->y);
    free(work->mask);
    free(work->third);
}

static void take_digest(workload *work)
{
    for (int64_t i = 0; i < 2 * work->rows * WORKLOAD_COLUMNS; i++) {
        uint32_t bits;
        memcpy(&bits, &work->y[i], sizeof bits);
        work->digest = (work->digest + bits + 1) * 0x100000001b3;
    }
}

static xg_value *times_input(void *user, xg_tape *t, xg_value *const *inputs, size_t index,
                             xg_value *out_grad)
{
    (void)user;
    return xg_tape_multiply(t, out_grad, inputs[index]);
}

static xg_status run_tape(xg_context *context, const xg_tensor *host_x, const xg_tensor *host_mask,
                          const xg_tensor *y)
{
    xg_tape *t;
    xg_status status = xg_tape_create(context, &t);
    if (status != XG_OK)
        return status;
    xg_value *x = xg_tape_input(t, host_x), *mask = xg_tape_input(t, host_mask), *first, *second;
    xg_value *scores =
        xg_tape_softmax(t, xg_tape_masked_fill(t, x, mask, xg_tape_scalar(t, XG_FLOAT32, 1)), 0);
    scores = xg_tape_custom(t, scores, 1, &scores, times_input, NULL);
    xg_value *picked = xg_tape_masked_select(t, xg_tape_logcumsumexp(t, scores, 1, XG_SCAN_REVERSE), mask);
    xg_tape_gradient(t, xg_tape_p_norm(t, picked, 3, 0), NULL, 1, &x, XG_GRADIENT_RECORD, &first);
    xg_tape_gradient(t, xg_tape_abs(t, first), NULL, 1, &x, 0, &second);
    status = xg_tape_read(t, second, y);
    xg_tape_destroy(t);
    return status;
}

static xg_status run_event(xg_context *context)
{
    xg_event *event;
    xg_status status = xg_event_create(context, &event);
    if (status == XG_OK)
        status = xg_event_record(event);
    xg_event_destroy(event);
    return status;
}

xg_status workload_run(workload *work, xg_context *context)
{
    const int64_t shape[] = {work->rows, WORKLOAD_COLUMNS}, with_gaps[] = {work->rows, 2 * shape[1]};
    int64_t count, label = 2;
    xg_tensor labels = xg_host_tensor(&label, XG_INT64, 0, NULL);
    xg_tensor host_x = xg_host_tensor(work->x, XG_FLOAT32, 2, shape);
    xg_tensor wide = xg_host_tensor(work->y, XG_FLOAT32, 2, with_gaps);
    operands on = {
        .mask = xg_host_tensor(work->mask, XG_BOOL, 2, shape),
        .third = xg_host_tensor(work->third, XG_BOOL, 2, shape),
        .labels = xg_tensor_broadcast(&labels, 1, shape),
        .value = xg_host_tensor(&work->x[1], XG_FLOAT32, 0, NULL),
        .out = xg_tensor_slice(&wide, 1, 0, with_gaps[1], 2),
        .total = xg_host_tensor(&work->y[1], XG_FLOAT32, 0, NULL),
        .count = xg_host_tensor(&count, XG_INT64, 0, NULL),
    };
    memset(work->y, 0, wide.size);
    work->digest = 0;

    xg_status status = xg_tensor_alloc(context, XG_FLOAT32, 2, shape, &on.x);
    if (status == XG_OK)
        status = xg_copy(context, &host_x, &on.x);
    on.gradient = on.x;
    for (int step = 0; step <= step_count && status == XG_OK; step++) {
        status =
            step < step_count ? take_step(context, step, &on) : run_tape(context, &on.x, &on.mask, &on.out);
        take_digest(work);
    }
    if (status == XG_OK)
        status = run_event(context);
    xg_tensor_free(context, &on.x);
    return status;
}

uint64_t workload_digest(xg_context *context, int64_t rows)
{
    workload work = workload_create(rows);
    uint64_t digest = workload_run(&work, context) == XG_OK ? work.digest : 0;
    workload_destroy(&work);
    return digest;
}
