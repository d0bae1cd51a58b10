/* A collector without its sockets and threads, on a wall clock that the test sets. */
#pragma once

#include "collector/ingest.h"
#include "collector/store/store.h"

#define RIG_RETENTION (2 * DAY)

extern int64_t rig_now;

struct rig {
    struct store *store;   /* NULL if it could not be opened */
    unsigned acknowledged; /* the number of the first frame that is not */
    int64_t damaged;       /* the blocks that queries have called so */
};

void rig_open(struct rig *rig, const char *folder);
void rig_close(struct rig *rig);

/* As a daemon that connects up to `attempts` times, and sends the frames before `end`. */
void rig_send(struct rig *rig, unsigned end, int attempts);

/* Seals, expires, erases and rolls up until there is no more to do, or that fails. */
void rig_keep_up(struct rig *rig);

/* The answer to a route, to be freed; or NULL if the request failed, and said why. */
char *rig_get(struct rig *rig, const char *target);

/* The ticks that queries show in every track. It insists that each value shown is right. */
unsigned rig_ticks(struct rig *rig);
