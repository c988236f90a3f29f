/* Tables of shuffles that compress and expand elements by a bit mask, for instruction sets that have no
 * instruction to do so. A shuffle moves units, which are bytes or words, and an element spans `span` of
 * them. */
#ifndef XG_CPU_SIMD_SHUFFLE_TABLES_H
#define XG_CPU_SIMD_SHUFFLE_TABLES_H

#include "backends/cpu/simd/vec16.h"

typedef enum { COMPRESS, EXPAND } shuffle_direction;

/* The indices are the direction, log2(span) and the mask. */
extern vec16 xg_cpu_shuffle_tables[2][5][256];

/* Fills in the tables. It must have returned before any kernel runs. */
void xg_cpu_build_shuffle_tables(void);

/* Returns how many elements one shuffle covers, when each spans `span` of its 16 units. A mask has at most
 * 8 bits. */
static inline int shuffle_elements(int span)
{
    return span == 1 ? 8 : VEC16_BYTES / span;
}

/* Returns, for each unit of the result, the number of the unit to take, or 255 for zero. COMPRESS brings
 * the elements whose `bits` are set to the front, and EXPAND sends them back. */
INLINE const vec16 *shuffle_for(shuffle_direction direction, unsigned bits, int span)
{
    const char *table = (const char *)xg_cpu_shuffle_tables[direction][__builtin_ctz((unsigned)span)];
    return (const vec16 *)(table + (size_t)bits * VEC16_BYTES);
}

#endif
