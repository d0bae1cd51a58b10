/*
 * The time by which stored things grow old. It is the wall clock, but a leap forward counts only
 * once it has stood for RETENTION_LEAP_WAIT, so that a clock that is wrong for a while empties no
 * store.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct ageing {
    atomic_llong offset; /* from the monotonic clock; any thread may read it */
    int64_t counts_at;   /* when the leap counts, by the monotonic clock; 0 without one */
};

/*
 * Looks at the clocks. A leap is what is over `least`. Gives the size of one that it has not seen
 * before, and otherwise 0.
 */
int64_t ageing_follow(struct ageing *ageing, int64_t wall, int64_t monotonic, int64_t least);

static inline int64_t ageing_now(const struct ageing *ageing, int64_t monotonic)
{
    return monotonic + ageing->offset;
}
