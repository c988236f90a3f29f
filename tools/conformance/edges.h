/* Fixed lists of the values at which kernels tend to go wrong. Each comes as an array of rank 1. */
#ifndef CONFORMANCE_EDGES_H
#define CONFORMANCE_EDGES_H

#include "tools/conformance/array.h"

/* Returns values for arithmetic, each with both signs: zero, small and large numbers, the limits of
 * `dtype`, and for a float infinity and NaN. None is subnormal, since arithmetic may flush those. */
struct array edge_values(struct trial *trial, xg_dtype dtype);

/* Returns those values, and then bit patterns that only a true move keeps: a subnormal, NaNs with payloads,
 * and bools above 1. */
struct array edge_bits(struct trial *trial, xg_dtype dtype);

/* Returns those patterns, and then values of `source` at and beside the limits and the rounding ties of
 * `target`. */
struct array edge_conversions(struct trial *trial, xg_dtype source, xg_dtype target);

#endif
