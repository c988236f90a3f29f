/* A backend that was built against the first release gets every later op, and no call that it was not
 * promised. Such a backend does not check what it gets: it returns success for a function that it doesn't
 * know, and ignores a flag. Here one checks instead, while the conformance suite runs on it. */
#include "tests/unit/support.h"
#include "tools/conformance/suite.h"

/* What the first release's backend.h promised for the calls of each op. Never add to this table. */
static const struct promise {
    xg_op op;
    uint32_t flags;
    uint64_t dtypes;
    const char *operands; /* `d` has the call's dtype, `b` is bool, `i` int64, `?` any and `-` absent */
    uint16_t operand_flags[4];
} promises[] = {
    /* clang-format off */
    {XG_OP_COPY, 0, XG_EVERY_DTYPE, "?d--", {XG_OPERAND_CONSTANT}},
    {XG_OP_MAP, 0, XG_EVERY_DTYPE, "dd-d", {0}},
    {XG_OP_REDUCE, 0, XG_COMPUTE_DTYPES, "dd--", {0}},
    {XG_OP_SCAN, 0, XG_COMPUTE_DTYPES, "dddd", {0}},
    {XG_OP_GATHER, 0, XG_EVERY_DTYPE, "did-", {0}},
    {XG_OP_SCATTER, 0, XG_EVERY_DTYPE, "did-", {0}},
    {XG_OP_MASKED_FILL, 0, XG_EVERY_DTYPE, "dbdd", {[2] = XG_OPERAND_CONSTANT}},
    {XG_OP_MASKED_FILL_GRAD, XG_CALL_INVERT_MASK, XG_EVERY_DTYPE, "bddd",
     {[2] = XG_OPERAND_ACCUMULATE, [3] = XG_OPERAND_ACCUMULATE}},
    {XG_OP_MASKED_SELECT, XG_CALL_CHECK_LENGTH, XG_EVERY_DTYPE, "dbdi", {0}},
    {XG_OP_MASKED_SELECT_GRAD, XG_CALL_CHECK_LENGTH, XG_EVERY_DTYPE, "bddi", {[2] = XG_OPERAND_ACCUMULATE}},
    {XG_OP_SOFTMAX, 0, XG_FLOAT_DTYPES, "dd--", {0}},
    {XG_OP_SOFTMAX_GRAD, 0, XG_FLOAT_DTYPES, "ddd-", {0}},
    {XG_OP_LOGCUMSUMEXP, XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE, XG_FLOAT_DTYPES, "dd--", {0}},
    {XG_OP_LOGCUMSUMEXP_GRAD, XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE, XG_FLOAT_DTYPES, "ddd-", {0}},
    {XG_OP_P_NORM, 0, XG_FLOAT_DTYPES, "dd--", {0}},
    {XG_OP_P_NORM_GRAD, 0, XG_FLOAT_DTYPES, "dddd", {0}},
    /* clang-format on */
};

