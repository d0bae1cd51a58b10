/* Takes a message of the journal into a collector's tables of nodes, jobs, clocks and chunks. */
#pragma once

#include "collector/engine/journal.h"
#include "collector/store/store.h"

struct message {
    struct message_name name;
    struct buf entries;
};

/*
 * A store_work for a struct message. The same frames may be told of twice, and by two collectors,
 * and count once.
 */
int replay_message(struct store *store, const void *message, struct error *err);
