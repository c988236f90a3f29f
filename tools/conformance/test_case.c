#include "tools/conformance/test_case.h"
#include "tools/conformance/oracle.h"

#include <inttypes.h>

/* The junk around an input reads as a NaN or a true mask, so that a stray read changes the result. The junk
 * around and in an output reads as a large number. */
enum { GUARD = 256, INPUT_JUNK = 0xff, OUTPUT_JUNK = 0x5a };

int operand_named(const xg_signature *signature, const char *name)
{
    for (int i = 0; i < xg_operand_count(signature); i++)
        if (strcmp(signature->parameters[i].name, name) == 0)
            return i;
    return -1;
}

struct operand plain_operand(struct array array)
{
    struct operand operand = {.array = array};
    row_major_strides(&array.shape, operand.layout.strides);
    return operand;
}

bool can_overwrite(const struct operand *input, xg_dtype dtype, const struct shape *shape)
{
    for (int axis = 0; axis < input->array.shape.rank; axis++)
        if (input->layout.strides[axis] == 0)
            return false;
    return input->array.dtype == dtype && shape_equal(&input->array.shape, shape);
}

struct array junk_array(struct trial *trial, xg_dtype dtype, const struct shape *shape)
{
    struct array array = array_create(trial, dtype, shape);
    memset(array.bytes, OUTPUT_JUNK, array.count * array.width);
    return array;
}

const xg_tensor *cut_into_list(struct trial *trial, const xg_tensor *whole, size_t count)
{
    if (count <= 1)
        return whole;
    int64_t entries = (int64_t)count, start = 0;
    xg_tensor *list = trial_allocate(trial, entries, sizeof *list);
    for (int64_t i = 1; i <= entries; i++) {
        int64_t end = (int64_t)((extended)whole->shape[0] * i * i / ((extended)entries * entries));
        list[i - 1] = xg_tensor_slice(whole, 0, start, end, 1);
        start = end;
    }
    return list;
}

static unsigned char *element_in(unsigned char *buffer, const struct placed *placed, int64_t element)
{
    return buffer + placed->origin + placed->indices[element] * (int64_t)placed->operand->array.width;
}

struct placed operand_place(struct trial *trial, xg_context *context, const struct operand *operand,
                            bool output)
{
    const struct array *array = &operand->array;
    const struct layout *layout = &operand->layout;
    bool on_host = layout->on_host || is_cpu(context), unguarded = layout->unguarded && on_host && !output;
    int64_t width = (int64_t)array->width, below = 0, above = width;
    for (int axis = 0; axis < array->shape.rank && array->count > 0; axis++) {
        int64_t reach = (array->shape.extents[axis] - 1) * layout->strides[axis] * width;
        below -= reach < 0 ? reach : 0;
        above += reach > 0 ? reach : 0;
    }

    struct placed placed = {
        .operand = operand, .context = context, .origin = GUARD + layout->misalignment + below};
    placed.size = placed.origin + above + (unguarded ? 0 : GUARD);
    placed.indices = strided_indices(trial, &array->shape, layout->strides);
    placed.before =
        memset(trial_allocate(trial, placed.size, 1), output ? OUTPUT_JUNK : INPUT_JUNK, placed.size);
    for (int64_t i = 0; i < array->count; i++)
        memcpy(element_in(placed.before, &placed, i), array_at(array, i), width);

    /* The bytes travel as bools, which every device has. */
    if (on_host) {
        placed.host = memcpy(trial_allocate(trial, placed.size, 1), placed.before, placed.size);
        placed.buffer = xg_host_tensor(placed.host, XG_BOOL, 1, &placed.size);
    } else {
        xg_tensor source = xg_host_tensor(placed.before, XG_BOOL, 1, &placed.size);
        placed.buffer = trial_tensor(trial, context, XG_BOOL, 1, &placed.size);
        trial_check(trial, xg_copy(context, &source, &placed.buffer));
    }

    placed.tensor = unguarded ? (xg_tensor){.data = placed.host + placed.origin} : placed.buffer;
    placed.tensor.offset += unguarded ? 0 : placed.origin;
    placed.tensor.flags = operand->accumulate ? XG_TENSOR_ACCUMULATE : 0;
    placed.tensor.dtype = array->dtype;
    placed.tensor.rank = array->shape.rank;
    memcpy(placed.tensor.shape, array->shape.extents, sizeof placed.tensor.shape);
    memcpy(placed.tensor.strides, layout->strides, sizeof placed.tensor.strides);
    return placed;
}

