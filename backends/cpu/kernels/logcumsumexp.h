/* logcumsumexp and its gradient.
 *
 * The prefix is carried as a reference m and the sum s of exp(x - m). The reference trails the running
 * maximum, and moves only when that is more than LARGEST_LAG ahead. Between moves an element costs one exp
 * and a plain prefix sum, and each move shrinks the errors of earlier ones to nothing.
 *
 * x_grad[i] is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * g[j] / s[j] over j >= i: the
 * same kind of scan, run backward with -m for its reference. */
#include "backends/cpu/kernels/results.h"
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
            x[slot] = take(s, 0, batched_step(index, slot), -INFINITY);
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
        SCAN_STEPS(s, &c, false, first, end, sums[at.index] = scan_plainly(&scan, at, sums[at.index]));
        FOR_STEPS(s, first, end, sums[at.index] = plus_logarithm(c.reference, sums[at.index]));
        if (end < s->steps) {
            carry moved = c;
            summary prefix =
                move_reference(s->lengthwise, exclusive, &moved, get_x(s, lone_step(s, end)), &sums[end]);
            sums[end] = plus_logarithm(prefix.reference, prefix.sum);
            c = moved;
        }
    }
    PUT_EACH_STEP(s, splat(0), get_spare(sums, at));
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
    reals last; /* -m at the end */
} trail;

/* An output with nothing but -inf in it divides by 0, but that reaches only gradients which are 0 anyway.
 */
INLINE reals share_of(const sequence *s, step at, reals sum)
{
    return take(s, 1, at, 0) / sum;
}

/* Returns s at the end. */
INLINE reals lay_trail(const sequence *s, trail *t, bool exclusive)
{
    carry c = carry_into(s);
    for (int64_t first = 0, end; first < s->steps; first = end + 1) {
        end = exponentiate_run(s, first, c.reference, t->terms);
        SCAN_STEPS(s, &c, false, first, end,
                   t->shares[at.index] = share_of(s, at, scan_plainly(&scan, at, t->terms[at.index])));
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
    t->last = -c.reference;
    return carried(c).sum;
}

/* Turns a share into r. */
INLINE void step_back(plain_scan *scan, step at, reals *share)
{
    *share = scan_plainly(scan, at, *share);
}

INLINE void run_back(const sequence *s, const trail *t, carry *c, int64_t first, int64_t end,
                     bool only_total)
{
    if (only_total) {
        running_sum sum = {0};
        FOR_STEPS(s, first, end, add_term(&sum, at, t->shares[at.index]));
        c->sum.recent += total_of(s, sum);
        settle(&c->sum);
        return;
    }
    SCAN_STEPS(s, c, true, first, end, step_back(&scan, at, &t->shares[end - 1 - (at.index - first)]));
}

static reals move_back(bool lengthwise, bool exclusive, carry *c, reals shares, reals references,
                       reals earlier)
{
    reals r = scan_rebasing(lengthwise, c, shares, references, exclusive, true);
    rebase_carry(c, earlier);
    return r;
}

/* Returns the total, of which `later` is the part from later segments. Unless that is all it is for, it
 * turns the shares into r. */
INLINE summary follow_trail(const sequence *s, const trail *t, reals later, bool exclusive, bool only_total)
{
    carry c = carry_of(t->last, later);
    for (int64_t run = t->moves, end = s->steps;; end = t->steps[--run]) {
        int64_t first = run > 0 ? t->steps[run - 1] + 1 : 0;
        run_back(s, t, &c, first, end, only_total);
        if (run == 0)
            return carried(c);
        carry moved = c;
        reals r = move_back(s->lengthwise, exclusive, &moved, t->shares[first - 1], t->references[run - 1],
                            t->earlier[run - 1]);
        if (!only_total)
            t->shares[first - 1] = r;
        c = moved;
    }
}

INLINE void logcumsumexp_grad_sequence(const sequence *s, tile_pass pass, bool exclusive)
{
    trail t = {spare(s, 0), spare(s, 1), spare(s, 2), spare(s, 3), (int64_t *)spare(s, 4), 0, {0}};
    int64_t segments_after = s->tile->segments - 1 - s->tile->segment;
    reals sum = lay_trail(s, &t, exclusive);
    if (pass == SUMMARIZE_BACK || pass == FINISH_BACK)
        put_summary(s, segments_after, SUMMARIZE_BACK, follow_trail(s, &t, splat(0), exclusive, true));
    if (pass == SUMMARIZE_BACK)
        return;
    reals later = splat(0);
    if (segments_after > 0) {
        summary after = summary_from_end(s, segments_after, merge_exponentials);
        later = rebase(after.sum, after.reference, t.last);
    }
    follow_trail(s, &t, later, exclusive, false);
    PUT_EACH_STEP(s, sum,
                  only_if(get_x(s, at) != -INFINITY, get_spare(t.terms, at) * get_spare(t.shares, at)));
}

static void logcumsumexp_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, logcumsumexp_grad_sequence, pass, tile->exclusive);
}
