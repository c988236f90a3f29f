/* logcumsumexp and its gradient.
 *
 * The prefix is carried as a reference m and the sum s of exp(x - m). The reference trails the running
 * maximum, and moves only when that is more than LARGEST_LAG ahead. Between moves an element costs one exp
 * and a plain prefix sum, and each move shrinks the errors of earlier ones to nothing.
 *
 * x_grad[i] is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * g[j] / s[j] over j >= i: the
 * same kind of scan, run backward with -m for its reference. */
#include "backends/cpu/kernels/scan.h"

#define LARGEST_LAG ((real)8)

INLINE reals get_x(const sequence *s, step at)
{
    return get(s, 0, at, -INFINITY);
}

/* +inf is always beyond it, because exp(inf - inf) needs care. */
INLINE reals limit_for(reals reference)
{
    return minimum(reference + LARGEST_LAG, splat(REAL_MAX));
}

/* Sets exp(x - m) from this step up to the first at which the reference has to move. Returns that, or the
 * end. */
INLINE int64_t exponentiate_run(const sequence *s, int64_t index, reals reference, reals *terms)
{
    reals limit = limit_for(reference);
    for (; index + BATCH_STEPS <= s->whole_steps; index += BATCH_STEPS) {
        reals x[BATCH_STEPS];
        condition beyond = {0};
#pragma GCC unroll 4
        for (int slot = 0; slot < BATCH_STEPS; slot++) {
            x[slot] = take(s, 0, (step){index + slot, true, true, slot}, -INFINITY);
            beyond |= x[slot] > limit;
        }
        if (any(beyond))
            break;
#pragma GCC unroll 4
        for (int slot = 0; slot < BATCH_STEPS; slot++)
            terms[index + slot] = exponential(x[slot] - reference);
    }
    for (; index < s->steps; index++) {
        reals x = take(s, 0, lone_step(s, index), -INFINITY);
        if (any(x > limit))
            break;
        terms[index] = exponential(x - reference);
    }
    return index;
}

/* Takes in a vector at which the reference moves. Sets exp(x - m), and returns what its outputs stand for.
 */
static summary move_reference(bool lengthwise, bool exclusive, carry *c, reals x, reals *terms)
{
    summary before = carried(*c);
    reals top = choose(x > limit_for(c->reference), x, c->reference);
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        top = lengthwise ? maximum(top, slide(top, c->reference, 1 << level, false)) : top;
    *terms = exponential(only_if(x != top, x - top));
    reals sums = scan_rebasing(lengthwise, c, *terms, top, exclusive, false);
    return (summary){exclusive ? preceding(lengthwise, top, before.reference, false) : top, sums};
}

/* An empty prefix can take any reference, and the first element is one that is likely to last. */
INLINE carry carry_into(const sequence *s)
{
    if (s->tile->segment == 0)
        return carry_of(
            maximum(final_lane(s->lengthwise, load_elements(s->in[0].data), true), splat(LEAST_REFERENCE)),
            splat(0));
    summary before = get_summary(s, s->tile->segment - 1, SUMMARIZE);
    return carry_of(before.reference, before.sum);
}

INLINE void logcumsumexp_sequence(const sequence *s, bool exclusive)
{
    reals *sums = spare(s, 0);
    carry c = carry_into(s);
    for (int64_t first = 0, end; first < s->steps; first = end + 1) {
        end = exponentiate_run(s, first, c.reference, sums);
        plain_scan scan = begin_plain_scan(s, c, false);
        FOR_STEPS(s, first, end, sums[at.index] = scan_plainly(&scan, at, sums[at.index]));
        end_plain_scan(scan, &c);
        FOR_STEPS(s, first, end, sums[at.index] = plus_logarithm(c.reference, sums[at.index]));
        if (end < s->steps) {
            carry moved = c;
            summary prefix =
                move_reference(s->lengthwise, exclusive, &moved, get_x(s, lone_step(s, end)), &sums[end]);
            sums[end] = plus_logarithm(prefix.reference, prefix.sum);
            c = moved;
        }
    }
    PUT_EACH_STEP(s, sums[at.index]);
}

