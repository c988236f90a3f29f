/* The module's initialization, and the translation of statuses into exceptions. */
#include "python/native/native.h"

PyTypeObject *xg_python_context_type, *xg_python_view_type;
static PyObject *exception_for;

PyObject *xg_python_raise(xg_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyObject *text = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    PyObject *type = text ? PyObject_CallFunction(exception_for, "i", status) : NULL;
    if (type)
        PyErr_SetObject(type, text);
    Py_XDECREF(type);
    Py_XDECREF(text);
    return NULL;
}

PyObject *xg_python_result(xg_status status)
{
    if (PyErr_Occurred())
        return NULL;
    return status == XG_OK ? Py_NewRef(Py_None) : xg_python_raise(status, "%s", xg_last_error());
}

void xg_python_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    freefunc release = __extension__(freefunc) PyType_GetSlot(type, Py_tp_free);
    release(self);
    Py_DECREF(type);
}

/* Returns CROSSGRAD_BACKEND, or "". A call without a context reads it each time, and a lookup in os.environ
 * would take as long as a small op. */
static PyObject *backend_variable(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    const char *value = getenv("CROSSGRAD_BACKEND");
    return PyUnicode_DecodeFSDefault(value ? value : "");
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

static bool populate(PyObject *module)
{
    PyObject *errors = PyImport_ImportModule("crossgrad._errors");
    exception_for = errors ? PyObject_GetAttrString(errors, "exception_for") : NULL;
    Py_XDECREF(errors);
    return exception_for && xg_python_init_operands() && xg_python_init_dlpack() &&
           xg_python_add_ops(module) &&
           add_type(module, &xg_python_context_spec, &xg_python_context_type) &&
           add_type(module, &xg_python_view_spec, &xg_python_view_type) &&
           PyModule_AddStringConstant(module, "VERSION", xg_version()) == 0 &&
           PyModule_AddIntConstant(module, "MAX_RANK", XG_MAX_RANK) == 0 &&
           PyModule_AddIntConstant(module, "SCAN_EXCLUSIVE", XG_SCAN_EXCLUSIVE) == 0 &&
           PyModule_AddIntConstant(module, "SCAN_REVERSE", XG_SCAN_REVERSE) == 0 &&
           PyModule_AddIntConstant(module, "SOFTMAX_CAUSAL", XG_SOFTMAX_CAUSAL) == 0 &&
           PyModule_AddIntConstant(module, "LOSS_MEAN", XG_LOSS_MEAN) == 0 &&
           PyModule_AddIntConstant(module, "LOSS_IGNORE", XG_LOSS_IGNORE) == 0;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"backend_variable", backend_variable, METH_NOARGS, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "crossgrad._native", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !populate(module))
        Py_CLEAR(module);
    return module;
}
