/* Partials, which are the reduced state of part of a slice. Each element has a key and a term. A partial's
 * sum is relative to the maximum key, which keeps it within the range of a float.
 *
 * The including file defines the type `place`, which is only handed on to weight(). */

INLINE compute_t lowest_value(void)
{
#if IS_DOUBLE
    return -DBL_MAX;
#elif IS_FLOAT
    return -FLT_MAX;
#else
    return 0;
#endif
}

/* Adding -0 changes no value, whereas adding 0 changes -0. So compilers can leave out the first addition of
 * a sum that starts here. */
#define EMPTY_SUM (-(compute_t)0)

/* The maximum of some elements' keys, and the sum of their terms, each times weight(key, max). */
typedef struct partial {
    compute_t max, sum;
} partial;

/* The combination of any number of partials, to within a few roundings. The sum is compensated, and is
 * relative to `max`, which follows `exact_max` only in large steps. Each such step costs a rounding, but it
 * also shrinks the earlier errors. */
typedef struct running_total {
    compute_t exact_max, max;
    compute_t sum, compensation;
} running_total;

/* Returns the factor that turns a sum relative to the key `from` into one relative to the key `to`. The
 * family defines this. */
INLINE compute_t weight(const place *at, compute_t from, compute_t to);

INLINE partial partial_of(compute_t max, compute_t sum)
{
    partial p = {max, sum};
    return p;
}

INLINE running_total empty_total(compute_t min_key)
{
    running_total r = {min_key, min_key, EMPTY_SUM, 0};
    return r;
}

/* Raises r->max if need be, so that no key up to `max` has a weight above 4. */
INLINE void raise_max(const place *at, running_total *r, compute_t max)
{
    r->exact_max = maximum(r->exact_max, max);
    if (!is_less(r->max, max))
        return;
    compute_t factor = weight(at, r->max, max);
    if (4 * factor < 1) {
        r->max = max;
        r->sum *= factor;
        r->compensation *= factor;
    }
}

INLINE void add_sum(running_total *r, compute_t sum)
{
    r->sum = add_compensated(r->sum, sum, &r->compensation);
}

INLINE void add_partial(const place *at, running_total *r, partial p)
{
    raise_max(at, r, p.max);
    add_sum(r, p.sum * weight(at, p.max, r->max));
}
