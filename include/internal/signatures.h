/* The list of ops as data, and a way to call any op by its number. The dispatcher, the conformance suite,
 * the fuzzer and the Python extension all learn an op's parameters from here. */
#ifndef XG_INTERNAL_SIGNATURES_H
#define XG_INTERNAL_SIGNATURES_H

#include <crossgrad/backend.h>
#include <crossgrad/memory.h>

/* This counts the operands that the runtime adds for a kernel, too. */
enum { XG_MAX_OPERANDS = 6 };

/* The traits of a tensor parameter. */
enum {
    XG_OUTPUT = 1,
    XG_OPTIONAL = 2,   /* It may be NULL. */
    XG_GRADIENT = 4,   /* It is an output that may have XG_TENSOR_ACCUMULATE. */
    XG_IN_PLACE = 8,   /* An input and an output that both have this trait may be the same view. */
    XG_CONVERTED = 16, /* It may have any dtype, and is converted to the call's. */
    XG_BY_VALUE = 32,  /* As a host scalar it is converted too, and reaches the kernel as a constant. */
    XG_LABELS = 64,    /* It is int32 or int64. */
    XG_LIST = 128,     /* It is an array of as many tensors as the attribute `count` says. */

    /* Beside 16-bit floats, the operands with this trait may be float32, all of them or none. Such a call
     * is wide, and goes to a backend's `wide_kernels`. */
    XG_WIDE = 256,

    /* Beside 16-bit floats it may be float32, whatever the other operands are. Its op hands it to kernels
     * in the compute dtype either way, so it makes no call wide. */
    XG_WIDE_ALONE = 512,
};

typedef struct xg_parameter {
    const char *name; /* NULL past the op's last operand */
    int traits;
    xg_dtype dtype; /* the one dtype that it must have, or 0 if it shares the call's */
} xg_parameter;

/* The arguments of an op that are not tensors. An op ignores those that it doesn't take. */
typedef struct xg_attributes {
    int axis;
    uint32_t flags;
    double p, scale, smoothing, limit, a, b;
    int64_t diagonal, ignore;
    size_t count;
} xg_attributes;

typedef struct xg_signature {
    xg_op op;
    const char *function; /* "xg_" and the op's name */
    uint64_t dtypes;
    xg_parameter parameters[XG_MAX_OPERANDS]; /* inputs, then outputs */
    struct {
        bool axis, flags, p, scale, limit, a, b, count, softmax_options, loss_options;
    } takes;
} xg_signature;

/* XG_OP_END is one more than the last op's number. The public numbers must follow the list's order. */
enum {
    XG_LISTED_NO_OP,
#define XG_OP(NUMBER, ...) XG_LISTED_##NUMBER,
#include "include/internal/op_list.h"
    XG_OP_END
};
#define XG_OP(NUMBER, ...)                                                                                 \
    _Static_assert((int)XG_OP_##NUMBER == XG_LISTED_##NUMBER, "ops.h and the list differ");
#include "include/internal/op_list.h"

/* Each op has a constant xg_<name>_signature. */
#define XG_OP(NUMBER, name, dtypes, ...)                                                                   \
    static const xg_signature xg_##name##_signature = {XG_OP_##NUMBER, "xg_" #name, dtypes, __VA_ARGS__};
#define IN(index, name, traits) .parameters[index] = {#name, traits, 0}
#define OUT(index, name, traits) .parameters[index] = {#name, XG_OUTPUT | (traits), 0}
#define MASK(index, name, traits) .parameters[index] = {#name, traits, XG_BOOL}
#define COUNT(index, name) .parameters[index] = {#name, XG_OUTPUT | XG_OPTIONAL, XG_INT64}
#define ATTRIBUTE(name) .takes.name = true
#define OPTIONS(name) .takes.name = true
#include "include/internal/op_list.h"

static inline bool xg_is_op(xg_op op)
{
    return op > 0 && op < XG_OP_END;
}

/* Requires xg_is_op(op). */
static inline const xg_signature *xg_signature_of(xg_op op)
{
    static const xg_signature *const signatures[XG_OP_END] = {
#define XG_OP(NUMBER, name, ...) [XG_OP_##NUMBER] = &xg_##name##_signature,
#include "include/internal/op_list.h"
    };
    return signatures[op];
}

static inline const char *xg_signature_name(const xg_signature *signature)
{
    return signature->function + sizeof "xg_" - 1;
}

static inline int xg_operand_count(const xg_signature *signature)
{
    int count = 0;
    while (count < XG_MAX_OPERANDS && signature->parameters[count].name)
        count++;
    return count;
}

/* Returns the index of the op's first output, which is also its number of inputs. */
static inline int xg_first_output(const xg_signature *signature)
{
    int index = 0;
    while (!(signature->parameters[index].traits & XG_OUTPUT))
        index++;
    return index;
}

/* Calls the public function of `op`, with `tensors` in the order of its parameters. */
static inline xg_status xg_call_op(xg_context *context, xg_op op, const xg_tensor *const *tensors,
                                   xg_attributes attributes)
{
    xg_softmax_options softmax_options = {sizeof softmax_options, attributes.flags, attributes.diagonal};
    xg_loss_options loss_options = {sizeof loss_options, attributes.flags, attributes.ignore,
                                    attributes.smoothing};
    switch (op) {
#define XG_OP(NUMBER, name, dtypes, ...)                                                                   \
    case XG_OP_##NUMBER:                                                                                   \
        return xg_##name(context, __VA_ARGS__);
#define IN(index, name, traits) tensors[index]
#define OUT(index, name, traits) tensors[index]
#define MASK(index, name, traits) tensors[index]
#define COUNT(index, name) tensors[index]
#define ATTRIBUTE(name) attributes.name
#define OPTIONS(name) (&(name))
#include "include/internal/op_list.h"
    default:
        return XG_ERROR_INVALID_ARGUMENT;
    }
}

#endif
