/* Threads, addresses and non-temporal stores choose between many paths, and none may change a bit. */
#include "backends/cpu/cpu.h"
#include "runtime/context/context.h"
#include "tests/unit/cpu_support.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_ELEMENTS = 400000, BYTES = MAX_ELEMENTS * sizeof(double) + 2 * (size_t)LINE_BYTES };

/* Ops work along the middle axis. Together the shapes cover each geometry, whole and in segments. */
static const int64_t SHAPES[][3] = {{90001, 3, 1},  {1500, 197, 1}, {19, 20011, 1}, {1, 300007, 1},
                                    {12, 21, 1031}, {1, 2500, 150}, {5000, 40, 2},  {1, 384, 1024},
                                    {3000, 37, 1},  {2, 150001, 1}};
static const xg_dtype DTYPES[] = {XG_FLOAT32, XG_BFLOAT16, XG_FLOAT64};

typedef struct setting {
    int threads;
    int skew; /* elements from the start of a cache line to each operand */
    bool nontemporal;
} setting;

static const setting SETTINGS[] = {{1, 0, false}, {2, 0, true}, {7, 3, true}, {3, 13, true}};

typedef struct operands {
    xg_tensor x, g, mask, row_mask, out, scalar, row, per_slice, weights, count;
} operands;

static xg_status run(xg_context *c, const operands *o, int which)
{
    switch (which) {
    case 0:
        return xg_copy(c, &o->x, &o->out);
    case 1:
        return xg_masked_fill(c, &o->x, &o->row_mask, &o->g, &o->out);
    case 2:
        return xg_masked_fill_grad(c, &o->mask, &o->g, &o->out, NULL);
    case 3:
        return xg_masked_fill_grad(c, &o->mask, &o->g, &o->out, &o->scalar);
    case 4:
        return xg_masked_fill_grad(c, &o->row_mask, &o->g, &o->out, &o->row);
    case 5:
        return xg_masked_select(c, &o->x, &o->mask, &o->out, &o->count);
    case 6:
        return xg_masked_select_grad(c, &o->mask, &o->g, &o->out, &o->count);
    case 7:
        return xg_masked_select_grad(c, &o->row_mask, &o->g, &o->out, &o->count);
    case 8:
        return xg_softmax(c, &o->x, 1, &o->out);
    case 9:
        return xg_softmax_grad(c, &o->x, &o->g, 1, &o->out);
    case 10:
        return xg_logcumsumexp(c, &o->x, 1, XG_SCAN_REVERSE, &o->out);
    case 11:
        return xg_logcumsumexp_grad(c, &o->x, &o->g, 1, 0, &o->out);
    case 12:
        return xg_p_norm(c, &o->x, 1.5, 1, &o->per_slice);
    case 13:
        return xg_p_norm_grad(c, &o->x, NULL, &o->per_slice, INFINITY, 1, &o->out);
    case 14:
        return xg_logcumsumexp_grad(c, &o->x, &o->g, 1, XG_SCAN_EXCLUSIVE, &o->out);
    case 15:
        return xg_p_norm_grad(c, &o->x, &o->weights, &o->weights, 3, 1, &o->out);
    case 16:
        return xg_p_norm_grad(c, &o->x, &o->weights, &o->per_slice, 1.5, 1, &o->out);
    default:
        return xg_p_norm_grad(c, &o->x, NULL, &o->per_slice, 2, 1, &o->out);
    }
}

enum { CALLS = 18 };

static uint64_t hash_of(const xg_tensor *tensor, uint64_t hash)
{
    for (uint64_t at = 0; at < tensor->size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)tensor->data + at,
               (size_t)min(sizeof word, (int64_t)(tensor->size - at)));
        hash = (hash ^ hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return hash;
}

static _Alignas(LINE_BYTES) char memory[6][BYTES];
static double values[2][MAX_ELEMENTS];
static uint8_t mask[MAX_ELEMENTS];

