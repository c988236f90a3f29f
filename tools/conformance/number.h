/* Reads and writes elements of every dtype as extended-precision numbers. The suite has its own
 * conversions, so that a fault in the library's can't cancel out.
 *
 * A "part" is one real number in an array: a complex element has two, and any other element has one. */
#ifndef CONFORMANCE_NUMBER_H
#define CONFORMANCE_NUMBER_H

#include "include/internal/dtypes.h"

#include <crossgrad/crossgrad.h>
#include <float.h>
#include <math.h>

/* This type holds every int64 and every double exactly, with more precision and range than either. */
typedef long double extended;
_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP >= 16384, "the oracle needs an extended long double");

/* A set of dtypes, ops or other numbers below 64 is a uint64_t with one bit for each member. */
#define BIT(member) (UINT64_C(1) << (member))

static inline bool is_integer(xg_dtype dtype)
{
    return xg_dtypes[dtype].kind == XG_KIND_SIGNED || xg_dtypes[dtype].kind == XG_KIND_UNSIGNED;
}

static inline bool has_float_parts(xg_dtype dtype)
{
    return xg_dtypes[dtype].kind == XG_KIND_FLOAT || xg_is_complex(dtype);
}

static inline int part_count(xg_dtype dtype)
{
    return xg_is_complex(dtype) ? 2 : 1;
}

/* Returns whether xg_copy converts from `source` to `target`. It never drops an imaginary part. */
static inline bool is_convertible(xg_dtype source, xg_dtype target)
{
    return !xg_is_complex(source) || xg_is_complex(target);
}

struct float_format {
    int digits;                     /* bits in the significand, with the implicit one */
    int min_exponent, max_exponent; /* of normal numbers, written as 1.f * 2^exponent */
    extended epsilon, min_subnormal, min_normal, max_finite;
};

/* These return the format in which the parts of `dtype` are stored, and the one in which ops compute with
 * them. Both require has_float_parts(dtype). */
const struct float_format *stored_format(xg_dtype dtype);
const struct float_format *compute_format(xg_dtype dtype);

/* Returns enough digits to tell any two values of `dtype` apart. */
static inline int decimal_digits(xg_dtype dtype)
{
    return has_float_parts(dtype) ? compute_format(dtype)->digits * 3 / 10 + 2 : 20;
}

/* These access part `index` of `array`. A bool loads as 0 or 1. A store converts `value` as xg_copy
 * converts a float. */
extended number_load(xg_dtype dtype, const void *array, int64_t index);
void number_store(xg_dtype dtype, void *array, int64_t index, extended value);

/* Stores as many of the low bits of `bits` as fit in the part, so that an integer wraps around. */
void number_store_bits(xg_dtype dtype, void *array, int64_t index, uint64_t bits);

/* Returns exp(x), or 0 where the result is far too small for any dtype and expl would be slow. */
static inline extended exp_or_zero(extended x)
{
    return x < -5000 ? 0 : expl(x);
}

/* The error of this compensated sum does not grow with the number of terms. */
struct sum {
    extended high, low;
};

static inline void sum_add(struct sum *sum, extended term)
{
    extended high = sum->high + term, added = high - sum->high;
    sum->low += (sum->high - (high - added)) + (term - added);
    sum->high = high;
}

static inline extended sum_total(struct sum sum)
{
    return isfinite(sum.high) ? sum.high + sum.low : sum.high;
}

#endif
