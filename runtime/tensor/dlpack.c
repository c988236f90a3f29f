#include "runtime/core/error.h"
#include "runtime/device/registry.h"
#include "runtime/tensor/view.h"

#include <crossgrad/dlpack.h>
#include <string.h>

/* This has the layout of DLTensor, which DLPack holds fixed. It is copied in and out with memcpy, since
 * to the compiler the app's struct is another type. */
typedef struct dlpack_view {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dlpack_view;

enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };

static const uint8_t type_codes[XG_DTYPE_END] = {
#define XG_DTYPE(NUMBER, name, kind, width, compute, code) [XG_##NUMBER] = (code),
#include "include/internal/dtype_list.h"
};

/* This maps DLPack's device types to backends. An exported tensor gets the first type of its backend. */
static const struct {
    int32_t device_type;
    const char *backend;
} places[] = {{1, "cpu"}, {2, "cuda"}, {4, "opencl"}, {3, "cpu"}, {13, "cuda"}};

enum { PLACE_COUNT = sizeof places / sizeof *places };

static xg_status import_dtype(const dlpack_view *source, xg_dtype *dtype, xg_error *error)
{
    for (*dtype = 1; *dtype < XG_DTYPE_END; ++*dtype)
        if (type_codes[*dtype] == source->code && 8 * xg_dtypes[*dtype].width == source->bits &&
            source->lanes == 1)
            return XG_OK;
    return xg_fail(error, XG_ERROR_UNSUPPORTED, "no dtype has DLPack's code %d with %d bits and %d lanes",
                   source->code, source->bits, source->lanes);
}

static xg_status import_device(const dlpack_view *source, const xg_device **device, xg_error *error)
{
    for (int i = 0; i < PLACE_COUNT; i++) {
        if (places[i].device_type != source->device_type)
            continue;
        xg_registration *backend = xg_find_backend(places[i].backend, error);
        return backend == xg_first_backend() ? XG_OK
                                             : xg_find_device(backend, source->device_id, device, error);
    }
    return xg_fail(error, XG_ERROR_UNSUPPORTED, "no backend has DLPack's device type %d",
                   source->device_type);
}

static xg_status import_view(const dlpack_view *source, xg_tensor *view, xg_error *error)
{
    xg_dtype dtype;
    xg_status status = import_dtype(source, &dtype, error);
    /* The view is first made of bytes, whose size can't overflow even where zero strides make the shape
     * huge. */
    if (status == XG_OK)
        status = xg_row_major(XG_UINT8, source->ndim, source->shape, view, error);
    if (status != XG_OK)
        return status;
    view->data = source->data;
    view->size = 0;
    view->offset = source->byte_offset;
    view->dtype = dtype;
    if (source->strides)
        memcpy(view->strides, source->strides, (size_t)view->rank * sizeof *view->strides);
    return import_device(source, &view->device, error);
}

xg_status xg_tensor_from_dlpack(const void *dl_tensor, xg_tensor *tensor)
{
    if (!dl_tensor || !tensor)
        return xg_refuse(__func__, "%s is NULL", tensor ? "dl_tensor" : "tensor");
    dlpack_view source;
    memcpy(&source, dl_tensor, sizeof source);
    xg_error error;
    xg_tensor view;
    xg_status status = import_view(&source, &view, &error);
    *tensor = status == XG_OK ? view : (xg_tensor){0};
    return xg_publish(__func__, status, &error);
}

static xg_status export_view(xg_tensor *view, void *target, xg_error *error)
{
    xg_status status = xg_check_view(view, "tensor", error);
    if (status != XG_OK)
        return status;
    for (int i = 0; i < PLACE_COUNT; i++) {
        if (strcmp(places[i].backend, xg_device_backend(view->device)) != 0)
            continue;
        dlpack_view result = {
            .data = view->data,
            .device_type = places[i].device_type,
            .device_id = xg_device_index(view->device),
            .ndim = view->rank,
            .code = type_codes[view->dtype],
            .bits = (uint8_t)(8 * xg_dtypes[view->dtype].width),
            .lanes = 1,
            .shape = view->shape,
            .strides = view->strides,
            .byte_offset = view->offset,
        };
        memcpy(target, &result, sizeof result);
        return XG_OK;
    }
    return xg_fail(error, XG_ERROR_UNSUPPORTED, "DLPack has no device type for %s",
                   xg_device_id(view->device));
}

xg_status xg_tensor_to_dlpack(xg_tensor *tensor, void *dl_tensor)
{
    if (!dl_tensor)
        return xg_refuse(__func__, "dl_tensor is NULL");
    xg_error error;
    return xg_publish(__func__, export_view(tensor, dl_tensor, &error), &error);
}
