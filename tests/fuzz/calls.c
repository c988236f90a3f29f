/* A libFuzzer target that makes calls with arbitrary views, options and variables. Each call must either be
 * refused or stay inside its buffers, provided that each view gives its buffer's true size. The sanitizers
 * detect any violation. */
#include "include/internal/dtypes.h"
#include "include/internal/signatures.h"
#include "tests/unit/mock.h"

#include <crossgrad/crossgrad.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORK = 1 << 16 };

typedef struct input {
    const uint8_t *next, *end;
} input;

static uint8_t byte(input *in)
{
    return in->next < in->end ? *in->next++ : 0;
}

/* Returns a byte that is usually 0, which callers take to mean no change. Faults must be rare, or no call
 * would get past the checks to a kernel. */
static uint8_t deviation(input *in)
{
    return byte(in) < 176 ? 0 : byte(in);
}

/* Returns a number that is usually small, so that many calls are accepted. Sometimes it is near a power of
 * two, where arithmetic overflows. */
static int64_t number(input *in)
{
    int choice = byte(in);
    if (choice < 240)
        return choice < 160 ? choice % 5 : choice - 168;
    uint64_t value = UINT64_C(1) << byte(in) % 64;
    value += (uint64_t)choice % 4 - 2;
    return (int64_t)(choice & 4 ? -value : value);
}

/* Returns a string for the caller to free. Its buffer has no slack, so that a sanitizer sees a read past
 * its end. */
static char *text(input *in)
{
    size_t length = strnlen((const char *)in->next, (size_t)(in->end - in->next));
    char *copy = strndup((const char *)in->next, length);
    in->next += length;
    byte(in);
    return copy;
}

static void fuzz_settings(input *in)
{
    static const char *const names[] = {"CROSSGRAD_BACKEND", "CROSSGRAD_THREADS", "CROSSGRAD_CPU_ISA",
                                        "CROSSGRAD_KERNELS", "CROSSGRAD_TRACE"};
    enum { NAMES = sizeof names / sizeof *names };
    xg_context_options options = {.struct_size = byte(in)};
    options.threads = (int32_t)number(in);
    options.kernels = (xg_kernel_choice)number(in);
    char *device = text(in), *isa = text(in);
    options.device = device;
    options.cpu_isa = isa;
    for (int i = 0; i < NAMES; i++) {
        char *value = text(in);
        setenv(names[i], value, 1);
        free(value);
    }
    size_t size = options.struct_size < sizeof(size_t) ? sizeof(size_t) : options.struct_size;
    void *exact = calloc(1, size);
    memcpy(exact, &options, size < sizeof options ? size : sizeof options);
    xg_context *context;
    if ((xg_context_create(exact, &context) == XG_OK) != (context != NULL))
        abort();
    xg_context_destroy(context);
    for (int i = 0; i < NAMES; i++)
        unsetenv(names[i]);
    free(exact);
    free(device);
    free(isa);
}

/* Changes one field of `view`, or passes it through one of the functions that make views. */
static void alter(input *in, xg_tensor *view)
{
    int choice = byte(in), axis = byte(in) % XG_MAX_RANK;
    int64_t shape[XG_MAX_RANK + 1], value = number(in);
    int axes[XG_MAX_RANK];
    for (int i = 0; i <= XG_MAX_RANK; i++)
        shape[i] = choice % 11 >= 7 && i < axis ? number(in) : 1;
    for (int i = 0; i < XG_MAX_RANK; i++)
        axes[i] = (int)shape[i];
    switch (choice % 11) {
    case 0:
    case 1:
        view->strides[axis] = value;
        break;
    case 2:
        view->shape[axis] = value;
        break;
    case 3:
        view->offset = (uint64_t)value;
        break;
    case 4:
        view->rank = (int32_t)value;
        break;
    case 5:
        view->dtype = (xg_dtype)value;
        break;
    case 6:
        view->flags = (uint64_t)value;
        break;
    case 7:
        *view = xg_tensor_reshape(view, axis, shape);
        break;
    case 8:
        *view = xg_tensor_broadcast(view, axis, shape);
        break;
    case 9:
        *view = xg_tensor_permute(view, axes);
        break;
    default:
        *view = xg_tensor_slice(view, (int)value, shape[0], shape[1], shape[2]);
    }
}

/* Returns whether the call might be accepted and then take too long. Zero strides let any number of
 * elements fit a small buffer. */
static bool is_too_large(const xg_tensor views[XG_MAX_OPERANDS])
{
    double extents[XG_MAX_RANK] = {0}, work = 1;
    for (const xg_tensor *view = views; view < views + XG_MAX_OPERANDS; view++) {
        if (xg_tensor_elements(view) <= 0 || !xg_tensor_broadcast(view, view->rank, view->shape).dtype)
            continue;
        for (int i = 0; i < view->rank; i++)
            if ((double)view->shape[view->rank - 1 - i] > extents[i])
                extents[i] = (double)view->shape[view->rank - 1 - i];
    }
    for (int i = 0; i < XG_MAX_RANK; i++)
        work *= extents[i] ? extents[i] : 1;
    return work > MAX_WORK;
}

