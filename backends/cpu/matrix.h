/* Moves between strided memory and buffers, two axes at a time. */
#ifndef XG_CPU_MATRIX_H
#define XG_CPU_MATRIX_H

#include "backends/cpu/common.h"

/* Element [row, column] is at data + row * row_step + column * step. */
typedef struct matrix {
    char *data;
    int64_t row_step, step;
} matrix;

/* The two must not overlap. Dense, repeated and transposed rows all go at vector speed. */
void xg_cpu_move_matrix(matrix to, matrix from, int64_t rows, int64_t columns, int width);

#endif
