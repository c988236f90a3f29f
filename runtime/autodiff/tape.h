/* The inside of a tape, for the files that give it its public functions. */
#ifndef XG_OPS_TAPE_H
#define XG_OPS_TAPE_H

#include "runtime/autodiff/primitives.h"

struct xg_tape {
    xg_frame frame;
    xg_scope scope;
    xg_value *mark;       /* the last value from before the step in progress */
    const char *function; /* of that step, or of the one that failed */
    xg_error error;
};

/* Takes the context's turn for one step, and checks its values. Returns the scope, or NULL if there is
 * nothing more to do: the tape has failed, now or earlier. */
xg_scope *xg_step_begin(xg_tape *tape, const char *function, size_t count, xg_value *const *values);

#define XG_STEP_BEGIN(tape, ...)                                                                           \
    xg_step_begin(tape, __func__, sizeof((xg_value *[]){__VA_ARGS__}) / sizeof(xg_value *),                \
                  (xg_value *[]){__VA_ARGS__})

/* Releases what the step made, except its result (which may be NULL), and gives up the turn. Returns a
 * value that is the caller's to release, or NULL after a failure. */
xg_value *xg_step_end(xg_tape *tape, xg_value *result);

/* Fails the scope unless the value is one of its own. */
bool xg_check_value(xg_scope *s, const xg_value *value, bool needs_memory);

#endif
