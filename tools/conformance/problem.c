#include "tools/conformance/problem.h"

#include <inttypes.h>
#include <string.h>

/* Around an input the junk is a NaN or a true mask, so that a stray read shows. Around and in an output it
 * is a large number. */
enum { GUARD = 256, INPUT_JUNK = 0xff, OUTPUT_JUNK = 0x5a };

int operand_count(const struct op_entry *entry)
{
    int count = 0;
    while (count < MAX_OPERANDS && entry->names[count])
        count++;
    return count;
}

int operand_named(const struct op_entry *entry, const char *name)
{
    for (int i = 0; i < operand_count(entry); i++)
        if (strcmp(entry->names[i], name) == 0)
            return i;
    return -1;
}

struct operand plain_operand(struct array array)
{
    struct operand operand = {.array = array};
    row_major_strides(&array.shape, operand.layout.strides);
    return operand;
}

struct array junk_array(struct trial *trial, xg_dtype dtype, const struct shape *shape)
{
    struct array array = array_create(trial, dtype, shape);
    memset(array.bytes, OUTPUT_JUNK, array.count * array.width);
    return array;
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
    bool on_host = layout->on_host || is_cpu(context), bare = layout->bare && on_host && !output;
    int64_t width = (int64_t)array->width, below = 0, above = width;
    for (int axis = 0; axis < array->shape.rank && array->count > 0; axis++) {
        int64_t reach = (array->shape.extents[axis] - 1) * layout->strides[axis] * width;
        below -= reach < 0 ? reach : 0;
        above += reach > 0 ? reach : 0;
    }

    struct placed placed = {.operand = operand, .context = context, .origin = GUARD + layout->skew + below};
    placed.size = placed.origin + above + (bare ? 0 : GUARD);
    placed.indices = strided_indices(trial, &array->shape, layout->strides);
    placed.before =
        memset(trial_allocate(trial, placed.size, 1), output ? OUTPUT_JUNK : INPUT_JUNK, placed.size);
    for (int64_t i = 0; i < array->count; i++)
        memcpy(element_in(placed.before, &placed, i), array_at(array, i), width);

    if (on_host) {
        placed.host = memcpy(trial_allocate(trial, placed.size, 1), placed.before, placed.size);
        placed.buffer = xg_host_tensor(placed.host, XG_UINT8, 1, &placed.size);
    } else {
        xg_tensor source = xg_host_tensor(placed.before, XG_UINT8, 1, &placed.size);
        placed.buffer = trial_tensor(trial, context, XG_UINT8, 1, &placed.size);
        trial_check(trial, xg_copy(context, &source, &placed.buffer));
    }

    placed.tensor = bare ? (xg_tensor){.data = placed.host + placed.origin} : placed.buffer;
    placed.tensor.offset += bare ? 0 : placed.origin;
    placed.tensor.flags = operand->accumulate ? XG_TENSOR_ACCUMULATE : 0;
    placed.tensor.dtype = array->dtype;
    placed.tensor.rank = array->shape.rank;
    memcpy(placed.tensor.shape, array->shape.extents, sizeof placed.tensor.shape);
    memcpy(placed.tensor.strides, layout->strides, sizeof placed.tensor.strides);
    return placed;
}

/* A copy of the buffer as it is now. */
static unsigned char *fetch(struct trial *trial, const struct placed *placed)
{
    unsigned char *now = trial_allocate(trial, placed->size, 1);
    if (placed->host)
        return memcpy(now, placed->host, placed->size);
    xg_tensor target = xg_host_tensor(now, XG_UINT8, 1, &placed->size);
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

static void describe_operand(struct trial *trial, const char *name, const struct operand *operand)
{
    const struct array *array = &operand->array;
    if (!array->dtype) {
        trial_note(trial, "%s: NULL\n", name);
        return;
    }
    trial_note(trial, "%s: %s %s, strides %s", name, xg_dtype_name(array->dtype),
               list_text(array->shape.rank, array->shape.extents).text,
               list_text(array->shape.rank, operand->layout.strides).text);
    if (operand->layout.skew)
        trial_note(trial, ", %d bytes off alignment", operand->layout.skew);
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

void problem_describe(struct trial *trial, const struct problem *problem)
{
    const struct op_entry *entry = problem->entry;
    for (int i = 0; i < operand_count(entry); i++)
        describe_operand(trial, entry->names[i], &problem->operands[i]);
    if (strstr(entry->attributes, "axis"))
        describe_axis(trial, problem->attributes.axis);
    if (strstr(entry->attributes, "flags"))
        trial_note(trial, "flags: %" PRIu32 "\n", problem->attributes.flags);
    if (strstr(entry->attributes, "p"))
        trial_note(trial, "p: %g\n", problem->attributes.p);
}

void problem_run(struct trial *trial, xg_context *context, const struct problem *problem,
                 struct array *results)
{
    const struct op_entry *entry = problem->entry;
    struct placed placed[MAX_OPERANDS] = {0};
    const xg_tensor *tensors[MAX_OPERANDS] = {0};
    bool overwritten[MAX_OPERANDS] = {0};
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const struct operand *operand = &problem->operands[i];
        if (!operand->array.dtype)
            continue;
        if (operand->in_place_of) {
            ptrdiff_t input = operand->in_place_of - problem->operands;
            overwritten[input] = true;
            placed[i] = placed[input];
            placed[i].tensor.flags = operand->accumulate ? XG_TENSOR_ACCUMULATE : 0;
        } else {
            placed[i] = operand_place(trial, context, operand, i >= entry->inputs);
        }
        tensors[i] = &placed[i].tensor;
    }

    /* No wait: host outputs must be ready already, and fetching the others is ordered after the call. */
    trial_check(trial, entry->call(context, tensors, problem->attributes));

    for (int i = MAX_OPERANDS - 1; i >= 0; i--) {
        results[i] = (struct array){0};
        if (tensors[i] && i >= entry->inputs)
            results[i] = placed_result(trial, &placed[i], entry->names[i]);
        else if (tensors[i] && !overwritten[i])
            placed_check_untouched(trial, &placed[i], entry->names[i]);
    }
}

void problem_solve(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    problem->entry->oracle(trial, problem, answers);
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (problem->operands[i].accumulate)
            answers[i] = answer_accumulate(trial, &answers[i], &problem->operands[i].array);
}

void problem_check(struct trial *trial, const struct problem *problem, struct array *results,
                   struct answer *answers)
{
    problem_describe(trial, problem);
    problem_run(trial, trial->context, problem, results);
    problem_solve(trial, problem, answers);
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (results[i].dtype)
            answer_check(trial, problem->entry->names[i], &results[i], &answers[i], 1);
}
