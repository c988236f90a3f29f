/* p_norm over a set of axes: its results beside an exact answer, its memory, and its errors. */
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>

enum { RANK = 4, MAX_ELEMENTS = 2048, TRIALS = 24 };

static const double orders[] = {2, 1, 0, 3, 0.3, -1.5, 20, 1000, INFINITY, -INFINITY};

static const struct runner {
    const char *device;
    xg_kernel_choice kernels;
    int dtypes; /* how many of `dtypes` it runs, since OpenCL compiles anew for each */
} runners[] = {{"cpu", XG_KERNELS_FUSED, 4},
               {"cpu", XG_KERNELS_COMPOSITE, 4},
               {"mock", XG_KERNELS_FUSED, 4},
               {"opencl", XG_KERNELS_FUSED, 1}};

static const struct precision {
    xg_dtype dtype;
    double last_place, unit, smallest, largest;
} dtypes[] = {{XG_FLOAT32, 0x1p-23, 0x1p-24, 0x1p-126, 0x1p127},
              {XG_BFLOAT16, 0x1p-7, 0x1p-24, 0x1p-126, 0x1p127},
              {XG_FLOAT16, 0x1p-10, 0x1p-24, 0x1p-24, 0x1p15},
              {XG_FLOAT64, 0x1p-52, 0x1p-53, 0x1p-1022, 0x1p1023}};

/* The arrays are row-major, and hold what the device's tensors do. */
typedef struct trial {
    xg_context *context;
    struct random random;
    const struct precision *precision;
    double p;
    size_t count;
    int axes[RANK];
    int64_t shape[RANK], kept[RANK], elements;
    double x[MAX_ELEMENTS], out_grad[MAX_ELEMENTS];
    long double scales[MAX_ELEMENTS], sums[MAX_ELEMENTS]; /* For infinite p, a sum counts the ties. */
} trial;

static void read_back(const trial *t, const xg_tensor *tensor, double *values)
{
    xg_tensor target = xg_host_tensor(values, XG_FLOAT64, tensor->rank, tensor->shape);
    assert_ok(xg_copy(t->context, tensor, &target));
}

/* Returns random multiples of 1/4, so that there are ties and zeros. The axes lie in memory in any order,
 * and some have gaps, run backwards or, with `may_repeat`, are broadcast. */
static xg_tensor random_view(trial *t, const int64_t shape[RANK], bool may_repeat)
{
    int order[RANK] = {0};
    int64_t stored[RANK], kinds[RANK];
    for (int i = 1; i < RANK; i++) {
        int j = random_chance(&t->random, 0.7) ? i : (int)random_below(&t->random, i);
        order[i] = order[j];
        order[j] = i;
    }
    enum { GAP, BACKWARDS, REPEATED, KINDS = 6 };
    for (int i = 0; i < RANK; i++) {
        kinds[i] = random_below(&t->random, KINDS);
        stored[order[i]] = kinds[i] == REPEATED && may_repeat ? 1 : shape[i] + (kinds[i] == GAP);
    }
    static double values[4 * MAX_ELEMENTS];
    xg_tensor host = xg_host_tensor(values, XG_FLOAT64, RANK, stored), view;
    for (int64_t i = xg_tensor_elements(&host); i-- > 0;)
        values[i] = rint(12 * random_normal(&t->random)) / 4;
    assert_ok(xg_tensor_alloc(t->context, t->precision->dtype, RANK, stored, &view));
    assert_ok(xg_copy(t->context, &host, &view));
    view = xg_tensor_permute(&view, order);
    for (int i = 0; i < RANK; i++)
        if (kinds[i] == GAP || kinds[i] == BACKWARDS)
            view = xg_tensor_slice(&view, i, kinds[i] == GAP ? 0 : shape[i] - 1,
                                   kinds[i] == GAP ? shape[i] : -1, kinds[i] == GAP ? 1 : -1);
    return xg_tensor_broadcast(&view, RANK, shape);
}

