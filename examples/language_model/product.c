#include "product.h"

#include <stdio.h>
#include <stdlib.h>

static xg_tensor host_zeros(const int64_t shape[3])
{
    float *data = calloc((size_t)(shape[0] * shape[1] * shape[2]), sizeof *data);
    if (!data) {
        fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): The caller frees the view's data. */
    return xg_host_tensor(data, XG_FLOAT32, 3, shape);
}

/* Adds the product of two row-major host tensors to a third. */
static void add_product(const xg_tensor *a, const xg_tensor *b, const xg_tensor *sum)
{
    int64_t rows = a->shape[1], inner = a->shape[2], columns = b->shape[2];
    for (int64_t row = 0; row < a->shape[0] * rows; row++) {
        const float *left = (const float *)a->data + row * inner;
        const float *right = (const float *)b->data + row / rows * inner * columns;
        float *out = (float *)sum->data + row * columns;
        for (int64_t k = 0; k < inner; k++)
            for (int64_t column = 0; column < columns; column++)
                out[column] += left[k] * right[k * columns + column];
    }
}

xg_value *transpose(xg_tape *t, xg_value *x)
{
    return xg_tape_permute(t, x, (int[]){0, 2, 1});
}

/* The gradients are products too, so they can be differentiated in their turn. */
static xg_value *product_gradient(void *user, xg_tape *t, xg_value *const *inputs, size_t index,
                                  xg_value *out_grad)
{
    (void)user;
    return index == 0 ? product(t, out_grad, transpose(t, inputs[1]))
                      : product(t, transpose(t, inputs[0]), out_grad);
}

/* Going through host memory works on every backend. A device's BLAS would instead get the views from
 * xg_tape_tensor, and run on the context's queue. */
xg_value *product(xg_tape *t, xg_value *a, xg_value *b)
{
    xg_tensor a_view = xg_tape_tensor(t, a), b_view = xg_tape_tensor(t, b);
    xg_value *result =
        xg_tape_alloc(t, XG_FLOAT32, 3, (int64_t[]){a_view.shape[0], a_view.shape[1], b_view.shape[2]});
    if (!result)
        return NULL;
    xg_tensor result_view = xg_tape_tensor(t, result);
    xg_tensor host_a = host_zeros(a_view.shape), host_b = host_zeros(b_view.shape),
              host_result = host_zeros(result_view.shape);
    xg_tape_read(t, a, &host_a);
    xg_tape_read(t, b, &host_b);
    add_product(&host_a, &host_b, &host_result);

    /* An input may borrow host memory, so it is copied to the tape's own before that is freed. */
    xg_value *computed = xg_tape_input(t, &host_result);
    xg_tape_read(t, computed, &result_view);
    xg_tape_release(t, computed);
    free(host_a.data);
    free(host_b.data);
    free(host_result.data);
    return xg_tape_custom(t, result, 2, (xg_value *[]){a, b}, product_gradient, NULL);
}
