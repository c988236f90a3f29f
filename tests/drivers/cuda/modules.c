/* Modules and launches. A fatbin is checked only for its magic number, since the kernels that run are those
 * of the host build. */
#include "tests/drivers/cuda/driver.h"

#include <dlfcn.h>

#define FATBIN_MAGIC UINT32_C(0xba55ed50)

enum { DEFAULT_SHARED_BYTES = (48 << 10) - XG_GPU_STATIC_LOCAL_BYTES };

struct CUmod_st {
    CUcontext context;
    CUfunction functions;
};

struct CUfunc_st {
    CUfunction next;
    CUcontext context;
    xg_symbol kernel;
    unsigned shared_limit;
};

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are NVIDIA's */

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(CONTEXT | NO_CAPTURE);
    if (fault_is("old_ptx"))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (fault_is("no_jit"))
        return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
    if ((uintptr_t)image % 8 || memcmp(image, &(uint32_t){FATBIN_MAGIC}, sizeof(uint32_t)) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    *module = new_object(sizeof **module);
    (*module)->context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(STARTED | UNDOES);
    require(module->context->references, "a module is unloaded before its context goes");
    while (module->functions) {
        CUfunction function = module->functions;
        module->functions = function->next;
        delete_object(function);
    }
    delete_object(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(CONTEXT);
    /* From inside this library, the default scope includes the kernels that it links. */
    void *kernel = dlsym(RTLD_DEFAULT, name);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    fake_controls.kernels++;
    *function = new_object(sizeof **function);
    **function = (struct CUfunc_st){
        .next = module->functions, .context = module->context, .shared_limit = DEFAULT_SHARED_BYTES};
    memcpy(&(*function)->kernel, &kernel, sizeof kernel);
    module->functions = *function;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER(CONTEXT);
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 ||
        value > SHARED_BYTES - XG_GPU_STATIC_LOCAL_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    function->shared_limit = (unsigned)value;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER(CONTEXT);
    if (function->context != current_context())
        return CUDA_ERROR_INVALID_HANDLE;
    if (grid_x == 0 || grid_x > INT32_MAX || shared_bytes > function->shared_limit)
        return CUDA_ERROR_INVALID_VALUE;
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !parameters &&
                extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE &&
                extra[4] == CU_LAUNCH_PARAM_END,
            "a launch has the shape that gpu.h describes");

    command work = {function->kernel, .blocks = grid_x, .threads = block_x, .shared_bytes = shared_bytes};
    memcpy(work.buffers, extra[1], sizeof work.buffers);
    memcpy(work.arguments, (char *)extra[1] + sizeof work.buffers,
           *(size_t *)extra[3] - sizeof work.buffers);
    return submit(stream, &work);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
