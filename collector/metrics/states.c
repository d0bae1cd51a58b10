/* The metrics that are no tracks: the state of the collector, of its nodes and of their jobs. */
#include "collector/metrics/scrape.h"

#include "base/text.h"
#include "collector/metrics/exposition.h"

static void put_single(struct buf *out, const char *name, double value, const char *help)
{
    exposition_heading(out, name, help);
    exposition_sample(out, name, NULL, value);
}

static double seconds(int64_t time)
{
    return (double)time / SEC;
}

void scrape_collector(struct scrape *scrape)
{
    const struct status *status = scrape->request->status;
    struct buf *out = &scrape->request->body;
    /* The lock in it is all that changes. */
    AUTO_JSON json_t *receiver = outlet_describe((struct outlet *)&status->remote_write);

    exposition_heading(out, "rankmon_build_info", "The collector's version");
    exposition_sample(out, "rankmon_build_info", LABELS("version", PACKAGE_VERSION), 1);
    put_single(out, "rankmon_collector_start_time_seconds", seconds(status->started),
               "When the collector started");
    put_single(out, "rankmon_collector_frames_total", (double)status->frames,
               "Frames taken from daemons");
    put_single(out, "rankmon_collector_frames_dropped_total", (double)status->frames_dropped,
               "Frames that were taken but could not be stored");
    put_single(out, "rankmon_collector_series_dropped_total", (double)status->series_dropped,
               "Series over series_limit, counted once in each chunk of a node");
    put_single(out, "rankmon_collector_connections_refused_total",
               (double)status->connections_refused, "Connections of daemons that were refused");
    put_single(out, "rankmon_collector_store_bytes", (double)store_size(scrape->request->db),
               "The size of the store");
    put_single(out, "rankmon_collector_store_failing", status->store_failure != 0,
               "1 while the store cannot be written");
    put_single(out, "rankmon_collector_remote_write_failing",
               json_is_string(json_object_get(receiver, "reason")),
               "1 while the receiver of remote write fails or refuses samples");
    put_single(out, "rankmon_step_end_time_seconds", seconds(scrape->end),
               "The end of the step over which the tracks are means");
}

enum node_fact {
    NODE_UP,
    NODE_CPUS,
    NODE_FAILING,
    NODE_OFFSET,
    NODE_ERROR,
    NODE_FACT_COUNT
};

static const char *const node_facts[NODE_FACT_COUNT][2] = {
    {"rankmon_node_up", "1 while the node's daemon reports"},
    {"rankmon_node_cpus", "The node's CPUs"},
    {"rankmon_node_sources_failing", "Sources of samples that fail on the node"},
    {"rankmon_node_clock_offset_seconds", "The node's wall clock less the collector's"},
    {"rankmon_node_clock_error_seconds", "The error bound of that offset"},
};

void scrape_nodes(struct scrape *scrape)
{
    struct request *request = scrape->request;
    AUTO(clock_reader_free) struct clock_reader clocks = {.db = request->db};
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        request->db,
        "SELECT id, name, boot_id, " SQL_NODE_UP ", cpus, (SELECT count(*) FROM sources"
        " WHERE node = nodes.id AND state NOT IN (?3, ?4)) FROM nodes",
        DB_INT(request->now), DB_INT(NODE_SILENCE), DB_INT(SOURCE_OK), DB_INT(SOURCE_OFF));
    struct buf families[NODE_FACT_COUNT] = {{0}};

    while (db_next(request->db, rows)) {
        struct clock_state clock = {0};
        bool up = row_number(rows, 3) != 0;
        bool measured = up && clock_reader_state(&clocks, row_number(rows, 0),
                                                 clocks_boot(row_text(rows, 2)), &clock);
        const double values[NODE_FACT_COUNT] = {
            [NODE_UP] = up,
            [NODE_CPUS] = (double)row_number(rows, 4),
            [NODE_FAILING] = up ? (double)row_number(rows, 5) : NAN,
            [NODE_OFFSET] = measured ? seconds(clock.offset) : NAN,
            [NODE_ERROR] = measured ? seconds(clock.error) : NAN,
        };

        for (size_t i = 0; i < NODE_FACT_COUNT; i++)
            exposition_sample(&families[i], node_facts[i][0], LABELS("node", row_text(rows, 1)),
                              values[i]);
    }
    for (size_t i = 0; i < NODE_FACT_COUNT; i++)
        exposition_family(&request->body, node_facts[i][0], node_facts[i][1], &families[i]);
}

