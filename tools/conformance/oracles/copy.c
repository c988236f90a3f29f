/* The oracle of copy, within a dtype and through every conversion. A case's dtype is that of the target. */
#include "tools/conformance/oracle.h"

enum { SOURCE, TARGET };

/* Each dtype is the source in one variant, and four more variants copy without converting. */
enum { VARIANTS = XG_DTYPE_END - 1 + 4 };

/* Returns a number at or very near the midpoint between two neighbouring values of `format`, where a wrong
 * rounding shows. Its exponent is from `lowest` to `highest`, or at an end of the format's normal range. */
static extended generate_near_tie(struct random *random, const struct float_format *format, int lowest,
                                  int highest)
{
    int edges[] = {lowest, highest, format->min_exponent, format->max_exponent};
    int exponent = lowest + (int)random_below(random, highest - lowest + 1);
    if (random_chance(random, 0.3))
        exponent = RANDOM_PICK(random, edges);
    uint64_t bits = random_chance(random, 0.2) ? UINT64_MAX : random_bits(random);
    int digits = format->digits - (exponent < format->min_exponent ? format->min_exponent - exponent : 0);
    digits = digits < 0 ? 0 : digits;
    extended tie = ldexpl((extended)((bits | UINT64_C(1) << 63) >> (63 - digits) | 1), exponent - digits);
    extended nudge = ldexpl(1, exponent - digits - 1 - (int)random_below(random, 62 - digits));
    return tie + (extended)(random_below(random, 3) - 1) * nudge;
}

/* Returns a number near the limit of some integer dtype, where truncation, saturation and wrapping give
 * different results. */
static extended generate_near_limit(struct random *random)
{
    static const int exponents[] = {-2, 0, 1, 7, 8, 15, 16, 31, 32, 63, 64};
    static const extended steps[] = {-1024, -128, -1.5, -1, -0.5, 0, 0.5, 1};
    extended power = ldexpl(1, RANDOM_PICK(random, exponents));
    return power + RANDOM_PICK(random, steps);
}

static extended generate_hard_number(struct random *random, xg_dtype source, xg_dtype target)
{
    if (!has_float_parts(target))
        return generate_near_limit(random);
    const struct float_format *format = stored_format(target);
    if (is_integer(source))
        return generate_near_tie(random, format, 0, 8 * (int)xg_dtype_size(source) - 2);
    return generate_near_tie(random, format, format->min_exponent - format->digits - 1,
                             format->max_exponent + 1);
}

/* Returns values of dtype `source`, of which up to about 2048 are hard to convert. */
static struct array generate_convertible(struct generator *gen, xg_dtype source, const struct shape *shape)
{
    struct array array = generate_values(gen, source, shape, 0);
    for (int64_t i = 0; i < array.parts && source != XG_BOOL; i += 1 + array.parts / 2048) {
        extended sign = random_chance(gen->random, 0.5) ? 1 : -1;
        if (random_chance(gen->random, 0.2))
            number_store_bits(source, array.bytes, i, random_bits(gen->random));
        else if (random_chance(gen->random, 0.8))
            array_set(&array, i, sign * generate_hard_number(gen->random, source, gen->test.dtype));
    }
    generate_specials(gen, &array, ANY_SPECIAL);
    return array;
}

static void generate_copy(struct generator *gen)
{
    xg_dtype target = gen->test.dtype, source = 1 + next_variant(gen, VARIANTS);
    if (!xg_is_dtype(source) || !is_convertible(source, target) || !trial_has_dtype(gen->trial, source))
        source = target;
    struct shape shape = generate_narrower(gen, 0.2);
    gen->some_on_host |= random_chance(gen->random, 0.3);
    generate_input(gen, SOURCE,
                   source == target ? generate_values(gen, source, &shape, ANY_SPECIAL)
                                    : generate_convertible(gen, source, &shape));
    generate_output(gen, TARGET, &gen->shape);
}

static void expect_copy(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *source = &test->operands[SOURCE].array, *target = &test->operands[TARGET].array;
    struct array converted = array_convert(trial, source, target->dtype);
    struct array full = array_broadcast(trial, &converted, &target->shape);
    expected[TARGET] = source->dtype == target->dtype ? (struct expected){.bits = full}
                                                      : expected_from(trial, &full, EXACT_SIGN);
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"a-double-rounds-once", F16, .operands = {"float64 0x1.0020000001p0", "0x1.004p0"}},
    {"a-double-rounds-once", BF16, .operands = {"float64 0x1.0100000001p0", "0x1.02p0"}},
    {"an-int64-rounds-once", F32, .operands = {"int64 0x1000001000000001", "0x1.000002p60"}},
    {"an-int64-rounds-once", BF16, .operands = {"int64 0x1010000000000001", "0x1.02p60"}},
    {"ties-go-to-even", F16,
     .operands = {"float32 [6] 2049 2051 65519 65520 0x1p-25 0x3p-25", "[6] 2048 2052 65504 inf 0 0x1p-23"}},
    {"integers-wrap", BIT(XG_UINT8), .operands = {"int32 [3] -1 257 256", "[3] 255 1 0"}},
    {"floats-saturate", BIT(XG_INT8),
     .operands = {"float32 [6] 1e9 -inf nan -1.9 1.9 127.5", "[6] 127 -128 0 -1 1 127"}},
    {"floats-saturate", BIT(XG_INT64),
     .operands = {"float32 [3] 0x1p63 -0x1p64 nan", "[3] 0x7fffffffffffffff -0x1p63 0"}},
    {"bool-is-not-zero", BIT(XG_BOOL), .operands = {"float32 [4] 0.25 -0 nan 256", "[4] 1 0 1 1"}},
    {"a-host-scalar-fills", XG_EVERY_DTYPE, .operands = {"host 1", "[37] 1"}},
    {"a-real-has-no-imaginary-part", BIT(XG_COMPLEX64), .operands = {"int16 [2] 3 -4", "[2] 3 0 -4 0"}},
    {0},
};
/* clang-format on */

const struct oracle copy_oracle = {
    .generate = generate_copy,
    .expect = expect_copy,
    .variants = VARIANTS,
    .worked = worked,
};
