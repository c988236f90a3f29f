/* What the unit tests share. Each test file is a program of its own, and each test a process. */
#ifndef TESTS_UNIT_SUPPORT_H
#define TESTS_UNIT_SUPPORT_H

#include "tests/unit/mock.h"
#include "tools/conformance/random.h"

#include <check.h>
#include <crossgrad/crossgrad.h>
#include <string.h>

/* Each test file defines this. */
void add_tests(TCase *tests);

/* The program's argv. */
extern char **test_arguments;

#define assert_ok(call) ck_assert_msg((call) == XG_OK, "%s failed: %s", #call, xg_last_error())

#define assert_contains(text, words)                                                                       \
    ck_assert_msg(strstr(text, words), "\"%s\" does not say \"%s\"", text, words)

#define assert_fails(call, status, words)                                                                  \
    do {                                                                                                   \
        ck_assert_int_eq(call, status);                                                                    \
        assert_contains(xg_last_error(), words);                                                           \
    } while (0)

#define assert_refused(call, words) assert_fails(call, XG_ERROR_INVALID_ARGUMENT, words)

/* Expands to two arguments, a rank and its extents. */
#define SHAPE(...) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* Makes a host view of rank 1 over a whole array. */
#define VECTOR(array, dtype) xg_host_tensor(array, dtype, SHAPE(COUNT_OF(array)))

/* These fill in struct_size, and fail the test if the context doesn't open. */
xg_context *open_context(xg_context_options options);
xg_context *open_device(const char *device);

/* Ends the test, which then counts as neither passed nor failed. */
void skip_test(const char *reason);

/* Skips the test if the machine has no such device, unless CROSSGRAD_TEST_DEVICES names it. */
xg_context *open_or_skip(const char *device);

/* Registers the mock if need be, and opens device 0 unless the options name one. */
xg_context *open_mock(xg_context_options options);

xg_memory_stats stats_of(xg_context *context);

/* Returns a copy of a host view on the context's device. */
xg_tensor upload(xg_context *context, xg_tensor host);
xg_tensor upload_as(xg_context *context, xg_tensor host, xg_dtype dtype);

#endif
