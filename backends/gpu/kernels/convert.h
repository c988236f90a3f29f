/* Conversions between any two dtypes, in one variant. They are done in integers, and so round once on
 * every device, whatever it lacks: 16-bit floats, doubles or subnormals. */
#include "backends/gpu/kernels/common/pack.h"

typedef struct format {
    int dtype, width;
    int fraction_bits, exponent_bits; /* 0 unless it is a float */
} format;

/* A real number of any dtype: significand * 2^(exponent - 63), where the significand has its top bit set
 * or is 0. Infinity has an exponent beyond every format's. */
typedef struct exact {
    uint64_t significand;
    int exponent;
    bool negative, nan;
} exact;

enum { INFINITE_EXPONENT = 2000 };

/* Of the dtype, or of a complex one's components. */
INLINE format format_of(int dtype)
{
    format f;
    f.dtype = dtype == XG_GPU_COMPLEX64    ? XG_GPU_FLOAT32
              : dtype == XG_GPU_COMPLEX128 ? XG_GPU_FLOAT64
                                           : dtype;
    f.width = WIDTH_OF(f.dtype);
    f.exponent_bits = f.dtype < XG_GPU_FLOAT16    ? 0
                      : f.dtype == XG_GPU_FLOAT16 ? 5
                      : f.dtype == XG_GPU_FLOAT64 ? 11
                                                  : 8;
    f.fraction_bits = f.exponent_bits ? f.width * 8 - 1 - f.exponent_bits : 0;
    return f;
}

INLINE uint64_t bit(int position)
{
    return (uint64_t)1 << position;
}

INLINE uint64_t integer_value(uint64_t bits, format f)
{
    if (f.dtype == XG_GPU_BOOL)
        return bits != 0;
    uint64_t sign = f.dtype == XG_GPU_UINT8 ? 0 : bit(f.width * 8 - 1);
    return (bits ^ sign) - sign;
}

INLINE exact decode(uint64_t bits, format f)
{
    exact e = {0, 63, false, false};
    if (f.exponent_bits) {
        int bias = (1 << (f.exponent_bits - 1)) - 1;
        int field = (int)(bits >> f.fraction_bits) & (2 * bias + 1);
        uint64_t fraction = bits & (bit(f.fraction_bits) - 1);
        e.negative = bits >> (f.width * 8 - 1) != 0;
        e.nan = field > 2 * bias && fraction != 0;
        e.significand = (field ? fraction | bit(f.fraction_bits) : fraction) << (63 - f.fraction_bits);
        e.exponent = field > 2 * bias ? INFINITE_EXPONENT : (field ? field : 1) - bias;
    } else {
        uint64_t value = integer_value(bits, f);
        e.negative = value >> 63 != 0;
        e.significand = e.negative ? 0 - value : value;
    }
    int zeros = leading_zeros(e.significand | 1);
    e.significand <<= zeros;
    e.exponent -= zeros;
    return e;
}

INLINE uint64_t encode_float(exact e, format f)
{
    int bias = (1 << (f.exponent_bits - 1)) - 1;
    uint64_t sign = e.negative ? bit(f.width * 8 - 1) : 0;
    uint64_t infinity = (uint64_t)(2 * bias + 1) << f.fraction_bits;
    if (e.nan)
        return sign | infinity | bit(f.fraction_bits - 1) | e.significand << 1 >> (64 - f.fraction_bits);
    if (e.exponent > bias)
        return sign | infinity;
    int field = e.exponent + bias < 1 ? 1 : e.exponent + bias;
    int dropped = 63 - f.fraction_bits + field - (e.exponent + bias);
    if (e.significand == 0 || dropped > 64)
        return sign;
    uint64_t kept = e.significand >> 1 >> (dropped - 1), rest = e.significand << (64 - dropped);
    kept += (rest | (kept & 1)) > bit(63) ? 1 : 0;

    /* The leading bit adds 1 to the field, and a carry goes on into it, as far as infinity. */
    return sign | (((uint64_t)(field - 1) << f.fraction_bits) + kept);
}

/* Truncates and saturates. */
INLINE uint64_t encode_integer(exact e, format f)
{
    if (e.nan || e.exponent < 0)
        return 0;
    uint64_t magnitude = e.exponent > 63 ? ~(uint64_t)0 : e.significand >> (63 - e.exponent);
    if (f.dtype == XG_GPU_UINT8)
        return e.negative ? 0 : lesser(magnitude, 255);
    uint64_t limit = bit(f.width * 8 - 1);
    return e.negative ? 0 - lesser(magnitude, limit) : lesser(magnitude, limit - 1);
}

INLINE uint64_t convert_bits(uint64_t bits, format from, format to)
{
    if (from.dtype == to.dtype)
        return bits;
    exact e = decode(bits, from);
    if (to.exponent_bits)
        return encode_float(e, to);
    if (to.dtype == XG_GPU_BOOL)
        return e.significand != 0;
    return from.exponent_bits ? encode_integer(e, to) : integer_value(bits, from);
}

/* (source, target) */
KERNEL(convert, xg_gpu_elementwise_arguments)
{
    view source = OPERAND(0), target = OPERAND(1);
    format from = format_of(source.operand->dtype), to = format_of(target.operand->dtype);
    int from_width = WIDTH_OF(source.operand->dtype), to_width = WIDTH_OF(target.operand->dtype);
    stretch own = stretch_of(&arguments);
    FOR_EACH(i, own.count) {
        GLOBAL const char *in = locate(source, own.first + i, from_width);
        GLOBAL char *out = locate(target, own.first + i, to_width);
        ROLLED
        for (int component = 0; component * to.width < to_width; component++) {
            uint64_t bits = 0;
            if (component * from.width < from_width)
                bits = low_bits(load_bytes(in + component * from.width, from.width));
            store_bytes(out + component * to.width, pack_of(convert_bits(bits, from, to), 0), to.width);
        }
    }
}
