/* Operands that disagree on the inner axis, narrow ones, sparse masks and outputs that accumulate all take
 * paths of their own, most of which need more data than the conformance suite has. */
#include "backends/cpu/cpu.h"
#include "runtime/context/context.h"
#include "tests/unit/cpu_support.h"

#include <math.h>
#include <stdlib.h>

typedef struct operands {
    xg_tensor x, g, out;              /* of the whole shape */
    xg_tensor mask, sparse, row_mask; /* The last is broadcast along the last axis. */
    xg_tensor packed, scalar, row;    /* a compressed operand, and two sums */
    xg_tensor weights, norms, labels; /* one for each slice along the middle axis */
    xg_tensor count;
} operands;

enum { FIRST_SELECTION = 5, LAST_SELECTION = 12, EXACT_CALLS = 14, CALLS = 25 };

/* The first EXACT_CALLS only move and add small integers. Ops along an axis take the middle one. */
static xg_status run(xg_context *c, const operands *o, int which)
{
    xg_tensor added = o->out, added_row = o->row;
    added.flags = added_row.flags = XG_TENSOR_ACCUMULATE;
    xg_tensor few = xg_tensor_slice(&o->packed, 0, 0, o->packed.shape[0] / 10, 1),
              sparse_rows = o->row_mask;
    sparse_rows.data = o->sparse.data;
    switch (which) {
    case 0:
        return xg_copy(c, &o->x, &o->out);
    case 1:
        return xg_masked_fill(c, &o->x, &o->mask, &o->g, &o->out);
    case 2:
        return xg_masked_fill_grad(c, &o->row_mask, &o->g, &added, NULL);
    case 3:
        return xg_masked_fill_grad(c, &o->mask, &o->g, &o->out, &o->scalar);
    case 4:
        return xg_masked_fill_grad(c, &o->mask, &o->g, &added, &added_row);
    case 5:
        return xg_masked_select(c, &o->x, &o->mask, &o->packed, &o->count);
    case 6:
        return xg_masked_select(c, &o->x, &o->sparse, &o->packed, &o->count);
    case 7:
        return xg_masked_select(c, &o->x, &o->row_mask, &o->packed, &o->count);
    case 8:
        return xg_masked_select(c, &o->x, &o->sparse, &few, &o->count);
    case 9:
        return xg_masked_scatter(c, &o->x, &sparse_rows, &few, &o->out, &o->count);
    case 10:
        return xg_masked_select_grad(c, &o->mask, &o->packed, &added, &o->count);
    case 11:
        return xg_masked_scatter(c, &o->x, &o->mask, &o->packed, &o->out, &o->count);
    case 12:
        return xg_masked_scatter_grad(c, &o->row_mask, &o->g, &o->out, &o->packed, &o->count);
    case 13:
        return xg_scale_add(c, 2, &o->x, -1, &o->g, &o->out);
    case 14:
        return xg_softmax(c, &o->x, 1, &o->out);
    case 15:
        return xg_softmax_grad(c, &o->x, &o->g, 1, &added);
    case 16:
        return xg_log_softmax_grad(c, &o->x, &o->g, 1, &added);
    case 17:
        return xg_masked_softmax(c, &o->x, &o->mask, 0.5, 1, NULL, &o->out);
    case 18:
        return xg_masked_softmax_grad(c, &o->x, &o->g, 0.5, 1, NULL, &added);
    case 19:
        return xg_logcumsumexp_grad(c, &o->x, &o->g, 1, XG_SCAN_REVERSE, &added);
    case 20:
        return xg_p_norm(c, &o->x, 2, 1, &o->norms);
    case 21:
        return xg_p_norm_grad(c, &o->x, NULL, &o->weights, 2, 1, &o->out);
    case 22:
        return xg_p_norm_grad(c, &o->x, NULL, &o->weights, INFINITY, 1, &added);
    case 23:
        return xg_softmax_grad(c, &o->x, &o->g, 1, &o->out);
    default:
        return xg_cross_entropy_grad(c, &o->x, &o->labels, NULL, 1, NULL, NULL, &added);
    }
}

