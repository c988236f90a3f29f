/* Times each gradient on the cpu, in float32, over as many rows of 1000 as its argument says and over ten
 * times as many. A line of output has the call's name, its seconds at both sizes, and the most bytes of
 * scratch memory that it held at both. */
#include "tools/conformance/suite.h"

#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 1000, GROWTH = 10, ROUNDS = 5 };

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

static struct operands part_of(struct operands all, int part, int parts)
{
    xg_tensor *tensors[] = {&all.mask, &all.x, &all.out_grad, &all.x_grad};
    for (size_t i = 0; i < sizeof tensors / sizeof tensors[0]; i++) {
        tensors[i]->shape[0] /= parts;
        tensors[i]->offset +=
            (uint64_t)(part * tensors[i]->shape[0] * COLUMNS) * xg_dtype_size(tensors[i]->dtype);
    }
    return all;
}

static double seconds_for_a_part(xg_context *context, const struct call *call, struct operands all,
                                 int parts)
{
    double start = suite_clock();
    for (int part = 0; part < parts; part++) {
        struct operands operands = part_of(all, part, parts);
        check(run(context, call, &operands));
    }
    return (suite_clock() - start) / parts;
}

/* The sizes take turns, each over all of the data, so that a change in the machine's speed hits both alike.
 * Each has a context that owns no tensor, whose peak is therefore the call's scratch memory. */
static void measure(const struct call *call, struct operands all)
{
    xg_context *contexts[2] = {open_cpu(), open_cpu()};
    double seconds[2] = {0};
    for (int turn = 0; turn < 2 * ROUNDS; turn++)
        seconds[turn % 2] +=
            seconds_for_a_part(contexts[turn % 2], call, all, turn % 2 ? 1 : GROWTH) / ROUNDS;
    printf("%s %s\t%g\t%g", xg_op_name(call->op), call->label, seconds[0], seconds[1]);
    for (int size = 0; size < 2; size++) {
        xg_memory_stats stats = {.struct_size = sizeof stats};
        check(xg_memory_get_stats(contexts[size], &stats));
        xg_context_destroy(contexts[size]);
        printf("\t%llu", (unsigned long long)stats.peak);
    }
    putchar('\n');
}

int main(int count, char **arguments)
{
    xg_context *owner = open_cpu();
    struct operands operands = prepare(owner, GROWTH * (count > 1 ? strtoll(arguments[1], NULL, 10) : 1));
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        measure(&calls[i], operands);
    xg_context_destroy(owner);
    return EXIT_SUCCESS;
}
