#include "tests/unit/support.h"

#include <stdlib.h>

char **test_arguments;

xg_context *open_context(xg_context_options options)
{
    options.struct_size = sizeof options;
    xg_context *context;
    assert_ok(xg_context_create(&options, &context));
    return context;
}

xg_context *open_device(const char *device)
{
    return open_context((xg_context_options){.device = device});
}

xg_context *open_if_present(const char *device)
{
    xg_context *context;
    xg_status status =
        xg_context_create(&(xg_context_options){sizeof(xg_context_options), .device = device}, &context);
    if (status == XG_ERROR_UNAVAILABLE)
        printf("skipped: %s\n", xg_last_error());
    else
        assert_ok(status);
    return context;
}

xg_context *open_mock(xg_context_options options)
{
    assert_ok(xg_backend_register(mock_backend()));
    options.device = options.device ? options.device : "mock:0";
    return open_context(options);
}

xg_memory_stats stats_of(xg_context *context)
{
    xg_memory_stats stats = {.struct_size = sizeof stats};
    assert_ok(xg_memory_get_stats(context, &stats));
    return stats;
}

xg_tensor upload(xg_context *context, xg_tensor host)
{
    xg_tensor tensor;
    assert_ok(xg_tensor_alloc(context, host.dtype, host.rank, host.shape, &tensor));
    assert_ok(xg_copy(context, &host, &tensor));
    return tensor;
}

int main(int argc, char **argv)
{
    /* The tests set the variables that they are about. */
    const char *variables[] = {"CROSSGRAD_BACKEND", "CROSSGRAD_THREADS", "CROSSGRAD_CPU_ISA",
                               "CROSSGRAD_KERNELS", "CROSSGRAD_TRACE",   "CROSSGRAD_PLUGINS"};
    for (int i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);

    test_arguments = argv;
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 600);
    add_tests(tests);
    Suite *suite = suite_create(argc > 0 ? basename(argv[0]) : "tests");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
