/* The kernel of the map primitive for floats. The including file defines COMPUTE_BYTES, and MAP as the
 * kernel's name. */
#include "backends/cpu/kernels/tail.h"
#include "backends/cpu/simd/elementary.h"

/* Returns exp(x) for any x. Near the ends of the range, a part of x is split off, which is exact. */
INLINE compute_vec any_exponential(compute_vec x)
{
    const double part = BY_TYPE(32, 64);
    condition far = absolute(x) > MAX_EXPONENT - 2;
    if (__builtin_expect(!any(far), true))
        return exponential(x);
    compute_vec rest = minimum(splat(MAX_EXPONENT), x - only_if(far, times_sign(splat(part), x)));
    return exponential(rest) * choose(far, choose(x > 0, splat(exp(part)), splat(exp(-part))), splat(1));
}

INLINE compute_vec any_logarithm(compute_vec x)
{
    logarithm l = logarithm_of(absolute(x));
    return nan_if(x < 0,
                  multiply_add(l.twos, splat(LN2_HIGH), multiply_add(l.twos, splat(LN2_LOW), l.rest)));
}

INLINE compute_vec sign(compute_vec x)
{
    return choose(is_nan(x), x, only_if(x != 0, times_sign(splat(1), x)));
}

/* Returns pow(x, 0.5), which unlike the square root is positive at -0 and at -infinity. */
INLINE compute_vec half_power(compute_vec x)
{
    return choose(x == -INFINITY, splat(INFINITY), absolute(square_root(x)));
}

INLINE compute_vec load_operand(const char *from)
{
    prefetch(from, BYTES_AHEAD);
    return load_vec(from);
}

/* Stores `expression` of the vector `a` and, if it names that, the vector B. */
#define EACH_VECTOR(expression)                                                                            \
    for (int64_t at = 0; at < m.count * COMPUTE_BYTES; at += VECTOR_BYTES) {                               \
        compute_vec a = load_operand(m.a + at);                                                            \
        store_to(m.out, at, (vector)(expression), VECTOR_BYTES);                                           \
    }
#define B load_operand(m.b + at)

/* The compiler vectorises the loops that give bools. */
#define EACH_ELEMENT(type, expression)                                                                     \
    for (int64_t i = 0; i < m.count; i++) {                                                                \
        compute_t a, b;                                                                                    \
        memcpy(&a, m.a + i * COMPUTE_BYTES, sizeof a);                                                     \
        memcpy(&b, m.b + i * COMPUTE_BYTES, sizeof b);                                                     \
        type result = (expression);                                                                        \
        memcpy(m.out.data + i * (int64_t)sizeof result, &result, sizeof result);                           \
    }

/* The powers that formulas and their gradients mostly take need no logarithm. */
static void map_power(xg_cpu_mapping m)
{
    compute_t exponent = NAN;
    if (m.b_is_constant)
        memcpy(&exponent, m.b, sizeof exponent);
    if (exponent == 1)
        EACH_VECTOR(a)
    else if (exponent == 2)
        EACH_VECTOR(a * a)
    else if (exponent == 3)
        EACH_VECTOR(a * a * a)
    else if (exponent == -1)
        EACH_VECTOR(1 / a)
    else if (exponent == 0.5)
        EACH_VECTOR(half_power(a))
    else if (exponent == -0.5)
        EACH_VECTOR(1 / half_power(a))
    else
        EACH_ELEMENT(compute_t, BY_TYPE(powf, pow)(a, b))
}

/* The count must fill whole vectors. One copy of this serves the tail too, since the instructions decide
 * which of two NaNs is passed on. */
static __attribute__((noinline)) void map_vectors(xg_cpu_mapping m)
{
    switch (m.function) {
    case XG_FUNCTION_ADD:
        EACH_VECTOR(a + B);
        break;
    case XG_FUNCTION_SUBTRACT:
        EACH_VECTOR(a - B);
        break;
    case XG_FUNCTION_MULTIPLY:
        EACH_VECTOR(a * B);
        break;
    case XG_FUNCTION_DIVIDE:
        EACH_VECTOR(a / B);
        break;
    case XG_FUNCTION_POW:
        map_power(m);
        break;
    case XG_FUNCTION_EXP:
        EACH_VECTOR(any_exponential(a));
        break;
    case XG_FUNCTION_LOG:
        EACH_VECTOR(any_logarithm(a));
        break;
    case XG_FUNCTION_ABS:
        EACH_VECTOR(absolute(a));
        break;
    case XG_FUNCTION_SIGN:
        EACH_VECTOR(sign(a));
        break;
    case XG_FUNCTION_LESS:
        EACH_ELEMENT(bool, a < b);
        break;
    default:
        EACH_ELEMENT(bool, a == b);
    }
}

xg_cpu_map_kernel MAP;

void MAP(const xg_cpu_mapping *mapping)
{
    xg_cpu_mapping m = *mapping;
    int64_t rest = m.count % LANES, whole = m.count -= rest;
    map_vectors(m);
    if (rest == 0)
        return;
    vector a = load_tail(m.a + whole * COMPUTE_BYTES, rest * COMPUTE_BYTES),
           b = load_tail(m.b + whole * COMPUTE_BYTES, rest * COMPUTE_BYTES), out = {0};
    map_vectors((xg_cpu_mapping){
        (const char *)&a, (const char *)&b, {(char *)&out, false}, LANES, m.function, m.b_is_constant});
    int width = m.function == XG_FUNCTION_LESS || m.function == XG_FUNCTION_EQUAL ? 1 : COMPUTE_BYTES;
    store_tail(m.out.data + whole * width, out, rest * width);
}
