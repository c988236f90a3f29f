/* Splits a batch across every device present, runs masked_fill_grad on all of them at the same time, adds
 * up their parts of the learned value's gradient, and compares the result with that of one device. */
#include <crossgrad/crossgrad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TOKENS = 4096, CHANNELS = 64, MAX_DEVICES = 32 };

static const int64_t batch_shape[] = {TOKENS, CHANNELS}, mask_shape[] = {TOKENS, 1},
                     value_shape[] = {CHANNELS};

/* A shard is the part of the batch that one device works on. */
typedef struct shard {
    xg_context *context;
    int64_t first, end;           /* its range of tokens */
    xg_tensor x_grad, value_grad; /* its results, in host memory */
} shard;

static void check(xg_status status)
{
    if (status != XG_OK) {
        fprintf(stderr, "%s\n", xg_last_error());
        exit(1);
    }
}

/* Opens one shard's context on each device, and returns how many. The cpu is the first backend, and so
 * gets shards[0]. */
static int open_devices(shard *shards)
{
    int backends, opened = 0;
    check(xg_backend_count(&backends));
    for (int backend = 0; backend < backends; backend++) {
        const xg_device *device;
        for (int i = 0;
             opened < MAX_DEVICES && xg_device_get(xg_backend_name(backend), i, &device) == XG_OK; i++) {
            xg_context_options options = {.struct_size = sizeof options, .device = xg_device_id(device)};
            if (xg_context_create(&options, &shards[opened].context) == XG_OK)
                opened++;
            else
                printf("left out: %s\n", xg_last_error());
        }
    }
    return opened;
}

/* Queues a copy of the shard's rows of `batch` to its device, and returns the tensor there. */
static xg_tensor send(const shard *part, const xg_tensor *batch)
{
    xg_tensor rows = xg_tensor_slice(batch, 0, part->first, part->end, 1), sent;
    check(xg_tensor_alloc(part->context, rows.dtype, rows.rank, rows.shape, &sent));
    check(xg_copy_async(part->context, &rows, &sent));
    return sent;
}

/* Queues a copy of `result` to the host, and returns the tensor there. The memory is pinned, since a
 * driver may wait for a copy to ordinary memory. */
static xg_tensor fetch(const shard *part, const xg_tensor *result)
{
    xg_tensor pinned;
    check(xg_tensor_alloc_pinned(part->context, result->dtype, result->rank, result->shape, &pinned));
    check(xg_copy_async(part->context, result, &pinned));
    return pinned;
}

/* On an accelerator this only queues the work. Destroying the context frees all that is allocated here. */
static void start(shard *part, const xg_tensor *batch_mask, const xg_tensor *batch_gradient)
{
    xg_tensor mask = send(part, batch_mask), gradient = send(part, batch_gradient), value_grad;
    check(xg_tensor_alloc(part->context, XG_FLOAT32, 1, value_shape, &value_grad));
    check(xg_masked_fill_grad(part->context, &mask, &gradient, &gradient, &value_grad));
    part->x_grad = fetch(part, &gradient);
    part->value_grad = fetch(part, &value_grad);

    /* An OpenCL driver may hold work back until the queue is flushed, which recording an event does. */
    xg_event *queued;
    check(xg_event_create(part->context, &queued));
    check(xg_event_record(queued));
}

int main(void)
{
    /* Small whole numbers add up exactly, so the results must be equal however the batch is split. */
    static float gradients[TOKENS][CHANNELS], expected_x_grad[TOKENS][CHANNELS];
    static bool hidden[TOKENS];
    float expected_value_grad[CHANNELS], value_grad[CHANNELS] = {0};
    for (int token = 0; token < TOKENS; token++) {
        hidden[token] = token % 7 == 0;
        for (int channel = 0; channel < CHANNELS; channel++)
            gradients[token][channel] = (float)((token + 3 * channel) % 17);
    }
    xg_tensor mask = xg_host_tensor(hidden, XG_BOOL, 2, mask_shape);
    xg_tensor out_grad = xg_host_tensor(gradients, XG_FLOAT32, 2, batch_shape);

    shard shards[MAX_DEVICES] = {0};
    int count = open_devices(shards);
    xg_tensor x_grad = xg_host_tensor(expected_x_grad, XG_FLOAT32, 2, batch_shape);
    xg_tensor sum = xg_host_tensor(expected_value_grad, XG_FLOAT32, 1, value_shape);
    check(xg_masked_fill_grad(shards[0].context, &mask, &out_grad, &x_grad, &sum));

    /* The cpu starts last, since its calls return only when they are done. */
    for (int i = count - 1; i >= 0; i--) {
        shards[i].first = (int64_t)TOKENS * i / count;
        shards[i].end = (int64_t)TOKENS * (i + 1) / count;
        start(&shards[i], &mask, &out_grad);
    }

    int wrong = 0;
    for (shard *part = shards; part < shards + count; part++) {
        check(xg_synchronize(part->context));
        const xg_device *device = xg_context_device(part->context);
        printf("tokens %4d to %4d on %s (%s)\n", (int)part->first, (int)part->end - 1, xg_device_id(device),
               xg_device_name(device));
        wrong += memcmp(part->x_grad.data, expected_x_grad[part->first], part->x_grad.size) != 0;
        for (int channel = 0; channel < CHANNELS; channel++)
            value_grad[channel] += ((const float *)part->value_grad.data)[channel];
        xg_context_destroy(part->context);
    }
    for (int channel = 0; channel < CHANNELS; channel++)
        wrong += value_grad[channel] != expected_value_grad[channel];
    puts(wrong ? "the result differs from one device's" : "the result is that of one device");
    return wrong != 0;
}
