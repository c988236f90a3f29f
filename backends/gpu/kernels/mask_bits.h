/* The first launch of a selection, which reads the mask for the only time. It has one variant. */
#include "backends/gpu/kernels/common/mask.h"
#include "backends/gpu/kernels/common/count.h"

INLINE uint32_t bits_of(pack bytes)
{
    uint32_t bits = 0;
    UNROLLED
    for (int i = 0; i < 4; i++)
        bits |= true_bytes(bytes.words[i]) * 0x00204081 >> 28 << 4 * i; /* gathers the four top bits */
    return bits;
}

/* (unused, mask, unused, unused, bits, counts). A group writes the bits of one chunk, with zeros beyond the
 * mask's end, and how many are set. */
KERNEL(mask_bits, xg_gpu_select_arguments)
{
    SHARED uint32_t cells[GROUP_SIZE];
    view mask = OPERAND(1);
    uint64_t chunk = group_of(&arguments.nest), first = chunk * arguments.chunk;
    GLOBAL uint16_t *bits = (GLOBAL uint16_t *)buffer4 + first / PACK;
    uint32_t count = 0, packs = arguments.chunk / PACK;
    if (is_dense(mask, 1, PACK) && first + arguments.chunk <= arguments.bits &&
        packs >= XG_GPU_BATCH * THREADS) {
        ROLLED
        for (uint32_t i = THREAD; i < packs; i += XG_GPU_BATCH * THREADS) {
            pack bytes[XG_GPU_BATCH];
            UNROLLED
            for (uint32_t k = 0; k < XG_GPU_BATCH; k++)
                bytes[k] = load_bytes(mask.data + first + (i + k * THREADS) * PACK, PACK);
            UNROLLED
            for (uint32_t k = 0; k < XG_GPU_BATCH; k++)
                count += count_ones(bits[i + k * THREADS] = (uint16_t)bits_of(bytes[k]));
        }
    } else {
        ROLLED
        for (uint32_t i = THREAD; i < packs; i += THREADS) {
            piece part = piece_at(first + i * PACK, arguments.bits, PACK);
            count += count_ones(bits[i] = (uint16_t)(part.count ? bits_of(load_data(mask, part)) : 0));
        }
    }
    count = team_reduce(adjacent_team(THREADS, cells), XG_GPU_ADD, count);
    if (THREAD == 0)
        ((GLOBAL uint64_t *)buffer5)[chunk] = count;
}
