/* Loads the embedded fatbins, each on first use, and launches their kernels. */
#include "backends/cuda/queue.h"
#include "include/internal/platform.h"

#include <stdlib.h>
#include <string.h>

extern const xg_gpu_image xg_cuda_images[];

struct xg_cuda_modules {
    xg_cuda_modules *next;
    CUcontext context;
    int users;
    xg_lock lock; /* guards `cache`; compiling PTX must not hold up other contexts */
    xg_gpu_cache cache;
};

/* list_lock guards the list, and each entry's `next` and `users`. */
static xg_lock list_lock = XG_LOCK_INIT;
static xg_cuda_modules *list;

static xg_status get_module(xg_queue *queue, const char *family, CUmodule *module)
{
    const xg_gpu_image *image = xg_gpu_image_find(xg_cuda_images, family, queue->error);
    if (!image)
        return XG_ERROR_UNSUPPORTED;
    xg_cuda_modules *modules = xg_cuda_state(queue)->modules;
    void **slot;
    xg_lock_acquire(&modules->lock);
    xg_status status =
        xg_gpu_cache_slot(&modules->cache, image->family, (xg_gpu_build){0}, &slot, queue->error);
    if (!status && !(*module = *slot)) {
        status = XG_CUDA(queue->error, cuModuleLoadData, module, image->parts[0]);
        *slot = status ? NULL : *module;
    }
    xg_lock_release(&modules->lock);
    return status;
}

xg_status xg_cuda_retain_modules(xg_queue *queue)
{
    xg_lock_acquire(&list_lock);
    xg_cuda_modules *modules = list;
    while (modules && modules->context != queue->native_context)
        modules = modules->next;
    if (!modules && (modules = malloc(sizeof *modules))) {
        *modules = (xg_cuda_modules){.next = list, .context = queue->native_context, .lock = XG_LOCK_INIT};
        list = modules;
    }
    if (modules)
        modules->users++;
    xg_lock_release(&list_lock);
    if (!modules)
        return xg_gpu_no_host_memory(queue->error);

    xg_cuda_state(queue)->modules = modules;
    CUmodule module;
    return get_module(queue, XG_GPU_PROBE_FAMILY, &module);
}

static void unload(void *module)
{
    (void)xg_cuda.cuModuleUnload(module);
}

void xg_cuda_release_modules(xg_queue *queue)
{
    xg_cuda_queue *state = xg_cuda_state(queue);
    xg_cuda_modules *modules = state->modules;
    xg_gpu_cache_clear(&state->functions, NULL);

    xg_lock_acquire(&list_lock);
    bool last = --modules->users == 0;
    if (last) {
        xg_cuda_modules **link = &list;
        while (*link != modules)
            link = &(*link)->next;
        *link = modules->next;
    }
    xg_lock_release(&list_lock);
    if (last) {
        xg_gpu_cache_clear(&modules->cache, unload);
        free(modules);
    }
}

static xg_status get_function(xg_queue *queue, const xg_gpu_launch *launch, CUfunction *function)
{
    /* One function serves groups of every size. */
    xg_gpu_build build = launch->build;
    build.group_size = 0;
    void **slot;
    xg_status status =
        xg_gpu_cache_slot(&xg_cuda_state(queue)->functions, launch->kernel, build, &slot, queue->error);
    if (status || (*function = *slot))
        return status;

    CUmodule module;
    status = get_module(queue, launch->build.family, &module);
    if (!status)
        status =
            XG_CUDA(queue->error, cuModuleGetFunction, function, module, xg_gpu_symbol_of(launch).text);
    *slot = status ? NULL : *function;
    return status;
}

xg_status xg_cuda_launch(xg_queue *queue, const xg_gpu_launch *launch)
{
    /* A list's arguments are the largest. */
    _Alignas(8) char parameters[sizeof launch->buffers + sizeof(xg_gpu_list_arguments)];
    size_t size = sizeof launch->buffers + launch->arguments_size;
    memcpy(parameters, launch->buffers, sizeof launch->buffers);
    memcpy(parameters + sizeof launch->buffers, launch->arguments, launch->arguments_size);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};

    CUfunction function;
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = get_function(queue, launch, &function);

    /* A kernel needs permission to use much local memory. Other queues share the function, so its limit is
     * always set to the same value. */
    if (!visit.status && launch->local_bytes > XG_GPU_MODEST_LOCAL_BYTES)
        visit.status = XG_CUDA(queue->error, cuFuncSetAttribute, function,
                               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               (int)xg_cuda_state(queue)->gpu.local_bytes);
    if (!visit.status)
        visit.status =
            XG_CUDA(queue->error, cuLaunchKernel, function, launch->groups, 1, 1, launch->build.group_size,
                    1, 1, launch->local_bytes, queue->native_queue, NULL, extra);
    return xg_cuda_leave(visit);
}
