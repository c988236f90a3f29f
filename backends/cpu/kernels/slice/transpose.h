/* Transposes short rows into an outer tile, where each has a lane, and back. */
#include "backends/cpu/kernels/slice/tile.h"
#include "backends/cpu/simd/elements.h"
#include "backends/cpu/simd/squares.h"

/* Rows of up to MAX_PERMUTED elements are permuted across whole vectors, at a cost that grows with their
 * length. Longer rows are transposed in squares of SIDE by SIDE elements, one in each vec16 of a vector. */
enum { MAX_PERMUTED = 4, SIDE = VEC16_LANES, COMPUTE_WORDS = COMPUTE_BYTES / 4 };

/* Calls function(..., length) with `length` as a constant. Requires length <= MAX_PERMUTED. */
#define WITH_LENGTH(length, function, ...)                                                                 \
    ((length) == 3   ? function(__VA_ARGS__, 3)                                                            \
     : (length) == 2 ? function(__VA_ARGS__, 2)                                                            \
     : (length) == 4 ? function(__VA_ARGS__, 4)                                                            \
                     : function(__VA_ARGS__, 1))

/* The `count` vectors at `from` hold a row-major matrix of `rows` rows. Returns vector number `which` of
 * its transpose. */
INLINE compute_vec permuted(const compute_vec *from, unsigned count, unsigned rows, unsigned which)
{
    const vector own = vector_word_numbers(), element = own / COMPUTE_WORDS + which * LANES;
    const vector source =
        (element % rows * (count * LANES / rows) + element / rows) * COMPUTE_WORDS + own % COMPUTE_WORDS;
    vector picked = (vector)from[0], kept = source % WORDS;
#pragma GCC unroll 4
    for (unsigned k = 1; k < count; k++, kept = own) {
        const vector is_here = (vector)(source / WORDS == k);
        picked =
            vector_pick(picked, (vector)from[k], (is_here & (source % WORDS + WORDS)) | (~is_here & kept));
    }
    return (compute_vec)picked;
}

/* Takes each lane from v[0], v[1] or v[2], as that lane of `which` says. */
INLINE vector blend_three(const vector v[3], vector which)
{
    const vector own = vector_word_numbers();
    return vector_pick(vector_pick(v[0], v[1], own + ((vector)(which == 1) & WORDS)), v[2],
                       own + ((vector)(which == 2) & WORDS));
}

/* Gives each lane the lane of `value` whose number is in `lanes`, modulo LANES. */
INLINE vector reorder(vector value, vector lanes)
{
    return vector_pick(value, value, lanes % LANES * COMPUTE_WORDS + vector_word_numbers() % COMPUTE_WORDS);
}

/* Returns element `position` of each of the LANES rows in `rows`, which are `length` long. In rows of
 * three, those elements all lie in different lanes. So they can be blended and then reordered, which is
 * much cheaper than permuting across vectors. */
INLINE compute_vec position_of(const compute_vec *rows, unsigned length, unsigned position)
{
    if (length != 3)
        return permuted(rows, length, LANES, position);
    const vector lane = vector_word_numbers() / COMPUTE_WORDS,
                 v[3] = {(vector)rows[0], (vector)rows[1], (vector)rows[2]};
    return (compute_vec)reorder(blend_three(v, (position + 2 * lane) * LANES % 3), 3 * lane + position);
}

/* This is the inverse of position_of: it returns vector number `part` of the rows whose elements are in
 * `positions`. Multiplying by 11 divides by 3, modulo any number of lanes up to 32. */
INLINE compute_vec part_of_rows(const compute_vec *positions, unsigned length, unsigned part)
{
    if (length != 3)
        return permuted(positions, length, length, part);
    const vector lane = vector_word_numbers() / COMPUTE_WORDS;
    vector v[3];
#pragma GCC unroll 3
    for (unsigned i = 0; i < 3; i++)
        v[i] = reorder((vector)positions[i], (lane - i) * 11);
    return (compute_vec)blend_three(v, (part * LANES + lane) % 3);
}

