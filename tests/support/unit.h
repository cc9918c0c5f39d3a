/* What every unit test needs: cmocka, and random numbers that are the same on every run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t z = *seed += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return limit ? next_random(seed) % limit : 0;
}

/* Small numbers are as likely as large ones. */
static inline uint64_t random_magnitude(uint64_t *seed)
{
    uint64_t shift = random_below(seed, 64);
    return next_random(seed) >> shift;
}
