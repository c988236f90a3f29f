/* The rule for converting between dtypes. */
#ifndef XG_RUNTIME_DTYPE_H
#define XG_RUNTIME_DTYPE_H

#include "include/internal/dtypes.h"

/* Refuses to convert complex to real, which would lose the imaginary part. `name` is the operand to
 * blame. */
xg_status xg_check_conversion(xg_dtype from, xg_dtype to, const char *name, xg_error *error);

#endif
