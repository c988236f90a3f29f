/* The list of ops that run on the slice engine. The backend's kernel table and each dtype's table of
 * kernels are expansions of this file, which therefore has no include guard.
 *
 *   XG_SLICE_OP(NUMBER, name)   the op XG_OP_<NUMBER>, whose kernel is described by SLICE_OP(name, ...)
 *
 * Define that macro before including the file, which undefines it. Without it, the file defines the
 * kernels.
 */
#ifdef XG_SLICE_OP

XG_SLICE_OP(SOFTMAX, softmax)
XG_SLICE_OP(SOFTMAX_GRAD, softmax_grad)
XG_SLICE_OP(LOGCUMSUMEXP, logcumsumexp)
XG_SLICE_OP(LOGCUMSUMEXP_GRAD, logcumsumexp_grad)
XG_SLICE_OP(P_NORM, p_norm)
XG_SLICE_OP(P_NORM_GRAD, p_norm_grad)
XG_SLICE_OP(LOG_SOFTMAX, log_softmax)
XG_SLICE_OP(LOG_SOFTMAX_GRAD, log_softmax_grad)

#undef XG_SLICE_OP
#else

#include "backends/cpu/kernels/ops/log_softmax.h"
#include "backends/cpu/kernels/ops/logcumsumexp.h"
#include "backends/cpu/kernels/ops/p_norm.h"
#include "backends/cpu/kernels/ops/softmax.h"

#endif
