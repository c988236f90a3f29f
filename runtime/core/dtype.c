#include "runtime/core/dtype.h"

const xg_dtype_traits xg_dtypes[XG_DTYPE_END] = {
    [XG_BOOL] = {"bool", 1, XG_BOOL, XG_INT64},
    [XG_INT8] = {"int8", 1, XG_INT8, XG_INT64},
    [XG_UINT8] = {"uint8", 1, XG_UINT8, XG_INT64},
    [XG_INT16] = {"int16", 2, XG_INT16, XG_INT64},
    [XG_INT32] = {"int32", 4, XG_INT32, XG_INT64},
    [XG_INT64] = {"int64", 8, XG_INT64, XG_INT64},
    [XG_FLOAT16] = {"float16", 2, XG_FLOAT16, XG_FLOAT32},
    [XG_BFLOAT16] = {"bfloat16", 2, XG_BFLOAT16, XG_FLOAT32},
    [XG_FLOAT32] = {"float32", 4, XG_FLOAT32, XG_FLOAT32},
    [XG_FLOAT64] = {"float64", 8, XG_FLOAT64, XG_FLOAT64},
    [XG_COMPLEX64] = {"complex64", 8, XG_FLOAT32, XG_FLOAT32},
    [XG_COMPLEX128] = {"complex128", 16, XG_FLOAT64, XG_FLOAT64},
};

const char *xg_dtype_name(xg_dtype dtype)
{
    return xg_is_dtype(dtype) ? xg_dtypes[dtype].name : NULL;
}

size_t xg_dtype_size(xg_dtype dtype)
{
    return xg_is_dtype(dtype) ? (size_t)xg_dtypes[dtype].width : 0;
}

xg_status xg_check_conversion(xg_dtype from, xg_dtype to, const char *name, xg_error *error)
{
    if (xg_is_complex(from) && !xg_is_complex(to))
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "%s is %s, which does not convert to %s", name,
                       xg_dtypes[from].name, xg_dtypes[to].name);
    return XG_OK;
}
