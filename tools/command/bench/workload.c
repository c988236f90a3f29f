#include "tools/command/bench/workload.h"
#include "tools/conformance/oracle.h"

/* Values repeat with this period, so that a broadcast copy can fill a large tensor. It is a prime so that
 * it does not line up with the rows. */
enum { PERIOD = 65521 };

enum { MEAN_RUN_LENGTH = 256 };

const char *optional_operand_name(int index)
{
    const char *names[XG_OP_END * XG_MAX_OPERANDS];
    int count = 0;
    for (xg_op op = 1; op < XG_OP_END; op++) {
        for (int i = 0; i < XG_MAX_OPERANDS; i++) {
            const xg_parameter *parameter = &xg_signature_of(op)->parameters[i];
            bool is_new = parameter->traits & XG_OPTIONAL;
            for (int known = 0; is_new && known < count; known++)
                is_new = strcmp(names[known], parameter->name) != 0;
            if (is_new)
                names[count++] = parameter->name;
        }
    }
    return index < count ? names[index] : NULL;
}

static void fill_pattern(struct random *random, const struct workload_options *options,
                         const struct array *mask)
{
    int rank = mask->shape.rank;
    int64_t columns = rank > 0 ? mask->shape.extents[rank - 1] : 1;
    int64_t rows = rank > 1 ? mask->shape.extents[rank - 2] : 1;
    if (options->pattern == PATTERN_RANDOM) {
        uint64_t bits = 0, threshold = (uint64_t)(options->density * 65536);
        for (int64_t i = 0; i < mask->count; i++) {
            bits = i % 4 ? bits >> 16 : random_bits(random);
            mask->bytes[i] = (bits & 0xffff) < threshold;
        }
    } else if (options->pattern == PATTERN_RUNS) {
        for (int64_t i = 0, length; i < mask->count; i += length) {
            length = 1 + random_below(random, 2 * (int64_t)MEAN_RUN_LENGTH);
            length = length < mask->count - i ? length : mask->count - i;
            memset(mask->bytes + i, random_chance(random, options->density), length);
        }
    } else {
        double spread = fmin(options->density, 1 - options->density);
        for (int64_t row = 0; row < mask->count / columns; row++) {
            double fraction = options->density + spread * (2 * random_fraction(random) - 1);
            int64_t first = options->pattern == PATTERN_CAUSAL ? row % rows + 1
                                                               : llround((1 - fraction) * (double)columns);
            if (first < columns)
                memset(mask->bytes + row * columns + first, 1, columns - first);
        }
    }
}

/* Allocates a dense tensor. Its axes lie in options->order if it has the full shape, and are otherwise
 * row-major. */
static xg_tensor allocate(struct trial *trial, const struct workload_options *options, xg_dtype dtype,
                          const struct shape *shape)
{
    xg_tensor tensor = trial_tensor(trial, trial->context, dtype, shape->rank, shape->extents);
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0 && shape_equal(shape, &options->shape); i--) {
        tensor.strides[options->order[i]] = stride;
        stride *= shape->extents[options->order[i]];
    }
    return tensor;
}

/* Returns the mask, and sets *selected to the number of elements of the full shape that it selects. */
static xg_tensor make_mask(struct trial *trial, const struct workload_options *options, int64_t *selected)
{
    struct array mask = array_create(trial, XG_BOOL, &options->mask);
    fill_pattern(&trial->random, options, &mask);
    int64_t count = 0;
    for (int64_t i = 0; i < mask.count; i++)
        count += mask.bytes[i];
    *selected = count * (shape_count(&options->shape) / mask.count);
    xg_tensor source = array_view(&mask), tensor = allocate(trial, options, XG_BOOL, &options->mask);
    trial_check(trial, xg_copy(trial->context, &source, &tensor));
    return tensor;
}

static xg_tensor make_values(struct trial *trial, const struct workload_options *options, xg_dtype dtype,
                             const struct shape *shape)
{
    xg_tensor tensor = allocate(trial, options, dtype, shape);
    int64_t count = shape_count(shape);
    struct array period = array_create(trial, dtype, &(struct shape){1, {count < PERIOD ? count : PERIOD}});
    for (int64_t i = 0; i < period.parts; i++)
        array_set(&period, i, random_normal(&trial->random) * (has_float_parts(dtype) ? 1 : 30));
    /* The first copy fills the whole periods, as rows of a matrix, and the second fills the rest. */
    xg_tensor source = array_view(&period), target = tensor;
    target.rank = 2;
    target.shape[0] = count / PERIOD;
    target.shape[1] = target.strides[0] = PERIOD;
    target.strides[1] = 1;
    if (count >= PERIOD)
        trial_check(trial, xg_copy(trial->context, &source, &target));
    target.offset += (uint64_t)(target.shape[0] * PERIOD) * period.width;
    target.shape[0] = 1;
    target.shape[1] = source.shape[0] = count % PERIOD;
    trial_check(trial, xg_copy(trial->context, &source, &target));
    return tensor;
}