/* Each layout has the axis that is innermost in x, g, out and the masks. The others keep their order. */
static const int LAYOUTS[][4] = {{2, 2, 2, 2}, {1, 1, 2, 2}, {2, 0, 1, 1}, {2, 0, 2, 0}};

/* All the operands of a test are laid end to end in this memory, and the outputs come first. */
static char *memory;
static size_t used;

static xg_tensor place(xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_tensor tensor = xg_host_tensor(memory + used, dtype, rank, shape);
    used += (tensor.size + 15) / 16 * 16;
    return tensor;
}

static xg_tensor place_with_inner(xg_dtype dtype, const int64_t *n, int inner)
{
    xg_tensor tensor = place(dtype, 3, n);
    tensor.strides[inner] = 1;
    for (int64_t axis = 2, stride = n[inner]; axis >= 0; axis--)
        if (axis != inner)
            tensor.strides[axis] = stride, stride *= n[axis];
    return tensor;
}

/* Returns the bytes of the outputs. The compressed operand is too short for a dense mask, and too long for
 * a sparse one. */
static size_t place_operands(operands *o, xg_dtype dtype, const int64_t *n, const int *inner)
{
    used = 0;
    o->out = place_with_inner(dtype, n, inner[2]);
    o->packed = place(dtype, SHAPE(n[0] * n[1] * n[2] / 3));
    o->scalar = place(dtype, 0, NULL);
    o->row = place(dtype, SHAPE(n[2]));
    o->norms = place(dtype, SHAPE(n[0], n[2]));
    o->count = place(XG_INT64, 0, NULL);
    size_t outputs = used;
    o->x = place_with_inner(dtype, n, inner[0]);
    o->g = place_with_inner(dtype, n, inner[1]);
    o->mask = place_with_inner(XG_BOOL, n, inner[3]);
    o->sparse = place_with_inner(XG_BOOL, n, inner[3]);
    o->row_mask = place(XG_BOOL, SHAPE(n[0], n[1], 1));
    o->weights = place(dtype, SHAPE(n[0], n[2]));
    o->labels = place(XG_INT32, SHAPE(n[0], n[2]));
    return outputs;
}

enum { MAX_ELEMENTS = 500000 };

static int8_t small_integers[MAX_ELEMENTS + 16];
static bool frequent[MAX_ELEMENTS], rare[MAX_ELEMENTS];
static double values[2][MAX_ELEMENTS];

static void fill(xg_context *context, const xg_tensor *tensor, const void *source, xg_dtype dtype)
{
    xg_tensor from = xg_host_tensor(source, dtype, tensor->rank, tensor->shape);
    assert_ok(xg_copy(context, &from, tensor));
}

static void fill_operands(xg_context *context, const operands *o)
{
    const xg_tensor *data[] = {&o->x, &o->g, &o->out, &o->packed, &o->row, &o->weights};
    for (int i = 0; i < COUNT_OF(data); i++)
        fill(context, data[i], small_integers + i, XG_INT8);
    fill(context, &o->mask, frequent, XG_BOOL);
    fill(context, &o->row_mask, frequent, XG_BOOL);
    fill(context, &o->labels, frequent, XG_BOOL);
    fill(context, &o->sparse, rare, XG_BOOL);
}

/* Returns whether two tensors of one layout agree, to within `tolerance` of each element plus the mean. */
static bool agree(xg_context *context, xg_tensor tensor, const char *expected_memory, double tolerance)
{
    int64_t count = xg_tensor_elements(&tensor);
    const char *data[] = {expected_memory + ((char *)tensor.data - memory), tensor.data};
    for (int i = 0; i < 2; i++) {
        xg_tensor from = xg_host_tensor(data[i], tensor.dtype, 1, &count),
                  to = xg_host_tensor(values[i], XG_FLOAT64, 1, &count);
        assert_ok(xg_copy(context, &from, &to));
    }
    double mean = 0;
    for (int64_t i = 0; i < count; i++)
        mean += fabs(values[0][i]) / (double)count;
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++)
        wrong += !(fabs(values[1][i] - values[0][i]) <= tolerance * (fabs(values[0][i]) + mean));
    return wrong == 0;
}

