/* small_call N: calls masked_fill_grad N times on 100 elements, so that valgrind can count the cost of one
 * call. */
#include <crossgrad/crossgrad.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 4, COLUMNS = 25 };

int main(int count, char **arguments)
{
    static bool hidden[ROWS * COLUMNS];
    static float from_loss[ROWS * COLUMNS], to_x[ROWS * COLUMNS], to_value;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        hidden[i] = i % 3 == 0;
        from_loss[i] = (float)i;
    }
    const int64_t shape[] = {ROWS, COLUMNS};
    xg_tensor mask = xg_host_tensor(hidden, XG_BOOL, 2, shape);
    xg_tensor out_grad = xg_host_tensor(from_loss, XG_FLOAT32, 2, shape);
    xg_tensor x_grad = xg_host_tensor(to_x, XG_FLOAT32, 2, shape);
    xg_tensor value_grad = xg_host_tensor(&to_value, XG_FLOAT32, 0, NULL);

    xg_context *context;
    xg_context_options options = {.struct_size = sizeof options, .device = "cpu"};
    xg_status status = xg_context_create(&options, &context);
    for (long calls = count > 1 ? strtol(arguments[1], NULL, 10) : 1; calls > 0 && status == XG_OK; calls--)
        status = xg_masked_fill_grad(context, &mask, &out_grad, &x_grad, &value_grad);
    xg_context_destroy(context);
    if (status != XG_OK)
        fprintf(stderr, "%s\n", xg_last_error());
    return status != XG_OK;
}
