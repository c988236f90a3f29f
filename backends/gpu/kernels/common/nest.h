/* Where the elements of a nest are. */

/* Shares count items among the group's threads. */
#define FOR_EACH(item, count)                                                                              \
    ROLLED                                                                                                 \
    for (uint32_t item = THREAD; item < (count); item += GROUP_SIZE)

#define OPERAND(number) view_of(&arguments.nest, number, buffer##number)

typedef struct view {
    GLOBAL char *data; /* of element 0; null if the operand is absent */
    const xg_gpu_operand *operand;
    const xg_gpu_nest *nest;
} view;

INLINE uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* How much of [start, start + most) is below end. */
INLINE uint32_t clipped(uint64_t start, uint64_t end, uint32_t most)
{
    return start < end ? (uint32_t)lesser(end - start, most) : 0;
}

INLINE uint64_t group_of(const xg_gpu_nest *nest)
{
    return nest->first_group + GROUP;
}

INLINE view view_of(const xg_gpu_nest *nest, int number, GLOBAL char *buffer)
{
    view v = {buffer + nest->operands[number].offset, &nest->operands[number], nest};
    return v;
}

INLINE bool is(view v, uint32_t trait)
{
    return (v.operand->traits & trait) != 0;
}

INLINE uint64_t divide(uint64_t n, const xg_gpu_divisor *divisor)
{
    return high_product64(2 * n, divisor->multiplier) >> (uint32_t)divisor->shift;
}

INLINE int64_t narrow_offset(view v, uint32_t index)
{
    uint32_t offset = index * (uint32_t)v.operand->jumps[0];
    UNROLLED
    for (int i = 0; i < XG_GPU_TERMS; i++) {
        const xg_gpu_term *term = &v.operand->terms[i];
        offset += (high_product32(2 * index, term->multiplier) >> term->shift) * term->jump;
    }
    return (int)offset;
}

INLINE int64_t wide_offset(view v, uint64_t index)
{
    uint64_t offset = 0, quotient = index;
    ROLLED
    for (uint32_t axis = 0; axis < (uint32_t)v.nest->rank && quotient > 0; axis++) {
        quotient = divide(index, &v.nest->periods[axis]);
        offset += quotient * (uint64_t)v.operand->jumps[axis];
    }
    return (int64_t)offset;
}

INLINE int64_t offset_of(view v, uint64_t index)
{
    if (is(v, XG_GPU_DENSE))
        return (int64_t)index;
    return is(v, XG_GPU_NARROW) ? narrow_offset(v, (uint32_t)index) : wide_offset(v, index);
}

INLINE GLOBAL char *locate(view v, uint64_t index, int width)
{
    return v.data + offset_of(v, index) * width;
}

/* The elements of one group of an elementwise kernel. */
typedef struct stretch {
    uint64_t first;
    uint32_t count;
} stretch;

INLINE stretch stretch_of(const xg_gpu_elementwise_arguments *arguments)
{
    uint64_t first = group_of(&arguments->nest) * arguments->block;
    stretch s = {first, clipped(first, arguments->count, arguments->block)};
    return s;
}