/* These have long and short lines on either side, in whole slices and in segments. The last needs ranges
 * that are too large for the stack. */
static const int64_t SHAPES[][3] = {{2, 301, 259}, {1, 30011, 3}, {3, 2500, 12},
                                    {5, 3, 7001},  {1500, 21, 2}, {1, 165, 3001}};

static const struct {
    xg_dtype dtype;
    double tolerance;
} FLOATS[] = {{XG_FLOAT32, 1e-4}, {XG_BFLOAT16, 0x1p-7}, {XG_FLOAT64, 1e-12}};

START_TEST(every_layout_agrees_with_the_rules_on_any_threads)
{
    xg_context *contexts[] = {open_isa(_i, 1, XG_KERNELS_FUSED), NULL, NULL};
    contexts[1] = open_isa(_i, 5, XG_KERNELS_FUSED);
    contexts[2] = open_isa(_i, 1, XG_KERNELS_COMPOSITE);
    ((xg_cpu *)contexts[1]->queue.state)->large_bytes = 0;
    struct random random = {1};
    for (int i = 0; i < MAX_ELEMENTS; i++) {
        small_integers[i] = (int8_t)(random_below(&random, 7) - 3);
        frequent[i] = random_chance(&random, 0.4);
        rare[i] = random_chance(&random, 0.01);
    }
    static char space[MAX_ELEMENTS * 48], before[MAX_ELEMENTS * 16], first[MAX_ELEMENTS * 16];
    memory = space;
    for (int shape = 0; shape < COUNT_OF(SHAPES); shape++) {
        for (int layout = 0; layout < COUNT_OF(LAYOUTS); layout++) {
            int d = (shape + layout + _i) % COUNT_OF(FLOATS);
            operands o;
            size_t bytes = place_operands(&o, FLOATS[d].dtype, SHAPES[shape], LAYOUTS[layout]);
            memset(memory, 0, bytes);
            fill_operands(contexts[0], &o);
            memcpy(before, memory, bytes);
            for (int call = 0; call < CALLS; call++) {
                bool same = true;
                for (int i = 0; i < COUNT_OF(contexts); i++) {
                    memcpy(memory, before, bytes);
                    assert_ok(run(contexts[i], &o, call));
                    if (i == 0)
                        memcpy(first, memory, bytes);
                    else if (i == 1)
                        same = memcmp(first, memory, bytes) == 0;
                }
                double tolerance = call < EXACT_CALLS ? 0 : FLOATS[d].tolerance;
                const xg_tensor outputs[] = {o.out, o.packed, o.scalar, o.row, o.norms, o.count};
                bool right = true;
                for (int i = 0; i < COUNT_OF(outputs); i++)
                    right &= agree(contexts[0], outputs[i], first, tolerance);
                ck_assert_msg(same && right, "%s: call %d %s for shape %d in layout %d", ISAS[_i], call,
                              same ? "is wrong" : "depends on the threads", shape, layout);
            }
        }
    }
    for (int i = 0; i < COUNT_OF(contexts); i++)
        xg_context_destroy(contexts[i]);
}
END_TEST

