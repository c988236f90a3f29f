/* Vector versions of exp and log, accurate to a few units in the last place. */
#ifndef XG_CPU_SIMD_ELEMENTARY_H
#define XG_CPU_SIMD_ELEMENTARY_H

#include "backends/cpu/simd/compute.h"

enum { FRACTION_BITS = BY_TYPE(23, 52), EXPONENT_BIAS = BY_TYPE(127, 1023) };

/* Adding this rounds a value to a whole number, and leaves that number in the lowest bits. */
#define ROUNDER BY_TYPE(0x1.8p23, 0x1.8p52)

/* ln 2 is split into two parts. The first is short enough for its product with any exponent to be exact. */
#define LN2_HIGH BY_TYPE(0x1.62e4p-1, 0x1.62e42feep-1)
#define LN2_LOW BY_TYPE(1.42860682030941723212e-6, 1.90821492927058770002e-10)

/* These bound the argument of `exponential`. At the lower one, its power of two has an exponent field of 0,
 * and so is 0. */
#define MIN_EXPONENT BY_TYPE(-88, -709)
#define MAX_EXPONENT BY_TYPE(88, 709)

/* Returns exp(x), where `x` is at most MAX_EXPONENT or is NaN. It is exactly 1 at 0, and is 0 in place of
 * most subnormal results. */
INLINE compute_vec exponential(compute_vec x)
{
#if COMPUTE_BYTES == 4
    /* Of the quintics that are 1 at 0, this has the least relative error. */
    static const double series[] = {1, 0.999999702, 0.499991506, 0.166676357, 0.0418979302, 0.00829031505};
#else
    static const double series[] = {1,
                                    1,
                                    1.0 / 2,
                                    1.0 / 6,
                                    1.0 / 24,
                                    1.0 / 120,
                                    1.0 / 720,
                                    1.0 / 5040,
                                    1.0 / 40320,
                                    1.0 / 362880,
                                    1.0 / 3628800,
                                    1.0 / 39916800,
                                    1.0 / 479001600,
                                    1.0 / 6227020800};
#endif
    enum { TERMS = sizeof series / sizeof *series };

    /* Write x as k ln 2 + r with |r| <= ln 2 / 2, where the series is off by about a unit in the last
     * place. */
    x = maximum(splat(MIN_EXPONENT), x);
    compute_vec biased = multiply_add(x, splat(M_LOG2E), splat(ROUNDER + EXPONENT_BIAS));
    compute_vec k = biased - splat(ROUNDER + EXPONENT_BIAS);
    compute_vec r = multiply_add(k, splat(-LN2_LOW), multiply_add(k, splat(-LN2_HIGH), x));

    /* Terms go in pairs, which halves the chain of dependent operations. */
    compute_vec square = r * r, sum = multiply_add(r, splat(series[TERMS - 1]), splat(series[TERMS - 2]));
#pragma GCC unroll 8
    for (int i = TERMS - 4; i >= 0; i -= 2)
        sum = multiply_add(sum, square, multiply_add(r, splat(series[i + 1]), splat(series[i])));
    return sum * (compute_vec)((compute_bits)biased << FRACTION_BITS);
}

/* Returns value * exp(x), for any `x`. It underflows gradually, and overflows only if the result does. */
INLINE compute_vec times_exponential(compute_vec value, compute_vec x)
{
    compute_vec root = exponential(minimum(splat(MAX_EXPONENT), x * (compute_t)0.5));
    return value * root * root;
}

/* This stands for twos * ln 2 + rest. The parts are kept apart so that subtracting two large logarithms
 * loses no precision. */
typedef struct logarithm {
    compute_vec twos, rest;
} logarithm;

/* `x` must be positive and normal. */
INLINE logarithm logarithm_of_normal(compute_vec x)
{
    enum { TERMS = BY_TYPE(5, 10) };

    /* Write x as 2^twos * f, with f in [sqrt(1/2), sqrt(2)). */
    compute_bits one = (compute_bits)splat(1);
    compute_bits biased = ((compute_bits)x + (one - (compute_bits)splat(M_SQRT1_2))) >> FRACTION_BITS;
    compute_vec twos =
        (compute_vec)(biased | (compute_bits)splat(ROUNDER)) - splat(ROUNDER + EXPONENT_BIAS);
    compute_vec f = (compute_vec)((compute_bits)x + one - (biased << FRACTION_BITS));

    /* Then log f = 2 (z + z^3 / 3 + z^5 / 5 + ...), where |z| < 0.172. */
    compute_vec z = (f - 1) / (f + 1), square = z * z;
    compute_vec series = splat(2.0 / (2 * TERMS - 1));
#pragma GCC unroll 10
    for (int i = TERMS - 2; i >= 0; i--)
        series = multiply_add(series, square, splat(2.0 / (2 * i + 1)));
    return (logarithm){twos, z * series};
}

/* `x` may be anything but negative. */
INLINE logarithm logarithm_of(compute_vec x)
{
    condition subnormal = x < COMPUTE_MIN;
    logarithm result = logarithm_of_normal(x * choose(subnormal, splat(0x1p64), splat(1)));
    result.twos = choose(x == 0, splat(-INFINITY), result.twos - only_if(subnormal, splat(64)));
    result.twos = choose(x <= COMPUTE_MAX, result.twos, x);
    return result;
}

INLINE compute_vec value_of(logarithm l)
{
    return multiply_add(l.twos, splat(M_LN2), l.rest);
}

/* Returns log(x) - y. For the logarithm of a quotient, it works even if the quotient would overflow. */
INLINE compute_vec log_of_ratio(compute_vec x, logarithm y)
{
    logarithm l = logarithm_of(x);
    return value_of((logarithm){l.twos - y.twos, l.rest - y.rest});
}

/* Returns offset + log(x), where `x` is normal, 0 or NaN. The large parts are added first, so that they
 * cancel without a rounding error. */
INLINE compute_vec plus_logarithm(compute_vec offset, compute_vec x)
{
    logarithm l = logarithm_of_normal(x);
    compute_vec sum =
        multiply_add(l.twos, splat(LN2_HIGH), offset) + multiply_add(l.twos, splat(LN2_LOW), l.rest);
    return choose(x > 0, sum, x - INFINITY);
}

#endif