static xg_tensor make_x(struct trial *trial, const struct workload_options *options, xg_dtype dtype,
                        const xg_tensor *mask)
{
    xg_tensor x = make_values(trial, options, dtype, &options->shape);
    xg_tensor fill = xg_host_tensor(&options->fill, XG_FLOAT64, 0, NULL);
    if (options->filled)
        trial_check(trial, xg_masked_fill(trial->context, &x, mask, &fill, &x));
    return x;
}

static bool is_left_out(const struct workload_options *options, const char *name)
{
    for (int i = 0; optional_operand_name(i); i++)
        if (options->without & BIT(i) && strcmp(name, optional_operand_name(i)) == 0)
            return true;
    return false;
}

/* Returns the size of a tensor's elements, counting those that a zero stride repeats only once. */
static int64_t distinct_bytes(const xg_tensor *tensor)
{
    int64_t bytes = (int64_t)xg_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= tensor->strides[axis] ? tensor->shape[axis] : tensor->shape[axis] > 0;
    return bytes;
}

/* This holds what the operands of one call are made from. */
struct builder {
    struct trial *trial;
    const struct workload_options *options;
    xg_dtype dtype;
    xg_attributes attributes;
    xg_tensor mask, x; /* The dtype is 0 until they are made. */
    struct shape shapes[SHAPE_SCALAR + 1];
};

static xg_tensor make_out_grad(const struct builder *builder, xg_dtype dtype, const struct shape *out)
{
    const struct shape *shape = builder->options->broadcast_out_grad ? &builder->options->out_grad : out;
    if (!shape_broadcasts_to(shape, out))
        trial_fail(builder->trial,
                   "--out-grad %s does not broadcast to %s, the shape of this op's out_grad",
                   list_text(shape->rank, shape->extents).text, list_text(out->rank, out->extents).text);
    xg_tensor out_grad = make_values(builder->trial, builder->options, dtype, shape);
    return xg_tensor_broadcast(&out_grad, out->rank, out->extents);
}

static xg_tensor make_labels(const struct builder *builder, const struct shape *shape)
{
    struct trial *trial = builder->trial;
    struct array labels = array_create(trial, XG_INT64, shape);
    int64_t classes = shape_slices(&builder->options->shape, builder->attributes.axis).length;
    for (int64_t i = 0; i < labels.count; i++)
        array_set(&labels, i, (extended)random_below(&trial->random, classes));
    xg_tensor source = array_view(&labels), tensor = allocate(trial, builder->options, XG_INT64, shape);
    trial_check(trial, xg_copy(trial->context, &source, &tensor));
    return tensor;
}

/* Returns a norm that is above the limit, so that there is something to clip. */
static xg_tensor make_norm(const struct builder *builder, xg_dtype dtype)
{
    xg_tensor source = xg_host_tensor(&(double){2 * builder->attributes.limit}, XG_FLOAT64, 0, NULL);
    xg_tensor norm = allocate(builder->trial, builder->options, dtype, &builder->shapes[SHAPE_SCALAR]);
    trial_check(builder->trial, xg_copy(builder->trial->context, &source, &norm));
    return norm;
}

/* Makes operand `index` of `op`. An output is left unwritten, unless it accumulates. */
static xg_tensor make_operand(struct builder *builder, xg_op op, int index)
{
    struct trial *trial = builder->trial;
    const struct workload_options *options = builder->options;
    const xg_parameter *parameter = &xg_signature_of(op)->parameters[index];
    const char *name = parameter->name;
    bool wide = options->wide && xg_is_narrow_float(builder->dtype) &&
                parameter->traits & (XG_WIDE | XG_WIDE_ALONE);
    xg_dtype dtype = parameter->dtype ? parameter->dtype : wide ? XG_FLOAT32 : builder->dtype;
    const struct shape *shape = &builder->shapes[oracle_of(op)->shapes[index]];
    if (strcmp(name, "value") == 0 || strcmp(name, "value_grad") == 0)
        shape = &options->value;

    if (parameter->traits & XG_GRADIENT && options->accumulate) {
        xg_tensor gradient = make_values(trial, options, dtype, shape);
        gradient.flags = XG_TENSOR_ACCUMULATE;
        return gradient;
    }
    if (parameter->traits & XG_OUTPUT)
        return allocate(trial, options, dtype, shape);
    if (parameter->dtype == XG_BOOL)
        return builder->mask;
    if (parameter->traits & XG_LABELS)
        return make_labels(builder, shape);
    if (strcmp(name, "norm") == 0)
        return make_norm(builder, dtype);
    if (strcmp(name, "out_grad") == 0)
        return make_out_grad(builder, dtype, shape);
    if (strcmp(name, "x") != 0)
        return make_values(trial, options, dtype, shape);
    if (!builder->x.dtype)
        builder->x = make_x(trial, options, dtype, &builder->mask);
    return builder->x;
}

