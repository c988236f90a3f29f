/* Compiled once for each instruction set, which XG_ISA_HEADER, XG_ISA_NAME and XG_ISA_KERNELS name. */
#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/moves.h"
#include "backends/cpu/kernels/packing.h"
#include "backends/cpu/kernels/sums.h"

const xg_cpu_kernels XG_ISA_KERNELS = {.name = XG_ISA_NAME,
                                       .stream = stream,
                                       .stream_fence = stream_fence,
                                       .widen = widen,
                                       .narrow = narrow,
                                       .add = add,
                                       .blend = blend,
                                       .split_to_total = split_to_total,
                                       .split_to_columns = split_to_columns,
                                       .count = count_true,
                                       .pack = pack,
                                       .unpack = unpack};
