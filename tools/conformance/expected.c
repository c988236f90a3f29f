#include "tools/conformance/expected.h"

#include <inttypes.h>
#include <stdio.h>

/* The error bound allows this many roundings of the scale, in the format that the op computes in. */
enum { ROUNDINGS = 64 };

struct expected expected_create(struct trial *trial, int64_t parts)
{
    extended *numbers = trial_allocate(trial, 2 * parts, sizeof(extended));
    return (struct expected){.values = numbers, .scales = numbers + parts};
}

struct expected expected_from(struct trial *trial, const struct array *array, extended scale)
{
    struct expected expected = expected_create(trial, array->parts);
    for (int64_t i = 0; i < array->parts; i++) {
        expected.values[i] = array_get(array, i);
        expected.scales[i] = scale;
    }
    return expected;
}

extended underflow_scale(xg_dtype dtype, extended factor)
{
    const struct float_format *format = compute_format(dtype);
    return factor * format->min_normal / (ROUNDINGS * format->epsilon / 2);
}

extended ulp_scale(extended exact, int ulps)
{
    return fabsl(exact) * 2 * ulps / ROUNDINGS;
}

/* Adds `term` to element `index` of `totals`. Integers wrap around, and the sum of bools is their OR. */
static void add_exactly(const struct array *totals, int64_t index, extended term)
{
    int64_t a = (int64_t)array_get(totals, index), b = (int64_t)term;
    uint64_t total = totals->dtype == XG_BOOL ? a || b : (uint64_t)a + (uint64_t)b;
    number_store_bits(totals->dtype, totals->bytes, index, total);
}

/* Returns what one term of a sum adds to the sum's scale. */
static extended term_scale(xg_dtype dtype, extended term)
{
    extended size = fabsl(term);
    return size < compute_format(dtype)->min_normal ? underflow_scale(dtype, 1) : size;
}

struct expected expected_sum(struct trial *trial, const struct array *terms, const struct shape *shape)
{
    if (shape_count(shape) == terms->count)
        return (struct expected){.bits = *terms};
    const int64_t *into = broadcast_indices(trial, shape, &terms->shape);
    if (!has_float_parts(terms->dtype)) {
        struct array totals = array_create(trial, terms->dtype, shape);
        for (int64_t i = 0; i < terms->count; i++)
            add_exactly(&totals, into[i], array_get(terms, i));
        return expected_from(trial, &totals, EXACT);
    }

    int per_element = part_count(terms->dtype);
    int64_t parts = shape_count(shape) * per_element;
    struct expected expected = expected_create(trial, parts);
    struct sum *sums = trial_allocate(trial, parts, sizeof *sums);
    for (int64_t i = 0; i < terms->count; i++) {
        for (int part = 0; part < per_element; part++) {
            extended term = array_get(terms, i * per_element + part);
            if (term != 0) {
                sum_add(&sums[into[i] * per_element + part], term);
                expected.scales[into[i] * per_element + part] += term_scale(terms->dtype, term);
            }
        }
    }
    for (int64_t i = 0; i < parts; i++)
        expected.values[i] = sum_total(sums[i]);
    return expected;
}

struct expected expected_accumulate(struct trial *trial, const struct expected *expected,
                                    const struct array *before)
{
    struct expected total = expected->bits.dtype ? expected_from(trial, &expected->bits, EXACT) : *expected;
    if (!has_float_parts(before->dtype)) {
        struct array totals = array_broadcast(trial, before, &before->shape);
        for (int64_t i = 0; i < totals.count; i++)
            add_exactly(&totals, i, total.values[i]);
        return expected_from(trial, &totals, EXACT);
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

struct array expected_round(struct trial *trial, const struct expected *expected, xg_dtype dtype,
                            const struct shape *shape)
{
    struct array array = array_create(trial, dtype, shape);
    for (int64_t i = 0; i < array.parts; i++)
        array_set(&array, i, expected->values[i]);
    return array;
}

extended error_bound(xg_dtype dtype, extended exact, extended scale)
{
    const struct float_format *stored = stored_format(dtype), *computed = compute_format(dtype);
    extended ulp = fabsl(exact) * stored->epsilon;
    return (ulp > stored->min_subnormal ? ulp : stored->min_subnormal) +
           ROUNDINGS * computed->epsilon / 2 * scale + computed->min_normal;
}

/* Returns the ratio of the error in `value` to its bound, which is above 1 if the value is wrong. */
static double error_ratio(xg_dtype dtype, extended value, extended exact, extended scale)
{
    if (scale == UNSPECIFIED || (isnan(value) && isnan(exact)))
        return 0;
    if (value == exact)
        return scale == EXACT_SIGN && !signbit(value) != !signbit(exact) ? INFINITY : 0;
    if (scale < 0 || !isfinite(exact) || isnan(value))
        return INFINITY;
    extended bound = error_bound(dtype, exact, scale);
    if (isinf(value))
        return (value > 0) == (exact > 0) && fabsl(exact) + bound > stored_format(dtype)->max_finite
                   ? 0
                   : INFINITY;

    /* The allowance for flushing to zero is taken off both sides. Otherwise a correctly flushed result
     * would be reported as an error of nearly the whole bound. */
    extended allowance = compute_format(dtype)->min_normal;
    return (double)((fabsl(value - exact) - allowance) / (bound - allowance));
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
                       const struct array *bits)
{
    if (memcmp(result->bytes, bits->bytes, result->count * result->width) == 0)
        return;
    int64_t wrong = 0, first = 0;
    for (int64_t i = 0; i < result->count; i++)
        if (memcmp(array_at(result, i), array_at(bits, i), result->width) != 0 && wrong++ == 0)
            first = i;
    trial_fail(trial, "%s%s is %s, not %s; %" PRId64 " of %" PRId64 " are wrong", name,
               position_text(&result->shape, first).text, element_text(result, first).text,
               element_text(bits, first).text, wrong, result->count);
}

int64_t expected_first_wrong(const struct array *result, const struct expected *expected)
{
    for (int64_t i = 0; i < result->parts; i++)
        if (!(error_ratio(result->dtype, array_get(result, i), expected->values[i], expected->scales[i]) <=
              1))
            return i;
    return -1;
}

void expected_check(struct trial *trial, const char *name, const struct array *result,
                    const struct expected *expected, int bounds)
{
    if (expected->bits.dtype) {
        check_bits(trial, name, result, &expected->bits);
        return;
    }
    xg_dtype dtype = result->dtype;
    int64_t wrong = 0, first = 0;
    for (int64_t i = 0; i < result->parts; i++) {
        double ratio =
            error_ratio(dtype, array_get(result, i), expected->values[i], expected->scales[i]) / bounds;
        if (!trial_within(trial, ratio) && wrong++ == 0)
            first = i;
    }
    if (wrong == 0)
        return;
    extended exact = expected->values[first], scale = expected->scales[first];
    const char *part = !xg_is_complex(dtype) ? "" : first % 2 ? " (imaginary part)" : " (real part)";
    trial_fail(trial, "%s%s%s is %.*Lg, not %.*Lg within %.2Lg; %" PRId64 " of %" PRId64 " are wrong", name,
               position_text(&result->shape, first / part_count(dtype)).text, part, decimal_digits(dtype),
               array_get(result, first), decimal_digits(dtype), exact,
               scale < 0 || !isfinite(exact) ? 0 : bounds * error_bound(dtype, exact, scale), wrong,
               result->parts);
}
