/* Which elements are a group's, and where they are. */

/* Shares count items among the group's threads. */
#define FOR_EACH(item, count)                                                                              \
    ROLLED                                                                                                 \
    for (uint32_t item = THREAD; item < (count); item += GROUP_SIZE)

#define OPERAND(number) view_of(&arguments, number, buffer##number)

typedef struct view {
    GLOBAL char *data; /* of element 0; null if the operand is absent */
    const xg_gpu_operand *operand;
    const xg_gpu_arguments *nest;
} view;

typedef struct block {
    uint64_t row, column; /* of its first element */
    uint64_t rows, columns;
    uint64_t first; /* that element's number */
    uint64_t part;  /* how many blocks come before it along a slice */
} block;

INLINE uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* How much of [start, start + most) is below end. */
INLINE uint32_t clipped(uint64_t start, uint64_t end, uint32_t most)
{
    return start < end ? (uint32_t)lesser(end - start, most) : 0;
}

INLINE bool has(const xg_gpu_arguments *arguments, uint32_t flag)
{
    return (arguments->flags & flag) != 0;
}

INLINE view view_of(const xg_gpu_arguments *arguments, int number, GLOBAL char *buffer)
{
    view v = {buffer + arguments->operands[number].offset, &arguments->operands[number], arguments};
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
    uint64_t offset = 0;
    ROLLED
    for (uint32_t axis = 0; axis < v.nest->rank; axis++)
        offset += divide(index, &v.nest->periods[axis]) * (uint64_t)v.operand->jumps[axis];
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

INLINE block block_of(const xg_gpu_arguments *arguments)
{
    uint64_t group = arguments->first_group + GROUP;
    uint64_t down = divide(group, &arguments->by_blocks_across);
    uint64_t across = group - down * arguments->blocks_across;
    block b;
    b.row = down * arguments->block_rows;
    b.column = across * arguments->block_columns;
    b.rows = lesser(arguments->block_rows, arguments->rows - b.row);
    b.columns = lesser(arguments->block_columns, arguments->columns - b.column);
    b.first = b.row * arguments->columns + b.column;
    b.part = has(arguments, XG_GPU_COLUMNS) ? down : across;
    return b;
}

/* The same, for a matrix of one row. */
INLINE block stretch_of(const xg_gpu_arguments *arguments)
{
    block b;
    b.row = 0;
    b.rows = 1;
    b.part = arguments->first_group + GROUP;
    b.first = b.column = b.part * arguments->block_columns;
    b.columns = lesser(arguments->block_columns, arguments->columns - b.column);
    return b;
}
