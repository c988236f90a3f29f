/* Captures a masked loss's forward and backward pass in a CUDA graph, on the app's own stream and memory,
 * and replays it with a different mask each time. The count of selected elements stays on the device, so
 * nothing in the graph depends on the host. This example uses CUDA's driver API, and cuda_runtime.c its
 * runtime API. */
#include <crossgrad/crossgrad.h>
#include <crossgrad/cuda.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 1000 };

/* The device and the host each hold one of these, so that a single copy moves all the tensors. */
typedef struct batch {
    float x[LENGTH], selected[LENGTH], x_grad[LENGTH];
    int64_t count;
    bool mask[LENGTH];
} batch;

static void check(xg_status status)
{
    if (status != XG_OK) {
        fprintf(stderr, "%s\n", xg_last_error());
        exit(1);
    }
}

static void check_cuda(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "CUDA error %d\n", (int)result);
        exit(1);
    }
}

/* The loss is half the sum of the squares of `selected`, so its gradient is `selected` itself. `memory` is
 * the address of the device's batch. */
static void forward_and_backward(xg_context *context, CUdeviceptr memory)
{
    const int64_t shape[] = {LENGTH};
    xg_tensor x = xg_cuda_tensor(context, memory + offsetof(batch, x), XG_FLOAT32, 1, shape);
    xg_tensor mask = xg_cuda_tensor(context, memory + offsetof(batch, mask), XG_BOOL, 1, shape);
    xg_tensor selected = xg_cuda_tensor(context, memory + offsetof(batch, selected), XG_FLOAT32, 1, shape);
    xg_tensor x_grad = xg_cuda_tensor(context, memory + offsetof(batch, x_grad), XG_FLOAT32, 1, shape);
    xg_tensor count = xg_cuda_tensor(context, memory + offsetof(batch, count), XG_INT64, 0, NULL);
    check(xg_masked_select(context, &x, &mask, &selected, &count));
    check(xg_masked_select_grad(context, &mask, &selected, &x_grad, &count));
}

int main(void)
{
    CUdevice device;
    CUcontext primary;
    CUstream stream;
    CUdeviceptr memory;
    batch *host;
    check_cuda(cuInit(0));
    check_cuda(cuDeviceGet(&device, 0));
    check_cuda(cuDevicePrimaryCtxRetain(&primary, device));
    check_cuda(cuCtxPushCurrent(primary));
    check_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check_cuda(cuMemAlloc(&memory, sizeof(batch)));
    check_cuda(cuMemHostAlloc((void **)&host, sizeof(batch), 0));

    xg_context *context;
    check(xg_cuda_context_create(NULL, stream, &context));
    /* A first run, outside the capture, loads the kernels and allocates their scratch memory. */
    forward_and_backward(context, memory);

    CUgraph graph;
    CUgraphExec replay;
    check_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    check_cuda(cuMemcpyHtoDAsync(memory, host, sizeof(batch), stream));
    forward_and_backward(context, memory);
    check_cuda(cuMemcpyDtoHAsync(host, memory, sizeof(batch), stream));
    check_cuda(cuStreamEndCapture(stream, &graph));
    check_cuda(cuGraphInstantiate(&replay, graph, 0));

    int wrong = 0;
    for (int every = 2; every <= 10; every += 4) {
        for (int i = 0; i < LENGTH; i++) {
            host->x[i] = (float)(i + every);
            host->mask[i] = i % every == 0;
        }
        check_cuda(cuGraphLaunch(replay, stream));
        check_cuda(cuStreamSynchronize(stream));
        printf("one in %d: %d selected\n", every, (int)host->count);
        wrong += host->count != (LENGTH + every - 1) / every;
        for (int i = 0; i < LENGTH; i++)
            wrong += host->x_grad[i] != (host->mask[i] ? host->x[i] : 0);
    }
    printf("%d wrong on %s\n", wrong, xg_device_name(xg_context_device(context)));

    /* The order matters: the graph uses the context's kernels and scratch memory, and the context uses the
     * stream. */
    check_cuda(cuGraphExecDestroy(replay));
    check_cuda(cuGraphDestroy(graph));
    xg_context_destroy(context);
    check_cuda(cuStreamDestroy(stream));
    check_cuda(cuMemFreeHost(host));
    check_cuda(cuMemFree(memory));
    check_cuda(cuDevicePrimaryCtxRelease(device));
    return wrong != 0;
}
