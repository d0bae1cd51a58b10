/* What the ingest thread tells the HTTP thread about the collector's own state. */
#pragma once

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
    atomic_llong connections_refused;
    struct refusals refusals;
};
