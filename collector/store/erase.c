/* Deletes the rows of nodes and jobs, and replaces the blocks that a deleted job is in. */
#include "collector/store/erase.h"

#include "collector/jobs.h"
#include "collector/query/tables.h"
#include "collector/store/strip.h"

#include <string.h>

#define OF_ITS_LAUNCHES " WHERE launch IN (SELECT id FROM launches WHERE job = ?1)"

void erase_summary(struct db *db, int64_t job)
{
    db_run(db,
           "DELETE FROM totals WHERE (node, ref) IN"
           " (SELECT node, ref FROM launch_nodes" OF_ITS_LAUNCHES ")",
           DB_INT(job));
    db_run(db, "DELETE FROM ranks" OF_ITS_LAUNCHES, DB_INT(job));
    db_run(db, "DELETE FROM launch_nodes" OF_ITS_LAUNCHES, DB_INT(job));
    db_run(db, "DELETE FROM launches WHERE job = ?1", DB_INT(job));
    db_run(db, "DELETE FROM job_nodes WHERE job = ?1", DB_INT(job));
    db_run(db, "DELETE FROM jobs WHERE id = ?1", DB_INT(job));
}

/* A chunk names a job's tasks until it ends, which may be well after the job did. */
#define ITS_SPAN "j.start - ?3, coalesce(j.stop, 1 << 62) + ?3, 0"

void erase_job(struct store *store, int64_t job)
{
    struct db_value margin = DB_INT(2 * CHUNK_SPAN);
    struct db *db = store->writer;

    db_run(db,
           "INSERT OR REPLACE INTO erasures SELECT node, ?2, ref, " ITS_SPAN
           " FROM jobs j JOIN job_nodes ON job = id WHERE id = ?1",
           DB_INT(job), DB_INT(SCOPE_JOB), margin);
    db_run(db,
           "INSERT OR REPLACE INTO erasures SELECT node, ?2, ref, " ITS_SPAN " FROM jobs j"
           " JOIN launches l ON job = j.id JOIN launch_nodes ON launch = l.id WHERE j.id = ?1",
           DB_INT(job), DB_INT(SCOPE_RANK), margin);
    erase_summary(db, job);
}

static void leave_jobs(struct db *db, struct db_value node)
{
    int64_t job;

    db_run(db, "DELETE FROM totals WHERE node = ?1", node);
    db_run(db,
           "DELETE FROM ranks WHERE node = ?1"
           " AND launch IN (SELECT launch FROM launch_nodes WHERE node = ?1)",
           node);
    db_run(db, "DELETE FROM launch_nodes WHERE node = ?1", node);
    while ((job = db_number(db, "SELECT job FROM job_nodes WHERE node = ?1", node))) {
        db_run(
            db,
            "DELETE FROM job_nodes WHERE node = ?1 AND ref IN"
            " (SELECT ref FROM job_nodes INDEXED BY job_nodes_by_job WHERE job = ?2 AND node = ?1)",
            node, DB_INT(job));
        if (!db_number(db, "SELECT 1 FROM job_nodes WHERE job = ?1", DB_INT(job)))
            erase_summary(db, job);
    }
}

void erase_node(struct store *store, int64_t node)
{
    struct db_value id = DB_INT(node);
    struct db *db = store->writer;

    jobs_end_unstated(db, node, INT64_MAX);
    leave_jobs(db, id);
    db_run(db, "INSERT INTO leftovers (place, size) SELECT place, size FROM blocks WHERE node = ?1",
           id);
    db_run(db, "DELETE FROM blocks WHERE node = ?1", id);
    db_run(db, "DELETE FROM chunks WHERE node = ?1", id);
    db_run(db, "DELETE FROM parcels WHERE node = ?1", id);
    db_run(db, "DELETE FROM spans WHERE node = ?1", id);
    db_run(db, "DELETE FROM erasures WHERE node = ?1", id);
    db_run(db, "DELETE FROM anchors WHERE node = ?1", id);
    db_run(db, "DELETE FROM sources WHERE node = ?1", id);
    db_run(db, "DELETE FROM nodes WHERE id = ?1", id);
    tables_forget(db, node, INT64_MAX);
    clocks_forget(store->clocks, node);
    chunks_forget(store);
}

