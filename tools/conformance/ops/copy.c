/* copy, within a dtype and through every conversion. The problem's dtype is the target's. */
#include "tools/conformance/ops/entries.h"

enum { SOURCE, TARGET };

/* Each source dtype once, and a few more plain moves. */
enum { VARIANTS = LAST_DTYPE + 4 };

/* At or just beside a tie between two of the target's values, anywhere in its range or a little outside. */
static wide draw_near_tie(struct random *random, const struct float_format *format, int lowest, int highest)
{
    int edges[] = {lowest, highest, format->min_exponent, format->max_exponent};
    int exponent = lowest + (int)random_below(random, highest - lowest + 1);
    if (random_chance(random, 0.3))
        exponent = RANDOM_PICK(random, edges);
    uint64_t bits = random_chance(random, 0.2) ? UINT64_MAX : random_bits(random);
    int digits = format->digits - (exponent < format->min_exponent ? format->min_exponent - exponent : 0);
    digits = digits < 0 ? 0 : digits;
    wide tie = ldexpl((wide)((bits | UINT64_C(1) << 63) >> (63 - digits) | 1), exponent - digits);
    wide nudge = ldexpl(1, exponent - digits - 1 - (int)random_below(random, 62 - digits));
    return tie + (wide)(random_below(random, 3) - 1) * nudge;
}

/* Where truncation, saturation and wrapping differ. */
static wide draw_near_limit(struct random *random)
{
    static const int exponents[] = {-2, 0, 1, 7, 8, 15, 16, 31, 32, 63, 64};
    static const wide steps[] = {-1024, -128, -1.5, -1, -0.5, 0, 0.5, 1};
    wide power = ldexpl(1, RANDOM_PICK(random, exponents));
    return power + RANDOM_PICK(random, steps);
}

static wide draw_hard_number(struct random *random, xg_dtype source, xg_dtype target)
{
    if (!is_float(target))
        return draw_near_limit(random);
    const struct float_format *format = stored_format(target);
    if (is_integer(source))
        return draw_near_tie(random, format, 0, 8 * (int)xg_dtype_size(source) - 2);
    return draw_near_tie(random, format, format->min_exponent - format->digits - 1,
                         format->max_exponent + 1);
}

static struct array draw_convertible(struct draw *draw, xg_dtype source, const struct shape *shape)
{
    struct array array = draw_values(draw, source, shape, 0);
    for (int64_t i = 0; i < array.parts && source != XG_BOOL; i += 1 + array.parts / 2048) {
        wide sign = random_chance(draw->random, 0.5) ? 1 : -1;
        if (random_chance(draw->random, 0.2))
            number_store_bits(source, array.bytes, i, random_bits(draw->random));
        else if (random_chance(draw->random, 0.8))
            array_set(&array, i, sign * draw_hard_number(draw->random, source, draw->problem.dtype));
    }
    draw_oddities(draw, &array, ANY_ODDITY);
    return array;
}

static void draw_copy(struct draw *draw)
{
    xg_dtype target = draw->problem.dtype, source = 1 + draw_variant(draw, VARIANTS);
    if (source > LAST_DTYPE || (is_complex(source) && !is_complex(target)) ||
        !xg_supports(draw->trial->context, XG_OP_COPY, source))
        source = target;
    struct shape shape = draw_narrower(draw, &draw->shape, 0.2);
    draw->mixed_places |= random_chance(draw->random, 0.3);
    draw_input(draw, SOURCE,
               source == target ? draw_values(draw, source, &shape, ANY_ODDITY)
                                : draw_convertible(draw, source, &shape));
    draw_output(draw, TARGET, target, &draw->shape, SOURCE);
}

static void copy_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *source = &problem->operands[SOURCE].array,
                       *target = &problem->operands[TARGET].array;
    struct array converted = array_convert(trial, source, target->dtype);
    struct array full = array_broadcast(trial, &converted, &target->shape);
    answers[TARGET] = source->dtype == target->dtype ? (struct answer){.moved = full}
                                                     : answer_from(trial, &full, EXACT_SIGN);
}

static xg_status call_copy(xg_context *context, const xg_tensor *const *tensors,
                           struct attributes attributes)
{
    (void)attributes;
    return xg_copy(context, tensors[SOURCE], tensors[TARGET]);
}

const struct op_entry copy_entry = {
    .op = XG_OP_COPY,
    .dtypes = ALL_DTYPES,
    .names = {"source", "target"},
    .inputs = 1,
    .attributes = "",
    .variants = VARIANTS,
    .call = call_copy,
    .draw = draw_copy,
    .oracle = copy_oracle,
};
