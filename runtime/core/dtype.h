/* The one list of dtypes. */
#ifndef XG_RUNTIME_DTYPE_H
#define XG_RUNTIME_DTYPE_H

#include <crossgrad/backend.h>

enum { XG_DTYPE_END = XG_COMPLEX128 + 1, XG_WIDEST_ELEMENT = 16 };

typedef struct xg_dtype_traits {
    const char *name;
    int width;
    xg_dtype part;    /* a complex number's real part; otherwise the dtype itself */
    xg_dtype compute; /* what the primitives do its arithmetic in */
} xg_dtype_traits;

extern const xg_dtype_traits xg_dtypes[XG_DTYPE_END];

static inline bool xg_is_dtype(xg_dtype dtype)
{
    return dtype > 0 && dtype < XG_DTYPE_END;
}

static inline bool xg_dtype_in(xg_dtype dtype, uint64_t set)
{
    return (set & XG_DTYPE_BIT(dtype)) != 0;
}

static inline bool xg_is_complex(xg_dtype dtype)
{
    return xg_dtypes[dtype].part != dtype;
}

/* Refuses complex to real, the one conversion that would lose a part. */
xg_status xg_check_conversion(xg_dtype from, xg_dtype to, const char *name, xg_error *error);

#endif
