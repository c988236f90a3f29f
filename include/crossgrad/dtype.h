/* Element types. */
#ifndef CROSSGRAD_DTYPE_H
#define CROSSGRAD_DTYPE_H

#include <crossgrad/linkage.h>
#include <stddef.h>
#include <stdint.h>

/* Dtypes are numbered from 1 without gaps. A bool is one byte, true unless zero. A complex number is its
 * real part followed by its imaginary part. */
typedef int32_t xg_dtype;
enum {
    XG_BOOL = 1,
    XG_INT8,
    XG_UINT8,
    XG_INT16,
    XG_INT32,
    XG_INT64,
    XG_FLOAT16,
    XG_BFLOAT16,
    XG_FLOAT32,
    XG_FLOAT64,
    XG_COMPLEX64,
    XG_COMPLEX128
};

/* Returns NumPy's name for the dtype, in static storage, or NULL for a number that is no dtype. */
XG_API const char *xg_dtype_name(xg_dtype dtype);

/* Returns the bytes in one element, or 0 for a number that is no dtype. */
XG_API size_t xg_dtype_size(xg_dtype dtype);

#endif
