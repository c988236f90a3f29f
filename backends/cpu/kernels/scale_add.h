/* The kernel of scale_add and clip_by_norm. A step takes two vectors of the compute dtype, which is one
 * vector of 16-bit floats. */
#include "backends/cpu/kernels/tail.h"

/* Loads the first `count` elements of a step. */
INLINE void load_step(vector values[2], const char *from, int64_t count, xg_dtype dtype)
{
    int64_t bytes = count * width_of(dtype);
    prefetch(from, BYTES_AHEAD);
    values[0] = values[1] = load_bytes(from, bytes);
    if (is_half(dtype)) {
        values[0] = (vector)vector_widen(values[0], false, dtype);
        values[1] = (vector)vector_widen(values[1], true, dtype);
    } else if (bytes > VECTOR_BYTES) {
        if (VECTOR_BYTES >= LINE_BYTES)
            prefetch(from, VECTOR_BYTES + BYTES_AHEAD);
        values[1] = load_bytes(from + VECTOR_BYTES, bytes - VECTOR_BYTES);
    }
}

INLINE void store_step(destination to, int64_t offset, const vector values[2], int64_t count,
                       xg_dtype dtype)
{
    int64_t bytes = count * width_of(dtype);
    store_to(to, offset,
             is_half(dtype) ? vector_narrow((vector_f32)values[0], (vector_f32)values[1], dtype)
                            : values[0],
             bytes);
    if (bytes > VECTOR_BYTES)
        store_to(to, offset + VECTOR_BYTES, values[1], bytes - VECTOR_BYTES);
}

INLINE vector splat_as(double value, int width)
{
    return width == 4 ? (vector)((float)value - (vector_f32){0}) : (vector)(value - (vector_f64){0});
}

/* Computes the `count` elements from element `i` on. Adding -0 changes no product, not even a zero. */
INLINE void scale_add_step(xg_cpu_scaling s, int64_t i, int64_t count, xg_dtype x_dtype, xg_dtype dtype)
{
    const int width = width_of(sum_dtype_of(dtype));
    const vector a = splat_as(s.a, width), b = splat_as(s.b, width), nothing = splat_as(-0.0, width);
    vector x[2], sums[2] = {nothing, nothing};
    load_step(x, s.x + i * width_of(x_dtype), count, x_dtype);
    if (s.y) {
        load_step(sums, s.y + i * width_of(dtype), count, dtype);
        sums[0] = vector_multiply_add(b, sums[0], nothing, width);
        sums[1] = vector_multiply_add(b, sums[1], nothing, width);
    }
    sums[0] = vector_multiply_add(a, x[0], sums[0], width);
    sums[1] = vector_multiply_add(a, x[1], sums[1], width);
    store_step(s.out, i * width_of(dtype), sums, count, dtype);
}

/* Every step runs the same instructions, since they decide which of two NaNs is passed on. */
INLINE void scale_add_as(xg_cpu_scaling s, xg_dtype x_dtype, xg_dtype dtype)
{
    const int64_t step = 2 * VECTOR_BYTES / width_of(sum_dtype_of(dtype));
    for (int64_t i = 0; i < s.count; i += step)
        scale_add_step(s, i, min(step, s.count - i), x_dtype, dtype);
}

static void scale_add(const xg_cpu_scaling *s)
{
    bool is_wide = s->dtype != s->x_dtype;
    if (s->x_dtype == XG_FLOAT32)
        scale_add_as(*s, XG_FLOAT32, XG_FLOAT32);
    else if (s->x_dtype == XG_FLOAT64)
        scale_add_as(*s, XG_FLOAT64, XG_FLOAT64);
    else if (s->x_dtype == XG_FLOAT16)
        is_wide ? scale_add_as(*s, XG_FLOAT16, XG_FLOAT32) : scale_add_as(*s, XG_FLOAT16, XG_FLOAT16);
    else
        is_wide ? scale_add_as(*s, XG_BFLOAT16, XG_FLOAT32) : scale_add_as(*s, XG_BFLOAT16, XG_BFLOAT16);
}
