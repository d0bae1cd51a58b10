/*
 * A verdict is what the store keeps of an ended job's report, so that jobs can be listed by their
 * findings long after their samples are gone. These are its tables.
 */
#pragma once

/*
 * `lost` and `waste` are microseconds. `basis` is a hash of the thresholds and the program's
 * version, and `sampled` the CPU microseconds that the samples held. Findings have a row for each
 * kind. If a verdict is `veiled`, its rows come twice: as admins see them, and veiled, with no name
 * that the job's owner may not see.
 *
 * A job that is queued again gets a new id in `verdicts_due`, so a verdict that was being made at
 * that moment does not take it off the queue.
 */
#define VERDICTS_SCHEMA                                                                            \
    "CREATE TABLE verdicts (job INTEGER PRIMARY KEY, basis INTEGER NOT NULL,"                      \
    " sampled INTEGER NOT NULL, veiled INTEGER NOT NULL, lost INTEGER NOT NULL,"                   \
    " waste INTEGER NOT NULL);"                                                                    \
    "CREATE TABLE verdict_findings (job INTEGER NOT NULL, veiled INTEGER NOT NULL,"                \
    " kind TEXT NOT NULL, place INTEGER NOT NULL, lost INTEGER NOT NULL, summary TEXT NOT NULL,"   \
    " PRIMARY KEY (job, veiled, kind)) WITHOUT ROWID;"                                             \
    "CREATE TABLE verdict_nodes (job INTEGER NOT NULL, veiled INTEGER NOT NULL,"                   \
    " kind TEXT NOT NULL, node INTEGER NOT NULL, lost INTEGER NOT NULL, culprit TEXT,"             \
    " stop INTEGER NOT NULL, PRIMARY KEY (job, veiled, kind, node)) WITHOUT ROWID;"                \
    "CREATE INDEX verdict_nodes_by_node ON verdict_nodes (node, stop);"                            \
    "CREATE TABLE verdicts_due (id INTEGER PRIMARY KEY AUTOINCREMENT,"                             \
    " job INTEGER NOT NULL UNIQUE);"                                                               \
    "CREATE INDEX job_nodes_by_stop ON job_nodes (node, stop);" VERDICTS_TRIGGERS

#define SQL_QUEUE_JOBS "INSERT OR REPLACE INTO verdicts_due (job) "

/* The ended jobs that were on a node between two times. */
#define SQL_JOBS_ENDED_ON(node, from, to)                                                          \
    "SELECT j.id FROM job_nodes n JOIN jobs j ON j.id = n.job WHERE n.node = " node                \
    " AND n.stop >= " from " AND j.start <= " to " AND j.stop NOTNULL"

#define SQL_DROP_VERDICT                                                                           \
    " BEGIN DELETE FROM verdicts WHERE job = old.id; DELETE FROM verdicts_due WHERE job = old.id;" \
    " DELETE FROM verdict_findings WHERE job = old.id;"                                            \
    " DELETE FROM verdict_nodes WHERE job = old.id; END;"

/* The neighbours of a deleted job are judged again, since their findings may name its tasks. */
/* clang-format off */
#define VERDICTS_TRIGGERS                                                                          \
    "CREATE TRIGGER job_ends AFTER UPDATE OF stop ON jobs WHEN new.stop NOTNULL"                   \
    " BEGIN " SQL_QUEUE_JOBS "VALUES (new.id); END;"                                               \
    "CREATE TRIGGER job_resumes AFTER UPDATE OF stop ON jobs"                                      \
    " WHEN new.stop IS NULL AND old.stop NOTNULL" SQL_DROP_VERDICT                                 \
    "CREATE TRIGGER job_goes AFTER DELETE ON jobs" SQL_DROP_VERDICT                                \
    "CREATE TRIGGER neighbour_goes AFTER INSERT ON erasures"                                       \
    " BEGIN " SQL_QUEUE_JOBS SQL_JOBS_ENDED_ON("new.node", "new.start", "new.stop") "; END;"       \
    "CREATE TRIGGER node_goes AFTER DELETE ON nodes"                                               \
    " BEGIN DELETE FROM verdict_nodes WHERE node = old.id; END;"
/* clang-format on */
