/* The tape's arithmetic on the cpu, beside the C library's in long double. */
#include "tests/unit/cpu_support.h"

#include <crossgrad/tape.h>
#include <float.h>
#include <math.h>

/* The count leaves a tail in every instruction set. */
enum { POINTS = 40009 };

static const struct precision {
    xg_dtype dtype;
    int digits, min_exponent, max_exponent;
} precisions[] = {{XG_FLOAT32, FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX_EXP},
                  {XG_FLOAT64, DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX_EXP}};

static const double specials[] = {0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, 1.7, INFINITY, -INFINITY, NAN};

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, EQUAL, POW, EXP, LOG, ABS, SIGN, FUNCTIONS } function;

static xg_value *apply(xg_tape *t, function f, xg_value *a, xg_value *b)
{
    xg_value *(*const binary[])(xg_tape *, xg_value *, xg_value *) = {
        xg_tape_add,  xg_tape_subtract, xg_tape_multiply, xg_tape_divide,
        xg_tape_less, xg_tape_equal,    xg_tape_pow};
    xg_value *(*const unary[])(xg_tape *, xg_value *) = {xg_tape_exp, xg_tape_log, xg_tape_abs,
                                                         xg_tape_sign};
    return f <= POW ? binary[f](t, a, b) : unary[f - EXP](t, a);
}

static long double exact(function f, long double a, long double b)
{
    if (f == POW || f == EXP || f == LOG)
        return f == POW ? powl(a, b) : f == EXP ? expl(a) : logl(a);
    const long double results[] = {
        a + b, a - b, a * b, a / b, a < b, a == b, [ABS] = fabsl(a), isnan(a) ? a : (a > 0) - (a < 0)};
    return results[f];
}

/* Returns the error in units of the last place. A special value must be right, with its sign. */
static long double error_of(const struct precision *p, double got, long double wanted)
{
    double rounded = p->dtype == XG_FLOAT32 ? (float)wanted : (double)wanted;
    if (isnan(rounded) || isnan(got))
        return isnan(rounded) && isnan(got) ? 0 : INFINITY;
    if (isinf(rounded) || wanted == 0)
        return got == rounded && !signbit(got) == !signbit(rounded) ? 0 : INFINITY;
    int exponent = ilogbl(wanted) + 1;
    return ldexpl(fabsl(got - wanted),
                  p->digits - (exponent > p->min_exponent ? exponent : p->min_exponent));
}

/* The numbers cover every exponent, the surroundings of 1, and all the arguments at which exp is finite. */
static double random_number(struct random *random, const struct precision *p)
{
    double fraction = 2 * random_fraction(random) - 1;
    int lowest = p->min_exponent - p->digits;
    switch (random_below(random, 4)) {
    case 0:
        return ldexp(fraction, lowest + (int)random_below(random, p->max_exponent - lowest + 1));
    case 1:
        return 1 + ldexp(fraction, -(int)random_below(random, p->digits));
    case 2:
        return fraction * lowest * 0.7;
    default:
        return 4 * fraction;
    }
}

static double firsts[POINTS], seconds[POINTS], results[POINTS];

/* Rounds `numbers` to the dtype, in place too. */
static xg_value *value_of(xg_tape *t, double *numbers, int64_t count, xg_dtype dtype)
{
    xg_tensor view = xg_host_tensor(numbers, XG_FLOAT64, SHAPE(count));
    xg_value *value = xg_tape_cast(t, xg_tape_input(t, &view), dtype);
    assert_ok(xg_tape_read(t, value, &view));
    return value;
}

/* The second operand is `count` elements, which is all of them or one that is broadcast. */
static void check(xg_context *context, const struct precision *p, function f, double *second, int64_t count)
{
    xg_tape *t;
    assert_ok(xg_tape_create(context, &t));
    xg_tensor target = VECTOR(results, XG_FLOAT64);
    xg_value *a = value_of(t, firsts, POINTS, p->dtype), *b = value_of(t, second, count, p->dtype);
    assert_ok(xg_tape_read(t, apply(t, f, a, b), &target));
    xg_tape_destroy(t);
    double bound = f == EXP || f == LOG ? 3.5 : f == POW ? 1.5 : 0.501;
    for (int i = 0; i < POINTS; i++) {
        long double wanted = exact(f, firsts[i], second[i % count]);
        if (!(error_of(p, results[i], wanted) <= bound))
            ck_abort_msg("function %d of %s %a and %a is %a, not %La", f, xg_dtype_name(p->dtype),
                         firsts[i], second[i % count], results[i], wanted);
    }
}

START_TEST(every_function_follows_c)
{
    xg_context *context = open_isa(_i / 2, 0, 0);
    const struct precision *p = &precisions[_i % 2];
    const int count = COUNT_OF(specials);
    struct random random = {1};
    for (int i = 0; i < POINTS; i++) {
        firsts[i] = i < count * count ? specials[i / count] : random_number(&random, p);
        seconds[i] = i < count * count ? specials[i % count] : random_number(&random, p);
    }
    for (function f = 0; f < FUNCTIONS; f++)
        check(context, p, f, seconds, POINTS);
    for (int i = 0; i < count; i++) {
        check(context, p, POW, &(double){specials[i]}, 1);
        check(context, p, (function)(i % POW), &(double){specials[i]}, 1);
    }
    xg_context_destroy(context);
}
END_TEST

START_TEST(operands_may_disagree_on_the_inner_axis)
{
    enum { ROWS = 301, COLUMNS = 523 };
    static float by_rows[ROWS][COLUMNS], by_columns[COLUMNS][ROWS], got[ROWS][COLUMNS];
    struct random random = {1};
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        by_rows[i / COLUMNS][i % COLUMNS] = (float)random_normal(&random);
        by_columns[i / ROWS][i % ROWS] = (float)random_normal(&random);
    }
    const function f = (function[]){SUBTRACT, LESS, ABS}[_i];
    xg_context *context = open_device("cpu");
    xg_tape *t;
    assert_ok(xg_tape_create(context, &t));
    xg_tensor first = xg_host_tensor(by_columns, XG_FLOAT32, SHAPE(COLUMNS, ROWS));
    xg_tensor second = xg_host_tensor(by_rows, XG_FLOAT32, SHAPE(ROWS, COLUMNS));
    xg_tensor target = xg_host_tensor(got, XG_FLOAT32, SHAPE(ROWS, COLUMNS));
    xg_value *a = xg_tape_permute(t, xg_tape_input(t, &first), (int[]){1, 0});
    assert_ok(xg_tape_read(t, apply(t, f, a, xg_tape_input(t, &second)), &target));
    int wrong = 0;
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            wrong += got[row][column] != (float)exact(f, by_columns[column][row], by_rows[row][column]);
    ck_assert_int_eq(wrong, 0);
    xg_tape_destroy(t);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_function_follows_c, 0, 2 * COUNT_OF(ISAS));
    tcase_add_loop_test(tests, operands_may_disagree_on_the_inner_axis, 0, 3);
}
