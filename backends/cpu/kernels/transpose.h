/* The kernel that transposes a matrix. A step takes a vec16 along one side and a vector along the other,
 * and the last steps overlap their neighbours. The walk finishes the shorter side before it moves on along
 * the longer, so one of the two matrices is taken in short runs. */
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/squares.h"

/* Prefetches for `count` runs of `bytes` at `runs`, which are `step` bytes apart. The processor can't
 * foresee runs with gaps. Those go only to the second-level cache, since in the first they might evict each
 * other. */
INLINE void prefetch_runs(const char *runs, int64_t step, int64_t count, int64_t bytes)
{
    enum { RUNS_AHEAD = 32 };
    if (step == bytes) {
        for (int64_t at = 0; at < count * bytes; at += LINE_BYTES)
            prefetch(runs, BYTES_AHEAD + at);
        return;
    }
    for (int64_t run = RUNS_AHEAD; run < RUNS_AHEAD + count; run++)
        for (int64_t at = 0; at < bytes + LINE_BYTES - 1; at += LINE_BYTES)
            prefetch_far(runs, run * step + min(at, bytes - 1));
}

/* Takes steps that write a vector to each of their rows. The columns must be a vector or more. */
INLINE void transpose_to_vectors(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    const int64_t side = VEC16_BYTES / width, lanes = VECTOR_BYTES / width;
    const bool downward = rows > columns;
    for (int64_t i = 0, j = 0; i < rows && j < columns;) {
        int64_t row = max(min(i, rows - side), 0), column = min(j, columns - lanes);
        matrix target = starting_at(to, row, column), source = starting_at(from, row, column);
        if (downward && j == 0)
            prefetch_runs(target.data, to.row_step, side, columns * width);
        if (!downward && i == 0)
            prefetch_runs(source.data, from.step, lanes, rows * width);
        vector v[VEC16_BYTES];
        load_transposed(v, source.data, from.step, width);
#pragma GCC unroll 16
        for (int k = 0; k < side; k++)
            if (k < rows)
                vector_store(target.data + k * to.row_step, v[k]);
        if (downward ? (j += lanes) >= columns : (i += side) >= rows)
            downward ? (j = 0, i += side) : (i = 0, j += lanes);
    }
}

/* Takes steps that read a vector from each of their columns. The rows must be a vector or more. */
INLINE void transpose_from_vectors(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    const int64_t side = VEC16_BYTES / width, lanes = VECTOR_BYTES / width;
    for (int64_t i = 0; i < rows; i += lanes) {
        int64_t row = min(i, rows - lanes);
        prefetch_runs(starting_at(to, row, 0).data, to.row_step, lanes, columns * width);
        for (int64_t j = 0; j < columns; j += side) {
            int64_t column = max(min(j, columns - side), 0);
            vector v[VEC16_BYTES];
#pragma GCC unroll 16
            for (int k = 0; k < side; k++)
                v[k] = k < columns ? vector_load(starting_at(from, row, column + k).data) : (vector){0};
            store_transposed(starting_at(to, row, column).data, to.row_step, v, width);
        }
    }
}

/* Whole vectors are stored where they fit, since many short stores to a cache line are slow. */
INLINE void transpose_as(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    to.step = from.row_step = width;
    if (columns * width >= VECTOR_BYTES)
        transpose_to_vectors(to, from, rows, columns, width);
    else
        transpose_from_vectors(to, from, rows, columns, width);
}

static void transpose(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    WITH_WIDTH(width, transpose_as, to, from, rows, columns);
}
