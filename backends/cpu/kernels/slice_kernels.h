/* Defines the table of slice kernels for one dtype. The including file sets ELEMENT_DTYPE, the width of
 * its compute type as COMPUTE_BYTES, and the table's name as KERNELS. */
#include "backends/cpu/kernels/slice/transpose.h"

/* SLICE_OP refers to these constants, so that a kernel which the list lacks does not compile. */
enum {
#define XG_SLICE_OP(NUMBER, name, launcher) name##_is_in_the_list,
#include "backends/cpu/kernels/ops/list.h"
};

#include "backends/cpu/kernels/ops/list.h" /* NOLINT(readability-duplicate-include): now for the kernels. */

const xg_cpu_slice_kernels KERNELS = {
    .rows_to_lanes = rows_to_lanes,
    .lanes_to_rows = lanes_to_rows,
#define XG_SLICE_OP(NUMBER, name, launcher) .ops[XG_OP_##NUMBER] = &name##_op,
#include "backends/cpu/kernels/ops/list.h"
};
