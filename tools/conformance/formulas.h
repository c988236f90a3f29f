/* The formulas of the tape's own functions, and the random points at which any formula is differentiated.
 */
#ifndef CONFORMANCE_FORMULAS_H
#define CONFORMANCE_FORMULAS_H

#include "tools/conformance/oracle.h"

/* The table ends with an entry that has no name. The formulas of an op are in its oracle. */
extern const struct formula tape_formulas[];

enum { INPUTS = 2, ORDERS = 3 };

/* A formula is differentiated at a point. directions[k] is the direction of derivative k + 1. */
struct point {
    const struct formula *formula;
    int axis;
    struct operand inputs[INPUTS];
    struct array mask, labels, weights, directions[ORDERS][INPUTS];
};

/* Returns a point in float64. Bit 0 of `kind` is clear for the formula's special values in the first input,
 * and bit 1 for zeros among the weights. */
struct point point_generate(struct trial *trial, const struct formula *formula, int64_t kind);

/* Returns `point` with its inputs, weights and directions converted to `dtype`. */
struct point point_convert(struct trial *trial, struct point point, xg_dtype dtype);

/* A formula that has been run on a tape. Each -inf in its `result`, which padding and exclusive scans
 * produce, is replaced by 0. `weights` has the dtype and shape of the result. */
struct recording {
    xg_tape *tape;
    xg_value *inputs[INPUTS], *result, *weights;
};

struct recording point_record(struct trial *trial, xg_context *context, const struct point *point);

static inline xg_value *constant(xg_tape *tape, const struct array *array)
{
    xg_tensor view = array_view(array);
    return xg_tape_input(tape, &view);
}

#endif
