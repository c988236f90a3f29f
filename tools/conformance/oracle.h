/* An oracle is what the suite and the benchmark need to know about an op, beyond its line in op_list.h.
 *
 * Each listed op must define `const struct oracle <name>_oracle` in a file of oracles/, or the command
 * fails to link. An op called <name>_grad is taken to be the gradient of <name>, and their operands are
 * matched by name: "x_grad" is the gradient of "x". */
#ifndef CONFORMANCE_ORACLE_H
#define CONFORMANCE_ORACLE_H

#include "tools/conformance/generator.h"

/* A worked case is a small call whose results are written out, chosen for a mistake that kernels are prone
 * to. It checks the oracle as well as the device. A result that is too long to write has only its shape. */
struct worked_case {
    const char *name;
    uint64_t dtypes;
    const char *operands[XG_MAX_OPERANDS]; /* in the syntax of literal.h; an output gives its result */
    xg_attributes attributes;
    bool rounded; /* The results need only be within the op's error bound. */
    bool slow;    /* A quick run leaves the case out. */
};

/* These sets of dtypes keep the tables of worked cases short. */
#define F16 BIT(XG_FLOAT16)
#define BF16 BIT(XG_BFLOAT16)
#define F32 BIT(XG_FLOAT32)
#define F64 BIT(XG_FLOAT64)
#define FLOATS XG_FLOAT_DTYPES
#define COMPLEXES (BIT(XG_COMPLEX64) | BIT(XG_COMPLEX128))
#define REALS (XG_EVERY_DTYPE & ~(BIT(XG_BOOL) | COMPLEXES))

/* A formula may use any of these. `x` and `mask` have one shape, `y` broadcasts to it, and `labels` has an
 * index along the axis for each slice. */
struct formula_arguments {
    xg_value *x, *y, *mask, *labels;
    xg_attributes attributes; /* the formula's own, with a random axis */
};

/* A formula is an expression on the tape, whose derivatives cases/derivatives.c checks. Exactly one of its
 * three functions is set. */
struct formula {
    const char *name;
    xg_value *(*record)(xg_tape *tape, const struct formula_arguments *arguments);
    xg_value *(*unary)(xg_tape *tape, xg_value *x);
    xg_value *(*binary)(xg_tape *tape, xg_value *x, xg_value *y);
    xg_attributes attributes;
    bool positive; /* It needs x > 0. */

    /* Some cases put a special value in x: -inf for PADDING, and otherwise 0. Under KINK_AT_ZERO the
     * formula is not differentiable there, so the finite differences leave those elements where they
     * are. */
    enum { NO_SPECIAL, PADDING, KINK_AT_ZERO, SMOOTH_AT_ZERO } special;
};

enum operand_shape {
    SHAPE_FULL,       /* The operand has the shape that the inputs broadcast to. */
    SHAPE_REDUCED,    /* It has one element for each slice along the axis. */
    SHAPE_COMPRESSED, /* It has one element for each that the mask selects. */
    SHAPE_SCALAR
};

struct oracle {
    /* Sets the attributes and operands of gen->test, given gen->shape and gen->axis. */
    void (*generate)(struct generator *gen);

    /* Sets expected[i] for each output i of `test`, as if none accumulated. */
    void (*expect)(struct trial *trial, const struct test_case *test, struct expected *expected);

    /* This is the product of the counts that `generate` passes to next_variant, or 0 if it never calls
     * it. */
    int variants;

    enum operand_shape shapes[XG_MAX_OPERANDS]; /* in an ordinary call */

    /* Each table ends with an entry that has no name. An op without a tape function has NULL for
     * `formulas`. */
    const struct worked_case *worked;
    const struct formula *formulas;
};

#define XG_OP(NUMBER, name, ...) extern const struct oracle name##_oracle;
#include "include/internal/op_list.h"

/* Requires xg_is_op(op). */
const struct oracle *oracle_of(xg_op op);

/* Returns whether an operand of `op` has SHAPE_COMPRESSED. */
bool selects_elements(xg_op op);

/* Returns the op that `op` is the gradient of, or 0 if it is no gradient. */
xg_op forward_of(xg_op op);

/* Returns whether `gradient` is `name` followed by "_grad". */
bool names_gradient_of(const char *gradient, const char *name);

#endif
