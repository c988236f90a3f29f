/* compute_t is the type that a kernel's arithmetic is done in, and compute_vec is a vector of it. It is
 * float or double, as the including file's COMPUTE_BYTES says. */
#ifndef XG_CPU_SIMD_COMPUTE_H
#define XG_CPU_SIMD_COMPUTE_H

#include "backends/cpu/simd/vector.h"

#include <float.h>
#include <math.h>

#if COMPUTE_BYTES == 4
typedef float compute_t;
typedef int32_t compute_integer;
typedef vector compute_bits;
#define BY_TYPE(for_float, for_double) for_float
#else
typedef double compute_t;
typedef int64_t compute_integer;
typedef vector_u64 compute_bits;
#define BY_TYPE(for_float, for_double) for_double
#endif

typedef compute_t compute_vec __attribute__((vector_size(VECTOR_BYTES)));

/* Comparing two compute_vecs gives a condition, whose lanes have all bits set or all clear. */
typedef compute_integer condition __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / COMPUTE_BYTES, VEC16_LANES = VEC16_BYTES / COMPUTE_BYTES };

/* LEVELS is log2(LANES), the depth of a tree over the lanes. A loop that counts levels is unrolled early
 * enough for its shuffles to be constant. */
enum { LEVELS = (LANES > 1) + (LANES > 2) + (LANES > 4) + (LANES > 8) };

#define COMPUTE_MAX BY_TYPE(FLT_MAX, DBL_MAX)
#define COMPUTE_MIN BY_TYPE(FLT_MIN, DBL_MIN)

/* Returns `value` in every lane. Subtracting zero keeps the sign of -0, which adding would lose. */
INLINE compute_vec splat(double value)
{
    return (compute_t)value - (compute_vec){0};
}

INLINE compute_vec load_vec(const void *from)
{
    return (compute_vec)vector_load(from);
}

INLINE void store_vec(void *to, compute_vec value)
{
    vector_store(to, (vector)value);
}

INLINE bool any(condition c)
{
    return vector_any((vector)c);
}

INLINE compute_vec choose(condition c, compute_vec if_true, compute_vec if_false)
{
    return (compute_vec)vector_choose((vector)c, (vector)if_true, (vector)if_false);
}

/* Returns `value` where `c` holds, and 0 elsewhere. Unlike a product with 0, it stops a NaN. */
INLINE compute_vec only_if(condition c, compute_vec value)
{
    return (compute_vec)(c & (condition)value);
}

INLINE compute_vec nan_if(condition c, compute_vec value)
{
    return choose(c, splat(NAN), value);
}

INLINE condition is_nan(compute_vec x)
{
    return x != x; /* NOLINT(misc-redundant-expression) */
}

INLINE compute_vec absolute(compute_vec x)
{
    return (compute_vec)((condition)x & ~(condition)splat(-0.0));
}

/* Flips the sign of `value` where the sign bit of `x` is set. */
INLINE compute_vec times_sign(compute_vec value, compute_vec x)
{
    return (compute_vec)((condition)value ^ ((condition)x & (condition)splat(-0.0)));
}

INLINE compute_vec multiply_add(compute_vec a, compute_vec b, compute_vec c)
{
    return (compute_vec)vector_multiply_add((vector)a, (vector)b, (vector)c, COMPUTE_BYTES);
}

/* These two return `b` if either argument is NaN. */
INLINE compute_vec maximum(compute_vec a, compute_vec b)
{
    return (compute_vec)vector_maximum((vector)a, (vector)b, COMPUTE_BYTES);
}

INLINE compute_vec minimum(compute_vec a, compute_vec b)
{
    return (compute_vec)vector_minimum((vector)a, (vector)b, COMPUTE_BYTES);
}

/* Returns the maximum if `largest` is set, and otherwise the minimum. It is NaN if either argument is. */
INLINE compute_vec extreme(compute_vec a, compute_vec b, bool largest)
{
    return nan_if(is_nan(a), largest ? maximum(a, b) : minimum(a, b));
}

INLINE compute_vec square_root(compute_vec x)
{
    return (compute_vec)vector_square_root((vector)x, COMPUTE_BYTES);
}

/* Swaps lanes whose numbers differ by `distance`, which must be a power of two. */
INLINE compute_vec swap_lanes(compute_vec x, int distance)
{
    return (compute_vec)vector_swap((vector)x, distance * COMPUTE_BYTES);
}

/* Moves the lanes of `x` up by `distance`, and fills the gap with the top lanes of `fill`. With `backward`,
 * it moves them down, and fills the gap with the bottom lanes of `fill`. */
INLINE compute_vec slide(compute_vec x, compute_vec fill, int distance, bool backward)
{
    unsigned words = (unsigned)distance * (COMPUTE_BYTES / 4);
    return (compute_vec)(backward ? vector_pick((vector)x, (vector)fill, vector_word_numbers() + words)
                                  : vector_pick((vector)fill, (vector)x,
                                                vector_word_numbers() + (WORDS - words)));
}

INLINE compute_vec repeat_lane(compute_vec x, int lane)
{
    const unsigned words = COMPUTE_BYTES / 4;
    return (compute_vec)vector_pick((vector)x, (vector)x,
                                    (vector_word_numbers() & (words - 1)) + (unsigned)lane * words);
}

/* Returns a condition that holds in lane `first` and those above it. */
INLINE condition lanes_from(int64_t first)
{
    return (condition)((vector_i32)vector_word_numbers() >= (int32_t)(first * (COMPUTE_BYTES / 4)));
}

#endif
