/* Conversions between dtypes. */
#ifndef XG_CPU_STRIDED_CONVERT_H
#define XG_CPU_STRIDED_CONVERT_H

#include "backends/cpu/kernels/kernels.h"

/* Converts `count` dense elements as xg_copy does. A complex source needs a complex target. */
void xg_cpu_convert(const xg_cpu_kernels *kernels, void *to, xg_dtype to_dtype, const void *from,
                    xg_dtype from_dtype, int64_t count);

#endif
