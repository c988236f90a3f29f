/* The Context type, which owns an xg_context and can run it on another library's threads and memory. */
#include "python/native/native.h"

#include <stdatomic.h>

/* This is the type of GOMP_parallel, which the OpenMP runtimes of GCC, LLVM and Intel all export. */
typedef void openmp_parallel(void (*member)(void *), void *argument, unsigned threads, unsigned flags);

typedef struct context_object {
    PyObject base;
    xg_context *context;
    openmp_parallel *openmp; /* NULL if the context uses its own threads */
    PyObject *allocator;     /* NULL if the context uses the driver's memory */
} context_object;

typedef struct team_work {
    void (*task)(void *job, size_t index);
    void *job;
    size_t count;
    atomic_size_t next;
} team_work;

/* Every thread of the team runs this, and claims tasks until none is left. */
static void run_tasks(void *argument)
{
    team_work *work = argument;
    for (size_t index; (index = work->next++) < work->count;)
        work->task(work->job, index);
}

/* This is the context's parallel_for. It asks for a team of the default size even when `count` is smaller,
 * because libgomp would end the threads that a smaller team leaves out. */
static void run_on_openmp(void *user, size_t count, void (*task)(void *job, size_t index), void *job)
{
    const context_object *self = user;
    self->openmp(run_tasks, &(team_work){.task = task, .job = job, .count = count}, 0, 0);
}

/* An exception stays set, and xg_python_result raises it. The library's second try replaces it. */
static void *allocate(void *user, uint64_t size, uint64_t Py_UNUSED(alignment), void *stream)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyErr_Clear();
    PyObject *address =
        PyObject_CallMethod(user, "allocate", "KN", (unsigned long long)size, PyLong_FromVoidPtr(stream));
    void *data = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    PyGILState_Release(state);
    return data;
}

/* A call that has failed to allocate releases its other blocks while the exception is set. */
static void release(void *user, void *data, uint64_t Py_UNUSED(size), void *Py_UNUSED(stream))
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    Py_XDECREF(PyObject_CallMethod(user, "release", "N", PyLong_FromVoidPtr(data)));
    if (type)
        PyErr_Restore(type, exception, traceback);
    PyGILState_Release(state);
}

static xg_context *handle_of(PyObject *self)
{
    return ((context_object *)self)->context;
}

xg_context *xg_python_context(PyObject *object)
{
    if (PyObject_TypeCheck(object, xg_python_context_type))
        return handle_of(object);
    PyErr_Format(PyExc_TypeError, "context must be a crossgrad.Context, not %R", object);
    return NULL;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"device", "threads", "memory_limit", "openmp", "cache", "allocator", NULL};
    xg_context_options options = {.struct_size = sizeof options};
    long long memory_limit = 0;
    unsigned long long openmp = 0;
    int cache = true;
    PyObject *allocator = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "z|iL$KpO:Context", names, &options.device,
                                     &options.threads, &memory_limit, &openmp, &cache, &allocator))
        return NULL;
    if (memory_limit < 0)
        return xg_python_raise(XG_ERROR_INVALID_ARGUMENT, "memory_limit is %lld, and must not be negative",
                               memory_limit);
    context_object *self = (context_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    options.memory_limit = (uint64_t)memory_limit;
    options.cache = cache ? 0 : -1;
    if (allocator) {
        self->allocator = Py_NewRef(allocator);
        options.allocator = (xg_allocator){allocate, release, allocator};
    }
    if (openmp) {
        self->openmp = (openmp_parallel *)(uintptr_t)openmp;
        options.parallel_for = run_on_openmp;
        options.parallel_for_user = self;
    }
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = xg_context_create(&options, &self->context);
    PyEval_RestoreThread(thread);
    if (status == XG_OK)
        return &self->base;
    Py_DECREF(self);
    return xg_python_result(status);
}

static void destroy(PyObject *self)
{
    PyThreadState *thread = PyEval_SaveThread();
    xg_context_destroy(handle_of(self));
    PyEval_RestoreThread(thread);
    Py_XDECREF(((context_object *)self)->allocator);
    xg_python_free(self);
}

static PyObject *call_without_gil(PyObject *self, xg_status (*function)(xg_context *))
{
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = function(handle_of(self));
    PyEval_RestoreThread(thread);
    return xg_python_result(status);
}

static PyObject *synchronize(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return call_without_gil(self, xg_synchronize);
}

static PyObject *trim(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return call_without_gil(self, xg_memory_trim);
}

static PyObject *get_stream(PyObject *self, PyObject *Py_UNUSED(unused))
{
    void *stream = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = xg_context_native(handle_of(self), XG_NATIVE_QUEUE, &stream);
    PyEval_RestoreThread(thread);
    return status == XG_OK ? PyLong_FromVoidPtr(stream) : xg_python_result(status);
}

static PyObject *set_stream(PyObject *self, PyObject *address)
{
    void *stream = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred())
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    xg_status status = xg_context_set_native_queue(handle_of(self), stream);
    PyEval_RestoreThread(thread);
    return xg_python_result(status);
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(unused))
{
    return PyUnicode_FromString(xg_device_id(xg_context_device(handle_of(self))));
}

static PyObject *get_threads(PyObject *self, void *Py_UNUSED(unused))
{
    return PyLong_FromLong(xg_context_threads(handle_of(self)));
}

static PyMethodDef methods[] = {
    {"synchronize", synchronize, METH_NOARGS, "Wait for the device, and raise any error that it found."},
    {"trim", trim, METH_NOARGS, "Wait for the device, and hand all cached memory back to it."},
    {"_stream", get_stream, METH_NOARGS, NULL},
    {"_set_stream", set_stream, METH_O, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"device", get_device, NULL, "The device's id, such as 'cpu' or 'cuda:0'.", NULL},
    {"threads", get_threads, NULL, "The maximum number of host threads that a call uses.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, XG_PYTHON_SLOT(create)},
    {Py_tp_dealloc, XG_PYTHON_SLOT(destroy)},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

PyType_Spec xg_python_context_spec = {.name = "crossgrad._native.Context",
                                      .basicsize = sizeof(context_object),
                                      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                      .slots = slots};
