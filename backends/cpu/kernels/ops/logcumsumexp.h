/* logcumsumexp and its gradient.
 *
 * The prefix is carried as a reference m and the sum s of exp(x - m). The reference trails the running
 * maximum, and moves only when that is more than LARGEST_LAG ahead. Between moves an element costs one exp
 * and a plain prefix sum, and each move shrinks the errors of earlier ones to nothing.
 *
 * x_grad[i] is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * g[j] / s[j] over j >= i: the
 * same kind of scan, run backward with -m for its reference. */
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/scan.h"

#define LARGEST_LAG ((real)8)

INLINE reals get_x(const band *b, step at)
{
    return get(b, 0, at, -INFINITY);
}

/* +inf is always beyond it, because exp(inf - inf) needs care. */
INLINE reals limit_for(reals reference)
{
    return minimum(reference + LARGEST_LAG, splat(REAL_MAX));
}

INLINE condition is_beyond(const band *b, step at, const carry *carries)
{
    return get_x(b, at) > limit_for(carries[at.sequence].reference);
}

/* The first step from this one on at which a reference has to move, or the end. */
INLINE int64_t find_move(const band *b, int64_t index, const carry *carries)
{
    condition beyond = {0};
    if (b->tile->segments > 1) {
        /* The summary has the largest element up to the segment's end. */
        FOR_EACH_SEQUENCE(b, i)
            beyond |=
                get_summary(b, i, b->tile->segment, SUMMARIZE).reference > limit_for(carries[i].reference);
        if (!any(beyond))
            return b->steps;
    }
    for (; index + BATCH_STEPS <= b->whole_steps; index += BATCH_STEPS) {
        beyond = (condition){0};
        FOR_BATCH(b, index, beyond |= is_beyond(b, at, carries));
        if (any(beyond))
            break;
    }
    for (; index < b->steps; index++) {
        beyond = (condition){0};
        FOR_STEP(b, index, beyond |= is_beyond(b, at, carries));
        if (any(beyond))
            break;
    }
    return index;
}

/* Sets exp(x - m) for a run of steps, and runs a statement with the prefix `sum` of each. Lengthwise the
 * scan's chain of operations is long enough for a loop of its own; crosswise, the terms would have left the
 * cache. */
#define SUM_RUN(b, carries, first, end, statement)                                                         \
    do {                                                                                                   \
        if ((b)->lengthwise)                                                                               \
            FOR_STEPS(b, first, end, term_at(b, at, (carries)[0].reference, true));                        \
        SCAN_STEPS(b, carries, false, first, end, {                                                        \
            reals term = (b)->lengthwise ? *spare_at(b, TERMS, at)                                         \
                                         : term_at(b, at, (carries)[at.sequence].reference, true);         \
            reals sum = scan_plainly(&scan, carries, at, term);                                            \
            statement;                                                                                     \
        });                                                                                                \
    } while (0)

/* exp(x - m), where both may be +inf. */
INLINE reals term_below(reals x, reals top)
{
    return exponential(only_if(x != top, x - top));
}

/* Takes in a vector at which a reference moves. Sets each element's, and returns what its outputs stand
 * for. */
static summary move_reference(bool lengthwise, bool exclusive, carry *c, reals x, reals *tops)
{
    reals before = c->reference, top = choose(x > limit_for(before), x, before);
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        top = lengthwise ? maximum(top, slide(top, before, 1 << level, false)) : top;
    *tops = top;
    reals sums = scan_rebasing(lengthwise, c, term_below(x, top), top, exclusive, false);
    return (summary){exclusive ? preceding(lengthwise, top, before, false) : top, sums};
}

/* Leaves the references in place of the terms. The carry is copied, so that it can stay in registers. */
INLINE summary move_at(const band *b, step at, carry *carries)
{
    carry moved = carries[at.sequence];
    summary prefix =
        move_reference(b->lengthwise, b->tile->exclusive, &moved, get_x(b, at), spare_at(b, TERMS, at));
    carries[at.sequence] = moved;
    return prefix;
}

/* An empty prefix can take any reference, and the first element is one that is likely to last. */
INLINE carry carry_into(const band *b, int64_t sequence)
{
    if (b->tile->segment == 0) {
        reals x = load_elements(address_at(&b->in[0], lone_step(b, 0, sequence)));
        return carry_of(maximum(final_lane(b->lengthwise, x, true), splat(LEAST_REFERENCE)), splat(0));
    }
    summary before = get_summary(b, sequence, b->tile->segment - 1, SUMMARIZE);
    return carry_of(before.reference, before.sum);
}

INLINE reals logarithm_of_prefix(summary prefix)
{
    return plus_logarithm(prefix.reference, prefix.sum);
}

/* The terms turn into their sums, and those into results. */
INLINE void logcumsumexp_band(const band *b)
{
    carry carries[WIDEST_BAND];
    FOR_EACH_SEQUENCE(b, i)
        carries[i] = carry_into(b, i);
    for (int64_t first = 0, end; first < b->steps; first = end + 1) {
        end = find_move(b, first, carries);
        SUM_RUN(b, carries, first, end, *spare_at(b, TERMS, at) = sum);
        FOR_STEPS(b, first, end,
                  *spare_at(b, TERMS, at) =
                      plus_logarithm(carries[at.sequence].reference, *spare_at(b, TERMS, at)));
        if (end < b->steps)
            FOR_STEP(b, end, *spare_at(b, TERMS, at) = logarithm_of_prefix(move_at(b, at, carries)));
    }
    PUT_EACH_STEP(b, splat(0), get_spare(b, TERMS, at));
}

