/* Drawing a problem at random: shapes, values, masks and layouts. Each op says how they combine. */
#ifndef CONFORMANCE_DRAW_H
#define CONFORMANCE_DRAW_H

#include "tools/conformance/problem.h"

enum style {
    ROW_MAJOR,    /* every operand, so that the fast paths get their share */
    SHARED_ORDER, /* gapless, with the axes in one other order */
    ONE_ODD,      /* one operand is strided or misaligned, on its own */
    ALL_ODD
};

/* The ways in which a layout can be odd. */
enum quirk { STEPPED, PERMUTED, PADDED, FLIPPED, REPEATED, SKEWED, QUIRKS };

struct draw {
    struct trial *trial;
    struct random *random;
    struct problem problem;

    struct shape shape;       /* of the op's whole work */
    const struct shape *mask; /* if not NULL, the mask's; the data is then not broadcast */
    int axis;
    uint64_t turn;
    bool smooth; /* moderate values of distinct sizes, where every op has derivatives */

    enum style style;
    enum quirk quirk;
    int odd_operand, order[XG_MAX_RANK];
    bool mixed_places;
};

/* Starts on a problem of rank 0. Consecutive turns go through the op's variants. */
void draw_begin(struct draw *draw, struct trial *trial, xg_op op, xg_dtype dtype, uint64_t turn);

/* Chooses the operand and the quirk for ONE_ODD. Consecutive numbers go through every pair. */
void draw_oddness(struct draw *draw, uint64_t number);

/* Each sets the shape and the axis: of a rank and at most some size, of about a size, or with a length. */
void draw_small_shape(struct draw *draw, int rank, int64_t limit);
void draw_large_shape(struct draw *draw, int64_t size);
void draw_shape_along(struct draw *draw, int64_t length);

/* A number below count that is not left to chance. */
int draw_variant(struct draw *draw, int count);

/* With this probability, a shape that must be broadcast to reach the full one. */
struct shape draw_narrower(struct draw *draw, const struct shape *full, double probability);
struct shape draw_mask_shape(struct draw *draw, double probability);

enum { NANS = 1, INFINITIES = 2, SUBNORMALS = 4, ANY_ODDITY = 7 };

/* Floats are of about size 1. Now and then a few are signed zeros, or oddities of these kinds. */
struct array draw_values(struct draw *draw, xg_dtype dtype, const struct shape *shape, int oddities);
void draw_oddities(struct draw *draw, const struct array *array, int oddities);

struct array draw_mask(struct draw *draw, const struct shape *shape);

/* Arguments for exp: spread out, offset, sorted or masked. */
struct array draw_logits(struct draw *draw);

/* Sets an operand with a random layout. A zero stride repeats values, so use the array that comes back. */
const struct array *draw_input(struct draw *draw, int index, struct array array);

/* Sets an output, which is now and then the very view of the input `mirror`, unless that is NO_MIRROR. */
enum { NO_MIRROR = -1 };
void draw_output(struct draw *draw, int index, xg_dtype dtype, const struct shape *shape, int mirror);

/* The same for a gradient, in the problem's dtype. */
void draw_gradient(struct draw *draw, int index, const struct shape *shape, int mirror, bool accumulate);

#endif
