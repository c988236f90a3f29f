/* crossgrad._native: the library's calls, on CPython's limited API. _native.pyi has its interface.
 *
 * The GIL is released around whatever may wait for a context's turn, and the library never calls Python. */
#ifndef PYTHON_NATIVE_NATIVE_H
#define PYTHON_NATIVE_NATIVE_H

#include <Python.h>
#include <crossgrad/crossgrad.h>
#include <stdlib.h>

/* Sets the exception that fits a failed status, and returns NULL. The format is PyUnicode_FromFormat's. */
PyObject *xg_python_refuse(xg_status status, const char *format, ...);

/* None, or NULL with the library's message raised. */
PyObject *xg_python_result(xg_status status);

/* CPython keeps a type's functions in data pointers, which POSIX allows and ISO C does not. */
#define XG_PYTHON_SLOT(function) (__extension__(void *)(function))

/* The last step in destroying an object of one of the types below. */
void xg_python_free(PyObject *self);

extern PyType_Spec xg_python_context_spec, xg_python_view_spec;
extern PyTypeObject *xg_python_context_type, *xg_python_view_type;

/* The context behind a Context; NULL, with an exception, for any other object. */
xg_context *xg_python_context(PyObject *object);

/* An array's memory, for as long as the object that it came from is alive. */
typedef struct xg_python_operand {
    xg_tensor tensor;
    bool read_only;
} xg_python_operand;

typedef struct xg_python_view {
    PyObject base;
    xg_python_operand operand;
    PyObject *context;
    PyObject *lender; /* NULL if the memory is the view's own */
} xg_python_view;

/* The rest return false, 0 or NULL with an exception set, in which the operand is called `name`. */

/* Takes a View, a NumPy array or a DLPack capsule. */
bool xg_python_describe(PyObject *object, const char *name, xg_python_operand *operand);

/* Takes a NumPy dtype or its name. */
xg_dtype xg_python_dtype(PyObject *dtype, const char *name);

/* The names of DLPack's capsules, before version 1 and since. */
#define XG_PYTHON_UNVERSIONED "dltensor"
#define XG_PYTHON_VERSIONED "dltensor_versioned"

/* The capsule is left unconsumed, so its own destructor lets the memory go. */
bool xg_python_read_capsule(PyObject *capsule, const char *name, xg_python_operand *operand);

/* Methods of View. */
PyObject *xg_python_export(PyObject *view, PyObject *arguments);
PyObject *xg_python_dlpack_device(PyObject *view, PyObject *unused);

bool xg_python_prepare_operands(void);
bool xg_python_add_ops(PyObject *module);

#endif
