/* Device memory, pinned memory, and copies. */
#include "tests/drivers/cuda/driver.h"

enum { HOST = -1, ALIGNMENT = 256, MAX_JUNK_BYTES = 64 << 20 };

typedef struct allocation {
    struct allocation *next;
    char *start;
    size_t size;
    CUdevice device; /* or HOST */
} allocation;

static allocation *allocations;
static size_t bytes_in_use;

/* Returns the link to the allocation that holds `address`, or the NULL link at the list's end. */
static allocation **find(const void *address)
{
    allocation **link = &allocations;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->start >= (*link)->size)
        link = &(*link)->next;
    return link;
}

bool is_allocated(CUdevice device, const void *start, size_t size)
{
    const allocation *found = *find(start);
    return found && (found->device == device || found->device == HOST) &&
           size <= (size_t)(found->start + found->size - (const char *)start);
}

static CUresult allocate(CUdevice device, size_t size, void **start)
{
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (size > DEVICE_MEMORY - bytes_in_use || posix_memalign(start, ALIGNMENT, size) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(*start, 0xff,
           size < MAX_JUNK_BYTES ? size : MAX_JUNK_BYTES); /* This is a NaN in every format. */
    allocation *made = new_object(sizeof *made);
    *made = (allocation){.next = allocations, .start = *start, .size = size, .device = device};
    allocations = made;
    bytes_in_use += size;
    fake_controls.allocations++;
    return CUDA_SUCCESS;
}

/* Frees without waiting, since the real driver promises no wait. Work that still needs the memory then
 * faults. */
static CUresult release(void *start, bool on_host)
{
    allocation **link = find(start), *found = *link;
    require(found && found->start == start && on_host == (found->device == HOST),
            "memory is freed once, as it was allocated");
    *link = found->next;
    bytes_in_use -= found->size;
    free(found->start);
    delete_object(found);
    return CUDA_SUCCESS;
}

static void *pointer_to(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

static CUresult copy(void *target, const void *source, const void *device_side, size_t size,
                     CUstream stream)
{
    if (!is_allocated(current_context()->device, device_side, size))
        return CUDA_ERROR_INVALID_VALUE;
    return submit(stream,
                  &(command){.target = target, .source = source, .device_side = device_side, .size = size});
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are NVIDIA's */

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    ENTER(CONTEXT | NO_CAPTURE);
    void *start = NULL;
    CUresult result = allocate(current_context()->device, size, &start);
    *address = (uintptr_t)start;
    return result;
}

CUresult cuMemFree(CUdeviceptr address)
{
    ENTER(STARTED | NO_CAPTURE | UNDOES);
    if (variable_is("FAKE_CUDA_FREE", "waits"))
        run_pending_work();
    return release(pointer_to(address), false);
}

CUresult cuMemHostAlloc(void **start, size_t size, unsigned flags)
{
    ENTER(CONTEXT | NO_CAPTURE);
    (void)flags;
    return allocate(HOST, size, start);
}

CUresult cuMemFreeHost(void *start)
{
    ENTER(STARTED | NO_CAPTURE | UNDOES);
    return release(start, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    ENTER(CONTEXT);
    return copy(pointer_to(target), source, pointer_to(target), size, stream);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    ENTER(CONTEXT);
    return copy(target, pointer_to(source), pointer_to(source), size, stream);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    ENTER(STARTED);
    const allocation *found = *find(pointer_to(address));
    for (unsigned i = 0; i < count; i++) {
        int *value = values[i];
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *value = !found ? 0 : found->device == HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *value = found ? found->device : CU_DEVICE_INVALID;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *value = 0;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
