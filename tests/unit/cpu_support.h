/* Loop tests run once for each of these instruction sets. */
#ifndef TESTS_UNIT_CPU_SUPPORT_H
#define TESTS_UNIT_CPU_SUPPORT_H

#include "tests/unit/support.h"

static const char *const ISAS[] = {"portable", "avx2", "avx512", "neon"};

/* Opens a context on ISAS[isa]. If the processor lacks that set, it skips the test. */
static inline xg_context *open_isa(int isa, int threads, xg_kernel_choice kernels)
{
    xg_context_options options = {sizeof options, "cpu", .cpu_isa = ISAS[isa], .threads = threads,
                                  .kernels = kernels};
    xg_context *context;
    xg_status status = xg_context_create(&options, &context);
    if (status == XG_ERROR_UNAVAILABLE)
        skip_test(xg_last_error());
    assert_ok(status);
    return context;
}

#endif
