/* Columns are cut into panels whose last vector overlaps another, and a scan moves the maxima of a whole
 * panel at once. Random shapes are seldom wide enough to test either. */
#include "backends/cpu/cpu.h"
#include "runtime/context/context.h"
#include "tests/unit/cpu_support.h"

#include <math.h>

enum { MAX_ELEMENTS = 300000 };

/* Ops work along the middle axis. The shapes reach a few columns past a vector or a panel, in whole slices
 * and in segments. */
static const int64_t SHAPES[][3] = {{3, 7, 33},  {3, 21, 257},  {2, 5, 1025},
                                    {40, 9, 49}, {2, 1100, 67}, {1, 900, 259}};

typedef enum { SOFTMAX, SOFTMAX_GRAD, SCAN, SCAN_GRAD, EXCLUSIVE_SCAN_GRAD, NORM_GRAD, CALLS } call;

static double x[MAX_ELEMENTS], g[MAX_ELEMENTS], results[2][MAX_ELEMENTS];

/* Every fifth column leaps now and then, which moves its max. Every seventh begins with up to three of
 * -inf. */
static void generate_operands(const int64_t *shape)
{
    struct random random = {1};
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
        int64_t column = i % shape[2], position = i / shape[2] % shape[1];
        int64_t leaps = column % 5 == 0 ? position * 4 / (shape[1] + column % 3) : 0;
        x[i] = column % 7 == 0 && position < column % 4 ? -INFINITY
                                                        : random_normal(&random) + 20 * (double)leaps;
        g[i] = random_normal(&random);
    }
}

/* With `in_place`, the output is also an input, where the op allows that. */
static void run(xg_context *context, call which, const int64_t *shape, bool in_place, double *result)
{
    xg_tensor input = xg_host_tensor(x, XG_FLOAT64, 3, shape),
              other = xg_host_tensor(g, XG_FLOAT64, 3, shape);
    xg_tensor out = xg_host_tensor(result, XG_FLOAT64, 3, shape), weights = other;
    xg_tensor mirrored = which == SOFTMAX || which == SCAN ? input : other;
    weights.shape[1] = 1;
    if (in_place) {
        assert_ok(xg_copy(context, &mirrored, &out));
        mirrored = out;
    }
    uint32_t flags = which == EXCLUSIVE_SCAN_GRAD ? XG_SCAN_EXCLUSIVE : 0;
    assert_ok(which == SOFTMAX        ? xg_softmax(context, &mirrored, 1, &out)
              : which == SOFTMAX_GRAD ? xg_softmax_grad(context, &other, &mirrored, 1, &out)
              : which == SCAN         ? xg_logcumsumexp(context, &mirrored, 1, flags, &out)
              : which == NORM_GRAD    ? xg_p_norm_grad(context, &other, NULL, &weights, 2.5, 1, &out)
                                      : xg_logcumsumexp_grad(context, &input, &mirrored, 1, flags, &out));
}

static int64_t count_differences(int64_t count)
{
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++)
        wrong += results[0][i] != results[1][i] &&
                 !(fabs(results[0][i] - results[1][i]) <=
                   1e-11 * (1 + fmin(fabs(results[0][i]), fabs(results[1][i]))));
    return wrong;
}

START_TEST(columns_agree_with_the_composite_rules)
{
    xg_context *fused = open_isa(_i, 3, XG_KERNELS_FUSED);
    ((xg_cpu *)fused->queue.state)->large_bytes = 0;
    xg_context *composite = open_isa(_i, 2, XG_KERNELS_COMPOSITE);
    for (int s = 0; s < COUNT_OF(SHAPES); s++) {
        const int64_t *shape = SHAPES[s];
        generate_operands(shape);
        for (call which = 0; which < CALLS; which++) {
            run(composite, which, shape, false, results[1]);
            for (int in_place = 0; in_place < 2; in_place++) {
                memset(results[0], 0xff, sizeof results[0]);
                run(fused, which, shape, in_place, results[0]);
                ck_assert_msg(count_differences(shape[0] * shape[1] * shape[2]) == 0,
                              "%s: call %d differs for shape %d%s", ISAS[_i], which, s,
                              in_place ? ", in place" : "");
            }
        }
    }
    xg_context_destroy(fused);
    xg_context_destroy(composite);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, columns_agree_with_the_composite_rules, 0, COUNT_OF(ISAS));
}
