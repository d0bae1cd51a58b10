/* Follows the wall clock, and doubts its leaps. */
#include "collector/store/ageing.h"

#include "base/limits.h"

bool ageing_follow(struct ageing *ageing, int64_t wall, int64_t monotonic, int64_t least)
{
    int64_t ahead = wall - ageing_now(ageing, monotonic);
    bool is_new = ahead - ageing->leap > least;

    if (is_new)
        ageing->counts_at = monotonic + RETENTION_LEAP_WAIT;
    ageing->leap = ahead > least && monotonic < ageing->counts_at ? ahead : 0;
    if (ageing->leap == 0)
        ageing->offset = wall - monotonic;
    return is_new;
}
