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
#include "backends/cpu/kernels/slice/slice_op.h"

#define MAX_LAG ((compute_t)8)

INLINE compute_vec load_x(const subtile *s, step at)
{
    return load(s, 0, at, -INFINITY);
}

/* +inf is always beyond it, because exp(inf - inf) needs care. */
INLINE compute_vec limit_for(compute_vec max)
{
    return minimum(max + MAX_LAG, splat(COMPUTE_MAX));
}

INLINE condition is_beyond(const subtile *s, step at, const carry *carries)
{
    return load_x(s, at) > limit_for(carries[at.strip].max);
}

/* The first step from this one on at which a reference has to move, or the end. */
INLINE int64_t find_move(const subtile *s, int64_t index, const carry *carries)
{
    condition beyond = {0};
    if (s->tile->segments > 1) {
        /* The summary has the largest element up to the segment's end. */
        FOR_EACH_STRIP(s, i)
            beyond |= load_partial(s, i, s->tile->segment, REDUCE).max > limit_for(carries[i].max);
        if (!any(beyond))
            return s->steps;
    }
    for (; index + BATCH_STEPS <= s->whole_steps; index += BATCH_STEPS) {
        beyond = (condition){0};
        FOR_BATCH(s, index, beyond |= is_beyond(s, at, carries));
        if (any(beyond))
            break;
    }
    for (; index < s->steps; index++) {
        beyond = (condition){0};
        FOR_STEP(s, index, beyond |= is_beyond(s, at, carries));
        if (any(beyond))
            break;
    }
    return index;
}

/* Sets exp(x - m) for a run of steps, and runs a statement with the prefix `sum` of each. Lengthwise the
 * scan's chain of operations is long enough for a loop of its own; crosswise, the terms would have left the
 * cache. */
#define SUM_RUN(s, carries, first, end, statement)                                                         \
    do {                                                                                                   \
        if ((s)->inner)                                                                                    \
            FOR_STEPS(s, first, end, term_at(s, at, (carries)[0].max, true));                              \
        SCAN_STEPS(s, carries, false, first, end, {                                                        \
            compute_vec term =                                                                             \
                (s)->inner ? *scratch_at(s, TERMS, at) : term_at(s, at, (carries)[at.strip].max, true);    \
            compute_vec sum = scan_plainly(&scan, carries, at, term);                                      \
            statement;                                                                                     \
        });                                                                                                \
    } while (0)

/* exp(x - m), where both may be +inf. */
INLINE compute_vec term_below(compute_vec x, compute_vec max)
{
    return exponential(only_if(x != max, x - max));
}

/* Takes in a vector at which a reference moves. Sets each element's, and returns what its outputs stand
 * for. */
static partial move_max(bool inner, bool exclusive, carry *c, compute_vec x, compute_vec *maxima)
{
    compute_vec before = c->max, max = choose(x > limit_for(before), x, before);
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        max = inner ? maximum(max, slide(max, before, 1 << level, false)) : max;
    *maxima = max;
    compute_vec sums = scan_rebasing(inner, c, term_below(x, max), max, exclusive, false);
    return (partial){exclusive ? preceding(inner, max, before, false) : max, sums};
}

/* Leaves the references in place of the terms. The carry is copied, so that it can stay in registers. */
INLINE partial move_at(const subtile *s, step at, carry *carries)
{
    carry moved = carries[at.strip];
    partial prefix = move_max(s->inner, is_exclusive(s), &moved, load_x(s, at), scratch_at(s, TERMS, at));
    carries[at.strip] = moved;
    return prefix;
}

/* An empty prefix can take any reference, and the first element is one that is likely to last. */
INLINE carry carry_into(const subtile *s, int64_t strip)
{
    if (s->tile->segment == 0) {
        compute_vec x = load_elements(address_at(&s->in[0], lone_step(s, 0, strip)));
        return carry_of(maximum(final_lane(s->inner, x, true), splat(MIN_OF_MAX)), splat(0));
    }
    partial before = load_partial(s, strip, s->tile->segment - 1, REDUCE);
    return carry_of(before.max, before.sum);
}

