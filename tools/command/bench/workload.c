#include "tools/command/bench/workload.h"

/* Values repeat with this period, a prime, so that filling a large tensor is one broadcast copy. */
enum { TILE = 65521 };

enum { RUN_LENGTH = 256 };

const char *optional_operand_name(int index)
{
    static const char *const names[OPTIONAL_OPERANDS] = {"x_grad", "value_grad", "out", "count"};
    return index < OPTIONAL_OPERANDS ? names[index] : NULL;
}

static void fill_pattern(struct random *random, const struct recipe *recipe, const struct array *mask)
{
    int rank = mask->shape.rank;
    int64_t columns = rank > 0 ? mask->shape.extents[rank - 1] : 1;
    int64_t rows = rank > 1 ? mask->shape.extents[rank - 2] : 1;
    if (recipe->pattern == RANDOM) {
        uint64_t bits = 0, threshold = (uint64_t)(recipe->density * 65536);
        for (int64_t i = 0; i < mask->count; i++) {
            bits = i % 4 ? bits >> 16 : random_bits(random);
            mask->bytes[i] = (bits & 0xffff) < threshold;
        }
    } else if (recipe->pattern == RUNS) {
        for (int64_t i = 0, length; i < mask->count; i += length) {
            length = 1 + random_below(random, 2 * (int64_t)RUN_LENGTH);
            length = length < mask->count - i ? length : mask->count - i;
            memset(mask->bytes + i, random_chance(random, recipe->density), length);
        }
    } else {
        double spread = fmin(recipe->density, 1 - recipe->density);
        for (int64_t row = 0; row < mask->count / columns; row++) {
            double share = recipe->density + spread * (2 * random_fraction(random) - 1);
            int64_t first =
                recipe->pattern == CAUSAL ? row % rows + 1 : llround((1 - share) * (double)columns);
            if (first < columns)
                memset(mask->bytes + row * columns + first, 1, columns - first);
        }
    }
}

/* A gapless tensor: in the recipe's order if it has the full shape, else row-major. */
static xg_tensor allocate(struct trial *trial, const struct recipe *recipe, xg_dtype dtype,
                          const struct shape *shape)
{
    xg_tensor tensor = trial_tensor(trial, trial->context, dtype, shape->rank, shape->extents);
    int64_t run = 1;
    for (int i = shape->rank - 1; i >= 0 && shape_equal(shape, &recipe->shape); i--) {
        tensor.strides[recipe->order[i]] = run;
        run *= shape->extents[recipe->order[i]];
    }
    return tensor;
}

static xg_tensor make_mask(struct trial *trial, const struct recipe *recipe, int64_t *selected)
{
    struct array mask = array_create(trial, XG_BOOL, &recipe->mask);
    fill_pattern(&trial->random, recipe, &mask);
    int64_t count = 0;
    for (int64_t i = 0; i < mask.count; i++)
        count += mask.bytes[i];
    *selected = count * (shape_count(&recipe->shape) / mask.count);
    xg_tensor source = array_view(&mask), tensor = allocate(trial, recipe, XG_BOOL, &recipe->mask);
    trial_check(trial, xg_copy(trial->context, &source, &tensor));
    return tensor;
}

static xg_tensor make_values(struct trial *trial, const struct recipe *recipe, xg_dtype dtype,
                             const struct shape *shape)
{
    xg_tensor tensor = allocate(trial, recipe, dtype, shape);
    int64_t count = shape_count(shape);
    struct array tile = array_create(trial, dtype, &(struct shape){1, {count < TILE ? count : TILE}});
    for (int64_t i = 0; i < tile.parts; i++)
        array_set(&tile, i, random_normal(&trial->random) * (is_float(dtype) ? 1 : 30));
    xg_tensor source = array_view(&tile), target = tensor;
    target.rank = 2;
    target.shape[0] = count / TILE;
    target.shape[1] = target.strides[0] = TILE;
    target.strides[1] = 1;
    if (count >= TILE)
        trial_check(trial, xg_copy(trial->context, &source, &target));
    target.offset += (uint64_t)(target.shape[0] * TILE) * tile.width;
    target.shape[0] = 1;
    target.shape[1] = source.shape[0] = count % TILE;
    trial_check(trial, xg_copy(trial->context, &source, &target));
    return tensor;
}

static xg_tensor make_x(struct trial *trial, const struct recipe *recipe, xg_dtype dtype,
                        const xg_tensor *mask)
{
    xg_tensor x = make_values(trial, recipe, dtype, &recipe->shape);
    xg_tensor fill = xg_host_tensor(&recipe->fill, XG_FLOAT64, 0, NULL);
    if (recipe->filled)
        trial_check(trial, xg_masked_fill(trial->context, &x, mask, &fill, &x));
    return x;
}

