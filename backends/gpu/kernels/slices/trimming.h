/* Trimming ends a row early, so that the rest of it is never read. Its results there are zeros:
 *
 *     row       | head | whole runs ... | tail | trimmed            |
 *     output    | results                      | zeros              |
 *               <-------- at->length --------->
 */

/* Ends the thread's row after `length` elements. It needs the layout of rows, and must come before
 * init_tile. Where there are ENDS, the launch must have XG_GPU_HAS_ENDS unless `length` is 0. */
INLINE void trim_row(place *at, uint64_t length)
{
    at->length = length;
}

/* Trims what XG_GPU_CAUSAL hides, if the launch has that flag. The offsets of the operand `slot` are the
 * slices' rows. */
INLINE void trim_future(place *at, int slot)
{
    if (XG_LAYOUT != XG_GPU_ROWS || !has(at, XG_GPU_CAUSAL))
        return;
    int64_t visible = slice_offset(at, slot, 0) + at->arguments->index + 1;
    trim_row(at, visible > 0 ? min_u64((uint64_t)visible, at->length) : 0);
}

/* Writes zeros to `count` elements of the output, from `start` on. The team's lanes share the work. */
INLINE void clear_elements(const place *at, GLOBAL char *start, uint32_t count)
{
    const uint32_t width = width_of(INPUTS), vec_length = XG_GPU_VEC_BYTES / width;
    uint32_t head = (0 - (uint32_t)(uintptr_t)start) % XG_GPU_VEC_BYTES / width;
    uint32_t middle =
        stride_of(at, INPUTS) == width && count > head ? (count - head) / vec_length * vec_length : 0;
    GLOBAL quad *vectors = (GLOBAL quad *)(start + head * width), *end = vectors + middle / vec_length;
    ROLLED
    for (vectors += at->team.lane; vectors < end; vectors += at->team.lanes)
        *vectors = quad_from(vec16_of(0, 0));
    ROLLED
    for (uint32_t i = at->team.lane; i < count - middle; i += at->team.lanes)
        store_bytes(start + (i < head ? i : i + middle) * stride_of(at, INPUTS), vec16_of(0, 0), width);
}

/* Clears the segment's share of the output where the row was trimmed, if this launch writes results. */
INLINE void clear_trimmed(const place *at, const tile *t)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    uint64_t from = at->length, to = arguments->length;
    if (!TRIMS || XG_LAYOUT != XG_GPU_ROWS || from == to || !at->breadth || !applies(at) ||
        !writes_outputs(at))
        return;
    if (arguments->segments > 1) {
        from = from > at->origin ? from : at->origin;
        to = at->segment + 1 == arguments->segments ? to : at->origin + at->tiles * arguments->span;
        if (from >= to)
            return;
    }
    clear_elements(at, t->starts[INPUTS] + (int64_t)(from - t->position) * stride_of(at, INPUTS),
                   (uint32_t)(to - from));
}
