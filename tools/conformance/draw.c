#include "tools/conformance/draw.h"

#include <string.h>

static void shuffle_axes(struct random *random, int *order)
{
    for (int i = 0; i < XG_MAX_RANK; i++) {
        int other = (int)random_below(random, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

void draw_oddness(struct draw *draw, uint64_t number)
{
    draw->quirk = (enum quirk)(number % QUIRKS);
    draw->odd_operand = (int)(number / QUIRKS % operand_count(draw->problem.entry));
}

void draw_begin(struct draw *draw, struct trial *trial, xg_op op, xg_dtype dtype, uint64_t turn)
{
    static const enum style styles[] = {ROW_MAJOR, ROW_MAJOR, ROW_MAJOR, SHARED_ORDER,
                                        ONE_ODD,   ONE_ODD,   ALL_ODD,   ALL_ODD};
    trial_need(trial, op, dtype);
    *draw = (struct draw){.trial = trial,
                          .random = &trial->random,
                          .problem = {.entry = op_entry(op), .dtype = dtype},
                          .turn = turn};
    draw->style = RANDOM_PICK(draw->random, styles);
    draw_oddness(draw, random_bits(draw->random));
    draw->mixed_places = random_chance(draw->random, 0.15);
    shuffle_axes(draw->random, draw->order);
}

int draw_variant(struct draw *draw, int count)
{
    int variant = (int)(draw->turn % count);
    draw->turn /= count;
    return variant;
}

/* Mostly at or beside a power of two, where vectors, groups and chunks end. */
static int64_t draw_extent(struct random *random, int64_t limit)
{
    int64_t power = INT64_C(1) << random_below(random, ilogb((double)limit) + 1);
    int64_t choices[] = {power - 1, power, power, power + 1, power + random_below(random, power)};
    int64_t extent = RANDOM_PICK(random, choices);
    return extent < 1 ? 1 : extent > limit ? limit : extent;
}

/* Gives the shape these extents in a random order, and draws an axis. */
static void settle_shape(struct draw *draw, int rank, const int64_t *extents)
{
    int order[XG_MAX_RANK];
    shuffle_axes(draw->random, order);
    draw->shape.rank = 0;
    for (int i = 0; i < XG_MAX_RANK; i++)
        if (order[i] < rank)
            draw->shape.extents[draw->shape.rank++] = extents[order[i]];
    int64_t axes = rank > 0 ? rank : 1;
    draw->axis = (int)(random_below(draw->random, 2 * axes) - axes);
    if (random_chance(draw->random, 0.15))
        draw->axis = XG_ALL_AXES;
}

void draw_small_shape(struct draw *draw, int rank, int64_t limit)
{
    int64_t extents[XG_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int64_t share = rank - axis > 3 ? 3 : limit / (rank - axis);
        extents[axis] = draw_extent(draw->random, share < 1 || share > limit ? limit : share);
        limit /= extents[axis];
    }
    if (!draw->smooth && random_chance(draw->random, 0.06))
        extents[0] = 0;
    settle_shape(draw, rank, extents);
}

void draw_large_shape(struct draw *draw, int64_t size)
{
    static const int ranks[] = {1, 2, 2, 2, 3, 3, 4};
    int rank = RANDOM_PICK(draw->random, ranks);
    int64_t extents[XG_MAX_RANK], rest = size / 2 + random_below(draw->random, size / 2);
    for (int axis = 1; axis < rank; axis++) {
        extents[axis] = draw_extent(draw->random, rest < 2048 ? rest : 2048);
        rest /= extents[axis];
    }
    extents[0] = rest > 16 && random_chance(draw->random, 0.5) ? rest / 16 * 16 : rest;
    settle_shape(draw, rank, extents);
}

void draw_shape_along(struct draw *draw, int64_t length)
{
    static const int64_t others[] = {1, 2, 3, 8, 17};
    int64_t other = RANDOM_PICK(draw->random, others);
    other = other * length > 8192 ? 1 : other;
    draw->axis = random_chance(draw->random, 0.7);
    draw->shape = draw->axis ? (struct shape){2, {other, length}} : (struct shape){2, {length, other}};
    draw->style = ROW_MAJOR;
}

struct shape draw_narrower(struct draw *draw, const struct shape *full, double probability)
{
    if (draw->mask || !random_chance(draw->random, probability))
        return *full;
    struct shape narrow = {0};
    for (int axis = 0; axis < full->rank; axis++) {
        bool repeated = random_chance(draw->random, 0.45);
        if (!repeated || narrow.rank > 0 || random_chance(draw->random, 0.5))
            narrow.extents[narrow.rank++] = repeated ? 1 : full->extents[axis];
    }
    return narrow;
}

struct shape draw_mask_shape(struct draw *draw, double probability)
{
    return draw->mask ? *draw->mask : draw_narrower(draw, &draw->shape, probability);
}

/* Signalling or quiet, of either sign, with a payload that a move must keep. */
static void store_nan(struct draw *draw, const struct array *array, int64_t part)
{
    int point = stored_format(array->dtype)->digits - 1;
    uint64_t sign = UINT64_C(1) << (8 * xg_dtype_size(part_dtype(array->dtype)) - 1);
    uint64_t exponent = sign - (UINT64_C(1) << point);
    number_store_bits(array->dtype, array->bytes, part, random_bits(draw->random) | exponent | 1);
}

void draw_oddities(struct draw *draw, const struct array *array, int oddities)
{
    if (draw->smooth || !is_float(array->dtype) || array->parts == 0 || !random_chance(draw->random, 0.3))
        return;
    for (int64_t left = 1 + random_below(draw->random, 6); left > 0; left--) {
        int64_t part = random_below(draw->random, array->parts);
        int kind = oddities & 1 << random_below(draw->random, 4);
        wide sign = random_chance(draw->random, 0.5) ? 1 : -1;
        if (kind == NANS)
            store_nan(draw, array, part);
        else
            array_set(array, part,
                      sign * (kind == INFINITIES   ? INFINITY
                              : kind == SUBNORMALS ? 5 * stored_format(array->dtype)->least
                                                   : 0));
    }
}

/* Steps of the golden ratio keep every two sizes apart. */
static void fill_smooth(struct draw *draw, const struct array *array)
{
    double position = random_fraction(draw->random);
    for (int64_t i = 0; i < array->parts; i++) {
        position = fmod(position + 0.6180339887498949, 1);
        array_set(array, i, random_chance(draw->random, 0.5) ? 0.5 + 2 * position : -0.5 - 2 * position);
    }
}

struct array draw_values(struct draw *draw, xg_dtype dtype, const struct shape *shape, int oddities)
{
    if (dtype == XG_BOOL)
        return draw_mask(draw, shape);
    struct array array = array_create(draw->trial, dtype, shape);
    if (is_integer(dtype)) {
        for (int64_t i = 0; i < array.parts; i++)
            number_store_bits(dtype, array.bytes, i, random_bits(draw->random));
    } else if (draw->smooth) {
        fill_smooth(draw, &array);
    } else {
        /* Terms of one sign are what makes a careless sum drift. */
        double mean = random_chance(draw->random, 0.4) ? 2 : 0;
        for (int64_t i = 0; i < array.parts; i++)
            array_set(&array, i, mean + random_normal(draw->random));
        draw_oddities(draw, &array, oddities);
    }
    return array;
}

struct array draw_mask(struct draw *draw, const struct shape *shape)
{
    static const double densities[] = {0, 0.01, 0.15, 0.5, 0.5, 0.5, 0.85, 0.99, 1};
    static const double changes[] = {1, 1, 1, 0.05, 0.002};
    static const unsigned char trues[] = {1, 2, 0x10, 0x80, 0xfe, 0xff};
    double density = RANDOM_PICK(draw->random, densities), change = RANDOM_PICK(draw->random, changes);
    bool only_ones = random_chance(draw->random, 0.6), set = false;
    struct array mask = array_create(draw->trial, XG_BOOL, shape);
    for (int64_t i = 0; i < mask.count; i++) {
        if (i == 0 || change == 1 || random_chance(draw->random, change))
            set = random_chance(draw->random, density);
        mask.bytes[i] = only_ones ? set : set * RANDOM_PICK(draw->random, trues);
    }
    return mask;
}

struct array draw_logits(struct draw *draw)
{
    static const double offsets[] = {0, 0, 0, 100, -3000, 1e8}, spreads[] = {1, 1, 1, 10, 300};
    static const double paddings[] = {-INFINITY, -INFINITY, -1e9};
    static const int slopes[] = {0, 0, 0, 0, 0, 0, 1, -1};
    xg_dtype dtype = draw->problem.dtype;
    if (draw->smooth)
        return draw_values(draw, dtype, &draw->shape, 0);

    double offset = RANDOM_PICK(draw->random, offsets), spread = RANDOM_PICK(draw->random, spreads);
    offset = offset > stored_format(dtype)->greatest ? 2e4 : offset;
    struct array x = array_create(draw->trial, dtype, &draw->shape);
    int slope = RANDOM_PICK(draw->random, slopes);
    for (int64_t i = 0; i < x.count; i++) {
        double deviation = random_normal(draw->random);
        if (slope)
            deviation = slope * 6 * ((double)i + deviation / 6) / (double)x.count;
        array_set(&x, i, offset + spread * deviation);
    }
    if (random_chance(draw->random, 0.3)) {
        double padding = RANDOM_PICK(draw->random, paddings);
        struct array mask = draw_mask(draw, &draw->shape);
        for (int64_t i = 0; i < x.count; i++)
            if (mask.bytes[i])
                array_set(&x, i, padding);
    }
    draw_oddities(draw, &x, ANY_ODDITY);
    return x;
}

static void draw_strides(struct draw *draw, const struct shape *shape, int quirks, int64_t *strides)
{
    int order[XG_MAX_RANK];
    if (draw->style == SHARED_ORDER)
        memcpy(order, draw->order, sizeof order);
    else
        shuffle_axes(draw->random, order);
    int64_t run = quirks & 1 << STEPPED ? 2 : 1;
    int padded = quirks & 1 << PADDED ? (int)random_below(draw->random, shape->rank + 1) : -1;
    for (int i = 0; i < XG_MAX_RANK; i++) {
        int axis = shape->rank - 1 - (quirks & 1 << PERMUTED ? order[i] : i);
        if (axis < 0)
            continue;
        if (quirks & 1 << REPEATED && random_chance(draw->random, 0.6))
            continue;
        strides[axis] = quirks & 1 << FLIPPED && random_chance(draw->random, 0.5) ? -run : run;
        run *= (shape->extents[axis] > 0 ? shape->extents[axis] : 1) + (axis == padded);
    }
}

static struct layout draw_layout(struct draw *draw, int index, const struct array *array)
{
    int quirks = draw->style == SHARED_ORDER ? 1 << PERMUTED : 0;
    if (draw->style == ONE_ODD && index == draw->odd_operand)
        quirks = 1 << draw->quirk;
    for (int quirk = 0; quirk < QUIRKS && draw->style == ALL_ODD; quirk++)
        quirks |= random_chance(draw->random, 0.25) << quirk;
    if (draw->smooth || index >= draw->problem.entry->inputs)
        quirks &= ~(1 << REPEATED);

    struct layout layout = {0};
    draw_strides(draw, &array->shape, quirks, layout.strides);
    layout.on_host = draw->mixed_places && random_chance(draw->random, 0.5);
    layout.bare = random_chance(draw->random, 0.5);

    /* C aligns a complex number as one of its parts, and a device as a whole. */
    size_t unit = layout.on_host ? xg_dtype_size(part_dtype(array->dtype)) : array->width;
    if (quirks & 1 << SKEWED)
        layout.skew = (int)unit * (1 + (int)random_below(draw->random, 3));
    return layout;
}

const struct array *draw_input(struct draw *draw, int index, struct array array)
{
    struct operand *operand = &draw->problem.operands[index];
    *operand = (struct operand){.array = array, .layout = draw_layout(draw, index, &array)};
    struct array distinct = array;
    for (int axis = 0; axis < array.shape.rank; axis++)
        if (operand->layout.strides[axis] == 0)
            distinct.shape.extents[axis] = 1;
    distinct.count = shape_count(&distinct.shape);
    if (distinct.count < array.count)
        operand->array = array_broadcast(draw->trial, &distinct, &array.shape);
    return &operand->array;
}

static bool can_overwrite(const struct operand *input, xg_dtype dtype, const struct shape *shape)
{
    for (int axis = 0; axis < input->array.shape.rank; axis++)
        if (input->layout.strides[axis] == 0)
            return false;
    return input->array.dtype == dtype && shape_equal(&input->array.shape, shape);
}

void draw_output(struct draw *draw, int index, xg_dtype dtype, const struct shape *shape, int mirror)
{
    struct operand *operands = draw->problem.operands;
    if (mirror != NO_MIRROR && can_overwrite(&operands[mirror], dtype, shape) &&
        random_chance(draw->random, 0.25)) {
        operands[mirror].layout.bare = false;
        operands[index] = operands[mirror];
        operands[index].in_place_of = &operands[mirror];
        return;
    }
    operands[index] = (struct operand){.array = junk_array(draw->trial, dtype, shape)};
    operands[index].layout = draw_layout(draw, index, &operands[index].array);
}

void draw_gradient(struct draw *draw, int index, const struct shape *shape, int mirror, bool accumulate)
{
    struct operand *operand = &draw->problem.operands[index];
    draw_output(draw, index, draw->problem.dtype, shape, mirror);
    operand->accumulate = accumulate;
    if (accumulate && !operand->in_place_of)
        operand->array = draw_values(draw, draw->problem.dtype, shape, 0);
}