static int64_t slice_of(const trial *t, int64_t element)
{
    int64_t slice = 0, step = 1;
    for (int i = RANK - 1; i >= 0; element /= t->shape[i], step *= t->kept[i], i--)
        slice += element % t->shape[i] % t->kept[i] * step;
    return slice;
}

static void choose_axes(trial *t)
{
    t->count = 0;
    t->elements = 1;
    int64_t long_axis = random_below(&t->random, RANK + RANK);
    for (int i = RANK - 1; i >= 0; i--) {
        t->kept[i] = t->shape[i] = i == long_axis ? 70 : 1 + random_below(&t->random, 3);
        t->elements *= t->shape[i];
        if (random_chance(&t->random, 0.7)) {
            t->axes[t->count++] = random_chance(&t->random, 0.5) ? i : i - RANK;
            t->kept[i] = 1;
        }
    }
}

static void find_exact_sums(trial *t)
{
    for (int64_t i = 0; i < t->elements; i++) {
        t->scales[i] = t->p < 0 ? INFINITY : 0;
        t->sums[i] = 0;
    }
    for (int64_t i = 0; i < t->elements; i++) {
        long double *scale = &t->scales[slice_of(t, i)];
        *scale = (t->p < 0 ? fminl : fmaxl)(*scale, fabs(t->x[i]));
    }
    for (int64_t i = 0; i < t->elements; i++)
        if (t->x[i] != 0)
            t->sums[slice_of(t, i)] += powl(fabs(t->x[i]) / t->scales[slice_of(t, i)], t->p);
}

static long double exact_norm(const trial *t, int64_t slice)
{
    long double scale = t->scales[slice], sum = t->sums[slice];
    return t->p == 0 ? sum : scale == 0 ? 0 : scale * powl(sum, 1.0L / t->p);
}

static long double exact_gradient(const trial *t, int64_t element)
{
    int64_t slice = slice_of(t, element);
    long double x = t->x[element], scale = t->scales[slice];
    if (t->p == 0 || x == 0 || scale == 0)
        return 0;
    long double weight = powl(fabsl(x) / scale, t->p - 1.0L) * powl(t->sums[slice], 1.0L / t->p - 1);
    return t->out_grad[slice] * copysignl(weight, x);
}

/* The bound is that of docs/ops.md for `exact`, but with no more allowance for a large p than for 32. */
static void assert_near(const trial *t, double got, long double exact, double before)
{
    const struct precision *d = t->precision;
    double widening = t->p == 0 || isinf(t->p) ? 1 : fmin(fabs(t->p), 32) + 1 / fabs(t->p);
    long double error = fabsl(got - (exact + before));
    if (!(error <= d->last_place * fabsl(exact + before) + 64 * d->unit * widening * fabsl(exact) +
                       d->smallest * 16) &&
        !(isinf(got) && fabsl(exact) > d->largest))
        ck_abort_msg("%s, p = %g: got %.17g for %.17Lg", xg_dtype_name(d->dtype), t->p, got,
                     exact + before);
}

static void run_trial(trial *t)
{
    choose_axes(t);
    xg_tensor x = random_view(t, t->shape, true), out_grad = random_view(t, t->kept, true);
    xg_tensor out = random_view(t, t->kept, false), x_grad = random_view(t, t->shape, false);
    static double got[MAX_ELEMENTS], before[MAX_ELEMENTS];
    read_back(t, &x, t->x);
    read_back(t, &out_grad, t->out_grad);
    read_back(t, &x_grad, before);
    find_exact_sums(t);

    assert_ok(xg_p_norm_axes(t->context, &x, t->p, t->count, t->axes, &out));
    read_back(t, &out, got);
    for (int64_t i = 0; i < xg_tensor_elements(&out); i++)
        assert_near(t, got[i], exact_norm(t, i), 0);

    /* A given norm is held to the exact one only where its rounding is within the bound. */
    bool given = random_chance(&t->random, 0.4) &&
                 (isinf(t->p) || (t->p <= 3 && t->precision->last_place == 2 * t->precision->unit));
    bool adds = random_chance(&t->random, 0.3);
    x_grad.flags = adds ? XG_TENSOR_ACCUMULATE : 0;
    assert_ok(xg_p_norm_axes_grad(t->context, &x, given ? &out : NULL, &out_grad, t->p, t->count, t->axes,
                                  &x_grad));
    x_grad.flags = 0;
    read_back(t, &x_grad, got);
    for (int64_t i = 0; i < t->elements; i++)
        assert_near(t, got[i], exact_gradient(t, i), adds ? before[i] : 0);
}

