#include "tools/conformance/generator.h"

static void shuffle_axes(struct random *random, int *order)
{
    for (int i = 0; i < XG_MAX_RANK; i++) {
        int other = (int)random_below(random, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

void choose_irregularity(struct generator *gen, uint64_t number)
{
    gen->irregularity = (enum irregularity)(number % IRREGULARITIES);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): Every op has an operand. */
    gen->irregular_operand = (int)(number / IRREGULARITIES % xg_operand_count(gen->test.signature));
}

/* Returns a random set of the operands that may be float32 beside 16-bit data. */
static uint64_t choose_wide_operands(struct random *random, const xg_signature *signature)
{
    uint64_t wide = 0;
    bool together = random_chance(random, 0.35);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        int traits = signature->parameters[i].traits;
        if (traits & XG_WIDE ? together : traits & XG_WIDE_ALONE && random_chance(random, 0.5))
            wide |= BIT(i);
    }
    return wide;
}

void generator_begin(struct generator *gen, struct trial *trial, xg_op op, xg_dtype dtype, uint64_t variant)
{
    static const enum layout_style styles[] = {ROW_MAJOR,     ROW_MAJOR,     ROW_MAJOR,     SHARED_ORDER,
                                               ONE_IRREGULAR, ONE_IRREGULAR, ALL_IRREGULAR, ALL_IRREGULAR};
    trial_need(trial, op, dtype);
    *gen = (struct generator){.trial = trial,
                              .random = &trial->random,
                              .test = {.signature = xg_signature_of(op), .dtype = dtype},
                              .variant = variant};
    gen->style = RANDOM_PICK(gen->random, styles);
    choose_irregularity(gen, random_bits(gen->random));
    gen->some_on_host = random_chance(gen->random, 0.15);
    shuffle_axes(gen->random, gen->order);
    if (xg_is_narrow_float(dtype))
        gen->test.wide = choose_wide_operands(gen->random, gen->test.signature);
}

int next_variant(struct generator *gen, int count)
{
    int variant = (int)(gen->variant % count);
    gen->variant /= count;
    return variant;
}

/* Returns an extent from 1 to `limit`. Most are at or next to a power of two, where vectors, groups and
 * chunks end. */
static int64_t generate_extent(struct random *random, int64_t limit)
{
    int64_t power = INT64_C(1) << random_below(random, ilogb((double)limit) + 1);
    int64_t choices[] = {power - 1, power, power, power + 1, power + random_below(random, power)};
    int64_t extent = RANDOM_PICK(random, choices);
    return extent < 1 ? 1 : extent > limit ? limit : extent;
}

/* Sets gen->shape to `extents` in a random order, and chooses gen->axis. */
static void set_shape(struct generator *gen, int rank, const int64_t *extents)
{
    int order[XG_MAX_RANK];
    shuffle_axes(gen->random, order);
    gen->shape.rank = 0;
    for (int i = 0; i < XG_MAX_RANK; i++)
        if (order[i] < rank)
            gen->shape.extents[gen->shape.rank++] = extents[order[i]];
    int64_t axes = rank > 0 ? rank : 1;
    gen->axis = (int)(random_below(gen->random, 2 * axes) - axes);
    if (random_chance(gen->random, 0.15))
        gen->axis = XG_ALL_AXES;
}

void generate_small_shape(struct generator *gen, int rank, int64_t limit)
{
    int64_t extents[XG_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int64_t max_extent = rank - axis > 3 ? 3 : limit / (rank - axis);
        extents[axis] =
            generate_extent(gen->random, max_extent < 1 || max_extent > limit ? limit : max_extent);
        limit /= extents[axis];
    }
    if (!gen->smooth && random_chance(gen->random, 0.06))
        extents[0] = 0;
    set_shape(gen, rank, extents);
}

void generate_large_shape(struct generator *gen, int64_t size)
{
    static const int ranks[] = {1, 2, 2, 2, 3, 3, 4};
    int rank = RANDOM_PICK(gen->random, ranks);
    int64_t extents[XG_MAX_RANK], rest = size / 2 + random_below(gen->random, size / 2);
    for (int axis = 1; axis < rank; axis++) {
        extents[axis] = generate_extent(gen->random, rest < 2048 ? rest : 2048);
        rest /= extents[axis];
    }
    extents[0] = rest > 16 && random_chance(gen->random, 0.5) ? rest / 16 * 16 : rest;
    set_shape(gen, rank, extents);
}

void generate_shape_along(struct generator *gen, int64_t length)
{
    static const int64_t others[] = {1, 2, 3, 8, 17};
    int64_t other = RANDOM_PICK(gen->random, others);
    other = other * length > 8192 ? 1 : other;
    gen->axis = random_chance(gen->random, 0.7);
    gen->shape = gen->axis ? (struct shape){2, {other, length}} : (struct shape){2, {length, other}};
    gen->style = ROW_MAJOR;
}

struct shape generate_narrower(struct generator *gen, double probability)
{
    const struct shape *full = &gen->shape;
    if (gen->mask || !random_chance(gen->random, probability))
        return *full;
    struct shape narrow = {0};
    for (int axis = 0; axis < full->rank; axis++) {
        bool repeated = random_chance(gen->random, 0.45);
        if (!repeated || narrow.rank > 0 || random_chance(gen->random, 0.5))
            narrow.extents[narrow.rank++] = repeated ? 1 : full->extents[axis];
    }
    return narrow;
}

struct shape generate_mask_shape(struct generator *gen, double probability)
{
    return gen->mask ? *gen->mask : generate_narrower(gen, probability);
}

/* Stores a NaN with a random sign and payload, quiet or signalling. An op that only moves it must keep its
 * bits. */
static void store_nan(struct generator *gen, const struct array *array, int64_t part)
{
    int fraction_bits = stored_format(array->dtype)->digits - 1;
    uint64_t sign = UINT64_C(1) << (8 * xg_dtype_size(xg_real_dtype(array->dtype)) - 1);
    uint64_t exponent = sign - (UINT64_C(1) << fraction_bits);
    number_store_bits(array->dtype, array->bytes, part, random_bits(gen->random) | exponent | 1);
}

void generate_specials(struct generator *gen, const struct array *array, int specials)
{
    if (gen->smooth || !has_float_parts(array->dtype) || array->parts == 0 ||
        !random_chance(gen->random, 0.3))
        return;
    for (int64_t left = 1 + random_below(gen->random, 6); left > 0; left--) {
        int64_t part = random_below(gen->random, array->parts);
        int kind = specials & 1 << random_below(gen->random, 4);
        extended sign = random_chance(gen->random, 0.5) ? 1 : -1;
        if (kind == NANS)
            store_nan(gen, array, part);
        else
            array_set(array, part,
                      sign * (kind == INFINITIES   ? INFINITY
                              : kind == SUBNORMALS ? 5 * stored_format(array->dtype)->min_subnormal
                                                   : 0));
    }
}

/* Gives the parts magnitudes from 0.5 to 2.5. Steps of the golden ratio keep any two of them well apart. */
static void fill_smooth(struct generator *gen, const struct array *array)
{
    double position = random_fraction(gen->random);
    for (int64_t i = 0; i < array->parts; i++) {
        position = fmod(position + 0.6180339887498949, 1);
        array_set(array, i, random_chance(gen->random, 0.5) ? 0.5 + 2 * position : -0.5 - 2 * position);
    }
}

struct array generate_values(struct generator *gen, xg_dtype dtype, const struct shape *shape, int specials)
{
    if (dtype == XG_BOOL)
        return generate_mask(gen, shape);
    struct array array = array_create(gen->trial, dtype, shape);
    if (is_integer(dtype)) {
        for (int64_t i = 0; i < array.parts; i++)
            number_store_bits(dtype, array.bytes, i, random_bits(gen->random));
    } else if (gen->smooth) {
        fill_smooth(gen, &array);
    } else {
        /* A nonzero mean gives most terms one sign, so that the rounding errors of a naive sum add up. */
        double mean = random_chance(gen->random, 0.4) ? 2 : 0;
        for (int64_t i = 0; i < array.parts; i++)
            array_set(&array, i, mean + random_normal(gen->random));
        generate_specials(gen, &array, specials);
    }
    return array;
}

struct array generate_mask(struct generator *gen, const struct shape *shape)
{
    /* A low chance of a change gives long runs of one value. Any byte but 0 counts as true. */
    static const double densities[] = {0, 0.01, 0.15, 0.5, 0.5, 0.5, 0.85, 0.99, 1};
    static const double changes[] = {1, 1, 1, 0.05, 0.002};
    static const unsigned char true_bytes[] = {1, 2, 0x10, 0x80, 0xfe, 0xff};
    double density = RANDOM_PICK(gen->random, densities), change = RANDOM_PICK(gen->random, changes);
    bool only_ones = random_chance(gen->random, 0.6), set = false;
    struct array mask = array_create(gen->trial, XG_BOOL, shape);
    for (int64_t i = 0; i < mask.count; i++) {
        if (i == 0 || change == 1 || random_chance(gen->random, change))
            set = random_chance(gen->random, density);
        mask.bytes[i] = only_ones ? set : set * RANDOM_PICK(gen->random, true_bytes);
    }
    return mask;
}

struct array generate_logits(struct generator *gen)
{
    static const double offsets[] = {0, 0, 0, 100, -3000, 1e8}, spreads[] = {1, 1, 1, 10, 300};
    static const double paddings[] = {-INFINITY, -INFINITY, -1e9};
    static const int slopes[] = {0, 0, 0, 0, 0, 0, 1, -1};
    xg_dtype dtype = gen->test.dtype;
    if (gen->smooth)
        return generate_values(gen, dtype, &gen->shape, 0);

    double offset = RANDOM_PICK(gen->random, offsets), spread = RANDOM_PICK(gen->random, spreads);
    offset = offset > stored_format(dtype)->max_finite ? 2e4 : offset;
    struct array x = array_create(gen->trial, dtype, &gen->shape);
    int slope = RANDOM_PICK(gen->random, slopes);
    for (int64_t i = 0; i < x.count; i++) {
        double deviation = random_normal(gen->random);
        if (slope)
            deviation = slope * 6 * ((double)i + deviation / 6) / (double)x.count;
        array_set(&x, i, offset + spread * deviation);
    }
    if (random_chance(gen->random, 0.3)) {
        double padding = RANDOM_PICK(gen->random, paddings);
        struct array mask = generate_mask(gen, &gen->shape);
        for (int64_t i = 0; i < x.count; i++)
            if (mask.bytes[i])
                array_set(&x, i, padding);
    }
    generate_specials(gen, &x, ANY_SPECIAL);
    return x;
}

/* Sets `strides`, which must be zeroed, for the set of `irregularities`. */
static void generate_strides(struct generator *gen, const struct shape *shape, int irregularities,
                             int64_t *strides)
{
    int order[XG_MAX_RANK];
    if (gen->style == SHARED_ORDER)
        memcpy(order, gen->order, sizeof order);
    else
        shuffle_axes(gen->random, order);
    int64_t stride = irregularities & 1 << STEPPED ? 2 : 1;
    int padded = irregularities & 1 << PADDED ? (int)random_below(gen->random, shape->rank + 1) : -1;
    for (int i = 0; i < XG_MAX_RANK; i++) {
        int axis = shape->rank - 1 - (irregularities & 1 << PERMUTED ? order[i] : i);
        if (axis < 0)
            continue;
        if (irregularities & 1 << REPEATED && random_chance(gen->random, 0.6))
            continue;
        strides[axis] = irregularities & 1 << FLIPPED && random_chance(gen->random, 0.5) ? -stride : stride;
        stride *= (shape->extents[axis] > 0 ? shape->extents[axis] : 1) + (axis == padded);
    }
}

static struct layout generate_layout(struct generator *gen, int index, const struct array *array)
{
    int irregularities = gen->style == SHARED_ORDER ? 1 << PERMUTED : 0;
    if (gen->style == ONE_IRREGULAR && index == gen->irregular_operand)
        irregularities = 1 << gen->irregularity;
    for (int irregularity = 0; irregularity < IRREGULARITIES && gen->style == ALL_IRREGULAR; irregularity++)
        irregularities |= random_chance(gen->random, 0.25) << irregularity;
    if (gen->smooth || is_output(gen->test.signature, index))
        irregularities &= ~(1 << REPEATED);

    struct layout layout = {0};
    generate_strides(gen, &array->shape, irregularities, layout.strides);
    layout.on_host = gen->some_on_host && random_chance(gen->random, 0.5);
    layout.unguarded = random_chance(gen->random, 0.5);

    /* On the host a complex number is aligned as one of its parts, and on a device as a whole. */
    size_t unit = layout.on_host ? xg_dtype_size(xg_real_dtype(array->dtype)) : array->width;
    if (irregularities & 1 << MISALIGNED)
        layout.misalignment = (int)unit * (1 + (int)random_below(gen->random, 3));
    return layout;
}

const struct array *generate_input(struct generator *gen, int index, struct array array)
{
    struct operand *operand = &gen->test.operands[index];
    *operand = (struct operand){.array = array, .layout = generate_layout(gen, index, &array)};
    struct array distinct = array;
    for (int axis = 0; axis < array.shape.rank; axis++)
        if (operand->layout.strides[axis] == 0)
            distinct.shape.extents[axis] = 1;
    distinct.count = shape_count(&distinct.shape);
    if (distinct.count < array.count)
        operand->array = array_broadcast(gen->trial, &distinct, &array.shape);
    return &operand->array;
}

/* Returns an input that the output at `index` may overwrite, or NULL if there is none. */
static struct operand *in_place_input(struct generator *gen, int index)
{
    const xg_parameter *parameters = gen->test.signature->parameters;
    struct operand *input = NULL;
    for (int i = 0; i < index; i++)
        if (parameters[i].traits & parameters[index].traits & XG_IN_PLACE &&
            (!input || random_chance(gen->random, 0.5)))
            input = &gen->test.operands[i];
    return input;
}

void generate_output(struct generator *gen, int index, const struct shape *shape)
{
    struct operand *operands = gen->test.operands, *input = in_place_input(gen, index);
    xg_dtype dtype = operand_dtype(&gen->test, index);
    if (input && can_overwrite(input, dtype, shape) && random_chance(gen->random, 0.25)) {
        input->layout.unguarded = false;
        operands[index] = *input;
        operands[index].in_place_of = input;
        return;
    }
    operands[index] = (struct operand){.array = junk_array(gen->trial, dtype, shape)};
    operands[index].layout = generate_layout(gen, index, &operands[index].array);
}

void generate_gradient(struct generator *gen, int index, const struct shape *shape, bool accumulate)
{
    struct operand *operand = &gen->test.operands[index];
    generate_output(gen, index, shape);
    operand->accumulate = accumulate;
    if (accumulate && !operand->in_place_of)
        operand->array = generate_values(gen, operand->array.dtype, shape, 0);
}

void generate_list_count(struct generator *gen)
{
    static const size_t counts[] = {1, 2, 3, 7, 40, 300};
    size_t count = RANDOM_PICK(gen->random, counts),
           rows = gen->shape.rank ? (size_t)gen->shape.extents[0] : 1;
    gen->test.attributes.count = gen->shape.rank == 0 ? 1 : count < 2 * rows ? count : 2 * rows;
}
