/* One Python function for each op in the list. It takes a Context and then the arguments of the C function,
 * in their order. None stands for a NULL tensor and for XG_ALL_AXES. A list of tensors, a norm's axes,
 * and a struct of options without its size are tuples. */
#include "python/native/native.h"

#include "include/internal/dtypes.h"
#include "include/internal/signatures.h"

#include <string.h>

/* The arguments that have been read so far. */
typedef struct op_call {
    const xg_signature *signature;
    xg_tensor views[XG_MAX_OPERANDS];
    xg_tensor *tensors[XG_MAX_OPERANDS]; /* points into `views` or to an allocated list, or is NULL */
    int tensor_count;
    xg_attributes attributes;
    bool has_axes; /* If so, the first attributes.count of `axes` stand in for attributes.axis. */
    int axes[XG_MAX_RANK];
} op_call;

/* Returns the name that the wrappers in Python give tensor `index`, for use in messages. There `out`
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

static bool is_list(const op_call *call, int index)
{
    return call->signature->parameters[index].traits & XG_LIST;
}

/* Describes `object`, which is operand `index` or an entry of it, in `view`. */
static bool read_view(PyObject *object, const op_call *call, int index, const char *name, xg_tensor *view)
{
    xg_python_operand operand;
    if (!xg_python_read_operand(object, name, &operand))
        return false;
    if (operand.read_only && call->signature->parameters[index].traits & XG_OUTPUT) {
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "%s is read-only", name);
        return false;
    }
    *view = operand.tensor;
    return true;
}

/* The list must be a tuple, so that no other thread can drop an entry while the op runs. */
static bool read_list(PyObject *tuple, op_call *call, int index, const char *name)
{
    Py_ssize_t length = PyTuple_Size(tuple);
    if (length < 0)
        return false;
    if ((size_t)length != call->attributes.count) {
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "%s has %zd entries, and must have %zu", name, length,
                        call->attributes.count);
        return false;
    }
    call->tensors[index] = PyMem_New(xg_tensor, length);
    if (!call->tensors[index]) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t i = 0; i < length; i++) {
        char entry[64];
        PyOS_snprintf(entry, sizeof entry, "%s[%zd]", name, i);
        if (!read_view(PyTuple_GetItem(tuple, i), call, index, entry, &call->tensors[index][i]))
            return false;
    }
    return true;
}

/* A reader stores `object` in `call` as its next argument, or sets an exception and returns false. */
typedef bool reader(PyObject *object, op_call *call);

static bool read_tensor(PyObject *object, op_call *call)
{
    int index = call->tensor_count++;
    if (object == Py_None)
        return true;
    const char *name = python_name(call->signature, index);
    if (is_list(call, index))
        return read_list(object, call, index, name);
    call->tensors[index] = &call->views[index];
    return read_view(object, call, index, name, call->tensors[index]);
}

static bool read_one_axis(PyObject *object, int *axis)
{
    Py_ssize_t number = PyNumber_AsSsize_t(object, NULL);
    if (number <= XG_ALL_AXES || number > INT_MAX)
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "axis %S is out of range", object);
    *axis = (int)number;
    return !PyErr_Occurred();
}

static bool read_axis(PyObject *object, op_call *call)
{
    xg_op op = call->signature->op;
    call->attributes.axis = XG_ALL_AXES;
    call->has_axes = (op == XG_OP_P_NORM || op == XG_OP_P_NORM_GRAD) && PyTuple_Check(object);
    if (!call->has_axes)
        return object == Py_None || read_one_axis(object, &call->attributes.axis);
    Py_ssize_t count = PyTuple_Size(object);
    if (count > XG_MAX_RANK) {
        xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "axis lists %zd axes, and the maximum is %d", count,
                        XG_MAX_RANK);
        return false;
    }
    call->attributes.count = (size_t)count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_one_axis(PyTuple_GetItem(object, i), &call->axes[i]))
            return false;
    return true;
}

static bool read_flags(PyObject *object, op_call *call)
{
    call->attributes.flags = (uint32_t)PyLong_AsUnsignedLong(object);
    return !PyErr_Occurred();
}

static bool read_count(PyObject *object, op_call *call)
{
    call->attributes.count = PyLong_AsSize_t(object);
    return !PyErr_Occurred();
}

#define DEFINE_REAL_READER(name)                                                                           \
    static bool read_##name(PyObject *object, op_call *call)                                               \
    {                                                                                                      \
        call->attributes.name = PyFloat_AsDouble(object);                                                  \
        return !PyErr_Occurred();                                                                          \
    }
DEFINE_REAL_READER(p)
DEFINE_REAL_READER(scale)
DEFINE_REAL_READER(limit)
DEFINE_REAL_READER(a)
DEFINE_REAL_READER(b)

static bool read_softmax_options(PyObject *object, op_call *call)
{
    return PyArg_ParseTuple(object, "IL", &call->attributes.flags, &call->attributes.diagonal);
}

static bool read_loss_options(PyObject *object, op_call *call)
{
    xg_attributes *attributes = &call->attributes;
    return PyArg_ParseTuple(object, "ILd", &attributes->flags, &attributes->ignore, &attributes->smoothing);
}

/* Each op has a reader for each argument, and then NULL. A new attribute needs only its read_<name>. */
static reader *const *const readers[XG_OP_END] = {
#define XG_OP(NUMBER, name, dtypes, ...) [XG_OP_##NUMBER] = (reader *const[]){__VA_ARGS__, NULL},
#define IN(...) read_tensor
#define OUT(...) read_tensor
#define MASK(...) read_tensor
#define COUNT(...) read_tensor
#define ATTRIBUTE(name) read_##name
#define OPTIONS(name) read_##name
#include "include/internal/op_list.h"
};

static xg_status run(xg_context *context, const op_call *call)
{
    const xg_tensor *const *tensors = (const xg_tensor *const *)call->tensors;
    const xg_attributes *given = &call->attributes;
    if (!call->has_axes)
        return xg_call_op(context, call->signature->op, tensors, *given);
    if (call->signature->op == XG_OP_P_NORM)
        return xg_p_norm_axes(context, tensors[0], given->p, given->count, call->axes, tensors[1]);
    return xg_p_norm_axes_grad(context, tensors[0], tensors[1], tensors[2], given->p, given->count,
                               call->axes, tensors[3]);
}

static PyObject *read_and_run(xg_context *context, op_call *call, PyObject *const *arguments)
{
    xg_op op = call->signature->op;
    for (int i = 0; readers[op][i]; i++)
        if (!readers[op][i](arguments[i], call))
            return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = run(context, call);
    PyEval_RestoreThread(thread);
    return xg_python_result(status);
}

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
    PyObject *result = read_and_run(context, &call, arguments + 1);
    for (int i = 0; i < call.tensor_count; i++)
        if (is_list(&call, i))
            PyMem_Free(call.tensors[i]);
    return result;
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
