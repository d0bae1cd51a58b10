/* A thread that reads the journal of all collectors, this one included, into the store's tables. */
#pragma once

#include "collector/engine/replay.h"
#include "collector/engine/worker.h"
#include "collector/outlet.h"

/* All zeros but the first five and the endpoint's address is ready to start. */
struct follower {
    struct store *store;
    struct outlet *outlet;
    int64_t period;
    int64_t delay; /* a message waits so long, for the engine to show the samples before it */
    int64_t age;   /* of the oldest message that is read */
    struct endpoint endpoint;

    struct worker worker;
    struct db *db;
    int64_t reached; /* the stamp up to which all is read */
    message_names names;
    struct message message;
};

int follower_start(struct follower *follower, struct error *err);
void follower_stop(struct follower *follower);
