/* The copy primitive. It goes block by block, unless the source and the target are dense along different
 * axes. Then it transposes tiles that fit in the first-level cache. */
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided/blocks.h"
#include "backends/cpu/strided/convert.h"
#include "backends/cpu/strided/matrix.h"
#include "backends/cpu/threads/share.h"

typedef struct copy_job {
    layout source;
    output target;
    xg_dtype source_dtype;
    int64_t count, block, chunk; /* in elements */
} copy_job;

static void copy_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const copy_job *job = argument;
    int64_t at = chunk * job->chunk, end = at + min(job->chunk, job->count - at);
    reader source;
    writer target;
    reader_start(&source, &job->source, at);
    writer_start(&target, &job->target, at);
    if (job->source_dtype == job->target.dtype) {
        xg_cpu_copy_through(&target, &source, end - at, BYTES_AHEAD);
    } else {
        for (int64_t count; at < end; at += count) {
            count = min(job->block, end - at);
            void *room = writer_block(&target, count);
            xg_cpu_convert(job->target.kernels, room, job->target.dtype, reader_next(&source, count),
                           job->source_dtype, count);
            writer_commit(&target, room, count);
        }
    }
    writer_finish(&target);
}

enum { TILE_BYTES = 16 << 10, TILES_IN_CHUNK = CHUNK_BYTES / TILE_BYTES };

/* The call is viewed as a stack of matrices, whose rows are dense in the target and whose columns are dense
 * in the source. */
typedef struct transpose_job {
    const xg_cpu_kernels *kernels;
    layout sources, targets; /* each matrix's first element */
    xg_dtype source_dtype, target_dtype;
    int64_t source_step, target_row_step; /* bytes to the source's next column, and the target's next row */
    /* A matrix is `down` tiles high and `across` tiles wide. `tiles` counts those of the whole stack. */
    int64_t rows, columns, tile_rows, tile_columns, down, across, tiles;
} transpose_job;

static void transpose_tile(const transpose_job *job, int64_t tile)
{
    int64_t column = tile % job->across * job->tile_columns;
    int64_t row = tile / job->across % job->down * job->tile_rows;
    int64_t rows = min(job->tile_rows, job->rows - row);
    int64_t columns = min(job->tile_columns, job->columns - column);
    cursor source, target;
    cursor_start(&source, &job->sources, tile / job->across / job->down);
    cursor_start(&target, &job->targets, source.position);

    int width = job->sources.width;
    _Alignas(LINE_BYTES) char buffer[TILE_BYTES];
    matrix from = {cursor_address(&source) + row * width + column * job->source_step, width,
                   job->source_step};
    xg_cpu_move_matrix((matrix){buffer, columns * width, width}, from, rows, columns, width);

    char *to = cursor_address(&target) + row * job->target_row_step + column * job->targets.width;
    if (job->target_row_step == columns * job->targets.width)
        columns *= rows, rows = 1;
    for (int64_t i = 0; i < rows; i++)
        xg_cpu_convert(job->kernels, to + i * job->target_row_step, job->target_dtype,
                       buffer + i * columns * width, job->source_dtype, columns);
}

static void transpose_chunk(void *argument, int64_t chunk, int worker)
{
    (void)worker;
    const transpose_job *job = argument;
    for (int64_t tile = chunk * TILES_IN_CHUNK; tile < min((chunk + 1) * TILES_IN_CHUNK, job->tiles);
         tile++)
        transpose_tile(job, tile);
}

static void transpose(const xg_cpu *cpu, const xg_call *call, int row_axis, int column_axis)
{
    const xg_operand *source = &call->operands[0], *target = &call->operands[1];
    transpose_job job = {.kernels = cpu->kernels,
                         .source_dtype = source->dtype,
                         .target_dtype = target->dtype,
                         .source_step = source->strides[column_axis] * source->width,
                         .target_row_step = target->strides[row_axis] * target->width,
                         .rows = call->extents[row_axis],
                         .columns = call->extents[column_axis]};
    axis_order others = {0};
    int64_t matrices = append_axes(&others, call, all_axes(call) & ~(1U << row_axis | 1U << column_axis));
    layout_of_operand(&job.sources, call, source, &others);
    layout_of_operand(&job.targets, call, target, &others);

    int64_t elements = elements_in(TILE_BYTES, source->width);
    job.tile_columns = min(job.columns, elements / min(job.rows, 64));
    job.tile_rows = min(job.rows, elements / job.tile_columns);
    job.down = divide_up(job.rows, job.tile_rows);
    job.across = divide_up(job.columns, job.tile_columns);
    job.tiles = matrices * job.down * job.across;
    run_chunks(cpu, divide_up(job.tiles, TILES_IN_CHUNK), transpose_chunk, &job);
}

/* Returns an axis longer than 1 along which `operand` is dense, or -1 if there is none. */
static int dense_axis(const xg_call *call, const xg_operand *operand)
{
    for (int axis = call->rank - 1; axis >= 0; axis--)
        if (operand->strides[axis] == 1 && call->extents[axis] > 1)
            return axis;
    return -1;
}

xg_status xg_cpu_copy(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *source = &call->operands[0], *target = &call->operands[1];
    int row_axis = dense_axis(call, source), column_axis = dense_axis(call, target);
    /* A matrix of fewer than 256 elements is too small to pay for tiles. */
    if (row_axis >= 0 && column_axis >= 0 && row_axis != column_axis && source->strides[column_axis] != 0 &&
        call->extents[row_axis] * call->extents[column_axis] >= 256) {
        transpose(cpu, call, row_axis, column_axis);
        return XG_OK;
    }

    copy_job job;
    axis_order order = {0};
    job.count = append_axes(&order, call, all_axes(call));
    layout_of_operand(&job.source, call, source, &order);
    layout_of_operand(&job.target.layout, call, target, &order);
    output_prepare(&job.target, cpu, target, job.count, &job.source);
    job.source_dtype = source->dtype;
    int width = (int)max(source->width, target->width);
    job.block = elements_in(BLOCK_BYTES, width);
    job.chunk = elements_in(CHUNK_BYTES, width);
    run_chunks(cpu, divide_up(job.count, job.chunk), copy_chunk, &job);
    return XG_OK;
}
