/* The ops' structs of options, as programs built against older and newer headers pass them. */
#include "tests/unit/support.h"

#include <crossgrad/tape.h>
#include <math.h>
#include <stdlib.h>

static xg_context *context;

static void open_cpu(void)
{
    context = open_device("cpu");
}

static void close_cpu(void)
{
    xg_context_destroy(context);
}

/* Both ops get these two rows of logits. */
static const float logits[2][2] = {{0, 0}, {0, 2}};

/* Sets `result` to the share of the first logit. That is 0.5 unless it or the second is hidden. */
static xg_status softmax(const void *options, float *result)
{
    float shares[2][2] = {{*result}};
    xg_tensor x = xg_host_tensor(logits, XG_FLOAT32, SHAPE(2, 2)),
              out = xg_host_tensor(shares, XG_FLOAT32, SHAPE(2, 2));
    xg_status status = xg_masked_softmax(context, &x, NULL, 1, -1, options, &out);
    *result = shares[0][0];
    return status;
}

/* Sets `result` to the loss of the labels 0 and 1. */
static xg_status loss(const void *options, float *result)
{
    xg_tensor x = xg_host_tensor(logits, XG_FLOAT32, SHAPE(2, 2)),
              labels = VECTOR(((int32_t[]){0, 1}), XG_INT32);
    xg_tensor total = xg_host_tensor(result, XG_FLOAT32, 0, NULL);
    return xg_cross_entropy(context, &x, &labels, -1, options, &total);
}

/* The loss of a row is log(1 + exp(other logit - labelled logit)). */
#define FIRST_LOSS 0.69314718
#define SECOND_LOSS 0.12692801

/* Every field changes the result. All have 8 bytes, so a struct of n words gives results[n - 1]. */
static const struct op {
    xg_status (*run)(const void *options, float *result);
    const char *type;
    const void *options;
    size_t size;
    double results[4];
} ops[] = {
    {softmax, "xg_softmax_options", &(xg_softmax_options){0, XG_SOFTMAX_CAUSAL, -1}, 24, {0.5, 1, 0}},
    {loss,
     "xg_loss_options",
     &(xg_loss_options){0, XG_LOSS_IGNORE | XG_LOSS_MEAN, 7, 0.5},
     32,
     {FIRST_LOSS + SECOND_LOSS, SECOND_LOSS, (FIRST_LOSS + SECOND_LOSS) / 2,
      (FIRST_LOSS + SECOND_LOSS + 0.5) / 2}},
};

/* Returns the op's options, cut or padded with zeros to exactly `size` bytes, so that a sanitizer sees any
 * read beyond them. */
static uint64_t *resized(const struct op *op, size_t size)
{
    uint64_t *words = calloc(1, size);
    ck_assert_ptr_nonnull(words);
    memcpy(words, op->options, size < op->size ? size : op->size);
    words[0] = size;
    return words;
}

static void assert_result(const struct op *op, const void *options, double expected)
{
    float result = NAN;
    assert_ok(op->run(options, &result));
    ck_assert_double_eq_tol(result, expected, 1e-6);
}

static void assert_refuses(const struct op *op, const void *options, const char *words)
{
    float result = 7;
    assert_refused(op->run(options, &result), words);
    ck_assert_float_eq(result, 7);
}

START_TEST(the_fields_that_a_short_struct_lacks_are_zero)
{
    const struct op *op = &ops[_i];
    assert_result(op, NULL, op->results[0]);
    for (size_t size = 8; size <= op->size; size += 8) {
        uint64_t *options = resized(op, size);
        assert_result(op, options, op->results[size / 8 - 1]);
        free(options);
    }
}
END_TEST

START_TEST(a_long_struct_works_unless_it_sets_an_unknown_field)
{
    const struct op *op = &ops[_i];
    uint64_t *options = resized(op, 128);
    assert_result(op, options, op->results[op->size / 8 - 1]);
    options[15] = 1;
    assert_refuses(op, options, "a field at byte 120");
    free(options);
}
END_TEST

START_TEST(a_size_that_no_struct_has_is_refused)
{
    const size_t sizes[] = {0, 4, 20, SIZE_MAX - 7};
    uint64_t *options = resized(&ops[_i], ops[_i].size);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        options[0] = sizes[i];
        assert_refuses(&ops[_i], options, "options.struct_size");
        assert_contains(xg_last_error(), ops[_i].type);
    }
    free(options);
}
END_TEST

/* A kernel's flags have 32 bits, so the high ones must be checked before they are dropped. */
START_TEST(every_unknown_flag_is_refused)
{
    uint64_t *options = resized(&ops[_i], ops[_i].size), known = options[1];
    for (uint64_t flag = known + 1; flag; flag <<= 1) {
        options[1] = known | flag;
        assert_refuses(&ops[_i], options, "options.flags is 0x");
    }
    free(options);
}
END_TEST

START_TEST(a_tape_keeps_its_own_copy)
{
    xg_tape *t;
    assert_ok(xg_tape_create(context, &t));
    xg_tensor tensor = xg_host_tensor(logits, XG_FLOAT32, SHAPE(2, 2)),
              labels = VECTOR(((int32_t[]){0, 1}), XG_INT32);
    xg_loss_options options = {sizeof options, XG_LOSS_IGNORE, .ignore = 1};
    xg_value *x = xg_tape_input(t, &tensor), *x_grad;
    xg_value *losses = xg_tape_cross_entropy(t, x, xg_tape_input(t, &labels), -1, &options);
    memset(&options, 0xA5, sizeof options);
    assert_ok(xg_tape_gradient(t, losses, NULL, 1, &x, _i ? XG_GRADIENT_RECORD : 0, &x_grad));
    float got[4] = {0};
    xg_tensor target = xg_host_tensor(got, XG_FLOAT32, SHAPE(2, 2));
    assert_ok(xg_tape_read(t, x_grad, &target));
    ck_assert(got[0] == -0.5F && got[1] == 0.5F && got[2] == 0 && got[3] == 0);
    ck_assert_ptr_null(xg_tape_masked_softmax(t, x, NULL, 1, -1, &(xg_softmax_options){0}));
    assert_refused(xg_tape_status(t), "xg_tape_masked_softmax: options.struct_size is 0");
    xg_tape_destroy(t);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_cpu, close_cpu);
    tcase_add_loop_test(tests, the_fields_that_a_short_struct_lacks_are_zero, 0, COUNT_OF(ops));
    tcase_add_loop_test(tests, a_long_struct_works_unless_it_sets_an_unknown_field, 0, COUNT_OF(ops));
    tcase_add_loop_test(tests, a_size_that_no_struct_has_is_refused, 0, COUNT_OF(ops));
    tcase_add_loop_test(tests, every_unknown_flag_is_refused, 0, COUNT_OF(ops));
    tcase_add_loop_test(tests, a_tape_keeps_its_own_copy, 0, 2);
}
