/* Decides what is too old or too much, and removes it. */
#include "collector/store/retention.h"

#include "base/text.h"
#include "base/timetext.h"
#include "collector/jobs.h"
#include "collector/query/tables.h"
#include "collector/store/erase.h"
#include "collector/store/parcels.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#define SEGMENTS_OF "FROM segments WHERE kind = ?1 AND retired = ?2"
#define IN_USE(kind) DB_INT(kind), DB_INT(false)

void retention_configure(struct retention *retention, const struct config *config)
{
    char *const *values = config->values;

    retention->age = RETENTION_DEFAULT;
    retention->size = INT64_MAX;
    retention->jobs_age = RETENTION_JOBS_DEFAULT;
    if (values[CONFIG_COLLECTOR_RETENTION])
        duration_parse(values[CONFIG_COLLECTOR_RETENTION], &retention->age, NULL);
    if (values[CONFIG_COLLECTOR_RETENTION_SIZE])
        text_to_size(values[CONFIG_COLLECTOR_RETENTION_SIZE], &retention->size, NULL);
    if (values[CONFIG_COLLECTOR_RETENTION_JOBS])
        duration_parse(values[CONFIG_COLLECTOR_RETENTION_JOBS], &retention->jobs_age, NULL);
}

static int64_t limit_of(const struct retention *retention)
{
    return MIN(retention->size, retention->share);
}

int64_t retention_limit(struct retention *retention, int64_t size, int64_t available)
{
    int64_t held = retention->share ? retention->share : size;

    retention->peak = MAX(retention->peak, size);
    retention->share =
        MAX((size + available) / 100 * RETENTION_DISK_PERCENT, MIN(held, retention->peak));
    return limit_of(retention);
}

/* With the room that the database's log takes between checkpoints. */
static int64_t size_of(struct db *db)
{
    return store_size(db) + STORE_LOG_SIZE;
}

int64_t retention_survey(struct retention *retention, struct store *store)
{
    int64_t available = INT64_MAX / 2, least = 0, limit;
    struct statvfs disk;

    /* Some file systems have no size. */
    if (fstatvfs(store->lock, &disk) == 0 && disk.f_blocks > 0) {
        available = (int64_t)(disk.f_bavail * disk.f_frsize);
        least = MIN((int64_t)(disk.f_blocks * disk.f_frsize) / DISK_RESERVE_SHARE, DISK_RESERVE);
    }
    limit = retention_limit(retention, size_of(store->writer), available);
    if (available < least) {
        store->full.code = error_set(&store->full.reason, ENOSPC,
                                     "the collector's disk is full: it takes samples again once "
                                     "%" PRId64 " KiB are free",
                                     least / KIB);
    } else if (store_is_outbox(store) && size_of(store->writer) > limit) {
        store->full.code = error_set(&store->full.reason, ENOSPC,
                                     "the collector has no more room for samples that wait for "
                                     "the engine");
    } else if (store->full.code) {
        store->full.code = store->fault.code = 0;
    }
    store->segments.size_most = MIN(limit / RETENTION_STEPS, SEGMENT_SIZE_MAX);
    store->segments.span_most = MIN(retention->age / RETENTION_STEPS, SEGMENT_SPAN_MAX);
    return limit;
}

/* Frames take several times the room of blocks, so those that wait long or crowd are sealed. */
static bool seal_old_frames(const struct retention *retention, struct store *store, int64_t now)
{
    struct db *db = store->writer;
    int64_t segment =
        db_number(db, "SELECT max(id) " SEGMENTS_OF " AND written < ?3", IN_USE(SEGMENT_FRAMES),
                  DB_INT(now - MIN(FRAMES_AGE_MAX, retention->age)));

    if (db_number(db, "SELECT sum(size) " SEGMENTS_OF, IN_USE(SEGMENT_FRAMES)) >
        limit_of(retention) / RETENTION_FRAMES_SHARE)
        segment =
            MAX(segment, db_number(db, "SELECT min(id) " SEGMENTS_OF, IN_USE(SEGMENT_FRAMES)));
    return chunks_seal_up_to(store, segment);
}

/* The file goes first: that needs no room, and makes some for the rest. */
static bool retire_oldest(const struct retention *retention, struct store *store, int64_t now)
{
    struct db *db = store->writer;
    int64_t id = db_number(db, "SELECT min(id) " SEGMENTS_OF, IN_USE(SEGMENT_BLOCKS));

    if (id == 0 || parcels_hold(store, id))
        return false;
    if (db_number(db, "SELECT written FROM segments WHERE id = ?1", DB_INT(id)) >=
            now - retention->age &&
        size_of(db) - db_number(db, "SELECT sum(size) FROM segments WHERE retired") <=
            limit_of(retention))
        return false;
    if (store->segments.appenders[SEGMENT_BLOCKS].id == id)
        segments_end(&store->segments, SEGMENT_BLOCKS);
    if (chunks_seal_carried(store, id)) {
        /* No rollback may undo this seal once the file that it went on from is gone. */
        int r = db_commit(db, NULL);

        db_begin(db);
        return r == 0;
    }
    segment_files_close(&store->walker.files);
    segments_unlink(&store->segments, id);
    segments_retire(&store->segments, id);
    return !db->failure;
}

