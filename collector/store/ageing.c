/* Follows the wall clock, and doubts its leaps. */
#include "collector/store/ageing.h"

#include "base/limits.h"

int64_t ageing_follow(struct ageing *ageing, int64_t wall, int64_t monotonic, int64_t least)
{
    int64_t leap = wall - ageing_now(ageing, monotonic);

    if (leap > least && ageing->counts_at == 0) {
        ageing->counts_at = monotonic + RETENTION_LEAP_WAIT;
        return leap;
    }
    if (leap <= least || monotonic >= ageing->counts_at) {
        ageing->offset = wall - monotonic;
        ageing->counts_at = 0;
    }
    return 0;
}
