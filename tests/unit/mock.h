/* The backend "mock" presents the cpu backend's kernels as an accelerator, so that the runtime stages
 * operands for it. It counts every call that the runtime makes, and can fail any of them. */
#ifndef TESTS_UNIT_MOCK_H
#define TESTS_UNIT_MOCK_H

#include <crossgrad/backend.h>

enum { MOCK_DEVICES = 2 };

extern struct mock {
    long calls, allocations, blocks, waits,
        kernels;             /* counts so far; `blocks` counts those not yet released */
    long fail_at;            /* The call of this number gives XG_ERROR_DEVICE. */
    uint64_t capacity, used; /* bytes; a capacity of 0 is unlimited */
    long fused_to_accept; /* how many fused calls run before the rest are declined, or negative for all */
    uint64_t capture_id;
    xg_call last_call;
    xg_operand last_operands[4];
} mock;

/* Returns the mock's table, for a test to alter or register. Device 1 has no double dtypes. */
xg_backend *mock_backend(void);

#endif
