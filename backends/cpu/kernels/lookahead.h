/* A block of input is read once and then worked on in the cache, which would leave memory idle. So every
 * loop that works on it also prefetches a little of what comes next. */
#ifndef XG_CPU_KERNELS_LOOKAHEAD_H
#define XG_CPU_KERNELS_LOOKAHEAD_H

#include "backends/cpu/common.h"

/* The sum may point anywhere. */
INLINE void prefetch(const void *address, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)offset));
}

/* Integers, because they may point anywhere. */
typedef struct lookahead {
    uintptr_t addresses[2], step;
} lookahead;

INLINE void look_ahead(lookahead *ahead)
{
    for (int i = 0; i < 2; i++) {
        __builtin_prefetch((const void *)ahead->addresses[i]);
        ahead->addresses[i] += ahead->step;
    }
}

/* For a loop with nothing to prefetch: an address that is in the cache anyway. */
static inline void look_nowhere(lookahead *ahead)
{
    *ahead = (lookahead){{(uintptr_t)ahead, (uintptr_t)ahead}, 0};
}

#endif
