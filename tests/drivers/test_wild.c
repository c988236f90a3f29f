/* Tests drivers that are missing, old or broken, as they are found in the wild. The arguments are the
 * backend, the path of its stand-in, and the path of a stand-in that lacks a function. */
#include "tests/drivers/sheet.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum { WHOLE, LACKING, ABSENT } library_kind;

typedef struct wild_driver {
    const char *variable, *value;
    const char *reason, *remedy; /* words that the message must have */
    library_kind library;
    bool driver_prints;
    bool fails; /* whether the status is XG_ERROR_DEVICE, and not XG_ERROR_UNAVAILABLE */
} wild_driver;

static const wild_driver cuda_drivers[] = {
    {.reason = "libcuda.so.1 cannot be loaded", "install the NVIDIA driver", ABSENT},
    {.reason = "lacks cuLaunchKernel", "update the NVIDIA driver", LACKING},
    {"FAKE_CUDA_FAULT", "stub", "the toolkit's stub", "install the NVIDIA driver", .library = WHOLE},
    {"FAKE_CUDA_FAULT", "old_driver", "too old: it has CUDA 11.4", "update the NVIDIA driver",
     .library = WHOLE},
    {"FAKE_CUDA_FAULT", "old_driver", "too old: it has CUDA 11.4", "update the NVIDIA driver",
     .library = LACKING},
    {"FAKE_CUDA_FAULT", "old_ptx", "too old for this build's PTX", "update the NVIDIA driver",
     .library = WHOLE},
    {"FAKE_CUDA_FAULT", "old_gpu", "compute capability is 7.0", "choose the opencl backend",
     .library = WHOLE},
    {"FAKE_CUDA_FAULT", "no_jit", "no machine code", "-Dgpu_architectures", .library = WHOLE},
    {"FAKE_CUDA_FAULT", "mismatch", "does not match", "reboot", .library = WHOLE},
    {"FAKE_CUDA_FAULT", "exclusive", "another process", "nvidia-smi", .library = WHOLE},
    {"FAKE_CUDA_DEVICES", "0", "finds no GPU", "CUDA_VISIBLE_DEVICES", .library = WHOLE},
    {0},
};

static const wild_driver opencl_drivers[] = {
    {.reason = "libOpenCL.so.1 cannot be loaded", "install an OpenCL loader", ABSENT},
    {.reason = "lacks clEnqueueMarkerWithWaitList", "install a loader for OpenCL 1.2", LACKING},
    {"FAKE_OPENCL_FAULT", "no_platform", "no platform", "install your device's OpenCL driver",
     .library = WHOLE},
    {"FAKE_OPENCL_FAULT", "no_device", "no device", "install PoCL", .library = WHOLE},
    {"FAKE_OPENCL_FAULT", "old_device", "older than OpenCL 1.2", "update the driver", .library = WHOLE},
    {"FAKE_OPENCL_FAULT", "no_compiler", "no compiler", "update the driver", .library = WHOLE},
    {"FAKE_OPENCL_EMBEDDED", "int64", "no 64-bit integers", "choose another device", .library = WHOLE},
    {"FAKE_OPENCL_EMBEDDED", "infinities", "no infinities", "choose another device", .library = WHOLE},
    {"FAKE_OPENCL_EMBEDDED", "rounding", "round to nearest", "choose another device", .library = WHOLE},
    {"FAKE_OPENCL_EMBEDDED", "local_memory", "32 KiB of local", "choose another device", .library = WHOLE},
    {"FAKE_OPENCL_EMBEDDED", "parameters", "1024 bytes", "choose another device", .library = WHOLE},
    {"FAKE_OPENCL_FAULT", "lost_writes", "wrong answer in a test of the kernel fill", "update the driver",
     .fails = true},
    {"FAKE_OPENCL_FAULT", "short_loops", "ends long loops early", "update the driver", .fails = true},
    {"FAKE_OPENCL_FAULT", "build", "words from the compiler", "update it", .driver_prints = true},
    {0},
};

static const char *backend, *driver_name, *paths[] = {[ABSENT] = "/nonexistent/driver.so"};
static const wild_driver *drivers;
static library_kind library;
static int drivers_opened;

/* This replaces the C library's dlopen, so that the machine's own drivers play no part. */
void *dlopen(const char *file, int mode)
{
    if (file && (strcmp(file, "libcuda.so.1") == 0 || strcmp(file, "libOpenCL.so.1") == 0)) {
        file = paths[strcmp(file, driver_name) == 0 ? library : ABSENT];
        drivers_opened++;
    }
    void *(*next)(const char *, int), *address = dlsym(RTLD_NEXT, "dlopen");
    memcpy(&next, &address, sizeof next);
    return next(file, mode);
}

