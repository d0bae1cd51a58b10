/*
 * The connection to a collector: sends the spool, takes the answers, and on a failure connects to
 * the next in the list. An outage is logged and is no failure. Times are monotonic.
 */
#pragma once

#include "daemon/spool.h"
#include "wire/keys.h"

#include <poll.h>

/* The way to the collectors. */
struct route {
    char addresses[COLLECTOR_LIST_SIZE]; /* each ends with a NUL */
    size_t count;
    size_t first; /* the one that is tried first */
    bool tls;     /* for those that are no paths */
    struct key key;
};

struct uplink;

/* NULL when out of memory. */
struct uplink *uplink_new(const struct hello *hello, struct spool *spool);
void uplink_free(struct uplink *uplink);
DEFINE_AUTO(struct uplink *, uplink_free)

/* Without a connection to the route's first collector, it connects in the next step. */
void uplink_set_route(struct uplink *uplink, const struct route *route);

/* Does what it can without waiting. Gives when to call it again, unless `wait` comes first. */
int64_t uplink_step(struct uplink *uplink, struct pollfd *wait);

/* From here on it waits for ACKs, and makes only one more attempt to connect to each. */
void uplink_hurry(struct uplink *uplink);
bool uplink_gave_up(const struct uplink *uplink);

/* Whether frames wait so long that they belong on disk. */
bool uplink_is_late(const struct uplink *uplink, int64_t now);
