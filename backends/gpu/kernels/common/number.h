/* From bits to numbers and back. */
#include "backends/gpu/kernels/common/pack.h"

/* A real number of this variant as it is computed with, or one component of a complex one. */
#if XG_VARIANT == XG_GPU_FLOAT64 || XG_VARIANT == XG_GPU_COMPLEX128
typedef double number;
#elif XG_VARIANT >= XG_GPU_FLOAT16
typedef float number;
#elif XG_VARIANT == XG_GPU_INT64
typedef uint64_t number;
#elif XG_VARIANT == XG_GPU_INT32
typedef uint32_t number;
#elif XG_VARIANT == XG_GPU_INT16
typedef uint16_t number;
#else
typedef uint8_t number;
#endif

#define IS_FLOAT (XG_VARIANT >= XG_GPU_FLOAT16)
#define IS_DOUBLE (XG_VARIANT == XG_GPU_FLOAT64 || XG_VARIANT == XG_GPU_COMPLEX128)

#define NUMBER_DTYPE (IS_FLOAT && !IS_DOUBLE ? XG_GPU_FLOAT32 : XG_VARIANT)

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

/* dtype may be any that is computed as a `number`. */
INLINE number widen(pack element, int dtype)
{
#if IS_DOUBLE
    return float64_value(low_bits(element));
#elif IS_FLOAT
    return float_value(element.words[0], dtype);
#else
    return (number)low_bits(element);
#endif
}

INLINE pack narrow(number value, int dtype)
{
#if IS_DOUBLE
    return pack_of(float64_bits(value), 0);
#elif IS_FLOAT
    return pack_of(float_bits(value, dtype), 0);
#else
    return pack_of(dtype == XG_GPU_BOOL ? value != 0 : value, 0);
#endif
}

/* Integers are held unsigned, so that they wrap, and int64 is the only one to be compared. */
INLINE bool is_less(number a, number b)
{
#if IS_FLOAT
    return a < b;
#else
    return (int64_t)a < (int64_t)b;
#endif
}

INLINE bool is_nan(number a)
{
#if IS_FLOAT
    return a != a;
#else
    return false;
#endif
}

#if IS_FLOAT
/* These ignore a NaN in b. */
INLINE number larger(number a, number b)
{
    return LARGER(a, b);
}

INLINE number smaller(number a, number b)
{
    return SMALLER(a, b);
}
#endif

/* These keep a NaN. */
INLINE number maximum(number a, number b)
{
    return is_less(a, b) || is_nan(b) ? b : a;
}

INLINE number minimum(number a, number b)
{
    return is_less(b, a) || is_nan(b) ? b : a;
}

/* Kahan's step, which keeps a total of any length within a few roundings. */
INLINE number add_compensated(number total, number term, number *excess)
{
#if IS_FLOAT
    term -= *excess;
    number lost = (total + term - total) - term;
    *excess = isfinite(lost) ? lost : 0;
#endif
    return total + term;
}
