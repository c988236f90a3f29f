#include "backends/cpu/simd/shuffle_tables.h"

vec16 xg_cpu_shuffle_tables[2][5][256];

static void build(vec16 *compress, vec16 *expand, unsigned bits, int span)
{
    *compress = *expand = ~(vec16){0};
    uint8_t compressed = 0;
    for (int unit = 0; unit < VEC16_BYTES; unit++) {
        if (bits >> (unit / span) & 1) {
            (*compress)[compressed] = (uint8_t)unit;
            (*expand)[unit] = compressed++;
        }
    }
}

void xg_cpu_build_shuffle_tables(void)
{
    for (int shift = 0, span = 1; span <= VEC16_BYTES; shift++, span *= 2)
        for (unsigned bits = 0; bits < 1U << shuffle_elements(span); bits++)
            build(&xg_cpu_shuffle_tables[COMPRESS][shift][bits],
                  &xg_cpu_shuffle_tables[EXPAND][shift][bits], bits, span);
}
