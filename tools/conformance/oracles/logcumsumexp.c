/* The oracles of logcumsumexp and its gradient. */
#include "tools/conformance/oracle.h"

enum { X, OUT };
enum { OUT_GRAD = 1, X_GRAD };

/* The two flags have four combinations, which are the numbers 0 to 3. */
enum { FLAG_SETS = 4 };

/* The sum of exp(x) over a prefix of a slice is exp(base) * sum. The base moves up only when an element
 * exceeds it by 64, because each move adds a rounding error. It is -inf while the sum is empty, and stays
 * +inf or NaN once an element has been. */
struct prefix {
    extended base;
    struct sum sum;
};

static void rescale(struct sum *sum, extended factor)
{
    sum->high *= factor;
    sum->low *= factor;
}

static void prefix_add(struct prefix *prefix, extended x)
{
    if (x == -INFINITY || isnan(prefix->base))
        return;
    if (!isfinite(x) || prefix->base == INFINITY) {
        prefix->base = isnan(x) ? NAN : INFINITY;
        return;
    }
    if (x > prefix->base + 64) {
        rescale(&prefix->sum, exp_or_zero(prefix->base - x));
        prefix->base = x;
    }
    sum_add(&prefix->sum, exp_or_zero(x - prefix->base));
}

/* In the order of the scan, element n of a slice has the index start + n * step. */
struct scan_order {
    int64_t start, step, length;
};

static struct scan_order scan_order_of(struct slices slices, int64_t slice, uint32_t flags)
{
    struct scan_order order = {slice_start(slices, slice), slices.step, slices.length};
    if (flags & XG_SCAN_REVERSE)
        return (struct scan_order){order.start + (order.length - 1) * order.step, -order.step,
                                   order.length};
    return order;
}

/* Sets prefixes[n] to the sum over the first n elements of the slice, for n from 0 to its length. */
static void find_prefixes(const struct array *x, struct scan_order order, struct prefix *prefixes)
{
    prefixes[0] = (struct prefix){.base = -INFINITY};
    for (int64_t n = 0; n < order.length; n++) {
        prefixes[n + 1] = prefixes[n];
        prefix_add(&prefixes[n + 1], array_get(x, order.start + n * order.step));
    }
}

static void generate_scan(struct generator *gen)
{
    gen->test.attributes = (xg_attributes){.axis = gen->axis, .flags = next_variant(gen, FLAG_SETS)};
    generate_input(gen, X, generate_logits(gen));
    generate_output(gen, OUT, &gen->shape);
}

static void expect_scan(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *x = &test->operands[X].array;
    struct expected result = expected[OUT] = expected_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, test->attributes.axis);
    struct prefix *prefixes = trial_allocate(trial, slices.length + 1, sizeof *prefixes);
    int inclusive = !(test->attributes.flags & XG_SCAN_EXCLUSIVE);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        struct scan_order order = scan_order_of(slices, slice, test->attributes.flags);
        find_prefixes(x, order, prefixes);
        for (int64_t n = 0, i = order.start; n < order.length; n++, i += order.step) {
            struct prefix prefix = prefixes[n + inclusive];
            bool finite = isfinite(prefix.base);
            result.values[i] = finite ? prefix.base + logl(sum_total(prefix.sum)) : prefix.base;
            result.scales[i] = finite ? 1 + fabsl(result.values[i]) / 16 : EXACT;
        }
    }
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"padding-comes-first", FLOATS,
     .operands = {"[4] -inf -inf 1 0", "[4] -inf -inf 1 1.3132616875182228341"}, .rounded = true},
    {"infinities-do-not-cancel", FLOATS, .operands = {"[4] inf inf -inf 2", "[4] inf"}},
    {"nan-spreads-forward", FLOATS, .operands = {"[4] 0 nan inf 2", "[4] 0 nan nan nan"}},
    {"the-sums-do-not-drift", F32 | F64, .operands = {"[8192] 0 -2", "[8192]"}},
    {"exclusive-starts-from-nothing", FLOATS, {"[1] 3", "[1] -inf"},
     .attributes = {.flags = XG_SCAN_EXCLUSIVE}},
    {"exclusive-and-reverse", FLOATS, {"[3] 9 0 0", "[3] 0.69314718055994530942 0 -inf"},
     {.flags = XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE}, .rounded = true},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_logcumsumexp(tape, arguments->x, arguments->attributes.axis,
                                arguments->attributes.flags);
}

static const struct formula formulas[] = {
    {"logcumsumexp", record, .special = PADDING},
    {"logcumsumexp-exclusive", record, .attributes.flags = XG_SCAN_EXCLUSIVE, .special = PADDING},
    {"logcumsumexp-reverse", record, .attributes.flags = XG_SCAN_REVERSE, .special = PADDING},
    {"logcumsumexp-both", record, .attributes.flags = XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE,
     .special = PADDING},
    {0},
};

