/* p_norm and its gradient. */
#include "tools/conformance/ops/entries.h"

enum { X, OUT, OUT_GRAD, X_GRAD };

static const double orders[] = {2, 1, 3, INFINITY, 0.3, -1, 0, 2, 1.5, -INFINITY, 20, -2.1, 3.7};

/* Several times faster than powl, and still far finer than the bound, which widens with the logarithm. */
static wide power(wide base, wide exponent)
{
    return exponent == 0   ? 1
           : exponent == 1 ? base
           : exponent == 2 ? base * base
                           : expl(exponent * logl(base));
}

/* Elements are taken relative to the one that dominates, so that no power leaves the range. */
static struct answer exact_norms(struct trial *trial, const struct array *x, struct attributes attributes)
{
    struct slices slices = shape_slices(&x->shape, attributes.axis);
    struct answer answer = answer_create(trial, slices.count);
    wide p = attributes.p;
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step, nonzero = 0;
        wide dominant = p < 0 ? INFINITY : 0;
        for (int64_t i = start; i < end; i += slices.step) {
            wide size = fabsl(array_get(x, i));
            nonzero += size != 0;
            if (isnan(size) || (p < 0 ? size < dominant : size > dominant))
                dominant = size;
        }
        answer.values[slice] = p == 0 ? (wide)nonzero : dominant;
        answer.scales[slice] = p == 0 ? (wide)nonzero : 0;
        if (p == 0 || isinf(p) || dominant == 0 || !isfinite(dominant))
            continue;
        struct sum total = {0};
        for (int64_t i = start; i < end; i += slices.step)
            sum_add(&total, power(fabsl(array_get(x, i)) / dominant, p));
        wide logarithm = logl(sum_total(total)) / p;
        answer.values[slice] *= expl(logarithm);
        answer.scales[slice] = answer.values[slice] * (1 + 1 / fabsl(p)) * widening(logarithm);
    }
    return answer;
}

/* Sets the attributes and x: with ties and zeros or with neither, and at times so large or so small that
 * its squares leave the dtype's range. Gives the shape of out. */
static struct shape draw_vectors(struct draw *draw, bool with_subnormals)
{
    xg_dtype dtype = draw->problem.dtype;
    double p = orders[draw_variant(draw, COUNT_OF(orders))];
    draw->problem.attributes = (struct attributes){.axis = draw->axis, .p = p};
    struct array x = draw_values(draw, dtype, &draw->shape, 0);
    if (!draw->smooth) {
        double far = dtype == XG_FLOAT16 ? 200 : dtype == XG_FLOAT64 ? 1e200 : 1e19;
        double factors[] = {1, 1, far, 1 / far}, factor = RANDOM_PICK(draw->random, factors);
        bool ties = random_chance(draw->random, 0.3);
        for (int64_t i = 0; i < x.count; i++) {
            double value = (double)array_get(&x, i);
            array_set(&x, i, factor * (ties ? rint(2 * value) : fabs(value) < 1e-3 ? 1 : value));
        }
        /* A device may flush a subnormal, which only a norm with p of 1 or more can't notice. */
        draw_oddities(draw, &x, NANS | INFINITIES | (with_subnormals && p >= 1 ? SUBNORMALS : 0));
    }
    draw_input(draw, X, x);
    return shape_reduce(&draw->shape, draw->axis, random_chance(draw->random, 0.5));
}

static void draw_norm(struct draw *draw)
{
    struct shape out = draw_vectors(draw, true);
    draw_output(draw, OUT, draw->problem.dtype, &out, NO_MIRROR);
}

static void norm_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    answers[OUT] = exact_norms(trial, &problem->operands[X].array, problem->attributes);
}

static xg_status call_norm(xg_context *context, const xg_tensor *const *tensors,
                           struct attributes attributes)
{
    return xg_p_norm(context, tensors[X], attributes.p, attributes.axis, tensors[OUT]);
}

const struct op_entry p_norm_entry = {
    .op = XG_OP_P_NORM,
    .dtypes = REAL_FLOATS,
    .names = {"x", "out"},
    .inputs = 1,
    .attributes = "axis p",
    .variants = COUNT_OF(orders),
    .call = call_norm,
    .draw = draw_norm,
    .oracle = norm_oracle,
};

static void draw_norm_grad(struct draw *draw)
{
    const struct problem *problem = &draw->problem;
    struct shape shape = draw_vectors(draw, false);
    if (random_chance(draw->random, 0.5)) {
        struct answer out = exact_norms(draw->trial, &problem->operands[X].array, problem->attributes);
        struct array rounded = answer_round(draw->trial, &out, problem->dtype, &shape);
        /* A zero stride would give a slice another's norm. */
        while (draw_input(draw, OUT, rounded)->bytes != rounded.bytes)
            continue;
    }
    draw_input(draw, OUT_GRAD, draw_values(draw, problem->dtype, &shape, 0));
    draw_gradient(draw, X_GRAD, &draw->shape, NO_MIRROR, random_chance(draw->random, 0.2));
}

static void norm_grad_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *x = &problem->operands[X].array, *out = &problem->operands[OUT].array;
    struct answer norms =
        out->dtype ? answer_from(trial, out, 0) : exact_norms(trial, x, problem->attributes);
    struct answer answer = answers[X_GRAD] = answer_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, problem->attributes.axis);
    wide p = problem->attributes.p;
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step, ties = 0;
        wide norm = norms.values[slice], g = array_get(&problem->operands[OUT_GRAD].array, slice);
        bool finite = isfinite(norm);
        for (int64_t i = start; i < end; i += slices.step) {
            wide size = fabsl(array_get(x, i));
            ties += size == norm;
            finite = finite && isfinite(size);
        }
        for (int64_t i = start; i < end; i += slices.step) {
            wide value = array_get(x, i), weight, growth = 1;
            answer.values[i] = p != 0 && isnan(value) ? NAN : 0;
            answer.scales[i] = p == 0 || finite || isnan(value) ? EXACT : UNSPECIFIED;
            if (p == 0 || !finite || value == 0 || norm == 0)
                continue;
            if (isinf(p)) {
                weight = fabsl(value) == norm ? 1 / (wide)ties : 0;
            } else {
                wide logarithm = logl(fabsl(value) / norm);
                weight = expl((p - 1) * logarithm);
                growth = (1 + fabsl(p - 1) * (1 + norms.scales[slice] / norm)) * widening(logarithm);
            }
            answer.values[i] = value < 0 ? -g * weight : g * weight;
            answer.scales[i] = fabsl(g) * weight * growth + underflow_scale(problem->dtype, fabsl(g));
        }
    }
}

static xg_status call_norm_grad(xg_context *context, const xg_tensor *const *tensors,
                                struct attributes attributes)
{
    return xg_p_norm_grad(context, tensors[X], tensors[OUT], tensors[OUT_GRAD], attributes.p,
                          attributes.axis, tensors[X_GRAD]);
}

const struct op_entry p_norm_grad_entry = {
    .op = XG_OP_P_NORM_GRAD,
    .dtypes = REAL_FLOATS,
    .names = {"x", "out", "out_grad", "x_grad"},
    .inputs = 3,
    .attributes = "axis p",
    .variants = COUNT_OF(orders),
    .forward = &p_norm_entry,
    .call = call_norm_grad,
    .draw = draw_norm_grad,
    .oracle = norm_grad_oracle,
};
