#include "tools/conformance/oracle.h"

const struct oracle *oracle_of(xg_op op)
{
    static const struct oracle *const oracles[XG_OP_END] = {
#define XG_OP(NUMBER, name, ...) [XG_OP_##NUMBER] = &name##_oracle,
#include "include/internal/op_list.h"
    };
    return oracles[op];
}

bool selects_elements(xg_op op)
{
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (oracle_of(op)->shapes[i] == SHAPE_COMPRESSED)
            return true;
    return false;
}

xg_op forward_of(xg_op op)
{
    for (xg_op forward = 1; forward < XG_OP_END; forward++)
        if (names_gradient_of(xg_op_name(op), xg_op_name(forward)))
            return forward;
    return 0;
}

bool names_gradient_of(const char *gradient, const char *name)
{
    size_t length = strlen(name);
    return strncmp(gradient, name, length) == 0 && strcmp(gradient + length, "_grad") == 0;
}
