/* Checks what backend.h promises of each primitive, in each of its functions and dtypes. No case here takes
 * a random number, so a fault that one finds is found at any seed. tests/conformance/test_mutants.c holds
 * them to that.
 *
 * The same cases check the tape's arithmetic in the other real dtypes, which it widens and rounds. */
#include "tools/conformance/edges.h"
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"
#include "tools/conformance/primitive.h"

/* A short slice holds a pair of edge values. A long one spans many work-groups, and a sum that is split
 * among 256 running sums still misses the error bound. */
enum { SHORT = 6, LONG = 32770 };

/* The slices of a reduction or a scan lie in one of these ways, which a case has as its number. */
enum arrangement { ROWS, COLUMNS, TWO_AXES, ARRANGEMENTS };

struct check {
    const char *name;
    void (*run)(struct trial *trial, const struct planned_case *planned);
    uint64_t dtypes;
    xg_op op;
    xg_function function;
    bool unary;
};

static struct primitive call_of(const struct planned_case *planned, const struct shape *shape)
{
    const struct check *check = planned->data;
    return (struct primitive){check->op, check->function, .shape = *shape};
}

static void check_call(struct trial *trial, const struct primitive *call)
{
    struct array results[PRIMITIVE_OPERANDS];
    primitive_check(trial, call, results);
}

/* Checks the call, and that a second run gives the same bits. */
static void check_twice(struct trial *trial, const struct primitive *call)
{
    struct array first[PRIMITIVE_OPERANDS], second[PRIMITIVE_OPERANDS];
    primitive_check(trial, call, first);
    primitive_run(trial, call, second);
    for (int i = 0; i < PRIMITIVE_OPERANDS; i++)
        if (first[i].dtype)
            expected_check(trial, "on a second run, the result", &second[i],
                           &(struct expected){.bits = first[i]}, 1);
}

static void run_conversion(struct trial *trial, const struct planned_case *planned)
{
    xg_dtype source = (xg_dtype)planned->number;
    trial_need_dtype(trial, planned->dtype);
    trial_need_dtype(trial, source);
    struct array values = edge_conversions(trial, source, planned->dtype), results[XG_MAX_OPERANDS];
    struct test_case test = {xg_signature_of(XG_OP_COPY), planned->dtype,
                             .operands = {plain_operand(values),
                                          plain_operand(junk_array(trial, planned->dtype, &values.shape))}};
    struct expected expected[XG_MAX_OPERANDS];
    case_check(trial, &test, results, expected);
}

/* Every edge value meets every other, first broadcast and then in dense operands. */
static void run_map(struct trial *trial, const struct planned_case *planned)
{
    const struct check *check = planned->data;
    struct array a = edge_values(trial, planned->dtype), b = a;
    bool compares = check->function == XG_FUNCTION_LESS || check->function == XG_FUNCTION_EQUAL;
    struct primitive call = call_of(planned, &(struct shape){2, {check->unary ? 1 : a.count, a.count}});
    b.shape = (struct shape){2, {a.count, 1}};
    call.operands[0] = a;
    call.operands[1] = check->unary ? (struct array){0} : b;
    call.operands[3] = junk_array(trial, compares ? XG_BOOL : a.dtype, &call.shape);
    check_call(trial, &call);
    if (check->unary)
        return;
    call.operands[0] = array_broadcast(trial, &a, &call.shape);
    call.operands[1] = array_broadcast(trial, &b, &call.shape);
    check_call(trial, &call);
}

/* Each pattern is chosen once from either side. */
static void run_select(struct trial *trial, const struct planned_case *planned)
{
    static const unsigned char true_bytes[] = {1, 2, 0x80, 0xff};
    struct array bits = edge_bits(trial, planned->dtype);
    struct shape shape = {1, {2 * bits.count}};
    struct primitive call = call_of(planned, &shape);
    for (int i = 0; i < PRIMITIVE_OPERANDS; i++)
        call.operands[i] = junk_array(trial, i == 1 ? XG_BOOL : bits.dtype, &shape);
    for (int64_t i = 0; i < shape.extents[0]; i++) {
        call.operands[1].bytes[i] = i % 2 ? true_bytes[i / 2 % COUNT_OF(true_bytes)] : 0;
        memcpy(array_at(&call.operands[i % 2 ? 2 : 0], i), array_at(&bits, i / 2), bits.width);
    }
    check_call(trial, &call);
}

