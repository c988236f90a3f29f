/* The list of dtypes as data. Code asks for a dtype's kind, and never compares dtype numbers by order. */
#ifndef XG_INTERNAL_DTYPES_H
#define XG_INTERNAL_DTYPES_H

#include <crossgrad/backend.h>

enum { XG_MAX_WIDTH = 16 };

typedef enum xg_kind {
    XG_KIND_BOOL = 1,
    XG_KIND_SIGNED,
    XG_KIND_UNSIGNED,
    XG_KIND_FLOAT,
    XG_KIND_COMPLEX
} xg_kind;

/* XG_DTYPE_END is one more than the last dtype's number. The public numbers must follow the list's order.
 */
enum {
    XG_LISTED_NO_DTYPE,
#define XG_DTYPE(NUMBER, ...) XG_LISTED_##NUMBER,
#include "include/internal/dtype_list.h"
    XG_DTYPE_END
};
#define XG_DTYPE(NUMBER, ...)                                                                              \
    _Static_assert((int)XG_##NUMBER == XG_LISTED_##NUMBER, "dtype.h and the list differ");
#include "include/internal/dtype_list.h"

typedef struct xg_dtype_traits {
    xg_kind kind;
    int width;        /* bytes in an element */
    xg_dtype compute; /* the dtype that arithmetic on an element, or on its real part, is done in */
} xg_dtype_traits;

/* The table is static so that the compiler folds the traits of a constant dtype. */
static const xg_dtype_traits xg_dtypes[XG_DTYPE_END] = {
#define XG_DTYPE(NUMBER, name, kind, width, compute, code)                                                 \
    [XG_##NUMBER] = {XG_KIND_##kind, width, XG_##compute},
#include "include/internal/dtype_list.h"
};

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
    return xg_dtypes[dtype].kind == XG_KIND_COMPLEX;
}

/* Returns whether the dtype is a real float that is computed in a wider one. */
static inline bool xg_is_narrow_float(xg_dtype dtype)
{
    return xg_dtypes[dtype].kind == XG_KIND_FLOAT && xg_dtypes[dtype].compute != dtype;
}

/* Returns the dtype of a complex number's real part, and any other dtype as it is. */
static inline xg_dtype xg_real_dtype(xg_dtype dtype)
{
    return xg_is_complex(dtype) ? xg_dtypes[dtype].compute : dtype;
}

#endif
