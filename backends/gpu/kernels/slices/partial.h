/* Partials, which sum up a part of a slice without leaving the range of a float. */

INLINE number lowest_number(void)
{
#if IS_DOUBLE
    return -DBL_MAX;
#elif IS_FLOAT
    return -FLT_MAX;
#else
    return 0;
#endif
}

/* Adding to this changes no number, so compilers leave out a sum's first addition. */
#define EMPTY_SUM (-(number)0)

/* The greatest of some keys, and the sum of their terms, each weighed by its key against that maximum. */
typedef struct partial {
    number max, sum;
} partial;

/* The total of any number of partials, within a few roundings. The sum is compensated, and is relative to a
 * reference that follows the maximum only in large steps: each step costs a rounding, but also shrinks the
 * earlier errors. */
typedef struct running {
    number max, reference;
    number sum, excess;
} running;

/* The family's factor that turns a sum relative to the key `from` into one relative to the key `to`. */
INLINE number weight(const place *at, number from, number to);

INLINE partial partial_of(number max, number sum)
{
    partial p = {max, sum};
    return p;
}

INLINE running no_total(number least_key)
{
    running r = {least_key, least_key, EMPTY_SUM, 0};
    return r;
}

/* Afterwards no key up to `max` weighs more than 4. */
INLINE void raise_reference(const place *at, running *r, number max)
{
    r->max = maximum(r->max, max);
    if (!is_less(r->reference, max))
        return;
    number factor = weight(at, r->reference, max);
    if (4 * factor < 1) {
        r->reference = max;
        r->sum *= factor;
        r->excess *= factor;
    }
}

INLINE void add_sum(running *r, number sum)
{
    r->sum = add_compensated(r->sum, sum, &r->excess);
}

INLINE void add_partial(const place *at, running *r, partial p)
{
    raise_reference(at, r, p.max);
    add_sum(r, p.sum * weight(at, p.max, r->reference));
}

/* Partials in scratch memory are an array of `count` for each slice. */
INLINE GLOBAL partial *partials_of(const place *at, int buffer, uint32_t column, uint64_t count)
{
    return (GLOBAL partial *)at->scratch[buffer] +
           (at->slice + (column < at->breadth ? column : 0)) * count;
}

INLINE void save_partial(const place *at, GLOBAL partial *target, uint32_t column, partial p)
{
    if (at->team.lane == 0 && column < at->breadth)
        *target = p;
}
