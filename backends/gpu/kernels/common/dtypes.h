/* The list of dtypes, for a kernel. OpenCL C has no variadic macros, so each expansion names every column.
 *
 * The build describes the variant's own dtype with three macros: XG_VARIANT is its number, XG_VARIANT_KIND
 * its kind and XG_VARIANT_WIDTH its width. A wide variant is that of float32, with XG_NARROW_DTYPE set to a
 * 16-bit float instead of 0. */

enum {
    XG_GPU_NO_DTYPE,
#define XG_DTYPE(NUMBER, name, kind, width, compute, code) XG_GPU_##NUMBER,
#include "include/internal/dtype_list.h"
};

#define WIDTH XG_VARIANT_WIDTH

/* The dtype of the op's data. In a wide variant, only the operands that may be wide are XG_VARIANT. */
#define DATA_DTYPE (XG_NARROW_DTYPE ? XG_NARROW_DTYPE : XG_VARIANT)

/* A complex element has two components, and any other element has one. */
#define COMPONENTS (XG_VARIANT_KIND == XG_GPU_KIND_COMPLEX ? 2 : 1)
#define COMPONENT_WIDTH (WIDTH / COMPONENTS)

/* These two describe a component, so they hold for complex dtypes too. */
#define IS_FLOAT (XG_VARIANT_KIND == XG_GPU_KIND_FLOAT || XG_VARIANT_KIND == XG_GPU_KIND_COMPLEX)
#define IS_DOUBLE (IS_FLOAT && COMPONENT_WIDTH == 8)

/* Returns the bytes in an element. The table has four bits for each dtype, and compiles to one constant. */
INLINE int dtype_width(int dtype)
{
    uint64_t table = 0;
#define XG_DTYPE(NUMBER, name, kind, width, compute, code)                                                 \
    table |= (uint64_t)(width - 1) << 4 * XG_GPU_##NUMBER;
#include "include/internal/dtype_list.h"
    return (int)(table >> 4 * dtype & 15) + 1;
}

INLINE int dtype_kind(int dtype)
{
    uint64_t table = 0;
#define XG_DTYPE(NUMBER, name, kind, width, compute, code)                                                 \
    table |= (uint64_t)XG_GPU_KIND_##kind << 4 * XG_GPU_##NUMBER;
#include "include/internal/dtype_list.h"
    return (int)(table >> 4 * dtype & 15);
}
