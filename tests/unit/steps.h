/* A call of every op and a gradient on a tape, over operands that may be anywhere. None waits for a device
 * that holds them all. This uses no Check, so any thread or child process can run it. */
#ifndef TESTS_UNIT_STEPS_H
#define TESTS_UNIT_STEPS_H

#include <crossgrad/crossgrad.h>

/* The data is float32. The matrices have one shape, with a multiple of 3 elements. */
typedef struct operands {
    xg_tensor x, gradient, mask, third; /* matrices; third is a mask that selects exactly a third */
    xg_tensor value;                    /* a scalar */
    xg_tensor out, total, count;        /* outputs: a matrix, a scalar and an int64 scalar */
} operands;

enum { STEP_COPY, STEP_FILL, STEP_FILL_GRAD, STEP_SELECT };
extern const int step_count;

const char *step_name(int step);
xg_status take_step(xg_context *context, int step, const operands *on);

#endif
