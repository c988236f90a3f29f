#include "tools/conformance/number.h"

#include <string.h>

/* clang-format off */
static const struct float_format
    float16 = {11, -14, 15, 0x1p-10L, 0x1p-24L, 0x1p-14L, 0x1.ffcp15L},
    bfloat16 = {8, -126, 127, 0x1p-7L, 0x1p-133L, 0x1p-126L, 0x1.fep127L},
    float32 = {24, -126, 127, FLT_EPSILON, FLT_TRUE_MIN, FLT_MIN, FLT_MAX},
    float64 = {53, -1022, 1023, DBL_EPSILON, DBL_TRUE_MIN, DBL_MIN, DBL_MAX};
/* clang-format on */

const struct float_format *stored_format(xg_dtype dtype)
{
    static const struct float_format *const formats[XG_DTYPE_END] = {[XG_FLOAT16] = &float16,
                                                                     [XG_BFLOAT16] = &bfloat16,
                                                                     [XG_FLOAT32] = &float32,
                                                                     [XG_FLOAT64] = &float64};
    return formats[xg_real_dtype(dtype)];
}

const struct float_format *compute_format(xg_dtype dtype)
{
    return stored_format(xg_dtypes[dtype].compute);
}

/* Returns 2^exponent, which must be a normal double. */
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

static double decode_16_bits(const struct float_format *format, unsigned bits)
{
    int fraction_bits = format->digits - 1;
    unsigned magnitude = bits & 0x7fff,
             binade = magnitude >> fraction_bits ? (magnitude >> fraction_bits) - 1 : 0;
    double value = (magnitude - (binade << fraction_bits)) *
                   power_of_two(format->min_exponent + (int)binade - fraction_bits);
    if (magnitude >= infinity_bits(format))
        value = magnitude == infinity_bits(format) ? INFINITY : NAN;
    return copysign(value, 0.5 - (bits >> 15));
}

/* Rounds `value` to the nearest number of a 16-bit format, with ties to even. A significand that rounds up
 * to the next power of two carries into the exponent, which also turns an overflow into infinity. */
static unsigned encode_16_bits(const struct float_format *format, extended value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;
    extended magnitude = fabsl(value);
    if (isnan(value))
        return sign | 0x7fff;
    if (magnitude >= power_of_two(format->max_exponent + 1))
        return sign | infinity_bits(format);
    int fraction_bits = format->digits - 1;
    int exponent = magnitude < format->min_normal ? format->min_exponent : ilogb((double)magnitude);
    unsigned significand = (unsigned)lrintl(magnitude * power_of_two(fraction_bits - exponent));
    return sign | (((unsigned)(exponent - format->min_exponent) << fraction_bits) + significand);
}

extended number_load(xg_dtype dtype, const void *array, int64_t index)
{
    switch (xg_real_dtype(dtype)) {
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
        return (extended)((const int64_t *)array)[index];
    case XG_FLOAT32:
        return ((const float *)array)[index];
    case XG_FLOAT64:
        return ((const double *)array)[index];
    case XG_FLOAT16:
    case XG_BFLOAT16:
        return decode_16_bits(stored_format(dtype), ((const uint16_t *)array)[index]);
    default:
        return NAN;
    }
}

void number_store_bits(xg_dtype dtype, void *array, int64_t index, uint64_t bits)
{
    size_t width = xg_dtype_size(xg_real_dtype(dtype));
    if (width == 1)
        ((uint8_t *)array)[index] = (uint8_t)bits;
    else if (width == 2)
        ((uint16_t *)array)[index] = (uint16_t)bits;
    else if (width == 4)
        memcpy((char *)array + index * 4, &(uint32_t){(uint32_t)bits}, 4);
    else
        memcpy((char *)array + index * 8, &bits, 8);
}

static int64_t saturate(xg_dtype dtype, extended value)
{
    bool is_signed = xg_dtypes[dtype].kind == XG_KIND_SIGNED;
    int64_t max = (int64_t)(UINT64_MAX >> (64 - 8 * xg_dtypes[dtype].width + is_signed));
    int64_t min = is_signed ? -max - 1 : 0;
    return isnan(value) ? 0 : value >= (extended)max ? max : value <= (extended)min ? min : (int64_t)value;
}

void number_store(xg_dtype dtype, void *array, int64_t index, extended value)
{
    if (xg_real_dtype(dtype) == XG_FLOAT64)
        ((double *)array)[index] = (double)value;
    else if (xg_real_dtype(dtype) == XG_FLOAT32)
        ((float *)array)[index] = (float)value;
    else if (dtype == XG_FLOAT16 || dtype == XG_BFLOAT16)
        ((uint16_t *)array)[index] = (uint16_t)encode_16_bits(stored_format(dtype), value);
    else
        number_store_bits(dtype, array, index, dtype == XG_BOOL ? value != 0 : saturate(dtype, value));
}
