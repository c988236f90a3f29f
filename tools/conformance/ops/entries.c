#include "tools/conformance/ops/entries.h"

static const struct op_entry *const entries[] = {
    &copy_entry,          &masked_fill_entry,        &masked_fill_grad_entry,
    &masked_select_entry, &masked_select_grad_entry, &softmax_entry,
    &softmax_grad_entry,  &logcumsumexp_entry,       &logcumsumexp_grad_entry,
    &p_norm_entry,        &p_norm_grad_entry,
};

const struct op_entry *op_entry(xg_op op)
{
    for (int i = 0; i < COUNT_OF(entries); i++)
        if (entries[i]->op == op)
            return entries[i];
    return NULL;
}
