/* Moves between strided memory and buffers, two axes at a time. */
#ifndef XG_CPU_STRIDED_MATRIX_H
#define XG_CPU_STRIDED_MATRIX_H

#include "backends/cpu/kernels/kernels.h"

static inline matrix transposed(matrix m)
{
    return (matrix){m.data, m.step, m.row_step};
}

/* Copies `size` bytes from each end of a run, which covers it if size <= bytes <= 2 * size. */
INLINE void copy_ends(char *to, const char *from, int64_t bytes, size_t size)
{
    memcpy(to, from, size);
    memcpy(to + bytes - size, from + bytes - size, size);
}

/* This is memcpy without the cost of a call for a short run. */
INLINE void copy_bytes(char *to, const char *from, int64_t bytes)
{
    if (bytes > LINE_BYTES)
        memcpy(to, from, (size_t)bytes);
    else if (bytes >= 16)
        bytes > 32 ? copy_ends(to, from, bytes, 32) : copy_ends(to, from, bytes, 16);
    else if (bytes >= 4)
        bytes >= 8 ? copy_ends(to, from, bytes, 8) : copy_ends(to, from, bytes, 4);
    else if (bytes >= 1)
        bytes >= 2 ? copy_ends(to, from, bytes, 2) : copy_ends(to, from, bytes, 1);
}

/* Copies `rows` by `columns` elements of `width` bytes. `to` and `from` must not overlap. Dense, broadcast,
 * reversed and transposed rows all move a vec16 at a time. */
void xg_cpu_move_matrix(matrix to, matrix from, int64_t rows, int64_t columns, int width);

/* Does the same for a matrix of many cache lines, which it transposes in whole vectors. */
void xg_cpu_move_tile(const xg_cpu_kernels *kernels, matrix to, matrix from, int64_t rows, int64_t columns,
                      int width);

#endif
