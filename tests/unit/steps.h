/* A step is one call that tests can make on any context, with operands in any memory. There is at least one
 * for every op, and one for a gradient on a tape. No step waits for a device that holds all of its
 * operands. Steps don't use Check, so any thread or child process can take them. */
#ifndef TESTS_UNIT_STEPS_H
#define TESTS_UNIT_STEPS_H

#include <crossgrad/crossgrad.h>

/* The data is float32. All the matrices have one shape, whose number of elements is a multiple of 3. */
typedef struct operands {
    xg_tensor x, gradient, mask, third; /* matrices; `third` is a mask that selects exactly a third */
    xg_tensor labels;                   /* an index into each row */
    xg_tensor value;                    /* a scalar */
    xg_tensor out, total, count;        /* outputs: a matrix, a scalar and an int64 scalar */
} operands;

/* Steps are numbered from 0 to step_count - 1. The first ones are the ops, each at its own number minus 1.
 */
enum {
    STEP_COPY = XG_OP_COPY - 1,
    STEP_FILL = XG_OP_MASKED_FILL - 1,
    STEP_FILL_GRAD = XG_OP_MASKED_FILL_GRAD - 1,
    STEP_SELECT = XG_OP_MASKED_SELECT - 1
};
extern const int step_count;

const char *step_name(int step);
xg_status take_step(xg_context *context, int step, const operands *on);

#endif
