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

typedef struct place {
    GLOBAL char *address;
    uint64_t room; /* elements from here on that are strides[0] apart */
} place;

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

INLINE uint32_t divide32(uint32_t n, const xg_gpu_divisor *divisor)
{
    return (high_product32(n, (uint32_t)divisor->multiplier) + n) >> (uint32_t)divisor->shift;
}

INLINE uint64_t divide(const xg_gpu_arguments *arguments, uint64_t n, const xg_gpu_divisor *divisor)
{
    if (has(arguments, XG_GPU_WIDE))
        return (high_product64(n, divisor->multiplier) + n) >> (uint32_t)divisor->shift;
    return divide32((uint32_t)n, divisor);
}

INLINE place locate(view v, uint64_t index, int width)
{
    int64_t offset = 0;
    uint64_t room = ~(uint64_t)0;
    uint32_t last = v.operand->linear ? 0 : v.nest->rank - 1;
    ROLLED
    for (uint32_t axis = 0; axis < last; axis++) {
        const xg_gpu_divisor *extent = &v.nest->extents[axis];
        uint64_t outer = divide(v.nest, index, extent);
        uint64_t coordinate = index - outer * extent->value;
        if (axis == 0)
            room = extent->value - coordinate;
        offset += (int64_t)coordinate * v.operand->strides[axis];
        index = outer;
    }
    place found = {v.data + (offset + (int64_t)index * v.operand->strides[last]) * width, room};
    return found;
}

INLINE block block_of(const xg_gpu_arguments *arguments)
{
    uint64_t group = arguments->first_group + GROUP;
    uint64_t down = divide(arguments, group, &arguments->blocks_across);
    uint64_t across = group - down * arguments->blocks_across.value;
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
