/* Shuffle tables that pack and unpack elements by a bit mask, for sets with no instruction to do so. */
#ifndef XG_CPU_SIMD_SHUFFLE_TABLES_H
#define XG_CPU_SIMD_SHUFFLE_TABLES_H

#include "backends/cpu/simd/vec16.h"

typedef enum { COMPRESS, EXPAND } shuffle_direction;

/* By direction, log2 of the span, and mask. */
extern vec16 xg_cpu_shuffle_tables[2][5][256];

/* Fills in the tables; must have returned before any kernel runs. */
void xg_cpu_build_shuffle_tables(void);

/* How many elements one order covers, if each spans so many of its entries. */
static inline int shuffle_elements(int span)
{
    return span == 1 ? 8 : VEC16_BYTES / span;
}

/* For each unit of the result, the unit to take, or 255 for zero. PACK brings the elements whose bits are
 * set to the front; UNPACK sends them back. */
INLINE const vec16 *shuffle_for(shuffle_direction direction, unsigned bits, int span)
{
    const char *table = (const char *)xg_cpu_shuffle_tables[direction][__builtin_ctz((unsigned)span)];
    return (const vec16 *)(table + (size_t)bits * VEC16_BYTES);
}

#endif
