/* xg_prepare rehearses each op on zeros, in enough shapes to reach its kernels. That needs nothing of the
 * backend, and also reaches the primitives of a rule, and drivers that compile only at the first launch. */
#include "runtime/context/context.h"
#include "runtime/core/error.h"

#include <stdlib.h>

enum {
    /* One row of this many bytes is long enough to be split, and to need the kernels that join its parts.
     */
    LONG_BYTES = 17 << 18,

    /* A rehearsal differs from the plain call in at most one of these ways, or by omitting an operand. */
    PLAIN = XG_MAX_OPERANDS,
    ACCUMULATES,
    MASKS_ROWS,
    WAYS
};

typedef struct matrix {
    int64_t shape[2];
    int axis;
} matrix;

typedef struct rehearsal {
    xg_context *context;
    const xg_signature *signature;
    xg_dtype dtype;
    xg_dtype other; /* of the operands that may be wide or converted */
    matrix size;
    int way; /* one of the ways above, or the index of the operand to omit */
} rehearsal;

/* These give a bit for each operand of an op that has one element, or one for each slice. Any other operand
 * is the whole matrix. */
static const struct {
    uint8_t scalar, per_slice;
} reduced[XG_OP_END] = {
    [XG_OP_MASKED_FILL] = {1 << 2, 0},
    [XG_OP_MASKED_FILL_GRAD] = {1 << 3, 0},
    [XG_OP_MASKED_SELECT] = {1 << 3, 0},
    [XG_OP_MASKED_SELECT_GRAD] = {1 << 3, 0},
    [XG_OP_P_NORM] = {0, 1 << 1},
    [XG_OP_P_NORM_GRAD] = {0, 1 << 1 | 1 << 2},
    [XG_OP_CROSS_ENTROPY] = {1 << 2, 1 << 1},
    [XG_OP_CROSS_ENTROPY_GRAD] = {1 << 2 | 1 << 3, 1 << 1},
    [XG_OP_MASKED_SCATTER] = {1 << 4, 0},
    [XG_OP_MASKED_SCATTER_GRAD] = {1 << 4, 0},
    [XG_OP_TOTAL_NORM] = {1 << 1, 0},
    [XG_OP_CLIP_BY_NORM] = {1 << 1, 0},
};

/* Returns whether the op has an operand with the trait. */
static bool has_any(const xg_signature *signature, int trait)
{
    int traits = 0;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        traits |= signature->parameters[i].traits;
    return (traits & trait) != 0;
}

static xg_status make_operand(const rehearsal *r, int index, xg_tensor *tensor)
{
    const xg_parameter *parameter = &r->signature->parameters[index];
    xg_dtype dtype = parameter->dtype                                               ? parameter->dtype
                     : parameter->traits & XG_LABELS                                ? XG_INT64
                     : parameter->traits & (XG_WIDE | XG_WIDE_ALONE | XG_CONVERTED) ? r->other
                                                                                    : r->dtype;
    int64_t shape[] = {r->size.shape[0], r->size.shape[1]};
    if (reduced[r->signature->op].per_slice >> index & 1)
        shape[r->size.axis] = 1;
    if (r->way == MASKS_ROWS && parameter->dtype == XG_BOOL)
        shape[1] = 1;
    int rank = reduced[r->signature->op].scalar >> index & 1 ? 0 : 2;
    xg_status status = xg_allocate_tensor(r->context, false, dtype, rank, shape, tensor);
    if (status != XG_OK)
        return status;
    if (r->way == ACCUMULATES && parameter->traits & XG_GRADIENT)
        tensor->flags = XG_TENSOR_ACCUMULATE;

    void *zeros = calloc(tensor->size, 1);
    if (!zeros)
        return xg_no_host_memory(xg_context_error(r->context));
    status = r->context->backend->write(&r->context->queue, tensor->data, 0, zeros, tensor->size);
    if (status == XG_OK)
        status = xg_context_wait(r->context);
    free(zeros);
    return status;
}

static xg_status rehearse(const rehearsal *r)
{
    const xg_attributes attributes = {
        .axis = r->size.axis, .p = 2, .scale = 2, .limit = 1, .a = 2, .b = 2, .count = 1};
    xg_tensor operands[XG_MAX_OPERANDS] = {0};
    const xg_tensor *given[XG_MAX_OPERANDS] = {0};
    xg_status status = XG_OK;
    for (int i = 0; status == XG_OK && i < xg_operand_count(r->signature); i++) {
        if (i != r->way) {
            given[i] = &operands[i];
            status = make_operand(r, i, &operands[i]);
        }
    }
    if (status == XG_OK)
        status = xg_call_op(r->context, r->signature->op, given, attributes);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        xg_tensor_free(r->context, &operands[i]);
    /* A context that allows only fused kernels may lack one for some forms of a call. */
    return status == XG_ERROR_UNSUPPORTED ? XG_OK : status;
}

