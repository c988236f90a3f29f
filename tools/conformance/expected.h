/* What an oracle expects an output to hold, and the check of a result against it. docs/ops.md defines the
 * error bound, which is proportional to a "scale" that each op gives for each of its results. */
#ifndef CONFORMANCE_EXPECTED_H
#define CONFORMANCE_EXPECTED_H

#include "tools/conformance/array.h"

/* These stand in place of a scale. */
enum {
    EXACT = -1,      /* The result must be the same number, or any NaN for a NaN. */
    EXACT_SIGN = -2, /* As EXACT, but a zero must also have the same sign. */
    UNSPECIFIED = -3 /* Any result is allowed. */
};

/* An output that is only moved must match `bits` byte for byte. For one that is computed, bits.dtype is 0
 * and each part has an exact value and a scale. */
struct expected {
    struct array bits;
    extended *values, *scales;
};

/* Returns `parts` values and scales, all 0. */
struct expected expected_create(struct trial *trial, int64_t parts);

/* Expects the numbers in `array`, each with the same `scale`. */
struct expected expected_from(struct trial *trial, const struct array *array, extended scale);

/* Expects the sums of `terms` over the axes along which `shape` broadcasts to their shape. */
struct expected expected_sum(struct trial *trial, const struct array *terms, const struct shape *shape);

/* Returns what to expect when the result is added to an output that held `before`. It may modify the values
 * and scales of `expected`. */
struct expected expected_accumulate(struct trial *trial, const struct expected *expected,
                                    const struct array *before);

/* Returns the expected values, rounded to `dtype`. */
struct array expected_round(struct trial *trial, const struct expected *expected, xg_dtype dtype,
                            const struct shape *shape);

/* Returns the factor by which a scale grows for a term of exp(logarithm). The rounding error of the
 * argument becomes a relative error of the term. */
static inline extended exp_widening(extended logarithm)
{
    return isfinite(logarithm) ? 1 + fminl(fabsl(logarithm), 800) / 16 : 1;
}

/* Returns the scale that allows for flushing a subnormal term to zero, where that term is later multiplied
 * by `factor`. */
extended underflow_scale(xg_dtype dtype, extended factor);

/* Returns the scale that allows `exact` to be off by this many more units in the last place of the compute
 * dtype. */
extended ulp_scale(extended exact, int ulps);

/* Returns how far a result in `dtype` may be from `exact`. `scale` must not be negative. */
extended error_bound(xg_dtype dtype, extended exact, extended scale);

/* Returns the index of the first part of a computed `result` that is outside its bound, or -1. */
int64_t expected_first_wrong(const struct array *result, const struct expected *expected);

/* Fails the trial unless each element of `result` is within `bounds` times its error bound. The message
 * gives `name` and the first wrong element. */
void expected_check(struct trial *trial, const char *name, const struct array *result,
                    const struct expected *expected, int bounds);

#endif
