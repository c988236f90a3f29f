/* The slice engine runs the fused ops that work along one axis. It knows an op only by the description that
 * the op's kernel gives (kernels/slice/tile.h).
 *
 * A slice is the run of elements along the axis. Neighbouring slices form a panel, and a long slice is cut
 * into segments. A tile is one segment of one panel, and is what a kernel gets in one call:
 *
 *                              along the axis ->
 *                          segment 0   segment 1   segment 2
 *                        +-----------+-----------+-------+
 *     panel 0   slice 0  |           |###########|       |      REDUCE leaves a partial for each segment
 *               slice 1  |           |## tile ###|       |      of each slice. The partials are combined,
 *                        +-----------+-----------+-------+      and APPLY writes the results. Slices that
 *     panel 1   slice 2  |           |           |       |      have one segment take a single pass,
 *               slice 3  |           |           |       |      WHOLE.
 *                        +-----------+-----------+-------+
 *
 * A kernel reads and writes a tile in the operand's own memory if the strides allow. Otherwise the tile
 * goes through a buffer in the worker's scratch memory:
 *
 *     | buffer of input 0 | buffer of the last input, and of the output | the mask's | scratch vectors |
 *
 * An output that accumulates is loaded as the last input, and the kernel adds to it.
 *
 * If some operands are float32 and others have 16 bits, the kernel is that of float32, and the others are
 * converted in their buffers.
 *
 * tiling.c chooses the shape of the tiles, and passes.c their order and threads. tile_worker.c runs the
 * kernel on one tile, whose elements tile_io.c moves. */
#ifndef XG_CPU_SLICES_H
#define XG_CPU_SLICES_H

#include "backends/cpu/cpu.h"

/* Runs any op of kernels/ops/list.h. Its kernel gets `constant` in each tile. */
xg_status xg_cpu_run_slices(const xg_cpu *cpu, const xg_call *call, double constant);

/* These are the launchers of that list. The first has no constant. The second is for an op whose second
 * operand is labels. It checks those, and its constant is the number that XG_LOSS_MEAN divides by, or 1. */
xg_cpu_op xg_cpu_slices, xg_cpu_labelled_slices;

#endif
