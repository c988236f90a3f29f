/* Compiled once for each instruction set, which XG_ISA_HEADER, XG_ISA_NAME and XG_ISA_KERNELS name. */
#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/moves.h"
#include "backends/cpu/kernels/packing.h"
#include "backends/cpu/kernels/sums.h"

extern const xg_cpu_tile_kernels TILE_KERNELS(32), TILE_KERNELS(64);

const xg_cpu_kernels XG_ISA_KERNELS = {.name = XG_ISA_NAME,
                                       .vector_bytes = VECTOR_BYTES,
                                       .stream = stream,
                                       .stream_fence = stream_fence,
                                       .widen = widen,
                                       .narrow = narrow,
                                       .move_vectors = move_vectors,
                                       .add = add,
                                       .blend = blend,
                                       .split_to_total = split_to_total,
                                       .split_to_columns = split_to_columns,
                                       .mask_to_words = mask_to_words,
                                       .pack = pack,
                                       .unpack = unpack,
                                       .tiles = {&TILE_KERNELS(32), &TILE_KERNELS(64)}};
