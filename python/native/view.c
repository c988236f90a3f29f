/* The View type, which is the base of crossgrad.Array: a tensor that keeps its memory and context alive. */
#include "python/native/native.h"

#include <crossgrad/event.h>

enum { HOST_ALIGNMENT = 64 };

static xg_python_view *new_view(PyObject *type, PyObject *context)
{
    if (!xg_python_context(context))
        return NULL;
    xg_python_view *view = (xg_python_view *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (view)
        view->context = Py_NewRef(context);
    return view;
}

/* Returns the length of `tuple`, or -1 with an exception set. That rank may exceed XG_MAX_RANK, which is
 * safe because the library refuses it before reading `shape`. */
static int read_shape(PyObject *tuple, int64_t shape[XG_MAX_RANK])
{
    Py_ssize_t rank = Py_MIN(PyTuple_Size(tuple), INT_MAX);
    for (Py_ssize_t axis = 0; axis < rank && axis < XG_MAX_RANK; axis++)
        if ((shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis))) == -1 && PyErr_Occurred())
            return -1;
    return (int)rank;
}

/* This memory is for handing to another library, so it doesn't come from a context's cache. */
static bool allocate_on_host(xg_dtype dtype, int rank, const int64_t *shape, xg_tensor *tensor)
{
    *tensor = xg_host_tensor(NULL, dtype, rank, shape);
    if (tensor->dtype != dtype)
        xg_python_result(XG_ERROR_INVALID_ARGUMENT);
    else if (posix_memalign(&tensor->data, HOST_ALIGNMENT, Py_MAX(tensor->size, 1)) != 0)
        xg_python_raise(XG_ERROR_OUT_OF_MEMORY, "no host memory for %zu bytes", (size_t)tensor->size);
    return tensor->data;
}

static bool allocate_on_device(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape,
                               xg_tensor *tensor)
{
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = xg_tensor_alloc(context, dtype, rank, shape, tensor);
    PyEval_RestoreThread(thread);
    if (status != XG_OK)
        xg_python_result(status);
    return status == XG_OK;
}

static PyObject *new_memory(PyObject *type, PyObject *context, PyObject *extents, xg_dtype dtype,
                            bool on_host)
{
    int64_t shape[XG_MAX_RANK];
    int rank = read_shape(extents, shape);
    xg_python_view *view = rank < 0 ? NULL : new_view(type, context);
    if (!view)
        return NULL;
    xg_tensor *tensor = &view->operand.tensor;
    if (!(on_host ? allocate_on_host(dtype, rank, shape, tensor)
                  : allocate_on_device(xg_python_context(context), dtype, rank, shape, tensor)))
        Py_CLEAR(view);
    return (PyObject *)view;
}

static PyObject *allocate(PyObject *type, PyObject *arguments)
{
    PyObject *context, *extents, *description;
    int on_host = false;
    if (!PyArg_ParseTuple(arguments, "OO!O|p", &context, &PyTuple_Type, &extents, &description, &on_host))
        return NULL;
    xg_dtype dtype = xg_python_dtype(description, "the new array");
    return dtype ? new_memory(type, context, extents, dtype, on_host) : NULL;
}

static PyObject *allocate_like(PyObject *self, PyObject *extents)
{
    const xg_python_view *view = (xg_python_view *)self;
    return new_memory((PyObject *)Py_TYPE(self), view->context, extents, view->operand.tensor.dtype, false);
}

static PyObject *common_context(PyObject *type, PyObject *operands)
{
    PyObject *context = Py_None;
    for (Py_ssize_t i = PyTuple_Size(operands); i-- > 0;) {
        PyObject *operand = PyTuple_GetItem(operands, i);
        if (operand == Py_None)
            continue;
        if (Py_TYPE(operand) != (PyTypeObject *)type ||
            (context != Py_None && ((xg_python_view *)operand)->context != context))
            Py_RETURN_NONE;
        context = ((xg_python_view *)operand)->context;
    }
    return PyErr_Occurred() ? NULL : Py_NewRef(context);
}

static PyObject *borrow(PyObject *type, PyObject *arguments)
{
    PyObject *context, *owner;
    xg_python_operand operand;
    if (!PyArg_ParseTuple(arguments, "OO", &context, &owner) ||
        !xg_python_read_operand(owner, "an array", &operand))
        return NULL;
    xg_python_view *view = new_view(type, context);
    if (view) {
        view->operand = operand;
        /* An unversioned capsule has no read-only flag, and JAX exports immutable arrays that way. */
        view->operand.read_only |= PyCapsule_IsValid(owner, XG_PYTHON_UNVERSIONED);
        view->owner = Py_NewRef(owner);
    }
    return (PyObject *)view;
}

/* Waits for the work queued on `context`. It prefers an event to xg_synchronize, which would swallow a
 * deferred error that the user has yet to see. */
static void wait_for_queue(xg_context *context)
{
    xg_event *event;
    if (xg_event_create(context, &event) || xg_event_record(event) || xg_event_synchronize(event))
        (void)xg_synchronize(context);
    xg_event_destroy(event);
}

static void destroy(PyObject *self)
{
    xg_python_view *view = (xg_python_view *)self;
    xg_tensor *tensor = &view->operand.tensor;
    if (tensor->device) {
        xg_context *context = xg_python_context(view->context);
        PyThreadState *thread = PyEval_SaveThread();
        /* The owner may reuse its memory at once, so the work queued on it must finish first. */
        if (view->owner)
            wait_for_queue(context);
        else
            (view->shared ? xg_tensor_free_shared : xg_tensor_free)(context, tensor);
        PyEval_RestoreThread(thread);
    } else if (!view->owner) {
        free(tensor->data);
    }
    Py_XDECREF(view->owner);
    Py_DECREF(view->context);
    xg_python_free(self);
}

static const xg_tensor *tensor_of(PyObject *self)
{
    return &((xg_python_view *)self)->operand.tensor;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(unused))
{
    const xg_tensor *tensor = tensor_of(self);
    PyObject *shape = PyTuple_New(tensor->rank);
    for (int axis = 0; shape && axis < tensor->rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(tensor->shape[axis]);
        if (!extent || PyTuple_SetItem(shape, axis, extent) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *get_dtype_name(PyObject *self, void *Py_UNUSED(unused))
{
    return PyUnicode_FromString(xg_dtype_name(tensor_of(self)->dtype));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(unused))
{
    return PyUnicode_FromString(xg_device_id(tensor_of(self)->device));
}

static PyObject *get_context(PyObject *self, void *Py_UNUSED(unused))
{
    return Py_NewRef(((xg_python_view *)self)->context);
}

static PyMethodDef methods[] = {
    {"_allocate", allocate, METH_VARARGS | METH_CLASS, NULL},
    {"_allocate_like", allocate_like, METH_O, NULL},
    {"_common_context", common_context, METH_O | METH_CLASS, NULL},
    {"_borrow", borrow, METH_VARARGS | METH_CLASS, NULL},
    {"_export", xg_python_export, METH_VARARGS, NULL},
    {"__dlpack_device__", xg_python_dlpack_device, METH_NOARGS, "DLPack's type and number for the device."},
    {0},
};

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The extent of each axis.", NULL},
    {"device", get_device, NULL, "The id of the device that holds the elements.", NULL},
    {"context", get_context, NULL, "The context that ops on this array run on.", NULL},
    {"_dtype_name", get_dtype_name, NULL, NULL, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, XG_PYTHON_SLOT(destroy)},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

PyType_Spec xg_python_view_spec = {
    .name = "crossgrad._native.View",
    .basicsize = sizeof(xg_python_view),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
