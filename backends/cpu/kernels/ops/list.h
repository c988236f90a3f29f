/* The list of ops that run on the slice engine. The backend's kernel table and each dtype's table of
 * kernels are expansions of this file, which therefore has no include guard.
 *
 *   XG_SLICE_OP(NUMBER, name, launcher)
 *
 * The op is XG_OP_<NUMBER>, SLICE_OP(name, ...) describes its kernel, and xg_cpu_<launcher> runs it.
 *
 * Define that macro before including the file, which undefines it. Without it, the file defines the
 * kernels.
 */
#ifdef XG_SLICE_OP

XG_SLICE_OP(SOFTMAX, softmax, slices)
XG_SLICE_OP(SOFTMAX_GRAD, softmax_grad, slices)
XG_SLICE_OP(LOGCUMSUMEXP, logcumsumexp, slices)
XG_SLICE_OP(LOGCUMSUMEXP_GRAD, logcumsumexp_grad, slices)
XG_SLICE_OP(P_NORM, p_norm, slices)
XG_SLICE_OP(P_NORM_GRAD, p_norm_grad, slices)
XG_SLICE_OP(LOG_SOFTMAX, log_softmax, slices)
XG_SLICE_OP(LOG_SOFTMAX_GRAD, log_softmax_grad, slices)
XG_SLICE_OP(MASKED_SOFTMAX, masked_softmax, slices)
XG_SLICE_OP(MASKED_SOFTMAX_GRAD, masked_softmax_grad, slices)
XG_SLICE_OP(CROSS_ENTROPY, cross_entropy, labelled_slices)
XG_SLICE_OP(CROSS_ENTROPY_GRAD, cross_entropy_grad, labelled_slices)

#undef XG_SLICE_OP
#else

#include "backends/cpu/kernels/ops/cross_entropy.h"
#include "backends/cpu/kernels/ops/log_softmax.h"
#include "backends/cpu/kernels/ops/logcumsumexp.h"
#include "backends/cpu/kernels/ops/masked_softmax.h"
#include "backends/cpu/kernels/ops/p_norm.h"
#include "backends/cpu/kernels/ops/softmax.h"

#endif