const struct oracle logcumsumexp_oracle = {
    .generate = generate_scan,
    .expect = expect_scan,
    .variants = FLAG_SETS,
    .worked = worked,
    .formulas = formulas,
};

static void generate_scan_grad(struct generator *gen)
{
    gen->test.attributes = (xg_attributes){.axis = gen->axis, .flags = next_variant(gen, FLAG_SETS)};
    generate_input(gen, X, generate_logits(gen));
    generate_input(gen, OUT_GRAD, generate_values(gen, gen->test.dtype, &gen->shape, NANS | SUBNORMALS));
    generate_gradient(gen, X_GRAD, &gen->shape, next_variant(gen, 4) == 0);
}

/* Computes the gradient of one slice. Element n contributes to each prefix of more than n elements, so its
 * gradient is exp(x[n]) times the sum of out_grad / prefix over those prefixes. The loop builds that sum
 * backwards in `quotients`, and the sum of its terms' magnitudes in `magnitude`. Both are scaled by
 * exp(base). */
static void slice_gradient(const struct test_case *test, struct scan_order order,
                           const struct prefix *prefixes, struct expected result)
{
    const struct array *x = &test->operands[X].array, *out_grad = &test->operands[OUT_GRAD].array;
    int exclusive = test->attributes.flags & XG_SCAN_EXCLUSIVE ? 1 : 0;
    extended max = -INFINITY, gradient_magnitude = 0;
    for (int64_t n = 0, i = order.start; n < order.length; n++, i += order.step) {
        extended value = array_get(x, i), g = array_get(out_grad, i);
        max = value > max ? value : max;
        gradient_magnitude += isnan(g) ? 0 : fabsl(g);
    }

    struct sum quotients = {0};
    extended magnitude = 0, base = prefixes[order.length].base,
             underflow = underflow_scale(test->dtype, gradient_magnitude);
    bool specified = base < INFINITY;
    for (int64_t n = order.length - 1; n >= 0; n--) {
        int64_t i = order.start + n * order.step;
        struct prefix prefix = prefixes[n + 1];
        result.scales[i] = specified ? EXACT : UNSPECIFIED;
        if (!isfinite(prefix.base) || !specified)
            continue;
        if (prefix.base != base) {
            extended factor = exp_or_zero(prefix.base - base);
            rescale(&quotients, factor);
            magnitude *= factor;
            base = prefix.base;
        }
        if (n + exclusive < order.length) {
            extended quotient = array_get(out_grad, i + exclusive * order.step) / sum_total(prefix.sum);
            sum_add(&quotients, quotient);
            magnitude += fabsl(quotient);
        }
        extended value = array_get(x, i);
        if (value != -INFINITY) {
            extended weight = exp_or_zero(value - base);
            result.values[i] = weight * sum_total(quotients);
            result.scales[i] = weight * magnitude * exp_widening(max - value) + underflow;
        }
    }
}

static void expect_scan_grad(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *x = &test->operands[X].array;
    struct slices slices = shape_slices(&x->shape, test->attributes.axis);
    struct prefix *prefixes = trial_allocate(trial, slices.length + 1, sizeof *prefixes);
    expected[X_GRAD] = expected_create(trial, x->count);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        struct scan_order order = scan_order_of(slices, slice, test->attributes.flags);
        find_prefixes(x, order, prefixes);
        slice_gradient(test, order, prefixes, expected[X_GRAD]);
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"padding-gets-zero", FLOATS,
     .operands = {"[4] -inf -inf 0 1", "[4] 1", "[4] 0 0 1.2689414213699951208 0.73105857863000487925"},
     .rounded = true},
    {"padding-gets-zero-in-reverse", FLOATS,
     {"[3] 1 0 -inf", "[3] 1", "[3] 0.73105857863000487925 1.2689414213699951208 0"},
     {.flags = XG_SCAN_REVERSE}, .rounded = true},
    {"nan-reaches-only-its-prefix", FLOATS,
     .operands = {"[3] -inf 5 5", "[3] 1 nan 1", "[3] 0 nan 0.5"}, .rounded = true},
    {"a-common-offset-cancels", FLOATS, .operands = {"[3] 100", "[3] 6", "[3] 11 5 2"}, .rounded = true},
    {"a-huge-offset-cancels", BF16 | F32 | F64,
     {"[2, 1] 1e8", "[2, 1] 1", "[2, 1] 1.5 0.5"}, {.axis = XG_ALL_AXES}, .rounded = true},
    {"a-later-giant-hides-nothing", FLOATS,
     .operands = {"[3] 0 200 1000", "[3] 1 2 3", "[3] 1 2 3"}, .rounded = true},
    {0},
};
/* clang-format on */

const struct oracle logcumsumexp_grad_oracle = {
    .generate = generate_scan_grad,
    .expect = expect_scan_grad,
    .variants = FLAG_SETS * 4,
    .worked = worked_grad,
};
