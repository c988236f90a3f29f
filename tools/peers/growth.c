/* Times each gradient on the cpu, in float32, over as many rows of 1000 as its argument says. A line of
 * output has the call's name, its seconds, and the most bytes of scratch memory that it held. */
#include "tests/conformance/suite.h"

#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 1000, ROUNDS = 3 };

struct operands {
    xg_tensor mask, x, out_grad, x_grad, scalar, count;
};

static const struct call {
    xg_op op;
    int axis;
    const char *label;
} calls[] = {
    {XG_OP_MASKED_FILL_GRAD, 0, "with value_grad"},
    {XG_OP_MASKED_SELECT_GRAD, 0, "by element"},
    {XG_OP_SOFTMAX_GRAD, 1, "along rows"},
    {XG_OP_LOGCUMSUMEXP_GRAD, 1, "along rows"},
    {XG_OP_LOGCUMSUMEXP_GRAD, XG_ALL_AXES, "of one sequence"},
    {XG_OP_P_NORM_GRAD, XG_ALL_AXES, "of a whole tensor"},
};

static void check(xg_status status)
{
    if (status != XG_OK) {
        fprintf(stderr, "%s\n", xg_last_error());
        exit(EXIT_FAILURE);
    }
}

static xg_context *open_cpu(void)
{
    xg_context *context;
    check(xg_context_create(&(xg_context_options){sizeof(xg_context_options), .device = "cpu"}, &context));
    return context;
}

static struct operands prepare(xg_context *owner, int64_t rows)
{
    struct operands operands;
    const int64_t shape[] = {rows, COLUMNS};
    check(xg_tensor_alloc(owner, XG_BOOL, 2, shape, &operands.mask));
    check(xg_tensor_alloc(owner, XG_FLOAT32, 2, shape, &operands.x));
    check(xg_tensor_alloc(owner, XG_FLOAT32, 2, shape, &operands.out_grad));
    check(xg_tensor_alloc(owner, XG_FLOAT32, 2, shape, &operands.x_grad));
    check(xg_tensor_alloc(owner, XG_FLOAT32, 0, NULL, &operands.scalar));
    check(xg_tensor_alloc(owner, XG_INT64, 0, NULL, &operands.count));

    float values[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        values[i] = (float)(i * i % 7 % 3);
    xg_tensor row = xg_host_tensor(values, XG_FLOAT32, 1, &shape[1]);
    check(xg_copy(owner, &row, &operands.mask));
    check(xg_copy(owner, &row, &operands.x));
    check(xg_copy(owner, &row, &operands.out_grad));
    check(xg_copy(owner, &row, &operands.x_grad));
    return operands;
}

static xg_status run(xg_context *context, const struct call *call, const struct operands *on)
{
    switch (call->op) {
    case XG_OP_MASKED_FILL_GRAD:
        return xg_masked_fill_grad(context, &on->mask, &on->out_grad, &on->x_grad, &on->scalar);
    case XG_OP_MASKED_SELECT_GRAD:
        return xg_masked_select_grad(context, &on->mask, &on->out_grad, &on->x_grad, &on->count);
    case XG_OP_SOFTMAX_GRAD:
        return xg_softmax_grad(context, &on->x, &on->out_grad, call->axis, &on->x_grad);
    case XG_OP_LOGCUMSUMEXP_GRAD:
        return xg_logcumsumexp_grad(context, &on->x, &on->out_grad, call->axis, 0, &on->x_grad);
    default: {
        float one = 1;
        xg_tensor out_grad = xg_host_tensor(&one, XG_FLOAT32, 0, NULL);
        return xg_p_norm_grad(context, &on->x, NULL, &out_grad, 2, call->axis, &on->x_grad);
    }
    }
}

/* On a context that owns no tensor, so that its peak is the call's scratch memory. */
static void measure(const struct call *call, const struct operands *operands)
{
    xg_context *context = open_cpu();
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double start = suite_clock();
        check(run(context, call, operands));
        best = fmin(best, suite_clock() - start);
    }
    xg_memory_stats stats = {.struct_size = sizeof stats};
    check(xg_memory_get_stats(context, &stats));
    xg_context_destroy(context);
    printf("%s %s\t%g\t%llu\n", xg_op_name(call->op), call->label, best, (unsigned long long)stats.peak);
}

int main(int count, char **arguments)
{
    xg_context *owner = open_cpu();
    struct operands operands = prepare(owner, count > 1 ? strtoll(arguments[1], NULL, 10) : 1);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        measure(&calls[i], &operands);
    xg_context_destroy(owner);
    return EXIT_SUCCESS;
}