static void logcumsumexp(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_BAND(tile, logcumsumexp_band(b));
}

/* The spare band that has g / s, and then r. */
enum { SHARES = TERMS + 1 };

/* What the forward scan leaves for the backward one, beside the terms and the shares. */
typedef struct trail {
    int32_t *steps, moves; /* at which references moved */
    summary last[WIDEST_BAND];
} trail;

/* An output with nothing but -inf in it divides by 0, but that reaches only gradients which are 0 anyway.
 */
INLINE void set_share(const band *b, step at, reals sum)
{
    *spare_at(b, SHARES, at) = take(b, 1, at, 0) / sum;
}

INLINE void lay_trail(const band *b, trail *t)
{
    carry carries[WIDEST_BAND];
    FOR_EACH_SEQUENCE(b, i)
        carries[i] = carry_into(b, i);
    t->steps = (int32_t *)spare_at(b, SHARES + 1, (step){0});
    t->moves = 0;
    for (int64_t first = 0, end; first < b->steps; first = end + 1) {
        end = find_move(b, first, carries);
        SUM_RUN(b, carries, first, end, set_share(b, at, sum));
        if (end < b->steps) {
            FOR_STEP(b, end, set_share(b, at, move_at(b, at, carries).sum));
            t->steps[t->moves++] = (int32_t)end;
        }
    }
    FOR_EACH_SEQUENCE(b, i)
        t->last[i] = carried(carries[i]);
}

/* Turns a share into r, at the step as far from the end of the run as `at` is from its start. */
INLINE void step_back(const band *b, plain_scan *scan, carry *carries, step at, int64_t first, int64_t end)
{
    reals *share = spare_at(b, SHARES, lone_step(b, end - 1 - (at.index - first), at.sequence));
    *share = scan_plainly(scan, carries, at, *share);
}

INLINE void run_back(const band *b, carry *carries, int64_t first, int64_t end, bool only_total)
{
    if (!only_total) {
        SCAN_STEPS(b, carries, true, first, end, step_back(b, &scan, carries, at, first, end));
        return;
    }
    reals totals[WIDEST_BAND];
    SUM_STEPS(b, first, end, totals[i], *spare_at(b, SHARES, at));
    FOR_EACH_SEQUENCE(b, i) {
        carries[i].sum.recent += totals[i];
        settle(&carries[i].sum);
    }
}

/* Undoes a move from the reference `before` to the `tops`, and returns r. */
static reals move_back(bool lengthwise, bool exclusive, carry *c, reals shares, reals tops, reals before)
{
    reals references = exclusive ? preceding(lengthwise, tops, before, false) : tops;
    reals r = scan_rebasing(lengthwise, c, shares, -references, exclusive, true);
    rebase_carry(c, -before);
    return r;
}

INLINE void undo_move(const band *b, const trail *t, int move, step at, carry *carries, bool only_total)
{
    reals *term = spare_at(b, TERMS, at), *share = spare_at(b, SHARES, at);
    reals before =
        move == 0 ? carry_into(b, at.sequence).reference
                  : final_lane(b->lengthwise,
                               *spare_at(b, TERMS, lone_step(b, t->steps[move - 1], at.sequence)), false);
    carry moved = carries[at.sequence];
    reals r = move_back(b->lengthwise, b->tile->exclusive, &moved, *share, *term, before);
    carries[at.sequence] = moved;
    if (!only_total) {
        *share = r;
        *term = term_below(get_x(b, at), *term);
    }
}

/* Takes the carries from the end to the start. Unless that is all it is for, it turns the shares into r,
 * and gives the moves their terms. */
INLINE void follow_trail(const band *b, const trail *t, carry *carries, bool only_total)
{
    int64_t end = b->steps;
    for (int move = t->moves - 1;; end = t->steps[move--]) {
        int64_t first = move < 0 ? 0 : t->steps[move] + 1;
        run_back(b, carries, first, end, only_total);
        if (move < 0)
            return;
        FOR_STEP(b, first - 1, undo_move(b, t, move, at, carries, only_total));
    }
}

/* r, as so many later segments leave it. */
INLINE carry carry_back_into(const band *b, const trail *t, int64_t sequence, int64_t segments)
{
    reals reference = -t->last[sequence].reference;
    if (segments == 0)
        return carry_of(reference, splat(0));
    summary after = summary_from_end(b, sequence, segments, merge_exponentials);
    return carry_of(reference, rebase(after.sum, after.reference, reference));
}

INLINE void logcumsumexp_grad_band(const band *b, tile_pass pass)
{
    int64_t segments_after = b->tile->segments - 1 - b->tile->segment;
    trail t;
    lay_trail(b, &t);
    carry carries[WIDEST_BAND];
    if (pass == SUMMARIZE_BACK || pass == FINISH_BACK) {
        FOR_EACH_SEQUENCE(b, i)
            carries[i] = carry_back_into(b, &t, i, 0);
        follow_trail(b, &t, carries, true);
        FOR_EACH_SEQUENCE(b, i)
            put_summary(b, i, segments_after, SUMMARIZE_BACK, carried(carries[i]));
    }
    if (pass == SUMMARIZE_BACK)
        return;
    FOR_EACH_SEQUENCE(b, i)
        carries[i] = carry_back_into(b, &t, i, segments_after);
    follow_trail(b, &t, carries, false);
    PUT_EACH_STEP(b, t.last[0].sum,
                  only_if(get_x(b, at) != -INFINITY, get_spare(b, TERMS, at) * get_spare(b, SHARES, at)));
}

static void logcumsumexp_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_BAND(tile, logcumsumexp_grad_band(b, pass));
}
