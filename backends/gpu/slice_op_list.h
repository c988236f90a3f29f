/* The ops that the GPUs run along one axis. Each line gives the build its family, kernels/<name>.h, with a
 * variant for each float dtype. It also gives table.c an entry, and both the host and the kernel their
 * description of the operands. Define XG_GPU_SLICE_OP before including this file, which undefines it.
 *
 *   NUMBER, name   The op is XG_OP_<NUMBER>, and its family and its kernel are called `name`.
 *   launcher       xg_gpu_launch_<launcher>, of slices.h, chooses the launches.
 *   wide           Whether the family has wide variants too, because the op's tiles may mix dtypes.
 *   heavy          Whether a thread needs more than 64 registers on rows. Groups then have the usual size,
 *                  so that a multiprocessor holds XG_GPU_HEAVY_GROUPS of them and not one large one.
 *   scans          Whether the kernel needs a slice's elements in order.
 *   in             How many operands the kernel reads in tiles. They take its first slots.
 *   out            How many operands it writes in tiles. They take the next slots.
 *   kept           How many of the first inputs it reads in both of two passes.
 *   slots          The index of the call's operand in each slot. Any slot after the inputs and the outputs
 *                  is a mask, or has one element for each slice.
 *
 * A family may serve a second op, which then has a line in table.c. The slots here are those of the op with
 * more operands.
 *
 * The build reads this file too, and expects one op on each line.
 */

/* clang-format off */
/*              NUMBER             name               launcher   wide heavy scans in out kept slots */
XG_GPU_SLICE_OP(SOFTMAX,           softmax,           reduction, 1,   0,    0,    1, 1,  1,   (0, 1))
XG_GPU_SLICE_OP(SOFTMAX_GRAD,      softmax_grad,      masked,    1,   0,    0,    2, 1,  2,   (0, 1, 2, 3))
XG_GPU_SLICE_OP(LOGCUMSUMEXP,      logcumsumexp,      scan,      0,   0,    1,    1, 1,  0,   (0, 1))
XG_GPU_SLICE_OP(LOGCUMSUMEXP_GRAD, logcumsumexp_grad, scan_grad, 0,   0,    1,    2, 1,  1,   (0, 1, 2))
XG_GPU_SLICE_OP(P_NORM,            p_norm,            norm,      0,   0,    0,    1, 0,  0,   (0, 1))
XG_GPU_SLICE_OP(P_NORM_GRAD,       p_norm_grad,       norm_grad, 0,   0,    0,    1, 1,  1,   (0, 3, 1, 2))
XG_GPU_SLICE_OP(LOG_SOFTMAX,       log_softmax,       reduction, 1,   0,    0,    1, 1,  1,   (0, 1))
XG_GPU_SLICE_OP(LOG_SOFTMAX_GRAD,  log_softmax_grad,  reduction, 1,   0,    0,    2, 1,  2,   (0, 1, 2))
XG_GPU_SLICE_OP(MASKED_SOFTMAX,    masked_softmax,    masked,    1,   1,    0,    1, 1,  1,   (0, 2, 1, 3))
XG_GPU_SLICE_OP(CROSS_ENTROPY,     cross_entropy,     loss,      0,   1,    0,    1, 1,  1,   (0, 4, 1, 3))
/* clang-format on */

#undef XG_GPU_SLICE_OP
