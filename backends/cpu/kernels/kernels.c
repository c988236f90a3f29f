/* Compiled once for each instruction set, which XG_ISA_HEADER, XG_ISA_NAME and XG_ISA_KERNELS name. */
#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/compress.h"
#include "backends/cpu/kernels/moves.h"
#include "backends/cpu/kernels/sums.h"

extern const xg_cpu_tile_kernels TILE_KERNELS(float16), TILE_KERNELS(bfloat16), TILE_KERNELS(float32),
    TILE_KERNELS(float64);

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
                                       .mask_to_words = mask_to_words,
                                       .pack = pack,
                                       .unpack = unpack,
                                       .tiles = {[XG_FLOAT16] = &TILE_KERNELS(float16),
                                                 [XG_BFLOAT16] = &TILE_KERNELS(bfloat16),
                                                 [XG_FLOAT32] = &TILE_KERNELS(float32),
                                                 [XG_FLOAT64] = &TILE_KERNELS(float64)}};
