/* Kernels that add, in every dtype. Bools add by OR, integers wrap, and complex numbers add part by
 * part. */
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/tail.h"

/* Calls function(..., dtype) with `dtype` as a constant. int8 goes as uint8, since the two add alike. */
#define WITH_DTYPE(dtype, function, ...)                                                                   \
    ((dtype) == XG_FLOAT32      ? function(__VA_ARGS__, XG_FLOAT32)                                        \
     : (dtype) == XG_BFLOAT16   ? function(__VA_ARGS__, XG_BFLOAT16)                                       \
     : (dtype) == XG_FLOAT16    ? function(__VA_ARGS__, XG_FLOAT16)                                        \
     : (dtype) == XG_FLOAT64    ? function(__VA_ARGS__, XG_FLOAT64)                                        \
     : (dtype) == XG_COMPLEX64  ? function(__VA_ARGS__, XG_COMPLEX64)                                      \
     : (dtype) == XG_COMPLEX128 ? function(__VA_ARGS__, XG_COMPLEX128)                                     \
     : (dtype) == XG_INT64      ? function(__VA_ARGS__, XG_INT64)                                          \
     : (dtype) == XG_INT32      ? function(__VA_ARGS__, XG_INT32)                                          \
     : (dtype) == XG_INT16      ? function(__VA_ARGS__, XG_INT16)                                          \
     : (dtype) == XG_BOOL       ? function(__VA_ARGS__, XG_BOOL)                                           \
                                : function(__VA_ARGS__, XG_UINT8))

INLINE vector plus(vector a, vector b, xg_dtype dtype)
{
    switch (dtype) {
    case XG_BOOL:
        return (vector)((vector_u8)((vector_u8)(a | b) != 0) & 1);
    case XG_UINT8:
        return (vector)((vector_u8)a + (vector_u8)b);
    case XG_INT16:
        return (vector)((vector_u16)a + (vector_u16)b);
    case XG_INT32:
        return a + b;
    case XG_INT64:
        return (vector)((vector_u64)a + (vector_u64)b);
    case XG_FLOAT16:
    case XG_BFLOAT16:
        return vector_narrow(vector_widen(a, false, dtype) + vector_widen(b, false, dtype),
                             vector_widen(a, true, dtype) + vector_widen(b, true, dtype), dtype);
    case XG_FLOAT32:
    case XG_COMPLEX64:
        return (vector)((vector_f32)a + (vector_f32)b);
    default:
        return (vector)((vector_f64)a + (vector_f64)b);
    }
}

INLINE void add_into(char *sums, vector terms, int64_t bytes, xg_dtype dtype)
{
    store_bytes(sums, plus(load_bytes(sums, bytes), terms, dtype), bytes);
}

INLINE void add_as(char *sums, const char *terms, int64_t count, xg_dtype dtype)
{
    int64_t at = 0, end = count * width_of(dtype);
    for (; at + VECTOR_BYTES <= end; at += VECTOR_BYTES)
        add_into(sums + at, vector_load(terms + at), VECTOR_BYTES, dtype);
    if (at < end)
        add_into(sums + at, load_bytes(terms + at, end - at), end - at, dtype);
}

static void add(char *sums, const char *terms, int64_t count, xg_dtype dtype)
{
    WITH_DTYPE(dtype, add_as, sums, terms, count);
}

/* Splits the first `bytes` of the vector that begins at element `i`. It stores the terms that are not
 * summed, and returns those that are. Each has zeros in place of the other. */
INLINE vector split_step(xg_cpu_split split, int64_t i, int64_t bytes, int width)
{
    vector terms = load_bytes(split.terms + i * width, bytes);
    vector rest = terms & (load_false_lanes(split.mask + i, bytes, width) ^ -(uint32_t)split.invert);
    if (split.rest.data)
        store_to(split.rest, i * width, rest, bytes);
    return terms ^ rest;
}

/* This is split_step with a result in the sums' dtype. 16-bit floats are added in pairs, to fit one vector
 * of float32. */
INLINE vector total_step(xg_cpu_split split, int64_t i, int64_t bytes, xg_dtype dtype)
{
    vector terms = split_step(split, i, bytes, width_of(dtype));
    if (dtype == XG_BFLOAT16)
        return plus(terms << 16, terms & 0xffff0000, XG_FLOAT32);
    if (dtype == XG_FLOAT16)
        return (vector)(vector_widen(terms, false, dtype) + vector_widen(terms, true, dtype));
    return terms;
}

INLINE void split_to_total_as(xg_cpu_split split, xg_dtype dtype)
{
    const xg_dtype sum = sum_dtype_of(dtype);
    const int64_t lanes = VECTOR_BYTES / width_of(dtype);
    vector total = {0};
    int64_t i = 0;
    /* Four vectors are added as a tree, so that a block adds no more than about 32 terms to the running
     * total. */
    for (; i + 4 * lanes <= split.count; i += 4 * lanes) {
        vector terms[4];
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            prefetch_masked(split.mask + i, split.terms + i * width_of(dtype), k, width_of(dtype));
            terms[k] = total_step(split, i + k * lanes, VECTOR_BYTES, dtype);
        }
        total = plus(total, plus(plus(terms[0], terms[1], sum), plus(terms[2], terms[3], sum), sum), sum);
    }
    for (; i < split.count; i += lanes)
        total = plus(total, total_step(split, i, (split.count - i) * width_of(dtype), dtype), sum);
#pragma GCC unroll 6
    for (int level = 1; level <= 6; level++)
        if (VECTOR_BYTES >> level >= width_of(sum))
            total = plus(total, vector_swap(total, VECTOR_BYTES >> level), sum);
    memcpy(split.sums, &total, (size_t)width_of(sum));
}

static void split_to_total(const xg_cpu_split *split)
{
    WITH_DTYPE(split->dtype, split_to_total_as, *split);
}

INLINE void columns_step(xg_cpu_split split, int64_t i, int64_t bytes, xg_dtype dtype)
{
    vector terms = split_step(split, i, bytes, width_of(dtype));
    char *sums = split.sums + i * width_of(sum_dtype_of(dtype));
    if (!is_half(dtype)) {
        add_into(sums, terms, bytes, dtype);
        return;
    }
    add_into(sums, (vector)vector_widen(terms, false, dtype), 2 * bytes, XG_FLOAT32);
    if (2 * bytes > VECTOR_BYTES)
        add_into(sums + VECTOR_BYTES, (vector)vector_widen(terms, true, dtype), 2 * bytes - VECTOR_BYTES,
                 XG_FLOAT32);
}

INLINE void split_to_columns_as(xg_cpu_split split, xg_dtype dtype)
{
    const int64_t lanes = VECTOR_BYTES / width_of(dtype);
    int64_t i = 0;
    for (; i + lanes <= split.count; i += lanes) {
        prefetch_masked(split.mask + i, split.terms + i * width_of(dtype), 0, width_of(dtype));
        columns_step(split, i, VECTOR_BYTES, dtype);
    }
    if (i < split.count)
        columns_step(split, i, (split.count - i) * width_of(dtype), dtype);
}

static void split_to_columns(const xg_cpu_split *split)
{
    WITH_DTYPE(split->dtype, split_to_columns_as, *split);
}
