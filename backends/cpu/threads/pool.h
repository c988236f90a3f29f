/* The process's one pool of worker threads. */
#ifndef XG_CPU_THREADS_POOL_H
#define XG_CPU_THREADS_POOL_H

#include <crossgrad/context.h>

/* Grows the pool to count - 1 threads if the system allows, and shares the tasks between those that are
 * free and the caller. Any number of threads may call it at once. `user` is ignored. */
xg_parallel_for xg_cpu_pool_run;

#endif
