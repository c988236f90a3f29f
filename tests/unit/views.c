/* Tests the names and sizes of constants, and the functions that make views. */
#include "include/internal/dtypes.h"
#include "include/internal/signatures.h"
#include "tests/unit/support.h"

static int32_t numbers[4096];

/* Returns the index in `numbers` of the element at the row-major `position` of `view`. */
static int64_t index_of(const xg_tensor *view, int64_t position)
{
    int64_t index =
        ((const char *)view->data + view->offset - (const char *)numbers) / (int64_t)sizeof *numbers;
    for (int axis = view->rank - 1; axis >= 0; position /= view->shape[axis--])
        index += position % view->shape[axis] * view->strides[axis];
    return index;
}

static void assert_failed_view(xg_tensor view, const char *words)
{
    assert_contains(xg_last_error(), words);
    xg_context *context = open_device("cpu");
    assert_refused(xg_copy(context, &view, &view), "source");
    xg_context_destroy(context);
}

START_TEST(constants_have_names_and_sizes)
{
    ck_assert_str_eq(xg_dtype_name(XG_BFLOAT16), "bfloat16");
    ck_assert_uint_eq(xg_dtype_size(XG_COMPLEX128), 16);
    ck_assert_ptr_null(xg_dtype_name(0));
    ck_assert_uint_eq(xg_dtype_size(XG_DTYPE_END), 0);
    ck_assert_str_eq(xg_status_name(XG_ERROR_UNAVAILABLE), "XG_ERROR_UNAVAILABLE");
    ck_assert_str_eq(xg_status_name(-1), "unknown");
    ck_assert_str_eq(xg_op_name(XG_OP_P_NORM_GRAD), "p_norm_grad");
    for (xg_op op = 1; op < XG_OP_END; op++)
        ck_assert_str_eq(xg_op_name(op), xg_signature_of(op)->function + strlen("xg_"));
    ck_assert_ptr_null(xg_op_name(XG_OP_END));
    ck_assert_str_eq(xg_version(), PROJECT_VERSION);
    ck_assert_str_eq(xg_last_error(), "");
}
END_TEST

START_TEST(host_tensors_are_row_major)
{
    xg_tensor view = xg_host_tensor(numbers, XG_INT32, SHAPE(2, 3, 4));
    ck_assert_mem_eq(view.strides, ((int64_t[]){12, 4, 1}), 3 * sizeof(int64_t));
    ck_assert_uint_eq(view.size, 96);
    ck_assert_int_eq(xg_tensor_elements(&view), 24);
    view = xg_host_tensor(NULL, XG_INT32, SHAPE(INT64_MAX, 0, INT64_MAX));
    ck_assert_int_eq(xg_tensor_elements(&view), 0);
    ck_assert_int_eq(xg_tensor_elements(NULL), -1);

    assert_failed_view(xg_host_tensor(numbers, 0, SHAPE(2)), "dtype 0");
    assert_failed_view(xg_host_tensor(numbers, XG_INT32, SHAPE(2, -3)), "negative extent");
    assert_failed_view(xg_host_tensor(numbers, XG_INT32, 13, view.shape), "rank 13");
    assert_failed_view(xg_host_tensor(numbers, XG_INT32, 1, NULL), "NULL");
    assert_failed_view(xg_host_tensor(numbers, XG_INT32, SHAPE(INT64_MAX / 2)), "more bytes");
}
END_TEST

START_TEST(permute_slice_and_broadcast_move_no_element)
{
    xg_tensor whole = xg_host_tensor(numbers, XG_INT32, SHAPE(4, 5));
    xg_tensor transposed = xg_tensor_permute(&whole, (int[]){-1, 0});
    ck_assert_int_eq(index_of(&transposed, 6), 11);
    xg_tensor odd = xg_tensor_slice(&whole, 1, 1, 5, 2);
    ck_assert_int_eq(odd.shape[1], 2);
    ck_assert_int_eq(index_of(&odd, 3), 8);
    xg_tensor backwards = xg_tensor_slice(&whole, 0, 3, -1, -1);
    ck_assert_int_eq(index_of(&backwards, 1), 16);
    ck_assert_int_eq(xg_tensor_slice(&whole, 0, 4, 4, 1).shape[0], 0);
    xg_tensor column = xg_tensor_slice(&whole, 1, 2, 3, INT64_MAX),
              broadcast = xg_tensor_broadcast(&column, SHAPE(2, 4, 3));
    ck_assert_int_eq(index_of(&broadcast, 23), 17);

    assert_failed_view(xg_tensor_permute(&whole, (int[]){1, -1}), "twice");
    assert_failed_view(xg_tensor_permute(&whole, (int[]){0, 2}), "axis 2");
    assert_failed_view(xg_tensor_permute(&whole, NULL), "NULL");
    assert_failed_view(xg_tensor_slice(&whole, 0, 0, 5, 1), "no range");
    assert_failed_view(xg_tensor_slice(&whole, 0, 4, 0, -1), "no range");
    assert_failed_view(xg_tensor_slice(&whole, 0, 0, 1, 0), "step is 0");
    assert_failed_view(xg_tensor_broadcast(&whole, SHAPE(4, 6)), "does not broadcast");
    assert_failed_view(xg_tensor_broadcast(NULL, SHAPE(4, 6)), "NULL");
}
END_TEST

