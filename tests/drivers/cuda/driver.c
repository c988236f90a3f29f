/* The stand-in's start, devices, contexts and faults. Three environment variables steer it:
 *
 *   FAKE_CUDA_DEVICES   The number of devices, which is 1 by default.
 *   FAKE_CUDA_FAULT     One of stub, old_driver, mismatch, old_gpu, exclusive, old_ptx, no_jit and lost.
 *                       With lost, the next kernel to run takes its context down. There is also green,
 *                       with which every stream that the app made is a green context's to a driver of
 *                       CUDA 12, which doesn't give its context.
 *   FAKE_CUDA_FREE      With waits, cuMemFree first runs all pending work, as NVIDIA's driver does.
 *                       Otherwise work on freed memory is a fault.
 */
#include "tests/drivers/cuda/driver.h"

enum { MAX_DEVICES = 4, MAX_STACK_DEPTH = 16 };

driver_controls fake_controls;

static xg_lock lock = XG_LOCK_INIT;
static bool started;
static struct CUctx_st primary_contexts[MAX_DEVICES];
static _Thread_local CUcontext context_stack[MAX_STACK_DEPTH];
static _Thread_local int stack_depth;

bool fault_is(const char *name)
{
    return variable_is("FAKE_CUDA_FAULT", name);
}

void *new_object(size_t size)
{
    void *object = calloc(1, size);
    require(object, "the host has memory");
    fake_controls.objects++;
    return object;
}

void delete_object(void *object)
{
    fake_controls.objects--;
    free(object);
}

CUcontext current_context(void)
{
    return stack_depth ? context_stack[stack_depth - 1] : NULL;
}

CUresult enter_driver(int needs)
{
    xg_lock_acquire(&lock);
    if (!started && fault_is("stub"))
        return CUDA_ERROR_STUB_LIBRARY;
    if (!started && (needs & STARTED))
        return CUDA_ERROR_NOT_INITIALIZED;
    if (!(needs & UNDOES) && countdown_ends(&fake_controls))
        return fake_controls.out_of_memory ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
    if ((needs & CONTEXT) == CONTEXT) {
        if (!current_context() || !current_context()->references)
            return CUDA_ERROR_INVALID_CONTEXT;
        if (current_context()->fault)
            return current_context()->fault;
    }
    return needs & NO_CAPTURE ? check_captures() : CUDA_SUCCESS;
}

void leave_driver(const CUresult *entry)
{
    (void)entry;
    xg_lock_release(&lock);
}

static int device_count(void)
{
    long count = variable_number("FAKE_CUDA_DEVICES", 1);
    require(count <= MAX_DEVICES, "there are at most 4 devices");
    return (int)count;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are NVIDIA's */

CUresult cuGetErrorName(CUresult error, const char **name)
{
    ENTER(UNDOES);
    *name = error == CUDA_ERROR_OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
            : error == CUDA_ERROR_UNKNOWN         ? "CUDA_ERROR_UNKNOWN"
                                                  : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER(NOTHING);
    *version = fault_is("old_driver") ? 11040 : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    ENTER(NOTHING);
    require(flags == 0, "cuInit takes 0");
    if (fault_is("mismatch"))
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    started = device_count() > 0;
    return started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(STARTED);
    *count = device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index)
{
    ENTER(STARTED);
    *device = index;
    return index >= 0 && index < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER(STARTED);
    (void)snprintf(name, size, "simulated GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    ENTER(STARTED);
    (void)device;
    *bytes = DEVICE_MEMORY;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER(STARTED);
    (void)device;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = fault_is("old_gpu") ? 7 : 8;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = 0;
    else if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value = 2;
    else if (attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        *value = SHARED_BYTES;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static void retain(CUcontext context, CUdevice device)
{
    if (!context->references)
        *context = (struct CUctx_st){.device = device, .default_stream = new_stream(context)};
    context->references++;
    fake_controls.objects++;
}

static void release(CUcontext context)
{
    require(context && context->references > 0, "a context is released no more often than it was retained");
    if (context->references == 1)
        delete_stream(context->default_stream);
    context->references--;
    fake_controls.objects--;
}

static void push(CUcontext context)
{
    require(context && context->references, "a context is alive when it is made current");
    require(stack_depth < MAX_STACK_DEPTH, "every context that is pushed is popped");
    context_stack[stack_depth++] = context;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER(STARTED);
    if (fault_is("exclusive"))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    *context = &primary_contexts[device];
    retain(*context, device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER(STARTED | UNDOES);
    release(&primary_contexts[device]);
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device)
{
    (void)parameters;
#else
CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device)
{
#endif
    ENTER(STARTED);
    (void)flags;
    *context = new_object(sizeof **context);
    retain(*context, device);
    push(*context);
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context)
{
    ENTER(STARTED | UNDOES);
    if (current_context() == context)
        stack_depth--;
    release(context);
    delete_object(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER(STARTED);
    push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER(STARTED | UNDOES);
    if (!stack_depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = context_stack[--stack_depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER(STARTED);
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER(CONTEXT);
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
