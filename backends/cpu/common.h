/* Sizes and small helpers for the whole CPU backend. */
#ifndef XG_CPU_COMMON_H
#define XG_CPU_COMMON_H

#include "include/internal/dtypes.h"

#include <string.h>

/* For a function that is meant to be specialised by its constant arguments. */
#if defined(__NO_INLINE__) || defined(XG_INLINE_FREELY)
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* Calls function(..., width) with the width of an element as a constant. */
#define WITH_WIDTH(width, function, ...)                                                                   \
    ((width) == 4   ? function(__VA_ARGS__, 4)                                                             \
     : (width) == 2 ? function(__VA_ARGS__, 2)                                                             \
     : (width) == 8 ? function(__VA_ARGS__, 8)                                                             \
     : (width) == 1 ? function(__VA_ARGS__, 1)                                                             \
                    : function(__VA_ARGS__, 16))

enum {
    LINE_BYTES = 64,
    /* What a kernel takes at a time: so little that reading one block overlaps writing the last. */
    BLOCK_BYTES = 2048,
    /* What a thread takes at a time: enough to pay for waking it. */
    CHUNK_BYTES = 256 << 10,
    /* How far a loop prefetches: enough lines to keep a core's requests to memory all in flight. */
    BYTES_AHEAD = 4096
};

/* Element [row, column] is at data + row * row_step + column * step. */
typedef struct matrix {
    char *data;
    int64_t row_step, step;
} matrix;

/* The sum may point anywhere. */
INLINE void prefetch(const void *address, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)offset));
}

/* Returns the bytes from `address` to the next boundary between cache lines, or 0 if it is on one. */
INLINE int64_t bytes_to_line(const void *address)
{
    return (int64_t)(-(uintptr_t)address % LINE_BYTES);
}

static inline int64_t min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* bytes / width, for a width that is a power of two. */
static inline int64_t elements_in(int64_t bytes, int width)
{
    return bytes >> __builtin_ctz((unsigned)width);
}

static inline int width_of(xg_dtype dtype)
{
    return xg_dtypes[dtype].width;
}

/* Returns whether `dtype` is one of the 16-bit floats. */
static inline bool is_half(xg_dtype dtype)
{
    return xg_dtypes[dtype].kind == XG_KIND_FLOAT && width_of(dtype) == 2;
}

/* The dtype in which sums of this one are kept. */
static inline xg_dtype sum_dtype_of(xg_dtype dtype)
{
    return xg_dtypes[dtype].kind == XG_KIND_FLOAT ? xg_dtypes[dtype].compute : dtype;
}

#endif
