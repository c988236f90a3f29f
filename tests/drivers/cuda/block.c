/* Runs a block's threads as fibers. Each warp runs as far as it can before the next starts, and blocks run
 * from last to first. So a kernel that lacks a barrier, or that relies on an order, gets wrong results
 * every time.
 *
 * This file is built without sanitizers, which cannot follow a change of stack. */
#include "tests/drivers/cuda/block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The odd size keeps the tops of the stacks from sharing a cache set. */
enum { STACK_SIZE = (256 << 10) + 1344 };

typedef enum { AT_SHUFFLE, AT_BARRIER, FINISHED } thread_state;

/* swapcontext makes a system call each time, so the compiler's own jumps are used where it has them. */
#if defined(__x86_64__) || !defined(__clang__)
typedef void *resume_point[5];
#define SAVE(point) __builtin_setjmp(point)
#define JUMP(point) __builtin_longjmp(point, 1)
#else
#include <setjmp.h>
typedef jmp_buf resume_point;
#define SAVE(point) _setjmp(point)
#define JUMP(point) _longjmp(point, 1)
#endif

/* Callers may assume nothing about the registers and memory that a switch leaves alone. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

grid_index threadIdx, blockIdx, blockDim;
void *dynamic_shared;

static resume_point scheduler, fibers[MAX_BLOCK_THREADS];
static thread_state states[MAX_BLOCK_THREADS];
static uint64_t offered[LANES], exchanged[LANES];
static bool votes, outcome;
static const char *broken_rule;
static grid running;

/* __builtin_longjmp may not be called from the function that saved its target. */
OPAQUE static void jump(resume_point point)
{
    JUMP(point);
}

OPAQUE static void switch_to(resume_point from, resume_point to)
{
    if (!SAVE(from))
        jump(to);
}

static void suspend(thread_state state)
{
    states[threadIdx.x] = state;
    switch_to(fibers[threadIdx.x], scheduler);
}

bool wait_at_barrier(bool vote)
{
    votes |= vote;
    suspend(AT_BARRIER);
    return outcome;
}

uint64_t shuffle(unsigned mask, uint64_t value, unsigned lane)
{
    if (mask != 0xffffffff)
        broken_rule = "a shuffle names the whole warp";
    offered[threadIdx.x % LANES] = value;
    suspend(AT_SHUFFLE);
    return exchanged[lane % LANES];
}

static void fiber_main(void)
{
    for (;;) {
        suspend(FINISHED);
        call_kernel(running.kernel, running.buffers, running.arguments);
    }
}

OPAQUE static void start_fiber(char *stack)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    context.uc_link = NULL;
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

static bool start_fibers(void)
{
    char *stacks = mmap(NULL, (size_t)MAX_BLOCK_THREADS * STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stacks == MAP_FAILED)
        return false;
    for (threadIdx.x = 0; threadIdx.x < MAX_BLOCK_THREADS; threadIdx.x++)
        if (!SAVE(scheduler))
            start_fiber(stacks + (size_t)threadIdx.x * STACK_SIZE);
    return true;
}

/* Runs the warp that starts at thread `first` to its next barrier or to its end, and returns which of the
 * two it reached. */
static thread_state run_warp(unsigned first)
{
    do {
        for (unsigned lane = 0; lane < LANES; lane++)
            exchanged[lane] = offered[lane];
        for (threadIdx.x = first; threadIdx.x < first + LANES; threadIdx.x++) {
            switch_to(scheduler, fibers[threadIdx.x]);
            if (states[threadIdx.x] != states[first])
                broken_rule = "all threads of a warp reach the same shuffles and barriers";
        }
    } while (states[first] == AT_SHUFFLE && !broken_rule);
    return states[first];
}

static void run_block(void)
{
    do {
        outcome = votes;
        votes = false;
        for (unsigned first = 0; first < blockDim.x && !broken_rule; first += LANES)
            if (run_warp(first) != states[0] && !broken_rule)
                broken_rule = "all warps of a block reach the same barriers";
    } while (states[0] == AT_BARRIER && !broken_rule);
}

const char *run_grid(grid work)
{
    static bool started;
    if (!started && !(started = start_fibers()))
        return "the host has memory for the stacks";
    if (work.threads == 0 || work.threads % LANES || work.threads > MAX_BLOCK_THREADS)
        return "a block is whole warps, and no larger than the kernels are built for";
    dynamic_shared = malloc(work.shared_bytes + !work.shared_bytes);
    if (!dynamic_shared)
        return "the host has memory for a block to share";
    running = work;
    blockDim.x = work.threads;
    for (blockIdx.x = work.blocks; blockIdx.x-- > 0 && !broken_rule;) {
        memset(dynamic_shared, 0xff, work.shared_bytes); /* These bytes are a NaN in every format. */
        run_block();
    }
    free(dynamic_shared);
    return broken_rule;
}
