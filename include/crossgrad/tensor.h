/* Tensors: plain views of memory, which own nothing.
 *
 * The helpers here touch no element. Given bad arguments they set xg_last_error() and return a view
 * that every call refuses, so a chain of them needs one check, at the op that uses the result.
 */
#ifndef CROSSGRAD_TENSOR_H
#define CROSSGRAD_TENSOR_H

#include <crossgrad/device.h>
#include <crossgrad/dtype.h>

#define XG_MAX_RANK 12

/* With this flag, a gradient is added to what its output holds. Any other operand refuses the flag. */
enum { XG_TENSOR_ACCUMULATE = 1 };

typedef struct xg_tensor {
    void *data;              /* a host pointer, or the device's handle: CUdeviceptr, cl_mem */
    uint64_t size;           /* bytes behind data; 0 if unknown, which skips the bounds check */
    uint64_t offset;         /* bytes from data to the first element, [0, ..., 0] */
    const xg_device *device; /* NULL or the cpu device for host memory */
    uint64_t flags;          /* XG_TENSOR_*; unknown bits are refused */
    xg_dtype dtype;
    int32_t rank;
    int64_t shape[XG_MAX_RANK];
    int64_t strides[XG_MAX_RANK]; /* in elements, of any sign */
} xg_tensor;

/* Returns a row-major view of host memory that the caller keeps alive. shape may be NULL for rank 0. */
XG_API xg_tensor xg_host_tensor(const void *data, xg_dtype dtype, int rank, const int64_t *shape)
    XG_NOT_READ(1);

/* Returns such a view of device memory that the app allocated, and goes on owning. */
XG_API xg_tensor xg_device_tensor(const xg_device *device, void *data, xg_dtype dtype, int rank,
                                  const int64_t *shape);

/* Returns the number of elements, or -1 if the rank or shape is invalid. */
XG_API int64_t xg_tensor_elements(const xg_tensor *tensor);

/* Returns the same elements in row-major order under another shape, in which one extent may be -1 for
 * "the rest". It fails where no strides can express that: copy to a row-major tensor first. */
XG_API xg_tensor xg_tensor_reshape(const xg_tensor *tensor, int rank, const int64_t *shape);

/* Axis i of the result is axis axes[i] of the tensor. Negative axes count from the end. */
XG_API xg_tensor xg_tensor_permute(const xg_tensor *tensor, const int *axes);

/* Keeps the indices start, start + step, ... along an axis, up to but without stop. All of them must
 * exist: nothing is clamped or wrapped, so a whole axis of n backwards is (n - 1, -1, -1). */
XG_API xg_tensor xg_tensor_slice(const xg_tensor *tensor, int axis, int64_t start, int64_t stop,
                                 int64_t step);

/* Repeats the tensor to fill a shape, by NumPy's rules, with zero strides. */
XG_API xg_tensor xg_tensor_broadcast(const xg_tensor *tensor, int rank, const int64_t *shape);

#endif
