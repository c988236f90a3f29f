/* The type that a variant computes in, its conversions from and to elements, and its basic arithmetic. */
#include "backends/gpu/kernels/common/vec16.h"

/* compute_t holds an element, or one component of a complex element. Integers are unsigned so that they
 * wrap. */
#if IS_DOUBLE
typedef double compute_t;
#elif IS_FLOAT
typedef float compute_t;
#elif WIDTH == 8
typedef uint64_t compute_t;
#elif WIDTH == 4
typedef uint32_t compute_t;
#elif WIDTH == 2
typedef uint16_t compute_t;
#else
typedef uint8_t compute_t;
#endif

#define COMPUTE_DTYPE (IS_FLOAT && !IS_DOUBLE ? XG_GPU_FLOAT32 : XG_VARIANT)

INLINE float float_value(uint32_t bits, int dtype)
{
    if (dtype == XG_GPU_FLOAT16)
        return float16_value((uint16_t)bits);
    return float32_value(dtype == XG_GPU_BFLOAT16 ? bits << 16 : bits);
}

INLINE uint32_t float_bits(float value, int dtype)
{
    if (dtype == XG_GPU_FLOAT16)
        return float16_bits(value);
    return dtype == XG_GPU_BFLOAT16 ? bfloat16_bits(value) : float32_bits(value);
}

/* Returns the value of `element`. `dtype` may be any dtype that is computed in this variant's compute_t. */
INLINE compute_t widen(vec16 element, int dtype)
{
#if IS_DOUBLE
    return float64_value(low_bits(element));
#elif IS_FLOAT
    return float_value(element.words[0], dtype);
#else
    return (compute_t)low_bits(element);
#endif
}

/* Rounds `value` to an element of `dtype`, under the same condition. */
INLINE vec16 narrow(compute_t value, int dtype)
{
#if IS_DOUBLE
    return vec16_of(float64_bits(value), 0);
#elif IS_FLOAT
    return vec16_of(float_bits(value, dtype), 0);
#else
    return vec16_of(dtype == XG_GPU_BOOL ? value != 0 : value, 0);
#endif
}

/* Returns the number whose bits the host made with xg_gpu_compute_bits. */
INLINE compute_t constant_value(uint64_t bits)
{
    return widen(vec16_of(bits, 0), COMPUTE_DTYPE);
}

/* load_value and store_value move the element at `offset` of a real operand, which may have the variant's
 * dtype or its compute dtype. */
INLINE compute_t load_value(view v, int64_t offset)
{
    if (XG_VARIANT != COMPUTE_DTYPE && v.operand->dtype == XG_VARIANT)
        return widen(load_bytes(v.data + offset * WIDTH, WIDTH), XG_VARIANT);
    return ((GLOBAL const compute_t *)v.data)[offset];
}

INLINE void store_value(view v, int64_t offset, compute_t value)
{
    if (XG_VARIANT != COMPUTE_DTYPE && v.operand->dtype == XG_VARIANT)
        store_bytes(v.data + offset * WIDTH, narrow(value, XG_VARIANT), WIDTH);
    else
        ((GLOBAL compute_t *)v.data)[offset] = value;
}

/* int64 is the only integer dtype that is ever compared. */
INLINE bool is_less(compute_t a, compute_t b)
{
#if IS_FLOAT
    return a < b;
#else
    return (int64_t)a < (int64_t)b;
#endif
}

INLINE bool is_nan(compute_t a)
{
#if IS_FLOAT
    return a != a;
#else
    return false;
#endif
}

#if IS_FLOAT
/* max_num and min_num ignore a NaN in `b`. */
INLINE compute_t max_num(compute_t a, compute_t b)
{
    return MAX_NUM(a, b);
}

INLINE compute_t min_num(compute_t a, compute_t b)
{
    return MIN_NUM(a, b);
}
#endif

/* maximum and minimum return NaN if either argument is NaN. */
INLINE compute_t maximum(compute_t a, compute_t b)
{
    return is_less(a, b) || is_nan(b) ? b : a;
}

INLINE compute_t minimum(compute_t a, compute_t b)
{
    return is_less(b, a) || is_nan(b) ? b : a;
}

/* Returns total + term by Kahan's summation, which keeps a sum of any length within a few roundings.
 * *compensation starts at 0, and carries the rounding error from one call to the next. */
INLINE compute_t add_compensated(compute_t total, compute_t term, compute_t *compensation)
{
#if IS_FLOAT
    term -= *compensation;
    compute_t lost = (total + term - total) - term;
    *compensation = isfinite(lost) ? lost : 0;
#endif
    return total + term;
}
