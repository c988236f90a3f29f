/* Defines KERNELS: those that work on tiles, of ELEMENT_DTYPE, in reals of REAL_BYTES. */
#include "backends/cpu/kernels/ops/logcumsumexp.h"
#include "backends/cpu/kernels/ops/p_norm.h"
#include "backends/cpu/kernels/ops/softmax.h"
#include "backends/cpu/kernels/slice/transpose.h"

#define OP(name) [XG_OP_##name - XG_OP_SOFTMAX]

const xg_cpu_tile_kernels KERNELS = {
    .ops = {OP(SOFTMAX) = {softmax, join_exponentials, 1},
            OP(SOFTMAX_GRAD) = {softmax_grad, join_totals, 0},
            OP(LOGCUMSUMEXP) = {logcumsumexp, join_exponentials, 1},
            OP(LOGCUMSUMEXP_GRAD) = {logcumsumexp_grad, join_exponentials, 2},
            OP(P_NORM) = {p_norm, join_powers, 1}, OP(P_NORM_GRAD) = {p_norm_grad, join_powers, 1}},
    .rows_to_lanes = rows_to_lanes,
    .lanes_to_rows = lanes_to_rows,
};
