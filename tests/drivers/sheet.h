/* A sheet holds the operands of every step in one block of memory, so that a test can put it anywhere and
 * move it by any means. The conformance suite judges the kernels. Here the cpu backend's result only shows
 * that the right work ran on the right data. */
#ifndef XG_TESTS_DRIVERS_SHEET_H
#define XG_TESTS_DRIVERS_SHEET_H

#include "tests/unit/steps.h"
#include "tests/unit/support.h"

/* With this many elements, sums and selections span several groups, and so need scratch memory. */
enum { ROWS = 3, COLUMNS = 3000, ELEMENTS = ROWS * COLUMNS };

typedef struct sheet {
    float x[ELEMENTS], gradient[ELEMENTS], out[ELEMENTS], total, value;
    int64_t count;
    int32_t labels[ROWS];
    uint8_t mask[ELEMENTS];  /* how many it selects depends on the seed */
    uint8_t third[ELEMENTS]; /* a mask that always selects a third */
} sheet;

/* Returns a sheet with inputs generated from `seed`, and junk in its outputs. The caller frees it with
 * free(). */
sheet *new_sheet(unsigned seed);
void fill_sheet(sheet *data, unsigned seed);

/* These three return a sheet as a tensor of bytes. */
xg_tensor host_sheet(const sheet *data);
xg_tensor device_sheet(const xg_context *context, void *handle);
xg_tensor alloc_sheet(xg_context *context);
void upload_sheet(xg_context *context, const xg_tensor *memory, unsigned seed);

xg_status run_step(xg_context *context, int step, const xg_tensor *memory);

/* These fail the test unless the sheet holds the result of running `step` on the sheet for `seed`. */
void check_sheet(const sheet *data, int step, unsigned seed);
void download_and_check(xg_context *context, const xg_tensor *memory, int step, unsigned seed);

/* Uploads a sheet into newly allocated memory, runs a step on it, and checks the result. */
void check_context_works(xg_context *context);

#endif
