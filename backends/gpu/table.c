#include "backends/gpu/job.h"

const xg_kernel_entry xg_gpu_kernels[] = {
    {XG_OP_COPY, XG_EVERY_DTYPE, xg_gpu_copy},
    {XG_OP_MAP, XG_EVERY_DTYPE, xg_gpu_map},
    {XG_OP_REDUCE, XG_COMPUTE_DTYPES, xg_gpu_reduce},
    {XG_OP_SCAN, XG_COMPUTE_DTYPES, xg_gpu_scan},
    {XG_OP_GATHER, XG_EVERY_DTYPE, xg_gpu_gather},
    {XG_OP_SCATTER, XG_EVERY_DTYPE, xg_gpu_scatter},
    {XG_OP_MASKED_FILL, XG_EVERY_DTYPE, xg_gpu_masked_fill},
    {XG_OP_MASKED_FILL_GRAD, XG_EVERY_DTYPE, xg_gpu_masked_fill_grad},
    {XG_OP_MASKED_SELECT, XG_EVERY_DTYPE, xg_gpu_masked_select},
    {XG_OP_MASKED_SELECT_GRAD, XG_EVERY_DTYPE, xg_gpu_masked_select_grad},
    {XG_OP_SOFTMAX, XG_FLOAT_DTYPES, xg_gpu_softmax},
    {XG_OP_SOFTMAX_GRAD, XG_FLOAT_DTYPES, xg_gpu_softmax_grad},
    {XG_OP_LOGCUMSUMEXP, XG_FLOAT_DTYPES, xg_gpu_logcumsumexp},
    {XG_OP_LOGCUMSUMEXP_GRAD, XG_FLOAT_DTYPES, xg_gpu_logcumsumexp_grad},
    {XG_OP_P_NORM, XG_FLOAT_DTYPES, xg_gpu_p_norm},
    {XG_OP_P_NORM_GRAD, XG_FLOAT_DTYPES, xg_gpu_p_norm_grad},
    {0},
};
