/* Finds an operand's elements from their indices in the nest. xg_gpu_operand explains the arithmetic. */

/* Loops over this thread's share of the group's `count` items. */
#define FOR_EACH(item, count)                                                                              \
    ROLLED                                                                                                 \
    for (uint32_t item = THREAD; item < (count); item += GROUP_SIZE)

/* The view of a kernel's operand. `slot` must be a literal digit. */
#define OPERAND(slot) view_of(&arguments.nest, slot, buffer##slot)

typedef struct view {
    GLOBAL char *data; /* the address of element 0, or null if the operand is absent */
    const xg_gpu_operand *operand;
    const xg_gpu_nest *nest;
} view;

INLINE uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Returns how many of the `max_count` indices from `start` on are below `end`. */
INLINE uint32_t clipped(uint64_t start, uint64_t end, uint32_t max_count)
{
    return start < end ? (uint32_t)min_u64(end - start, max_count) : 0;
}

INLINE uint64_t group_of(const xg_gpu_nest *nest)
{
    return nest->first_group + GROUP;
}

INLINE view view_of(const xg_gpu_nest *nest, int slot, GLOBAL char *buffer)
{
    view v = {buffer + nest->operands[slot].offset, &nest->operands[slot], nest};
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

/* Returns the offset of element `index`, in elements. `v` must have the trait XG_GPU_NARROW. */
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

/* Returns the address of element `index` of `v`, whose elements have `width` bytes. */
INLINE GLOBAL char *locate(view v, uint64_t index, int width)
{
    return v.data + offset_of(v, index) * width;
}

/* Consecutive elements of the nest. */
typedef struct range {
    uint64_t first;
    uint32_t count;
} range;

/* Returns the range that starts at `first`, stops before `end`, and has at most `max_count` elements. */
INLINE range range_at(uint64_t first, uint64_t end, uint32_t max_count)
{
    range r = {first, clipped(first, end, max_count)};
    return r;
}

/* Returns the elements that this group of an elementwise kernel works on. */
INLINE range group_range(const xg_gpu_elementwise_arguments *arguments)
{
    return range_at(group_of(&arguments->nest) * arguments->block, arguments->count, arguments->block);
}
