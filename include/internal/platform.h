/* This is all that the library asks of the operating system. A port replaces the types here, and the
 * files in runtime/platform/.
 *
 * It depends on nothing else in the project, so the built-in backends use it as they use libc. */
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

/* Takes the lock and returns true, unless it is held. */
static inline bool xg_lock_try(xg_lock *lock)
{
    return pthread_mutex_trylock(lock) == 0;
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

/* Starts a detached thread that takes no signals. Returns false if the system has none to give. */
bool xg_thread_start(void *(*function)(void *), void *argument);
void xg_thread_yield(void);
void xg_thread_sleep(unsigned microseconds);

/* Registers handlers, of which any may be NULL, to run around every later fork. Returns false if out of
 * memory. */
bool xg_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Returns how many threads can run at once, by the affinity mask and the container's quota: at least 1. */
int xg_usable_processors(void);

/* Writes the processor's model name, or "CPU", to the `size` bytes at `name`. */
void xg_processor_name(char *name, size_t size);

/* These return the bytes of physical memory and of the last-level cache, or 0 if that is unknown. */
uint64_t xg_physical_memory(void);
uint64_t xg_cache_size(void);

/* Allocates host memory aligned to a cache line, on huge pages if it is large, for the caller to free().
 * Returns NULL if there is none. */
void *xg_aligned_allocate(uint64_t size);

/* Returns the seconds since some fixed moment. */
double xg_clock(void);

/* Acts as getenv, but returns NULL in a program that runs with more privileges than its user. */
const char *xg_trusted_variable(const char *name);

/* These open and close shared libraries. After a failure, xg_library_error() says why, on the same
 * thread. */
void *xg_library_open(const char *path);
void xg_library_close(void *library);
const char *xg_library_error(void);

/* Returns the library's function `name`, to be cast to its real type, or NULL if it is missing. */
typedef void (*xg_symbol)(void);
xg_symbol xg_library_symbol(void *library, const char *name);

/* Acts as xg_library_symbol, and sets *missing to `name` if that is missing, so that many lookups need
 * one check. */
static inline xg_symbol xg_library_require(void *library, const char *name, const char **missing)
{
    xg_symbol symbol = xg_library_symbol(library, name);
    if (!symbol)
        *missing = name;
    return symbol;
}

#endif
