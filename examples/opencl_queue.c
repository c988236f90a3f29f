/* Runs crossgrad between two of the app's OpenCL commands, on the app's queue and buffers. The app's kernel
 * makes a causal mask, crossgrad applies it to a gradient in place, and the app reads the result. The host
 * waits once, at the end. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <crossgrad/crossgrad.h>
#include <crossgrad/opencl.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 4 };

static const char *source = "kernel void hide_future(global uchar *mask) {"
                            "    size_t row = get_global_id(0), column = get_global_id(1);"
                            "    mask[row * get_global_size(1) + column] = column > row;"
                            "}";

static void check(xg_status status)
{
    if (status != XG_OK) {
        fprintf(stderr, "%s\n", xg_last_error());
        exit(1);
    }
}

static void check_cl(cl_int result)
{
    if (result != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", result);
        exit(1);
    }
}

static cl_device_id first_device(void)
{
    cl_platform_id platforms[16];
    cl_device_id device = NULL;
    cl_uint count;
    check_cl(clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16; i++)
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS)
            break;
    return device;
}

static void queue_mask(cl_context native, cl_command_queue queue, cl_mem mask)
{
    cl_int result;
    cl_program program = clCreateProgramWithSource(native, 1, &source, NULL, &result);
    check_cl(result);
    check_cl(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "hide_future", &result);
    check_cl(result);
    check_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &mask));
    check_cl(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){SIDE, SIDE}, NULL, 0, NULL, NULL));
    check_cl(clReleaseKernel(kernel));
    check_cl(clReleaseProgram(program));
}

int main(void)
{
    float gradient[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        gradient[i] = (float)i + 1;

    cl_int result;
    cl_device_id device = first_device();
    cl_context native = clCreateContext(NULL, 1, &device, NULL, NULL, &result);
    check_cl(result);
    cl_command_queue queue = clCreateCommandQueue(native, device, 0, &result);
    check_cl(result);
    cl_mem mask_buffer = clCreateBuffer(native, CL_MEM_READ_WRITE, sizeof(bool[SIDE][SIDE]), NULL, &result);
    check_cl(result);
    cl_mem gradient_buffer =
        clCreateBuffer(native, CL_MEM_COPY_HOST_PTR, sizeof gradient, gradient, &result);
    check_cl(result);

    xg_context *context;
    check(xg_opencl_context_create(NULL, queue, &context));
    const int64_t shape[] = {SIDE, SIDE};
    xg_tensor mask = xg_opencl_tensor(context, mask_buffer, XG_BOOL, 2, shape);
    xg_tensor in_place = xg_opencl_tensor(context, gradient_buffer, XG_FLOAT32, 2, shape);

    queue_mask(native, queue, mask_buffer);
    check(xg_masked_fill_grad(context, &mask, &in_place, &in_place, NULL));
    check_cl(
        clEnqueueReadBuffer(queue, gradient_buffer, CL_TRUE, 0, sizeof gradient, gradient, 0, NULL, NULL));

    int wrong = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        printf("%3g%c", gradient[i], i % SIDE == SIDE - 1 ? '\n' : ' ');
        wrong += gradient[i] != (i % SIDE > i / SIDE ? 0 : (float)i + 1);
    }
    printf("%d wrong on %s\n", wrong, xg_device_name(xg_context_device(context)));

    xg_context_destroy(context);
    check_cl(clReleaseMemObject(gradient_buffer));
    check_cl(clReleaseMemObject(mask_buffer));
    check_cl(clReleaseCommandQueue(queue));
    check_cl(clReleaseContext(native));
    return wrong != 0;
}
