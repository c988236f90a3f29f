/* Generates random cases of every op and dtype, and checks them against the op's oracle. */
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"

#include <inttypes.h>
#include <stdio.h>

/* Runs `test` again at other addresses and, on the cpu, with another number of threads. The results must
 * have the same bits as `first`. */
static void check_same_bits(struct trial *trial, struct test_case *test, const struct array *first)
{
    trial_note(trial, "right the first time, then run again one element further on%s\n",
               trial->on_cpu ? ", with another number of threads" : "");
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        test->operands[i].layout.misalignment += (int)test->operands[i].array.width;
    struct array second[XG_MAX_OPERANDS];
    case_run(trial, trial->on_cpu ? trial->cpu : trial->context, test, second);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        char name[64];
        if (!first[i].dtype)
            continue;
        (void)snprintf(name, sizeof name, "on a second run, %s", operand_name(test, i));
        expected_check(trial, name, &second[i], &(struct expected){.bits = first[i]}, 1);
    }
}

static void generate_and_check(struct generator *gen, double chance_of_repeat)
{
    struct array results[XG_MAX_OPERANDS];
    struct expected expected[XG_MAX_OPERANDS];
    oracle_of(gen->test.signature->op)->generate(gen);
    case_check(gen->trial, &gen->test, results, expected);
    if (random_chance(gen->random, chance_of_repeat))
        check_same_bits(gen->trial, &gen->test, results);
}

static void run_small(struct trial *trial, const struct planned_case *planned)
{
    static const int ranks[] = {1, 1, 2, 2, 2, 3, 3, 4, 5};
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, planned->variant);
    generate_small_shape(&gen, RANDOM_PICK(gen.random, ranks), 600);
    generate_and_check(&gen, 0.25);
}

/* The slices are long enough for a vectorized path, and one operand has a layout that such a path may not
 * be able to take. */
static void run_layout(struct trial *trial, const struct planned_case *planned)
{
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, random_bits(&trial->random));
    generate_shape_along(&gen, 16 * (1 + random_below(gen.random, 5)) + random_chance(gen.random, 0.3));
    choose_irregularity(&gen, planned->variant);
    gen.style = ONE_IRREGULAR;
    gen.some_on_host = false;
    generate_and_check(&gen, 0);
}

static void run_rank(struct trial *trial, const struct planned_case *planned)
{
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, planned->variant);
    generate_small_shape(&gen, (int)planned->number, 2048);
    generate_and_check(&gen, 0);
}

static void run_length(struct trial *trial, const struct planned_case *planned)
{
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, random_bits(&trial->random));
    generate_shape_along(&gen, planned->number);
    generate_and_check(&gen, 0.5);
}

/* These are the masks of attention in real models. The row length is not a multiple of any vector's. */
static const struct shape model_shape = {4, {3, 3, 47, 47}};
static const struct model_mask {
    const char *label;
    struct shape shape;
} model_masks[] = {
    {"causal", {2, {47, 47}}}, {"padding", {4, {3, 1, 1, 47}}}, {"rows", {4, {3, 3, 47, 1}}}};

static void run_model(struct trial *trial, const struct planned_case *planned)
{
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, (uint64_t)planned->number);
    gen.shape = model_shape;
    gen.axis = -1;
    gen.mask = planned->data;
    gen.style = ROW_MAJOR;
    generate_and_check(&gen, 0.25);
}

struct named_shape {
    const char *label;
    struct shape shape;
    int axis;
    struct shape mask;
};

/* A backend is likely to have a special path for each shape below, and random shapes seldom reach them. */
static const struct named_shape slice_shapes[] = {
    {"short-rows", {2, {1100, 10}}, .axis = 1},   {"odd-rows", {2, {41, 197}}, .axis = 1},
    {"held-rows", {2, {2, 16384}}, .axis = 1},    {"long-rows", {2, {5, 33001}}, .axis = 1},
    {"one-row", {1, {70001}}, .axis = 0},         {"channels", {3, {2, 21, 300}}, .axis = 1},
    {"long-columns", {2, {1601, 70}}, .axis = 0}, {"few-columns", {2, {9001, 3}}, .axis = 0},
};

static const struct named_shape selection_shapes[] = {
    {"short-rows", {2, {9001, 33}}, .mask = {2, {9001, 1}}},
    {"whole-rows", {2, {70, 256}}, .mask = {2, {70, 1}}},
    {"long-rows", {2, {5, 9001}}, .mask = {2, {5, 1}}},
};