/* Returns a host copy of what the buffer holds now. */
static unsigned char *fetch(struct trial *trial, const struct placed *placed)
{
    unsigned char *now = trial_allocate(trial, placed->size, 1);
    if (placed->host)
        return memcpy(now, placed->host, placed->size);
    xg_tensor target = xg_host_tensor(now, XG_BOOL, 1, &placed->size);
    trial_check(trial, xg_copy(placed->context, &placed->buffer, &target));
    return now;
}

static void check_unchanged(struct trial *trial, const struct placed *placed, const unsigned char *now,
                            const char *name, const char *complaint)
{
    if (memcmp(now, placed->before, placed->size) == 0)
        return;
    int64_t byte = 0;
    while (now[byte] == placed->before[byte])
        byte++;
    trial_fail(trial, "%s %s: byte %" PRId64 " from its first element went from %02x to %02x", name,
               complaint, byte - placed->origin, placed->before[byte], now[byte]);
}

struct array placed_result(struct trial *trial, const struct placed *placed, const char *name)
{
    unsigned char *now = fetch(trial, placed);
    struct array result = array_create(trial, placed->operand->array.dtype, &placed->operand->array.shape);
    for (int64_t i = 0; i < result.count; i++) {
        memcpy(array_at(&result, i), element_in(now, placed, i), result.width);
        memcpy(element_in(now, placed, i), element_in(placed->before, placed, i), result.width);
    }
    check_unchanged(trial, placed, now, name, "was written outside its elements");
    return result;
}

void placed_check_untouched(struct trial *trial, const struct placed *placed, const char *name)
{
    check_unchanged(trial, placed, fetch(trial, placed), name, "should not have been written");
}

void describe_operand(struct trial *trial, const char *name, const struct operand *operand)
{
    const struct array *array = &operand->array;
    if (!array->dtype) {
        trial_note(trial, "%s: NULL\n", name);
        return;
    }
    trial_note(trial, "%s: %s %s, strides %s", name, xg_dtype_name(array->dtype),
               list_text(array->shape.rank, array->shape.extents).text,
               list_text(array->shape.rank, operand->layout.strides).text);
    if (operand->layout.misalignment)
        trial_note(trial, ", %d bytes off alignment", operand->layout.misalignment);
    trial_note(trial, "%s%s%s\n", operand->layout.on_host ? ", on the host" : "",
               operand->in_place_of ? ", in place" : "", operand->accumulate ? ", accumulated" : "");
}

void describe_axis(struct trial *trial, int axis)
{
    if (axis == XG_ALL_AXES)
        trial_note(trial, "axis: all\n");
    else
        trial_note(trial, "axis: %d\n", axis);
}

