/* The slice engine trusts each kernel's description of its operands, so this holds it to the op's
 * signature.
 */
#include "backends/cpu/kernels/kernels.h"
#include "tests/unit/support.h"

static const xg_op SLICE_OPS[] = {
#define XG_SLICE_OP(NUMBER, name, launcher) XG_OP_##NUMBER,
#include "backends/cpu/kernels/ops/list.h"
};

START_TEST(roles_match_the_signature_and_fit_in_a_tile)
{
    const xg_signature *signature = xg_signature_of(SLICE_OPS[_i]);
    const xg_cpu_slice_op *op = xg_cpu_portable.slices[XG_FLOAT32]->ops[signature->op];
    int counts[INDEX_IN + 1] = {0};
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        const xg_parameter *parameter = &signature->parameters[i];
        operand_role role = op->roles[i];
        ck_assert(parameter->name ? role != 0 : role == 0 || role == INDEX_IN);
        ck_assert_int_eq(role == MASK_IN, parameter->dtype == XG_BOOL);
        ck_assert_int_eq(role == ELEMENT_OUT || role == SLICE_OUT, (parameter->traits & XG_OUTPUT) != 0);
        counts[role]++;
    }
    ck_assert(counts[ELEMENT_IN] >= 1 && counts[ELEMENT_IN] <= MAX_ELEMENT_INPUTS);
    ck_assert(counts[SLICE_IN] <= MAX_SLICE_INPUTS && counts[ELEMENT_OUT] <= 1 && counts[SLICE_OUT] <= 1);
    ck_assert(counts[MASK_IN] <= 1 && counts[INDEX_IN] <= 1);
    ck_assert_uint_eq(signature->dtypes, XG_FLOAT_DTYPES);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, roles_match_the_signature_and_fit_in_a_tile, 0, COUNT_OF(SLICE_OPS));
}
