/* What the ingest thread tells the HTTP thread about the collector's own state. */
#pragma once

#include "base/thresholds.h"
#include "base/waiting.h"
#include "collector/outlet.h"
#include "collector/refusals.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct status {
    int64_t started;
    bool read_only;
    int64_t lag; /* by which samples come later than they would on the embedded store */
    atomic_int store_failure; /* the errno for which it takes no samples, or 0 */
    atomic_llong store_limit; /* the size at which it drops its oldest samples */
    atomic_llong frames;
    atomic_llong frames_dropped;
    atomic_llong series_dropped; /* over series_limit, once for each chunk */
    atomic_llong connections_refused;
    struct refusals refusals;
    struct outlet engine;
    struct outlet remote_write;
    pthread_mutex_t thresholds_lock;
    struct thresholds thresholds;
};

static inline void status_set_thresholds(struct status *status, struct thresholds thresholds)
{
    HOLD(&status->thresholds_lock);

    status->thresholds = thresholds;
}

static inline struct thresholds status_thresholds(const struct status *status)
{
    HOLD((pthread_mutex_t *)&status->thresholds_lock);

    return status->thresholds;
}
