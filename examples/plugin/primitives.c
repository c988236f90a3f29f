/* The five primitives beside copy. crossgrad builds every op from them, and backend.h specifies each. */
#include "device.h"

#include <math.h>
#include <string.h>

/* This holds an element of any compute dtype. Arithmetic on float32 is done in double too. */
union number {
    int64_t integer;
    double real;
};

static union number load(xg_dtype dtype, const void *from)
{
    if (dtype == XG_INT64)
        return (union number){.integer = *(const int64_t *)from};
    return (union number){.real = dtype == XG_FLOAT32 ? *(const float *)from : *(const double *)from};
}

static void store(xg_dtype dtype, void *to, union number number)
{
    if (dtype == XG_FLOAT32)
        *(float *)to = (float)number.real;
    else
        memcpy(to, &number, sizeof number);
}

/* Integer arithmetic must wrap, and C promises that only for unsigned types. */
static int64_t apply_to_integers(xg_function function, int64_t a, int64_t b)
{
    switch (function) {
    case XG_FUNCTION_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case XG_FUNCTION_SUBTRACT:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case XG_FUNCTION_MULTIPLY:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case XG_FUNCTION_ABS:
        return a < 0 ? (int64_t)(0 - (uint64_t)a) : a;
    case XG_FUNCTION_SIGN:
        return (a > 0) - (a < 0);
    case XG_FUNCTION_LESS:
        return a < b;
    case XG_FUNCTION_EQUAL:
        return a == b;
    case XG_FUNCTION_MAXIMUM:
        return a > b ? a : b;
    default:
        return a < b ? a : b;
    }
}

static double apply_to_reals(xg_function function, double a, double b)
{
    switch (function) {
    case XG_FUNCTION_ADD:
        return a + b;
    case XG_FUNCTION_SUBTRACT:
        return a - b;
    case XG_FUNCTION_MULTIPLY:
        return a * b;
    case XG_FUNCTION_DIVIDE:
        return a / b;
    case XG_FUNCTION_POW:
        return pow(a, b);
    case XG_FUNCTION_EXP:
        return exp(a);
    case XG_FUNCTION_LOG:
        return log(a);
    case XG_FUNCTION_ABS:
        return fabs(a);
    case XG_FUNCTION_SIGN:
        return isnan(a) ? a : (a > 0) - (a < 0);
    case XG_FUNCTION_LESS:
        return a < b;
    case XG_FUNCTION_EQUAL:
        return a == b;
    case XG_FUNCTION_MAXIMUM:
        return a > b || isnan(a) ? a : b;
    default:
        return a < b || isnan(a) ? a : b;
    }
}

static union number apply(const xg_call *call, union number a, union number b)
{
    if (call->dtype == XG_INT64)
        return (union number){.integer = apply_to_integers(call->function, a.integer, b.integer)};
    return (union number){.real = apply_to_reals(call->function, a.real, b.real)};
}

xg_status example_map(xg_queue *queue, const xg_call *call)
{
    enum { A, B, C, OUT };
    (void)queue;
    for (int64_t i = 0, count = count_positions(call, EVERY_AXIS); i < count; i++) {
        void *out = element(call, OUT, i);
        if (call->function == XG_FUNCTION_SELECT) {
            memmove(out, element(call, *(uint8_t *)element(call, B, i) ? C : A, i),
                    call->operands[OUT].width);
            continue;
        }
        union number a = load(call->dtype, element(call, A, i));
        union number result =
            apply(call, a, call->operands[B].data ? load(call->dtype, element(call, B, i)) : a);
        if (call->function == XG_FUNCTION_LESS || call->function == XG_FUNCTION_EQUAL)
            *(uint8_t *)out = call->dtype == XG_INT64 ? result.integer != 0 : result.real != 0;
        else
            store(call->dtype, out, result);
    }
    return XG_OK;
}

/* Reduces `count` elements of `slice`, from `start` on. Splitting the range in halves makes the rounding
 * error of a sum grow only with the logarithm of `count`. */
static union number reduce_range(const xg_call *call, int64_t slice, int64_t start, int64_t count)
{
    if (count == 1)
        return load(call->dtype, slice_element(call, 0, slice, start));
    return apply(call, reduce_range(call, slice, start, count / 2),
                 reduce_range(call, slice, start + count / 2, count - count / 2));
}

