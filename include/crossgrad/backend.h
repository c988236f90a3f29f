/* The interface between the runtime and a backend, built in or plugged in. docs/plugins.md walks
 * through it.
 *
 * A backend brings memory, a queue and six primitive kernels, and so gets every op. It may add fused
 * kernels for speed. It needs no symbol from the library, validates nothing, and knows no broadcasting
 * rules. Calls on one queue come one at a time, from any thread; different queues are used at the same
 * time.
 *
 * Structs that start with their size grow only at their end.
 */
#ifndef CROSSGRAD_BACKEND_H
#define CROSSGRAD_BACKEND_H

#include <crossgrad/ops.h>
#include <stdarg.h>
#include <stdio.h>

#define XG_BACKEND_VERSION 1

/* A set of dtypes has one bit for each. The named sets never grow, so a plugin that is recompiled claims
 * no new dtype. */
#define XG_DTYPE_BIT(dtype) (UINT64_C(1) << (dtype))
#define XG_EVERY_DTYPE (XG_DTYPE_BIT(XG_COMPLEX128 + 1) - XG_DTYPE_BIT(XG_BOOL))
#define XG_FLOAT_DTYPES (XG_DTYPE_BIT(XG_FLOAT64 + 1) - XG_DTYPE_BIT(XG_FLOAT16))
#define XG_COMPUTE_DTYPES (XG_DTYPE_BIT(XG_INT64) | XG_DTYPE_BIT(XG_FLOAT32) | XG_DTYPE_BIT(XG_FLOAT64))

/* A backend says here why it failed. The runtime adds the name of the public function. */
typedef struct xg_error {
    char message[2048];
} xg_error;

