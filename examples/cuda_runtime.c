/* Uses crossgrad beside the CUDA runtime API. The library takes a cudaStream_t and pointers from cudaMalloc
 * as they are, and its calls can be captured in a graph like any other work on the stream. */
#include <crossgrad/crossgrad.h>
#include <crossgrad/cuda.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(xg_status status)
{
    if (status != XG_OK) {
        fprintf(stderr, "%s\n", xg_last_error());
        exit(1);
    }
}

static void check_cuda(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

/* Returns a vector of `length` elements if `rank` is 1. For a scalar, `rank` is 0 and `length` is 1. */
static xg_tensor allocate(const xg_context *context, xg_dtype dtype, int rank, int64_t length)
{
    void *data;
    check_cuda(cudaMalloc(&data, (size_t)length * xg_dtype_size(dtype)));
    return xg_device_tensor(xg_context_device(context), data, dtype, rank, &length);
}

int main(void)
{
    cudaStream_t stream;
    xg_context *context;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(xg_cuda_context_create(NULL, stream, &context));
    xg_tensor mask = allocate(context, XG_BOOL, 1, 4);
    xg_tensor out_grad = allocate(context, XG_FLOAT32, 1, 4);
    xg_tensor value_grad = allocate(context, XG_FLOAT32, 0, 1);

    /* A first run, outside the capture, loads the kernels and allocates their scratch memory. */
    check(xg_masked_fill_grad(context, &mask, &out_grad, NULL, &value_grad));

    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(xg_masked_fill_grad(context, &mask, &out_grad, NULL, &value_grad));
    check_cuda(cudaStreamEndCapture(stream, &graph));
    check_cuda(cudaGraphInstantiate(&replay, graph, 0));

    const bool masked[] = {true, false, false, true};
    const float gradients[] = {1, 2, 4, 8};
    float sum = 0;
    check_cuda(cudaMemcpyAsync(mask.data, masked, sizeof masked, cudaMemcpyHostToDevice, stream));
    check_cuda(cudaMemcpyAsync(out_grad.data, gradients, sizeof gradients, cudaMemcpyHostToDevice, stream));
    check_cuda(cudaGraphLaunch(replay, stream));
    check_cuda(cudaMemcpyAsync(&sum, value_grad.data, sizeof sum, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    printf("value_grad is %g on %s\n", sum, xg_device_name(xg_context_device(context)));

    check_cuda(cudaGraphExecDestroy(replay));
    check_cuda(cudaGraphDestroy(graph));
    xg_context_destroy(context);
    check_cuda(cudaFree(mask.data));
    check_cuda(cudaFree(out_grad.data));
    check_cuda(cudaFree(value_grad.data));
    check_cuda(cudaStreamDestroy(stream));
    return sum != 9;
}
