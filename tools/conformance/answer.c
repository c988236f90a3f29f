#include "tools/conformance/answer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The contract allows this many roundings of the scale, in the format that the op computes in. */
enum { ROUNDINGS = 64 };

struct answer answer_create(struct trial *trial, int64_t parts)
{
    wide *numbers = trial_allocate(trial, 2 * parts, sizeof(wide));
    return (struct answer){.values = numbers, .scales = numbers + parts};
}

struct answer answer_from(struct trial *trial, const struct array *array, wide scale)
{
    struct answer answer = answer_create(trial, array->parts);
    for (int64_t i = 0; i < array->parts; i++) {
        answer.values[i] = array_get(array, i);
        answer.scales[i] = scale;
    }
    return answer;
}

wide underflow_scale(xg_dtype dtype, wide factor)
{
    const struct float_format *format = working_format(dtype);
    return factor * format->least_normal / (ROUNDINGS * format->epsilon / 2);
}

/* Adds as bools and integers do. */
static void add_exactly(const struct array *totals, int64_t index, wide term)
{
    int64_t a = (int64_t)array_get(totals, index), b = (int64_t)term;
    uint64_t total = totals->dtype == XG_BOOL ? a || b : (uint64_t)a + (uint64_t)b;
    number_store_bits(totals->dtype, totals->bytes, index, total);
}

static wide term_scale(xg_dtype dtype, wide term)
{
    wide size = fabsl(term);
    return size < working_format(dtype)->least_normal ? underflow_scale(dtype, 1) : size;
}

struct answer answer_sum(struct trial *trial, const struct array *terms, const struct shape *shape)
{
    if (shape_count(shape) == terms->count)
        return (struct answer){.moved = *terms};
    const int64_t *into = broadcast_indices(trial, shape, &terms->shape);
    if (!is_float(terms->dtype)) {
        struct array totals = array_create(trial, terms->dtype, shape);
        for (int64_t i = 0; i < terms->count; i++)
            add_exactly(&totals, into[i], array_get(terms, i));
        return answer_from(trial, &totals, EXACT);
    }

    int each = part_count(terms->dtype);
    int64_t parts = shape_count(shape) * each;
    struct answer answer = answer_create(trial, parts);
    struct sum *sums = trial_allocate(trial, parts, sizeof *sums);
    for (int64_t i = 0; i < terms->count; i++) {
        for (int part = 0; part < each; part++) {
            wide term = array_get(terms, i * each + part);
            if (term != 0) {
                sum_add(&sums[into[i] * each + part], term);
                answer.scales[into[i] * each + part] += term_scale(terms->dtype, term);
            }
        }
    }
    for (int64_t i = 0; i < parts; i++)
        answer.values[i] = sum_total(sums[i]);
    return answer;
}

struct answer answer_accumulate(struct trial *trial, const struct answer *answer,
                                const struct array *before)
{
    struct answer total = answer->moved.dtype ? answer_from(trial, &answer->moved, EXACT) : *answer;
    if (!is_float(before->dtype)) {
        struct array totals = array_broadcast(trial, before, &before->shape);
        for (int64_t i = 0; i < totals.count; i++)
            add_exactly(&totals, i, total.values[i]);
        return answer_from(trial, &totals, EXACT);
    }
    for (int64_t i = 0; i < before->parts; i++) {
        if (total.scales[i] == UNSPECIFIED)
            continue;
        if (total.scales[i] < 0)
            total.scales[i] = term_scale(before->dtype, total.values[i]);
        total.scales[i] += term_scale(before->dtype, array_get(before, i));
        total.values[i] += array_get(before, i);
    }
    return total;
}

struct array answer_round(struct trial *trial, const struct answer *answer, xg_dtype dtype,
                          const struct shape *shape)
{
    struct array array = array_create(trial, dtype, shape);
    for (int64_t i = 0; i < array.parts; i++)
        array_set(&array, i, answer->values[i]);
    return array;
}