static void install(const wild_driver *driver)
{
    library = driver->library;
    if (driver->variable)
        setenv(driver->variable, driver->value, 1);
    setenv("FAKE_OPENCL_GROUP_LIMIT", "1", 1); /* This presents a GPU, which `auto` would take. */
}

static const char *automatic_choice(void)
{
    xg_context *context = open_device("auto");
    const char *choice = xg_device_backend(xg_context_device(context));
    xg_context_destroy(context);
    return choice;
}

START_TEST(auto_takes_a_sound_driver)
{
    install(&(wild_driver){.library = WHOLE});
    ck_assert_str_eq(automatic_choice(), backend);
}
END_TEST

START_TEST(cpu_loads_no_driver)
{
    xg_context *context = open_device("cpu");
    check_context_works(context);
    xg_context_destroy(context);
    ck_assert_int_eq(drivers_opened, 0);
}
END_TEST

START_TEST(asking_for_it_gives_the_reason_and_the_remedy)
{
    install(&drivers[_i]);
    xg_context *context;
    xg_context_options options = {sizeof options, .device = backend};
    xg_status status = drivers[_i].fails ? XG_ERROR_DEVICE : XG_ERROR_UNAVAILABLE;
    assert_fails(xg_context_create(&options, &context), status, drivers[_i].reason);
    assert_fails(xg_context_create(&options, &context), status, drivers[_i].remedy);
}
END_TEST

START_TEST(auto_moves_on_in_silence)
{
    install(&drivers[_i]);
    FILE *output = tmpfile();
    ck_assert_ptr_nonnull(output);
    ck_assert(dup2(fileno(output), STDOUT_FILENO) >= 0 && dup2(fileno(output), STDERR_FILENO) >= 0);
    ck_assert_str_eq(automatic_choice(), "cpu");
    ck_assert_str_eq(xg_last_error(), "");
    ck_assert_int_eq(fflush(NULL), 0);
    ck_assert(drivers[_i].driver_prints || lseek(STDERR_FILENO, 0, SEEK_END) == 0);
    (void)fclose(output);
}
END_TEST

START_TEST(opencl_groups_are_the_largest_power_of_two_that_fits)
{
    const char *limits[][2] = {{"1", "groups of 1"}, {"12", "groups of 8"}, {"1024", "groups of 256"}};
    setenv("FAKE_OPENCL_GROUP_LIMIT", limits[_i][0], 1);
    xg_context *context = open_device("opencl");
    ck_assert_str_eq(xg_context_variant(context), limits[_i][1]);
    xg_context_destroy(context);
}
END_TEST

START_TEST(opencl_takes_an_embedded_profile_that_has_all_it_needs)
{
    install(&(wild_driver){"FAKE_OPENCL_EMBEDDED", "nothing", .library = WHOLE});
    ck_assert_str_eq(automatic_choice(), "opencl");
}
END_TEST

START_TEST(opencl_without_fp64_lacks_only_the_double_dtypes)
{
    setenv("FAKE_OPENCL_NO_FP64", "1", 1);
    xg_context *context = open_device("opencl");
    for (xg_dtype dtype = XG_BOOL; dtype <= XG_COMPLEX128; dtype++)
        ck_assert_int_eq(xg_supports(context, XG_OP_MASKED_FILL_GRAD, dtype),
                         dtype != XG_FLOAT64 && dtype != XG_COMPLEX128);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    backend = test_arguments[1];
    paths[WHOLE] = test_arguments[2];
    paths[LACKING] = test_arguments[3];
    bool cuda = strcmp(backend, "cuda") == 0;
    driver_name = cuda ? "libcuda.so.1" : "libOpenCL.so.1";
    drivers = cuda ? cuda_drivers : opencl_drivers;
    int count = 0;
    while (drivers[count].reason)
        count++;

    tcase_add_test(tests, auto_takes_a_sound_driver);
    tcase_add_test(tests, cpu_loads_no_driver);
    tcase_add_loop_test(tests, asking_for_it_gives_the_reason_and_the_remedy, 0, count);
    tcase_add_loop_test(tests, auto_moves_on_in_silence, 0, count);
    if (!cuda) {
        tcase_add_loop_test(tests, opencl_groups_are_the_largest_power_of_two_that_fits, 0, 3);
        tcase_add_test(tests, opencl_takes_an_embedded_profile_that_has_all_it_needs);
        tcase_add_test(tests, opencl_without_fp64_lacks_only_the_double_dtypes);
    }
}
