/* Gives a family the constants that tile.h needs from its line of slice_op_list.h. The host reads the same
 * line, so the two cannot disagree. */

enum {
#define XG_GPU_SLICE_OP(NUMBER, name, launcher, wide, heavy, scans, inputs, outputs, kept, slots)          \
    name##_HEAVY = heavy, name##_SCANS = scans, name##_INPUTS = inputs, name##_OUTPUTS = outputs,          \
    name##_KEPT = kept,
#include "backends/gpu/slice_op_list.h"
};

#define LISTED_CONSTANTS(name)                                                                             \
    HEAVY = name##_HEAVY, SCANS = name##_SCANS, INPUTS = name##_INPUTS, OUTPUTS = name##_OUTPUTS,          \
    KEPT_INPUTS = name##_KEPT
