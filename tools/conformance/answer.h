/* What the oracle says an output must hold, and the contract's rule for how near is near enough. */
#ifndef CONFORMANCE_ANSWER_H
#define CONFORMANCE_ANSWER_H

#include "tools/conformance/array.h"

/* In place of a scale. */
enum {
    EXACT = -1,      /* the same number, or any NaN for a NaN */
    EXACT_SIGN = -2, /* and a zero of the same sign */
    UNSPECIFIED = -3
};

/* Either the very bits, or for each part its exact value and the scale of the error that it may have. */
struct answer {
    struct array moved;
    wide *values, *scales;
};

struct answer answer_create(struct trial *trial, int64_t parts);

/* The numbers in an array, each with this scale. */
struct answer answer_from(struct trial *trial, const struct array *array, wide scale);

/* The terms, summed over the axes along which the shape broadcasts to theirs. */
struct answer answer_sum(struct trial *trial, const struct array *terms, const struct shape *shape);

/* The answer once it has been added to what the output held. */
struct answer answer_accumulate(struct trial *trial, const struct answer *answer,
                                const struct array *before);

/* The values, rounded to a dtype. */
struct array answer_round(struct trial *trial, const struct answer *answer, xg_dtype dtype,
                          const struct shape *shape);

/* How much a scale widens where exp or pow is given an argument with this logarithm. */
static inline wide widening(wide logarithm)
{
    return isfinite(logarithm) ? 1 + (fabsl(logarithm) < 800 ? fabsl(logarithm) : 800) / 16 : 1;
}

/* The scale that excuses losing a term below the smallest normal number, later multiplied by factor. */
wide underflow_scale(xg_dtype dtype, wide factor);

/* Fails the trial, naming the first wrong element, unless all are within `bounds` times their bound. */
void answer_check(struct trial *trial, const char *name, const struct array *result,
                  const struct answer *answer, int bounds);

#endif