static xg_tensor place(int slot, const setting *s, xg_dtype dtype, int64_t a, int64_t b, int64_t c)
{
    xg_tensor tensor = xg_host_tensor(memory[slot] + s->skew * xg_dtype_size(dtype), dtype, SHAPE(a, b, c));
    memset(tensor.data, 0x5a, tensor.size);
    return tensor;
}

static void hash_results(xg_context *context, const setting *s, xg_dtype dtype, const int64_t *n,
                         uint64_t *hashes)
{
    int64_t count;
    operands o = {.x = place(0, s, dtype, n[0], n[1], n[2]),
                  .g = place(1, s, dtype, n[0], n[1], n[2]),
                  .mask = xg_host_tensor(mask, XG_BOOL, 3, n),
                  .row_mask = xg_host_tensor(mask, XG_BOOL, SHAPE(n[0], n[2] > 1 ? n[1] : 1, 1)),
                  .out = place(2, s, dtype, n[0], n[1], n[2]),
                  .scalar = place(3, s, dtype, 1, 1, 1),
                  .row = place(4, s, dtype, 1, n[2] > 1 ? 1 : n[1], n[2]),
                  .per_slice = place(5, s, dtype, n[0], 1, n[2]),
                  .count = xg_host_tensor(&count, XG_INT64, 0, NULL)};
    for (int i = 0; i < 2; i++) {
        xg_tensor source = xg_host_tensor(values[i], XG_FLOAT64, 3, n);
        assert_ok(xg_copy(context, &source, i ? &o.g : &o.x));
    }
    o.weights = o.g;
    o.weights.shape[1] = 1;
    for (int call = 0; call < CALLS; call++) {
        assert_ok(run(context, &o, call));
        hashes[call] = hash_of(&o.out, hash_of(&o.scalar, hash_of(&o.row, hash_of(&o.per_slice, 0))));
    }
}

/* Scatters NaNs of both signs, and infinities, which make further NaNs. Some short slices get two kinds,
 * and some get none. */
static void add_nans(struct random *random)
{
    static const double special_values[] = {NAN, -NAN, INFINITY, -INFINITY};
    for (int i = 0; i < MAX_ELEMENTS / 25; i++)
        values[i % 2][random_below(random, MAX_ELEMENTS)] = RANDOM_PICK(random, special_values);
}

START_TEST(bits_do_not_depend_on_the_setting)
{
    const int isa = _i / 2;
    const bool has_nans = _i % 2;
    xg_context *contexts[COUNT_OF(SETTINGS)];
    for (int i = 0; i < COUNT_OF(SETTINGS); i++) {
        contexts[i] = open_isa(isa, SETTINGS[i].threads, XG_KERNELS_FUSED);
        ((xg_cpu *)contexts[i]->queue.state)->large_bytes = SETTINGS[i].nontemporal ? 0 : INT64_MAX;
    }
    struct random random = {1};
    for (int i = 0; i < MAX_ELEMENTS; i++) {
        /* The values rise, so that a scan's max moves. */
        values[0][i] = 3 * random_normal(&random) + i * 2e-4;
        values[1][i] = random_normal(&random);
        mask[i] = random_chance(&random, 0.4);
    }
    if (has_nans)
        add_nans(&random);
    for (int shape = 0; shape < COUNT_OF(SHAPES); shape++) {
        for (int d = 0; d < COUNT_OF(DTYPES); d++) {
            uint64_t hashes[COUNT_OF(SETTINGS)][CALLS];
            for (int i = 0; i < COUNT_OF(SETTINGS); i++) {
                hash_results(contexts[i], &SETTINGS[i], DTYPES[d], SHAPES[shape], hashes[i]);
                for (int call = 0; call < CALLS; call++)
                    ck_assert_msg(hashes[i][call] == hashes[0][call],
                                  "%s: call %d differs in setting %d, for shape %d in %s", ISAS[isa], call,
                                  i, shape, xg_dtype_name(DTYPES[d]));
            }
        }
    }
    for (int i = 0; i < COUNT_OF(SETTINGS); i++)
        xg_context_destroy(contexts[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bits_do_not_depend_on_the_setting, 0, 2 * COUNT_OF(ISAS));
}
