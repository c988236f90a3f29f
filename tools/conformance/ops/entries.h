/* Each op's entry, defined beside its oracle and listed in entries.c. */
#ifndef CONFORMANCE_ENTRIES_H
#define CONFORMANCE_ENTRIES_H

#include "tools/conformance/draw.h"

extern const struct op_entry copy_entry;
extern const struct op_entry masked_fill_entry, masked_fill_grad_entry;
extern const struct op_entry masked_select_entry, masked_select_grad_entry;
extern const struct op_entry softmax_entry, softmax_grad_entry;
extern const struct op_entry logcumsumexp_entry, logcumsumexp_grad_entry;
extern const struct op_entry p_norm_entry, p_norm_grad_entry;

#endif
