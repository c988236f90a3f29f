/* Backend "mock": the cpu backend's kernels dressed as an accelerator, so that the runtime stages for it,
 * and with a hand on every call that the runtime makes. */
#ifndef TESTS_UNIT_MOCK_H
#define TESTS_UNIT_MOCK_H

#include <crossgrad/backend.h>

enum { MOCK_DEVICES = 2 };

extern struct mock {
    long calls, allocations, blocks, waits, kernels; /* so far; blocks counts those still out */
    long fail_at;                                    /* the call of this number gives XG_ERROR_DEVICE */
    uint64_t capacity, used;                         /* bytes, if capacity is not 0 */
    long fused_to_accept;                            /* then it declines them; negative for all */
    uint64_t capture_id;
    xg_call last_call;
    xg_operand last_operands[4];
} mock;

/* Its table, for a test to alter or register. Device 1 has no double dtypes. */
xg_backend *mock_backend(void);

#endif