static void drop_chunk(struct db *db, const struct chunk *chunk)
{
    /* A job on a node that never came back ends with its last chunk. */
    if (db_number(db, "SELECT last_seen <= ?2 FROM nodes WHERE id = ?1", DB_INT(chunk->node),
                  DB_INT(chunk->stop)))
        jobs_end_unstated(db, chunk->node, chunk->id + 1);
    db_run(db,
           "DELETE FROM anchors WHERE node = ?1 AND monotonic <= ?3"
           " AND boot_id = (SELECT boot_id FROM chunks WHERE id = ?2)",
           DB_INT(chunk->node), DB_INT(chunk->id), DB_INT(chunk->stop - chunk->skew));
    tables_forget(db, chunk->node, chunk->stop);
    db_run(db, "DELETE FROM chunks WHERE id = ?1", DB_INT(chunk->id));
}

static bool drop_block(struct db *db, int64_t segment)
{
    int64_t place = db_number(db, "SELECT place FROM blocks WHERE place >= ?1 AND place < ?2",
                              DB_INT(PLACE(segment, 0)), DB_INT(PLACE(segment + 1, 0)));
    struct chunk chunk =
        chunks_get(db, db_number(db, "SELECT chunk FROM blocks WHERE place = ?1", DB_INT(place)));

    if (chunk.id && chunk.block.place == place && chunk.tail.place == 0)
        drop_chunk(db, &chunk);
    return db_run(db, "DELETE FROM blocks WHERE place = ?1", DB_INT(place)) > 0;
}

static bool drop_retired(struct retention *retention, struct db *db, int64_t now)
{
    int64_t id = db_number(db, "SELECT id " SEGMENTS_OF, DB_INT(SEGMENT_BLOCKS), DB_INT(true));
    int64_t oldest;

    if (id == 0)
        return false;
    if (drop_block(db, id))
        return true;
    db_run(db, "DELETE FROM segments WHERE id = ?1", DB_INT(id));
    oldest = db_number(db,
                       "SELECT min(start) FROM (SELECT ?1 AS start UNION ALL SELECT start"
                       " FROM segments UNION ALL SELECT start FROM chunks WHERE head NOTNULL)",
                       DB_INT(now));
    retention->jobs_before = MIN(oldest, now - retention->jobs_age);
    return !db->failure;
}

/* With an engine, the oldest chunk goes from the index; the engine has its own retention. */
static bool drop_span(struct retention *retention, struct db *db, int64_t now)
{
    struct chunk chunk =
        chunks_get(db, db_number(db,
                                 "SELECT chunk FROM (SELECT * FROM spans ORDER BY chunk LIMIT 1)"
                                 " WHERE written < ?1",
                                 DB_INT(now - retention->age)));

    if (chunk.id == 0)
        return false;
    db_run(db, "DELETE FROM spans WHERE chunk = ?1", DB_INT(chunk.id));
    drop_chunk(db, &chunk);
    retention->jobs_before = MIN(chunk.start, now - retention->jobs_age);
    return !db->failure;
}

static bool drop_job(struct retention *retention, struct db *db)
{
    int64_t job = db_number(db, "SELECT id FROM jobs WHERE start < ?1 AND stop < ?1",
                            DB_INT(retention->jobs_before));

    if (job)
        erase_summary(db, job);
    else
        retention->jobs_before = 0;
    return job != 0;
}

/* A few free pages are left for the next rows. */
static bool shrink_database(struct db *db)
{
    int64_t spare = db_number(db, "PRAGMA freelist_count");

    if (spare <= STORE_SPARE_PAGES)
        return false;
    db_script(db, "PRAGMA incremental_vacuum(16)");
    return db_number(db, "PRAGMA freelist_count") < spare && !db->failure;
}

bool retention_work(struct retention *retention, struct store *store, int64_t now)
{
    int64_t trusted = now - store->ageing.leap;
    struct db *db = store->writer;

    return drop_retired(retention, db, trusted) || drop_job(retention, db) ||
           drop_span(retention, db, trusted) || shrink_database(db) ||
           retire_oldest(retention, store, trusted) || seal_old_frames(retention, store, now);
}
