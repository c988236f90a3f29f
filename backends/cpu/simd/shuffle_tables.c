#include "backends/cpu/simd/shuffle_tables.h"

piece xg_cpu_orders[2][5][256];

static void build(piece *pack, piece *unpack, unsigned bits, int span)
{
    *pack = *unpack = ~(piece){0};
    uint8_t packed = 0;
    for (int unit = 0; unit < PIECE_BYTES; unit++) {
        if (bits >> (unit / span) & 1) {
            (*pack)[packed] = (uint8_t)unit;
            (*unpack)[unit] = packed++;
        }
    }
}

void xg_cpu_build_orders(void)
{
    for (int shift = 0, span = 1; span <= PIECE_BYTES; shift++, span *= 2)
        for (unsigned bits = 0; bits < 1U << order_elements(span); bits++)
            build(&xg_cpu_orders[PACK][shift][bits], &xg_cpu_orders[UNPACK][shift][bits], bits, span);
}
