/* Kernels convert between float32 and the 16-bit floats. Every other conversion goes through int64 or
 * double, whichever holds the source exactly, so that the value is rounded only once. */
#include "backends/cpu/strided/convert.h"

#include <math.h>

/* This many elements at a time go through buffers on the stack. */
enum { BATCH = 256 };

#define EACH(type, expression)                                                                             \
    for (int64_t i = 0; i < count; i++)                                                                    \
    ((type *)to)[i] = (type)(expression)

static void load_integers(int64_t *to, const void *from, xg_dtype dtype, int64_t count)
{
    switch (dtype) {
    case XG_BOOL:
        EACH(int64_t, ((const uint8_t *)from)[i] != 0);
        break;
    case XG_INT8:
        EACH(int64_t, ((const int8_t *)from)[i]);
        break;
    case XG_UINT8:
        EACH(int64_t, ((const uint8_t *)from)[i]);
        break;
    case XG_INT16:
        EACH(int64_t, ((const int16_t *)from)[i]);
        break;
    case XG_INT32:
        EACH(int64_t, ((const int32_t *)from)[i]);
        break;
    default:
        memcpy(to, from, (size_t)count * sizeof *to);
    }
}

/* Rounds toward zero, and sets the last bit if that is inexact. A second rounding, to a 16-bit float, then
 * gives what rounding `value` directly would. */
static float round_to_odd(double value)
{
    float nearest = (float)value;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits = (bits - (fabsf(nearest) > fabs(value))) | (nearest != value);
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

/* An integer too long for a double first has its lowest 11 bits rounded to odd, which makes it exact. */
static float round_integer_to_odd(int64_t value)
{
    const int64_t exact_limit = INT64_C(1) << 53, dropped = 0x7ff;
    if (value > exact_limit || value < -exact_limit)
        value = (value | ((value & dropped) + dropped)) & ~dropped;
    return round_to_odd((double)value);
}

/* If `dtype` is a 16-bit float, this writes float32 for the caller to narrow. */
static void store_integers(void *to, xg_dtype dtype, const int64_t *from, int64_t count)
{
    switch (dtype) {
    case XG_BOOL:
        EACH(uint8_t, from[i] != 0);
        break;
    case XG_INT8:
    case XG_UINT8:
        EACH(uint8_t, from[i]);
        break;
    case XG_INT16:
        EACH(uint16_t, from[i]);
        break;
    case XG_INT32:
        EACH(uint32_t, from[i]);
        break;
    case XG_INT64:
        EACH(int64_t, from[i]);
        break;
    case XG_FLOAT32:
        EACH(float, from[i]);
        break;
    case XG_FLOAT64:
        EACH(double, from[i]);
        break;
    default:
        EACH(float, round_integer_to_odd(from[i]));
    }
}

static int64_t saturate(double value, int64_t lower, int64_t upper)
{
    return isnan(value)             ? 0
           : value <= (double)lower ? lower
           : value >= (double)upper ? upper
                                    : (int64_t)value;
}

/* If `dtype` is a 16-bit float, this too writes float32. */
static void store_doubles(void *to, xg_dtype dtype, const double *from, int64_t count)
{
    switch (dtype) {
    case XG_BOOL:
        EACH(uint8_t, from[i] != 0);
        break;
    case XG_INT8:
        EACH(int8_t, saturate(from[i], INT8_MIN, INT8_MAX));
        break;
    case XG_UINT8:
        EACH(uint8_t, saturate(from[i], 0, UINT8_MAX));
        break;
    case XG_INT16:
        EACH(int16_t, saturate(from[i], INT16_MIN, INT16_MAX));
        break;
    case XG_INT32:
        EACH(int32_t, saturate(from[i], INT32_MIN, INT32_MAX));
        break;
    case XG_INT64:
        EACH(int64_t, saturate(from[i], INT64_MIN, INT64_MAX));
        break;
    case XG_FLOAT32:
        EACH(float, from[i]);
        break;
    case XG_FLOAT64:
        EACH(double, from[i]);
        break;
    default:
        EACH(float, round_to_odd(from[i]));
    }
}

static void load_floats(double *to, const float *from, int64_t count)
{
    EACH(double, from[i]);
}

/* One of the dtypes must be float32, and the other a 16-bit float. */
static void convert_halves(const xg_cpu_kernels *kernels, void *to, xg_dtype to_dtype, const void *from,
                           xg_dtype from_dtype, int64_t count)
{
    if (is_half(from_dtype))
        kernels->widen(to, from, count, from_dtype);
    else
        kernels->narrow(to, from, count, to_dtype);
}

/* Neither dtype may be complex. Requires count <= BATCH. */
static void convert_reals(const xg_cpu_kernels *kernels, void *to, xg_dtype to_dtype, const void *from,
                          xg_dtype from_dtype, int64_t count)
{
    float floats[BATCH];
    if (is_half(from_dtype)) {
        convert_halves(kernels, floats, XG_FLOAT32, from, from_dtype, count);
        from = floats;
    }
    void *result = is_half(to_dtype) ? floats : to;
    if (from_dtype == XG_FLOAT64) {
        store_doubles(result, to_dtype, from, count);
    } else if (sum_dtype_of(from_dtype) == XG_FLOAT32) {
        double doubles[BATCH];
        load_floats(doubles, from, count);
        store_doubles(result, to_dtype, doubles, count);
    } else {
        int64_t integers[BATCH];
        load_integers(integers, from, from_dtype, count);
        store_integers(result, to_dtype, integers, count);
    }
    if (is_half(to_dtype))
        convert_halves(kernels, to, to_dtype, result, XG_FLOAT32, count);
}

/* `from_dtype` must not be complex. Requires count <= BATCH. */
static void convert_to_complex(const xg_cpu_kernels *kernels, char *to, xg_dtype to_dtype, const void *from,
                               xg_dtype from_dtype, int64_t count)
{
    union {
        float narrow[BATCH];
        double wide[BATCH];
    } parts;
    convert_reals(kernels, &parts, xg_real_dtype(to_dtype), from, from_dtype, count);
    memset(to, 0, (size_t)(count * width_of(to_dtype)));
    for (int64_t i = 0; i < count; i++) {
        if (to_dtype == XG_COMPLEX64)
            memcpy(to + i * width_of(XG_COMPLEX64), &parts.narrow[i], sizeof(float));
        else
            memcpy(to + i * width_of(XG_COMPLEX128), &parts.wide[i], sizeof(double));
    }
}

void xg_cpu_convert(const xg_cpu_kernels *kernels, void *to, xg_dtype to_dtype, const void *from,
                    xg_dtype from_dtype, int64_t count)
{
    if (to_dtype == from_dtype) {
        memmove(to, from, (size_t)(count * width_of(to_dtype)));
    } else if ((to_dtype == XG_FLOAT32 && is_half(from_dtype)) ||
               (from_dtype == XG_FLOAT32 && is_half(to_dtype))) {
        convert_halves(kernels, to, to_dtype, from, from_dtype, count);
    } else {
        if (xg_is_complex(from_dtype))
            from_dtype = xg_real_dtype(from_dtype), to_dtype = xg_real_dtype(to_dtype), count *= 2;
        for (int64_t done = 0; done < count; done += BATCH) {
            char *target = (char *)to + done * width_of(to_dtype);
            const char *source = (const char *)from + done * width_of(from_dtype);
            if (xg_is_complex(to_dtype))
                convert_to_complex(kernels, target, to_dtype, source, from_dtype, min(BATCH, count - done));
            else
                convert_reals(kernels, target, to_dtype, source, from_dtype, min(BATCH, count - done));
        }
    }
}
