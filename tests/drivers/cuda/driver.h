/* A libcuda.so.1 for tests. It has as much of the driver API as crossgrad and its examples use, and runs
 * the CUDA kernels as compiled for the host.
 *
 * Device memory comes from malloc, so the sanitizers see every access. Work runs as late as it may, so a
 * missing wait shows as stale data. A misuse that no correct program commits aborts with a message. */
#ifndef XG_TESTS_CUDA_DRIVER_H
#define XG_TESTS_CUDA_DRIVER_H

#include "backends/gpu/gpu.h"
#include "tests/drivers/controls.h"
#include "tests/drivers/cuda/block.h"

#pragma GCC visibility push(default)
#include <cuda.h>
extern driver_controls fake_controls;
#pragma GCC visibility pop

#define DEVICE_MEMORY (UINT64_C(16) << 30)

/* A block may ask for this much shared memory on compute capability 7.5. */
enum { SHARED_BYTES = 64 << 10 };

struct CUctx_st {
    CUdevice device;
    int references;
    CUresult fault; /* sticky until the context is gone */
    CUstream default_stream;
};

/* The conditions under which a driver function may run, for ENTER. */
enum {
    NOTHING = 0,
    STARTED = 1,
    CONTEXT = 2 | STARTED, /* a context is current, and has no fault */
    NO_CAPTURE = 4,        /* no capture forbids this thread's unsafe calls */
    UNDOES = 8,            /* the function releases something, so no failure is injected */
};

/* Every driver function starts with this, which checks its `needs` and holds the driver's one lock until it
 * returns. */
#define ENTER(needs)                                                                                       \
    __attribute__((cleanup(leave_driver))) CUresult entry = enter_driver(needs);                           \
    if (entry)                                                                                             \
    return entry

CUresult enter_driver(int needs);
void leave_driver(const CUresult *entry);
CUcontext current_context(void);
bool fault_is(const char *name);

static inline void require(bool condition, const char *rule)
{
    if (!condition) {
        (void)fprintf(stderr, "test libcuda: a rule was broken: %s\n", rule);
        abort();
    }
}

/* Returns `size` zeroed bytes, which count in fake_controls.objects until they are deleted. */
void *new_object(size_t size);
void delete_object(void *object);

/* Returns whether the `size` bytes at `start` are inside one allocation that `device` can reach. */
bool is_allocated(CUdevice device, const void *start, size_t size);

/* A launch of `kernel`, or a copy if that is NULL. */
typedef struct command {
    xg_symbol kernel;
    unsigned blocks, threads, shared_bytes;
    void *buffers[XG_GPU_BUFFERS];
    _Alignas(8) char arguments[ARGUMENT_BYTES];

    void *target;
    const void *source, *device_side;
    size_t size;
} command;

CUresult submit(CUstream stream, const command *work);
void run_pending_work(void);
CUstream new_stream(CUcontext context);
void delete_stream(CUstream stream);

/* Invalidates a capture that forbids this thread's unsafe calls, if there is one. */
CUresult check_captures(void);

#endif
