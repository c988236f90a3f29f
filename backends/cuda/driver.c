#include "backends/cuda/driver.h"

#include "include/internal/platform.h"

#define OTHER_BACKEND ", or choose another backend"
#define UPDATE_DRIVER "update the NVIDIA driver, or rebuild crossgrad with an older CUDA toolkit"

xg_cuda_driver xg_cuda;

/* Returns advice for a `result` that means that CUDA cannot be used on this machine, and NULL for any
 * other. */
static const char *remedy(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
        return "libcuda.so.1 is the toolkit's stub, not a driver; install the NVIDIA driver and take the "
               "stubs folder off LD_LIBRARY_PATH";
    case CUDA_ERROR_NO_DEVICE:
        return "the NVIDIA driver finds no GPU; check nvidia-smi, CUDA_VISIBLE_DEVICES, and that a "
               "container was given one";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return "libcuda.so.1 does not match the kernel's NVIDIA module; reboot after a driver update, or "
               "take the compatibility libraries off the library path";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "the GPU is prohibited, or another process has it to itself; check its compute mode with "
               "nvidia-smi";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return "the driver is too old for this build's PTX; " UPDATE_DRIVER;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
        return "this build has no machine code for the GPU, and the driver cannot compile its PTX; "
               "rebuild crossgrad with the GPU in -Dgpu_architectures";
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
        return "the driver cannot read this build's kernels; " UPDATE_DRIVER;
    default:
        return NULL;
    }
}

static const char *result_name(CUresult result)
{
    const char *name = NULL;
    bool named = xg_cuda.cuGetErrorName && xg_cuda.cuGetErrorName(result, &name) == CUDA_SUCCESS;
    return named ? name : "an error";
}

xg_status xg_cuda_check(xg_error *error, const char *function, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return XG_OK;
    if (remedy(result))
        return xg_fail(error, XG_ERROR_UNAVAILABLE, "%s (%s gave error %d)", remedy(result), function,
                       (int)result);
    return xg_fail(error, result == CUDA_ERROR_OUT_OF_MEMORY ? XG_ERROR_OUT_OF_MEMORY : XG_ERROR_DEVICE,
                   "%s failed with %s (%d)", function, result_name(result), (int)result);
}

/* Fills xg_cuda from `library`. Returns the name of a function that it lacks, or NULL. */
static const char *find_functions(void *library)
{
    const char *missing = NULL;
#define STRING(function) #function
#define FIND(function)                                                                                     \
    xg_cuda.function = (__typeof__(function) *)xg_library_require(library, STRING(function), &missing);
    XG_CUDA_FUNCTIONS(FIND)
    return missing;
}

xg_status xg_cuda_start(xg_error *error)
{
    /* The library is never closed, because the driver starts threads of its own. */
    static void *library;
    if (xg_cuda.version)
        return XG_OK;
    if (!library && !(library = xg_library_open("libcuda.so.1")))
        return xg_fail(error, XG_ERROR_UNAVAILABLE,
                       "libcuda.so.1 cannot be loaded (%s); install the NVIDIA driver" OTHER_BACKEND,
                       xg_library_error());
    const char *missing = find_functions(library);

    /* An old driver lacks functions too, but its age is the better explanation. */
    int version = 0;
    if (xg_cuda.cuDriverGetVersion) {
        xg_status status = XG_CUDA(error, cuDriverGetVersion, &version);
        if (status)
            return status;
        if (version / 1000 < CUDA_VERSION / 1000)
            return xg_fail(
                error, XG_ERROR_UNAVAILABLE,
                "the driver is too old: it has CUDA %d.%d and this build needs %d.0; " UPDATE_DRIVER,
                version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
    }
    if (missing)
        return xg_fail(error, XG_ERROR_UNAVAILABLE, "libcuda.so.1 lacks %s; " UPDATE_DRIVER, missing);

    CUresult result = xg_cuda.cuInit(0);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY && !remedy(result))
        return xg_fail(
            error, XG_ERROR_UNAVAILABLE,
            "the NVIDIA driver does not start: cuInit failed with %s (%d); check nvidia-smi" OTHER_BACKEND,
            result_name(result), (int)result);
    if (result == CUDA_SUCCESS)
        xg_cuda.version = version;
    return xg_cuda_check(error, "cuInit", result);
}

xg_status xg_cuda_context_of(CUstream stream, CUcontext *context, xg_error *error)
{
    CUresult result = xg_cuda.cuStreamGetCtx(stream, context);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return xg_fail(
            error, XG_ERROR_UNSUPPORTED,
            "the stream is a green context's, whose CUcontext this driver for CUDA %d.%d does not give; "
            "use an ordinary stream, or a driver for CUDA 13",
            xg_cuda.version / 1000, xg_cuda.version % 1000 / 10);
    return xg_cuda_check(error, "cuStreamGetCtx", result);
}

xg_cuda_visit xg_cuda_enter(CUcontext context, xg_error *error)
{
    xg_cuda_visit visit = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    visit.status = XG_CUDA(error, cuCtxPushCurrent, context);
    visit.pushed = visit.status == XG_OK;
    if (visit.pushed)
        visit.status = XG_CUDA(error, cuThreadExchangeStreamCaptureMode, &visit.mode);
    return visit;
}

xg_status xg_cuda_leave(xg_cuda_visit visit)
{
    /* These undo calls that worked, so they fail only once the driver has shut down. */
    CUcontext context;
    if (visit.mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        (void)xg_cuda.cuThreadExchangeStreamCaptureMode(&visit.mode);
    if (visit.pushed)
        (void)xg_cuda.cuCtxPopCurrent(&context);
    return visit.status;
}
