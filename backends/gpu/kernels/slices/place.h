/* A thread's place says which slices it works on, and with which other threads.
 *
 * A group takes one segment of each slice in a block of slices. Each of its teams takes BREADTH of those
 * slices at a time, in one round or in several:
 *
 *                    segment 0     segment 1
 *     slice 0      | team 0      | team 0      |  \
 *     slice 1      | team 1      | team 1      |  /  block 0: groups 0 and 2
 *     slice 2      | team 0      | team 0      |  \
 *     slice 3      | team 1      | team 1      |  /  block 1: groups 1 and 3
 *
 * A parameter `slot` is an operand's position among the kernel's buffers. A parameter `column` picks one of
 * the thread's BREADTH slices. */
#include "backends/gpu/kernels/common/compute.h"
#include "backends/gpu/kernels/common/compute_team.h"

enum {
    SERIAL = GROUP_SIZE == 1,
    IS_SHORT = XG_LAYOUT == XG_GPU_SHORT_ROWS,
    LAYOUT_THREADS = XG_GPU_MAX_THREADS(XG_LAYOUT, WIDTH, HEAVY, GROUP_SIZE, MAX_THREADS),
    BREADTH = XG_GPU_BREADTH(XG_LAYOUT, WIDTH, SERIAL, SCANS),
    TILED = INPUTS + OUTPUTS,
    MASK = MASKS ? TILED : 0 /* the slot of the mask; without MASKS it only keeps dead code in bounds */
};

typedef struct place {
    const xg_gpu_slice_arguments *arguments;
    view operands[XG_GPU_OPERANDS];
    GLOBAL char *scratch[2];
    LOCAL quad *local_scratch; /* a scan's sums, and then the kept tiles */
    LOCAL quad *stage;         /* the staged operands, in the layout of short rows */
    uint32_t flags;
    struct team team;
    uint32_t ordinal; /* the thread's number, counting team by team */
    uint64_t block;
    uint32_t segment;
    uint64_t first_tile; /* the index in the slice of the segment's first tile */
    uint64_t origin;     /* how far along the slice that tile starts */
    uint32_t tiles;      /* tiles in the segment */
    uint32_t in_block;   /* how many of the block's slices come before the thread's */
    uint64_t slice;      /* the thread's first slice, or the call's last if the thread has none */
    uint64_t length;     /* elements to work on in each slice, which only trim_row makes fewer than all */
    uint32_t breadth;    /* how many slices the thread has, up to BREADTH */

    /* Only short rows use these two, which are the same in every round. */
    int staged[TILED]; /* bytes from the stage to the thread's place in the block's first row */
    int end_distance;  /* the value of tile.end_distance */
} place;

INLINE bool has(const place *at, uint32_t flags)
{
    return (at->flags & flags) != 0;
}

/* Short rows are never split. Saying so here lets the compiler remove the code for partials from their
 * kernels. */
INLINE bool combines(const place *at)
{
    return !IS_SHORT && has(at, XG_GPU_COMBINE);
}

INLINE bool applies(const place *at)
{
    return IS_SHORT || has(at, XG_GPU_APPLY);
}

INLINE bool has_mask(const place *at)
{
    return MASKS && at->operands[MASK].data != 0;
}

INLINE bool writes_outputs(const place *at)
{
    return OUTPUTS > 0 && !(MAY_OMIT_OUTPUTS && has(at, XG_GPU_NO_OUTPUTS));
}

INLINE compute_t constant_of(const place *at, int i)
{
    return constant_value(at->arguments->constants[i]);
}

INLINE bool is_reversed(const place *at)
{
    return SCANS && has(at, XG_GPU_REVERSE);
}

INLINE int width_of(int slot)
{
    return dtype_width(DTYPE_OF(slot));
}

INLINE int64_t stride_of(const place *at, int slot)
{
    return at->arguments->strides[slot];
}

