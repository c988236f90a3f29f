/* A loss over many slices of few classes, which the cpu takes in pieces. */
#include "tests/unit/support.h"

#include <math.h>

enum { CLASSES = 3, OUTER = 7, INNER = 30011, SLICES = OUTER * INNER, IGNORED = CLASSES };

static float logits[SLICES * CLASSES], weights[SLICES], results[2][SLICES * CLASSES];
static int64_t classes[SLICES];

static const struct variant {
    xg_dtype dtype;
    uint64_t flags;
    bool keeps_axis, sums;
    int weight_rank; /* how many of the labels' last axes loss_grad has, or negative if it is NULL */
} VARIANTS[] = {
    {XG_FLOAT32, XG_LOSS_MEAN | XG_LOSS_IGNORE, false, true, -1},
    {XG_FLOAT32, XG_LOSS_IGNORE, true, true, 1},
    {XG_FLOAT64, XG_LOSS_MEAN, false, true, 0},
    {XG_BFLOAT16, XG_LOSS_MEAN | XG_LOSS_IGNORE, false, false, 2},
    {XG_BFLOAT16, XG_LOSS_MEAN | XG_LOSS_IGNORE, true, true, 3},
};

static xg_tensor converted(xg_context *context, const float *values, xg_dtype dtype, int rank,
                           const int64_t *shape)
{
    return upload_as(context, xg_host_tensor(values, XG_FLOAT32, rank, shape), dtype);
}

static void assert_agree(xg_context *context, const xg_tensor pair[2])
{
    for (int i = 0; i < 2; i++) {
        xg_tensor target = xg_host_tensor(results[i], XG_FLOAT32, pair[i].rank, pair[i].shape);
        assert_ok(xg_copy(context, &pair[i], &target));
    }
    double largest = 0, error = 0;
    bool has_nan = false;
    for (int64_t i = 0; i < xg_tensor_elements(pair); i++) {
        has_nan = has_nan || isnan(results[0][i]);
        largest = fmax(largest, fabsf(results[1][i]));
        error = fmax(error, fabsf(results[0][i] - results[1][i]));
    }
    ck_assert(!has_nan);
    ck_assert_double_lt(error, largest * (pair->dtype == XG_BFLOAT16 ? 0x1p-7 : 1e-5));
}

START_TEST(pieces_agree_with_the_rule_within_a_sixteenth_of_the_memory)
{
    const struct variant *v = &VARIANTS[_i];
    for (int i = 0; i < SLICES * CLASSES; i++) {
        logits[i] = (float)(i * 37 % 101) / 25;
        weights[i / CLASSES] = 1 + (float)(i % 13);
        classes[i / CLASSES] = i / CLASSES % 11 % (v->flags & XG_LOSS_IGNORE ? IGNORED + 1 : CLASSES);
    }
    xg_context *owner = open_device("cpu");
    xg_tensor x = converted(owner, logits, v->dtype, SHAPE(OUTER, CLASSES, INNER));
    xg_tensor labels = v->keeps_axis ? xg_host_tensor(classes, XG_INT64, SHAPE(OUTER, 1, INNER))
                                     : xg_host_tensor(classes, XG_INT64, SHAPE(OUTER, INNER));
    int rank = v->weight_rank < 0 ? 0 : v->weight_rank;
    xg_tensor g = converted(owner, weights, v->dtype, rank, labels.shape + labels.rank - rank);
    xg_loss_options options = {sizeof options, v->flags, IGNORED, 0.1};
    xg_tensor losses[2], forward[2], grads[2];
    for (int i = 0; i < 2; i++) {
        xg_context *context = open_context(
            (xg_context_options){.device = "cpu", .kernels = i ? XG_KERNELS_COMPOSITE : XG_KERNELS_FUSED});
        losses[i] = converted(owner, weights, v->dtype, v->sums ? 0 : labels.rank, labels.shape);
        forward[i] = converted(owner, weights, v->dtype, losses[i].rank, labels.shape);
        grads[i] = converted(owner, logits, v->dtype, x.rank, x.shape);
        assert_ok(xg_cross_entropy(context, &x, &labels, 1, &options, &forward[i]));
        assert_ok(xg_cross_entropy_grad(context, &grads[i], &labels, v->weight_rank < 0 ? NULL : &g, 1,
                                        &options, &losses[i], &grads[i]));
        ck_assert(i || stats_of(context).peak <= x.size / 16);
        xg_context_destroy(context);
    }
    assert_agree(owner, losses);
    assert_agree(owner, forward);
    assert_agree(owner, grads);
    classes[SLICES - 1] = -1;
    assert_refused(xg_cross_entropy(owner, &x, &labels, 1, &options, forward), "label -1");
    xg_context_destroy(owner);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, pieces_agree_with_the_rule_within_a_sixteenth_of_the_memory, 0,
                        COUNT_OF(VARIANTS));
}
