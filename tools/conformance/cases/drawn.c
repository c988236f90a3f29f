/* Random problems of every op and dtype, held against the oracle. */
#include "tools/conformance/draw.h"
#include "tools/conformance/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The second run is at other addresses and, on the cpu, with another number of threads. */
static void check_same_bits(struct trial *trial, struct problem *problem, const struct array *first)
{
    trial_note(trial, "right the first time, then run again one element further on%s\n",
               trial->on_cpu ? ", with another number of threads" : "");
    for (int i = 0; i < MAX_OPERANDS; i++)
        problem->operands[i].layout.skew += (int)problem->operands[i].array.width;
    struct array second[MAX_OPERANDS];
    problem_run(trial, trial->on_cpu ? trial->cpu : trial->context, problem, second);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        char name[64];
        if (!first[i].dtype)
            continue;
        (void)snprintf(name, sizeof name, "on a second run, %s", problem->entry->names[i]);
        answer_check(trial, name, &second[i], &(struct answer){.moved = first[i]}, 1);
    }
}

static void finish(struct draw *draw, double chance_of_repeat)
{
    struct array results[MAX_OPERANDS];
    struct answer answers[MAX_OPERANDS];
    draw->problem.entry->draw(draw);
    problem_check(draw->trial, &draw->problem, results, answers);
    if (random_chance(draw->random, chance_of_repeat))
        check_same_bits(draw->trial, &draw->problem, results);
}

static void run_small(struct trial *trial, const struct test_case *test)
{
    static const int ranks[] = {1, 1, 2, 2, 2, 3, 3, 4, 5};
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, test->turn);
    draw_small_shape(&draw, RANDOM_PICK(draw.random, ranks), 600);
    finish(&draw, 0.25);
}

/* Rows are long enough for a vector path, which one operand's layout must then turn away. */
static void run_layout(struct trial *trial, const struct test_case *test)
{
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, random_bits(&trial->random));
    draw_shape_along(&draw, 16 * (1 + random_below(draw.random, 5)) + random_chance(draw.random, 0.3));
    draw_oddness(&draw, test->turn);
    draw.style = ONE_ODD;
    draw.mixed_places = false;
    finish(&draw, 0);
}

static void run_rank(struct trial *trial, const struct test_case *test)
{
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, test->turn);
    draw_small_shape(&draw, (int)test->number, 2048);
    finish(&draw, 0);
}

static void run_length(struct trial *trial, const struct test_case *test)
{
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, random_bits(&trial->random));
    draw_shape_along(&draw, test->number);
    finish(&draw, 0.5);
}

/* The masks of real models, over rows that are no multiple of any vector. */
static const struct shape model_shape = {4, {3, 3, 47, 47}};
static const struct model_mask {
    const char *label;
    struct shape shape;
} model_masks[] = {
    {"causal", {2, {47, 47}}}, {"padding", {4, {3, 1, 1, 47}}}, {"rows", {4, {3, 3, 47, 1}}}};

static void run_model(struct trial *trial, const struct test_case *test)
{
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, (uint64_t)test->number);
    draw.shape = model_shape;
    draw.mask = test->data;
    draw.style = ROW_MAJOR;
    finish(&draw, 0.25);
}

/* A device is likely to have a path of its own for each of these, and chance seldom draws them. */
static const struct named_shape {
    const char *label;
    struct shape shape;
    int axis;
    struct shape mask;
} slice_shapes[] =
    {
        {"short-rows", {2, {1100, 10}}, .axis = 1},   {"odd-rows", {2, {41, 197}}, .axis = 1},
        {"held-rows", {2, {2, 16384}}, .axis = 1},    {"long-rows", {2, {5, 33001}}, .axis = 1},
        {"one-row", {1, {70001}}, .axis = 0},         {"channels", {3, {2, 21, 300}}, .axis = 1},
        {"long-columns", {2, {1601, 70}}, .axis = 0}, {"few-columns", {2, {9001, 3}}, .axis = 0},
},
  selection_shapes[] = {
      {"short-rows", {2, {9001, 33}}, .mask = {2, {9001, 1}}},
      {"whole-rows", {2, {70, 256}}, .mask = {2, {70, 1}}},
      {"long-rows", {2, {5, 9001}}, .mask = {2, {5, 1}}},
};

static void run_shape(struct trial *trial, const struct test_case *test)
{
    const struct named_shape *named = test->data;
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, test->turn);
    draw.shape = named->shape;
    draw.axis = named->axis;
    draw.mask = named->mask.rank ? &named->mask : NULL;
    draw.style = test->number % 4 == 3 ? ONE_ODD : ROW_MAJOR;
    finish(&draw, 0.5);
}