static xg_status call(xg_context *context, xg_op op, const xg_tensor *const *tensors, input *in)
{
    static const double orders[] = {2, 1, 0, 0.3, -1.5, 1e300, __builtin_inf(), -__builtin_inf()};
    int choice = byte(in), axis = choice < 192   ? choice % 3 - 1
                                  : choice < 224 ? XG_ALL_AXES
                                                 : (int)number(in);
    uint32_t flags = deviation(in) % 8;
    double p = orders[byte(in) % 8];
    if (op == XG_OP_COPY && flags)
        return xg_copy_async(context, tensors[0], tensors[1]);
    xg_attributes attributes = {.axis = axis, .flags = flags, .p = p, .a = p, .b = 0.5};
    attributes.scale = attributes.limit = orders[deviation(in) % 8];
    attributes.smoothing = orders[(2 + deviation(in)) % 8];
    attributes.diagonal = attributes.ignore = number(in);
    if (!xg_signature_of(op)->takes.count) {
        attributes.flags |= xg_signature_of(op)->takes.flags ? 0 : byte(in) % 2;
        return xg_call_op(context, op, tensors, attributes);
    }
    /* A list holds its operand up to twice. */
    xg_tensor lists[XG_MAX_OPERANDS][2];
    const xg_tensor *repeated[XG_MAX_OPERANDS] = {0};
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        if (tensors[i]) {
            lists[i][0] = lists[i][1] = *tensors[i];
            repeated[i] = lists[i];
        }
    }
    attributes.count = (1 + byte(in)) % 3;
    return xg_call_op(context, op, repeated, attributes);
}

/* Returns a dtype that is usually in the set `accepted`. */
static xg_dtype pick_dtype(input *in, uint64_t accepted)
{
    bool any = deviation(in);
    xg_dtype choices[XG_DTYPE_END];
    int count = 0;
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
        if (any || xg_dtype_in(dtype, accepted))
            choices[count++] = dtype;
    return count ? choices[byte(in) % count] : 0;
}

/* Returns a view that is likely to suit `parameter` in a call with the dtype and shape of `model`. The
 * caller frees its buffer, which may be larger than the view needs. */
static xg_tensor plausible_view(input *in, const xg_parameter *parameter, xg_tensor model)
{
    if (parameter->dtype)
        model.dtype = parameter->dtype;
    if (parameter->traits & XG_LABELS) {
        model.dtype = byte(in) % 2 ? XG_INT32 : XG_INT64;
        model.rank -= model.rank > 0;
    }
    if (parameter->traits & (XG_WIDE | XG_WIDE_ALONE) && deviation(in))
        model.dtype = XG_FLOAT32;
    if ((parameter->dtype && parameter->traits & XG_OUTPUT) || parameter->traits & XG_WIDE_ALONE)
        model.rank = 0;
    for (int axis = 0, dropped = deviation(in); axis < model.rank; axis++)
        if (dropped >> axis & 1)
            model.shape[axis] = 1;
    xg_tensor view = xg_host_tensor(NULL, model.dtype, model.rank, model.shape);
    view.size = view.size * (1 + byte(in) % 3) + !view.size;
    uint8_t *bytes = view.data = malloc(view.size), step = byte(in), kept = (uint8_t)~byte(in);
    for (uint64_t i = 0; i < view.size; i++)
        bytes[i] = (uint8_t)(i * step * (i + 1) >> 2 & kept);
    return view;
}

static void fuzz_call(input *in, int variant)
{
    xg_context_options options = {sizeof options,
                                  variant & 1 ? "mock" : "cpu",
                                  variant & 4 ? "portable" : NULL,
                                  1,
                                  variant & 2 ? XG_KERNELS_COMPOSITE : XG_KERNELS_AUTO,
                                  .memory_limit = 1 << 28};
    xg_context *context;
    if (xg_context_create(&options, &context) != XG_OK)
        abort();
    const xg_signature *signature = xg_signature_of(1 + byte(in) % (XG_OP_END - 1));
    xg_tensor model = {.dtype = pick_dtype(in, signature->dtypes)}, views[XG_MAX_OPERANDS],
              buffers[XG_MAX_OPERANDS];
    model.rank = byte(in) % 4;
    for (int axis = 0; axis < model.rank; axis++)
        model.shape[axis] = byte(in) % (axis + 1 < model.rank ? 7 : 140);
    const xg_tensor *operands[XG_MAX_OPERANDS];
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        views[i] = buffers[i] = plausible_view(in, &signature->parameters[i], model);
        /* The low three bits count the changes to the view. The next three make it share an earlier
         * operand's buffer, claim to be on the device, or be NULL. */
        int choice = deviation(in);
        views[i].data = buffers[choice & 8 ? byte(in) % (i + 1) : i].data;
        for (int other = 0; other < i; other++)
            if (views[i].data == buffers[other].data)
                views[i].size = buffers[other].size;
        views[i].device = choice & 16 ? xg_context_device(context) : NULL;
        for (int changes = choice % 8; changes > 0; changes--)
            alter(in, &views[i]);
        operands[i] = choice & 32 ? NULL : &views[i];
    }
    if (!is_too_large(views) && call(context, signature->op, operands, in) == XG_ERROR_DEVICE)
        abort();
    xg_context_destroy(context);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        free(buffers[i].data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    xg_backend_register(mock_backend());
    input in = {data, data + size};
    int variant = byte(&in);
    if (variant < 224)
        fuzz_call(&in, variant);
    else
        fuzz_settings(&in);
    return 0;
}
