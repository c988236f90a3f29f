/* growth ROWS: measures how the time and scratch memory of each gradient grow with its size, on the cpu in
 * float32. The sizes are ROWS rows of 1000 elements and ten times that. Each line of output has the call's
 * name, its seconds at both sizes, and its peak bytes of scratch memory at both. */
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
    xg_tensor one = xg_host_tensor(&(float){1}, XG_FLOAT32, 0, NULL);
    const xg_tensor *const tensors[XG_OP_END][XG_MAX_OPERANDS] = {
        [XG_OP_MASKED_FILL_GRAD] = {&on->mask, &on->out_grad, &on->x_grad, &on->scalar},
        [XG_OP_MASKED_SELECT_GRAD] = {&on->mask, &on->out_grad, &on->x_grad, &on->count},
        [XG_OP_SOFTMAX_GRAD] = {&on->x, &on->out_grad, &on->x_grad},
        [XG_OP_LOGCUMSUMEXP_GRAD] = {&on->x, &on->out_grad, &on->x_grad},
        [XG_OP_P_NORM_GRAD] = {&on->x, NULL, &one, &on->x_grad},
    };
    return xg_call_op(context, call->op, tensors[call->op], (xg_attributes){.axis = call->axis, .p = 2});
}

/* Splits the rows of `all` into `parts` equal ranges, and returns range number `part`. */
static struct operands part_of(struct operands all, int part, int parts)
{
    xg_tensor *tensors[] = {&all.mask, &all.x, &all.out_grad, &all.x_grad};
    for (int i = 0; i < COUNT_OF(tensors); i++) {
        tensors[i]->shape[0] /= parts;
        tensors[i]->offset +=
            (uint64_t)(part * tensors[i]->shape[0] * COLUMNS) * xg_dtype_size(tensors[i]->dtype);
    }
    return all;
}

static double seconds_per_part(xg_context *context, const struct call *call, struct operands all, int parts)
{
    double start = suite_clock();
    for (int part = 0; part < parts; part++) {
        struct operands operands = part_of(all, part, parts);
        check(run(context, call, &operands));
    }
    return (suite_clock() - start) / parts;
}

/* The two sizes alternate, and each goes over all of the data, so that the cache and any change in the
 * machine's speed affect both alike. Each has a context that owns no tensor, whose peak memory is therefore
 * the call's scratch memory. */
static void measure(const struct call *call, struct operands all)
{
    xg_context *contexts[2] = {open_cpu(), open_cpu()};
    double seconds[2] = {0};
    for (int pass = 0; pass < 2 * ROUNDS; pass++)
        seconds[pass % 2] +=
            seconds_per_part(contexts[pass % 2], call, all, pass % 2 ? 1 : GROWTH) / ROUNDS;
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
    for (int i = 0; i < COUNT_OF(calls); i++)
        measure(&calls[i], operands);
    xg_context_destroy(owner);
    return EXIT_SUCCESS;
}