/* The valid indices come first, in reverse. Some of the others would be valid if they were cut to 32 bits,
 * or overflowed when multiplied by an element's width. */
static void run_indexed(struct trial *trial, const struct planned_case *planned)
{
    struct array bits = edge_bits(trial, planned->dtype);
    const int64_t length = bits.count, two_32 = INT64_C(1) << 32, two_62 = INT64_C(1) << 62;
    const int64_t outside[] = {length,     length + 1,    -1,        -length,  two_32 + 2, 2 - two_32,
                               two_62 + 2, INT64_MIN + 2, INT64_MIN, INT64_MAX};
    struct shape shape = {1, {length + COUNT_OF(outside)}};
    struct array indices = array_create(trial, XG_INT64, &shape),
                 elements = junk_array(trial, bits.dtype, &shape);
    for (int64_t i = 0; i < indices.count; i++)
        array_set(&indices, i, (extended)(i < length ? length - 1 - i : outside[i - length]));
    struct primitive call = call_of(planned, &shape);
    call.operands[0] = bits;
    call.operands[1] = indices;
    call.operands[2] = elements;
    if (call.op == XG_OP_SCATTER) {
        /* Nothing lands on element 0, which must keep its junk. */
        array_set(&indices, length - 1, -2);
        memset(elements.bytes, 0x33, elements.count * elements.width);
        memcpy(elements.bytes, bits.bytes, length * bits.width);
        call.operands[0] = elements;
        call.operands[2] = junk_array(trial, bits.dtype, &bits.shape);
    }
    check_call(trial, &call);
}

/* Returns a row for each pair of edge values, which take varying places in it. The other places hold zeros
 * if `pad` is set, and otherwise repeat the pair's first value. */
static struct array pair_rows(struct trial *trial, xg_dtype dtype, bool pad)
{
    struct array values = edge_values(trial, dtype);
    struct array rows =
        array_create(trial, dtype, &(struct shape){2, {values.count * values.count, SHORT}});
    for (int64_t row = 0; row < rows.shape.extents[0]; row++) {
        int64_t a = row / values.count, b = row % values.count;
        for (int64_t i = 0; i < (pad ? 1 : SHORT); i++)
            array_set(&rows, row * SHORT + (a + i) % SHORT, array_get(&values, a));
        array_set(&rows, row * SHORT + (a + 1 + (a + b) % (SHORT - 1)) % SHORT, array_get(&values, b));
    }
    return rows;
}

/* Returns two long rows. One starts with 1 and the other ends with it, and the other terms are each too
 * small to change a running sum of 1. In int64 the terms are large and odd instead, so that the sum wraps.
 */
static struct array long_rows(struct trial *trial, xg_dtype dtype)
{
    extended term = is_integer(dtype) ? 0x1p55L + 1 : 0.4375L * stored_format(dtype)->epsilon;
    struct array rows = array_create(trial, dtype, &(struct shape){2, {2, LONG}});
    for (int64_t i = 0; i < rows.count; i++)
        array_set(&rows, i, i == 0 || i == rows.count - 1 ? 1 : term);
    return rows;
}

struct way {
    struct shape shape;
    int64_t strides[3]; /* through the rows */
    uint32_t along;
};

/* Returns the elements of `rows` in the case's arrangement, and gives `call` that shape. */
static struct array arrange(struct trial *trial, const struct planned_case *planned,
                            const struct array *rows, struct primitive *call)
{
    int64_t count = rows->shape.extents[0], length = rows->shape.extents[1];
    const struct way ways[ARRANGEMENTS] = {
        [ROWS] = {rows->shape, {length, 1}, BIT(1)},
        [COLUMNS] = {{2, {length, count}}, {1, length}, BIT(0)},
        [TWO_AXES] = {{3, {2, count, length / 2}}, {length / 2, length, 1}, BIT(0) | BIT(2)},
    };
    const struct way *way = &ways[planned->number];
    call->shape = way->shape;
    call->along = way->along;
    struct array arranged = array_create(trial, rows->dtype, &way->shape);
    const int64_t *from = strided_indices(trial, &way->shape, way->strides);
    for (int64_t i = 0; i < arranged.count; i++)
        memcpy(array_at(&arranged, i), array_at(rows, from[i]), rows->width);
    return arranged;
}

