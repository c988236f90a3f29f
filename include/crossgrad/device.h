/* Backends and the devices they find.
 *
 * Devices, and every string that these functions return, belong to the library and last as long as the
 * process. Asking about a backend's devices loads its driver; naming the backends does not.
 */
#ifndef CROSSGRAD_DEVICE_H
#define CROSSGRAD_DEVICE_H

#include <crossgrad/status.h>

typedef struct xg_device xg_device;

typedef int32_t xg_device_type;
enum { XG_DEVICE_CPU = 1, XG_DEVICE_GPU, XG_DEVICE_ACCELERATOR };

/* Counts the backends, usable or not, after loading those in CROSSGRAD_PLUGINS. */
XG_API xg_status xg_backend_count(int *count);

/* Returns the name of backend `index`, or NULL past the end. The order is "cpu", "cuda", "opencl", and
 * then the plugins as they arrived. */
XG_API const char *xg_backend_name(int index);

/* Counts a backend's devices. Where it has none, *count is 0, the status is XG_ERROR_UNAVAILABLE, and
 * the message gives the reason and the remedy. */
XG_API xg_status xg_device_count(const char *backend, int *count);

/* Gives one of a backend's devices, or XG_ERROR_UNAVAILABLE if it has no such index. */
XG_API xg_status xg_device_get(const char *backend, int index, const xg_device **device);

/* In the functions below, as in a tensor, a NULL device is the cpu device. */

/* Returns what CROSSGRAD_BACKEND takes to choose this device: "cpu", "cuda:0", "opencl:1". */
XG_API const char *xg_device_id(const xg_device *device);
XG_API const char *xg_device_backend(const xg_device *device);
XG_API int xg_device_index(const xg_device *device);

/* These return the maker's name for the device and its driver's version, both meant for people. */
XG_API const char *xg_device_name(const xg_device *device);
XG_API const char *xg_device_driver(const xg_device *device);

XG_API xg_device_type xg_device_kind(const xg_device *device);

/* Returns the device's total memory in bytes, or 0 if that is unknown. */
XG_API uint64_t xg_device_memory(const xg_device *device);

#endif
