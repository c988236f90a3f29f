/* Elements of every dtype as extended-precision numbers, written without the library's conversions. */
#ifndef CONFORMANCE_NUMBER_H
#define CONFORMANCE_NUMBER_H

#include <crossgrad/crossgrad.h>
#include <float.h>
#include <math.h>

/* Holds every int64 and every double exactly, with bits and range to spare. */
typedef long double wide;
_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP >= 16384, "the oracle needs an extended long double");

enum { LAST_DTYPE = XG_COMPLEX128 };

/* Sets of dtypes, and of anything else that has small numbers. */
#define ONLY(member) (UINT64_C(1) << (member))
#define ALL_DTYPES (ONLY(LAST_DTYPE + 1) - ONLY(XG_BOOL))
#define REAL_FLOATS (ONLY(XG_FLOAT64 + 1) - ONLY(XG_FLOAT16))

static inline bool is_integer(xg_dtype dtype)
{
    return dtype >= XG_INT8 && dtype <= XG_INT64;
}

static inline bool is_complex(xg_dtype dtype)
{
    return dtype == XG_COMPLEX64 || dtype == XG_COMPLEX128;
}

/* Real or complex. */
static inline bool is_float(xg_dtype dtype)
{
    return dtype >= XG_FLOAT16;
}

/* A complex element is two parts, and any other is one. */
static inline int part_count(xg_dtype dtype)
{
    return is_complex(dtype) ? 2 : 1;
}

static inline xg_dtype part_dtype(xg_dtype dtype)
{
    return dtype == XG_COMPLEX64 ? XG_FLOAT32 : dtype == XG_COMPLEX128 ? XG_FLOAT64 : dtype;
}

struct float_format {
    int digits, min_exponent, max_exponent; /* of normal numbers, as 1.f * 2^exponent */
    wide epsilon, least, least_normal, greatest;
};

/* The format of a float dtype's parts, and the one that the contract has it computed in. */
const struct float_format *stored_format(xg_dtype dtype);
const struct float_format *working_format(xg_dtype dtype);

/* These index an array by parts. A bool loads as 0 or 1. Storing converts as xg_copy does from a float. */
wide number_load(xg_dtype dtype, const void *array, int64_t index);
void number_store(xg_dtype dtype, void *array, int64_t index, wide value);

/* Stores as many low bits as a part has, which is how integers wrap. */
void number_store_bits(xg_dtype dtype, void *array, int64_t index, uint64_t bits);

/* exp, cut off far below any dtype's range, where it would be slow. */
static inline wide exp_or_zero(wide x)
{
    return x < -5000 ? 0 : expl(x);
}

/* A compensated sum, whose error does not grow with its length. */
struct sum {
    wide high, low;
};

static inline void sum_add(struct sum *sum, wide term)
{
    wide high = sum->high + term, taken = high - sum->high;
    sum->low += (sum->high - (high - taken)) + (term - taken);
    sum->high = high;
}

static inline wide sum_total(struct sum sum)
{
    return isfinite(sum.high) ? sum.high + sum.low : sum.high;
}

#endif