static int load_unwanted(struct db *db, int64_t node, struct strip *strip)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db, "SELECT scope, ref FROM erasures WHERE node = ?1", DB_INT(node));
    int r = 0;

    while (r == 0 && db_next(db, rows))
        r = strip_add(strip, (enum scope)row_number(rows, 0), (uint64_t)row_number(rows, 1));
    return r;
}

static void replace_block(struct store *store, struct location old, struct reader bytes)
{
    struct db_value place =
        DB_INT(segments_amend(&store->segments, PLACE_SEGMENT(old.place), bytes));
    struct db_value size = DB_INT(reader_left(&bytes));
    struct db *db = store->writer;

    db_run(db,
           "UPDATE chunks SET block = ?2, block_size = ?3"
           " WHERE id = (SELECT chunk FROM blocks WHERE place = ?1) AND block = ?1",
           DB_INT(old.place), place, size);
    db_run(db, "UPDATE blocks SET place = ?2, size = ?3 WHERE place = ?1", DB_INT(old.place), place,
           size);
    db_run(db, "UPDATE parcels SET place = ?2, size = ?3 WHERE place = ?1", DB_INT(old.place),
           place, size);
    db_run(db, "INSERT INTO leftovers (place, size) VALUES (?1, ?2)", DB_INT(old.place),
           DB_INT(old.size));
    chunks_forget(store);
}

/* Gives true if it replaced a block. As a rule only one ends at a given time. */
static bool strip_blocks(struct store *store, int64_t node, int64_t stop)
{
    AUTO(strip_free) struct strip strip = {0};
    struct db *db = store->writer;
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db, "SELECT place, size, start FROM blocks WHERE node = ?1 AND stop = ?2",
                  DB_INT(node), DB_INT(stop));
    int r = load_unwanted(db, node, &strip);

    while ((r == 0 || r == -EBADMSG) && db_next(db, rows)) {
        struct location old = {row_number(rows, 0), row_number(rows, 1)};
        struct reader bytes = {0};

        r = walker_load(&store->walker, old);
        if (r == 0)
            r = strip_block(&strip, store->walker.block, &bytes);
        if (r > 0) {
            rollups_touch(db, node, row_number(rows, 2), stop);
            sqlite3_reset(rows);
            replace_block(store, old, bytes);
        }
    }
    if (r < 0 && r != -EBADMSG)
        db_fail(db, r, strerror(-r));
    return r > 0;
}

bool erase_work(struct store *store)
{
    struct db *db = store->writer;
    int64_t node = db_number(db, "SELECT node FROM erasures"), from, to, stop;

    if (node == 0)
        return false;
    from = db_number(db, "SELECT min(start) FROM erasures WHERE node = ?1", DB_INT(node));
    to = db_number(db, "SELECT max(stop) FROM erasures WHERE node = ?1", DB_INT(node));
    /* What was open at the deletion must become blocks too, and later frames do not matter. */
    if (db_run(db, "UPDATE erasures SET begun = 1 WHERE node = ?1 AND NOT begun", DB_INT(node))) {
        while (chunks_seal_of_node(store, node))
            continue;
    }
    stop = db_number(db, "SELECT stop FROM blocks WHERE " SQL_BLOCKS_WITHIN " ORDER BY stop",
                     DB_INT(node), DB_INT(from), DB_INT(to));
    if (stop == 0) {
        db_run(db, "DELETE FROM erasures WHERE node = ?1", DB_INT(node));
    } else if (!strip_blocks(store, node, stop)) {
        db_run(db, "DELETE FROM erasures WHERE node = ?1 AND stop < ?2 - ?3", DB_INT(node),
               DB_INT(stop), DB_INT(2 * CHUNK_SPAN));
        db_run(db, "UPDATE erasures SET start = max(start, ?2) WHERE node = ?1", DB_INT(node),
               DB_INT(stop));
    }
    return !db->failure;
}