INLINE compute_vec logarithm_of_prefix(partial prefix)
{
    return plus_logarithm(prefix.max, prefix.sum);
}

/* The terms turn into their sums, and those into results. */
INLINE void logcumsumexp_subtile(const subtile *s)
{
    carry carries[MAX_STRIPS];
    FOR_EACH_STRIP(s, i)
        carries[i] = carry_into(s, i);
    for (int64_t first = 0, end; first < s->steps; first = end + 1) {
        end = find_move(s, first, carries);
        SUM_RUN(s, carries, first, end, *scratch_at(s, TERMS, at) = sum);
        FOR_STEPS(s, first, end,
                  *scratch_at(s, TERMS, at) =
                      plus_logarithm(carries[at.strip].max, *scratch_at(s, TERMS, at)));
        if (end < s->steps)
            FOR_STEP(s, end, *scratch_at(s, TERMS, at) = logarithm_of_prefix(move_at(s, at, carries)));
    }
    STORE_EACH_STEP(s, splat(0), load_scratch(s, TERMS, at));
}

static void logcumsumexp(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == REDUCE)
        reduce_exponentials(tile);
    else
        FOR_EACH_SUBTILE(tile, logcumsumexp_subtile(s));
}

SLICE_OP(logcumsumexp, (ELEMENT_IN, ELEMENT_OUT), combine_exponentials, reduce_once, 1,
         .reverse_flag = XG_SCAN_REVERSE);

/* The spare band that has g / s, and then r. */
enum { QUOTIENTS = TERMS + 1 };

/* What the forward scan leaves for the backward one, beside the terms and the shares. */
typedef struct move_log {
    int32_t *steps, moves; /* at which references moved */
    partial last[MAX_STRIPS];
} move_log;

/* An output with nothing but -inf in it divides by 0, but that reaches only gradients which are 0 anyway.
 */
INLINE void set_quotient(const subtile *s, step at, compute_vec sum)
{
    *scratch_at(s, QUOTIENTS, at) = load_and_prefetch(s, 1, at, 0) / sum;
}

INLINE void scan_forward(const subtile *s, move_log *history)
{
    carry carries[MAX_STRIPS];
    FOR_EACH_STRIP(s, i)
        carries[i] = carry_into(s, i);
    history->steps = (int32_t *)scratch_at(s, QUOTIENTS + 1, (step){0});
    history->moves = 0;
    for (int64_t first = 0, end; first < s->steps; first = end + 1) {
        end = find_move(s, first, carries);
        SUM_RUN(s, carries, first, end, set_quotient(s, at, sum));
        if (end < s->steps) {
            FOR_STEP(s, end, set_quotient(s, at, move_at(s, at, carries).sum));
            history->steps[history->moves++] = (int32_t)end;
        }
    }
    FOR_EACH_STRIP(s, i)
        history->last[i] = carried(carries[i]);
}

/* Turns a share into r, at the step as far from the end of the run as `at` is from its start. */
INLINE void step_back(const subtile *s, plain_scan *scan, carry *carries, step at, int64_t first,
                      int64_t end)
{
    compute_vec *quotient = scratch_at(s, QUOTIENTS, lone_step(s, end - 1 - (at.index - first), at.strip));
    *quotient = scan_plainly(scan, carries, at, *quotient);
}

INLINE void run_back(const subtile *s, carry *carries, int64_t first, int64_t end, bool only_total)
{
    if (!only_total) {
        SCAN_STEPS(s, carries, true, first, end, step_back(s, &scan, carries, at, first, end));
        return;
    }
    compute_vec totals[MAX_STRIPS];
    SUM_STEPS(s, first, end, totals[i], *scratch_at(s, QUOTIENTS, at));
    FOR_EACH_STRIP(s, i) {
        carries[i].sum.recent += totals[i];
        settle(&carries[i].sum);
    }
}