static bool is_left_out(const struct recipe *recipe, const char *name)
{
    for (int i = 0; i < OPTIONAL_OPERANDS; i++)
        if (recipe->without & ONLY(i) && strcmp(name, optional_operand_name(i)) == 0)
            return true;
    return false;
}

static int64_t distinct_bytes(const xg_tensor *tensor)
{
    int64_t bytes = (int64_t)xg_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= tensor->strides[axis] ? tensor->shape[axis] : tensor->shape[axis] > 0;
    return bytes;
}

/* What the operands of an op and its gradient have in common. */
struct makings {
    const struct recipe *recipe;
    const struct op_entry *forward;
    xg_dtype dtype;
    xg_tensor mask, x;
    struct shape out;
};

static xg_tensor make_input(struct trial *trial, struct makings *makings, const char *name)
{
    const struct recipe *recipe = makings->recipe;
    if (strcmp(name, "mask") == 0)
        return makings->mask;
    if (strcmp(name, "value") == 0)
        return make_values(trial, recipe, makings->dtype, &recipe->value);
    if (strcmp(name, "out_grad") == 0) {
        xg_tensor out_grad = make_values(trial, recipe, makings->dtype,
                                         recipe->repeated_out_grad ? &recipe->out_grad : &makings->out);
        return xg_tensor_broadcast(&out_grad, makings->out.rank, makings->out.extents);
    }
    if (!makings->x.dtype)
        makings->x = make_x(trial, recipe, makings->dtype, &makings->mask);
    if (strcmp(name, "out") != 0)
        return makings->x;
    xg_tensor out = allocate(trial, recipe, makings->dtype, &makings->out);
    trial_check(trial, makings->forward->call(trial->context, (const xg_tensor *[]){&makings->x, &out},
                                              recipe->attributes));
    return out;
}

static xg_tensor make_output(struct trial *trial, const struct makings *makings, const char *name)
{
    const struct recipe *recipe = makings->recipe;
    if (strcmp(name, "count") == 0)
        return allocate(trial, recipe, XG_INT64, &(struct shape){0});
    if (!strstr(name, "_grad"))
        return allocate(trial, recipe, makings->dtype, &makings->out);
    const struct shape *shape = strcmp(name, "value_grad") == 0 ? &recipe->value : &recipe->shape;
    xg_tensor gradient =
        (recipe->accumulate ? make_values : allocate)(trial, recipe, makings->dtype, shape);
    gradient.flags = recipe->accumulate ? XG_TENSOR_ACCUMULATE : 0;
    return gradient;
}

void workload_prepare(struct trial *trial, const struct recipe *recipe, xg_op op, xg_dtype dtype,
                      struct workload *workload)
{
    const struct op_entry *entry = op_entry(op), *forward = entry->forward ? entry->forward : entry;
    struct makings makings = {.recipe = recipe, .forward = forward, .dtype = dtype, .out = recipe->shape};
    int64_t selected = 0;
    if (recipe->filled || operand_named(entry, "mask") >= 0)
        makings.mask = make_mask(trial, recipe, &selected);
    if (forward->op == XG_OP_MASKED_SELECT)
        makings.out = (struct shape){1, {selected}};
    if (forward->op == XG_OP_P_NORM)
        makings.out = shape_reduce(&recipe->shape, recipe->attributes.axis, false);

    *workload = (struct workload){.entry = entry, .attributes = recipe->attributes};
    for (int i = 0; i < operand_count(entry); i++) {
        if (is_left_out(recipe, entry->names[i]))
            continue;
        xg_tensor *view = &workload->views[i];
        *view = i < entry->inputs ? make_input(trial, &makings, entry->names[i])
                                  : make_output(trial, &makings, entry->names[i]);
        workload->tensors[i] = view;
        workload->bytes += distinct_bytes(view) * (view->flags & XG_TENSOR_ACCUMULATE ? 2 : 1);
    }

    /* Selecting whole rows needs none of the other rows, and counting needs no x at all. */
    if (op == XG_OP_MASKED_SELECT) {
        bool by_row = recipe->mask.rank == 0 || recipe->mask.extents[recipe->mask.rank - 1] == 1;
        int64_t count = shape_count(&recipe->shape), needed = by_row ? selected : count;
        workload->bytes -=
            (count - (is_left_out(recipe, "out") ? 0 : needed)) * (int64_t)xg_dtype_size(dtype);
    }
}
