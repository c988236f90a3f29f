/* crossgrad._native binds the library with CPython's limited API. _native.pyi describes it from Python.
 *
 * Every call that may wait for a context's lock releases the GIL first, so the two locks can't deadlock
 * even where an allocator calls back into Python. A fork does wait for the cpu contexts while it holds the
 * GIL, so only an accelerator's context may have an allocator. */
#ifndef PYTHON_NATIVE_NATIVE_H
#define PYTHON_NATIVE_NATIVE_H

#include <Python.h>
#include <crossgrad/crossgrad.h>
#include <stdlib.h>

/* Sets the exception that fits `status`, and returns NULL. `format` is as for PyUnicode_FromFormat. */
PyObject *xg_python_raise(xg_status status, const char *format, ...);

/* Returns None for XG_OK. For any other `status` it returns NULL, and raises the library's last error
 * unless the context's allocator has raised its own. */
PyObject *xg_python_result(xg_status status);

/* CPython keeps a type's functions in data pointers, which POSIX allows and ISO C does not. */
#define XG_PYTHON_SLOT(function) (__extension__(void *)(function))

/* Frees `self`, a Context or a View, and releases its type. Each destructor ends with this. */
void xg_python_free(PyObject *self);

extern PyType_Spec xg_python_context_spec, xg_python_view_spec;
extern PyTypeObject *xg_python_context_type, *xg_python_view_type;

/* Returns the xg_context of `object`. If that is no Context, raises TypeError and returns NULL. */
xg_context *xg_python_context(PyObject *object);

/* An operand is valid only while the Python object that it was read from is alive. */
typedef struct xg_python_operand {
    xg_tensor tensor;
    bool read_only;
} xg_python_operand;

typedef struct xg_python_view {
    PyObject base;
    xg_python_operand operand;
    PyObject *context;
    PyObject *owner; /* the object whose memory is borrowed, or NULL if the view allocated it */
    bool shared;     /* whether another library has had its device memory */
} xg_python_view;

/* On failure the functions below set an exception, and return false, 0 or NULL. Their messages call the
 * operand `name`. */

/* `object` must be a View, a NumPy array, a DLPack capsule, or of a type with DLPack's C exchange API. */
bool xg_python_read_operand(PyObject *object, const char *name, xg_python_operand *operand);

/* `dtype` must be a NumPy dtype or its name. */
xg_dtype xg_python_dtype(PyObject *dtype, const char *name);

/* DLPack gives its capsules the first name before version 1, and the second from then on. */
#define XG_PYTHON_UNVERSIONED "dltensor"
#define XG_PYTHON_VERSIONED "dltensor_versioned"

/* This doesn't consume `capsule`, whose own destructor therefore still releases the memory. */
bool xg_python_read_capsule(PyObject *capsule, const char *name, xg_python_operand *operand);

/* Reads `object` through the C exchange API of its type, which orders no work and allocates nothing. */
bool xg_python_read_exchanged(PyObject *object, const char *name, xg_python_operand *operand);

/* These are View._export and View.__dlpack_device__. */
PyObject *xg_python_export(PyObject *view, PyObject *arguments);
PyObject *xg_python_dlpack_device(PyObject *view, PyObject *unused);

/* Importing the module calls each of these once. */
bool xg_python_init_operands(void);
bool xg_python_init_dlpack(void);
bool xg_python_add_ops(PyObject *module);

#endif
