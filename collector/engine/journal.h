/*
 * The journal: messages that collectors leave for one another in the engine, as samples of 32 bits
 * each. A message is named by its collector and its stamp, which is when it was written.
 */
#pragma once

#include "collector/engine/export.h"
#include "collector/engine/writing.h"

struct message_name {
    int64_t stamp;
    int64_t collector;
    int64_t previous; /* the stamp of its collector's message before it, or 0 */
};

typedef ARRAY(struct message_name) message_names;

/* Adds a message to the request, and moves name->stamp, which is its writer's latest, on to it. */
void journal_write(struct writing *writing, struct message_name *name, const struct buf *entries);

/* How long the writer of that message waits before its next, so that stamps keep to the clock. */
int64_t journal_pause(struct message_name latest);

/* Lists those between two stamps, in order. */
int journal_list(struct endpoint *endpoint, int64_t first, int64_t last, message_names *names,
                 struct error *err);

/* Gives -EBADMSG if the engine does not have all of it, and -EPROTONOSUPPORT for a newer format. */
int journal_read(struct endpoint *endpoint, struct message_name name, struct buf *entries,
                 struct error *err);
