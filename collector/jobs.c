/* Keeps the tables of jobs, launches and ranks. */
#include "collector/jobs.h"

#include "base/hash.h"
#include "base/text.h"
#include "collector/query/places.h"
#include "collector/users.h"

#include <inttypes.h>

#define KEY_FORMAT "j%016" PRIx64

/* A sighting, with its times in cluster time. */
struct seen {
    struct db *db;
    struct db_value node;
    struct db_value chunk;
    struct db_value start;
    struct db_value stop;
    struct db_value reach; /* true if `stop` is only how far backfill has seen it run */
};

static struct seen seen_at(struct db *db, int64_t node, const struct chunk *chunk, struct span span)
{
    int64_t start = span.start + chunk->skew;
    bool reach = chunk->backfill && span.end == 0;
    int64_t stop = reach ? chunk->stop : span.end + chunk->skew;

    return (struct seen){.db = db,
                         .node = DB_INT(node),
                         .chunk = DB_INT(chunk->id),
                         .start = DB_INT(start),
                         .stop = DB_INT_IF(reach || span.end != 0, MAX(stop, start)),
                         .reach = DB_INT(reach)};
}

/*
 * Updates a row from ?1 to ?3, which are STATEMENT(). Backfill that shows it running moves an end
 * that is too early, but gives none to what a live chunk has stated since: max() of NULL is NULL.
 */
#define RESTATE                                                                                    \
    " DO UPDATE SET stop = CASE WHEN ?3 THEN max(stop, ?1) ELSE ?1 END,"                           \
    " chunk = CASE WHEN ?3 THEN chunk ELSE ?2 END"
#define STATEMENT(seen) (seen)->stop, (seen)->chunk, (seen)->reach

/*
 * The job that has been reported under this id at about this time: by another node, or for a
 * scheduler's job by any. `resumed` says that none of its sightings was of its first step.
 */
static int64_t find_elsewhere(const struct seen *seen, const struct job_sighting *job)
{
    return db_number(
        seen->db,
        "SELECT id FROM jobs WHERE given_id = ?1 AND uid = ?2 AND attempt = ?3"
        " AND (stop IS NULL OR stop >= ?4 - CASE WHEN ?8 THEN ?9 ELSE ?6 END)"
        " AND (?5 IS NULL OR start <= ?5 + CASE WHEN resumed THEN ?9 ELSE ?6 END)"
        " AND (?10 OR NOT EXISTS (SELECT 1 FROM job_nodes WHERE job = jobs.id AND node = ?7))"
        " ORDER BY max(start - ?4, ?4 - coalesce(stop, ?4)), abs(start - ?4) LIMIT 1",
        DB_TEXT(job->id), DB_INT(job->uid), DB_INT(job->attempt), seen->start, seen->stop,
        DB_INT(JOB_MERGE_SLACK), seen->node, DB_INT(job->origin == JOB_RESUMED),
        DB_INT(JOB_PAUSE_MAX), DB_INT(job->origin != JOB_LAUNCHED));
}

static int64_t add_job(const struct seen *seen, const struct job_sighting *job)
{
    uint64_t hash = hash_text(hash_number(job->ref, (uint64_t)seen->node.number), job->id);
    char key[JOB_KEY_SIZE], user[USER_NAME_SIZE];

    /* A node chooses the hash, and a key that is taken would fail the commit of all nodes. */
    do
        snprintf(key, sizeof(key), KEY_FORMAT, hash++);
    while (db_number(seen->db, "SELECT 1 FROM jobs WHERE key = ?1", DB_TEXT(key)));
    db_run(seen->db,
           "INSERT INTO jobs (key, given_id, attempt, uid, user, name, start, resumed)"
           " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 1)",
           DB_TEXT(key), DB_TEXT(job->id), DB_INT(job->attempt), DB_INT(job->uid),
           DB_TEXT(user_name_soon(job->uid, user)), DB_TEXT(job->name), seen->start);
    return db_new_id(seen->db);
}

static int64_t job_of(const struct seen *seen, uint64_t ref)
{
    return db_number(seen->db, "SELECT job FROM job_nodes WHERE node = ?1 AND ref = ?2", seen->node,
                     DB_INT(ref));
}

static int64_t launch_of(const struct seen *seen, uint64_t ref)
{
    return db_number(seen->db, "SELECT launch FROM launch_nodes WHERE node = ?1 AND ref = ?2",
                     seen->node, DB_INT(ref));
}

/* A job has ended when it has on all its nodes. */
static void settle_stop(struct db *db, int64_t job)
{
    db_run(db,
           "UPDATE jobs SET stop = CASE WHEN NOT EXISTS"
           " (SELECT 1 FROM job_nodes WHERE job = ?1 AND stop IS NULL)"
           " THEN (SELECT max(stop) FROM job_nodes WHERE job = ?1) END WHERE id = ?1",
           DB_INT(job));
}

