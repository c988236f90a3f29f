/* Shuffle tables that pack and unpack elements by a bit mask, for sets with no instruction to do so. */
#ifndef XG_CPU_SIMD_SHUFFLE_TABLES_H
#define XG_CPU_SIMD_SHUFFLE_TABLES_H

#include "backends/cpu/simd/vec16.h"

typedef enum { PACK, UNPACK } pack_direction;

/* By direction, log2 of the span, and mask. */
extern piece xg_cpu_orders[2][5][256];

/* Fills in the tables; must have returned before any kernel runs. */
void xg_cpu_build_orders(void);

/* How many elements one order covers, if each spans so many of its entries. */
static inline int order_elements(int span)
{
    return span == 1 ? 8 : PIECE_BYTES / span;
}

/* For each unit of the result, the unit to take, or 255 for zero. PACK brings the elements whose bits are
 * set to the front; UNPACK sends them back. */
INLINE const piece *order_for(pack_direction direction, unsigned bits, int span)
{
    const char *table = (const char *)xg_cpu_orders[direction][__builtin_ctz((unsigned)span)];
    return (const piece *)(table + (size_t)bits * PIECE_BYTES);
}

#endif