/* The test above fills its operands by copying, so this one checks transposes against plain indexing. */
START_TEST(transposes_move_every_width)
{
    static const xg_dtype dtypes[] = {XG_UINT8, XG_INT16, XG_INT32, XG_INT64, XG_COMPLEX128};
    static const int64_t sides[] = {2, 3, 7, 16, 21, 67, 301};
    static char source[301 * 301 * 16], target[sizeof source + 1];
    struct random random = {1};
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)(1 + random_below(&random, 127));
    xg_context *context = open_isa(_i, 2, XG_KERNELS_FUSED);
    for (int i = 0; i < COUNT_OF(dtypes) * COUNT_OF(sides) * COUNT_OF(sides); i++) {
        xg_dtype dtype = dtypes[i % COUNT_OF(dtypes)];
        int64_t pair = i / COUNT_OF(dtypes), rows = sides[pair % COUNT_OF(sides)],
                columns = sides[pair / COUNT_OF(sides)];
        int64_t width = width_of(dtype), wrong = 0;
        xg_tensor from = xg_host_tensor(source, dtype, SHAPE(columns, rows)),
                  to = xg_host_tensor(target, dtype, SHAPE(rows, columns));
        from = xg_tensor_permute(&from, (int[]){1, 0});
        memset(target, 0, to.size + 1);
        assert_ok(xg_copy(context, &from, &to));
        for (int64_t k = 0; k < rows * columns; k++)
            wrong += memcmp(target + k * width, source + (k % columns * rows + k / columns) * width,
                            (size_t)width) != 0;
        ck_assert_msg(wrong == 0 && target[to.size] == 0, "%s: [%d, %d] in %s", ISAS[_i], (int)rows,
                      (int)columns, xg_dtype_name(dtype));
    }
    xg_context_destroy(context);
}
END_TEST

static void run_in_turn(void *user, size_t count, void (*task)(void *job, size_t index), void *job)
{
    (void)user;
    for (size_t i = 0; i < count; i++)
        task(job, i);
}

/* These are large enough for workers to take scratch memory: long rows, whole columns, columns in segments
 * with and without empty lanes, and wide ranges. */
static const int64_t LARGE_SHAPES[][3] = {
    {400, 10007, 1}, {1, 401, 9001}, {1, 2048, 2048}, {1, 200003, 17}, {1, 1000003, 3}};

START_TEST(scratch_stays_within_a_sixteenth_on_many_threads)
{
    const int64_t *n = LARGE_SHAPES[_i];
    memory = malloc((size_t)(n[0] * n[1] * n[2]) * 20);
    ck_assert_ptr_nonnull(memory);
    uint64_t largest = 0;
    for (int variant = 0; variant < 2 * COUNT_OF(LAYOUTS); variant++) {
        operands o;
        place_operands(&o, variant % 2 ? XG_BFLOAT16 : XG_FLOAT32, n, LAYOUTS[variant / 2]);
        memset(memory, 1, used);
        memset(o.labels.data, 0, o.labels.size);
        for (int call = 0; call < CALLS; call++) {
            xg_context *context = open_context((xg_context_options){
                .device = "cpu", .threads = 256, .kernels = XG_KERNELS_FUSED, .parallel_for = run_in_turn});
            ((xg_cpu *)context->queue.state)->large_bytes = 0;
            assert_ok(run(context, &o, call));
            /* A selection keeps a bit for each element, so its mask counts among its data. */
            uint64_t peak = stats_of(context).peak,
                     data =
                         o.x.size + (call >= FIRST_SELECTION && call <= LAST_SELECTION ? o.mask.size : 0);
            ck_assert_msg(peak <= data / 16, "call %d takes 1/%.1f of the data in variant %d", call,
                          (double)data / (double)peak, variant);
            largest = peak > largest ? peak : largest;
            xg_context_destroy(context);
        }
    }
    ck_assert_uint_gt(largest, 0);
    free(memory);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_layout_agrees_with_the_rules_on_any_threads, 0, COUNT_OF(ISAS));
    tcase_add_loop_test(tests, transposes_move_every_width, 0, COUNT_OF(ISAS));
    tcase_add_loop_test(tests, scratch_stays_within_a_sixteenth_on_many_threads, 0, COUNT_OF(LARGE_SHAPES));
}