XG_PRINTF(3, 4)
static inline xg_status xg_fail(xg_error *error, xg_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

typedef struct xg_device_info {
    size_t struct_size;
    xg_device_type kind;
    bool addresses;  /* memory handles are addresses, which an app may point into an allocation */
    uint64_t memory; /* bytes */
    uint64_t dtypes; /* bool, int64, float32 and any others; kernels for the rest go unused */
    char name[128];
    char driver[128];
} xg_device_info;

/* One context's side of a backend. The runtime owns it; open fills in what applies. */
typedef struct xg_queue {
    size_t struct_size;
    xg_error *error;     /* where any failure on this queue is described */
    void *state;         /* whatever the backend keeps for this queue */
    const char *variant; /* what xg_context_variant returns, or NULL */
    void *native_queue, *native_context, *native_device;
} xg_queue;

enum {
    /* data points to one element in host memory, to be read before the kernel returns. All strides are
     * 0. Only copy's source (then in the target's dtype) and masked_fill's value come this way. */
    XG_OPERAND_CONSTANT = 1,
    /* Add to this output instead of overwriting it. Only for the gradients of masked_fill and
       masked_select. */
    XG_OPERAND_ACCUMULATE = 2
};

/* Element [i, j, ...] is at byte offset + width * (i * strides[0] + j * strides[1] + ...) of data. */
typedef struct xg_operand {
    void *data; /* NULL if the operand is absent; then its strides are 0 */
    uint64_t offset;
    xg_dtype dtype;
    uint16_t width; /* bytes in an element */
    uint16_t flags; /* XG_OPERAND_* */
    int64_t strides[XG_MAX_RANK];
} xg_operand;

/* The primitives. With XG_OP_COPY they are all that a backend must have. Operands are listed in order,
 * and one that is absent (?) keeps its place. No output overlaps an input, but for a copy onto itself.
 *
 * COPY (source, target), every dtype: converts as xg_copy does. The call's dtype is the target's.
 *
 * MAP (a, b?, c?, out): out = function(a, b). In the compute dtypes, of which int64 needs no DIVIDE, POW,
 * EXP or LOG and wraps. Floats follow C's functions, in their NaNs, infinities and signed zeros too, to 4
 * units in the last place, or 16 for POW; subnormals may be flushed. The sign of NaN is NaN, and that of a
 * zero is either zero. LESS and EQUAL write bools; the call's dtype is that of a. SELECT comes in every
 * dtype, so register MAP for all; it moves bits: out = b ? c : a, with b a bool.
 *
 * REDUCE (a, out), compute dtypes: ADD, MAXIMUM or MINIMUM over the axes in `along`, where out has stride
 * 0. NaN propagates. Add floats as a tree: one running sum misses the library's error bound.
 *
 * SCAN (terms, keys?, sums, maxima?), compute dtypes: inclusive, along one axis. In int64 there are no keys
 * or maxima, and sums[i] adds up terms[0..i]. Floats have both: maxima[i] is the largest of keys[0..i], and
 * sums[i] adds up terms[j] * exp(keys[j] - maxima[i]) over j <= i, the factor being exactly 1 where the two
 * are equal, even if infinite. From a NaN key on, maxima are NaN and sums are unspecified. Combine as a
 * tree here too.
 *
 * GATHER (table, index, out) and SCATTER (source, index, table), every dtype: move bits from or to
 * table[index], a dense array of `length` elements whose strides are unused. index is int64. Where it
 * is outside [0, length), GATHER gives zero and SCATTER does nothing. No element is scattered to twice.
 */
enum { XG_OP_MAP = -1, XG_OP_REDUCE = -2, XG_OP_SCAN = -3, XG_OP_GATHER = -4, XG_OP_SCATTER = -5 };

typedef int32_t xg_function;
enum {
    XG_FUNCTION_ADD = 1,
    XG_FUNCTION_SUBTRACT,
    XG_FUNCTION_MULTIPLY,
    XG_FUNCTION_DIVIDE,
    XG_FUNCTION_POW,
    XG_FUNCTION_EXP,
    XG_FUNCTION_LOG,
    XG_FUNCTION_ABS,
    XG_FUNCTION_SIGN,
    XG_FUNCTION_LESS,
    XG_FUNCTION_EQUAL,
    XG_FUNCTION_SELECT,
    XG_FUNCTION_MAXIMUM, /* This and the next are only for REDUCE. */
    XG_FUNCTION_MINIMUM
};

/* Fused kernels take their public function's tensors in the same order, with that function's
 * in-place rule. The runtime has dealt with empty tensors and the rarer layouts, so that:
 *
 * MASKED_FILL_GRAD: x_grad is never summed, and value_grad always is, over the axes in `along`. Under
 * XG_CALL_INVERT_MASK every mask element counts as its opposite.
 *
 * MASKED_SELECT and its gradient: the nest is in the order of selection, and x_grad is never summed. The
 * compressed operand (out, or out_grad) is outside the nest: `length` elements, strides[0] apart, which is
 * 1 or, for out_grad, may be 0. It may be absent if length is 0. count is always there, one int64. Under
 * XG_CALL_CHECK_LENGTH it is instead a record of three, to be left alone unless the true count is not
 * `length` and the record's first is 0, and then set to {op, true count, length}. The other output is
 * then unspecified, or untouched on the cpu.
 *
 * MASKED_SCATTER: the nest, source and count are as in masked_select's gradient.
 *
 * MASKED_SCATTER_GRAD (out_grad, mask, source_grad?, count): the kernel is MASKED_SELECT's, and differs
 * only in the op that it records. x_grad comes from MASKED_FILL_GRAD's kernel.
 *
 * The ops along an axis, such as SOFTMAX: `along` has exactly one axis, on which an operand with one
 * element for each slice has stride 0. `flags` holds the op's XG_SCAN_*, XG_SOFTMAX_* or XG_LOSS_* bits.
 *
 * MASKED_SOFTMAX and its gradient have a fourth operand, without data. Under XG_SOFTMAX_CAUSAL, the sum of
 * its strides times a slice's indices is the slice's row, i. `scale` is a normal number of the compute
 * dtype, and i + `diagonal` does not overflow.
 *
 * CROSS_ENTROPY and its gradient: loss has one element for each slice, and it and loss_grad are in the
 * compute dtype. The kernel divides under XG_LOSS_MEAN. A last operand is a record as masked_select has,
 * to be set to {op, label, extent of the axis} for one label that is outside the axis and not ignored. The
 * outputs are then unspecified, or untouched on the cpu. `smoothing` is 0 or a normal number of the compute
 * dtype.
 *
 * TOTAL_NORM (out) and CLIP_BY_NORM (norm): that one operand is a single element in the compute dtype. The
 * tensors are the `length` entries of `list`, at least one, all in the call's dtype. `limit` is infinite
 * or a normal number of the compute dtype. The nest is unused.
 *
 * SCALE_ADD: the nest is that of out, and `a` and `b` are still to be rounded to the compute dtype.
 */
enum { XG_CALL_INVERT_MASK = 1, XG_CALL_CHECK_LENGTH = 2 };

/* One tensor of a list: `length` elements, at least one, without gaps, from byte `offset` of `data`. As an
 * element of an array, it never grows. */
typedef struct xg_list_entry {
    void *data;
    uint64_t offset;
    int64_t length;
    void *out_data; /* CLIP_BY_NORM's output, which is either the same elements or apart from them */
    uint64_t out_offset;
} xg_list_entry;

/* One kernel's work, as a nest of loops: outermost first, at least one, none empty. Neighbouring axes
 * are merged where they can be, and sorted by falling stride where the op's order allows. Valid until
 * the kernel returns. */
typedef struct xg_call xg_call;
struct xg_call {
    size_t struct_size;
    xg_op op;
    xg_dtype dtype;
    int32_t rank;
    uint32_t along; /* bit i is set if the op sums, scans or normalises along axis i */
    int64_t extents[XG_MAX_RANK];
    const xg_operand *operands;
    xg_function function;
    uint32_t flags;
    int64_t length;
    double p;

    /* Gives `size` bytes of device memory, aligned for any use, that last until the call's work is done.
     * A kernel may ask more than once. If this fails, the message is set, and the kernel returns the
     * status. */
    xg_status (*scratch)(const xg_call *call, uint64_t size, void **data);

    /* These are the attributes of the ops that have them, by the names of ops.h. */
    double scale, smoothing, limit, a, b;
    int64_t diagonal, ignore;
    const xg_list_entry *list;
};

/* A fused kernel that has written nothing may return this to have the composite rule do the call. */
enum { XG_DECLINED = -1 };

/* Queues the call's work. The same call must give the same bits every time. */
typedef xg_status xg_kernel(xg_queue *queue, const xg_call *call);

typedef struct xg_kernel_entry {
    xg_op op;
    uint64_t dtypes;
    xg_kernel *kernel;
} xg_kernel_entry;

/* The table and all that it points to must last as long as the process. */
typedef struct xg_backend {
    size_t struct_size;
    int32_t version;                /* XG_BACKEND_VERSION */
    const char *name;               /* up to 31 lower-case letters, digits, '-' and '_' */
    const xg_kernel_entry *kernels; /* ends with a zeroed entry */

    /* Describes device `index`. It is called with 0, 1, ... until it fails, by one thread at a time.
     * XG_ERROR_UNAVAILABLE ends the list; for index 0 the message says what is missing and how to get
     * it. */
    xg_status (*describe_device)(int index, xg_device_info *info, xg_error *error);

    /* Opens a queue on device `index`. The options have the variables merged in: threads is positive,
     * and cpu_isa is NULL or in lower case. If native_queue is another device's, fail with
     * XG_ERROR_UNAVAILABLE. */
    xg_status (*open)(xg_queue *queue, int index, const xg_context_options *options);
    void (*close)(xg_queue *queue); /* It comes after a wait, with everything released. */
    xg_status (*wait)(xg_queue *queue);

    /* data is any handle but NULL: the runtime never looks behind it or adds to it, and releases it only
     * after a wait. Any queue of the device may be given it. */
    xg_status (*allocate)(xg_queue *queue, uint64_t size, void **data);
    void (*release)(xg_queue *queue, void *data);

    /* These transfer at least one byte, in queue order. The host memory stays valid until they are done. */
    xg_status (*write)(xg_queue *queue, void *data, uint64_t offset, const void *host, uint64_t size);
    xg_status (*read)(xg_queue *queue, void *data, uint64_t offset, void *host, uint64_t size);

    /* Everything from here on may be NULL, or cut off by struct_size. */

    /* A backend has all five event functions or none. record_event makes a new event at the end of the
     * queue. await_event gets an event of any queue of this backend, and may return XG_DECLINED to have
     * the host wait. */
    xg_status (*record_event)(xg_queue *queue, void **event);
    void (*release_event)(xg_queue *queue, void *event);
    xg_status (*poll_event)(xg_queue *queue, void *event, bool wait, bool *reached);
    xg_status (*await_event)(xg_queue *queue, void *event);
    xg_status (*time_events)(xg_queue *queue, void *start, void *end, double *seconds);

    /* A backend has both of these or neither. They manage page-locked host memory; `handle` is whatever
     * else the backend needs to release it. */
    xg_status (*allocate_pinned)(xg_queue *queue, uint64_t size, void **host, void **handle);
    void (*release_pinned)(xg_queue *queue, void *host, void *handle);

    /* Implements xg_context_set_native_queue, and updates queue->native_queue. Without this function the
     * backend is never given a queue of the app's. */
    xg_status (*set_native_queue)(xg_queue *queue, void *native_queue);

    /* Returns whether this queue can use a memory handle that the app passed in. */
    bool (*accepts)(xg_queue *queue, void *data);

    /* Returns a number for the capture in progress if the queue's work is being captured for replay, and
     * otherwise 0. Scratch memory from a capture is kept, for that capture alone, until the context is
     * destroyed. */
    uint64_t (*capture_id)(xg_queue *queue);

    /* These kernels take the wide calls: those whose dtype is float16 or bfloat16, and whose out, out_grad,
     * value_grad or y is float32 as ops.h allows. The list ends with a zeroed entry. A wide call never
     * reaches `kernels`. Without an entry here, it runs as a float32 call on widened copies, or by the
     * composite rule.
     */
    const xg_kernel_entry *wide_kernels;
} xg_backend;

/* A plugin exports this function, which returns its table. The library does not define it. */
XG_API const xg_backend *xg_plugin_backend(void);

/* Both add a backend for the life of the process. A missing file or entry point, another version, an
 * incomplete table or a name that is taken is XG_ERROR_INVALID_ARGUMENT. Adding the same table again
 * does nothing. */
XG_API xg_status xg_backend_register(const xg_backend *backend);
XG_API xg_status xg_backend_load(const char *path);

#endif
