#include "runtime/core/dtype.h"

const char *xg_dtype_name(xg_dtype dtype)
{
    static const char *const names[XG_DTYPE_END] = {
#define XG_DTYPE(NUMBER, name, ...) [XG_##NUMBER] = #name,
#include "include/internal/dtype_list.h"
    };
    return xg_is_dtype(dtype) ? names[dtype] : NULL;
}

size_t xg_dtype_size(xg_dtype dtype)
{
    return xg_is_dtype(dtype) ? (size_t)xg_dtypes[dtype].width : 0;
}

xg_status xg_check_conversion(xg_dtype from, xg_dtype to, const char *name, xg_error *error)
{
    if (xg_is_complex(from) && !xg_is_complex(to))
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "%s is %s, which does not convert to %s", name,
                       xg_dtype_name(from), xg_dtype_name(to));
    return XG_OK;
}
