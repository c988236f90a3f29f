/* Tiles, for the ops that work along one axis.
 *
 * A group loads its block into local memory, slice after slice, in whatever order suits the memory. It
 * computes there in runs of a few consecutive elements, each summed up as a pair, and combines a slice's
 * pairs as a tree. So the arithmetic is the same for any geometry, address and group size. */
#include "backends/gpu/kernels/common/number.h"
#include "backends/gpu/kernels/common/cutting.h"

enum {
    TILE = TILE_BYTES / sizeof(number),
    TILE_CELLS = CELLS(TILE + PACK),
    RUNS = XG_GPU_PAIR_BYTES / (2 * sizeof(number))
};

#define FOR_EACH_STEP(i, run)                                                                              \
    for (uint32_t i = (run).first, left = (run).count; left; left--, i += (run).step)

typedef struct tile {
    const xg_gpu_arguments *arguments;
    block area;
    uint64_t first_slice;
    uint32_t slices, length;
    uint32_t skew;        /* the item that is its first element */
    uint32_t lanes, runs; /* runs in a slice, a power of two, and in all */
} tile;

/* Items first, first + step, ... of a tile, in the order of a scan. It may be empty. */
typedef struct run {
    uint32_t slice, lane;
    uint32_t first, step, count;
} run;

/* A piece, and the items of the tile that its elements are. */
typedef struct transfer {
    piece part;
    uint32_t first, step;
} transfer;

INLINE tile tile_of(const xg_gpu_arguments *arguments)
{
    bool columns = has(arguments, XG_GPU_COLUMNS);
    tile t;
    t.arguments = arguments;
    t.area = block_of(arguments);
    t.first_slice = columns ? t.area.column : t.area.row;
    t.slices = (uint32_t)(columns ? t.area.columns : t.area.rows);
    t.length = (uint32_t)(columns ? t.area.rows : t.area.columns);
    t.lanes = 1u << arguments->lane_shift;
    t.runs = t.slices << arguments->lane_shift;
    t.skew = columns ? 0 : (uint32_t)t.area.first % PACK;
    return t;
}

INLINE run directed_run(tile t, uint32_t index, bool reverse)
{
    uint32_t most = (t.length + t.lanes - 1) >> t.arguments->lane_shift;
    run r;
    r.slice = index >> t.arguments->lane_shift;
    r.lane = index & (t.lanes - 1);
    uint32_t before = r.lane * most, left = before < t.length ? t.length - before : 0;
    r.first = t.skew + r.slice * t.length + (reverse ? left - 1 : before);
    r.step = reverse ? ~0u : 1;
    r.count = left < most ? left : most;
    return r;
}

INLINE run run_of(tile t, uint32_t index)
{
    return directed_run(t, index, false);
}

INLINE run reversed(run r)
{
    r.first += (r.count - 1) * r.step;
    r.step = 0 - r.step;
    return r;
}

/* The number, in the nest, of an element of the slice. */
INLINE uint64_t element_of(tile t, uint32_t slice)
{
    return t.area.first + (has(t.arguments, XG_GPU_COLUMNS) ? slice : slice * t.arguments->columns);
}

/* A block of rows is whole rows or part of one, so its elements are consecutive. A block of columns has
 * no direct pieces, and the others are numbered row by row. */
INLINE cutting cut_tile(tile t, bool dense)
{
    cutting columns = {t.area.first, 0, 0, 0, t.length << t.arguments->column_shift};
    return has(t.arguments, XG_GPU_COLUMNS) ? columns : cut(t.area.first, t.slices * t.length, dense);
}

INLINE transfer row_transfer(cutting c, piece part)
{
    transfer x = {part, item_of(c, part), 1};
    return x;
}

/* It may be empty. */
INLINE transfer other_transfer(tile t, cutting c, uint32_t n)
{
    if (!has(t.arguments, XG_GPU_COLUMNS))
        return row_transfer(c, other_piece(c, n));
    uint32_t row = n >> t.arguments->column_shift, column = (n - (row << t.arguments->column_shift)) * PACK;
    piece part = {c.first + row * t.arguments->columns + column, clipped(column, t.slices, PACK), false};
    transfer x = {part, column * t.length + row, t.length};
    return x;
}

INLINE void unpack(LOCAL number *items, transfer x, pack p)
{
    UNROLLED
    for (uint32_t j = 0; j < PACK; j++)
        if (j < x.part.count)
            items[cell_after(x.first, j * x.step, x.part.direct)] = widen(extract(p, j, WIDTH), XG_VARIANT);
}

INLINE void store_piece(transfer x, view v, LOCAL const number *items)
{
    pack p = pack_of(0, 0);
    UNROLLED
    for (uint32_t j = 0; j < PACK; j++)
        if (j < x.part.count)
            p = insert(p, j, narrow(items[cell_after(x.first, j * x.step, x.part.direct)], XG_VARIANT),
                       WIDTH);
    if (x.part.count)
        store_data(v, x.part, p);
}

INLINE void load_piece(transfer x, LOCAL number *items, view v, bool both, LOCAL number *other_items,
                       view other)
{
    if (x.part.count == 0)
        return;
    pack p = load_data(v, x.part), q = both ? load_data(other, x.part) : p;
    unpack(items, x, p);
    if (both)
        unpack(other_items, x, q);
}

/* With `both`, loads a second operand too, in flight with the first. */
INLINE void load_tiles(tile t, LOCAL number *items, view v, bool both, LOCAL number *other_items,
                       view other)
{
    cutting c = cut_tile(t, is_dense(v, WIDTH, PACK) && is_dense(other, WIDTH, PACK));
    FOR_EACH(n, c.direct)
        load_piece(row_transfer(c, direct_piece(c, n)), items, v, both, other_items, other);
    FOR_EACH(n, c.others)
        load_piece(other_transfer(t, c, n), items, v, both, other_items, other);
}

INLINE void load_tile(tile t, LOCAL number *items, view v)
{
    load_tiles(t, items, v, false, items, v);
}

INLINE bool writes_results(tile t)
{
    return t.arguments->stage == XG_GPU_WHOLE || t.arguments->stage == XG_GPU_APPLY;
}

/* Does nothing in a stage that only summarises, or if the operand is absent. */
INLINE void store_tile(tile t, view v, LOCAL const number *items)
{
    if (!writes_results(t) || !v.data)
        return;
    cutting c = cut_tile(t, is_dense(v, WIDTH, PACK));
    FOR_EACH(n, c.direct)
        store_piece(row_transfer(c, direct_piece(c, n)), v, items);
    FOR_EACH(n, c.others)
        store_piece(other_transfer(t, c, n), v, items);
}
