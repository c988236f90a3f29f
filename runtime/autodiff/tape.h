/* A tape's fields, and the functions with which each public function of a tape, a step, begins and ends. */
#ifndef XG_RUNTIME_TAPE_H
#define XG_RUNTIME_TAPE_H

#include "runtime/autodiff/primitives.h"

struct xg_tape {
    xg_frame frame;
    xg_scope scope;
    xg_value *mark;       /* the last value from before the step in progress */
    const char *function; /* the name of that step, or of the one that failed */
    bool in_callback;     /* A backward pass is waiting for a custom node's callback. */
    xg_error error;
};

/* Begins the step `function`: locks the context, and checks the step's `count` values. Returns the
 * scope, or NULL if the tape has failed, now or earlier; xg_step_end must then not follow. */
xg_scope *xg_step_begin(xg_tape *tape, const char *function, size_t count, xg_value *const *values);

#define XG_STEP_BEGIN(tape, ...)                                                                           \
    xg_step_begin(tape, __func__, sizeof((xg_value *[]){__VA_ARGS__}) / sizeof(xg_value *),                \
                  (xg_value *[]){__VA_ARGS__})

/* Releases the values that the step created, except `result`, which may be NULL, and unlocks the
 * context. Returns a value that is the app's to release, or NULL after a failure. */
xg_value *xg_step_end(xg_tape *tape, xg_value *result);

/* Fails the scope and returns false unless the value belongs to it and, with `needs_memory`, has not
 * been released. */
bool xg_check_value(xg_scope *s, const xg_value *value, bool needs_memory);

#endif
