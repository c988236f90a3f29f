/* One Python function for each op in the list. It takes a Context and then the arguments of the C function,
 * in their order. None stands for a NULL tensor and for XG_ALL_AXES. */
#include "python/native/native.h"

#include "include/internal/dtypes.h"
#include "include/internal/signatures.h"

#include <string.h>

/* The arguments that have been read so far. */
typedef struct op_call {
    const xg_signature *signature;
    xg_python_operand operands[XG_MAX_OPERANDS];
    const xg_tensor *tensors[XG_MAX_OPERANDS]; /* points into `operands`, or is NULL for None */
    int tensor_count;
    xg_attributes attributes;
} op_call;

/* Returns the name that the wrappers in _ops.py give tensor `index`, for use in messages. There `out`
 * always means the output, or the pair of outputs, so a gradient's input of that name becomes `result`. An
 * output with a fixed dtype, such as `count`, keeps its own name. */
static const char *python_name(const xg_signature *signature, int index)
{
    const xg_parameter *parameters = signature->parameters;
    int first = xg_first_output(signature);
    if (index < first || parameters[index].dtype)
        return strcmp(parameters[index].name, "out") == 0 ? "result" : parameters[index].name;
    if (index > first)
        return "out[1]";
    bool is_pair = first + 1 < xg_operand_count(signature) && !parameters[first + 1].dtype;
    return is_pair ? "out[0]" : "out";
}

/* A reader stores `object` in `call` as its next argument, or sets an exception and returns false. */
typedef bool reader(PyObject *object, op_call *call);

static bool read_tensor(PyObject *object, op_call *call)
{
    int index = call->tensor_count++;
    if (object == Py_None)
        return true;
    xg_python_operand *operand = &call->operands[index];
    const char *name = python_name(call->signature, index);
    if (!xg_python_read_operand(object, name, operand))
        return false;
    if (operand->read_only && call->signature->parameters[index].traits & XG_OUTPUT) {
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "%s is read-only", name);
        return false;
    }
    call->tensors[index] = &operand->tensor;
    return true;
}

static bool read_axis(PyObject *object, op_call *call)
{
    call->attributes.axis = XG_ALL_AXES;
    if (object == Py_None)
        return true;
    Py_ssize_t axis = PyNumber_AsSsize_t(object, NULL);
    if (axis <= XG_ALL_AXES || axis > INT_MAX)
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "axis %S is out of range", object);
    call->attributes.axis = (int)axis;
    return !PyErr_Occurred();
}

static bool read_flags(PyObject *object, op_call *call)
{
    call->attributes.flags = (uint32_t)PyLong_AsUnsignedLong(object);
    return !PyErr_Occurred();
}

static bool read_p(PyObject *object, op_call *call)
{
    call->attributes.p = PyFloat_AsDouble(object);
    return !PyErr_Occurred();
}

/* Each op has a reader for each argument, and then NULL. A new attribute needs only its read_<name>. */
static reader *const *const readers[XG_OP_END] = {
#define XG_OP(NUMBER, name, dtypes, ...) [XG_OP_##NUMBER] = (reader *const[]){__VA_ARGS__, NULL},
#define IN(...) read_tensor
#define OUT(...) read_tensor
#define MASK(...) read_tensor
#define COUNT(...) read_tensor
#define ATTRIBUTE(name) read_##name
#include "include/internal/op_list.h"
};

/* Every op's Python function is this one, with the op's number bound as `self`. */
static PyObject *call_op(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    xg_op op = (xg_op)PyLong_AsLong(self);
    Py_ssize_t expected = 1;
    while (readers[op][expected - 1])
        expected++;
    if (count != expected)
        return PyErr_Format(PyExc_TypeError, "%s takes %zd arguments, not %zd", xg_op_name(op), expected,
                            count);
    xg_context *context = xg_python_context(arguments[0]);
    if (!context)
        return NULL;
    op_call call = {.signature = xg_signature_of(op)};
    for (Py_ssize_t i = 1; i < count; i++)
        if (!readers[op][i - 1](arguments[i], &call))
            return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = xg_call_op(context, op, call.tensors, call.attributes);
    PyEval_RestoreThread(thread);
    return xg_python_result(status);
}

static bool add_function(PyObject *module, xg_op op)
{
    static PyMethodDef definitions[XG_OP_END];
    definitions[op] =
        (PyMethodDef){xg_op_name(op), (PyCFunction)(void (*)(void))call_op, METH_FASTCALL, NULL};
    PyObject *number = PyLong_FromLong(op);
    PyObject *function = number ? PyCFunction_NewEx(&definitions[op], number, NULL) : NULL;
    bool added = PyModule_AddObjectRef(module, xg_op_name(op), function) == 0;
    Py_XDECREF(function);
    Py_XDECREF(number);
    return added;
}

/* Maps the name of `op`, in the dictionary `table`, to the names of the dtypes that it takes. */
static bool add_dtypes(PyObject *table, xg_op op)
{
    PyObject *names = PyList_New(0);
    bool added = names && PyDict_SetItemString(table, xg_op_name(op), names) == 0;
    for (xg_dtype dtype = 1; added && dtype < XG_DTYPE_END; dtype++) {
        if (!xg_dtype_in(dtype, xg_signature_of(op)->dtypes))
            continue;
        PyObject *name = PyUnicode_FromString(xg_dtype_name(dtype));
        added = name && PyList_Append(names, name) == 0;
        Py_XDECREF(name);
    }
    Py_XDECREF(names);
    return added;
}

bool xg_python_add_ops(PyObject *module)
{
    PyObject *table = PyDict_New();
    bool added = PyModule_AddObjectRef(module, "OP_DTYPES", table) == 0;
    for (xg_op op = 1; added && op < XG_OP_END; op++)
        added = add_function(module, op) && add_dtypes(table, op);
    Py_XDECREF(table);
    return added;
}
