/* Vectors of float or double, as REAL_BYTES says. */
#ifndef XG_CPU_SIMD_COMPUTE_H
#define XG_CPU_SIMD_COMPUTE_H

#include "backends/cpu/simd/vector.h"

#include <float.h>
#include <math.h>

#if REAL_BYTES == 4
typedef float real;
typedef int32_t real_integer;
typedef vector real_bits;
#define BY_TYPE(for_float, for_double) for_float
#else
typedef double real;
typedef int64_t real_integer;
typedef vector_u64 real_bits;
#define BY_TYPE(for_float, for_double) for_double
#endif

typedef real reals __attribute__((vector_size(VECTOR_BYTES)));

/* The result of comparing reals. */
typedef real_integer condition __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / REAL_BYTES, PIECE_LANES = PIECE_BYTES / REAL_BYTES };

/* Of a tree over the lanes. A loop that counts them is unrolled in time for its shuffles to be constant. */
enum { LEVELS = (LANES > 1) + (LANES > 2) + (LANES > 4) + (LANES > 8) };

#define REAL_MAX BY_TYPE(FLT_MAX, DBL_MAX)
#define REAL_MIN BY_TYPE(FLT_MIN, DBL_MIN)

INLINE reals splat(double value)
{
    return (real)value - (reals){0};
}

INLINE reals load(const void *from)
{
    return (reals)vector_load(from);
}

INLINE void store(void *to, reals value)
{
    vector_store(to, (vector)value);
}

INLINE bool any(condition c)
{
    return vector_any((vector)c);
}

INLINE reals choose(condition c, reals if_true, reals if_false)
{
    return (reals)vector_choose((vector)c, (vector)if_true, (vector)if_false);
}

/* The value or zero. Unlike a product, it stops a NaN. */
INLINE reals only_if(condition c, reals value)
{
    return (reals)(c & (condition)value);
}

INLINE reals nan_if(condition c, reals value)
{
    return choose(c, splat(NAN), value);
}

INLINE condition is_nan(reals x)
{
    return x != x; /* NOLINT(misc-redundant-expression) */
}

INLINE reals absolute(reals x)
{
    return (reals)((condition)x & ~(condition)splat(-0.0));
}

/* Flips the value's sign where x is negative. */
INLINE reals times_sign(reals value, reals x)
{
    return (reals)((condition)value ^ ((condition)x & (condition)splat(-0.0)));
}

INLINE reals multiply_add(reals a, reals b, reals c)
{
    return (reals)vector_multiply_add((vector)a, (vector)b, (vector)c, REAL_BYTES);
}

/* Both give b if either is NaN. */
INLINE reals maximum(reals a, reals b)
{
    return (reals)vector_maximum((vector)a, (vector)b, REAL_BYTES);
}

INLINE reals minimum(reals a, reals b)
{
    return (reals)vector_minimum((vector)a, (vector)b, REAL_BYTES);
}

/* NaN if either is. */
INLINE reals extreme(reals a, reals b, bool largest)
{
    return nan_if(is_nan(a), largest ? maximum(a, b) : minimum(a, b));
}

INLINE reals square_root(reals x)
{
    return (reals)vector_square_root((vector)x, REAL_BYTES);
}

INLINE reals swap_lanes(reals x, int distance)
{
    return (reals)vector_swap((vector)x, distance * REAL_BYTES);
}

/* Moves lanes up, or down if backward. Those left empty come from the far end of `fill`. */
INLINE reals slide(reals x, reals fill, int distance, bool backward)
{
    unsigned words = (unsigned)distance * (REAL_BYTES / 4);
    return (reals)(backward
                       ? vector_pick((vector)x, (vector)fill, vector_word_numbers() + words)
                       : vector_pick((vector)fill, (vector)x, vector_word_numbers() + (WORDS - words)));
}

INLINE reals repeat_lane(reals x, int lane)
{
    const unsigned words = REAL_BYTES / 4;
    return (reals)vector_pick((vector)x, (vector)x,
                              (vector_word_numbers() & (words - 1)) + (unsigned)lane * words);
}

INLINE condition lanes_from(int64_t first)
{
    return (condition)((vector_i32)vector_word_numbers() >= (int32_t)(first * (REAL_BYTES / 4)));
}

#endif