static void logcumsumexp(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, logcumsumexp_sequence, tile->exclusive);
}

/* What the forward scan leaves for the backward one. */
typedef struct trail {
    reals *terms, *shares; /* exp(x - m) and g / s, for each step */
    reals *references;     /* -m at each move */
    reals *earlier;        /* -m before it */
    int64_t *steps, moves;
} trail;

/* An output with nothing but -inf in it has no share to give. */
INLINE reals share_of(const sequence *s, step at, reals sum)
{
    return only_if(sum != 0, take(s, 1, at, 0) / sum);
}

/* Returns the last reference. */
INLINE reals lay_trail(const sequence *s, trail *t, bool exclusive)
{
    carry c = carry_into(s);
    for (int64_t first = 0, end; first < s->steps; first = end + 1) {
        end = exponentiate_run(s, first, c.reference, t->terms);
        plain_scan scan = begin_plain_scan(s, c, false);
        FOR_STEPS(s, first, end,
                  t->shares[at.index] = share_of(s, at, scan_plainly(&scan, at, t->terms[at.index])));
        end_plain_scan(scan, &c);
        if (end < s->steps) {
            carry moved = c;
            summary prefix = move_reference(s->lengthwise, exclusive, &moved, get_x(s, lone_step(s, end)),
                                            &t->terms[end]);
            t->shares[end] = share_of(s, lone_step(s, end), prefix.sum);
            t->references[t->moves] = -prefix.reference;
            t->earlier[t->moves] = -c.reference;
            t->steps[t->moves++] = end;
            c = moved;
        }
    }
    return c.reference;
}

/* Turns a share into r. */
INLINE void step_back(plain_scan *scan, step at, reals *share)
{
    *share = scan_plainly(scan, at, *share);
}

/* A summary needs only the run's total. */
INLINE void run_back(const sequence *s, tile_pass pass, const trail *t, carry *c, int64_t first,
                     int64_t end)
{
    if (pass == SUMMARIZE_BACK) {
        running_sum sum = {0};
        FOR_STEPS(s, first, end, add_term(&sum, at, t->shares[at.index]));
        c->sum.recent += total_of(s, sum);
        settle(&c->sum);
        return;
    }
    plain_scan scan = begin_plain_scan(s, *c, true);
    FOR_STEPS(s, first, end, step_back(&scan, at, &t->shares[end - 1 - (at.index - first)]));
    end_plain_scan(scan, c);
}

static reals move_back(bool lengthwise, bool exclusive, carry *c, reals shares, reals references,
                       reals earlier)
{
    reals r = scan_rebasing(lengthwise, c, shares, references, exclusive, true);
    rebase_carry(c, earlier);
    return r;
}

INLINE void logcumsumexp_grad_sequence(const sequence *s, tile_pass pass, bool exclusive)
{
    trail t = {spare(s, 0), spare(s, 1), spare(s, 2), spare(s, 3), (int64_t *)spare(s, 4), 0};
    carry c = carry_of(-lay_trail(s, &t, exclusive), splat(0));
    int64_t segments_after = s->tile->segments - 1 - s->tile->segment;
    if (pass == FINISH && segments_after > 0) {
        summary after = get_summary(s, segments_after - 1, SUMMARIZE_BACK);
        c.sum.settled = rebase(after.sum, after.reference, c.reference);
    }
    for (int64_t end = s->steps, first;; end = first - 1) {
        first = t.moves > 0 ? t.steps[t.moves - 1] + 1 : 0;
        run_back(s, pass, &t, &c, first, end);
        if (t.moves-- == 0)
            break;
        carry moved = c;
        t.shares[first - 1] = move_back(s->lengthwise, exclusive, &moved, t.shares[first - 1],
                                        t.references[t.moves], t.earlier[t.moves]);
        c = moved;
    }
    if (pass == SUMMARIZE_BACK)
        put_summary(s, segments_after, SUMMARIZE_BACK, carried(c));
    else
        PUT_EACH_STEP(s, only_if(get_x(s, at) != -INFINITY, t.terms[at.index] * t.shares[at.index]));
}

static void logcumsumexp_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, logcumsumexp_grad_sequence, pass, tile->exclusive);
}
