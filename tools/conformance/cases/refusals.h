#ifndef CONFORMANCE_REFUSALS_H
#define CONFORMANCE_REFUSALS_H

#include "tools/conformance/trial.h"

/* Fails the trial unless the status is as expected, the message names the op (if not 0) and has each of
 * the words, and the trial's context still works. */
void check_refusal(struct trial *trial, xg_status status, xg_status expected, xg_op op, const char *words);

#endif