/* Returns the index in the nest of the thread's slice `column`, or of its first if that does not exist. */
INLINE uint64_t slice_index(const place *at, uint32_t column)
{
    return at->slice + (column < at->breadth ? column : 0);
}

/* Returns the offset, in elements, at which the thread's slice `column` starts in the operand `slot`. */
INLINE int64_t slice_offset(const place *at, int slot, uint32_t column)
{
    view v = at->operands[slot];
    uint64_t slice = slice_index(at, column);
    return has(at, XG_GPU_EVENLY_SPACED << slot) ? (int64_t)slice * v.operand->jumps[0]
                                                 : offset_of(v, slice);
}

INLINE GLOBAL char *start_of(const place *at, int slot, uint32_t column)
{
    return at->operands[slot].data + slice_offset(at, slot, column) * width_of(slot);
}

/* load_for_slice and store_for_slice are for an operand with one element for each slice, which has the
 * variant's dtype or its compute dtype. */
INLINE compute_t load_for_slice(const place *at, int slot, uint32_t column)
{
    return load_value(at->operands[slot], slice_offset(at, slot, column));
}

INLINE void store_for_slice(const place *at, int slot, uint32_t column, compute_t value)
{
    if (at->team.lane == 0 && column < at->breadth)
        store_value(at->operands[slot], slice_offset(at, slot, column), value);
}

INLINE void begin_group(place *at, LOCAL compute_t *cells)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    at->flags = SCANS ? (uint32_t)in_register((int)arguments->flags) : arguments->flags;
    at->team = adjacent_team(SERIAL ? 1 : arguments->lanes, cells);
    at->ordinal = THREAD;
    if (XG_LAYOUT == XG_GPU_COLUMNS) {
        at->team.lane = THREAD >> arguments->team_shift;
        at->team.spacing = 1u << arguments->team_shift;
        at->team.adjacent = false;
        at->ordinal = (THREAD & (at->team.spacing - 1)) * at->team.lanes + at->team.lane;
    }
    at->block = group_of(&arguments->nest);
    at->first_tile = at->origin = at->segment = 0;
    at->tiles = IS_SHORT ? 1 : arguments->segment_tiles;
    if (!IS_SHORT && arguments->segments > 1) {
        at->segment = (uint32_t)divide(at->block, &arguments->by_blocks);
        at->block -= at->segment * arguments->blocks;
        at->first_tile = (uint64_t)at->segment * arguments->segment_tiles;
        at->origin = at->first_tile * arguments->span;
        at->tiles = clipped(at->first_tile, arguments->tiles, arguments->segment_tiles);
    }
}

INLINE uint32_t rounds_of(const place *at)
{
    return IS_SHORT || SERIAL ? at->arguments->rounds : 1;
}

INLINE void begin_round(place *at, uint32_t round)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    uint32_t team = at->ordinal >> arguments->lane_shift;
    uint64_t first = at->block * (rounds_of(at) * BREADTH << arguments->team_shift);
    at->in_block = ((round << arguments->team_shift) + team) * BREADTH;
    at->slice = min_u64(first + at->in_block, arguments->slices - 1);
    at->length = arguments->length;
    at->breadth = clipped(first + at->in_block, arguments->slices, BREADTH);
}

#include "backends/gpu/kernels/common/partial.h"

/* Returns the partials of the thread's slice `column` in the scratch memory `buffer`, which has `count` of
 * them for each slice. */
INLINE GLOBAL partial *partials_of(const place *at, int buffer, uint32_t column, uint64_t count)
{
    return (GLOBAL partial *)at->scratch[buffer] + slice_index(at, column) * count;
}

/* Stores the team's partial `p` from one lane, unless the slice `column` does not exist. */
INLINE void store_partial(const place *at, GLOBAL partial *target, uint32_t column, partial p)
{
    if (at->team.lane == 0 && column < at->breadth)
        *target = p;
}
