/* Runs the suite under Check: on every device present, and on the cpu with each instruction set. The best
 * instruction set gets a standard run with both kinds of kernel; composite rules elsewhere get a quick one.
 */
#include "tools/conformance/suite.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

static void check_conformance(xg_context_options context, enum effort effort)
{
    struct suite_options options = {
        .context = context, .seed = 1, .effort = effort, .groups = UINT64_MAX, .dtypes = UINT64_MAX};
    options.context.struct_size = sizeof context;
    struct suite_report *report;
    const char *reason;
    xg_status status = suite_run(&options, &report, &reason);
    if (status == XG_ERROR_UNAVAILABLE && context.cpu_isa) {
        printf("skipped: %s\n", reason);
        return;
    }
    ck_assert_msg(status == XG_OK, "%s", reason);
    for (int group = 0; group < GROUP_LIMIT; group++)
        for (int dtype = 0; dtype <= LAST_DTYPE; dtype++)
            for (const struct failure *failure = report->cells[group][dtype].failures; failure;
                 failure = failure->next)
                printf("FAILED %s: %s\n%s", failure->name, failure->message, failure->notes);
    struct cell total = report->total;
    printf("%s (%s), %s kernels: %d passed, %d failed, %d skipped\n", xg_device_id(report->device),
           report->variant, context.kernels == XG_KERNELS_COMPOSITE ? "composite" : "its own",
           total.counts[PASSED], total.counts[FAILED], total.counts[SKIPPED]);
    (void)fflush(stdout);
    suite_report_free(report);
    ck_assert_int_eq(total.counts[FAILED], 0);
    ck_assert_int_gt(total.counts[PASSED], 0);
    if (strcmp(context.device, "cpu") == 0)
        ck_assert_int_eq(total.counts[SKIPPED], 0);
}

static const char *const instruction_sets[] = {"portable", "avx2", "avx512", "neon"};

START_TEST(cpu_fused)
{
    check_conformance(
        (xg_context_options){.device = "cpu", .cpu_isa = instruction_sets[_i], .kernels = XG_KERNELS_FUSED},
        STANDARD);
}
END_TEST

START_TEST(cpu_composite)
{
    check_conformance((xg_context_options){.device = "cpu",
                                           .cpu_isa = instruction_sets[_i],
                                           .kernels = XG_KERNELS_COMPOSITE},
                      QUICK);
}
END_TEST

START_TEST(cpu_composite_at_length)
{
    check_conformance((xg_context_options){.device = "cpu", .kernels = XG_KERNELS_COMPOSITE}, STANDARD);
}
END_TEST

/* Drivers are loaded only here, after Check has forked. */
START_TEST(other_devices)
{
    int backends, devices;
    ck_assert_int_eq(xg_backend_count(&backends), XG_OK);
    for (int backend = 1; backend < backends; backend++) {
        if (xg_device_count(xg_backend_name(backend), &devices) != XG_OK)
            printf("skipped: %s\n", xg_last_error());
        for (int index = 0; index < devices; index++) {
            const xg_device *device;
            ck_assert_int_eq(xg_device_get(xg_backend_name(backend), index, &device), XG_OK);
            xg_context_options context = {.device = xg_device_id(device), .kernels = XG_KERNELS_AUTO};
            check_conformance(context, STANDARD);
            context.kernels = XG_KERNELS_COMPOSITE;
            check_conformance(context, QUICK);
        }
    }
}
END_TEST

int main(void)
{
    TCase *cpu = tcase_create("cpu"), *others = tcase_create("others");
    tcase_add_loop_test(cpu, cpu_fused, 0, COUNT_OF(instruction_sets));
    tcase_add_loop_test(cpu, cpu_composite, 0, COUNT_OF(instruction_sets));
    tcase_add_test(cpu, cpu_composite_at_length);
    tcase_add_test(others, other_devices);
    tcase_set_timeout(cpu, 0);
    tcase_set_timeout(others, 0);

    Suite *suite = suite_create("conformance");
    suite_add_tcase(suite, cpu);
    suite_add_tcase(suite, others);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