/* Runs `forward`, for a gradient that takes its `out` as an input. */
static xg_tensor make_forward_out(struct builder *builder, xg_op forward)
{
    const xg_signature *signature = xg_signature_of(forward);
    xg_tensor views[XG_MAX_OPERANDS];
    const xg_tensor *tensors[XG_MAX_OPERANDS] = {0};
    for (int i = 0; i < xg_operand_count(signature); i++) {
        views[i] = make_operand(builder, forward, i);
        tensors[i] = &views[i];
    }
    trial_check(builder->trial, xg_call_op(builder->trial->context, forward, tensors, builder->attributes));
    return views[xg_first_output(signature)];
}

/* Returns the options' attributes with the flags that suit the op, and no more tensors in a list than the
 * shape has rows. */
static xg_attributes attributes_for(struct trial *trial, const xg_signature *signature,
                                    const struct workload_options *options)
{
    xg_attributes attributes = options->attributes;
    int rank = options->shape.rank;
    if (signature->takes.softmax_options && options->causal &&
        (rank < 2 || (attributes.axis != -1 && attributes.axis != rank - 1)))
        trial_fail(trial, "--causal needs a --shape of two or more axes, and the last as --axis");
    if (signature->takes.softmax_options)
        attributes.flags = options->causal ? XG_SOFTMAX_CAUSAL : 0;
    if (signature->takes.loss_options)
        attributes.flags = XG_LOSS_MEAN | XG_LOSS_IGNORE;
    size_t rows = options->shape.rank ? (size_t)options->shape.extents[0] : 1;
    attributes.count = attributes.count < rows ? attributes.count : rows;
    return attributes;
}

void workload_prepare(struct trial *trial, const struct workload_options *options, xg_op op, xg_dtype dtype,
                      struct workload *workload)
{
    const xg_signature *signature = xg_signature_of(op);
    xg_op forward = forward_of(op) ? forward_of(op) : op;
    struct builder builder = {trial, options, dtype,
                              .attributes = attributes_for(trial, signature, options)};
    int64_t selected = 0;
    if (options->filled || operand_named(xg_signature_of(forward), "mask") >= 0)
        builder.mask = make_mask(trial, options, &selected);
    builder.shapes[SHAPE_FULL] = options->shape;
    builder.shapes[SHAPE_REDUCED] = shape_reduce(&options->shape, options->attributes.axis, false);
    builder.shapes[SHAPE_COMPRESSED] = (struct shape){1, {selected}};

    *workload = (struct workload){.op = op, .attributes = builder.attributes};
    for (int i = 0; i < xg_operand_count(signature); i++) {
        const xg_parameter *parameter = &signature->parameters[i];
        if (is_left_out(options, parameter->name)) {
            if (!(parameter->traits & XG_OPTIONAL))
                trial_fail(trial, "--without names %s, which this op needs", parameter->name);
            continue;
        }
        xg_tensor *view = &workload->views[i];
        bool is_result = !is_output(signature, i) && strcmp(parameter->name, "out") == 0;
        *view = is_result ? make_forward_out(&builder, forward) : make_operand(&builder, op, i);
        workload->tensors[i] =
            cut_into_list(trial, view, parameter->traits & XG_LIST ? builder.attributes.count : 1);
        workload->bytes += distinct_bytes(view) * (view->flags & XG_TENSOR_ACCUMULATE ? 2 : 1);
    }

    /* A mask of whole rows lets masked_select skip the other rows of x. A call that only counts reads no x.
     */
    if (op == XG_OP_MASKED_SELECT) {
        bool by_row = options->mask.rank == 0 || options->mask.extents[options->mask.rank - 1] == 1;
        int64_t count = shape_count(&options->shape), needed = by_row ? selected : count;
        workload->bytes -=
            (count - (is_left_out(options, "out") ? 0 : needed)) * (int64_t)xg_dtype_size(dtype);
    }
}
