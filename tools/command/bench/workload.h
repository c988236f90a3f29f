/* A workload is one call for the benchmark to time, with ordinary values in its operands. */
#ifndef TOOLS_BENCH_WORKLOAD_H
#define TOOLS_BENCH_WORKLOAD_H

#include "tools/conformance/test_case.h"

enum pattern { PATTERN_RANDOM, PATTERN_RUNS, PATTERN_CAUSAL, PATTERN_PADDING, PATTERNS };

/* Numbers the distinct names of the operands that some op lets be NULL. Returns the one at `index`, or NULL
 * past the last. */
const char *optional_operand_name(int index);

/* docs/command.md explains these, under the options of `crossgrad bench`. */
struct workload_options {
    struct shape shape, mask, value, out_grad;
    bool broadcast_out_grad;    /* Unless this is set, `out_grad` is ignored and the operand is dense. */
    int64_t order[XG_MAX_RANK]; /* the axes in memory, outermost first */
    enum pattern pattern;
    double density;
    bool filled; /* x holds `fill` where the mask is true. */
    double fill;
    xg_attributes attributes;
    uint64_t without; /* the set of operands to leave out, numbered by optional_operand_name */
    bool accumulate, causal, wide;
};

struct workload {
    xg_op op;
    xg_attributes attributes;
    xg_tensor views[XG_MAX_OPERANDS];
    const xg_tensor *tensors[XG_MAX_OPERANDS]; /* pointers to the views, or NULL for those left out */
    int64_t bytes;                             /* how many the call must read and write */
};

/* Creates the operands on the trial's context. They last until the trial ends. */
void workload_prepare(struct trial *trial, const struct workload_options *options, xg_op op, xg_dtype dtype,
                      struct workload *workload);

#endif