static struct primitive reduction_of(struct trial *trial, const struct planned_case *planned,
                                     struct array rows)
{
    struct primitive call = call_of(planned, &rows.shape);
    call.operands[0] = arrange(trial, planned, &rows, &call);
    struct shape reduced = call.shape;
    for (int axis = 0; axis < reduced.rank; axis++)
        if (call.along & BIT(axis))
            reduced.extents[axis] = 1;
    call.operands[1] = junk_array(trial, rows.dtype, &reduced);
    return call;
}

static void run_reduce(struct trial *trial, const struct planned_case *planned)
{
    const struct check *check = planned->data;
    struct primitive call =
        reduction_of(trial, planned, pair_rows(trial, planned->dtype, check->function == XG_FUNCTION_ADD));
    check_call(trial, &call);
}

/* An extremum or a NaN lies at the start, in the middle or at the end of a row. */
static void run_long_extremum(struct trial *trial, const struct planned_case *planned)
{
    enum { PLACES = 3, LENGTH = LONG / 8 };
    const struct check *check = planned->data;
    struct array rows =
        array_create(trial, planned->dtype, &(struct shape){2, {INT64_C(2) * PLACES, LENGTH}});
    for (int64_t i = 0; i < rows.count; i++) {
        int64_t row = i / LENGTH;
        extended special = row >= PLACES ? NAN : check->function == XG_FUNCTION_MAXIMUM ? 9 : 1;
        array_set(&rows, i, i % LENGTH == row % PLACES * (LENGTH - 1) / (PLACES - 1) ? special : 5);
    }
    struct primitive call = reduction_of(trial, planned, rows);
    check_call(trial, &call);
}

static void run_long_sum(struct trial *trial, const struct planned_case *planned)
{
    struct primitive call = reduction_of(trial, planned, long_rows(trial, planned->dtype));
    check_twice(trial, &call);
}

/* `keys` is ignored for integers. */
static struct primitive scan_of(struct trial *trial, const struct planned_case *planned, struct array terms,
                                struct array keys)
{
    struct primitive call = call_of(planned, &terms.shape);
    for (int i = 0; i < (is_integer(terms.dtype) ? 1 : 2); i++) {
        call.operands[i] = arrange(trial, planned, i ? &keys : &terms, &call);
        call.operands[2 + i] = junk_array(trial, terms.dtype, &call.shape);
    }
    return call;
}

static void run_scan_of_terms(struct trial *trial, const struct planned_case *planned)
{
    struct array terms = pair_rows(trial, planned->dtype, true);
    struct primitive call = scan_of(trial, planned, terms, array_create(trial, terms.dtype, &terms.shape));
    check_call(trial, &call);
}

static void run_scan_of_keys(struct trial *trial, const struct planned_case *planned)
{
    static const extended row[SHORT] = {1, -2, 3, 0.5L, -1.25L, 2.5L};
    struct array keys = pair_rows(trial, planned->dtype, false),
                 terms = array_create(trial, keys.dtype, &keys.shape);
    for (int64_t i = 0; i < terms.count; i++)
        array_set(&terms, i, row[i % SHORT]);
    struct primitive call = scan_of(trial, planned, terms, keys);
    check_call(trial, &call);
}

/* The keys of the first row are equal, and those of the second keep rising. */
static void run_long_scan(struct trial *trial, const struct planned_case *planned)
{
    struct array terms = long_rows(trial, planned->dtype),
                 keys = array_create(trial, terms.dtype, &terms.shape);
    for (int64_t i = 0; i < keys.count; i++)
        array_set(&keys, i, i < LONG ? 3 : (extended)i / 4096);
    struct primitive call = scan_of(trial, planned, terms, keys);
    check_twice(trial, &call);
}

