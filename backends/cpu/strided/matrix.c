#include "backends/cpu/strided/matrix.h"

#include "backends/cpu/simd/vec16.h"

INLINE void move_elements(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            memcpy(starting_at(to, row, column).data, starting_at(from, row, column).data, (size_t)width);
}

/* Fills `bytes` at `to` with copies of `element`. Requires bytes >= VEC16_BYTES. */
INLINE void repeat(char *to, const char *element, int64_t bytes, int width)
{
    vec16 pattern = vec16_repeat_each(vec16_load(element, width), width, VEC16_BYTES);
#pragma GCC unroll 4
    for (int64_t at = 0; at < bytes - VEC16_BYTES; at += VEC16_BYTES)
        memcpy(to + at, &pattern, VEC16_BYTES);
    memcpy(to + bytes - VEC16_BYTES, &pattern, VEC16_BYTES);
}

/* Fills `bytes` at `to` with the element at `from` and those below it, in falling order of address.
 * Requires bytes >= VEC16_BYTES. */
INLINE void reverse(char *to, const char *from, int64_t bytes, int width)
{
    for (int64_t done = 0; done < bytes; done += VEC16_BYTES) {
        int64_t at = min(done, bytes - VEC16_BYTES);
        vec16 reversed = vec16_reverse(vec16_load(from + width - VEC16_BYTES - at, VEC16_BYTES), width);
        memcpy(to + at, &reversed, VEC16_BYTES);
    }
}

/* Transposes a square whose side is one vec16. Each round interleaves the first half of the vectors with
 * the second, and log2(side) rounds turn columns into rows. */
