/* Pairs, which sum up a run, a tile or a whole slice without leaving the range of a float. */
#include "backends/gpu/kernels/common/tile.h"

/* The greatest of some keys, and the sum of their terms, each weighed by its key against that top. */
typedef struct pair {
    number top, sum;
} pair;

typedef struct weighing {
    uint32_t kind; /* XG_GPU_WEIGH_* */
    number p;
} weighing;

INLINE pair pair_of(number top, number sum)
{
    pair p = {top, sum};
    return p;
}

INLINE weighing weighing_of(uint32_t kind)
{
    weighing w = {kind, 0};
    return w;
}

#if IS_FLOAT
/* log2(a / b) for a and b of one sign, even where the quotient is out of range. */
INLINE number log2_of_ratio(number a, number b)
{
#if IS_DOUBLE
    const number far = 0x1p1000;
#else
    const number far = 0x1p120f;
#endif
    number ratio = a / b;
    return ratio > 1 / far && ratio < far ? log2(ratio) : log2(fabs(a)) - log2(fabs(b));
}

/* For a key up to top. Equal keys weigh 1, even infinite ones. */
INLINE number weight(weighing w, number key, number top)
{
    if (w.kind == XG_GPU_WEIGH_EQUALLY)
        return 1;
    if (w.kind == XG_GPU_WEIGH_EXPONENTIAL)
        return exp(key == top ? 0 : key - top);
    if (key == top)
        return 1;
    if (w.kind == XG_GPU_WEIGH_SQUARE)
        return (key / top) * (key / top);

    /* A division may be inexact enough to put the ratio on the wrong side of 1. */
    return w.kind == XG_GPU_WEIGH_POWER ? exp2(fmin(w.p * log2_of_ratio(key, top), (number)0)) : 0;
}

INLINE pair no_terms(weighing w)
{
    return pair_of(w.p > 0 ? 0 : -INFINITY, 0);
}

INLINE pair join(weighing w, pair a, pair b)
{
    number top = maximum(a.top, b.top);
    bool rises = a.top < b.top;
    number scaled = (rises ? a.sum : b.sum) * weight(w, rises ? a.top : b.top, top);
    return pair_of(top, scaled + (rises ? b.sum : a.sum));
}

INLINE number top_of(run r, LOCAL const number *keys, number top)
{
    FOR_EACH_STEP(i, r)
        top = maximum(top, keys[cell(i)]);
    return top;
}

/* Every term is 1 unless has_terms. */
INLINE pair summarise(weighing w, run r, LOCAL const number *keys, bool has_terms,
                      LOCAL const number *terms)
{
    pair p = pair_of(top_of(r, keys, no_terms(w).top), 0);
    FOR_EACH_STEP(i, r)
        p.sum += (has_terms ? terms[cell(i)] : 1) * weight(w, keys[cell(i)], p.top);
    return p;
}
#else
/* Integers have no keys. */
INLINE pair no_terms(weighing w)
{
    return pair_of(0, 0);
}

INLINE pair join(weighing w, pair a, pair b)
{
    return pair_of(0, a.sum + b.sum);
}

INLINE pair summarise(weighing w, run r, LOCAL const number *keys, bool has_terms,
                      LOCAL const number *terms)
{
    pair p = no_terms(w);
    FOR_EACH_STEP(i, r)
        p.sum += terms[cell(i)];
    return p;
}
#endif

/* Summaries in device memory are [slice][part] pairs. */
INLINE void save_summary(tile t, GLOBAL char *summaries, uint32_t slice, pair p)
{
    ((GLOBAL pair *)summaries)[(t.first_slice + slice) * t.arguments->parts + t.area.part] = p;
}
