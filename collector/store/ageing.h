/*
 * The time by which stored things grow old. It is the wall clock, but a leap forward counts only
 * once it has stood for RETENTION_LEAP_WAIT, so that a clock that is wrong for a while empties no
 * store.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct ageing {
    atomic_llong offset; /* from the monotonic clock; any thread may read it */
    int64_t leap;        /* by which the wall clock was ahead at the last look, or 0 */
    int64_t counts_at;   /* when that counts, by the monotonic clock */
};

/* Looks at the clocks. A leap is what is over `least`. Gives whether there is a new one. */
bool ageing_follow(struct ageing *ageing, int64_t wall, int64_t monotonic, int64_t least);

static inline int64_t ageing_now(const struct ageing *ageing, int64_t monotonic)
{
    return monotonic + ageing->offset;
}