static wide error_bound(xg_dtype dtype, wide exact, wide scale)
{
    const struct float_format *stored = stored_format(dtype), *working = working_format(dtype);
    wide last_place = fabsl(exact) * stored->epsilon;
    return (last_place > stored->least ? last_place : stored->least) +
           ROUNDINGS * working->epsilon / 2 * scale + working->least_normal;
}

/* Above 1 if the value is wrong. */
static double share_of_bound(xg_dtype dtype, wide value, wide exact, wide scale)
{
    if (scale == UNSPECIFIED || (isnan(value) && isnan(exact)))
        return 0;
    if (value == exact)
        return scale == EXACT_SIGN && !signbit(value) != !signbit(exact) ? INFINITY : 0;
    if (scale < 0 || !isfinite(exact) || isnan(value))
        return INFINITY;
    wide bound = error_bound(dtype, exact, scale);
    if (isinf(value))
        return (value > 0) == (exact > 0) && fabsl(exact) + bound > stored_format(dtype)->greatest
                   ? 0
                   : INFINITY;

    /* Flushing to zero is excused outright, or it would pass for an error at the very bound. */
    wide excused = working_format(dtype)->least_normal;
    return (double)((fabsl(value - exact) - excused) / (bound - excused));
}

static struct list_text position_text(const struct shape *shape, int64_t element)
{
    int64_t position[XG_MAX_RANK];
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        position[axis] = element % shape->extents[axis];
        element /= shape->extents[axis];
    }
    return list_text(shape->rank, position);
}

/* Enough to tell any two values of the dtype apart. */
static int decimal_digits(xg_dtype dtype)
{
    return is_float(dtype) ? working_format(dtype)->digits * 3 / 10 + 2 : 20;
}

struct element_text {
    char text[80];
};

static struct element_text element_text(const struct array *array, int64_t element)
{
    struct element_text result;
    int used = snprintf(result.text, sizeof result.text, "%.*Lg (bytes ", decimal_digits(array->dtype),
                        array_get(array, element * part_count(array->dtype)));
    for (size_t i = 0; i < array->width; i++)
        used +=
            snprintf(result.text + used, sizeof result.text - used, "%02x", array_at(array, element)[i]);
    (void)snprintf(result.text + used, sizeof result.text - used, ")");
    return result;
}

static void check_bits(struct trial *trial, const char *name, const struct array *result,
                       const struct array *moved)
{
    if (memcmp(result->bytes, moved->bytes, result->count * result->width) == 0)
        return;
    int64_t wrong = 0, first = 0;
    for (int64_t i = 0; i < result->count; i++)
        if (memcmp(array_at(result, i), array_at(moved, i), result->width) != 0 && wrong++ == 0)
            first = i;
    trial_fail(trial, "%s%s is %s, not %s; %" PRId64 " of %" PRId64 " are wrong", name,
               position_text(&result->shape, first).text, element_text(result, first).text,
               element_text(moved, first).text, wrong, result->count);
}

void answer_check(struct trial *trial, const char *name, const struct array *result,
                  const struct answer *answer, int bounds)
{
    if (answer->moved.dtype) {
        check_bits(trial, name, result, &answer->moved);
        return;
    }
    xg_dtype dtype = result->dtype;
    int64_t wrong = 0, first = 0;
    for (int64_t i = 0; i < result->parts; i++) {
        double share =
            share_of_bound(dtype, array_get(result, i), answer->values[i], answer->scales[i]) / bounds;
        if (!trial_within(trial, share) && wrong++ == 0)
            first = i;
    }
    if (wrong == 0)
        return;
    wide exact = answer->values[first], scale = answer->scales[first];
    const char *part = !is_complex(dtype) ? "" : first % 2 ? " (imaginary part)" : " (real part)";
    trial_fail(trial, "%s%s%s is %.*Lg, not %.*Lg within %.2Lg; %" PRId64 " of %" PRId64 " are wrong", name,
               position_text(&result->shape, first / part_count(dtype)).text, part, decimal_digits(dtype),
               array_get(result, first), decimal_digits(dtype), exact,
               scale < 0 || !isfinite(exact) ? 0 : bounds * error_bound(dtype, exact, scale), wrong,
               result->parts);
}
