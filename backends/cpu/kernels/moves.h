/* Kernels that move or convert elements one for one. Most have a step function for up to one vector, which
 * they run on each whole vector and then once on the tail. */
#include "backends/cpu/kernels/tail.h"

static void copy_nontemporal(char *to, const char *from, int64_t lines, int64_t ahead)
{
    for (; lines > 0; lines--, to += LINE_BYTES, from += LINE_BYTES) {
        prefetch(from, ahead);
        for (int at = 0; at < LINE_BYTES; at += VECTOR_BYTES)
            vector_store_nontemporal(to + at, vector_load(from + at));
    }
}

/* A step converts between one vector of 16-bit floats and two of float32. `bytes` counts the 16-bit
 * side. */
INLINE void widen_step(char *to, const char *from, int64_t bytes, xg_dtype dtype)
{
    vector halves = load_bytes(from, bytes);
    store_bytes(to, (vector)vector_widen(halves, false, dtype), 2 * bytes);
    if (2 * bytes > VECTOR_BYTES)
        store_bytes(to + VECTOR_BYTES, (vector)vector_widen(halves, true, dtype), 2 * bytes - VECTOR_BYTES);
}

INLINE void narrow_step(char *to, const char *from, int64_t bytes, xg_dtype dtype)
{
    vector lower = load_bytes(from, 2 * bytes), upper = {0};
    if (2 * bytes > VECTOR_BYTES)
        upper = load_bytes(from + VECTOR_BYTES, 2 * bytes - VECTOR_BYTES);
    store_bytes(to, vector_narrow((vector_f32)lower, (vector_f32)upper, dtype), bytes);
}

INLINE void convert_step(char *to, const char *from, int64_t at, int64_t bytes, xg_dtype dtype, bool widens)
{
    if (widens)
        widen_step(to + 2 * at, from + at, bytes, dtype);
    else
        narrow_step(to + at, from + 2 * at, bytes, dtype);
}

INLINE void convert_as(char *to, const char *from, int64_t count, xg_dtype dtype, bool widens)
{
    int64_t at = 0, end = 2 * count;
    for (; at + VECTOR_BYTES <= end; at += VECTOR_BYTES)
        convert_step(to, from, at, VECTOR_BYTES, dtype, widens);
    if (at < end)
        convert_step(to, from, at, end - at, dtype, widens);
}

static void widen(char *to, const char *from, int64_t count, xg_dtype dtype)
{
    if (dtype == XG_FLOAT16)
        convert_as(to, from, count, XG_FLOAT16, true);
    else
        convert_as(to, from, count, XG_BFLOAT16, true);
}

static void narrow(char *to, const char *from, int64_t count, xg_dtype dtype)
{
    if (dtype == XG_FLOAT16)
        convert_as(to, from, count, XG_FLOAT16, false);
    else
        convert_as(to, from, count, XG_BFLOAT16, false);
}

/* Blends the first `bytes` of the vector that begins at element `i`. */
INLINE void blend_step(xg_cpu_blend b, int64_t i, int64_t bytes, int width)
{
    vector keeps = load_false_lanes(b.mask + i, bytes, width) ^ -(uint32_t)b.invert;
    vector value = load_bytes(b.value + (b.value_is_constant ? 0 : i * width), bytes);
    store_to(b.out, i * width, (load_bytes(b.x + i * width, bytes) & keeps) | (value & ~keeps), bytes);
}

INLINE void blend_as(xg_cpu_blend b, int width)
{
    const int64_t lanes = VECTOR_BYTES / width;
    int64_t i = 0;
    for (; i + 4 * lanes <= b.count; i += 4 * lanes) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            prefetch_masked(b.mask + i, b.x + i * width, k, width);
            blend_step(b, i + k * lanes, VECTOR_BYTES, width);
        }
    }
    for (; i < b.count; i += lanes)
        blend_step(b, i, (b.count - i) * width, width);
}

static void blend(const xg_cpu_blend *b)
{
    WITH_WIDTH(b->width, blend_as, *b);
}