INLINE void permute_to_lanes(compute_vec *lanes, const char *rows, int64_t strips, int length)
{
    for (const compute_vec *end = lanes + strips; lanes < end; lanes++) {
        compute_vec v[MAX_PERMUTED];
#pragma GCC unroll 4
        for (int i = 0; i < length; i++, rows += STORED_BYTES) {
            if (i * STORED_BYTES % LINE_BYTES == 0)
                prefetch(rows, BYTES_AHEAD);
            v[i] = load_elements(rows);
        }
#pragma GCC unroll 4
        for (int i = 0; i < length; i++)
            lanes[i * strips] = position_of(v, length, i);
    }
}

INLINE void permute_to_rows(char *rows, const compute_vec *lanes, int64_t strips, int length)
{
    for (const compute_vec *end = lanes + strips; lanes < end; lanes++) {
        compute_vec v[MAX_PERMUTED];
#pragma GCC unroll 4
        for (int i = 0; i < length; i++)
            v[i] = lanes[i * strips];
#pragma GCC unroll 4
        for (int i = 1; i < length; i += 2, rows += INT64_C(2) * STORED_BYTES)
            store_element_pair(rows, part_of_rows(v, length, i - 1), part_of_rows(v, length, i));
        if (length % 2) {
            store_elements(rows, part_of_rows(v, length, length - 1));
            rows += STORED_BYTES;
        }
    }
}

/* Transposes one strip. Here and in squares_to_rows, the last square overlaps the one before it. */
INLINE void squares_to_lanes(compute_vec *lanes, const compute_t *rows, int64_t length, int64_t strips)
{
    for (int64_t position = 0; position < length; position += SIDE) {
        int64_t start = min(position, length - SIDE);
        vector v[SIDE];
        load_transposed(v, (const char *)(rows + start), length * COMPUTE_BYTES, COMPUTE_BYTES);
#pragma GCC unroll 4
        for (int i = 0; i < SIDE; i++)
            lanes[(start + i) * strips] = (compute_vec)v[i];
    }
}

INLINE void squares_to_rows(compute_t *rows, const compute_vec *lanes, int64_t length, int64_t strips)
{
    for (int64_t position = 0; position < length; position += SIDE) {
        int64_t start = min(position, length - SIDE);
        vector v[SIDE];
#pragma GCC unroll 4
        for (int i = 0; i < SIDE; i++)
            v[i] = (vector)lanes[(start + i) * strips];
        store_transposed((char *)(rows + start), length * COMPUTE_BYTES, v, COMPUTE_BYTES);
    }
}

static void rows_to_lanes(char *lanes, const char *rows, int64_t length, int64_t strips)
{
    if (length <= MAX_PERMUTED) {
        WITH_LENGTH(length, permute_to_lanes, (compute_vec *)lanes, rows, strips);
        return;
    }
    for (int64_t left = strips; left > 0; left--, lanes += VECTOR_BYTES, rows += length * STORED_BYTES) {
        compute_vec widened[MAX_SHORT_ROW];
        for (int64_t i = 0; i < length; i++) {
            prefetch(rows + i * STORED_BYTES, BYTES_AHEAD);
            if (IS_HALF)
                widened[i] = load_elements(rows + i * STORED_BYTES);
        }
        squares_to_lanes((compute_vec *)lanes,
                         IS_HALF ? (const compute_t *)widened : (const compute_t *)rows, length, strips);
    }
}

static void lanes_to_rows(char *rows, const char *lanes, int64_t length, int64_t strips)
{
    if (length <= MAX_PERMUTED) {
        WITH_LENGTH(length, permute_to_rows, rows, (const compute_vec *)lanes, strips);
        return;
    }
    for (int64_t left = strips; left > 0; left--, lanes += VECTOR_BYTES, rows += length * STORED_BYTES) {
        compute_vec widened[MAX_SHORT_ROW];
        squares_to_rows(IS_HALF ? (compute_t *)widened : (compute_t *)rows, (const compute_vec *)lanes,
                        length, strips);
        for (int64_t i = 0; IS_HALF && i < length; i++)
            store_elements(rows + i * STORED_BYTES, widened[i]);
    }
}
