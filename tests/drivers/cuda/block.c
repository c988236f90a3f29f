/* A block's threads as fibers. Each warp runs as far as it can before the next starts, and blocks run last
 * to first, so a kernel that lacks a barrier or counts on an order gets wrong answers every time.
 *
 * This file is built without sanitizers, which don't follow a change of stack.
 */
#include "tests/drivers/cuda/block.h"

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

grid_index threadIdx, blockIdx;

static resume_point scheduler, fibers[BLOCK_SIZE];
static thread_state states[BLOCK_SIZE];
static unsigned offered[WARP_SIZE], exchanged[WARP_SIZE];
static const char *broken_rule;

static struct {
    xg_symbol kernel;
    void *const *buffers;
    const void *arguments;
} running;

/* A jump may not be in the function that saved its target. */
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

void wait_at_barrier(void)
{
    suspend(AT_BARRIER);
}

unsigned shuffle(unsigned mask, unsigned value, unsigned lane)
{
    if (mask != 0xffffffff)
        broken_rule = "a shuffle names the whole warp";
    offered[threadIdx.x % WARP_SIZE] = value;
    suspend(AT_SHUFFLE);
    return exchanged[lane % WARP_SIZE];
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
    char *stacks = mmap(NULL, (size_t)BLOCK_SIZE * STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stacks == MAP_FAILED)
        return false;
    for (threadIdx.x = 0; threadIdx.x < BLOCK_SIZE; threadIdx.x++)
        if (!SAVE(scheduler))
            start_fiber(stacks + (size_t)threadIdx.x * STACK_SIZE);
    return true;
}

/* Returns the state in which all its threads have stopped. */
static thread_state run_warp(unsigned first)
{
    do {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            exchanged[lane] = offered[lane];
        for (threadIdx.x = first; threadIdx.x < first + WARP_SIZE; threadIdx.x++) {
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
        for (unsigned first = 0; first < BLOCK_SIZE && !broken_rule; first += WARP_SIZE)
            if (run_warp(first) != states[0] && !broken_rule)
                broken_rule = "all warps of a block reach the same barriers";
    } while (states[0] == AT_BARRIER && !broken_rule);
}

const char *run_grid(xg_symbol kernel, unsigned blocks, void *const *buffers, const void *arguments)
{
    static bool started;
    if (!started && !(started = start_fibers()))
        return "the host has memory for the stacks";
    running.kernel = kernel;
    running.buffers = buffers;
    running.arguments = arguments;
    for (blockIdx.x = blocks; blockIdx.x-- > 0 && !broken_rule;)
        run_block();
    return broken_rule;
}
