/* Conversion to and from DLPack's DLTensor, without a copy.
 *
 * DLTensor has no struct tag to declare here, so it is passed as a void pointer, and the app brings its own
 * dlpack.h, of any version from 0.4 on. Both functions make views: they take and give no ownership, and
 * order no work.
 */
#ifndef CROSSGRAD_DLPACK_H
#define CROSSGRAD_DLPACK_H

#include <crossgrad/tensor.h>

/* kDLCPU and kDLCUDAHost are host memory; kDLCUDA, kDLCUDAManaged and kDLOpenCL are on the device of that
 * backend with the same number. Any other device or dtype is XG_ERROR_UNSUPPORTED. The view's size is 0, as
 * DLPack doesn't tell it. On failure *tensor is zeroed. */
XG_API xg_status xg_tensor_from_dlpack(const void *dl_tensor, xg_tensor *tensor);

/* The DLTensor's shape and strides point into *tensor, which must outlive it. A plugin's device is
 * XG_ERROR_UNSUPPORTED. */
XG_API xg_status xg_tensor_to_dlpack(xg_tensor *tensor, void *dl_tensor);

#endif
