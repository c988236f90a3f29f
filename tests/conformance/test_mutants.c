/* Tests the suite itself: a device with any one fault must fail it, and a sound one must pass. */
#include "tests/conformance/mutant.h"
#include "tests/unit/support.h"
#include "tools/conformance/suite.h"

static const xg_backend *find_backend(const char *name)
{
    (void)name;
    return mutant_backend();
}

static struct suite_options quick_run_on(const char *device)
{
    assert_ok(xg_backend_register(mutant_backend()));
    return (struct suite_options){.context = {sizeof(xg_context_options), device, .threads = 1},
                                  .effort = QUICK,
                                  .groups = UINT64_MAX,
                                  .dtypes = UINT64_MAX,
                                  .find_backend = find_backend};
}

static struct suite_report *run(const struct suite_options *options)
{
    struct suite_report *report;
    const char *reason;
    ck_assert_msg(suite_run(options, &report, &reason) == XG_OK, "%s", reason);
    return report;
}

/* Only the cases that take no random number run, so a mutant that fails here fails at every seed. */
START_TEST(every_mutant_fails)
{
    struct suite_options options = quick_run_on("mutant:0");
    options.groups = BIT(GROUP_PRIMITIVES);
    options.stop_at_failure = true;
    int count, survivors = 0;
    const struct mutant *mutants = list_mutants(&count);
    for (active_mutant = mutants; active_mutant < mutants + count; active_mutant++) {
        options.dtypes = BIT(active_mutant->dtype);
        options.seed++;
        struct suite_report *report = run(&options);
        if (cell_verdict(&report->total) != FAILED) {
            printf("survived: %s\n", active_mutant->name);
            survivors++;
        }
        suite_report_free(report);
    }
    active_mutant = NULL;
    printf("%d of %d mutants failed the suite\n", count - survivors, count);
    (void)fflush(stdout);
    ck_assert_int_eq(survivors, 0);
}
END_TEST

/* The loop's index is the dtype that the device lacks, or 0. */
START_TEST(a_sound_device_passes_unless_it_lacks_a_required_dtype)
{
    char device[16], reason[32];
    (void)snprintf(device, sizeof device, "mutant:%d", _i);
    (void)snprintf(reason, sizeof reason, "the device has no %s", _i ? xg_dtype_name(_i) : "");
    bool required = _i == XG_BOOL || _i == XG_INT64 || _i == XG_FLOAT32;
    struct suite_options options = quick_run_on(device);
    struct suite_report *report = run(&options);
    for (int group = 0; group < GROUP_END; group++) {
        for (xg_dtype dtype = 0; dtype < XG_DTYPE_END; dtype++) {
            const struct cell *cell = &report->cells[group][dtype];
            if (cell->failures && !(required && strstr(cell->failures->message, reason)))
                ck_abort_msg("%s: %s", cell->failures->name, cell->failures->message);
            if (cell->counts[SKIPPED])
                ck_assert_str_eq(cell->skip_reason, reason);
            if (cell_cases(cell) && !required && (!_i || (dtype != _i && xg_dtypes[dtype].compute != _i)))
                ck_assert_int_eq(cell_verdict(cell), PASSED);
        }
    }
    ck_assert_int_eq(cell_verdict(&report->total), required ? FAILED : PASSED);
    ck_assert(_i || report->total.counts[SKIPPED] == 0);
    suite_report_free(report);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_mutant_fails);
    tcase_add_loop_test(tests, a_sound_device_passes_unless_it_lacks_a_required_dtype, 0, XG_DTYPE_END);
}
