#include "tools/conformance/array.h"

#include <inttypes.h>
#include <stdio.h>

int64_t shape_count(const struct shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->extents[axis];
    return count;
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return a->rank == b->rank && memcmp(a->extents, b->extents, a->rank * sizeof(int64_t)) == 0;
}

bool shape_broadcasts_to(const struct shape *narrow, const struct shape *full)
{
    int added = full->rank - narrow->rank;
    for (int axis = 0; axis < narrow->rank; axis++)
        if (added < 0 ||
            (narrow->extents[axis] != 1 && narrow->extents[axis] != full->extents[axis + added]))
            return false;
    return true;
}

struct shape shape_broadcast(const struct shape *a, const struct shape *b)
{
    struct shape full = a->rank > b->rank ? *a : *b;
    const struct shape *other = a->rank > b->rank ? b : a;
    for (int axis = 0; axis < other->rank; axis++)
        if (other->extents[axis] != 1)
            full.extents[full.rank - other->rank + axis] = other->extents[axis];
    return full;
}

struct shape shape_reduce(const struct shape *shape, int axis, bool keep)
{
    struct shape reduced = {0};
    for (int i = 0; i < shape->rank; i++) {
        bool along = axis == XG_ALL_AXES || i == axis || i == axis + shape->rank;
        if (keep || !along)
            reduced.extents[reduced.rank++] = along ? 1 : shape->extents[i];
    }
    return reduced;
}

void row_major_strides(const struct shape *shape, int64_t *strides)
{
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape->extents[axis];
    }
}

int64_t *strided_indices(struct trial *trial, const struct shape *shape, const int64_t *strides)
{
    int64_t count = shape_count(shape), done = 1;
    int64_t *indices = trial_allocate(trial, count, sizeof *indices);
    for (int axis = shape->rank - 1; axis >= 0 && count > 0; axis--) {
        for (int64_t i = done; i < done * shape->extents[axis]; i++)
            indices[i] = indices[i - done] + strides[axis];
        done *= shape->extents[axis];
    }
    return indices;
}

int64_t *broadcast_indices(struct trial *trial, const struct shape *narrow, const struct shape *full)
{
    int64_t strides[XG_MAX_RANK] = {0}, *own = strides + full->rank - narrow->rank;
    row_major_strides(narrow, own);
    for (int axis = 0; axis < narrow->rank; axis++)
        if (narrow->extents[axis] == 1)
            own[axis] = 0;
    return strided_indices(trial, full, strides);
}

struct slices shape_slices(const struct shape *shape, int axis)
{
    if (axis == XG_ALL_AXES || shape->rank == 0)
        return (struct slices){1, shape_count(shape), 1};
    struct shape others = shape_reduce(shape, axis, false);
    int64_t strides[XG_MAX_RANK];
    row_major_strides(shape, strides);
    axis += axis < 0 ? shape->rank : 0;
    return (struct slices){shape_count(&others), shape->extents[axis], strides[axis]};
}

struct list_text list_text(int count, const int64_t *numbers)
{
    struct list_text list = {"["};
    size_t used = 1;
    for (int i = 0; i < count; i++)
        used +=
            snprintf(list.text + used, sizeof list.text - used, "%s%" PRId64, i ? ", " : "", numbers[i]);
    list.text[used] = ']';
    return list;
}

struct array array_create(struct trial *trial, xg_dtype dtype, const struct shape *shape)
{
    struct array array = {
        .dtype = dtype, .shape = *shape, .count = shape_count(shape), .width = xg_dtype_size(dtype)};
    array.parts = array.count * part_count(dtype);
    array.bytes = trial_allocate(trial, array.count, array.width);
    return array;
}

struct array array_broadcast(struct trial *trial, const struct array *array, const struct shape *shape)
{
    struct array full = array_create(trial, array->dtype, shape);
    if (full.count == array->count) {
        memcpy(full.bytes, array->bytes, full.count * full.width);
        return full;
    }
    const int64_t *from = broadcast_indices(trial, &array->shape, shape);
    for (int64_t i = 0; i < full.count; i++)
        memcpy(array_at(&full, i), array_at(array, from[i]), full.width);
    return full;
}

struct array array_convert(struct trial *trial, const struct array *array, xg_dtype dtype)
{
    if (dtype == array->dtype)
        return *array;
    struct array converted = array_create(trial, dtype, &array->shape);
    int step = part_count(dtype) / part_count(array->dtype);
    for (int64_t i = 0; i < array->parts; i++) {
        if (is_integer(array->dtype) && is_integer(dtype))
            number_store_bits(dtype, converted.bytes, i, (uint64_t)(int64_t)array_get(array, i));
        else
            array_set(&converted, i * step, array_get(array, i));
    }
    return converted;
}

struct array array_step(struct trial *trial, const struct array *array, const struct array *direction,
                        extended step)
{
    struct array result = array_create(trial, array->dtype, &array->shape);
    for (int64_t i = 0; i < result.parts; i++)
        array_set(&result, i, array_get(array, i) + step * array_get(direction, i));
    return result;
}

extended slice_max(const struct array *array, struct slices slices, int64_t slice)
{
    extended max = -INFINITY;
    for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step) {
        extended value = array_get(array, i);
        max = value > max || isnan(value) ? value : max;
    }
    return max;
}

xg_tensor array_view(const struct array *array)
{
    return xg_host_tensor(array->bytes, array->dtype, array->shape.rank, array->shape.extents);
}
