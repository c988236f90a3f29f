/* The backends of this process, their kernel tables and their devices. Nothing is ever removed. */
#ifndef XG_RUNTIME_REGISTRY_H
#define XG_RUNTIME_REGISTRY_H

#include "include/internal/platform.h"
#include "include/internal/signatures.h"
#include "runtime/core/dtype.h"

enum { XG_FIRST_OP = XG_OP_SCATTER, XG_NAME_SIZE = 32 };

/* The backends define this list, which is the runtime's only link-time dependency on them. The host's
 * backend comes first, and NULL last. */
extern const xg_backend *const xg_builtin_backends[];

typedef xg_kernel *xg_kernel_table[XG_OP_END - XG_FIRST_OP][XG_DTYPE_END];

typedef struct xg_registration xg_registration;
struct xg_registration {
    xg_registration *_Atomic next;
    const xg_backend *origin;
    xg_backend backend; /* a copy of origin, padded with zeros to this version's size */
    xg_kernel_table kernels, wide_kernels;
    bool plugin;

    /* The lock `listing` guards these. */
    bool loaded;    /* The backend's driver may have started. */
    bool inherited; /* It was loaded before a fork, so its threads and handles are the parent's. */
    int device_count;
    xg_device *devices;
    xg_lock listing;
};

struct xg_device {
    xg_registration *owner;
    int index;
    bool host;
    char id[XG_NAME_SIZE + 16];
    xg_device_info info;
};

/* Returns the head of the list of backends, which is the host's. */
xg_registration *xg_first_backend(void);

/* Finds a backend by its lower-case name. If there is none, it returns NULL and the message lists the
 * choices. */
xg_registration *xg_find_backend(const char *name, xg_error *error);

/* Appends a backend whose table has been checked. Adding the same table again does nothing. */
xg_status xg_add_backend(const xg_backend *backend, xg_error *error);

/* Loads the libraries in CROSSGRAD_PLUGINS. */
xg_status xg_load_listed_plugins(xg_error *error);

/* Asks the backend for its devices. Once that has succeeded, `devices` and `device_count` never change;
 * after a failure the next call asks again. */
xg_status xg_list_devices(xg_registration *registration, xg_error *error);
xg_status xg_find_device(xg_registration *registration, int index, const xg_device **device,
                         xg_error *error);

const xg_device *xg_host_device(void);

static inline bool xg_is_host(const xg_device *device)
{
    return !device || device->host;
}

/* Returns the device's kernel for the op and dtype, or NULL if it has none. */
static inline xg_kernel *xg_find_kernel(const xg_device *device, xg_op op, xg_dtype dtype)
{
    return xg_dtype_in(dtype, device->info.dtypes) ? device->owner->kernels[op - XG_FIRST_OP][dtype] : NULL;
}

/* Returns the kernel that takes float32 beside data in `dtype`, which the device must have, or NULL. */
static inline xg_kernel *xg_find_wide_kernel(const xg_device *device, xg_op op, xg_dtype dtype)
{
    return device->owner->wide_kernels[op - XG_FIRST_OP][dtype];
}

#endif
