#include "tests/unit/support.h"

#include "tests/unit/required.h"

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

/* Check has no skips, so they are failures whose message starts with this. */
#define SKIPPED "skipped: "

void skip_test(const char *reason)
{
    ck_abort_msg(SKIPPED "%s", reason);
}

xg_context *open_or_skip(const char *device)
{
    xg_context *context;
    xg_status status =
        xg_context_create(&(xg_context_options){sizeof(xg_context_options), .device = device}, &context);
    if (status == XG_ERROR_UNAVAILABLE && !is_required(device))
        skip_test(xg_last_error());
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

xg_tensor upload_as(xg_context *context, xg_tensor host, xg_dtype dtype)
{
    xg_tensor tensor;
    assert_ok(xg_tensor_alloc(context, dtype, host.rank, host.shape, &tensor));
    assert_ok(xg_copy(context, &host, &tensor));
    return tensor;
}

xg_tensor upload(xg_context *context, xg_tensor host)
{
    return upload_as(context, host, host.dtype);
}

/* Prints the skips, the totals and any failures. Returns the program's exit status. */
static int report(SRunner *runner)
{
    int unpassed = srunner_ntests_failed(runner), passed = srunner_ntests_run(runner) - unpassed,
        skipped = 0;
    TestResult **results = srunner_failures(runner);
    for (int i = 0; i < unpassed; i++) {
        bool is_skip = strncmp(tr_msg(results[i]), SKIPPED, strlen(SKIPPED)) == 0;
        skipped += is_skip;
        if (is_skip)
            puts(tr_msg(results[i]));
    }
    free(results);
    printf("%d passed, %d failed, %d skipped\n", passed, unpassed - skipped, skipped);
    if (unpassed > skipped) {
        srunner_print(runner, CK_NORMAL);
        return EXIT_FAILURE;
    }
    return passed ? EXIT_SUCCESS : skipped ? EXIT_SKIP : EXIT_FAILURE;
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
    srunner_run_all(runner, CK_SILENT);
    int status = report(runner);
    srunner_free(runner);
    return status;
}
