/* Reads and makes DLPack capsules, both of version 1 and of the unversioned kind before it, and reads
 * arrays through DLPack's C exchange API. */
#include "python/native/native.h"

#include <crossgrad/dlpack.h>

/* These mirror DLTensor, DLManagedTensor, DLManagedTensorVersioned and the start of DLPackExchangeAPI, so
 * DLPack's header isn't needed. */
typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint32_t dtype;
    int64_t *shape, *strides;
    uint64_t offset;
} dl_tensor;

typedef struct dl_unversioned {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_unversioned *self);
} dl_unversioned;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

typedef struct dl_exchange {
    uint32_t major, minor;
    const struct dl_exchange *older;
    void (*allocate)(void), (*managed_from_object)(void), (*managed_to_object)(void);
    int (*tensor_from_object)(void *object, dl_tensor *tensor); /* may be NULL */
} dl_exchange;

enum { DL_MAJOR = 1, DL_CPU = 1, DL_READ_ONLY = 1, DL_COPIED = 2 };

static PyObject *exchange_attribute;

bool xg_python_init_dlpack(void)
{
    return (exchange_attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__"));
}

static bool read_tensor(const dl_tensor *tensor, const char *name, xg_python_operand *operand)
{
    xg_status status = xg_tensor_from_dlpack(tensor, &operand->tensor);
    if (status != XG_OK)
        xg_python_raise(status, "%s: %s", name, xg_last_error());
    return status == XG_OK;
}

static const dl_tensor *open_capsule(PyObject *capsule, const char *name, bool *read_only)
{
    *read_only = false;
    if (PyCapsule_IsValid(capsule, XG_PYTHON_UNVERSIONED))
        return PyCapsule_GetPointer(capsule, XG_PYTHON_UNVERSIONED);
    const dl_versioned *managed = PyCapsule_GetPointer(capsule, XG_PYTHON_VERSIONED);
    if (!managed)
        return NULL;
    if (managed->major != DL_MAJOR) {
        xg_python_raise(XG_ERROR_UNSUPPORTED, "%s came as DLPack %u, and crossgrad reads up to %d", name,
                        managed->major, DL_MAJOR);
        return NULL;
    }
    /* A copy counts as read-only, because the caller would never see what was written to it. */
    *read_only = managed->flags & (DL_READ_ONLY | DL_COPIED);
    return &managed->tensor;
}

bool xg_python_read_capsule(PyObject *capsule, const char *name, xg_python_operand *operand)
{
    const dl_tensor *tensor = open_capsule(capsule, name, &operand->read_only);
    return tensor && read_tensor(tensor, name, operand);
}

bool xg_python_read_exchanged(PyObject *object, const char *name, xg_python_operand *operand)
{
    PyObject *capsule = PyObject_GetAttr((PyObject *)Py_TYPE(object), exchange_attribute);
    const dl_exchange *exchange = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    if (!exchange)
        return false;
    while (exchange && exchange->major != DL_MAJOR)
        exchange = exchange->older;
    if (!exchange || !exchange->tensor_from_object) {
        xg_python_raise(XG_ERROR_UNSUPPORTED, "%s can't be viewed through DLPack %d", name, DL_MAJOR);
        return false;
    }
    dl_tensor tensor;
    operand->read_only = false;
    return exchange->tensor_from_object(object, &tensor) == 0 && read_tensor(&tensor, name, operand);
}

/* A consumer may call the deleter on any thread, without the GIL, and even after Python has shut down. */
static void release(void *managed, PyObject *view)
{
    free(managed);
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(view);
    PyGILState_Release(state);
}

static void delete_unversioned(dl_unversioned *managed)
{
    release(managed, managed->owner);
}

static void delete_versioned(dl_versioned *managed)
{
    release(managed, managed->owner);
}

/* A consumer renames the capsule when it takes over the tensor, and then calls the deleter itself. */
static void delete_unless_taken(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, XG_PYTHON_UNVERSIONED))
        delete_unversioned(PyCapsule_GetPointer(capsule, XG_PYTHON_UNVERSIONED));
    else if (PyCapsule_IsValid(capsule, XG_PYTHON_VERSIONED))
        delete_versioned(PyCapsule_GetPointer(capsule, XG_PYTHON_VERSIONED));
}

/* A consumer may drop its view with work still queued on a stream that crossgrad knows nothing of. */
static void mark_shared(PyObject *view)
{
    for (; view && PyObject_TypeCheck(view, xg_python_view_type); view = ((xg_python_view *)view)->owner)
        ((xg_python_view *)view)->shared = true;
}

PyObject *xg_python_export(PyObject *view, PyObject *arguments)
{
    int versioned, copied;
    if (!PyArg_ParseTuple(arguments, "pp", &versioned, &copied))
        return NULL;
    xg_python_operand *operand = &((xg_python_view *)view)->operand;
    if (operand->read_only && !versioned)
        return PyErr_Format(PyExc_BufferError, "a read-only array can't be exported before DLPack 1.0");
    dl_tensor tensor;
    if (xg_tensor_to_dlpack(&operand->tensor, &tensor) != XG_OK)
        return PyErr_Format(PyExc_BufferError, "%s", xg_last_error());
    if (tensor.device_type != DL_CPU)
        mark_shared(view);

    void *managed = malloc(versioned ? sizeof(dl_versioned) : sizeof(dl_unversioned));
    if (!managed)
        return PyErr_NoMemory();
    uint64_t flags = (operand->read_only ? DL_READ_ONLY : 0) | (copied ? DL_COPIED : 0);
    if (versioned)
        *(dl_versioned *)managed = (dl_versioned){DL_MAJOR, 0, view, delete_versioned, flags, tensor};
    else
        *(dl_unversioned *)managed = (dl_unversioned){tensor, view, delete_unversioned};
    PyObject *capsule = PyCapsule_New(managed, versioned ? XG_PYTHON_VERSIONED : XG_PYTHON_UNVERSIONED,
                                      delete_unless_taken);
    if (capsule)
        Py_INCREF(view);
    else
        free(managed);
    return capsule;
}

PyObject *xg_python_dlpack_device(PyObject *view, PyObject *Py_UNUSED(unused))
{
    dl_tensor tensor;
    if (xg_tensor_to_dlpack(&((xg_python_view *)view)->operand.tensor, &tensor) != XG_OK)
        return PyErr_Format(PyExc_BufferError, "%s", xg_last_error());
    return Py_BuildValue("ii", tensor.device_type, tensor.device_id);
}
