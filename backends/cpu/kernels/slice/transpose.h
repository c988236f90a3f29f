/* Gives each short row a lane, and takes it back. */
#include "backends/cpu/kernels/slice/tile.h"
#include "backends/cpu/simd/elements.h"

/* Rows up to this long are permuted across whole vectors, at a cost that grows with their length. Longer
 * ones go by small squares, within each piece of a vector. */
enum { LONGEST_PERMUTED = 4, SIDE = PIECE_LANES, REAL_WORDS = REAL_BYTES / 4 };

/* Calls function(..., length) with a length to be permuted as a constant. */
#define WITH_LENGTH(length, function, ...)                                                                 \
    ((length) == 3   ? function(__VA_ARGS__, 3)                                                            \
     : (length) == 2 ? function(__VA_ARGS__, 2)                                                            \
     : (length) == 4 ? function(__VA_ARGS__, 4)                                                            \
                     : function(__VA_ARGS__, 1))

/* One vector of the transpose of `count` vectors, which hold a matrix of so many rows. */
INLINE reals permuted(const reals *from, unsigned count, unsigned rows, unsigned which)
{
    const vector own = vector_word_numbers(), element = own / REAL_WORDS + which * LANES;
    const vector source =
        (element % rows * (count * LANES / rows) + element / rows) * REAL_WORDS + own % REAL_WORDS;
    vector picked = (vector)from[0], kept = source % WORDS;
#pragma GCC unroll 4
    for (unsigned k = 1; k < count; k++, kept = own) {
        const vector is_here = (vector)(source / WORDS == k);
        picked =
            vector_pick(picked, (vector)from[k], (is_here & (source % WORDS + WORDS)) | (~is_here & kept));
    }
    return (reals)picked;
}

/* Each lane from the one of three vectors that `which` names. */
INLINE vector blend_three(const vector v[3], vector which)
{
    const vector own = vector_word_numbers();
    return vector_pick(vector_pick(v[0], v[1], own + ((vector)(which == 1) & WORDS)), v[2],
                       own + ((vector)(which == 2) & WORDS));
}

INLINE vector reorder(vector value, vector lanes)
{
    return vector_pick(value, value, lanes % LANES * REAL_WORDS + vector_word_numbers() % REAL_WORDS);
}

/* In rows of three, the elements at one position all lie in different lanes. So they can be blended, which
 * is much cheaper than to permute across vectors. */
INLINE reals position_of(const reals *rows, unsigned length, unsigned position)
{
    if (length != 3)
        return permuted(rows, length, LANES, position);
    const vector lane = vector_word_numbers() / REAL_WORDS,
                 v[3] = {(vector)rows[0], (vector)rows[1], (vector)rows[2]};
    return (reals)reorder(blend_three(v, (position + 2 * lane) * LANES % 3), 3 * lane + position);
}

/* The inverse. 11 undoes a factor of 3, modulo any count of lanes. */
INLINE reals part_of_rows(const reals *positions, unsigned length, unsigned part)
{
    if (length != 3)
        return permuted(positions, length, length, part);
    const vector lane = vector_word_numbers() / REAL_WORDS;
    vector v[3];
#pragma GCC unroll 3
    for (unsigned i = 0; i < 3; i++)
        v[i] = reorder((vector)positions[i], (lane - i) * 11);
    return (reals)blend_three(v, (part * LANES + lane) % 3);
}

INLINE void permute_to_lanes(reals *lanes, const char *rows, int64_t sequences, int length)
{
    for (const reals *end = lanes + sequences; lanes < end; lanes++) {
        reals v[LONGEST_PERMUTED];
#pragma GCC unroll 4
        for (int i = 0; i < length; i++, rows += STORED_BYTES) {
            if (i * STORED_BYTES % LINE_BYTES == 0)
                prefetch(rows, BYTES_AHEAD);
            v[i] = load_elements(rows);
        }
#pragma GCC unroll 4
        for (int i = 0; i < length; i++)
            lanes[i * sequences] = position_of(v, length, i);
    }
}

