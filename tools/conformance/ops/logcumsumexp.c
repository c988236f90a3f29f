/* logcumsumexp and its gradient. */
#include "tools/conformance/ops/entries.h"

enum { X, OUT };
enum { OUT_GRAD = 1, X_GRAD };

enum { FLAG_SETS = 4 };

/* A sum of exponentials, as exp(base) * sum. The base follows the largest argument only in steps, so that
 * few roundings pile up. It is -inf until there is a term, and +inf or NaN once one has been. */
struct prefix {
    wide base;
    struct sum sum;
};

static void rescale(struct sum *sum, wide factor)
{
    sum->high *= factor;
    sum->low *= factor;
}

static void prefix_add(struct prefix *prefix, wide x)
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

/* One slice, in the order of the scan. */
struct walk {
    int64_t start, step, length;
};

static struct walk walk_slice(struct slices slices, int64_t slice, uint32_t flags)
{
    struct walk walk = {slice_start(slices, slice), slices.step, slices.length};
    if (flags & XG_SCAN_REVERSE)
        return (struct walk){walk.start + (walk.length - 1) * walk.step, -walk.step, walk.length};
    return walk;
}

/* prefixes[n] covers the walk's first n elements. */
static void find_prefixes(const struct array *x, struct walk walk, struct prefix *prefixes)
{
    prefixes[0] = (struct prefix){.base = -INFINITY};
    for (int64_t n = 0; n < walk.length; n++) {
        prefixes[n + 1] = prefixes[n];
        prefix_add(&prefixes[n + 1], array_get(x, walk.start + n * walk.step));
    }
}

static void draw_scan(struct draw *draw)
{
    draw->problem.attributes =
        (struct attributes){.axis = draw->axis, .flags = draw_variant(draw, FLAG_SETS)};
    draw_input(draw, X, draw_logits(draw));
    draw_output(draw, OUT, draw->problem.dtype, &draw->shape, X);
}

static void scan_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *x = &problem->operands[X].array;
    struct answer answer = answers[OUT] = answer_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, problem->attributes.axis);
    struct prefix *prefixes = trial_allocate(trial, slices.length + 1, sizeof *prefixes);
    int own = !(problem->attributes.flags & XG_SCAN_EXCLUSIVE);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        struct walk walk = walk_slice(slices, slice, problem->attributes.flags);
        find_prefixes(x, walk, prefixes);
        for (int64_t n = 0, i = walk.start; n < walk.length; n++, i += walk.step) {
            struct prefix prefix = prefixes[n + own];
            bool finite = isfinite(prefix.base);
            answer.values[i] = finite ? prefix.base + logl(sum_total(prefix.sum)) : prefix.base;
            answer.scales[i] = finite ? 1 + fabsl(answer.values[i]) / 16 : EXACT;
        }
    }
}

static xg_status call_scan(xg_context *context, const xg_tensor *const *tensors,
                           struct attributes attributes)
{
    return xg_logcumsumexp(context, tensors[X], attributes.axis, attributes.flags, tensors[OUT]);
}

const struct op_entry logcumsumexp_entry = {
    .op = XG_OP_LOGCUMSUMEXP,
    .dtypes = REAL_FLOATS,
    .names = {"x", "out"},
    .inputs = 1,
    .attributes = "axis flags",
    .variants = FLAG_SETS,
    .call = call_scan,
    .draw = draw_scan,
    .oracle = scan_oracle,
};

static void draw_scan_grad(struct draw *draw)
{
    draw->problem.attributes =
        (struct attributes){.axis = draw->axis, .flags = draw_variant(draw, FLAG_SETS)};
    draw_input(draw, X, draw_logits(draw));
    draw_input(draw, OUT_GRAD, draw_values(draw, draw->problem.dtype, &draw->shape, NANS | SUBNORMALS));
    draw_gradient(draw, X_GRAD, &draw->shape, OUT_GRAD, draw_variant(draw, 4) == 0);
}

/* Element n is in every prefix from n + 1 on. Walking back, `shares` sums each such prefix's gradient over
 * its sum, and `size` their magnitudes, both relative to the base of the latest. */
static void slice_gradient(const struct problem *problem, struct walk walk, const struct prefix *prefixes,
                           struct answer answer)
{
    const struct array *x = &problem->operands[X].array, *out_grad = &problem->operands[OUT_GRAD].array;
    int exclusive = problem->attributes.flags & XG_SCAN_EXCLUSIVE ? 1 : 0;
    wide top = -INFINITY, all_gradients = 0;
    for (int64_t n = 0, i = walk.start; n < walk.length; n++, i += walk.step) {
        wide value = array_get(x, i), g = array_get(out_grad, i);
        top = value > top ? value : top;
        all_gradients += isnan(g) ? 0 : fabsl(g);
    }

    struct sum shares = {0};
    wide size = 0, base = prefixes[walk.length].base, lost = underflow_scale(problem->dtype, all_gradients);
    bool specified = base < INFINITY;
    for (int64_t n = walk.length - 1; n >= 0; n--) {
        int64_t i = walk.start + n * walk.step;
        struct prefix prefix = prefixes[n + 1];
        answer.scales[i] = specified ? EXACT : UNSPECIFIED;
        if (!isfinite(prefix.base) || !specified)
            continue;
        if (prefix.base != base) {
            wide factor = exp_or_zero(prefix.base - base);
            rescale(&shares, factor);
            size *= factor;
            base = prefix.base;
        }
        if (n + exclusive < walk.length) {
            wide share = array_get(out_grad, i + exclusive * walk.step) / sum_total(prefix.sum);
            sum_add(&shares, share);
            size += fabsl(share);
        }
        wide value = array_get(x, i);
        if (value != -INFINITY) {
            wide weight = exp_or_zero(value - base);
            answer.values[i] = weight * sum_total(shares);
            answer.scales[i] = weight * size * widening(top - value) + lost;
        }
    }
}

static void scan_grad_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *x = &problem->operands[X].array;
    struct slices slices = shape_slices(&x->shape, problem->attributes.axis);
    struct prefix *prefixes = trial_allocate(trial, slices.length + 1, sizeof *prefixes);
    answers[X_GRAD] = answer_create(trial, x->count);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        struct walk walk = walk_slice(slices, slice, problem->attributes.flags);
        find_prefixes(x, walk, prefixes);
        slice_gradient(problem, walk, prefixes, answers[X_GRAD]);
    }
}

static xg_status call_scan_grad(xg_context *context, const xg_tensor *const *tensors,
                                struct attributes attributes)
{
    return xg_logcumsumexp_grad(context, tensors[X], tensors[OUT_GRAD], attributes.axis, attributes.flags,
                                tensors[X_GRAD]);
}

const struct op_entry logcumsumexp_grad_entry = {
    .op = XG_OP_LOGCUMSUMEXP_GRAD,
    .dtypes = REAL_FLOATS,
    .names = {"x", "out_grad", "x_grad"},
    .inputs = 2,
    .attributes = "axis flags",
    .variants = FLAG_SETS * 4,
    .forward = &logcumsumexp_entry,
    .call = call_scan_grad,
    .draw = draw_scan_grad,
    .oracle = scan_grad_oracle,
};