/* Returns whether the op can be called in `way`. A selection keeps its count, so that any length is right.
 */
static bool allows(const xg_signature *signature, int way)
{
    if (way >= PLAIN)
        return way != ACCUMULATES || has_any(signature, XG_GRADIENT);
    return signature->parameters[way].traits & XG_OPTIONAL && signature->parameters[way].dtype != XG_INT64;
}

static xg_status rehearse_all(rehearsal r)
{
    /* Kernels along an axis may differ for rows, short rows and columns. */
    const matrix sizes[] = {{{2, 256}, 1}, {{256, 4}, 1}, {{256, 4}, 0}};
    xg_status status = XG_OK;
    r.size = sizes[0];
    for (r.way = 0; status == XG_OK && r.way < WAYS; r.way++)
        if (allows(r.signature, r.way))
            status = rehearse(&r);
    r.way = PLAIN;
    for (size_t i = 1; status == XG_OK && r.signature->takes.axis && i < sizeof sizes / sizeof *sizes;
         i++) {
        r.size = sizes[i];
        status = rehearse(&r);
    }
    if (status != XG_OK)
        return status;

    /* Where memory can't hold the long row, the app will make no such call either. */
    r.size = (matrix){{1, LONG_BYTES / xg_dtypes[r.dtype].width}, 1};
    status = rehearse(&r);
    return status == XG_ERROR_OUT_OF_MEMORY ? XG_OK : status;
}

/* Returns whether a call in `dtype` may have operands in `other`. */
static bool may_mix(const xg_signature *signature, xg_dtype dtype, xg_dtype other)
{
    if (has_any(signature, XG_CONVERTED))
        return xg_is_complex(dtype) || !xg_is_complex(other);
    return other == dtype || (xg_is_narrow_float(dtype) && other == XG_FLOAT32 &&
                              has_any(signature, XG_WIDE | XG_WIDE_ALONE));
}

static xg_status prepare_op(xg_context *context, xg_op op, uint64_t dtypes)
{
    const xg_signature *signature = xg_signature_of(op);
    xg_status status = XG_OK;
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
        for (xg_dtype other = 1; status == XG_OK && other < XG_DTYPE_END; other++)
            if (xg_dtype_in(dtype, dtypes & signature->dtypes) && xg_dtype_in(other, dtypes) &&
                may_mix(signature, dtype, other))
                status = rehearse_all((rehearsal){context, signature, dtype, other, .way = PLAIN});
    return status;
}

static xg_status check_op(xg_context *context, size_t index, xg_op op, uint64_t dtypes)
{
    xg_error *error = xg_context_error(context);
    if (!xg_is_op(op))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "ops[%zu] is %d, which is no op", index, op);
    uint64_t taken = dtypes & xg_signature_of(op)->dtypes;
    if (dtypes && !taken)
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "%s takes none of these dtypes", xg_op_name(op));
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
        if (xg_dtype_in(dtype, taken) && !xg_supports(context, op, dtype))
            return xg_fail(error, XG_ERROR_UNSUPPORTED, "this context on %s cannot run %s in %s",
                           context->device->id, xg_op_name(op), xg_dtype_name(dtype));
    return XG_OK;
}

static xg_status prepare(xg_context *context, size_t op_count, const xg_op ops[], size_t dtype_count,
                         const xg_dtype dtypes[])
{
    xg_error *error = xg_context_error(context);
    if ((op_count && !ops) || (dtype_count && !dtypes))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s is NULL", op_count && !ops ? "ops" : "dtypes");
    uint64_t set = 0;
    for (size_t i = 0; i < dtype_count; i++) {
        if (!xg_is_dtype(dtypes[i]))
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "dtypes[%zu] is %d, which is no dtype", i,
                           dtypes[i]);
        set |= XG_DTYPE_BIT(dtypes[i]);
    }
    xg_status status = XG_OK;
    for (size_t i = 0; status == XG_OK && i < op_count; i++)
        status = check_op(context, i, ops[i], set);
    /* A failure of earlier work must not pass for a rehearsal's. */
    if (status == XG_OK)
        status = xg_context_wait(context);

    /* The host's kernels were compiled with the library. */
    if (context->device->host)
        return status;
    for (size_t i = 0; status == XG_OK && i < op_count; i++)
        status = prepare_op(context, ops[i], set);
    return status == XG_OK ? xg_context_wait(context) : status;
}

xg_status xg_prepare(xg_context *context, size_t op_count, const xg_op ops[], size_t dtype_count,
                     const xg_dtype dtypes[])
{
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK
               ? status
               : xg_context_leave(context, __func__, prepare(context, op_count, ops, dtype_count, dtypes));
}
