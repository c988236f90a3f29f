/* The rule for converting between dtypes. */
#ifndef XG_RUNTIME_DTYPE_H
#define XG_RUNTIME_DTYPE_H

#include "include/internal/dtypes.h"

/* Refuses complex to real, the one conversion that would lose a part. */
xg_status xg_check_conversion(xg_dtype from, xg_dtype to, const char *name, xg_error *error);

#endif
