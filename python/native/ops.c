/* The ops, with the arguments of the C functions in their order. None stands for NULL and XG_ALL_AXES. */
#include "python/native/native.h"

enum { MOST_TENSORS = 4, MOST_PARAMETERS = 6 };

typedef struct parameter {
    enum { INPUT = 1, OUTPUT, AXIS, FLAGS, POWER } kind;
    const char *name;
} parameter;

static const parameter signatures[][MOST_PARAMETERS + 1] = {
    [XG_OP_COPY] = {{INPUT, "source"}, {OUTPUT, "out"}},
    [XG_OP_MASKED_FILL] = {{INPUT, "x"}, {INPUT, "mask"}, {INPUT, "value"}, {OUTPUT, "out"}},
    [XG_OP_MASKED_FILL_GRAD] = {{INPUT, "mask"},
                                {INPUT, "out_grad"},
                                {OUTPUT, "out[0]"},
                                {OUTPUT, "out[1]"}},
    [XG_OP_MASKED_SELECT] = {{INPUT, "x"}, {INPUT, "mask"}, {OUTPUT, "out"}, {OUTPUT, "count"}},
    [XG_OP_MASKED_SELECT_GRAD] = {{INPUT, "mask"}, {INPUT, "out_grad"}, {OUTPUT, "out"}, {OUTPUT, "count"}},
    [XG_OP_SOFTMAX] = {{INPUT, "x"}, {AXIS, "axis"}, {OUTPUT, "out"}},
    [XG_OP_SOFTMAX_GRAD] = {{INPUT, "result"}, {INPUT, "out_grad"}, {AXIS, "axis"}, {OUTPUT, "out"}},
    [XG_OP_LOGCUMSUMEXP] = {{INPUT, "x"}, {AXIS, "axis"}, {FLAGS, "flags"}, {OUTPUT, "out"}},
    [XG_OP_LOGCUMSUMEXP_GRAD] =
        {{INPUT, "x"}, {INPUT, "out_grad"}, {AXIS, "axis"}, {FLAGS, "flags"}, {OUTPUT, "out"}},
    [XG_OP_P_NORM] = {{INPUT, "x"}, {POWER, "p"}, {AXIS, "axis"}, {OUTPUT, "out"}},
    [XG_OP_P_NORM_GRAD] = {{INPUT, "x"},
                           {INPUT, "result"},
                           {INPUT, "out_grad"},
                           {POWER, "p"},
                           {AXIS, "axis"},
                           {OUTPUT, "out"}},
};

enum { OP_END = sizeof signatures / sizeof *signatures };

typedef struct call {
    xg_python_operand operands[MOST_TENSORS];
    const xg_tensor *tensors[MOST_TENSORS];
    int tensor_count, axis;
    uint32_t flags;
    double p;
} call;

static xg_status run(xg_context *context, xg_op op, const call *c)
{
    const xg_tensor *const *t = c->tensors;
    switch (op) {
    case XG_OP_COPY:
        return xg_copy(context, t[0], t[1]);
    case XG_OP_MASKED_FILL:
        return xg_masked_fill(context, t[0], t[1], t[2], t[3]);
    case XG_OP_MASKED_FILL_GRAD:
        return xg_masked_fill_grad(context, t[0], t[1], t[2], t[3]);
    case XG_OP_MASKED_SELECT:
        return xg_masked_select(context, t[0], t[1], t[2], t[3]);
    case XG_OP_MASKED_SELECT_GRAD:
        return xg_masked_select_grad(context, t[0], t[1], t[2], t[3]);
    case XG_OP_SOFTMAX:
        return xg_softmax(context, t[0], c->axis, t[1]);
    case XG_OP_SOFTMAX_GRAD:
        return xg_softmax_grad(context, t[0], t[1], c->axis, t[2]);
    case XG_OP_LOGCUMSUMEXP:
        return xg_logcumsumexp(context, t[0], c->axis, c->flags, t[1]);
    case XG_OP_LOGCUMSUMEXP_GRAD:
        return xg_logcumsumexp_grad(context, t[0], t[1], c->axis, c->flags, t[2]);
    case XG_OP_P_NORM:
        return xg_p_norm(context, t[0], c->p, c->axis, t[1]);
    default:
        return xg_p_norm_grad(context, t[0], t[1], t[2], c->p, c->axis, t[3]);
    }
}

static bool read_tensor(const parameter *expected, PyObject *object, call *c)
{
    xg_python_operand *operand = &c->operands[c->tensor_count];
    c->tensors[c->tensor_count++] = object == Py_None ? NULL : &operand->tensor;
    if (object == Py_None)
        return true;
    if (!xg_python_describe(object, expected->name, operand))
        return false;
    if (expected->kind == INPUT || !operand->read_only)
        return true;
    xg_python_refuse(XG_ERROR_INVALID_ARGUMENT, "%s is read-only", expected->name);
    return false;
}

static bool read_axis(PyObject *object, int *axis)
{
    *axis = XG_ALL_AXES;
    if (object == Py_None)
        return true;
    Py_ssize_t index = PyNumber_AsSsize_t(object, NULL);
    if (index <= XG_ALL_AXES || index > INT_MAX)
        xg_python_refuse(XG_ERROR_INVALID_ARGUMENT, "axis %S is out of range", object);
    *axis = (int)index;
    return !PyErr_Occurred();
}

static bool read_argument(const parameter *expected, PyObject *object, call *c)
{
    switch (expected->kind) {
    case AXIS:
        return read_axis(object, &c->axis);
    case FLAGS:
        c->flags = (uint32_t)PyLong_AsUnsignedLong(object);
        return !PyErr_Occurred();
    case POWER:
        c->p = PyFloat_AsDouble(object);
        return !PyErr_Occurred();
    default:
        return read_tensor(expected, object, c);
    }
}

/* Every op is this function, bound to the op's number. */
static PyObject *call_op(PyObject *number, PyObject *const *arguments, Py_ssize_t count)
{
    xg_op op = (xg_op)PyLong_AsLong(number);
    const parameter *expected = signatures[op];
    if (count < 2 || count > MOST_PARAMETERS + 1 || !expected[count - 2].kind || expected[count - 1].kind)
        return PyErr_Format(PyExc_TypeError, "%s doesn't take %zd arguments", xg_op_name(op), count);
    xg_context *context = xg_python_context(arguments[0]);
    if (!context)
        return NULL;
    call c = {0};
    for (Py_ssize_t i = 1; i < count; i++)
        if (!read_argument(expected++, arguments[i], &c))
            return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = run(context, op, &c);
    PyEval_RestoreThread(thread);
    return xg_python_result(status);
}

bool xg_python_add_ops(PyObject *module)
{
    static PyMethodDef definitions[OP_END];
    bool added = true;
    for (xg_op op = 1; added && op < OP_END; op++) {
        definitions[op] =
            (PyMethodDef){xg_op_name(op), (PyCFunction)(void (*)(void))call_op, METH_FASTCALL, NULL};
        PyObject *number = PyLong_FromLong(op);
        PyObject *function = number ? PyCFunction_NewEx(&definitions[op], number, NULL) : NULL;
        added = PyModule_AddObjectRef(module, xg_op_name(op), function) == 0;
        Py_XDECREF(function);
        Py_XDECREF(number);
    }
    return added;
}
