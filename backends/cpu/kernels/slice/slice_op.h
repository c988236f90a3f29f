/* How a kernel describes itself to the slice engine. */
#ifndef XG_CPU_KERNELS_SLICE_SLICE_OP_H
#define XG_CPU_KERNELS_SLICE_SLICE_OP_H

#include "backends/cpu/kernels/slice/partials.h"

/* Most ops take this as their last_reduce. */
static tile_pass reduce_once(const xg_call *call)
{
    (void)call;
    return REDUCE;
}

static bool in_every_call(const xg_call *call)
{
    (void)call;
    return true;
}

#define WITHOUT_PARENTHESES(...) __VA_ARGS__

/* Defines the xg_cpu_slice_op of the kernel function `name`:
 *
 *     SLICE_OP(name, (roles...), partial_combiner, last_reduce, scratch_vectors, optional fields...);
 *
 * The build fails if any of the five is missing, or if kernels/ops/list.h lacks the op. */
#define SLICE_OP(name, role_list, combiner, last_reduce_function, ...)                                     \
    static void name##_combine(const xg_cpu_tile *tile, tile_pass pass, int64_t first, int64_t end)        \
    {                                                                                                      \
        combine_segments(tile, pass, combiner, first, end);                                                \
    }                                                                                                      \
    _Static_assert(name##_is_in_the_list >= 0, "kernels/ops/list.h lacks the op");                         \
    static const xg_cpu_slice_op name##_op = {.roles = {WITHOUT_PARENTHESES role_list},                    \
                                              .run = (name),                                               \
                                              .combine = name##_combine,                                   \
                                              .last_reduce = (last_reduce_function),                       \
                                              .scratch_vectors = __VA_ARGS__}

#endif
