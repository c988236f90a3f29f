/* One call of a primitive other than copy, as backend.h specifies it.
 *
 * The ops use only part of what backend.h promises of the primitives: no rule takes the minimum of negative
 * floats, for instance, or gathers from a huge index. A later version's rules may, and a plugin outlives
 * the version that it was tested with. So a call that the tape can't make goes straight to the backend's
 * kernel. */
#ifndef CONFORMANCE_PRIMITIVE_H
#define CONFORMANCE_PRIMITIVE_H

#include "tools/conformance/test_case.h"

enum { PRIMITIVE_OPERANDS = 4 };

struct primitive {
    xg_op op;
    xg_function function;
    struct shape shape; /* of the nest, whose axes must not be mergeable */
    uint32_t along;

    /* These are in the order of backend.h, with dtype 0 for one that is absent. All but a table broadcast
     * to `shape`. */
    struct array operands[PRIMITIVE_OPERANDS];
};

/* Returns whether the tape has a function that makes such a call, in any real dtype. */
bool tape_reaches(xg_op op, xg_function function, uint32_t along);

/* Makes the call, checks that a kernel wrote only its outputs, and returns those in `results`. The other
 * entries get dtype 0. Unless the tape reaches the call, the trial must have the backend's table. */
void primitive_run(struct trial *trial, const struct primitive *call, struct array *results);

/* Sets expected[i] for each output i that is present. It is defined in oracles/primitives.c. */
void primitive_expect(struct trial *trial, const struct primitive *call, struct expected *expected);

/* Runs the call, and checks the results against the oracle. */
void primitive_check(struct trial *trial, const struct primitive *call, struct array *results);

#endif
