#include "tools/conformance/edges.h"

/* Returns the elements of `first`, if it is not NULL, and then each of the numbers with both signs. A
 * complex element has the next number as its imaginary part. */
static struct array append_signed(struct trial *trial, const struct array *first, xg_dtype dtype,
                                  const extended *numbers, int64_t count)
{
    int64_t start = first ? first->count : 0;
    struct array array = array_create(trial, dtype, &(struct shape){1, {start + 2 * count}});
    if (first)
        memcpy(array.bytes, first->bytes, start * first->width);
    int parts = part_count(dtype);
    for (int64_t i = 0; i < 2 * count; i++)
        for (int part = 0; part < parts; part++)
            array_set(&array, (start + i) * parts + part,
                      (i % 2 ? -1 : 1) * numbers[(i / 2 + part) % count]);
    return array;
}

struct array edge_values(struct trial *trial, xg_dtype dtype)
{
    /* The square of 3037000500 just overflows, and the last number saturates. */
    static const extended integers[] = {0,           1,           2,           3,           100,
                                        65537,       0x1p31L - 1, 0x1p31L,     3037000500,  0x1p32L,
                                        0x1p32L + 1, 0x1p53L,     0x1p53L + 1, 0x1p63L - 2, 0x1p63L};
    if (!has_float_parts(dtype))
        return append_signed(trial, NULL, dtype, integers, COUNT_OF(integers));
    const struct float_format *format = stored_format(dtype);
    extended largest_odd = 2 / format->epsilon - 1, nearly_overflows_exp = logl(format->max_finite) - 1;
    /* clang-format off */
    const extended floats[] = {0, format->min_normal, 0.1L, 0.5L, 1, 1 + format->epsilon, 2, 3, 7.3L,
                               nearly_overflows_exp, largest_odd, 0x1p33L, format->max_finite, INFINITY, NAN};
    /* clang-format on */
    return append_signed(trial, NULL, dtype, floats, COUNT_OF(floats));
}

struct array edge_bits(struct trial *trial, xg_dtype dtype)
{
    uint64_t sign = UINT64_C(1) << (8 * xg_dtype_size(xg_real_dtype(dtype)) - 1);
    uint64_t infinity =
        has_float_parts(dtype) ? sign - (UINT64_C(1) << (stored_format(dtype)->digits - 1)) : sign;
    const uint64_t patterns[] = {1, sign, infinity | 1, UINT64_MAX, UINT64_C(0x0123456789abcdef), 2};
    struct array values = edge_values(trial, dtype);
    struct array array =
        array_create(trial, dtype, &(struct shape){1, {values.count + COUNT_OF(patterns)}});
    memcpy(array.bytes, values.bytes, values.count * values.width);
    for (int64_t i = values.parts; i < array.parts; i++)
        number_store_bits(dtype, array.bytes, i, patterns[i % COUNT_OF(patterns)]);
    return array;
}

struct array edge_conversions(struct trial *trial, xg_dtype source, xg_dtype target)
{
    struct array array = edge_bits(trial, source);
    if (!has_float_parts(target)) {
        extended limit = ldexpl(1, 8 * (int)xg_dtype_size(target) - 1);
        const extended numbers[] = {0.5L,  1.5L,      2.75L,         limit - 1, limit - 0.5L,
                                    limit, limit + 1, 2 * limit - 1, 2 * limit, 2 * limit + 1};
        return append_signed(trial, &array, source, numbers, COUNT_OF(numbers));
    }

    /* A conversion that rounds twice loses the nudge, which is the source's last bit, and sees a tie. */
    const struct float_format *format = stored_format(target);
    extended down = 1 + format->epsilon / 2, up = 1 + 3 * format->epsilon / 2;
    extended large = has_float_parts(source) ? 1 : ldexpl(1, 8 * (int)xg_dtype_size(source) - 2);
    const extended ties[] = {down * large,
                             up * large,
                             2 * down / format->epsilon,
                             2 * up / format->epsilon,
                             ldexpl(2 - format->epsilon / 2, format->max_exponent),
                             format->min_subnormal / 2,
                             3 * format->min_subnormal / 2};
    for (int i = 0; i < COUNT_OF(ties); i++) {
        extended nudge =
            has_float_parts(source) ? ldexpl(stored_format(source)->epsilon, ilogbl(ties[i])) : 1;
        array = append_signed(trial, &array, source,
                              (extended[]){ties[i] - nudge, ties[i], ties[i] + nudge}, 3);
    }
    return array;
}
