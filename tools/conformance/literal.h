/* Operands written out as text, for cases with worked answers:
 *
 *     [dtype] [host] [shape] [{strides}] [numbers]        "int64 host [2, 3] {1, 2} 7 0 -inf"
 *
 * The numbers are in row-major order, a complex one as its two parts, and repeat until the shape is full. A
 * bool's number is its byte. */
#ifndef CONFORMANCE_LITERAL_H
#define CONFORMANCE_LITERAL_H

#include "tools/conformance/problem.h"

/* dtype is the one to use if the text names none. Unless NULL, *numbers receives them unrounded. */
struct operand literal_operand(struct trial *trial, const char *text, xg_dtype dtype, wide **numbers);

/* A call with these operands, of which a mask is bool and a count int64 unless they say otherwise. */
struct problem literal_problem(struct trial *trial, xg_op op, xg_dtype dtype, const char *const *texts,
                               struct attributes attributes);

xg_dtype literal_dtype(const char *operand_name, xg_dtype dtype);

#endif
