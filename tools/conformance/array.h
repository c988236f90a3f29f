/* Row-major arrays in host memory. The oracles work on these, whatever layout the library is given. */
#ifndef CONFORMANCE_ARRAY_H
#define CONFORMANCE_ARRAY_H

#include "tools/conformance/number.h"
#include "tools/conformance/trial.h"

struct shape {
    int rank;
    int64_t extents[XG_MAX_RANK];
};

int64_t shape_count(const struct shape *shape);
bool shape_equal(const struct shape *a, const struct shape *b);
bool shape_broadcasts_to(const struct shape *narrow, const struct shape *full);

/* Returns the shape that `a` and `b` broadcast to. They must be compatible. */
struct shape shape_broadcast(const struct shape *a, const struct shape *b);

/* Returns `shape` without `axis`, which may be XG_ALL_AXES. With `keep`, the axis stays with an extent of
 * 1. */
struct shape shape_reduce(const struct shape *shape, int axis, bool keep);

void row_major_strides(const struct shape *shape, int64_t *strides);

/* Returns the offset in elements that `strides` give each element of `shape`, in row-major order. */
int64_t *strided_indices(struct trial *trial, const struct shape *shape, const int64_t *strides);

/* Returns, for each element of `full`, the index of the element of `narrow` that is broadcast to it. */
int64_t *broadcast_indices(struct trial *trial, const struct shape *narrow, const struct shape *full);

/* An axis divides an array into `count` slices of `length` elements. Element i of slice s has the index
 * slice_start(slices, s) + i * step. */
struct slices {
    int64_t count, length, step;
};

struct slices shape_slices(const struct shape *shape, int axis);

static inline int64_t slice_start(struct slices slices, int64_t slice)
{
    return slice / slices.step * slices.step * slices.length + slice % slices.step;
}

/* list_text formats numbers as "[2, 3]". It returns a struct so that the text can go straight to printf. */
struct list_text {
    char text[22 * XG_MAX_RANK + 3];
};

struct list_text list_text(int count, const int64_t *numbers);

struct array {
    xg_dtype dtype; /* 0 if there is no array */
    struct shape shape;
    int64_t count, parts; /* the numbers of elements and of parts */
    size_t width;         /* bytes in an element */
    unsigned char *bytes;
};

/* Returns an array of zeros. */
struct array array_create(struct trial *trial, xg_dtype dtype, const struct shape *shape);

/* Returns a copy of `array`, broadcast to `shape`. */
struct array array_broadcast(struct trial *trial, const struct array *array, const struct shape *shape);

/* Converts `array` as xg_copy does. If it already has `dtype`, the result shares its memory. */
struct array array_convert(struct trial *trial, const struct array *array, xg_dtype dtype);

/* Returns array + step * direction. */
struct array array_step(struct trial *trial, const struct array *array, const struct array *direction,
                        extended step);

/* Returns the largest element of one slice. That is NaN if any element is, and -inf if there is none. */
extended slice_max(const struct array *array, struct slices slices, int64_t slice);

xg_tensor array_view(const struct array *array);

static inline unsigned char *array_at(const struct array *array, int64_t element)
{
    return array->bytes + (size_t)element * array->width;
}

static inline extended array_get(const struct array *array, int64_t part)
{
    return number_load(array->dtype, array->bytes, part);
}

static inline void array_set(const struct array *array, int64_t part, extended value)
{
    number_store(array->dtype, array->bytes, part, value);
}

#endif
