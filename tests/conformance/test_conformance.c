/* test_conformance BACKEND quick|standard|primitives [ISA]: runs the conformance suite on every device of a
 * built-in backend, with its fused kernels at that effort, and quickly with the composite rules.
 * `primitives` leaves out the other cases. ISA chooses the cpu's instruction set.
 *
 * A backend without a device is skipped, unless it is in the comma-separated list CROSSGRAD_TEST_DEVICES.
 * So is an instruction set that the processor lacks. */
#include "runtime/device/registry.h"
#include "tests/unit/required.h"
#include "tools/conformance/suite.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

static const char *backend, *cpu_isa;
static enum effort chosen_effort;
static uint64_t groups;

static const xg_backend *find_backend(const char *name)
{
    xg_error error;
    return &xg_find_backend(name, &error)->backend;
}

/* A device may lack a whole dtype, such as float64. In the dtypes that it has, it must have every op. */
static void check_kernels_exist(xg_context *context)
{
    for (xg_op op = 1; op < XG_OP_END; op++)
        for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
            if (xg_dtype_in(dtype, xg_signature_of(op)->dtypes) && xg_supports(context, XG_OP_COPY, dtype))
                ck_assert_msg(xg_supports(context, op, dtype), "%s has no kernel for %s in %s", backend,
                              xg_op_name(op), xg_dtype_name(dtype));
}

/* The suite skips a call that has no kernel, such as one with float32 results. A built-in backend must have
 * them all. */
static int count_missing_kernels(const struct suite_report *report)
{
    int missing = 0;
    for (int group = 0; group < GROUP_END; group++) {
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++) {
            if (strcmp(report->cells[group][dtype].skip_reason, NO_KERNEL) != 0)
                continue;
            printf("FAILED %s in %s: %s\n", group_name(group), dtype ? xg_dtype_name(dtype) : "any dtype",
                   NO_KERNEL);
            missing++;
        }
    }
    return missing;
}

static void print_report(const struct suite_report *report, xg_kernel_choice kernels)
{
    for (int group = 0; group < GROUP_END; group++)
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++)
            for (const struct failure *failure = report->cells[group][dtype].failures; failure;
                 failure = failure->next)
                printf("FAILED %s: %s\n%s", failure->name, failure->message, failure->notes);
    const int *counts = report->total.counts;
    printf("%s (%s), %s kernels: %d passed, %d failed, %d skipped\n", xg_device_id(report->device),
           report->variant, kernels == XG_KERNELS_FUSED ? "fused" : "composite", counts[PASSED],
           counts[FAILED], counts[SKIPPED]);
    (void)fflush(stdout);
}

static void check_conformance(const char *device, xg_kernel_choice kernels, enum effort effort)
{
    struct suite_options options = {
        .context = {sizeof options.context, device, cpu_isa, .kernels = kernels},
        .seed = 1,
        .effort = effort,
        .groups = groups,
        .dtypes = UINT64_MAX,
        .find_backend = find_backend};
    /* The primitives are the same under either choice of kernels. */
    if (kernels == XG_KERNELS_COMPOSITE)
        options.groups &= ~BIT(GROUP_PRIMITIVES);
    if (!options.groups)
        return;
    xg_context *context;
    xg_status status = xg_context_create(&options.context, &context);
    ck_assert_msg(status == XG_OK, "%s", xg_last_error());
    check_kernels_exist(context);
    bool on_cpu = is_cpu(context);
    xg_context_destroy(context);

    struct suite_report *report;
    const char *reason;
    status = suite_run(&options, &report, &reason);
    ck_assert_msg(status == XG_OK, "%s", reason);
    print_report(report, kernels);
    struct cell total = report->total;
    int missing_kernels = count_missing_kernels(report);
    suite_report_free(report);
    ck_assert_int_eq(missing_kernels, 0);
    ck_assert_int_eq(total.counts[FAILED], 0);
    ck_assert_int_gt(total.counts[PASSED], 0);
    if (on_cpu)
        ck_assert_int_eq(total.counts[SKIPPED], 0);
}

/* The composite rules are the same on every backend, so only the cpu gives them a standard run. A quick run
 * spends that time on the kernels that users get. */
START_TEST(default_instruction_set)
{
    check_conformance("cpu", chosen_effort == QUICK ? XG_KERNELS_FUSED : XG_KERNELS_COMPOSITE, STANDARD);
}
END_TEST

START_TEST(each_device)
{
    const xg_device *device;
    ck_assert_int_eq(xg_device_get(backend, _i, &device), XG_OK);
    check_conformance(xg_device_id(device), XG_KERNELS_FUSED, chosen_effort);
    check_conformance(xg_device_id(device), XG_KERNELS_COMPOSITE, QUICK);
}
END_TEST

static int report_missing(const char *name)
{
    printf("%s: there is no %s device: %s\n",
           is_required(name) ? "required by CROSSGRAD_TEST_DEVICES" : "skipped", name, xg_last_error());
    return is_required(name) ? EXIT_FAILURE : EXIT_SKIP;
}

static bool lacks_instruction_set(void)
{
    xg_context *context;
    xg_status status = xg_context_create(
        &(xg_context_options){sizeof(xg_context_options), "cpu", .cpu_isa = cpu_isa}, &context);
    xg_context_destroy(context);
    return status == XG_ERROR_UNAVAILABLE;
}

int main(int count, char **arguments)
{
    const char *run = count == 3 || count == 4 ? arguments[2] : "";
    chosen_effort = strcmp(run, "standard") == 0 ? STANDARD : QUICK;
    groups = strcmp(run, "primitives") == 0 ? BIT(GROUP_PRIMITIVES) : UINT64_MAX;
    if (chosen_effort == QUICK && groups == UINT64_MAX && strcmp(run, "quick") != 0) {
        (void)fputs("Usage: test_conformance BACKEND quick|standard|primitives [ISA]\n", stderr);
        return EXIT_FAILURE;
    }
    backend = arguments[1];
    cpu_isa = arguments[3];
    int devices;
    if (xg_device_count(backend, &devices) != XG_OK)
        return report_missing(backend);
    if (cpu_isa && lacks_instruction_set())
        return report_missing(cpu_isa);

    TCase *tests = tcase_create(backend);
    if (strcmp(backend, "cpu") == 0 && !cpu_isa)
        tcase_add_test(tests, default_instruction_set);
    else
        tcase_add_loop_test(tests, each_device, 0, devices);
    Suite *suite = suite_create("conformance");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);

    /* Counting the devices loaded the driver, which would not work in a forked child. */
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_NORMAL);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
