/* Has ended jobs judged again when more is known of them. One that ends is queued by a trigger. */
#pragma once

#include "collector/store/db.h"

/* For the thread that writes: the node's samples between these times came late. */
void verdicts_touch(struct db *db, int64_t node, int64_t from, int64_t to);

/* For any other thread, which waits for the commit: the traces of the job with that key changed. */
void verdicts_renew(struct store *store, const char *key);
