/* Generates a test case at random. This file has the pieces (shapes, values, masks and layouts), and each
 * op's oracle puts them together.
 *
 * Users replay a case by its name and seed. A change in how many random numbers a function takes, or in
 * their order, changes every case that uses it. */
#ifndef CONFORMANCE_GENERATOR_H
#define CONFORMANCE_GENERATOR_H

#include "tools/conformance/test_case.h"

enum layout_style {
    ROW_MAJOR,     /* Every operand is row-major, so that the fast paths are tested. */
    SHARED_ORDER,  /* Every operand is dense, with its axes in the same random order. */
    ONE_IRREGULAR, /* One operand has one irregularity. */
    ALL_IRREGULAR  /* Each operand has any number of irregularities. */
};

enum irregularity {
    STEPPED,    /* The innermost stride is 2. */
    PERMUTED,   /* The axes lie in a random order. */
    PADDED,     /* One axis has a gap after its last element. */
    FLIPPED,    /* Some strides are negative. */
    REPEATED,   /* Some strides are 0. */
    MISALIGNED, /* The data does not start on a cache line. */
    IRREGULARITIES
};

struct generator {
    struct trial *trial;
    struct random *random;
    struct test_case test; /* the case being built */

    struct shape shape; /* the full shape, which the operands broadcast to */
    int axis;
    uint64_t variant; /* the counter that next_variant takes its digits from */

    /* Unless this is NULL, the mask has this shape and no other operand is broadcast. */
    const struct shape *mask;

    /* Values are moderate and differ in magnitude, so that every op is differentiable at them. */
    bool smooth;

    enum layout_style style;
    enum irregularity irregularity; /* for ONE_IRREGULAR */
    int irregular_operand;          /* for ONE_IRREGULAR */
    int order[XG_MAX_RANK];         /* for SHARED_ORDER */
    bool some_on_host;
};

/* Starts a case of rank 0, or skips the trial if its context lacks `op` in `dtype`. Consecutive values of
 * `variant` go through all the kinds of call that the op has. */
void generator_begin(struct generator *gen, struct trial *trial, xg_op op, xg_dtype dtype,
                     uint64_t variant);

/* Chooses one of `count` kinds of call. It takes the next digit of gen->variant instead of a random number,
 * so that a short series of cases covers every combination. */
int next_variant(struct generator *gen, int count);

/* Chooses the operand and the irregularity for ONE_IRREGULAR. Consecutive values of `number` go through
 * every pair. */
void choose_irregularity(struct generator *gen, uint64_t number);

/* Each of these sets gen->shape and gen->axis. The first gives `rank` axes and at most `limit` elements,
 * the second about `size` elements, and the third a matrix whose slices have `length` elements. */
void generate_small_shape(struct generator *gen, int rank, int64_t limit);
void generate_large_shape(struct generator *gen, int64_t size);
void generate_shape_along(struct generator *gen, int64_t length);

/* With the given `probability`, returns a random shape that broadcasts to gen->shape. Otherwise it returns
 * gen->shape itself. */
struct shape generate_narrower(struct generator *gen, double probability);

/* Returns gen->mask if that is set, and otherwise does as generate_narrower. */
struct shape generate_mask_shape(struct generator *gen, double probability);

/* These are the kinds of special value, which combine into a set. */
enum { NANS = 1, INFINITIES = 2, SUBNORMALS = 4, ANY_SPECIAL = 7 };

/* Sometimes overwrites a few floats of `array` with signed zeros or with special values of the kinds in
 * `specials`. */
void generate_specials(struct generator *gen, const struct array *array, int specials);

/* Returns random values. Floats have a magnitude of about 1, and then go through generate_specials. */
struct array generate_values(struct generator *gen, xg_dtype dtype, const struct shape *shape,
                             int specials);

struct array generate_mask(struct generator *gen, const struct shape *shape);

/* Returns values of gen->shape that are hard on an op that exponentiates them: widely spread, far from
 * zero, sorted, or padded with -inf. */
struct array generate_logits(struct generator *gen);

/* Makes `array` the input at `index`, with a random layout. Returns the values that the op will see, which
 * differ from `array` if the layout has a zero stride. */
const struct array *generate_input(struct generator *gen, int index, struct array array);

/* Creates the output at `index`, with a random layout. If the op may work in place, the output is sometimes
 * the view of that input, which must have been generated already. */
void generate_output(struct generator *gen, int index, const struct shape *shape);

/* Does as generate_output. With `accumulate`, the output starts with random values for the op to add to. */
void generate_gradient(struct generator *gen, int index, const struct shape *shape, bool accumulate);

/* Chooses how many tensors the op's lists are cut into. */
void generate_list_count(struct generator *gen);

#endif