INLINE void permute_to_rows(char *rows, const reals *lanes, int64_t sequences, int length)
{
    for (const reals *end = lanes + sequences; lanes < end; lanes++) {
        reals v[LONGEST_PERMUTED];
#pragma GCC unroll 4
        for (int i = 0; i < length; i++)
            v[i] = lanes[i * sequences];
#pragma GCC unroll 4
        for (int i = 1; i < length; i += 2, rows += INT64_C(2) * STORED_BYTES)
            store_element_pair(rows, part_of_rows(v, length, i - 1), part_of_rows(v, length, i));
        if (length % 2) {
            store_elements(rows, part_of_rows(v, length, length - 1));
            rows += STORED_BYTES;
        }
    }
}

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

/* In both directions, the last square overlaps the one before. */
INLINE void squares_to_lanes(reals *lanes, const real *rows, int64_t length, int64_t sequences)
{
    for (int64_t position = 0; position < length; position += SIDE) {
        int64_t start = smaller(position, length - SIDE);
        vector v[4];
#pragma GCC unroll 4
        for (int64_t i = 0; i < SIDE; i++) {
            piece pieces[PIECES];
#pragma GCC unroll 4
            for (int64_t k = 0; k < PIECES; k++)
                pieces[k] = piece_load(rows + (k * SIDE + i) * length + start, PIECE_BYTES);
            v[i] = vector_join(pieces);
        }
        transpose_squares(v);
#pragma GCC unroll 4
        for (int i = 0; i < SIDE; i++)
            lanes[(start + i) * sequences] = (reals)v[i];
    }
}

INLINE void squares_to_rows(real *rows, const reals *lanes, int64_t length, int64_t sequences)
{
    for (int64_t position = 0; position < length; position += SIDE) {
        int64_t start = smaller(position, length - SIDE);
        vector v[4];
#pragma GCC unroll 4
        for (int i = 0; i < SIDE; i++)
            v[i] = (vector)lanes[(start + i) * sequences];
        transpose_squares(v);
#pragma GCC unroll 16
        for (int row = 0; row < LANES; row++) {
            piece part = vector_piece(v[row % SIDE], row / SIDE);
            memcpy(rows + row * length + start, &part, PIECE_BYTES);
        }
    }
}

static void rows_to_lanes(char *lanes, const char *rows, int64_t length, int64_t sequences)
{
    if (length <= LONGEST_PERMUTED) {
        WITH_LENGTH(length, permute_to_lanes, (reals *)lanes, rows, sequences);
        return;
    }
    for (int64_t left = sequences; left > 0; left--, lanes += VECTOR_BYTES, rows += length * STORED_BYTES) {
        reals widened[LONGEST_SHORT_ROW];
        for (int64_t i = 0; i < length; i++) {
            prefetch(rows + i * STORED_BYTES, BYTES_AHEAD);
            if (IS_HALF)
                widened[i] = load_elements(rows + i * STORED_BYTES);
        }
        squares_to_lanes((reals *)lanes, IS_HALF ? (const real *)widened : (const real *)rows, length,
                         sequences);
    }
}

static void lanes_to_rows(char *rows, const char *lanes, int64_t length, int64_t sequences)
{
    if (length <= LONGEST_PERMUTED) {
        WITH_LENGTH(length, permute_to_rows, rows, (const reals *)lanes, sequences);
        return;
    }
    for (int64_t left = sequences; left > 0; left--, lanes += VECTOR_BYTES, rows += length * STORED_BYTES) {
        reals widened[LONGEST_SHORT_ROW];
        squares_to_rows(IS_HALF ? (real *)widened : (real *)rows, (const reals *)lanes, length, sequences);
        for (int64_t i = 0; IS_HALF && i < length; i++)
            store_elements(rows + i * STORED_BYTES, widened[i]);
    }
}
