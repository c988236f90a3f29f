/* For each kernel, a small call that reaches it, and a formula for what the call must give. */
#ifndef XG_GPU_KNOWN_ANSWERS_H
#define XG_GPU_KNOWN_ANSWERS_H

#include "backends/gpu/gpu.h"

/* The role of an operand is one of these dtypes and any of the flags after them, or 0 if it is absent. An
 * input's elements are from 1 to 4, unless it is a mask or an index. */
enum {
    XG_GPU_ROLE_DATA = 1, /* the variant's dtype, or in a wide variant the 16-bit one */
    XG_GPU_ROLE_WIDE,     /* the variant's dtype */
    XG_GPU_ROLE_COMPUTE,
    XG_GPU_ROLE_MASK,
    XG_GPU_ROLE_INDEX, /* int64, which as an input counts down to 0 */
    XG_GPU_ROLE_DTYPES = 7,

    XG_GPU_ROLE_ONE = 8, /* It has a single element, with stride 0. */
    XG_GPU_ROLE_OUT = 16
};

enum { XG_GPU_ROLES = 6 };

/* A formula reads its inputs' `length` values, and sets those of its outputs that the kernel promises. */
typedef void xg_gpu_formula(const xg_call *call, int length, double *const values[XG_GPU_ROLES]);

typedef struct xg_gpu_known_answer {
    const char *kernel;
    xg_gpu_formula *formula;
    xg_op op;
    uint8_t roles[XG_GPU_ROLES]; /* of the call's operands; a list's input and output come after its norm */
    xg_function function;
} xg_gpu_known_answer;

/* The attributes of every such call. The others are 0. */
#define XG_GPU_KNOWN_ATTRIBUTES .p = 2, .scale = 0.5, .limit = 0.5, .a = 2, .b = 3

/* Returns NULL for a kernel that only prepares another's work. The other's answer then covers it. */
const xg_gpu_known_answer *xg_gpu_known_answer_of(const char *kernel);

#endif
