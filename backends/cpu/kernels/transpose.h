/* Gives each short row a lane, by transposing a small square within each piece of a vector. */
#include "backends/cpu/kernels/lookahead.h"
#include "backends/cpu/simd/reals.h"

enum { SIDE = PIECE_LANES };

/* Elements of a and b in turn, from the lower or the upper half of each piece. */
INLINE vector zip_in_pieces(vector a, vector b, bool upper, int width)
{
    vector word = vector_word_numbers(), first = (word & ~3U) + (upper ? 2 : 0);
    vector low_bit = word & 1, high_bit = word >> 1 & 1;
    return vector_pick(
        a, b, width == 4 ? first + high_bit + low_bit * WORDS : first + low_bit + high_bit * WORDS);
}

INLINE void transpose_squares(vector v[4])
{
    if (SIDE == 2) {
        vector lower = zip_in_pieces(v[0], v[1], false, 8);
        v[1] = zip_in_pieces(v[0], v[1], true, 8);
        v[0] = lower;
        return;
    }
    vector pairs[4] = {zip_in_pieces(v[0], v[1], false, 4), zip_in_pieces(v[0], v[1], true, 4),
                       zip_in_pieces(v[2], v[3], false, 4), zip_in_pieces(v[2], v[3], true, 4)};
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        v[i] = zip_in_pieces(pairs[i / 2], pairs[i / 2 + 2], i % 2, 8);
}

/* Where the square that should start at a position does: the last overlaps the one before. */
INLINE int64_t square_start(int64_t position, int64_t length)
{
    return smaller(position, larger(0, length - SIDE));
}

static void rows_to_lanes(char *tile, int64_t pitch, const char *rows, int64_t length, int64_t sequences,
                          lookahead *shared)
{
    lookahead ahead = *shared;
    for (; sequences > 0; sequences--, tile += pitch, rows += length * VECTOR_BYTES) {
        for (int64_t position = 0; position < length; position += SIDE) {
            look_ahead(&ahead);
            int64_t start = square_start(position, length);
            vector v[4];
#pragma GCC unroll 4
            for (int64_t i = 0; i < SIDE; i++) {
                piece pieces[PIECES];
#pragma GCC unroll 4
                for (int64_t k = 0; k < PIECES; k++)
                    pieces[k] =
                        piece_load(rows + ((k * SIDE + i) * length + start) * REAL_BYTES, PIECE_BYTES);
                v[i] = vector_join(pieces);
            }
            transpose_squares(v);
#pragma GCC unroll 4
            for (int i = 0; i < SIDE; i++)
                vector_store(tile + (start + i) * VECTOR_BYTES, v[i]);
        }
    }
    *shared = ahead;
}

static void lanes_to_rows(char *rows, const char *tile, int64_t pitch, int64_t length, int64_t sequences,
                          lookahead *shared)
{
    lookahead ahead = *shared;
    for (; sequences > 0; sequences--, tile += pitch, rows += length * VECTOR_BYTES) {
        for (int64_t position = 0; position < length; position += SIDE) {
            look_ahead(&ahead);
            int64_t start = square_start(position, length);
            vector v[4];
#pragma GCC unroll 4
            for (int i = 0; i < SIDE; i++)
                v[i] = vector_load(tile + (start + i) * VECTOR_BYTES);
            transpose_squares(v);
#pragma GCC unroll 16
            for (int row = 0; row < LANES; row++) {
                piece part = vector_piece(v[row % SIDE], row / SIDE);
                memcpy(rows + (row * length + start) * REAL_BYTES, &part, PIECE_BYTES);
            }
        }
    }
    *shared = ahead;
}
