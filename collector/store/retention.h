/* Keeps the store within its age and its size, by dropping its oldest segment. */
#pragma once

#include "base/config.h"
#include "collector/store/store.h"

struct retention {
    int64_t age;
    int64_t size; /* as configured; INT64_MAX if it is not */
    int64_t jobs_age;

    int64_t share; /* what the disk allows */
    int64_t peak;  /* the largest that the store has been */
    int64_t jobs_before;
};

/* Takes the settings of a configuration that has been checked. */
void retention_configure(struct retention *retention, const struct config *config);

/*
 * What a store of `size` bytes may grow to, where `available` more are free: most of the two
 * together. When other files take the room, it keeps the size that it had, and is not emptied.
 */
int64_t retention_limit(struct retention *retention, int64_t size, int64_t available);

/* Looks at the disk, sets store->full and the size of segments, and gives the limit. */
int64_t retention_survey(struct retention *retention, struct store *store);

/*
 * Does a small step, in the writer's transaction. Gives false if there is nothing to do. `now` is
 * the wall clock that the store's ageing last saw.
 */
bool retention_work(struct retention *retention, struct store *store, int64_t now);
