/* The inner loops, which are compiled once for each instruction set. They work on dense arrays and on
 * tiles, on the calling thread. */
#ifndef XG_CPU_KERNELS_H
#define XG_CPU_KERNELS_H

#include "backends/cpu/kernels/slice/tile.h"

/* A word holds this many elements of a mask, as bits. compress and expand work on whole words, so their
 * arrays need room up to the end of the last word. */
enum { MASK_WORD = 64 };

/* This says where a kernel stores a block. For non-temporal stores, the block must be aligned to a cache
 * line and fill whole lines. */
typedef struct destination {
    char *data;
    bool nontemporal;
} destination;

/* This is one block of masked_fill: out[i] = mask[i] ? value[i] : x[i]. */
typedef struct xg_cpu_blend {
    const uint8_t *mask;
    const char *x, *value;
    destination out;
    int64_t count;
    int width;
    bool invert;            /* x is chosen where the mask is true */
    bool value_is_constant; /* `value` holds only one vector, which serves for all */
} xg_cpu_blend;

/* This is one block of masked_fill_grad. It splits `terms` into those that are summed, where the mask is
 * true, and the rest. */
typedef struct xg_cpu_split {
    const uint8_t *mask;
    const char *terms;
    /* This gets the terms that are not summed, and zeros for those that are. It may be NULL, or `terms`. */
    destination rest;
    char *sums; /* in sum_dtype_of(dtype) */
    int64_t count;
    xg_dtype dtype;
    bool invert; /* terms are summed where the mask is false */
} xg_cpu_split;

/* This is one block of out[i] = a * x[i] + b * y[i]. The dtypes are floats, and differ only if that of x
 * has 16 bits and the other is float32. */
typedef struct xg_cpu_scaling {
    const char *x, *y; /* y may be NULL, which leaves its term out. */
    destination out;
    int64_t count;
    double a, b;
    xg_dtype x_dtype, dtype;
} xg_cpu_scaling;

/* This is one block of the map primitive in floats: out[i] = function(a[i], b[i]). */
typedef struct xg_cpu_mapping {
    const char *a, *b;
    destination out;
    int64_t count;
    xg_function function;
    bool b_is_constant; /* All its elements are equal. */
} xg_cpu_mapping;

typedef void xg_cpu_map_kernel(const xg_cpu_mapping *mapping);

/* MAP_KERNEL names the kernel of `dtype` for the instruction set that is being compiled. */
#define MAP_KERNEL(dtype) SUFFIXED(XG_ISA_KERNELS, _map_##dtype)

typedef struct xg_cpu_kernels {
    const char *name;
    int vector_bytes;

    /* Copies `lines` cache lines to the aligned address `to` with non-temporal stores, and prefetches
     * `ahead` bytes ahead of `from`. Other threads may not see the stores until store_fence. */
    void (*copy_nontemporal)(char *to, const char *from, int64_t lines, int64_t ahead);
    void (*store_fence)(void);

    /* Copies a matrix whose rows are dense in `to`, and whose columns are dense in `from`. One side must be
     * at least a vector long. If the other is shorter than a vec16, each of its runs is read or written as
     * a whole vec16, and the writes go in rising order. */
    void (*transpose)(matrix to, matrix from, int64_t rows, int64_t columns, int width);

    /* These convert `count` elements from the 16-bit float `dtype` to float32, and back. */
    void (*widen)(char *to, const char *from, int64_t count, xg_dtype dtype);
    void (*narrow)(char *to, const char *from, int64_t count, xg_dtype dtype);

    /* Adds each of `count` terms to the sum of the same index. Both are in `dtype`. */
    void (*add)(char *sums, const char *terms, int64_t count, xg_dtype dtype);

    void (*blend)(const xg_cpu_blend *blend);
    void (*scale_add)(const xg_cpu_scaling *scaling);
    xg_cpu_map_kernel *map[XG_DTYPE_END]; /* by dtype; NULL unless it is float32 or float64 */

    /* split_to_total sets sums[0] to the total of the summed terms, and takes at most BLOCK_BYTES of terms.
     * split_to_columns adds each summed term to the sum of the same index. */
    void (*split_to_total)(const xg_cpu_split *split);
    void (*split_to_columns)(const xg_cpu_split *split);

    /* Each of these three takes `count` elements of a mask, and returns how many are true. mask_to_words
     * turns them into bits, and clears the rest of the last word. compress copies the elements whose bits
     * are set, side by side. expand copies them back, and fills the places in between from `others`, or
     * with zeros if that is NULL. */
    int64_t (*mask_to_words)(uint64_t *words, const uint8_t *mask, int64_t count);
    int64_t (*compress)(char *compressed, const char *expanded, const uint64_t *words, int64_t count,
                        int width);
    int64_t (*expand)(destination expanded, const char *compressed, const char *others,
                      const uint64_t *words, int64_t count, int width);

    const xg_cpu_slice_kernels *slices[XG_DTYPE_END]; /* by dtype; NULL unless it is a real float */
} xg_cpu_kernels;

extern const xg_cpu_kernels xg_cpu_avx512, xg_cpu_avx2, xg_cpu_neon, xg_cpu_portable;

#endif