static const struct check checks[] = {
    {"add", run_map, REALS, XG_OP_MAP, .function = XG_FUNCTION_ADD},
    {"subtract", run_map, REALS, XG_OP_MAP, .function = XG_FUNCTION_SUBTRACT},
    {"multiply", run_map, REALS, XG_OP_MAP, .function = XG_FUNCTION_MULTIPLY},
    {"divide", run_map, FLOATS, XG_OP_MAP, .function = XG_FUNCTION_DIVIDE},
    {"pow", run_map, FLOATS, XG_OP_MAP, .function = XG_FUNCTION_POW},
    {"exp", run_map, FLOATS, XG_OP_MAP, XG_FUNCTION_EXP, .unary = true},
    {"log", run_map, FLOATS, XG_OP_MAP, XG_FUNCTION_LOG, .unary = true},
    {"abs", run_map, REALS, XG_OP_MAP, XG_FUNCTION_ABS, .unary = true},
    {"sign", run_map, REALS, XG_OP_MAP, XG_FUNCTION_SIGN, .unary = true},
    {"less", run_map, REALS, XG_OP_MAP, .function = XG_FUNCTION_LESS},
    {"equal", run_map, REALS, XG_OP_MAP, .function = XG_FUNCTION_EQUAL},
    {"select", run_select, XG_EVERY_DTYPE, XG_OP_MAP, .function = XG_FUNCTION_SELECT},
    {"gather", run_indexed, XG_EVERY_DTYPE, .op = XG_OP_GATHER},
    {"scatter", run_indexed, XG_EVERY_DTYPE, .op = XG_OP_SCATTER},
    {"sum", run_reduce, REALS, XG_OP_REDUCE, .function = XG_FUNCTION_ADD},
    {"maximum", run_reduce, XG_COMPUTE_DTYPES, XG_OP_REDUCE, .function = XG_FUNCTION_MAXIMUM},
    {"minimum", run_reduce, XG_COMPUTE_DTYPES, XG_OP_REDUCE, .function = XG_FUNCTION_MINIMUM},
    {"scan-of-terms", run_scan_of_terms, XG_COMPUTE_DTYPES, .op = XG_OP_SCAN},
    {"scan-of-keys", run_scan_of_keys, F32 | F64, .op = XG_OP_SCAN},
    {"long-maximum", run_long_extremum, XG_COMPUTE_DTYPES, XG_OP_REDUCE, .function = XG_FUNCTION_MAXIMUM},
    {"long-minimum", run_long_extremum, XG_COMPUTE_DTYPES, XG_OP_REDUCE, .function = XG_FUNCTION_MINIMUM},
    {"long-sum", run_long_sum, XG_COMPUTE_DTYPES, XG_OP_REDUCE, .function = XG_FUNCTION_ADD},
    {"long-scan", run_long_scan, XG_COMPUTE_DTYPES, .op = XG_OP_SCAN},
};

static void run_check(struct trial *trial, const struct planned_case *planned)
{
    trial_need_dtype(trial, planned->dtype);
    ((const struct check *)planned->data)->run(trial, planned);
}

static void plan_check(struct plan *plan, const struct check *check, xg_dtype dtype)
{
    static const char *const suffixes[ARRANGEMENTS] = {"-along-rows", "-along-columns", "-along-two-axes"};
    int ways = check->op == XG_OP_REDUCE ? ARRANGEMENTS : check->op == XG_OP_SCAN ? TWO_AXES : 1;
    for (int way = 0; way < ways; way++) {
        bool on_tape = way != TWO_AXES && tape_reaches(check->op, check->function, 0);
        bool has_kernel = check->dtypes == XG_EVERY_DTYPE || xg_dtype_in(dtype, XG_COMPUTE_DTYPES);
        struct planned_case planned = {has_kernel ? GROUP_PRIMITIVES : GROUP_TAPE, dtype, run_check, way,
                                       .data = check};
        if (on_tape || (has_kernel && plan->has_table))
            plan_add(plan, QUICK, planned, "%s%s", check->name, ways > 1 ? suffixes[way] : "");
    }
}

void plan_primitives(struct plan *plan)
{
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++) {
        for (xg_dtype source = 1; source < XG_DTYPE_END; source++)
            if (is_convertible(source, dtype))
                plan_add(plan, QUICK,
                         (struct planned_case){GROUP_PRIMITIVES, dtype, run_conversion, .number = source},
                         "copy-from-%s", xg_dtype_name(source));
        for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++)
            if (xg_dtype_in(dtype, check->dtypes))
                plan_check(plan, check, dtype);
    }
}
