#include "tests/guest/workload.h"

#include <crossgrad/tape.h>
#include <stdlib.h>
#include <string.h>

workload workload_create(int64_t rows)
{
    size_t count = (size_t)rows * WORKLOAD_COLUMNS;
    workload work = {rows, malloc(count * sizeof(float)), calloc(2 * count, sizeof(float)), malloc(count),
                     0};
    if (!work.x || !work.y || !work.mask)
        abort();
    /* Exact in any rounding mode, with one subnormal for a mode that flushes them. */
    for (size_t i = 0; i < count; i++) {
        work.x[i] = i ? (float)(i * 7919 % 1021) / 256 : 0x1p-140F;
        work.mask[i] = i * i % 7 < 2;
    }
    return work;
}

void workload_destroy(workload *work)
{
    free(work->x);
    free(work->y);
    free(work->mask);
}

static void take_digest(workload *work)
{
    for (int64_t i = 0; i < work->rows * WORKLOAD_COLUMNS; i++) {
        uint32_t bits;
        memcpy(&bits, &work->y[2 * i], sizeof bits);
        work->digest = (work->digest + bits + 1) * 0x100000001b3;
    }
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

enum { STEPS = 13 };

static xg_status run_step(workload *work, xg_context *c, int step, const xg_tensor *x)
{
    int64_t selected;
    xg_tensor host_x = xg_host_tensor(work->x, XG_FLOAT32, 2, x->shape),
              mask = xg_host_tensor(work->mask, XG_BOOL, 2, x->shape);
    xg_tensor wide =
        xg_host_tensor(work->y, XG_FLOAT32, 2, (int64_t[]){work->rows, (int64_t)2 * WORKLOAD_COLUMNS});
    xg_tensor y = xg_tensor_slice(&wide, 1, 0, wide.shape[1], 2), y_row = xg_tensor_slice(&y, 0, 0, 1, 1);
    xg_tensor x_row = xg_tensor_slice(x, 0, 1, 2, 1), count = xg_host_tensor(&selected, XG_INT64, 0, NULL);
    xg_tensor value = xg_host_tensor(&(double){0.1}, XG_FLOAT64, 0, NULL);
    switch (step) {
    case 0:
        return xg_copy(c, &host_x, x);
    case 1:
        return xg_masked_fill(c, x, &mask, &value, &y);
    case 2:
        return xg_masked_fill_grad(c, &mask, x, NULL, &y_row);
    case 3:
        return xg_masked_select(c, x, &mask, &y, &count);
    case 4:
        return xg_masked_select_grad(c, &mask, x, &y_row, &count);
    case 5:
        return xg_softmax(c, x, XG_ALL_AXES, &y);
    case 6:
        return xg_softmax_grad(c, x, x, 1, &y);
    case 7:
        return xg_logcumsumexp(c, x, 0, XG_SCAN_EXCLUSIVE, &y);
    case 8:
        return xg_logcumsumexp_grad(c, x, x, 1, 0, &y);
    case 9:
        return xg_p_norm(c, x, 1.5, 0, &y_row);
    case 10:
        return xg_p_norm_grad(c, x, NULL, &x_row, 2, 0, &y);
    case 11:
        return run_tape(c, x, &mask, &y);
    default:
        return run_event(c);
    }
}

xg_status workload_run(workload *work, xg_context *context)
{
    xg_tensor x;
    xg_status status =
        xg_tensor_alloc(context, XG_FLOAT32, 2, (int64_t[]){work->rows, WORKLOAD_COLUMNS}, &x);
    memset(work->y, 0, (size_t)work->rows * 2 * WORKLOAD_COLUMNS * sizeof *work->y);
    work->digest = 0;
    for (int step = 0; step < STEPS && status == XG_OK; step++) {
        status = run_step(work, context, step, &x);
        take_digest(work);
    }
    xg_tensor_free(context, &x);
    return status;
}

uint64_t workload_digest(xg_context *context, int64_t rows)
{
    workload work = workload_create(rows);
    uint64_t digest = workload_run(&work, context) == XG_OK ? work.digest : 0;
    workload_destroy(&work);
    return digest;
}
