/* The operands of one call to time, filled with ordinary values. */
#ifndef TOOLS_BENCH_WORKLOAD_H
#define TOOLS_BENCH_WORKLOAD_H

#include "tools/conformance/problem.h"

enum pattern { RANDOM, RUNS, CAUSAL, PADDING, PATTERNS };

/* The operands that --without can leave out. */
enum { WITHOUT_X_GRAD, WITHOUT_VALUE_GRAD, WITHOUT_OUT, WITHOUT_COUNT, OPTIONAL_OPERANDS };
const char *optional_operand_name(int index);

struct recipe {
    struct shape shape, mask, value, out_grad;
    bool repeated_out_grad;     /* it has the shape above, and is broadcast with zero strides */
    int64_t order[XG_MAX_RANK]; /* the axes in memory, outermost first */
    enum pattern pattern;
    double density;
    bool filled; /* x holds `fill` where the mask is true */
    double fill;
    struct attributes attributes;
    uint64_t without;
    bool accumulate;
};

struct workload {
    const struct op_entry *entry;
    struct attributes attributes;
    xg_tensor views[MAX_OPERANDS];
    const xg_tensor *tensors[MAX_OPERANDS];
    int64_t bytes; /* that the call must read and write */
};

/* On the trial's context, which owns the memory. */
void workload_prepare(struct trial *trial, const struct recipe *recipe, xg_op op, xg_dtype dtype,
                      struct workload *workload);

#endif