void case_describe(struct trial *trial, const struct test_case *test)
{
    const xg_signature *signature = test->signature;
    const xg_attributes *attributes = &test->attributes;
    for (int i = 0; i < xg_operand_count(signature); i++)
        describe_operand(trial, operand_name(test, i), &test->operands[i]);
    if (signature->takes.axis)
        describe_axis(trial, attributes->axis);
    if (signature->takes.flags || signature->takes.softmax_options || signature->takes.loss_options)
        trial_note(trial, "flags: %" PRIu32 "\n", attributes->flags);
    if (signature->takes.p)
        trial_note(trial, "p: %g\n", attributes->p);
    if (signature->takes.softmax_options)
        trial_note(trial, "scale: %g, diagonal: %" PRId64 "\n", attributes->scale, attributes->diagonal);
    if (signature->takes.loss_options)
        trial_note(trial, "ignore: %" PRId64 ", smoothing: %g\n", attributes->ignore,
                   attributes->smoothing);
    if (signature->takes.count)
        trial_note(trial, "cut along the first axis into a list of %zu\n", attributes->count);
    if (signature->takes.limit)
        trial_note(trial, "limit: %g\n", attributes->limit);
    if (signature->takes.a)
        trial_note(trial, "a: %g, b: %g\n", attributes->a, attributes->b);
}

/* Returns whether the call has float32 beside 16-bit data, for which a backend may lack a fused kernel
 * although it has the op's. */
static bool needs_wide_kernel(const struct test_case *test)
{
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (test->signature->parameters[i].traits & XG_WIDE && test->operands[i].array.dtype == XG_FLOAT32)
            return test->dtype != XG_FLOAT32;
    return false;
}

void case_need_dtypes(struct trial *trial, const struct test_case *test)
{
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        const struct operand *operand = &test->operands[i];
        bool converted_by_host = test->signature->parameters[i].traits & (XG_CONVERTED | XG_BY_VALUE) &&
                                 operand->layout.on_host && operand->array.shape.rank == 0;
        if (operand->array.dtype && !converted_by_host)
            trial_need_dtype(trial, operand->array.dtype);
    }
}

void case_run(struct trial *trial, xg_context *context, const struct test_case *test, struct array *results)
{
    const xg_signature *signature = test->signature;
    struct placed placed[XG_MAX_OPERANDS] = {0};
    const xg_tensor *tensors[XG_MAX_OPERANDS] = {0};
    bool overwritten[XG_MAX_OPERANDS] = {0};
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        const struct operand *operand = &test->operands[i];
        if (!operand->array.dtype)
            continue;
        if (operand->in_place_of) {
            ptrdiff_t input = operand->in_place_of - test->operands;
            overwritten[input] = true;
            placed[i] = placed[input];
            placed[i].tensor.flags = operand->accumulate ? XG_TENSOR_ACCUMULATE : 0;
        } else {
            placed[i] = operand_place(trial, context, operand, is_output(signature, i));
        }
        size_t count = signature->parameters[i].traits & XG_LIST ? test->attributes.count : 1;
        tensors[i] = cut_into_list(trial, &placed[i].tensor, count);
    }

    /* Nothing synchronizes after the call, on purpose: host outputs must be ready when it returns, and the
     * copies that fetch the others are queued behind it. */
    xg_status status = xg_call_op(context, signature->op, tensors, test->attributes);
    if (status == XG_ERROR_UNSUPPORTED && needs_wide_kernel(test) &&
        trial->options->kernels == XG_KERNELS_FUSED)
        trial_skip(trial, NO_KERNEL);
    trial_check(trial, status);

    for (int i = XG_MAX_OPERANDS - 1; i >= 0; i--) {
        results[i] = (struct array){0};
        if (tensors[i] && is_output(signature, i))
            results[i] = placed_result(trial, &placed[i], operand_name(test, i));
        else if (tensors[i] && !overwritten[i])
            placed_check_untouched(trial, &placed[i], operand_name(test, i));
    }
}

void case_expect(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    oracle_of(test->signature->op)->expect(trial, test, expected);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (test->operands[i].accumulate)
            expected[i] = expected_accumulate(trial, &expected[i], &test->operands[i].array);
}

void case_check(struct trial *trial, const struct test_case *test, struct array *results,
                struct expected *expected)
{
    case_describe(trial, test);
    case_run(trial, trial->context, test, results);
    case_expect(trial, test, expected);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (results[i].dtype)
            expected_check(trial, operand_name(test, i), &results[i], &expected[i], 1);
}
