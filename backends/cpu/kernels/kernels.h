/* The inner loops, of which there is one build for each instruction set. They work on dense arrays, on
 * the calling thread, and know nothing of strides. */
#ifndef XG_CPU_KERNELS_H
#define XG_CPU_KERNELS_H

#include "backends/cpu/kernels/slice/tile.h"

/* Packing works on this many elements at a time, and may touch the rest of the last such word. */
enum { MASK_WORD = 64 };

/* Where a kernel puts a block. One that streams is aligned to a line, and takes whole lines. */
typedef struct destination {
    char *data;
    bool nontemporal;
} destination;

/* One block of masked_fill: out[i] = mask[i] ? value[i] : x[i]. */
typedef struct xg_cpu_blend {
    const uint8_t *mask;
    const char *x, *value;
    destination out;
    int64_t count;
    int width;
    bool invert;            /* x is for where the mask is true */
    bool value_is_constant; /* and only its first vector is there */
} xg_cpu_blend;

/* One block of masked_fill_grad. */
typedef struct xg_cpu_split {
    const uint8_t *mask;
    const char *terms;
    destination
        rest;   /* gets the terms that are not summed and zero for those that are; may be NULL or terms */
    char *sums; /* in sum_dtype_of(dtype) */
    int64_t count;
    xg_dtype dtype;
    bool invert; /* sum where the mask is false */
} xg_cpu_split;

typedef struct xg_cpu_kernels {
    const char *name;
    int vector_bytes;

    /* Copies whole cache lines to an aligned address, past the caches, and prefetches so many bytes further
     * on. A fence makes them visible. */
    void (*copy_nontemporal)(char *to, const char *from, int64_t lines, int64_t ahead);
    void (*store_fence)(void);

    /* Between a 16-bit float dtype and float32. */
    void (*widen)(char *to, const char *from, int64_t count, xg_dtype dtype);
    void (*narrow)(char *to, const char *from, int64_t count, xg_dtype dtype);

    /* sums[i] += terms[i] */
    void (*add)(char *sums, const char *terms, int64_t count, xg_dtype dtype);

    void (*blend)(const xg_cpu_blend *blend);

    /* The first sets sums[0] to the total of at most a block of terms; the second adds each to its own. */
    void (*split_to_total)(const xg_cpu_split *split);
    void (*split_to_columns)(const xg_cpu_split *split);

    /* Each returns how many of the mask's elements are true. A word's bits are clear past the count. */
    int64_t (*mask_to_words)(uint64_t *words, const uint8_t *mask, int64_t count);
    int64_t (*compress)(char *compressed, const char *expanded, const uint64_t *words, int64_t count,
                        int width);
    int64_t (*expand)(destination expanded, const char *compressed, const uint64_t *words, int64_t count,
                      int width);

    const xg_cpu_slice_kernels *slices[XG_DTYPE_END]; /* by dtype, for the real floats */
} xg_cpu_kernels;

extern const xg_cpu_kernels xg_cpu_avx512, xg_cpu_avx2, xg_cpu_neon, xg_cpu_portable;

#endif
