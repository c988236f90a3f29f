/* The first launch of a selection, and the only one that reads the mask. It has one variant. common/ranks.h
 * draws what it writes. */
#include "backends/gpu/kernels/common/mask.h"
#include "backends/gpu/kernels/common/count.h"

/* Returns one bit for each of the 16 mask bytes, with the first byte's lowest. */
INLINE uint32_t bits_of(vec16 bytes)
{
    uint32_t bits = 0;
    UNROLLED
    for (int i = 0; i < 4; i++)
        bits |=
            true_bytes(bytes.words[i]) * 0x00204081 >> 28 << 4 * i; /* the product gathers four top bits */
    return bits;
}

/* The slots are (unused, mask, unused, unused, bits, counts). A group writes the bits of one chunk, with
 * zeros beyond the mask's end, and the count of those that are set. */
KERNEL(mask_bits, xg_gpu_select_arguments)
{
    SHARED uint32_t cells[GROUP_SIZE];
    view mask = OPERAND(1);
    uint64_t chunk = group_of(&arguments.nest), first = chunk * arguments.chunk;
    GLOBAL uint16_t *bits = (GLOBAL uint16_t *)buffer4 + first / VEC_LENGTH;
    uint32_t count = 0, vectors = arguments.chunk / VEC_LENGTH;
    if (is_dense(mask, 1, VEC_LENGTH) && first + arguments.chunk <= arguments.bits &&
        vectors >= XG_GPU_BATCH * THREADS) {
        ROLLED
        for (uint32_t i = THREAD; i < vectors; i += XG_GPU_BATCH * THREADS) {
            vec16 bytes[XG_GPU_BATCH];
            UNROLLED
            for (uint32_t k = 0; k < XG_GPU_BATCH; k++)
                bytes[k] = load_bytes(mask.data + first + (i + k * THREADS) * VEC_LENGTH, VEC_LENGTH);
            UNROLLED
            for (uint32_t k = 0; k < XG_GPU_BATCH; k++)
                count += count_ones(bits[i + k * THREADS] = (uint16_t)bits_of(bytes[k]));
        }
    } else {
        ROLLED
        for (uint32_t i = THREAD; i < vectors; i += THREADS) {
            range elements = range_at(first + i * VEC_LENGTH, arguments.bits, VEC_LENGTH);
            count +=
                count_ones(bits[i] = (uint16_t)(elements.count ? bits_of(load_data(mask, elements)) : 0));
        }
    }
    count = team_reduce(adjacent_team(THREADS, cells), XG_GPU_ADD, count);
    if (THREAD == 0)
        ((GLOBAL uint64_t *)buffer5)[chunk] = count;
}
