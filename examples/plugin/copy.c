/* The copy primitive: moves bits within a dtype, and converts between two. */
#include "device.h"

#include <math.h>
#include <string.h>

union float_bits {
    float value;
    uint32_t bits;
};

/* An inexact result gets an odd last bit, so that rounding it again is the same as rounding once. */
static union float_bits round_to_odd(long double value)
{
    union float_bits near = {(float)value};
    if (near.value != value && !(near.bits & 1))
        near.bits += fabsl(value) > fabsf(near.value) ? 1 : -1;
    return near;
}

static uint32_t shift_to_even(uint32_t bits, int shift)
{
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static uint16_t to_float16(long double value)
{
    union float_bits size = round_to_odd(fabsl(value));
    uint32_t bits = isnan(value)             ? 0x7e00
                    : size.value >= 0x1p16f  ? 0x7c00
                    : size.value >= 0x1p-14f ? shift_to_even(size.bits - ((127 - 15) << 23), 13)
                                             : (uint32_t)lrintf(size.value * 0x1p24f);
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

static float from_float16(uint16_t bits)
{
    uint32_t size = bits & 0x7fff, exponent = size >= 0x7c00 ? 255 - 31 : 127 - 15;
    union float_bits normal = {.bits = (size << 13) + (exponent << 23)};
    float value = size < 0x400 ? (float)size * 0x1p-24f : normal.value;
    return bits & 0x8000 ? -value : value;
}

/* A long double holds any int64 or double. Of a complex number this is the real part. */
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

static int64_t to_integer(long double value, bool saturate, int64_t least, int64_t most)
{
    if (saturate && (isnan(value) || value < (long double)least || value > (long double)most))
        return isnan(value) ? 0 : value < 0 ? least : most;
    return (int64_t)value;
}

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
    for (int64_t i = 0, count = count_positions(call, EVERY_AXIS); i < count; i++) {
        char *from = element(call, 0, i), *to = element(call, 1, i);
        if (source->dtype == target->dtype) {
            memmove(to, from, target->width);
            continue;
        }
        store(target->dtype, to, load(source->dtype, from), source->dtype >= XG_FLOAT16);
        if (target->dtype >= XG_COMPLEX64)
            store(target->dtype, to + target->width / 2,
                  source->dtype >= XG_COMPLEX64 ? load(source->dtype, from + source->width / 2) : 0, false);
    }
    return XG_OK;
}
