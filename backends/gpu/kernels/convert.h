/* Conversions between any two dtypes, in one variant. They use only integer arithmetic, so they round once
 * on every device, even one that lacks 16-bit floats, doubles or subnormals. */
#include "backends/gpu/kernels/common/vec16.h"

typedef struct format {
    int dtype, kind, width;
    int fraction_bits, exponent_bits; /* both are 0 unless the dtype is a float */
} format;

/* A real number of any dtype, as significand * 2^(exponent - 63). The significand has its top bit set, or
 * is 0. Infinity has an exponent beyond that of every format. */
typedef struct exact {
    uint64_t significand;
    int exponent;
    bool negative, nan;
} exact;

enum { INFINITE_EXPONENT = 2000 };

/* Returns the format of `dtype`, or of its components if it is complex. */
INLINE format format_of(int dtype)
{
    format f;
    bool is_complex = dtype_kind(dtype) == XG_GPU_KIND_COMPLEX;
    f.dtype = !is_complex ? dtype : dtype_width(dtype) == 8 ? XG_GPU_FLOAT32 : XG_GPU_FLOAT64;
    f.kind = dtype_kind(f.dtype);
    f.width = dtype_width(f.dtype);
    f.exponent_bits = f.kind != XG_GPU_KIND_FLOAT ? 0 : dtype == XG_GPU_FLOAT16 ? 5 : f.width == 8 ? 11 : 8;
    f.fraction_bits = f.exponent_bits ? f.width * 8 - 1 - f.exponent_bits : 0;
    return f;
}

INLINE uint64_t bit(int position)
{
    return (uint64_t)1 << position;
}

/* Returns the bool or integer in `bits`, extended to 64 bits. */
INLINE uint64_t integer_value(uint64_t bits, format f)
{
    if (f.kind == XG_GPU_KIND_BOOL)
        return bits != 0;
    uint64_t sign = f.kind == XG_GPU_KIND_UNSIGNED ? 0 : bit(f.width * 8 - 1);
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

/* Rounds `e` to the nearest float of format `f`, with ties to even. A NaN becomes a quiet one. */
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

    /* The significand's leading bit adds the missing 1 to the exponent field. A carry from the rounding
     * goes into that field too, and may rightly make it infinity. */
    return sign | (((uint64_t)(field - 1) << f.fraction_bits) + kept);
}

/* Rounds `e` toward zero, and saturates at the limits of format `f`. NaN becomes 0. */
INLINE uint64_t encode_integer(exact e, format f)
{
    if (e.nan || e.exponent < 0)
        return 0;
    uint64_t magnitude = e.exponent > 63 ? ~(uint64_t)0 : e.significand >> (63 - e.exponent);
    uint64_t limit = bit(f.width * 8 - 1);
    if (f.kind == XG_GPU_KIND_UNSIGNED)
        return e.negative ? 0 : min_u64(magnitude, 2 * limit - 1);
    return e.negative ? 0 - min_u64(magnitude, limit) : min_u64(magnitude, limit - 1);
}

INLINE uint64_t convert_bits(uint64_t bits, format from, format to)
{
    if (from.dtype == to.dtype)
        return bits;
    exact e = decode(bits, from);
    if (to.exponent_bits)
        return encode_float(e, to);
    if (to.kind == XG_GPU_KIND_BOOL)
        return e.significand != 0;
    return from.exponent_bits ? encode_integer(e, to) : integer_value(bits, from);
}

/* The slots are (source, target). A component that the source lacks is 0. */
KERNEL(convert, xg_gpu_elementwise_arguments)
{
    view source = OPERAND(0), target = OPERAND(1);
    format from = format_of(source.operand->dtype), to = format_of(target.operand->dtype);
    int from_width = dtype_width(source.operand->dtype), to_width = dtype_width(target.operand->dtype);
    range own = group_range(&arguments);
    FOR_EACH(i, own.count) {
        GLOBAL const char *in = locate(source, own.first + i, from_width);
        GLOBAL char *out = locate(target, own.first + i, to_width);
        ROLLED
        for (int component = 0; component * to.width < to_width; component++) {
            uint64_t bits = 0;
            if (component * from.width < from_width)
                bits = low_bits(load_bytes(in + component * from.width, from.width));
            store_bytes(out + component * to.width, vec16_of(convert_bits(bits, from, to), 0), to.width);
        }
    }
}