static xg_context *open_runner(const struct runner *runner)
{
    assert_ok(xg_backend_register(mock_backend()));
    xg_context_destroy(open_or_skip(runner->device));
    return open_context((xg_context_options){.device = runner->device, .kernels = runner->kernels});
}

START_TEST(any_axes_of_any_layout_give_the_exact_results)
{
    static trial t;
    t.context = open_runner(&runners[_i]);
    for (t.precision = dtypes; t.precision < dtypes + runners[_i].dtypes; t.precision++)
        for (int i = 0; i < COUNT_OF(orders) * TRIALS; i++) {
            t.p = orders[i % COUNT_OF(orders)];
            run_trial(&t);
        }
    xg_context_destroy(t.context);
}
END_TEST

static xg_tensor scalar_of(float *number)
{
    return xg_host_tensor(number, XG_FLOAT32, 0, NULL);
}

START_TEST(results_that_fit_survive_what_does_not)
{
    xg_context *context = open_runner(&runners[_i]);
    float values[2][3] = {{3e38F, 3e38F}, {3e38F, 3e38F}}, gradient[2][2] = {0}, one = 1, norm = NAN;
    xg_tensor x = upload(context, xg_host_tensor(values, XG_FLOAT32, SHAPE(2, 3)));
    xg_tensor x_grad = xg_host_tensor(gradient, XG_FLOAT32, SHAPE(2, 2));
    xg_tensor out_grad = scalar_of(&one), out = scalar_of(&norm);
    x = xg_tensor_slice(&x, 1, 0, 2, 1);
    assert_ok(xg_p_norm_axes_grad(context, &x, NULL, &out_grad, 2, 2, (int[]){0, 1}, &x_grad));
    for (int i = 0; i < 4; i++)
        ck_assert_float_eq_tol(gradient[i / 2][i % 2], 0.5F, 1e-6F);

    /* The root of the number of copies is 2^160. */
    xg_tensor tiny = scalar_of(&(float){0x1p-100F}), zero = scalar_of(&(float){0});
    tiny = xg_tensor_broadcast(&tiny, SHAPE(32, 32));
    zero = xg_tensor_broadcast(&zero, SHAPE(32, 32));
    assert_ok(xg_p_norm(context, &tiny, 1 / 16.0, XG_ALL_AXES, &out));
    ck_assert_float_eq_tol(norm / 0x1p60F, 1, 1e-5F);
    assert_ok(xg_p_norm(context, &zero, 1e-9, XG_ALL_AXES, &out));
    ck_assert_float_eq(norm, 0);
    xg_context_destroy(context);
}
END_TEST

enum { BATCH = 16, ROWS = 64, COLUMNS = 1024 };

/* Each call has a context that owns no tensor, whose peak is therefore the call's scratch memory. */
#define assert_scratch_within(bytes, function, ...)                                                        \
    do {                                                                                                   \
        xg_context *own = open_context((xg_context_options){.device = "cpu", .threads = 1});               \
        assert_ok(function(own, __VA_ARGS__));                                                             \
        ck_assert_uint_le(stats_of(own).peak, bytes);                                                      \
        xg_context_destroy(own);                                                                           \
    } while (0)