/* Undoes a move from the reference `before` to the `tops`, and returns r. */
static compute_vec move_back(bool inner, bool exclusive, carry *c, compute_vec quotients,
                             compute_vec maxima, compute_vec before)
{
    compute_vec quotient_maxima = exclusive ? preceding(inner, maxima, before, false) : maxima;
    compute_vec r = scan_rebasing(inner, c, quotients, -quotient_maxima, exclusive, true);
    rebase_carry(c, -before);
    return r;
}

INLINE void undo_move(const subtile *s, const move_log *history, int move, step at, carry *carries,
                      bool only_total)
{
    compute_vec *term = scratch_at(s, TERMS, at), *quotient = scratch_at(s, QUOTIENTS, at);
    compute_vec before =
        move == 0
            ? carry_into(s, at.strip).max
            : final_lane(s->inner, *scratch_at(s, TERMS, lone_step(s, history->steps[move - 1], at.strip)),
                         false);
    carry moved = carries[at.strip];
    compute_vec r = move_back(s->inner, is_exclusive(s), &moved, *quotient, *term, before);
    carries[at.strip] = moved;
    if (!only_total) {
        *quotient = r;
        *term = term_below(load_x(s, at), *term);
    }
}

/* Takes the carries from the end to the start. Unless that is all it is for, it turns the shares into r,
 * and gives the moves their terms. */
INLINE void scan_backward(const subtile *s, const move_log *history, carry *carries, bool only_total)
{
    int64_t end = s->steps;
    for (int move = history->moves - 1;; end = history->steps[move--]) {
        int64_t first = move < 0 ? 0 : history->steps[move] + 1;
        run_back(s, carries, first, end, only_total);
        if (move < 0)
            return;
        FOR_STEP(s, first - 1, undo_move(s, history, move, at, carries, only_total));
    }
}

/* r, as so many later segments leave it. */
INLINE carry carry_back_into(const subtile *s, const move_log *history, int64_t strip, int64_t segments)
{
    compute_vec max = -history->last[strip].max;
    if (segments == 0)
        return carry_of(max, splat(0));
    partial after = partial_from_end(s, strip, segments, combine_exponentials);
    return carry_of(max, rebase(after.sum, after.max, max));
}

INLINE void logcumsumexp_grad_subtile(const subtile *s, tile_pass pass)
{
    int64_t segments_after = s->tile->segments - 1 - s->tile->segment;
    move_log history;
    scan_forward(s, &history);
    carry carries[MAX_STRIPS];
    if (pass == REDUCE_BACK || pass == APPLY_BACK) {
        FOR_EACH_STRIP(s, i)
            carries[i] = carry_back_into(s, &history, i, 0);
        scan_backward(s, &history, carries, true);
        FOR_EACH_STRIP(s, i)
            store_partial(s, i, segments_after, REDUCE_BACK, carried(carries[i]));
    }
    if (pass == REDUCE_BACK)
        return;
    FOR_EACH_STRIP(s, i)
        carries[i] = carry_back_into(s, &history, i, segments_after);
    scan_backward(s, &history, carries, false);
    STORE_EACH_STEP(
        s, history.last[0].sum,
        only_if(load_x(s, at) != -INFINITY, load_scratch(s, TERMS, at) * load_scratch(s, QUOTIENTS, at)));
}

static void logcumsumexp_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == REDUCE)
        reduce_exponentials(tile);
    else
        FOR_EACH_SUBTILE(tile, logcumsumexp_grad_subtile(s, pass));
}

static tile_pass reduce_both_ways(const xg_call *call)
{
    (void)call;
    return REDUCE_BACK;
}

/* The forward partials are those of x alone, so REDUCE skips out_grad. */
SLICE_OP(logcumsumexp_grad, (ELEMENT_IN, ELEMENT_IN, ELEMENT_OUT), combine_exponentials, reduce_both_ways,
         2, .skips[REDUCE] = 1 << 1, .reverse_flag = XG_SCAN_REVERSE);