START_TEST(a_slice_may_start_below_its_pointer)
{
    xg_tensor down = {.data = numbers + 9, .dtype = XG_INT32, .rank = 1, .shape = {10}, .strides = {-1}};
    xg_tensor tail = xg_tensor_slice(&down, 0, 7, 10, 1);
    ck_assert_int_eq(index_of(&tail, 0), 2);
    ck_assert_int_eq(xg_tensor_reshape(&tail, SHAPE(3, 1)).rank, 2);
}
END_TEST

START_TEST(reshape_works_out_one_extent)
{
    xg_tensor whole = xg_host_tensor(numbers, XG_INT32, SHAPE(4, 6)),
              transposed = xg_tensor_permute(&whole, (int[]){1, 0});
    ck_assert_int_eq(xg_tensor_reshape(&whole, SHAPE(2, -1, 3)).shape[1], 4);
    assert_failed_view(xg_tensor_reshape(&whole, SHAPE(5, -1)), "24 elements");
    assert_failed_view(xg_tensor_reshape(&whole, SHAPE(0, -1)), "24 elements");
    assert_failed_view(xg_tensor_reshape(&whole, SHAPE(-1, -1)), "negative extent");
    assert_failed_view(xg_tensor_reshape(&transposed, SHAPE(24)), "without a copy");
}
END_TEST

/* Returns whether some strides give the elements of `view` the new `shape`. The only candidate for an
 * axis's stride is the distance between its first two elements. */
static bool strides_exist(const xg_tensor *view, int rank, const int64_t *shape)
{
    xg_tensor guess = *view;
    guess.rank = rank;
    int64_t count = 1;
    for (int axis = rank - 1; axis >= 0; count *= shape[axis--]) {
        guess.shape[axis] = shape[axis];
        guess.strides[axis] = shape[axis] > 1 ? index_of(view, count) - index_of(view, 0) : 0;
    }
    while (count-- > 0)
        if (index_of(&guess, count) != index_of(view, count))
            return false;
    return true;
}

START_TEST(reshape_succeeds_whenever_strides_exist)
{
    struct random random = {1};
    int possible = 0, rounds = 4000;
    for (int round = 0; round < rounds; round++) {
        xg_tensor view = {.data = numbers + 2048, .dtype = XG_INT32, .rank = 4};
        int64_t shape[] = {1, 1, 1}, stride = 1;
        for (int axis = 3; axis >= 0; stride *= view.shape[axis--]) {
            view.shape[axis] = 1 + random_below(&random, 4);
            stride = random_chance(&random, 0.25) ? random_below(&random, 9) - 4 : stride;
            view.strides[axis] = stride;
            shape[random_below(&random, 3)] *= view.shape[axis];
        }
        xg_tensor reshaped = xg_tensor_reshape(&view, 3, shape);
        ck_assert_int_eq(reshaped.dtype != 0, strides_exist(&view, 3, shape));
        possible += reshaped.dtype != 0;
        bool same = true;
        for (int64_t i = 0; reshaped.dtype && i < xg_tensor_elements(&view); i++)
            same = same && index_of(&reshaped, i) == index_of(&view, i);
        ck_assert(same);
    }
    ck_assert(possible > rounds / 10 && possible < rounds - rounds / 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, constants_have_names_and_sizes);
    tcase_add_test(tests, host_tensors_are_row_major);
    tcase_add_test(tests, permute_slice_and_broadcast_move_no_element);
    tcase_add_test(tests, a_slice_may_start_below_its_pointer);
    tcase_add_test(tests, reshape_works_out_one_extent);
    tcase_add_test(tests, reshape_succeeds_whenever_strides_exist);
}
