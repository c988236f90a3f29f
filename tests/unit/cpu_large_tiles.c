/* Only data of several MiB gets tiles too large for the stack, and the conformance suite has few such
 * cases. */
#include "backends/cpu/slices/tiling.h"
#include "tests/unit/support.h"

#include <math.h>

enum { MAX_ELEMENTS = 2400000 };

/* Ops work along the middle axis. These are long rows, and columns whose last vector is incomplete. */
static const int64_t SHAPES[][3] = {{341, 7001, 1}, {1, 301, 4981}};

static double x[MAX_ELEMENTS], g[MAX_ELEMENTS], results[2][MAX_ELEMENTS];

static xg_status run(xg_context *context, int op, const int64_t *shape, double *result)
{
    xg_tensor input = xg_host_tensor(x, XG_FLOAT64, 3, shape),
              out_grad = xg_host_tensor(g, XG_FLOAT64, 3, shape);
    xg_tensor out = xg_host_tensor(result, XG_FLOAT64, 3, shape);
    return op == 0   ? xg_softmax(context, &input, 1, &out)
           : op == 1 ? xg_softmax_grad(context, &input, &out_grad, 1, &out)
                     : xg_logcumsumexp_grad(context, &input, &out_grad, 1, XG_SCAN_EXCLUSIVE, &out);
}

START_TEST(fused_agrees_with_composite_in_little_scratch)
{
    const int64_t *shape = SHAPES[_i], count = shape[0] * shape[1] * shape[2];
    struct random random = {1};
    for (int64_t i = 0; i < count; i++) {
        x[i] = 4 * random_normal(&random);
        g[i] = random_normal(&random);
    }
    xg_context *fused =
        open_context((xg_context_options){.device = "cpu", .threads = 2, .kernels = XG_KERNELS_FUSED});
    xg_context *composite =
        open_context((xg_context_options){.device = "cpu", .kernels = XG_KERNELS_COMPOSITE});
    for (int op = 0; op < 3; op++) {
        assert_ok(run(fused, op, shape, results[0]));
        assert_ok(run(composite, op, shape, results[1]));
        int64_t wrong = 0;
        for (int64_t i = 0; i < count; i++)
            wrong += !(fabs(results[0][i] - results[1][i]) <= 1e-9 * (1 + fabs(results[1][i])));
        ck_assert_int_eq(wrong, 0);
    }
    ck_assert_uint_gt(stats_of(fused).peak, (uint64_t)2 * STACK_SCRATCH_BYTES);
    ck_assert_uint_lt(stats_of(fused).peak, (uint64_t)count * sizeof(double) / 16);
    xg_context_destroy(fused);
    xg_context_destroy(composite);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, fused_agrees_with_composite_in_little_scratch, 0, COUNT_OF(SHAPES));
}