enum job_fact {
    JOB_INFO,
    JOB_START,
    JOB_RANKS,
    JOB_NODE,
    JOB_FACT_COUNT
};

static const char *const job_facts[JOB_FACT_COUNT][2] = {
    {"rankmon_job_info", "The name and user of a job that ran in the step"},
    {"rankmon_job_start_time_seconds", "When the job started"},
    {"rankmon_job_ranks", "The job's ranks that ran in the step"},
    {"rankmon_job_node_info", "A node on which the job ran in the step"},
};

static void put_job_nodes(struct scrape *scrape, const struct scraped_job *job, struct buf *out)
{
    struct db *db = scrape->request->db;
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db,
                  "SELECT name FROM nodes WHERE id IN (SELECT node FROM job_nodes WHERE job = ?1"
                  " AND (stop IS NULL OR stop > ?2))",
                  DB_INT(job->row), DB_INT(scrape->end - scrape->step));

    while (db_next(db, rows))
        exposition_sample(out, job_facts[JOB_NODE][0],
                          LABELS(JOB_LABELS(job), "node", row_text(rows, 0)), 1);
}

static int64_t count_ranks(struct scrape *scrape, int64_t job)
{
    return db_number(scrape->request->db,
                     "SELECT count(*) FROM launches l JOIN ranks r ON r.launch = l.id"
                     " JOIN nodes n ON n.id = r.node WHERE l.job = ?1 AND n.collector = ?4 "
                     "AND " SQL_LAUNCH_COUNTS
                     " AND r.start < ?3 AND (r.stop IS NULL OR r.stop > ?2)",
                     DB_INT(job), DB_INT(scrape->end - scrape->step), DB_INT(scrape->end),
                     DB_INT(scrape->request->store->identity));
}

/* The viewer's jobs that ran in the step. */
#define JOBS_OF_THE_STEP                                                                           \
    " FROM jobs WHERE (?1 OR uid = ?2) AND start < ?4 AND (stop IS NULL OR stop > ?3)"
#define STEP_OF(scrape)                                                                            \
    DB_INT((scrape)->query.viewer.admin),                                                          \
        DB_INT_IF((scrape)->query.viewer.known, (scrape)->query.viewer.uid),                       \
        DB_INT((scrape)->end - (scrape)->step), DB_INT((scrape)->end)

int scrape_jobs(struct scrape *scrape)
{
    struct db *db = scrape->request->db;
    struct buf *out = &scrape->request->body;
    int64_t all = db_number(db, "SELECT count(*)" JOBS_OF_THE_STEP, STEP_OF(scrape));
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        db,
        "SELECT * FROM (SELECT id, given_id, key, name, user, start" JOBS_OF_THE_STEP
        " ORDER BY (SELECT count(*) FROM job_nodes WHERE job = jobs.id) DESC, start LIMIT ?5)"
        " ORDER BY id",
        STEP_OF(scrape), DB_INT(METRICS_JOBS_MAX));
    struct buf families[JOB_FACT_COUNT] = {{0}};
    int r = array_reserve(&scrape->jobs, (size_t)MIN(all, METRICS_JOBS_MAX));

    while (r == 0 && scrape->jobs.count < scrape->jobs.capacity && db_next(db, rows)) {
        struct scraped_job *job = &scrape->jobs.items[scrape->jobs.count++];

        job->row = row_number(rows, 0);
        text_copy(job->id, sizeof(job->id), row_text(rows, 1));
        text_copy(job->key, sizeof(job->key), row_text(rows, 2));
        exposition_sample(
            &families[JOB_INFO], job_facts[JOB_INFO][0],
            LABELS(JOB_LABELS(job), "name", row_text(rows, 3), "user", row_text(rows, 4)), 1);
        exposition_sample(&families[JOB_START], job_facts[JOB_START][0], LABELS(JOB_LABELS(job)),
                          seconds(row_number(rows, 5)));
        exposition_sample(&families[JOB_RANKS], job_facts[JOB_RANKS][0], LABELS(JOB_LABELS(job)),
                          (double)count_ranks(scrape, job->row));
        put_job_nodes(scrape, job, &families[JOB_NODE]);
    }
    for (size_t i = 0; i < JOB_FACT_COUNT; i++)
        exposition_family(out, job_facts[i][0], job_facts[i][1], &families[i]);
    put_single(out, "rankmon_jobs_omitted", (double)(all - (int64_t)scrape->jobs.count),
               "Jobs that have no series, because there are too many");
    return r;
}