static void run_shape(struct trial *trial, const struct planned_case *planned)
{
    const struct named_shape *named = planned->data;
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, planned->variant);
    gen.shape = named->shape;
    gen.axis = named->axis;
    gen.mask = named->mask.rank ? &named->mask : NULL;
    gen.style = planned->number % 4 == 3 ? ONE_IRREGULAR : ROW_MAJOR;
    generate_and_check(&gen, 0.5);
}

static void plan_shapes(struct plan *plan, struct planned_case planned, const struct named_shape *shapes,
                        int count)
{
    bool is_common = planned.dtype == XG_FLOAT32 || planned.dtype == XG_BFLOAT16;
    planned.run = run_shape;
    for (int i = 0; i < count; i++) {
        planned.data = &shapes[i];
        plan_add_series(plan, planned, shapes[i].label,
                        (int[]){0, is_common ? 4 : planned.dtype == XG_FLOAT64, 16});
    }
}

struct size_class {
    const char *label;
    int64_t elements;
    int counts[THOROUGH + 1];
    double chance_of_repeat;
};

static const struct size_class size_classes[] = {
    {"medium", 6000, {1, 12, 100}, 0.5},
    {"large", 200000, {0, 2, 20}, 1},
    {"huge", 3000000, {0, 0, 1}, 1},
};

static void run_sized(struct trial *trial, const struct planned_case *planned)
{
    const struct size_class *size = planned->data;
    struct generator gen;
    generator_begin(&gen, trial, planned->group, planned->dtype, planned->variant);
    generate_large_shape(&gen, size->elements);
    generate_and_check(&gen, size->chance_of_repeat);
}

/* Plans every length up to 8, and those at and next to each power of two from 16 to 2^20. To save time, a
 * standard run gives each dtype a different quarter of the long ones. */
static void plan_lengths(struct plan *plan, struct planned_case planned)
{
    planned.run = run_length;
    for (int i = 0; i < 9 + 3 * 17; i++) {
        planned.number = i < 9 ? i : (INT64_C(16) << (i - 9) / 3) + i % 3 - 1;
        enum effort min_effort = STANDARD;
        if (planned.number < 2000 && (i + planned.dtype) % 12 == 0)
            min_effort = QUICK;
        if (planned.number > 140000 || (planned.number > 5000 && (i + planned.dtype) % 4 != 0))
            min_effort = THOROUGH;
        plan_add(plan, min_effort, planned, "length-%" PRId64, planned.number);
    }
}

static void plan_cell(struct plan *plan, xg_op op, xg_dtype dtype)
{
    const xg_signature *signature = xg_signature_of(op);
    const struct oracle *oracle = oracle_of(op);

    /* A quick run covers every variant only in float32, and for copy, where each conversion has its own
     * code. */
    int quick = op == XG_OP_COPY || dtype == XG_FLOAT32 ? oracle->variants : 0;
    struct planned_case planned = {.group = op, .dtype = dtype, .run = run_small};
    plan_add_series(plan, planned, "small", (int[]){quick > 5 ? quick : 5, 96, 1000});

    int pairs = xg_operand_count(signature) * IRREGULARITIES;
    planned.run = run_layout;
    plan_add_series(plan, planned, "layout",
                    (int[]){dtype == XG_FLOAT32 ? pairs : 1, 3 * pairs, 20 * pairs});

    /* A quick run takes one rank of 0, 4, 8 and 12, which varies with the op and the dtype. */
    planned.run = run_rank;
    for (planned.number = 0; planned.number <= XG_MAX_RANK; planned.number++)
        plan_add(plan, planned.number == XG_MAX_RANK - (dtype + op) % 4 * 4 ? QUICK : STANDARD, planned,
                 "rank-%" PRId64, planned.number);
    plan_lengths(plan, planned);

    planned.run = run_model;
    bool has_mask = operand_named(signature, "mask") >= 0;
    for (int i = 0; has_mask && i < COUNT_OF(model_masks); i++) {
        planned.data = &model_masks[i].shape;
        plan_add_series(plan, planned, model_masks[i].label, (int[]){dtype == XG_FLOAT32 ? 2 : 0, 3, 24});
    }

    if (selects_elements(op))
        plan_shapes(plan, planned, selection_shapes, COUNT_OF(selection_shapes));
    else if (signature->takes.axis)
        plan_shapes(plan, planned, slice_shapes, COUNT_OF(slice_shapes));

    planned.run = run_sized;
    for (int i = 0; i < COUNT_OF(size_classes); i++) {
        planned.data = &size_classes[i];
        plan_add_series(plan, planned, size_classes[i].label, size_classes[i].counts);
    }
}

void plan_generated_cases(struct plan *plan)
{
    for (xg_op op = 1; op < XG_OP_END; op++)
        for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
            if (xg_dtype_in(dtype, xg_signature_of(op)->dtypes))
                plan_cell(plan, op, dtype);
}
