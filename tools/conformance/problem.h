/* A problem is one call of one op: its operands' values, how each lies in memory, and its attributes. */
#ifndef CONFORMANCE_PROBLEM_H
#define CONFORMANCE_PROBLEM_H

#include "tools/conformance/answer.h"

enum { MAX_OPERANDS = 4 };

struct attributes {
    int axis;
    uint32_t flags;
    double p;
};

struct layout {
    int64_t strides[XG_MAX_RANK];
    int skew; /* bytes by which the lowest element misses a cache line */
    bool on_host;
    bool bare; /* a host input with no size, offset or bytes after it, so a sanitizer sees a long read */
};

struct operand {
    struct array array; /* none if the operand is NULL; for an output, what it holds before the call */
    struct layout layout;
    bool accumulate;
    const struct operand *in_place_of;
};

struct problem {
    const struct op_entry *entry;
    xg_dtype dtype;
    struct operand operands[MAX_OPERANDS];
    struct attributes attributes;
};

struct draw;

/* All that the suite knows of an op. Operands are in the order of its function, and so are answers. */
struct op_entry {
    xg_op op;
    uint64_t dtypes;
    const char *names[MAX_OPERANDS];
    int inputs;
    const char *attributes; /* the names of those that it takes */
    int variants;           /* how many problems in a row it takes to draw each kind of call */

    /* For a gradient, the op that it differentiates. Their operands are matched by name. */
    const struct op_entry *forward;

    xg_status (*call)(xg_context *context, const xg_tensor *const *tensors, struct attributes attributes);
    void (*draw)(struct draw *draw);
    void (*oracle)(struct trial *trial, const struct problem *problem, struct answer *answers);
};

/* NULL for a number that is no op. */
const struct op_entry *op_entry(xg_op op);

int operand_count(const struct op_entry *entry);

/* The operand's position, or -1. */
int operand_named(const struct op_entry *entry, const char *name);

/* Row-major, aligned and on the device. */
struct operand plain_operand(struct array array);

/* An array of junk, which no op should leave behind or read. */
struct array junk_array(struct trial *trial, xg_dtype dtype, const struct shape *shape);

/* An operand laid out in a buffer of junk, with guard bytes on both sides. */
struct placed {
    const struct operand *operand;
    xg_context *context;
    xg_tensor tensor, buffer;
    unsigned char *before, *host; /* host is NULL if the buffer is on an accelerator */
    int64_t size, origin;
    const int64_t *indices;
};

struct placed operand_place(struct trial *trial, xg_context *context, const struct operand *operand,
                            bool output);

/* Both fail the trial if a byte around or between the elements changed; the second, if any did. */
struct array placed_result(struct trial *trial, const struct placed *placed, const char *name);
void placed_check_untouched(struct trial *trial, const struct placed *placed, const char *name);

/* These add to the trial's notes. */
void describe_axis(struct trial *trial, int axis);
void problem_describe(struct trial *trial, const struct problem *problem);

/* Makes the call, checks that it wrote nothing but its outputs, and gives those. */
void problem_run(struct trial *trial, xg_context *context, const struct problem *problem,
                 struct array *results);

/* The oracle's answers, added to what was there where the problem says so. */
void problem_solve(struct trial *trial, const struct problem *problem, struct answer *answers);

/* Runs the problem on the trial's context and holds the results against the oracle's answers. */
void problem_check(struct trial *trial, const struct problem *problem, struct array *results,
                   struct answer *answers);

#endif
