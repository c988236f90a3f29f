/* The process's one pool of worker threads. */
#ifndef XG_CPU_THREADS_POOL_H
#define XG_CPU_THREADS_POOL_H

#include <crossgrad/context.h>

/* Runs `task` for each index below `count`, on the calling thread and on the pool's free threads. The pool
 * first grows to count - 1 threads, if the system allows. Any number of threads may call this at once.
 * `user` is ignored. */
xg_parallel_for xg_cpu_pool_run;

#endif