xg_status example_reduce(xg_queue *queue, const xg_call *call)
{
    (void)queue;
    int64_t slices = count_positions(call, ~call->along), length = count_positions(call, call->along);
    for (int64_t slice = 0; slice < slices; slice++)
        store(call->dtype, slice_element(call, 1, slice, 0), reduce_range(call, slice, 0, length));
    return XG_OK;
}

/* A partial is the state of a scan over part of a slice. It stands for sum * exp(max), where `max` is the
 * largest key in that part. A scan of integers uses only `sum`. */
struct partial {
    union number sum, max;
};

/* Returns the sum of `partial` relative to `max`. The test avoids exp(inf - inf), which is NaN. */
static double rescale(struct partial partial, double max)
{
    return partial.max.real == max ? partial.sum.real : partial.sum.real * exp(partial.max.real - max);
}

static struct partial combine(xg_dtype dtype, struct partial a, struct partial b)
{
    if (dtype == XG_INT64)
        return (struct partial){.sum.integer =
                                    apply_to_integers(XG_FUNCTION_ADD, a.sum.integer, b.sum.integer)};
    double max = apply_to_reals(XG_FUNCTION_MAXIMUM, a.max.real, b.max.real);
    return (struct partial){.sum.real = rescale(a, max) + rescale(b, max), .max.real = max};
}

/* This scan adds as a tree, for the same reason as reduce_range. The first i elements are held as one block
 * for each set bit of i, longest first: after 6 elements, blocks[0] covers 4 and blocks[1] covers 2. A new
 * element combines with blocks of its own length, as a carry does in binary addition. prefixes[n] combines
 * blocks 0 to n. */
static void scan_slice(const xg_call *call, int64_t slice, int64_t length)
{
    enum { TERMS, KEYS, SUMS, TOPS };
    struct partial blocks[64] = {0}, prefixes[64] = {0};
    int depth = 0;
    for (int64_t i = 0; i < length; i++, depth++) {
        struct partial block = {.sum = load(call->dtype, slice_element(call, TERMS, slice, i))};
        if (call->operands[KEYS].data)
            block.max = load(call->dtype, slice_element(call, KEYS, slice, i));
        for (int64_t carries = i; carries & 1; carries >>= 1)
            block = combine(call->dtype, blocks[--depth], block);
        blocks[depth] = block;
        prefixes[depth] = depth > 0 ? combine(call->dtype, prefixes[depth - 1], block) : block;
        store(call->dtype, slice_element(call, SUMS, slice, i), prefixes[depth].sum);
        if (call->operands[TOPS].data)
            store(call->dtype, slice_element(call, TOPS, slice, i), prefixes[depth].max);
    }
}

xg_status example_scan(xg_queue *queue, const xg_call *call)
{
    (void)queue;
    for (int64_t slice = 0, slices = count_positions(call, ~call->along); slice < slices; slice++)
        scan_slice(call, slice, count_positions(call, call->along));
    return XG_OK;
}

/* Returns the entry of `table` that the index at `position` names, or NULL if it is out of range. */
static void *table_entry(const xg_call *call, const xg_operand *table, int64_t position)
{
    int64_t index = *(int64_t *)element(call, 1, position);
    return index >= 0 && index < call->length ? first_element(table) + index * table->width : NULL;
}

xg_status example_gather(xg_queue *queue, const xg_call *call)
{
    (void)queue;
    for (int64_t i = 0, count = count_positions(call, EVERY_AXIS); i < count; i++) {
        const void *entry = table_entry(call, &call->operands[0], i);
        if (entry)
            memcpy(element(call, 2, i), entry, call->operands[2].width);
        else
            memset(element(call, 2, i), 0, call->operands[2].width);
    }
    return XG_OK;
}

xg_status example_scatter(xg_queue *queue, const xg_call *call)
{
    (void)queue;
    for (int64_t i = 0, count = count_positions(call, EVERY_AXIS); i < count; i++) {
        void *entry = table_entry(call, &call->operands[2], i);
        if (entry)
            memcpy(entry, element(call, 0, i), call->operands[0].width);
    }
    return XG_OK;
}
