/* Seeded random numbers (SplitMix64), which are the same on every machine. */
#ifndef CONFORMANCE_RANDOM_H
#define CONFORMANCE_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Picks an element of `array`. C leaves the order of evaluation open, so take at most one random number in
 * an expression: a replay must not depend on the compiler. */
#define RANDOM_PICK(random, array) ((array)[random_below(random, COUNT_OF(array))])

struct random {
    uint64_t state;
};

static inline uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Returns a separate sequence for each pair of `seed` and `name`. */
static inline struct random random_named(uint64_t seed, const char *name)
{
    struct random random = {seed};
    for (; *name; name++)
        random.state = random_bits(&random) ^ (unsigned char)*name;
    return random;
}

static inline int64_t random_below(struct random *random, int64_t limit)
{
    return (int64_t)(random_bits(random) % (uint64_t)limit);
}

/* Returns a uniform number in [0, 1). */
static inline double random_fraction(struct random *random)
{
    return (double)(int64_t)(random_bits(random) >> 11) * 0x1p-53;
}

static inline bool random_chance(struct random *random, double probability)
{
    return random_fraction(random) < probability;
}

/* Returns a roughly normal number with mean 0 and variance 1. */
static inline double random_normal(struct random *random)
{
    double total = random_fraction(random);
    total += random_fraction(random);
    total += random_fraction(random);
    return 2 * total - 3;
}

#endif
