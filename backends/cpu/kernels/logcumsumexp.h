/* logcumsumexp and its gradient.
 *
 * The prefix is carried as a reference m and the sum s of exp(x - m). The reference trails the running
 * maximum, and moves only when that is more than LARGEST_LAG ahead. So most vectors cost one exp and a
 * plain prefix sum, and each move shrinks the errors of earlier ones to nothing.
 *
 * x_grad[i] is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * g[j] / s[j] over j >= i: the
 * same kind of scan, run backward with -m for its reference. */
#include "backends/cpu/kernels/exponentials.h"

#define LARGEST_LAG ((real)8)

typedef struct carry {
    reals reference;
    running_sum sum;
} carry;

/* For each element of a vector, a sum and its reference. */
typedef summary prefixes;

INLINE summary carried(carry c)
{
    return (summary){c.reference, c.sum.settled + c.sum.recent};
}

/* Takes in terms that are relative to the carry's reference, and returns their inclusive sums. */
INLINE reals scan_plainly(sequence s, carry *c, reals terms, int64_t i, bool backward)
{
#pragma GCC unroll 4
    for (int distance = 1; distance < span_of(s); distance *= 2)
        terms += slide(terms, splat(0), distance, backward);
    reals sums = c->sum.settled + (c->sum.recent + terms);
    add_term(&c->sum, final_lane(s, terms, backward), i);
    return sums;
}

/* The same for terms with references of their own, which rise from the carry's in the scan's direction. */
INLINE reals scan_rebasing(sequence s, carry *c, reals terms, reals references, int64_t i, bool backward)
{
    if (!s.lengthwise) {
        reals root =
            exponential(only_if(c->reference != references, c->reference - references) * (real)0.5);
        *c = (carry){references, {c->sum.settled * root * root, c->sum.recent * root * root}};
        return scan_plainly(s, c, terms, i, backward);
    }
#pragma GCC unroll 4
    for (int distance = 1; distance < LANES; distance *= 2)
        terms += rebase(slide(terms, splat(0), distance, backward),
                        slide(references, c->reference, distance, backward), references);
    reals sums = terms + rebase(carried(*c).sum, c->reference, references);
    *c = (carry){final_lane(s, references, backward), {.settled = final_lane(s, sums, backward)}};
    return sums;
}

/* Takes in a vector of x. Returns the prefixes that its outputs stand for, and sets exp(x - m). */
INLINE prefixes scan_forward(sequence s, carry *c, reals x, int64_t i, bool exclusive, reals *terms)
{
    summary before = carried(*c);
    prefixes result = {.reference = c->reference};
    condition too_far = ~(x - c->reference <= LARGEST_LAG);
    if (__builtin_expect(!any(too_far), true)) {
        *terms = exponential(x - c->reference);
        result.sum = scan_plainly(s, c, *terms, i, false);
    } else {
        reals top = choose(too_far, maximum(x, c->reference), c->reference);
#pragma GCC unroll 4
        for (int distance = 1; distance < span_of(s); distance *= 2)
            top = maximum(top, slide(top, c->reference, distance, false));
        *terms = exponential(only_if(x != top, x - top));
        result.sum = scan_rebasing(s, c, *terms, top, i, false);
        result.reference = exclusive ? preceding(s, top, before.reference, false) : top;
    }
    if (exclusive)
        result.sum = preceding(s, result.sum, before.sum, false);
    return result;
}

/* An empty prefix can take any reference, and the first element's is likely to last. */
INLINE carry carry_into(sequence s)
{
    if (s.tile->segment == 0)
        return (carry){.reference = maximum(final_lane(s, load(s.in[0]), true), splat(LEAST_REFERENCE))};
    summary before = *summary_at(s.tile, s.index, s.tile->segment - 1, SUMMARIZE);
    return (carry){before.reference, {.settled = before.sum}};
}

INLINE void logcumsumexp_sequence(sequence s, bool exclusive)
{
    carry c = carry_into(s);
    char *references = s.tile->spare[0], *sums = s.tile->spare[1];
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        reals terms;
        prefixes prefix = scan_forward(s, &c, get(s, s.in[0], i, -INFINITY), i, exclusive, &terms);
        store(references + i * VECTOR_BYTES, prefix.reference);
        store(sums + i * VECTOR_BYTES, prefix.sum);
    }
    /* Apart from the scan, so that the processor can overlap more steps of each. */
    for (int64_t i = 0; i < s.steps; i++)
        put(s, i, plus_logarithm(load(references + i * VECTOR_BYTES), load(sums + i * VECTOR_BYTES)));
}

static void logcumsumexp(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, logcumsumexp_sequence, tile->exclusive);
}

INLINE void logcumsumexp_grad_sequence(sequence s, tile_pass pass, bool exclusive)
{
    const xg_cpu_tile *tile = s.tile;
    char *references = tile->spare[0], *shares = tile->spare[1];
    carry c = carry_into(s);
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        reals terms, g = get(s, s.in[1], i, 0);
        prefixes prefix = scan_forward(s, &c, get(s, s.in[0], i, -INFINITY), i, exclusive, &terms);
        store(references + i * VECTOR_BYTES, -prefix.reference);
        store(shares + i * VECTOR_BYTES, only_if(prefix.sum != 0, g / prefix.sum));
        put(s, i, terms);
    }

    c = (carry){.reference = -c.reference};
    int64_t segments_after = tile->segments - 1 - tile->segment;
    if (pass == FINISH && segments_after > 0) {
        summary after = *summary_at(tile, s.index, segments_after - 1, SUMMARIZE_BACK);
        c.sum.settled = rebase(after.sum, after.reference, c.reference);
    }
    for (int64_t i = s.steps - 1; i >= 0; i--) {
        prefetch(s, 1, s.steps - 1 - i);
        reals after = carried(c).sum, own = load(references + i * VECTOR_BYTES);
        reals share = load(shares + i * VECTOR_BYTES);
        reals r = __builtin_expect(!any(own != c.reference), true)
                      ? scan_plainly(s, &c, share, i, true)
                      : scan_rebasing(s, &c, share, own, i, true);
        if (exclusive)
            r = preceding(s, r, after, true);
        put(s, i, only_if(get(s, s.in[0], i, 0) != -INFINITY, get(s, s.out, i, 0) * r));
    }
    if (pass == SUMMARIZE_BACK)
        *summary_at(tile, s.index, segments_after, SUMMARIZE_BACK) = carried(c);
}

static void logcumsumexp_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, logcumsumexp_grad_sequence, pass, tile->exclusive);
}
