/* A little of everything that the library does, to run under hostile conditions. It uses no Check, so any
 * thread or child process can run it. */
#ifndef TESTS_GUEST_WORKLOAD_H
#define TESTS_GUEST_WORKLOAD_H

#include <crossgrad/crossgrad.h>

/* Calls on FEW_ROWS stay on their thread, and calls on MANY_ROWS are shared among threads. */
enum { FEW_ROWS = 3, MANY_ROWS = 3000, WORKLOAD_COLUMNS = 100 };

typedef struct workload {
    int64_t rows;
    float *x, *y; /* y has gaps, so that it is staged through a buffer */
    bool *mask, *third;
    uint64_t digest; /* a hash of every result of the last run */
} workload;

/* Aborts if there is no memory. */
workload workload_create(int64_t rows);
void workload_destroy(workload *work);

/* Runs every step of steps.h, an event, and a second derivative on a tape. It stops at the first
 * failure, and frees what it made. */
xg_status workload_run(workload *work, xg_context *context);

/* Returns the digest of one run on a new workload, or 0 after a failure. */
uint64_t workload_digest(xg_context *context, int64_t rows);

#endif
