/* masked_select_grad into a broadcast x, over domains that are large enough to go in pieces. */
#include "tests/unit/support.h"

#include <stdlib.h>

enum { BATCH = 5, ROWS = 1001, COLUMNS = 207, DOMAIN = BATCH * ROWS * COLUMNS };

static const struct shapes {
    int64_t mask[3], x[3];
} shapes[] = {{{BATCH, ROWS, COLUMNS}, {1, 1, 1}},
              {{BATCH, ROWS, 1}, {1, 1, COLUMNS}},
              {{1, ROWS, COLUMNS}, {BATCH, 1, COLUMNS}},
              {{BATCH, ROWS, COLUMNS}, {BATCH, ROWS, 1}}};

static const xg_dtype dtypes[] = {XG_FLOAT32, XG_BFLOAT16, XG_FLOAT64, XG_INT8, XG_BOOL, XG_COMPLEX64};

static bool mask_values[DOMAIN];
static int64_t terms[DOMAIN], sums[BATCH * ROWS];

static int64_t index_in(const int64_t shape[3], int64_t element)
{
    int64_t batch = element / COLUMNS / ROWS, row = element / COLUMNS % ROWS, column = element % COLUMNS;
    return (batch % shape[0] * shape[1] + row % shape[1]) * shape[2] + column % shape[2];
}

/* Sets the sums of the first `capacity` terms, each from `start` on, and returns the number selected. The
 * terms are small whole numbers, so that the sums are exact until they are rounded to the dtype. */
static int64_t prepare(const struct shapes *of, int64_t capacity, int64_t start)
{
    struct random random = {1};
    for (int64_t i = 0; i < DOMAIN; i++) {
        mask_values[i] = random_chance(&random, 0.3);
        terms[i] = random_below(&random, 4);
    }
    for (int i = 0; i < COUNT_OF(sums); i++)
        sums[i] = start;
    int64_t selected = 0;
    for (int64_t i = 0; i < DOMAIN; i++)
        if (mask_values[index_in(of->mask, i)] && selected++ < capacity)
            sums[index_in(of->x, i)] += terms[selected - 1];
    return selected;
}

static xg_tensor converted(xg_context *owner, const int64_t *values, xg_dtype dtype, int rank,
                           const int64_t *shape)
{
    return upload_as(owner, xg_host_tensor(values, XG_INT64, rank, shape), dtype);
}

static void assert_sums(xg_context *owner, const xg_tensor *x_grad)
{
    xg_tensor expected = converted(owner, sums, x_grad->dtype, x_grad->rank, x_grad->shape);
    ck_assert_mem_eq(x_grad->data, expected.data, expected.size);
}

/* `context` owns no tensor, so its peak is the calls' scratch memory. */
START_TEST(the_sums_are_exact_and_take_little_memory)
{
    const struct shapes *of = &shapes[_i / COUNT_OF(dtypes)];
    xg_dtype dtype = dtypes[_i % COUNT_OF(dtypes)];
    xg_context *owner = open_device("cpu");
    xg_context *context = open_context((xg_context_options){.device = "cpu", .kernels = XG_KERNELS_FUSED});
    int64_t selected = prepare(of, DOMAIN, 0), count = 0;
    xg_tensor mask = xg_host_tensor(mask_values, XG_BOOL, 3, of->mask);
    xg_tensor out_grad = converted(owner, terms, dtype, SHAPE(selected));
    xg_tensor x_grad = converted(owner, terms, dtype, 3, of->x);
    assert_ok(xg_masked_select_grad(context, &mask, &out_grad, &x_grad, NULL));
    assert_sums(owner, &x_grad);

    out_grad.shape[0] = selected / 2;
    assert_refused(xg_masked_select_grad(context, &mask, &out_grad, &x_grad, NULL), "mask selects");
    assert_sums(owner, &x_grad);

    xg_tensor one = xg_host_tensor(&(int64_t){1}, XG_INT64, 0, NULL), counted = one;
    counted.data = &count;
    assert_ok(xg_copy(owner, &one, &x_grad));
    x_grad.flags = XG_TENSOR_ACCUMULATE;
    assert_ok(xg_masked_select_grad(context, &mask, &out_grad, &x_grad, &counted));
    ck_assert_int_eq(count, prepare(of, selected / 2, 1));
    assert_sums(owner, &x_grad);

    /* Whatever the dtype, this is less than a byte for each element of the domain. */
    ck_assert_uint_le(stats_of(context).peak, 800 << 10);
    xg_context_destroy(context);
    xg_context_destroy(owner);
}
END_TEST

/* The domain has thousands of pieces, which would take 1 GiB together. */
START_TEST(a_long_sum_is_accurate_and_its_memory_does_not_grow)
{
    const int64_t rows = 1 << 18, columns = 1024;
    xg_context *context = open_context((xg_context_options){.device = "cpu", .threads = 1});
    xg_tensor mask = xg_host_tensor(&(bool){true}, XG_BOOL, 0, NULL);
    xg_tensor out_grad = xg_host_tensor(&(float){0.1F}, XG_FLOAT32, 0, NULL);
    mask = xg_tensor_broadcast(&mask, SHAPE(rows, 1));
    out_grad = xg_tensor_broadcast(&out_grad, SHAPE(rows, columns));
    static float row[1024];
    xg_tensor x_grad = VECTOR(row, XG_FLOAT32);
    assert_ok(xg_masked_select_grad(context, &mask, &out_grad, &x_grad, NULL));
    for (int i = 0; i < columns; i++)
        ck_assert_float_eq_tol(row[i] / (float)rows / 0.1F, 1, 64 * 0x1p-24F);
    ck_assert_uint_le(stats_of(context).peak, 256 << 10);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_lack_of_memory_in_any_piece_writes_nothing)
{
    float one = 1, sum = -1;
    xg_tensor mask = xg_host_tensor(&(bool){true}, XG_BOOL, 0, NULL);
    xg_tensor out_grad = xg_host_tensor(&one, XG_FLOAT32, 0, NULL);
    xg_tensor x_grad = xg_host_tensor(&sum, XG_FLOAT32, 0, NULL);
    mask = xg_tensor_broadcast(&mask, SHAPE(DOMAIN));
    out_grad = xg_tensor_broadcast(&out_grad, SHAPE(DOMAIN));
    xg_status status = XG_ERROR_OUT_OF_MEMORY;
    for (uint64_t limit = 1; status == XG_ERROR_OUT_OF_MEMORY; limit += 256) {
        ck_assert_float_eq(sum, -1);
        xg_context *context = open_context((xg_context_options){.device = "cpu", .memory_limit = limit});
        status = xg_masked_select_grad(context, &mask, &out_grad, &x_grad, NULL);
        ck_assert_uint_eq(stats_of(context).in_use, 0);
        xg_context_destroy(context);
    }
    assert_ok(status);
    ck_assert_float_eq(sum, DOMAIN);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_sums_are_exact_and_take_little_memory, 0,
                        COUNT_OF(shapes) * COUNT_OF(dtypes));
    tcase_add_test(tests, a_long_sum_is_accurate_and_its_memory_does_not_grow);
    tcase_add_test(tests, a_lack_of_memory_in_any_piece_writes_nothing);
}
