/* The table of kernels that both drivers give the runtime. */
#include "backends/gpu/slices.h"

#define SLOTS(...) .order = {__VA_ARGS__}, .operands = sizeof((int[]){__VA_ARGS__}) / sizeof(int)
#define XG_GPU_SLICE_OP(NUMBER, name, launcher, wide, heavy, scans, inputs, outputs, kept, slots)          \
    const xg_gpu_slice_op xg_gpu_##name##_op = {#name, heavy, scans, inputs, outputs, kept, SLOTS slots};  \
    static xg_status run_##name(xg_queue *queue, const xg_call *call)                                      \
    {                                                                                                      \
        return xg_gpu_launch_##launcher(queue, call, &xg_gpu_##name##_op);                                 \
    }
#include "backends/gpu/slice_op_list.h"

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
    {XG_OP_MASKED_SCATTER, XG_EVERY_DTYPE, xg_gpu_masked_scatter},
    {XG_OP_MASKED_SCATTER_GRAD, XG_EVERY_DTYPE, xg_gpu_masked_select},
    {XG_OP_TOTAL_NORM, XG_FLOAT_DTYPES, xg_gpu_total_norm},
    {XG_OP_CLIP_BY_NORM, XG_FLOAT_DTYPES, xg_gpu_clip_by_norm},
    {XG_OP_SCALE_ADD, XG_FLOAT_DTYPES, xg_gpu_scale_add},
    {XG_OP_MASKED_SOFTMAX_GRAD, XG_FLOAT_DTYPES, run_softmax_grad},
    {XG_OP_CROSS_ENTROPY_GRAD, XG_FLOAT_DTYPES, run_cross_entropy},
#define XG_GPU_SLICE_OP(NUMBER, name, ...) {XG_OP_##NUMBER, XG_FLOAT_DTYPES, run_##name},
#include "backends/gpu/slice_op_list.h"
    {0},
};