/* The suite makes many thousands of calls, and each ck_assert that passes would write to a file. */
#define REQUIRE(condition)                                                                                 \
    do {                                                                                                   \
        if (!(condition))                                                                                  \
            ck_abort_msg("op %d, function %d, flags %u, %s breaks the promise %s", call->op,               \
                         call->function, call->flags, xg_dtype_name(call->dtype), #condition);             \
    } while (0)

static bool is_promised_function(const xg_call *call)
{
    xg_function function = call->function;
    if (call->op == XG_OP_REDUCE)
        return function == XG_FUNCTION_ADD || function == XG_FUNCTION_MAXIMUM ||
               function == XG_FUNCTION_MINIMUM;
    if (call->op != XG_OP_MAP)
        return function == 0;
    if (function >= XG_FUNCTION_DIVIDE && function <= XG_FUNCTION_LOG)
        return call->dtype == XG_FLOAT32 || call->dtype == XG_FLOAT64;
    return function == XG_FUNCTION_SELECT ||
           (function >= XG_FUNCTION_ADD && function <= XG_FUNCTION_EQUAL &&
            XG_DTYPE_BIT(call->dtype) & XG_COMPUTE_DTYPES);
}

static void check_operands(const xg_call *call, const struct promise *promise)
{
    bool compares = call->function == XG_FUNCTION_LESS || call->function == XG_FUNCTION_EQUAL;
    const char *kinds = compares                               ? "dd-b"
                        : call->function == XG_FUNCTION_SELECT ? "dbdd"
                                                               : promise->operands;
    for (int i = 0; i < 4; i++) {
        const xg_operand *operand = &call->operands[i];
        xg_dtype dtype = kinds[i] == 'b' ? XG_BOOL : kinds[i] == 'i' ? XG_INT64 : call->dtype;
        REQUIRE(!operand->data || kinds[i] != '-');
        REQUIRE(!operand->data || kinds[i] == '?' || operand->dtype == dtype);
        REQUIRE(!(operand->flags & ~promise->operand_flags[i]));
    }
}

static xg_status check_and_run(xg_queue *queue, const xg_call *call)
{
    int index = 0;
    while (index < COUNT_OF(promises) - 1 && promises[index].op != call->op)
        index++;
    const struct promise *promise = &promises[index];
    REQUIRE(promise->op == call->op && XG_DTYPE_BIT(call->dtype) & promise->dtypes);
    REQUIRE(is_promised_function(call));
    REQUIRE(!(call->flags & ~promise->flags));
    check_operands(call, promise);
    for (int axis = 0; axis < call->rank; axis++)
        REQUIRE(call->extents[axis] > 0);
    if (call->op == XG_OP_SCAN || call->op >= XG_OP_SOFTMAX)
        REQUIRE(__builtin_popcount(call->along) == 1);
    if (call->op == XG_OP_SCAN)
        REQUIRE(!call->operands[1].data == (call->dtype == XG_INT64));
    return mock_backend()->kernels[0].kernel(queue, call);
}

static void register_released_backend(void)
{
    static xg_kernel_entry entries[COUNT_OF(promises) + 1];
    for (int i = 0; i < COUNT_OF(promises); i++)
        entries[i] = (xg_kernel_entry){promises[i].op, promises[i].dtypes, check_and_run};
    static xg_backend table;
    table = *mock_backend();
    table.kernels = entries;
    /* The released table ends here, and what follows it must go unread. */
    table.struct_size = offsetof(xg_backend, capture_id) + sizeof table.capture_id;
    memset((char *)&table + table.struct_size, 0xA5, sizeof table - table.struct_size);
    assert_ok(xg_backend_register(&table));
}

/* With fused kernels alone, the later ops are skipped, and float32 results need the float32 kernels. */
START_TEST(it_conforms_and_gets_only_what_it_was_promised)
{
    register_released_backend();
    struct suite_options options = {.context = {sizeof options.context, "mock", .kernels = _i},
                                    .seed = 1,
                                    .effort = QUICK,
                                    .groups = UINT64_MAX,
                                    .dtypes = UINT64_MAX};
    struct suite_report *report;
    const char *reason;
    ck_assert_msg(suite_run(&options, &report, &reason) == XG_OK, "%s", reason);
    for (int group = 1; group < GROUP_END; group++) {
        int passed = 0;
        for (xg_dtype dtype = 0; dtype < XG_DTYPE_END; dtype++) {
            const struct cell *cell = &report->cells[group][dtype];
            if (cell->failures)
                ck_abort_msg("%s: %s", cell->failures->name, cell->failures->message);
            passed += cell->counts[PASSED];
        }
        ck_assert_msg(passed > 0 || (_i == XG_KERNELS_FUSED && group > XG_OP_P_NORM_GRAD),
                      "no case of %s ran", group_name(group));
    }
    ck_assert(_i == XG_KERNELS_FUSED || report->total.counts[SKIPPED] == 0);
    suite_report_free(report);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_conforms_and_gets_only_what_it_was_promised, XG_KERNELS_AUTO,
                        XG_KERNELS_COMPOSITE + 1);
}
