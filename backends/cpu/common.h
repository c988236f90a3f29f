/* Sizes and small helpers for the whole CPU backend. */
#ifndef XG_CPU_COMMON_H
#define XG_CPU_COMMON_H

#include "include/internal/dtypes.h"

#include <string.h>

/* INLINE marks a function that must be specialised by its constant arguments. Debug and sanitizer builds
 * leave the choice to the compiler, or they would take minutes to compile. */
#if defined(__NO_INLINE__) || defined(XG_INLINE_FREELY)
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* Calls function(..., width) with `width` as a constant, which must be 1, 2, 4, 8 or 16. */
#define WITH_WIDTH(width, function, ...)                                                                   \
    ((width) == 4   ? function(__VA_ARGS__, 4)                                                             \
     : (width) == 2 ? function(__VA_ARGS__, 2)                                                             \
     : (width) == 8 ? function(__VA_ARGS__, 8)                                                             \
     : (width) == 1 ? function(__VA_ARGS__, 1)                                                             \
                    : function(__VA_ARGS__, 16))

enum {
    LINE_BYTES = 64, /* a cache line */
    /* A kernel takes a block at a time. It is small enough that reading one overlaps writing the last. */
    BLOCK_BYTES = 2048,
    /* A worker takes a chunk at a time. It is large enough to pay for waking a thread. */
    CHUNK_BYTES = 256 << 10,
    /* Loops prefetch this far ahead, which keeps all of a core's requests to memory in flight. */
    BYTES_AHEAD = 4096
};

/* Element [row, column] is at data + row * row_step + column * step. Both steps are in bytes. */
typedef struct matrix {
    char *data;
    int64_t row_step, step;
} matrix;

/* Returns the part of `m` whose first element is [row, column]. */
static inline matrix starting_at(matrix m, int64_t row, int64_t column)
{
    return (matrix){m.data + row * m.row_step + column * m.step, m.row_step, m.step};
}

/* Prefetches `offset` bytes past `address`. The sum is taken as an integer, so it may point anywhere. */
INLINE void prefetch(const void *address, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)offset));
}

/* This is prefetch for the second-level cache. */
INLINE void prefetch_far(const void *address, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)offset), 0, 2);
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

/* Returns bytes / width without a division. `width` must be a power of two. */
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

/* Returns the dtype in which sums of `dtype` are kept. Integers wrap in their own width. */
static inline xg_dtype sum_dtype_of(xg_dtype dtype)
{
    return xg_dtypes[dtype].kind == XG_KIND_FLOAT ? xg_dtypes[dtype].compute : dtype;
}

#endif
