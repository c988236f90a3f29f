#include "tools/conformance/number.h"

#include <string.h>

const struct float_format *stored_format(xg_dtype dtype)
{
    static const struct float_format formats[] = {
        {11, -14, 15, 0x1p-10L, 0x1p-24L, 0x1p-14L, 0x1.ffcp15L},
        {8, -126, 127, 0x1p-7L, 0x1p-133L, 0x1p-126L, 0x1.fep127L},
        {24, -126, 127, FLT_EPSILON, FLT_TRUE_MIN, FLT_MIN, FLT_MAX},
        {53, -1022, 1023, DBL_EPSILON, DBL_TRUE_MIN, DBL_MIN, DBL_MAX},
    };
    return &formats[part_dtype(dtype) - XG_FLOAT16];
}

const struct float_format *working_format(xg_dtype dtype)
{
    return stored_format(part_dtype(dtype) == XG_FLOAT64 ? XG_FLOAT64 : XG_FLOAT32);
}

/* 2^exponent, within the normal range of a double. */
static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static unsigned infinity_bits(const struct float_format *format)
{
    return (unsigned)(format->max_exponent - format->min_exponent + 2) << (format->digits - 1);
}

static double decode_short(const struct float_format *format, unsigned bits)
{
    int point = format->digits - 1;
    unsigned magnitude = bits & 0x7fff, binade = magnitude >> point ? (magnitude >> point) - 1 : 0;
    double value =
        (magnitude - (binade << point)) * power_of_two(format->min_exponent + (int)binade - point);
    if (magnitude >= infinity_bits(format))
        value = magnitude == infinity_bits(format) ? INFINITY : NAN;
    return copysign(value, 0.5 - (bits >> 15));
}

/* A significand that rounds up to the next power of two carries into the exponent, as far as infinity. */
static unsigned encode_short(const struct float_format *format, wide value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;
    wide magnitude = fabsl(value);
    if (isnan(value))
        return sign | 0x7fff;
    if (magnitude >= power_of_two(format->max_exponent + 1))
        return sign | infinity_bits(format);
    int point = format->digits - 1;
    int exponent = magnitude < format->least_normal ? format->min_exponent : ilogb((double)magnitude);
    unsigned significand = (unsigned)lrintl(magnitude * power_of_two(point - exponent));
    return sign | (((unsigned)(exponent - format->min_exponent) << point) + significand);
}

wide number_load(xg_dtype dtype, const void *array, int64_t index)
{
    switch (part_dtype(dtype)) {
    case XG_BOOL:
        return ((const uint8_t *)array)[index] != 0;
    case XG_INT8:
        return ((const int8_t *)array)[index];
    case XG_UINT8:
        return ((const uint8_t *)array)[index];
    case XG_INT16:
        return ((const int16_t *)array)[index];
    case XG_INT32:
        return ((const int32_t *)array)[index];
    case XG_INT64:
        return (wide)((const int64_t *)array)[index];
    case XG_FLOAT32:
        return ((const float *)array)[index];
    case XG_FLOAT64:
        return ((const double *)array)[index];
    default:
        return decode_short(stored_format(dtype), ((const uint16_t *)array)[index]);
    }
}

void number_store_bits(xg_dtype dtype, void *array, int64_t index, uint64_t bits)
{
    size_t width = xg_dtype_size(part_dtype(dtype));
    if (width == 1)
        ((uint8_t *)array)[index] = (uint8_t)bits;
    else if (width == 2)
        ((uint16_t *)array)[index] = (uint16_t)bits;
    else if (width == 4)
        memcpy((char *)array + index * 4, &(uint32_t){(uint32_t)bits}, 4);
    else
        memcpy((char *)array + index * 8, &bits, 8);
}

static int64_t saturate(xg_dtype dtype, wide value)
{
    int64_t most = dtype == XG_UINT8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * xg_dtype_size(dtype));
    int64_t least = dtype == XG_UINT8 ? 0 : -most - 1;
    return isnan(value) ? 0 : value >= (wide)most ? most : value <= (wide)least ? least : (int64_t)value;
}

void number_store(xg_dtype dtype, void *array, int64_t index, wide value)
{
    if (part_dtype(dtype) == XG_FLOAT64)
        ((double *)array)[index] = (double)value;
    else if (part_dtype(dtype) == XG_FLOAT32)
        ((float *)array)[index] = (float)value;
    else if (is_float(dtype))
        ((uint16_t *)array)[index] = (uint16_t)encode_short(stored_format(dtype), value);
    else
        number_store_bits(dtype, array, index, dtype == XG_BOOL ? value != 0 : saturate(dtype, value));
}
