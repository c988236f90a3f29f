/* Describes Python's arrays as tensors, without copying them. */
#include "python/native/native.h"

static PyObject *dtype_attribute;

/* This dictionary caches the xg_dtype of each NumPy dtype, because NumPy is slow to print one's name. */
static PyObject *known_dtypes;

static const char dtype_names[] =
#define XG_DTYPE(NUMBER, name, ...) #name ", "
#include "include/internal/dtype_list.h"
    "in native byte order";

bool xg_python_init_operands(void)
{
    return (dtype_attribute = PyUnicode_InternFromString("dtype")) && (known_dtypes = PyDict_New());
}

/* A byte-swapped dtype prints as a code, such as ">f4", and so matches no name. */
static xg_dtype find_dtype(PyObject *dtype, const char *name)
{
    PyObject *text = PyObject_Str(dtype);
    if (!text)
        return 0;
    xg_dtype found = 1;
    while (xg_dtype_name(found) && PyUnicode_CompareWithASCIIString(text, xg_dtype_name(found)) != 0)
        found++;
    Py_DECREF(text);
    if (xg_dtype_name(found))
        return found;
    xg_python_raise(XG_ERROR_UNSUPPORTED, "%s has dtype %S; crossgrad has %s", name, dtype, dtype_names);
    return 0;
}

xg_dtype xg_python_dtype(PyObject *dtype, const char *name)
{
    PyObject *known = PyDict_GetItem(known_dtypes, dtype);
    if (known)
        return (xg_dtype)PyLong_AsLong(known);
    xg_dtype found = find_dtype(dtype, name);
    PyObject *number = found ? PyLong_FromLong(found) : NULL;
    if (!number || PyDict_SetItem(known_dtypes, dtype, number) != 0)
        found = 0;
    Py_XDECREF(number);
    return found;
}

static bool read_buffer(const Py_buffer *buffer, xg_dtype dtype, const char *name,
                        xg_python_operand *operand)
{
    if (buffer->ndim > XG_MAX_RANK) {
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "%s has rank %d, and the maximum is %d", name,
                        buffer->ndim, XG_MAX_RANK);
        return false;
    }
    *operand =
        (xg_python_operand){{.data = buffer->buf, .dtype = dtype, .rank = buffer->ndim}, buffer->readonly};
    for (int axis = 0; axis < buffer->ndim; axis++) {
        if (buffer->strides[axis] % buffer->itemsize != 0 && buffer->shape[axis] > 1) {
            xg_python_raise(XG_ERROR_INVALID_ARGUMENT,
                            "%s is not aligned: its stride of %zd bytes is no multiple of its %zd-byte "
                            "elements",
                            name, buffer->strides[axis], buffer->itemsize);
            return false;
        }
        operand->tensor.shape[axis] = buffer->shape[axis];
        operand->tensor.strides[axis] = buffer->strides[axis] / buffer->itemsize;
    }
    return true;
}

/* The dtype comes from the array's attribute, because the buffer protocol has no format for bfloat16. The
 * buffer can be released at once, since a NumPy array's memory doesn't move while the array is in use. */
static bool read_array(PyObject *array, const char *name, xg_python_operand *operand)
{
    PyObject *description = PyObject_GetAttr(array, dtype_attribute);
    xg_dtype dtype = description ? xg_python_dtype(description, name) : 0;
    Py_XDECREF(description);
    Py_buffer buffer;
    if (!dtype || PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES) != 0)
        return false;
    bool read = read_buffer(&buffer, dtype, name, operand);
    PyBuffer_Release(&buffer);
    return read;
}

bool xg_python_read_operand(PyObject *object, const char *name, xg_python_operand *operand)
{
    if (PyCapsule_CheckExact(object))
        return xg_python_read_capsule(object, name, operand);
    if (!PyObject_TypeCheck(object, xg_python_view_type))
        return (PyObject_CheckBuffer(object) ? read_array : xg_python_read_exchanged)(object, name,
                                                                                      operand);
    *operand = ((xg_python_view *)object)->operand;
    return true;
}
