/* Moves between strided memory and buffers, two axes at a time. */
#ifndef XG_CPU_STRIDED_MATRIX_H
#define XG_CPU_STRIDED_MATRIX_H

#include "backends/cpu/common.h"

static inline matrix transposed(matrix m)
{
    return (matrix){m.data, m.step, m.row_step};
}

/* Returns the part of `m` whose first element is [row, column]. */
static inline matrix starting_at(matrix m, int64_t row, int64_t column)
{
    return (matrix){m.data + row * m.row_step + column * m.step, m.row_step, m.step};
}

/* Copies `rows` by `columns` elements of `width` bytes. `to` and `from` must not overlap. Dense, broadcast,
 * reversed and transposed rows all move a vec16 at a time. */
void xg_cpu_move_matrix(matrix to, matrix from, int64_t rows, int64_t columns, int width);

#endif
