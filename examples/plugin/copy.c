/* The copy primitive. It moves bits if the two dtypes are the same, and otherwise converts each element. */
#include "device.h"

#include <math.h>
#include <string.h>

static bool is_complex(xg_dtype dtype)
{
    return dtype == XG_COMPLEX64 || dtype == XG_COMPLEX128;
}

static bool is_real_float(xg_dtype dtype)
{
    return (XG_FLOAT_DTYPES & XG_DTYPE_BIT(dtype)) != 0;
}

union float_bits {
    float value;
    uint32_t bits;
};

/* Rounds `value` to a float whose last bit is 1 if it is inexact. Rounding that float on to 16 bits gives
 * the same result as rounding `value` directly, which rounding to nearest twice would not. */
static union float_bits round_to_odd(long double value)
{
    union float_bits near = {(float)value};
    if (near.value != value && !(near.bits & 1))
        near.bits += fabsl(value) > fabsf(near.value) ? 1 : -1;
    return near;
}

/* Returns `bits` shifted right by `shift`, rounded to nearest with ties to even. */
static uint32_t shift_to_even(uint32_t bits, int shift)
{
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/* The four cases are NaN, overflow, a normal number (whose exponent's bias goes from 127 to 15), and a
 * subnormal one (a multiple of 2^-24). */
static uint16_t to_float16(long double value)
{
    union float_bits magnitude = round_to_odd(fabsl(value));
    uint32_t bits = isnan(value)                  ? 0x7e00
                    : magnitude.value >= 0x1p16f  ? 0x7c00
                    : magnitude.value >= 0x1p-14f ? shift_to_even(magnitude.bits - ((127 - 15) << 23), 13)
                                                  : (uint32_t)lrintf(magnitude.value * 0x1p24f);
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

static float from_float16(uint16_t bits)
{
    uint32_t magnitude = bits & 0x7fff, exponent = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    union float_bits normal = {.bits = (magnitude << 13) + (exponent << 23)};
    float value = magnitude < 0x400 ? (float)magnitude * 0x1p-24f : normal.value;
    return bits & 0x8000 ? -value : value;
}

/* Returns the element at `from`, or its real part. A long double holds any int64 or double exactly. */
static long double load(xg_dtype dtype, const void *from)
{
    switch (dtype) {
    case XG_BOOL:
        return *(const uint8_t *)from != 0;
    case XG_INT8:
        return *(const int8_t *)from;
    case XG_UINT8:
        return *(const uint8_t *)from;
    case XG_INT16:
        return *(const int16_t *)from;
    case XG_INT32:
        return *(const int32_t *)from;
    case XG_INT64:
        return (long double)*(const int64_t *)from;
    case XG_FLOAT16:
        return from_float16(*(const uint16_t *)from);
    case XG_BFLOAT16:
        return (union float_bits){.bits = (uint32_t) * (const uint16_t *)from << 16}.value;
    case XG_FLOAT32:
    case XG_COMPLEX64:
        return *(const float *)from;
    default:
        return *(const double *)from;
    }
}

/* With `saturate`, clamps `value` to [min, max] and turns NaN into 0. Otherwise the caller wraps it. */
static int64_t to_integer(long double value, bool saturate, int64_t min, int64_t max)
{
    if (saturate && (isnan(value) || value < (long double)min || value > (long double)max))
        return isnan(value) ? 0 : value < 0 ? min : max;
    return (int64_t)value;
}

/* Stores `value` as the element at `to`, or as one part of it if `dtype` is complex. */
static void store(xg_dtype dtype, void *to, long double value, bool saturate)
{
    switch (dtype) {
    case XG_BOOL:
        *(uint8_t *)to = value != 0;
        break;
    case XG_INT8:
        *(uint8_t *)to = (uint8_t)to_integer(value, saturate, INT8_MIN, INT8_MAX);
        break;
    case XG_UINT8:
        *(uint8_t *)to = (uint8_t)to_integer(value, saturate, 0, UINT8_MAX);
        break;
    case XG_INT16:
        *(uint16_t *)to = (uint16_t)to_integer(value, saturate, INT16_MIN, INT16_MAX);
        break;
    case XG_INT32:
        *(uint32_t *)to = (uint32_t)to_integer(value, saturate, INT32_MIN, INT32_MAX);
        break;
    case XG_INT64:
        *(int64_t *)to = to_integer(value, saturate, INT64_MIN, INT64_MAX);
        break;
    case XG_FLOAT16:
        *(uint16_t *)to = to_float16(value);
        break;
    case XG_BFLOAT16:
        *(uint16_t *)to = isnan(value) ? 0x7fc0 : shift_to_even(round_to_odd(value).bits, 16);
        break;
    case XG_FLOAT32:
    case XG_COMPLEX64:
        *(float *)to = (float)value;
        break;
    default:
        *(double *)to = (double)value;
    }
}

xg_status example_copy(xg_queue *queue, const xg_call *call)
{
    (void)queue;
    const xg_operand *source = &call->operands[0], *target = &call->operands[1];
    /* A float that is outside an integer dtype's range saturates, whereas an integer wraps. */
    bool saturate = is_real_float(source->dtype) || is_complex(source->dtype);
    for (int64_t i = 0, count = count_positions(call, EVERY_AXIS); i < count; i++) {
        char *from = element(call, 0, i), *to = element(call, 1, i);
        if (source->dtype == target->dtype) {
            memmove(to, from, target->width);
            continue;
        }
        store(target->dtype, to, load(source->dtype, from), saturate);
        if (is_complex(target->dtype))
            store(target->dtype, to + target->width / 2,
                  is_complex(source->dtype) ? load(source->dtype, from + source->width / 2) : 0, false);
    }
    return XG_OK;
}