START_TEST(x_is_not_copied)
{
    xg_context *owner = open_device("cpu");
    xg_tensor x, x_grad, rows, whole, one = scalar_of(&(float){1});
    assert_ok(xg_tensor_alloc(owner, dtypes[_i].dtype, SHAPE(BATCH, ROWS, COLUMNS), &x));
    assert_ok(xg_tensor_alloc(owner, x.dtype, SHAPE(BATCH, ROWS, COLUMNS - 1), &x_grad));
    assert_ok(xg_tensor_alloc(owner, x.dtype, SHAPE(ROWS), &rows));
    assert_ok(xg_tensor_alloc(owner, x.dtype, 0, NULL, &whole));
    assert_ok(xg_copy(owner, &one, &x));
    x = xg_tensor_slice(&x, 2, 0, COLUMNS - 1, 1);
    const int outer[] = {0, 2};
    uint64_t limit = x_grad.size / 16;
    for (int i = 0; i < COUNT_OF(orders); i++) {
        double p = orders[i];
        assert_scratch_within(limit, xg_p_norm, &x, p, XG_ALL_AXES, &whole);
        assert_scratch_within(limit, xg_total_norm, 1, &x, p, &whole);
        assert_scratch_within(limit, xg_p_norm_axes, &x, p, 2, outer, &rows);
        assert_scratch_within(limit, xg_p_norm_axes_grad, &x, &rows, &rows, p, 2, outer, &x_grad);
        if (p != 1000)
            assert_scratch_within(limit, xg_p_norm_grad, &x, NULL, &whole, p, XG_ALL_AXES, &x_grad);
    }
    assert_scratch_within(limit, xg_clip_by_norm, 1, &x, &one, 0.5, &x_grad);
    assert_scratch_within(limit, xg_clip_by_norm, 1, &x, &one, 0.5, &x);
    xg_context_destroy(owner);
}
END_TEST

/* The second round clips in place. */
START_TEST(clipping_by_rows_leaves_the_gaps)
{
    static float x[2][3][COLUMNS], y[2][3][COLUMNS];
    for (int i = 0; i < 6 * COLUMNS; i++)
        x[i / COLUMNS / 3][i / COLUMNS % 3][i % COLUMNS] =
            y[i / COLUMNS / 3][i / COLUMNS % 3][i % COLUMNS] = (float)i;
    xg_tensor in = xg_host_tensor(x, XG_FLOAT32, SHAPE(2, 3, COLUMNS)), norm = scalar_of(&(float){4});
    in = xg_tensor_slice(&in, 2, 1, COLUMNS, 1);
    xg_tensor out = in;
    if (!_i) {
        out.data = y;
        in = xg_tensor_slice(&in, 1, 2, -1, -1);
    }
    xg_context *context = open_device("cpu");
    assert_ok(xg_clip_by_norm(context, 1, &in, &norm, 1, &out));
    int wrong = 0;
    for (int row = 0; row < 6; row++) {
        const float *result = (_i ? x : y)[row / 3][row % 3];
        int source = _i ? row : row / 3 * 3 + 2 - row % 3;
        wrong += result[0] != (float)(row * COLUMNS);
        for (int column = 1; column < COLUMNS; column++)
            wrong += result[column] != (float)(source * COLUMNS + column) / 4;
    }
    ck_assert_int_eq(wrong, 0);
    xg_context_destroy(context);
}
END_TEST

/* The test would never end if the norm visited every element. */
START_TEST(a_broadcast_row_costs_only_the_row)
{
    float values[] = {3, 0, -4}, norm = NAN, norms[3] = {0};
    xg_tensor row = VECTOR(values, XG_FLOAT32), out = scalar_of(&norm), outs = VECTOR(norms, XG_FLOAT32);
    xg_tensor x = xg_tensor_broadcast(&row, SHAPE(INT64_C(1) << 50, 3));
    const double cases[][2] = {{2, 5 * 0x1p25}, {1, 7 * 0x1p50}, {0, 0x1p51}, {INFINITY, 4}, {-1, 0}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_scratch_within(4096, xg_p_norm, &x, cases[i][0], XG_ALL_AXES, &out);
        ck_assert_double_eq(norm, cases[i][1]);
        assert_scratch_within(4096, xg_total_norm, 1, &x, cases[i][0], &out);
        ck_assert_double_eq(norm, cases[i][1]);
    }
    assert_scratch_within(4096, xg_p_norm, &x, 2, 0, &outs);
    ck_assert(norms[0] == 3 * 0x1p25F && norms[1] == 0 && norms[2] == 4 * 0x1p25F);
}
END_TEST

