/* Registering and loading backends. */
#include "tests/unit/support.h"

#include <stdlib.h>

static void assert_fills(xg_context *context)
{
    int32_t numbers[] = {1, 2};
    xg_tensor x = VECTOR(numbers, XG_INT32), mask = VECTOR(((bool[]){false, true}), XG_BOOL);
    xg_tensor value = xg_host_tensor(&(int32_t){9}, XG_INT32, 0, NULL);
    assert_ok(xg_masked_fill(context, &x, &mask, &value, &x));
    ck_assert(numbers[0] == 1 && numbers[1] == 9);
    xg_context_destroy(context);
}

START_TEST(a_plugin_loads_by_function_and_by_variable)
{
    if (_i)
        setenv("CROSSGRAD_PLUGINS", ":" EXAMPLE_PLUGIN "::" EXAMPLE_PLUGIN, 1);
    else
        assert_ok(xg_backend_load(EXAMPLE_PLUGIN));
    xg_context *context = open_device(NULL);
    ck_assert_str_eq(xg_device_id(xg_context_device(context)), "example:0");
    ck_assert(xg_supports(context, XG_OP_MASKED_FILL, XG_INT32));
    assert_fills(context);
    context = open_context((xg_context_options){.device = "EXAMPLE:0", .kernels = XG_KERNELS_FUSED});
    ck_assert(!xg_supports(context, XG_OP_MASKED_FILL, XG_INT32));
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_bad_file_is_named)
{
    assert_refused(xg_backend_load("no-such-plugin.so"), "\"no-such-plugin.so\" does not load");
    assert_refused(xg_backend_load("libm.so.6"), "no entry point, xg_plugin_backend");
    assert_refused(xg_backend_load(""), "path is empty");
    mock_backend()->name = "example";
    assert_ok(xg_backend_register(mock_backend()));
    assert_refused(xg_backend_load(EXAMPLE_PLUGIN), "\"example\" is already registered");
}
END_TEST

static xg_status record_event(xg_queue *queue, void **event)
{
    *event = queue;
    return XG_OK;
}

START_TEST(a_bad_table_is_refused)
{
    const xg_backend good = *mock_backend();
    xg_backend table = good;
    table.version++;
    assert_refused(xg_backend_register(&table), "version 2");
    table = good;
    table.struct_size = offsetof(xg_backend, read);
    assert_refused(xg_backend_register(&table), "struct_size");
    table = good;
    table.write = NULL;
    assert_refused(xg_backend_register(&table), "lacks write");
    table = good;
    table.record_event = record_event;
    assert_refused(xg_backend_register(&table), "lacks release_event");
    const char *names[] = {NULL, "", "auto", "Mock", "a:b", "a,b", "a-name-that-is-thirty-two-bytes-"};
    table = good;
    for (int i = 0; i < COUNT_OF(names); i++) {
        table.name = names[i];
        assert_refused(xg_backend_register(&table), "lower-case");
    }
    table.name = "cuda";
    assert_refused(xg_backend_register(&table), "already registered");
    assert_refused(xg_backend_register(NULL), "NULL");
}
END_TEST

START_TEST(tables_of_other_versions_work)
{
    /* What lies past an older table's end, or a newer table's known part, must go unread. */
    static struct {
        xg_backend table;
        char later[64];
    } other;
    size_t known = _i ? sizeof other.table : offsetof(xg_backend, record_event);
    memset(&other, 0xA5, sizeof other);
    memcpy(&other, mock_backend(), known);
    other.table.struct_size = _i ? sizeof other : known;
    assert_ok(xg_backend_register(&other.table));
    xg_context *context = open_device("mock");
    xg_event *event;
    assert_ok(xg_event_create(context, &event));
    assert_ok(xg_event_record(event));
    assert_fills(context);
}
END_TEST

START_TEST(a_missing_primitive_is_named)
{
    xg_kernel *kernel = mock_backend()->kernels[0].kernel;
    static xg_kernel_entry entries[3];
    entries[0] = (xg_kernel_entry){XG_OP_COPY, XG_EVERY_DTYPE, kernel};
    entries[1] = (xg_kernel_entry){1000, XG_EVERY_DTYPE, kernel};
    mock_backend()->kernels = entries;
    xg_context *context = open_mock((xg_context_options){0});
    ck_assert(!xg_supports(context, XG_OP_SOFTMAX, XG_FLOAT32));
    xg_tensor x = VECTOR(((float[]){1, 2}), XG_FLOAT32);
    assert_fails(xg_softmax(context, &x, 0, &x), XG_ERROR_UNSUPPORTED,
                 "mock:0 has no reduce kernel for float32");
    ck_assert_uint_eq(stats_of(context).in_use, 0);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_plugin_loads_by_function_and_by_variable, 0, 2);
    tcase_add_test(tests, a_bad_file_is_named);
    tcase_add_test(tests, a_bad_table_is_refused);
    tcase_add_loop_test(tests, tables_of_other_versions_work, 0, 2);
    tcase_add_test(tests, a_missing_primitive_is_named);
}
