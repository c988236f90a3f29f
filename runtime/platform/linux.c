#include "include/internal/platform.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

bool xg_thread_start(void *(*function)(void *), void *argument)
{
    /* The thread inherits this mask, so the app's signals never land on it. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void xg_thread_yield(void)
{
    sched_yield();
}

void xg_thread_sleep(unsigned microseconds)
{
    usleep(microseconds);
}

bool xg_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    return pthread_atfork(before, in_parent, in_child) == 0;
}

void xg_processor_name(char *name, size_t size)
{
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256], model[128];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "model name : %127[^\n]", model) == 1) {
            snprintf(name, size, "%s", model);
            break;
        }
    }
    fclose(file);
}

static uint64_t system_number(int name)
{
    long value = sysconf(name);
    return value > 0 ? (uint64_t)value : 0;
}

uint64_t xg_physical_memory(void)
{
    return system_number(_SC_PHYS_PAGES) * system_number(_SC_PAGESIZE);
}

uint64_t xg_cache_size(void)
{
#ifdef _SC_LEVEL3_CACHE_SIZE
    uint64_t size = system_number(_SC_LEVEL3_CACHE_SIZE);
    return size ? size : system_number(_SC_LEVEL2_CACHE_SIZE);
#else
    return 0;
#endif
}

void *xg_aligned_allocate(uint64_t size)
{
    bool huge = size / HUGE_PAGE >= 2;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, size) != 0)
        return NULL;
    if (huge)
        madvise(memory, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

double xg_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

const char *xg_trusted_variable(const char *name)
{
    return secure_getenv(name);
}

void *xg_library_open(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

void xg_library_close(void *library)
{
    dlclose(library);
}

const char *xg_library_error(void)
{
    const char *message = dlerror();
    return message ? message : "no reason given";
}

xg_symbol xg_library_symbol(void *library, const char *name)
{
    /* ISO C has no cast from an object pointer to a function pointer. */
    void *address = dlsym(library, name);
    xg_symbol symbol;
    memcpy(&symbol, &address, sizeof symbol);
    return symbol;
}
