/* Row-major arrays in host memory: what the oracle works on, whatever layout the library is given. */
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

/* The two must broadcast together. */
struct shape shape_broadcast(const struct shape *a, const struct shape *b);

/* The shape with the axis (or XG_ALL_AXES) dropped, or kept as 1. */
struct shape shape_reduce(const struct shape *shape, int axis, bool keep);

void row_major_strides(const struct shape *shape, int64_t *strides);

/* For each element of the shape in row-major order, where the strides put it. */
int64_t *strided_indices(struct trial *trial, const struct shape *shape, const int64_t *strides);

/* For each element of `full`, which element of `narrow` is broadcast to it. */
int64_t *broadcast_indices(struct trial *trial, const struct shape *narrow, const struct shape *full);

/* The sequences along an axis. Element i of slice s is at slice_start(slices, s) + i * step. */
struct slices {
    int64_t count, length, step;
};

struct slices shape_slices(const struct shape *shape, int axis);

static inline int64_t slice_start(struct slices slices, int64_t slice)
{
    return slice / slices.step * slices.step * slices.length + slice % slices.step;
}

/* "[2, 3]", by value so that it can be an argument of printf. */
struct list_text {
    char text[22 * XG_MAX_RANK + 3];
};

struct list_text list_text(int count, const int64_t *numbers);

struct array {
    xg_dtype dtype; /* 0 if there is no array */
    struct shape shape;
    int64_t count, parts; /* elements, and real numbers */
    size_t width;
    unsigned char *bytes;
};

/* Zeroed. */
struct array array_create(struct trial *trial, xg_dtype dtype, const struct shape *shape);

/* A copy of the array, repeated to fill the shape. */
struct array array_broadcast(struct trial *trial, const struct array *array, const struct shape *shape);

/* Converted as by xg_copy. */
struct array array_convert(struct trial *trial, const struct array *array, xg_dtype dtype);

/* array + step * direction. */
struct array array_step(struct trial *trial, const struct array *array, const struct array *direction,
                        wide step);

xg_tensor array_view(const struct array *array);

static inline unsigned char *array_at(const struct array *array, int64_t element)
{
    return array->bytes + (size_t)element * array->width;
}

static inline wide array_get(const struct array *array, int64_t part)
{
    return number_load(array->dtype, array->bytes, part);
}

static inline void array_set(const struct array *array, int64_t part, wide value)
{
    number_store(array->dtype, array->bytes, part, value);
}

#endif
