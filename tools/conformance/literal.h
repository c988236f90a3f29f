/* Parses operands that are written as text. The five fields come in this order, and each is optional:
 *
 *     int64   host    [2, 3]   {1, 2}    7 0 -inf
 *     dtype   place   shape    strides   numbers
 *
 * The numbers are in row-major order, and repeat until the shape is full. Without any, the operand holds
 * junk. A complex element takes two numbers, and a bool's number is its byte. */
#ifndef CONFORMANCE_LITERAL_H
#define CONFORMANCE_LITERAL_H

#include "tools/conformance/test_case.h"

/* Parses one operand, which has `dtype` unless `text` names another. If `numbers` is not NULL, it receives
 * the value of each part before rounding, or NULL if `text` has no numbers. */
struct operand literal_operand(struct trial *trial, const char *text, xg_dtype dtype, extended **numbers);

/* Parses a call of `op` in `dtype`. A NULL in `texts` is a NULL operand. */
struct test_case literal_case(struct trial *trial, xg_op op, xg_dtype dtype, const char *const *texts,
                              xg_attributes attributes);

#endif