START_TEST(a_lack_of_memory_at_any_stage_is_reported)
{
    static float values[8][8][8], gradient[7][8][7];
    xg_tensor x = xg_host_tensor(values, XG_FLOAT32, SHAPE(8, 8, 8)), one = scalar_of(&(float){1});
    xg_tensor x_grad = xg_host_tensor(gradient, XG_FLOAT32, SHAPE(7, 8, 7));
    x.shape[0] = x.shape[2] = 7;
    x.strides[1] = 0;
    xg_status status = XG_ERROR_OUT_OF_MEMORY;
    for (uint64_t limit = 1; status == XG_ERROR_OUT_OF_MEMORY; limit += 256) {
        xg_context *context = open_context((xg_context_options){.device = "cpu", .memory_limit = limit});
        status = xg_p_norm_grad(context, &x, NULL, &one, orders[_i], XG_ALL_AXES, &x_grad);
        ck_assert_uint_eq(stats_of(context).in_use, 0);
        xg_context_destroy(context);
    }
    assert_ok(status);
}
END_TEST

START_TEST(the_list_is_checked)
{
    xg_context *context = open_device("cpu");
    float values[2][3][2] = {{{-3, 4}}}, norms[12] = {0};
    xg_tensor x = xg_host_tensor(values, XG_FLOAT32, SHAPE(2, 3, 2)), whole = scalar_of(norms);
    xg_tensor rows = xg_host_tensor(norms, XG_FLOAT32, SHAPE(3));
    xg_tensor each = xg_host_tensor(norms, XG_FLOAT32, SHAPE(2, 3, 2));
    assert_refused(xg_p_norm_axes(context, &x, 2, 2, NULL, &rows), "xg_p_norm_axes: axes is NULL");
    assert_refused(xg_p_norm_axes(context, &x, 2, 2, (int[]){2, -1}, &rows), "axes[1] repeats");
    assert_refused(xg_p_norm_axes(context, &x, 2, 2, (int[]){0, 3}, &rows), "axis 3");
    assert_refused(xg_p_norm_axes(context, &x, 2, 2, (int[]){0, 1}, &rows), "must be [2] or [1, 1, 2]");
    assert_refused(xg_p_norm_axes_grad(context, &x, NULL, &rows, NAN, 0, NULL, &each),
                   "xg_p_norm_axes_grad: p is NaN");
    assert_ok(xg_p_norm_axes(context, &x, 2, 2, (int[]){-1, 0}, &rows));
    ck_assert(norms[0] == 5 && norms[1] == 0 && norms[2] == 0);
    assert_ok(xg_p_norm_axes(context, &x, 2, 0, NULL, &each));
    ck_assert(norms[0] == 3 && norms[1] == 4);
    xg_tensor nothing = xg_tensor_slice(&x, 0, 0, 0, 1);
    assert_ok(xg_p_norm_axes(context, &nothing, -1, 3, (int[]){0, 1, 2}, &whole));
    ck_assert(norms[0] == INFINITY);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_axes_of_any_layout_give_the_exact_results, 0, COUNT_OF(runners));
    tcase_add_loop_test(tests, results_that_fit_survive_what_does_not, 0, COUNT_OF(runners));
    tcase_add_loop_test(tests, x_is_not_copied, 0, 2);
    tcase_add_loop_test(tests, clipping_by_rows_leaves_the_gaps, 0, 2);
    tcase_add_test(tests, a_broadcast_row_costs_only_the_row);
    tcase_add_loop_test(tests, a_lack_of_memory_at_any_stage_is_reported, 0, COUNT_OF(orders));
    tcase_add_test(tests, the_list_is_checked);
}
