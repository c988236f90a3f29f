/* logcumsumexp and its gradient.
 *
 * Each prefix is carried as a max m and the sum of exp(x - m). m trails the true running maximum, and moves
 * only when an element exceeds it by more than MAX_LAG. Between moves, an element costs one exp and a plain
 * prefix sum. Each move shrinks the rounding errors of the earlier moves to nothing.
 *
 * x_grad[i] is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * out_grad[j] / sum[j] over j >=
 * i. That is the same kind of scan, run backward with -m as its max. */
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/scan.h"
#include "backends/cpu/kernels/slice/slice_op.h"

#define MAX_LAG ((compute_t)8)

INLINE compute_vec load_x(const subtile *s, step at)
{
    return load(s, 0, at, -INFINITY);
}

/* Returns the largest element that does not move `max`. +inf always moves it, because only a move takes
 * care of exp(inf - inf). */
INLINE compute_vec limit_for(compute_vec max)
{
    return minimum(max + MAX_LAG, splat(COMPUTE_MAX));
}

INLINE condition is_beyond(const subtile *s, step at, const carry *carries)
{
    return load_x(s, at) > limit_for(carries[at.strip].max);
}

/* Returns the first step from `index` on at which some max has to move, or s->steps if there is none. */
INLINE int64_t find_move(const subtile *s, int64_t index, const carry *carries)
{
    condition beyond = {0};
    if (s->tile->segments > 1) {
        /* The combined partial has the largest element up to the segment's end, which may rule out any
         * move. */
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

/* Sets TERMS for the steps [first, end), in which no max moves, and runs `statement` with `sum` as the
 * prefix sum of each. In an inner tile the terms get a loop of their own, since the scan's chain of
 * operations is long already. In an outer tile they would leave the cache between two loops. */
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

/* Returns exp(x - max), which is 1 if both are +inf. */
INLINE compute_vec term_below(compute_vec x, compute_vec max)
{
    return exponential(only_if(x != max, x - max));
}

/* Adds to `c` a vector `x` at which a max moves. Sets `*maxima` to the max at each element, and returns the
 * prefix that each element's output stands for. */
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

/* Runs move_max on step `at`, and leaves its maxima in TERMS. It works on a copy of the carry, so that the
 * original can stay in registers. */
INLINE partial move_at(const subtile *s, step at, carry *carries)
{
    carry moved = carries[at.strip];
    partial prefix = move_max(s->inner, is_exclusive(s), &moved, load_x(s, at), scratch_at(s, TERMS, at));
    carries[at.strip] = moved;
    return prefix;
}

/* Returns the prefix that precedes the tile's segment in `strip`. An empty prefix may have any max, and
 * gets the first element because that is likely to last. */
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

/* TERMS holds the terms, then their prefix sums, and then the results. */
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

/* This scratch vector holds out_grad / sum, and later r. */
enum { QUOTIENTS = TERMS + 1 };

/* The forward scan leaves this for the backward one, beside TERMS and QUOTIENTS. */
typedef struct move_log {
    int32_t *steps, moves;    /* the steps at which a max moved, and their number */
    partial last[MAX_STRIPS]; /* each strip's prefix at the end of the segment */
} move_log;

/* A prefix that is all -inf has a `sum` of 0. The quotient then reaches only elements of -inf, whose
 * gradient is set to 0. */
INLINE void set_quotient(const subtile *s, step at, compute_vec sum)
{
    *scratch_at(s, QUOTIENTS, at) = load_and_prefetch(s, 1, at, 0) / sum;
}

/* Fills in `history`, QUOTIENTS and TERMS. At a step where a max moved, TERMS holds the maxima. */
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

/* Turns a quotient into r. The loops only count upward, so `at` is mirrored within [first, end). */
INLINE void step_back(const subtile *s, plain_scan *scan, carry *carries, step at, int64_t first,
                      int64_t end)
{
    compute_vec *quotient = scratch_at(s, QUOTIENTS, lone_step(s, end - 1 - (at.index - first), at.strip));
    *quotient = scan_plainly(scan, carries, at, *quotient);
}

/* Scans backward over the steps [first, end), in which no max moved. With `only_total`, it updates
 * `carries` and nothing else. */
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

/* Adds to the backward carry `c` the `quotients` of a step at which the max moved from `before` to
 * `maxima`. Returns r, and leaves `c` relative to -before. */
static compute_vec move_back(bool inner, bool exclusive, carry *c, compute_vec quotients,
                             compute_vec maxima, compute_vec before)
{
    compute_vec quotient_maxima = exclusive ? preceding(inner, maxima, before, false) : maxima;
    compute_vec r = scan_rebasing(inner, c, quotients, -quotient_maxima, exclusive, true);
    rebase_carry(c, -before);
    return r;
}

/* Scans backward over step `at`, which is number `move` of the moves in `history`. */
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

/* Takes `carries` from the segment's end to its start. Unless `only_total` is set, it also turns QUOTIENTS
 * into r, and replaces the maxima in TERMS by their terms. */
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

/* Returns the backward sum r carried in from the `segments` segments after this one, or 0 if there are
 * none. */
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
    STORE_GRADIENT(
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
         2, .skips[REDUCE] = 1 << 1, .has_second_partials = in_every_call, .reverse_flag = XG_SCAN_REVERSE);