INLINE void transpose_square(matrix to, matrix from, int width)
{
    const int side = VEC16_BYTES / width;
    vec16 vec16s[VEC16_BYTES], zipped[VEC16_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        vec16s[i] = vec16_load(starting_at(from, 0, i).data, VEC16_BYTES);
#pragma GCC unroll 4
    for (int done = 1; done < side; done *= 2) {
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            zipped[i] = i % 2 ? vec16_zip_high(vec16s[i / 2], vec16s[(i + side) / 2], width)
                              : vec16_zip_low(vec16s[i / 2], vec16s[(i + side) / 2], width);
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            vec16s[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(starting_at(to, i, 0).data, &vec16s[i], VEC16_BYTES);
}

/* Requires dense rows in `to` and dense columns in `from`, each at least a vec16 long. The last squares
 * overlap their neighbours. */
INLINE void transpose(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    const int side = VEC16_BYTES / width;
    for (int64_t j = 0; j < columns; j += side) {
        for (int64_t i = 0; i < rows; i += side) {
            int64_t row = min(i, rows - side), column = min(j, columns - side);
            transpose_square(starting_at(to, row, column), starting_at(from, row, column), width);
        }
    }
}

/* Fills gapless rows that are shorter than a vec16 with one element each. Each store reaches into the later
 * rows, so the last go element by element. Where eight bytes are enough, a product is the cheapest way to
 * repeat an element. */
INLINE void repeat_narrow(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    const uint64_t ones = UINT64_MAX / (UINT64_MAX >> (64 - 8 * min(width, 8)));
    int64_t row = 0, end = rows - VEC16_BYTES / to.row_step;
    for (; row < end && to.row_step <= 8; row++) {
        uint64_t pattern = 0;
        memcpy(&pattern, from.data + row * from.row_step, (size_t)min(width, 8));
        pattern *= ones;
        memcpy(to.data + row * to.row_step, &pattern, sizeof pattern);
    }
    for (; row < end; row++)
        repeat(to.data + row * to.row_step, from.data + row * from.row_step, VEC16_BYTES, width);
    move_elements(starting_at(to, row, 0), starting_at(from, row, 0), rows - row, columns, width);
}

/* The processor can't foresee short rows that lie far apart, so each prefetches a later one. */
static void copy_rows(matrix to, matrix from, int64_t rows, int64_t bytes)
{
    bool prefetches = bytes <= BLOCK_BYTES && from.row_step >= bytes + LINE_BYTES;
    int64_t ahead = from.row_step * (bytes <= BLOCK_BYTES / 4 ? 8 : 2);
    for (int64_t row = 0; row < rows; row++) {
        const char *source = from.data + row * from.row_step;
        for (int64_t at = 0; prefetches && at < bytes + LINE_BYTES - 1; at += LINE_BYTES)
            prefetch_far(source, ahead + min(at, bytes - 1));
        copy_bytes(to.data + row * to.row_step, source, bytes);
    }
}

INLINE void move_as(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    int64_t bytes = columns * width;
    bool is_dense = to.step == width, by_vec16s = is_dense && bytes >= VEC16_BYTES;
    bool is_narrow = is_dense && !by_vec16s && to.row_step == bytes;
    if (is_dense && from.step == width) {
        copy_rows(to, from, rows, bytes);
    } else if (by_vec16s && from.step == 0) {
        for (int64_t row = 0; row < rows; row++)
            repeat(to.data + row * to.row_step, from.data + row * from.row_step, bytes, width);
    } else if (is_narrow && from.step == 0) {
        repeat_narrow(to, from, rows, columns, width);
    } else if (by_vec16s && from.step == -width) {
        for (int64_t row = 0; row < rows; row++)
            reverse(to.data + row * to.row_step, from.data + row * from.row_step, bytes, width);
    } else if (by_vec16s && from.row_step == width && rows * width >= VEC16_BYTES) {
        transpose(to, from, rows, columns, width);
    } else if (columns < min(rows, 8)) {
        move_elements(transposed(to), transposed(from), columns, rows, width);
    } else {
        move_elements(to, from, rows, columns, width);
    }
}

/* Turns both matrices alike, if that makes the rows of `to` dense. */
INLINE void turn_to_dense_rows(matrix *to, matrix *from, int64_t *rows, int64_t *columns, int width)
{
    if (to->step == width || to->row_step != width || *rows == 1)
        return;
    int64_t former_rows = *rows;
    *to = transposed(*to), *from = transposed(*from);
    *rows = *columns, *columns = former_rows;
}

void xg_cpu_move_matrix(matrix to, matrix from, int64_t rows, int64_t columns, int width)
{
    turn_to_dense_rows(&to, &from, &rows, &columns, width);
    /* Both matrices are flipped alike, for the same end. */
    if (to.step == -width) {
        to = starting_at(to, 0, columns - 1), from = starting_at(from, 0, columns - 1);
        to.step = -to.step, from.step = -from.step;
    }
    WITH_WIDTH(width, move_as, to, from, rows, columns);
}

void xg_cpu_move_tile(const xg_cpu_kernels *kernels, matrix to, matrix from, int64_t rows, int64_t columns,
                      int width)
{
    turn_to_dense_rows(&to, &from, &rows, &columns, width);
    /* The kernel reaches past a run that is shorter than a vec16. So such runs must have no gaps, and it
     * can't take the last of them. */
    int64_t side = elements_in(VEC16_BYTES, width), lanes = elements_in(kernels->vector_bytes, width);
    int64_t row = columns < side ? rows - side : rows, column = rows < side ? columns - side : columns;
    bool transposes = to.step == width && from.row_step == width && from.step != 0 &&
                      min(rows, columns) > 1 && max(row, column) >= lanes &&
                      (rows >= side || from.step == rows * width) &&
                      (columns >= side || to.row_step == columns * width);
    if (!transposes) {
        xg_cpu_move_matrix(to, from, rows, columns, width);
        return;
    }
    kernels->transpose(to, from, row, column, width);
    if (row < rows)
        xg_cpu_move_matrix(starting_at(to, row, 0), starting_at(from, row, 0), side, columns, width);
    if (column < columns)
        xg_cpu_move_matrix(starting_at(to, 0, column), starting_at(from, 0, column), rows, side, width);
}
