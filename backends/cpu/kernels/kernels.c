/* Compiled once for each instruction set, which XG_ISA_HEADER, XG_ISA_NAME and XG_ISA_KERNELS name. */
#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/moves.h"
#include "backends/cpu/kernels/packing.h"
#include "backends/cpu/kernels/sums.h"

extern const xg_cpu_slice_kernels SLICE_KERNELS(32), SLICE_KERNELS(64);

const xg_cpu_kernels XG_ISA_KERNELS = {.name = XG_ISA_NAME,
                                       .vector_bytes = VECTOR_BYTES,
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
                                       .unpack = unpack,
                                       .slices = {SLICE_KERNELS(32), SLICE_KERNELS(64)}};
