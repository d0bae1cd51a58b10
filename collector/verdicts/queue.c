/* Puts jobs on the queue of those to be judged. */
#include "collector/verdicts/queue.h"

#include "collector/store/calls.h"
#include "collector/store/store.h"
#include "collector/verdicts/tables.h"

void verdicts_touch(struct db *db, int64_t node, int64_t from, int64_t to)
{
    db_run(db, SQL_QUEUE_JOBS SQL_JOBS_ENDED_ON("?1", "?2", "?3"), DB_INT(node), DB_INT(from),
           DB_INT(to));
}

static int queue_job(struct store *store, const void *key, struct error *err UNUSED)
{
    db_run(store->writer, SQL_QUEUE_JOBS "SELECT id FROM jobs WHERE key = ?1 AND stop NOTNULL",
           DB_TEXT(key));
    return 0;
}

/* A read-only store has no judge, and the upkeep reports one that fails. */
void verdicts_renew(struct store *store, const char *key)
{
    struct error err;

    store_call(store, queue_job, key, &err);
}
