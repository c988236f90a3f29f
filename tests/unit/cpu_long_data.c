/* Tests the shortcuts that the CPU takes only on data of many chunks or segments. */
#include "backends/cpu/cpu.h"
#include "runtime/context/context.h"
#include "tests/unit/cpu_support.h"

#include <math.h>

/* In int64 on two threads, this makes three waves and a short fourth, whose last chunk is incomplete. */
enum { ELEMENTS = 199 * (CHUNK_BYTES / 8) + 77, MARGIN = 1000003 };

static int64_t out_grad[ELEMENTS], x_grad[ELEMENTS + 1];
static uint8_t mask[2 * ELEMENTS];

static const struct wave_case {
    int threads, mask_stride, skew;
    int64_t extra_capacity;
} WAVES[] = {{2, 1, 0, 0}, {1, 1, 1, MARGIN}, {3, 2, 0, -MARGIN}};

START_TEST(select_grad_counts_each_wave_during_the_last)
{
    const struct wave_case *c = &WAVES[_i];
    xg_context *context = open_context((xg_context_options){.device = "cpu", .threads = c->threads});
    ((xg_cpu *)context->queue.state)->large_bytes = 0;
    struct random random = {1};
    int64_t selected = 0, count = -1;
    for (int64_t i = 0; i < ELEMENTS; i++) {
        selected += mask[i * c->mask_stride] = random_chance(&random, 0.4);
        out_grad[i] = i + 1;
        x_grad[i] = -1;
    }
    int64_t capacity = selected + c->extra_capacity;
    xg_tensor m = VECTOR(mask, XG_BOOL), g = xg_host_tensor(out_grad, XG_INT64, SHAPE(capacity));
    m.shape[0] = ELEMENTS, m.strides[0] = c->mask_stride;
    xg_tensor result = xg_host_tensor(x_grad + c->skew, XG_INT64, SHAPE(ELEMENTS));
    xg_tensor counted = xg_host_tensor(&count, XG_INT64, 0, NULL);

    if (capacity != selected) {
        assert_refused(xg_masked_select_grad(context, &m, &g, &result, NULL), "out_grad");
        int64_t written = 0;
        for (int64_t i = 0; i < ELEMENTS; i++)
            written += x_grad[i] != -1;
        ck_assert_int_eq(written, 0);
    }
    assert_ok(xg_masked_select_grad(context, &m, &g, &result, &counted));
    ck_assert_int_eq(count, selected);
    int64_t wrong = 0;
    for (int64_t i = 0, rank = 0; i < ELEMENTS; i++)
        wrong += x_grad[i + c->skew] != (mask[i * c->mask_stride] && ++rank <= capacity ? rank : 0);
    ck_assert_int_eq(wrong, 0);
    xg_context_destroy(context);
}
END_TEST

/* A segment that holds no tie is not read again, but one that holds only a NaN must be. */
START_TEST(infinite_norm_finds_ties_and_nan_in_any_segment)
{
    enum { LENGTH = 100003, LOST = 50000 };
    static const int ties[] = {0, 4095, 70000, LENGTH - 1};
    static float x[LENGTH], result[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        x[i] = (float)(i % 7 - 3);
    for (int k = 0; k < COUNT_OF(ties); k++)
        x[ties[k]] = k % 2 ? -5 : 5;
    xg_tensor input = VECTOR(x, XG_FLOAT32), output = VECTOR(result, XG_FLOAT32);
    xg_tensor norm = xg_host_tensor(&(float){5}, XG_FLOAT32, 0, NULL),
              g = xg_host_tensor(&(float){2}, XG_FLOAT32, 0, NULL);
    xg_context *context = open_isa(_i, 2, XG_KERNELS_FUSED);
    for (int given = 0; given < 2; given++) {
        x[LOST] = 1;
        assert_ok(xg_p_norm_grad(context, &input, given ? &norm : NULL, &g, INFINITY, 0, &output));
        int wrong = 0;
        for (int i = 0; i < LENGTH; i++)
            wrong += result[i] != (fabsf(x[i]) == 5 ? copysignf(0.5F, x[i]) : 0);
        ck_assert_int_eq(wrong, 0);

        x[LOST] = NAN;
        assert_ok(xg_p_norm_grad(context, &input, given ? &norm : NULL, &g, INFINITY, 0, &output));
        ck_assert_float_nan(result[LOST]);
    }
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, select_grad_counts_each_wave_during_the_last, 0, COUNT_OF(WAVES));
    tcase_add_loop_test(tests, infinite_norm_finds_ties_and_nan_in_any_segment, 0, COUNT_OF(ISAS));
}
