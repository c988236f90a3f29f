/* All that the library asks of the operating system. A port replaces this folder.
 *
 * It depends on nothing else in the project, so the built-in backends use it as they use libc.
 */
#ifndef XG_PLATFORM_H
#define XG_PLATFORM_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Locks and conditions need no clean-up. Assigning the initialiser resets one, as after a fork. */
typedef pthread_mutex_t xg_lock;
typedef pthread_cond_t xg_condition;
typedef pthread_once_t xg_once;
#define XG_LOCK_INIT PTHREAD_MUTEX_INITIALIZER
#define XG_CONDITION_INIT PTHREAD_COND_INITIALIZER
#define XG_ONCE_INIT PTHREAD_ONCE_INIT

static inline void xg_lock_acquire(xg_lock *lock)
{
    pthread_mutex_lock(lock);
}

static inline void xg_lock_release(xg_lock *lock)
{
    pthread_mutex_unlock(lock);
}

static inline void xg_condition_wait(xg_condition *condition, xg_lock *lock)
{
    pthread_cond_wait(condition, lock);
}

static inline void xg_condition_wake_all(xg_condition *condition)
{
    pthread_cond_broadcast(condition);
}

static inline void xg_run_once(xg_once *once, void (*function)(void))
{
    pthread_once(once, function);
}

/* Starts a detached thread that takes no signals. False if the system has none to give. */
bool xg_thread_start(void *(*function)(void *), void *argument);
void xg_thread_yield(void);

/* Handlers to run around every later fork; any may be NULL. False if out of memory. */
bool xg_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* How many threads can run at once, by the affinity mask and the container's quota. At least 1. */
int xg_usable_processors(void);

/* The processor's model name, or "CPU". */
void xg_processor_name(char *name, size_t size);

/* Bytes of physical memory and of last-level cache; 0 if unknown. */
uint64_t xg_physical_memory(void);
uint64_t xg_cache_size(void);

/* Host memory aligned to a cache line, on huge pages if it is large; NULL if there is none. Release it
 * with free(). */
void *xg_aligned_allocate(uint64_t size);

/* Seconds since some fixed moment. */
double xg_clock(void);

/* As getenv, but NULL in a program that runs with more privileges than its user. */
const char *xg_trusted_variable(const char *name);

/* Shared libraries. After a failure, xg_library_error() says why, on the same thread. */
void *xg_library_open(const char *path);
void xg_library_close(void *library);
const char *xg_library_error(void);

/* A function of the library, to be cast to its real type; NULL if it is missing. */
typedef void (*xg_symbol)(void);
xg_symbol xg_library_symbol(void *library, const char *name);

/* The same for one of many: if it is missing, *missing becomes its name. */
static inline xg_symbol xg_library_require(void *library, const char *name, const char **missing)
{
    xg_symbol symbol = xg_library_symbol(library, name);
    if (!symbol)
        *missing = name;
    return symbol;
}

#endif