static void plan_shapes(struct plan *plan, struct test_case test, const struct named_shape *shapes,
                        int count)
{
    bool is_common = test.dtype == XG_FLOAT32 || test.dtype == XG_BFLOAT16;
    test.run = run_shape;
    for (int i = 0; i < count; i++) {
        test.data = &shapes[i];
        plan_add_series(plan, test, shapes[i].label,
                        (int[]){0, is_common ? 4 : test.dtype == XG_FLOAT64, 16});
    }
}

struct size_class {
    const char *label;
    int64_t elements;
    int counts[THOROUGH + 1];
};

static const struct size_class size_classes[] = {
    {"medium", 6000, {1, 12, 100}},
    {"large", 200000, {0, 2, 20}},
    {"huge", 3000000, {0, 0, 1}},
};

static void run_sized(struct trial *trial, const struct test_case *test)
{
    const struct size_class *size = test->data;
    struct draw draw;
    draw_begin(&draw, trial, test->group, test->dtype, test->turn);
    draw_large_shape(&draw, size->elements);
    finish(&draw, size == size_classes ? 0.5 : 1);
}

/* Every length up to 8, then those at and beside each power of two. Of the long ones, a standard run takes
 * in each dtype a part, which the other dtypes make up. */
static void plan_lengths(struct plan *plan, struct test_case test)
{
    test.run = run_length;
    for (int i = 0; i < 9 + 3 * 17; i++) {
        test.number = i < 9 ? i : (INT64_C(16) << (i - 9) / 3) + i % 3 - 1;
        enum effort least = STANDARD;
        if (test.number < 2000 && (i + test.dtype) % 12 == 0)
            least = QUICK;
        if (test.number > 140000 || (test.number > 5000 && (i + test.dtype) % 4 != 0))
            least = THOROUGH;
        plan_add(plan, least, test, "length-%" PRId64, test.number);
    }
}

static void plan_cell(struct plan *plan, const struct op_entry *entry, xg_dtype dtype)
{
    /* A quick run spends its cases on float32, and on conversions, which each have code of their own. */
    int few = entry->op == XG_OP_COPY || dtype == XG_FLOAT32 ? entry->variants : 0;
    struct test_case test = {.group = entry->op, .dtype = dtype, .run = run_small};
    plan_add_series(plan, test, "small", (int[]){few > 5 ? few : 5, 96, 1000});

    int pairs = operand_count(entry) * QUIRKS;
    test.run = run_layout;
    plan_add_series(plan, test, "layout", (int[]){dtype == XG_FLOAT32 ? pairs : 1, 3 * pairs, 20 * pairs});

    test.run = run_rank;
    for (test.number = 0; test.number <= XG_MAX_RANK; test.number++)
        plan_add(plan, test.number == XG_MAX_RANK - (dtype + entry->op) % 4 * 4 ? QUICK : STANDARD, test,
                 "rank-%" PRId64, test.number);
    plan_lengths(plan, test);

    test.run = run_model;
    bool has_mask = entry->op >= XG_OP_MASKED_FILL && entry->op <= XG_OP_MASKED_SELECT_GRAD;
    for (int i = 0; has_mask && i < COUNT_OF(model_masks); i++) {
        test.data = &model_masks[i].shape;
        plan_add_series(plan, test, model_masks[i].label, (int[]){dtype == XG_FLOAT32 ? 2 : 0, 3, 24});
    }

    if (entry->op == XG_OP_MASKED_SELECT || entry->op == XG_OP_MASKED_SELECT_GRAD)
        plan_shapes(plan, test, selection_shapes, COUNT_OF(selection_shapes));
    else if (strstr(entry->attributes, "axis"))
        plan_shapes(plan, test, slice_shapes, COUNT_OF(slice_shapes));

    test.run = run_sized;
    for (int i = 0; i < COUNT_OF(size_classes); i++) {
        test.data = &size_classes[i];
        plan_add_series(plan, test, size_classes[i].label, size_classes[i].counts);
    }
}

void plan_drawn_cases(struct plan *plan)
{
    for (xg_op op = 1; op_entry(op); op++)
        for (xg_dtype dtype = 1; dtype <= LAST_DTYPE; dtype++)
            if (op_entry(op)->dtypes & ONLY(dtype))
                plan_cell(plan, op_entry(op), dtype);
}