static void sight_job(const struct seen *seen, const struct job_sighting *job)
{
    int64_t id = job_of(seen, job->ref);

    if (id == 0) {
        id = find_elsewhere(seen, job);
        if (id == 0)
            id = add_job(seen, job);
        db_run(seen->db,
               "UPDATE jobs SET start = min(start, ?2), resumed = resumed AND ?3 WHERE id = ?1",
               DB_INT(id), seen->start, DB_INT(job->origin == JOB_RESUMED));
    }
    db_run(seen->db,
           "UPDATE jobs SET name = coalesce(nullif(?2, ''), name),"
           " account = coalesce(nullif(?3, ''), account),"
           " partition_name = coalesce(nullif(?4, ''), partition_name),"
           " alias = coalesce(nullif(?5, ''), alias) WHERE id = ?1",
           DB_INT(id), DB_TEXT(job->name), DB_TEXT(job->account), DB_TEXT(job->partition),
           DB_TEXT(job->alias));
    db_run(seen->db,
           "INSERT INTO job_nodes (node, ref, job, stop, chunk) VALUES (?4, ?5, ?6, ?1, ?2)"
           " ON CONFLICT (node, ref)" RESTATE,
           STATEMENT(seen), seen->node, DB_INT(job->ref), DB_INT(id));
    settle_stop(seen->db, id);
}

static void sight_launch(const struct seen *seen, const struct launch_sighting *launch)
{
    int64_t job = job_of(seen, launch->job);
    int64_t id = launch_of(seen, launch->ref);

    if (job == 0)
        return;
    if (id == 0) {
        db_run(seen->db,
               "INSERT INTO launches VALUES (NULL, ?1, ?2, ?3, '', 0, ?4)"
               " ON CONFLICT (job, implicit, token) DO UPDATE SET start = min(start, ?4)",
               DB_INT(job), DB_TEXT(launch->token), DB_INT(launch->implicit), seen->start);
        id = db_number(seen->db,
                       "SELECT id FROM launches WHERE job = ?1 AND token = ?2 AND implicit = ?3",
                       DB_INT(job), DB_TEXT(launch->token), DB_INT(launch->implicit));
    }
    db_run(seen->db,
           "UPDATE launches SET name = coalesce(nullif(?2, ''), name), size = max(size, ?3)"
           " WHERE id = ?1",
           DB_INT(id), DB_TEXT(launch->name), DB_INT(launch->size));
    db_run(seen->db,
           "INSERT INTO launch_nodes (node, ref, launch, stop, chunk) VALUES (?4, ?5, ?6, ?1, ?2)"
           " ON CONFLICT (node, ref)" RESTATE,
           STATEMENT(seen), seen->node, DB_INT(launch->ref), DB_INT(id));
}

static void sight_rank(const struct seen *seen, const struct rank_sighting *rank)
{
    int64_t launch = launch_of(seen, rank->launch);

    if (launch == 0)
        return;
    db_run(seen->db,
           "INSERT INTO ranks (launch, rank, node, pid, name, start, stop, chunk)"
           " VALUES (?4, ?5, ?6, ?7, ?8, ?9, ?1, ?2) ON CONFLICT (launch, rank)" RESTATE
           ", node = ?6, pid = ?7, name = CASE WHEN ?3 THEN name ELSE ?8 END",
           STATEMENT(seen), DB_INT(launch), DB_INT(rank->rank), seen->node, DB_INT(rank->pid),
           DB_TEXT(rank->name), seen->start);
}

void jobs_sight(struct db *db, int64_t node, const struct chunk *chunk, const struct record *record)
{
    struct seen seen;

    if (record->type == RECORD_JOB) {
        seen = seen_at(db, node, chunk, record->job.span);
        sight_job(&seen, &record->job);
    } else if (record->type == RECORD_LAUNCH) {
        seen = seen_at(db, node, chunk, record->launch.span);
        sight_launch(&seen, &record->launch);
    } else if (record->type == RECORD_RANK) {
        seen = seen_at(db, node, chunk, record->rank.span);
        sight_rank(&seen, &record->rank);
    }
}

void jobs_agree_on_key(struct db *db, int64_t node, const char *node_name,
                       const struct job_sighting *job, int64_t journalled)
{
    char key[JOB_KEY_SIZE];

    snprintf(key, sizeof(key), KEY_FORMAT, hash_text(hash_text(job->ref, node_name), job->id));
    db_run(db,
           "UPDATE OR IGNORE jobs SET key = ?3, keyed = ?4"
           " WHERE id = (SELECT job FROM job_nodes WHERE node = ?1 AND ref = ?2)"
           " AND (keyed IS NULL OR (keyed, key) > (?4, ?3))",
           DB_INT(node), DB_INT(job->ref), DB_TEXT(key), DB_INT(journalled));
}

#define UNSTATED " WHERE node = ?1 AND stop IS NULL AND chunk < ?2"
#define END_UNSTATED(table)                                                                        \
    "UPDATE " table " INDEXED BY " table "_running"                                                \
    " SET stop = coalesce((SELECT stop FROM chunks WHERE id = chunk), 0)" UNSTATED

void jobs_end_unstated(struct db *db, int64_t node, int64_t chunk)
{
    int64_t job;

    db_run(db, END_UNSTATED("ranks"), DB_INT(node), DB_INT(chunk));
    db_run(db, END_UNSTATED("launch_nodes"), DB_INT(node), DB_INT(chunk));
    while ((job = db_number(db, "SELECT job FROM job_nodes INDEXED BY job_nodes_running" UNSTATED,
                            DB_INT(node), DB_INT(chunk)))) {
        db_run(db, END_UNSTATED("job_nodes") " AND job = ?3", DB_INT(node), DB_INT(chunk),
               DB_INT(job));
        settle_stop(db, job);
    }
}
