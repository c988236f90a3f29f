/* The table of one instruction set's kernels. The build compiles this folder once for each set, and defines
 * XG_ISA_HEADER, XG_ISA_NAME and XG_ISA_KERNELS as the set's header, name and table. */
#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/compress.h"
#include "backends/cpu/kernels/moves.h"
#include "backends/cpu/kernels/scale_add.h"
#include "backends/cpu/kernels/sums.h"
#include "backends/cpu/kernels/transpose.h"

extern const xg_cpu_slice_kernels SLICE_KERNELS(float16), SLICE_KERNELS(bfloat16), SLICE_KERNELS(float32),
    SLICE_KERNELS(float64);
extern xg_cpu_map_kernel MAP_KERNEL(float32), MAP_KERNEL(float64);

const xg_cpu_kernels XG_ISA_KERNELS = {
    .name = XG_ISA_NAME,
    .vector_bytes = VECTOR_BYTES,
    .copy_nontemporal = copy_nontemporal,
    .store_fence = vector_store_fence,
    .transpose = transpose,
    .widen = widen,
    .narrow = narrow,
    .add = add,
    .blend = blend,
    .scale_add = scale_add,
    .map = {[XG_FLOAT32] = MAP_KERNEL(float32), [XG_FLOAT64] = MAP_KERNEL(float64)},
    .split_to_total = split_to_total,
    .split_to_columns = split_to_columns,
    .mask_to_words = mask_to_words,
    .compress = compress,
    .expand = expand,
    .slices = {[XG_FLOAT16] = &SLICE_KERNELS(float16),
               [XG_BFLOAT16] = &SLICE_KERNELS(bfloat16),
               [XG_FLOAT32] = &SLICE_KERNELS(float32),
               [XG_FLOAT64] = &SLICE_KERNELS(float64)}};
