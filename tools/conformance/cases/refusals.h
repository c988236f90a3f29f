#ifndef CONFORMANCE_REFUSALS_H
#define CONFORMANCE_REFUSALS_H

#include "tools/conformance/trial.h"

/* Checks a call that returned `status` and should have failed with `wanted`. The library's message must
 * name `op`, unless that is 0, and contain each of the space-separated `words`. The trial's context must
 * still work afterwards. */
void check_refusal(struct trial *trial, xg_status status, xg_status wanted, xg_op op, const char *words);

#endif
