/* The routes /jobs and /jobs/{job}. */
#include "collector/api/routes.h"
#include "collector/store/totals.h"

#define SELECT_JOBS                                                                                \
    "SELECT start, id, key, given_id, name, user, uid, stop, account, partition_name, attempt,"    \
    " alias FROM jobs"

/* The viewer is always ?1 and ?2. */
#define VISIBLE "(?1 OR uid = ?2)"
#define VIEWER(request)                                                                            \
    DB_INT((request)->viewer.admin), DB_INT_IF((request)->viewer.known, (request)->viewer.uid)

int find_job(struct request *request, const char *name, int64_t *job)
{
    *job =
        db_number(request->db,
                  "SELECT id FROM jobs WHERE (key = ?3 OR given_id = ?3 OR alias = ?3) AND " VISIBLE
                  " ORDER BY key = ?3 DESC, start DESC LIMIT 1",
                  VIEWER(request), DB_TEXT(name));
    if (*job == 0)
        return refuse(request, 404, "unknown_job",
                      "there is no job '%.300s' that you may see; 'rankmon jobs' or /api/v1/jobs "
                      "lists yours",
                      name);
    return 0;
}

struct window job_window(const struct request *request, int64_t job)
{
    /* The end is stated by the tick that noticed it, whose own time may be a little later. */
    AUTO_ROWS sqlite3_stmt *row =
        db_select(request->db,
                  "SELECT start, coalesce(stop + (SELECT max(interval) / 2 FROM job_nodes"
                  " JOIN nodes ON nodes.id = node WHERE job = ?1), ?2) FROM jobs WHERE id = ?1",
                  DB_INT(job), DB_INT(request->now));

    if (!db_next(request->db, row))
        return (struct window){0};
    return (struct window){MAX(row_number(row, 0), 0), MAX(row_number(row, 1), 0)};
}

static json_t *describe_nodes(struct request *request, int64_t job)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(request->db,
                  "SELECT name FROM nodes WHERE id IN (SELECT node FROM job_nodes WHERE job = ?1)"
                  " ORDER BY name COLLATE natural_order",
                  DB_INT(job));
    json_t *names = json_array();

    while (db_next(request->db, rows))
        json_array_append_new(names, json_text(row_text(rows, 0)));
    return names;
}

/* Ingest does not wait for a slow name service, and stores the number instead. */
static json_t *describe_user(const char *stored, uid_t uid)
{
    char name[USER_NAME_SIZE];

    return json_text(stored[strspn(stored, "0123456789")] ? stored : user_name(uid, name));
}

static json_t *describe_job(struct request *request, sqlite3_stmt *row)
{
    return json_pack("{so so so so sI so so so so so sI so}", "key", json_text(row_text(row, 2)),
                     "id", json_text(row_text(row, 3)), "name", json_text(row_text(row, 4)), "user",
                     describe_user(row_text(row, 5), (uid_t)row_number(row, 6)), "uid",
                     (json_int_t)row_number(row, 6), "start", row_seconds(row, 0), "end",
                     row_seconds(row, 7), "nodes", describe_nodes(request, row_number(row, 1)),
                     "account", json_text(row_is_null(row, 8) ? NULL : row_text(row, 8)),
                     "partition", json_text(row_is_null(row, 9) ? NULL : row_text(row, 9)),
                     "attempt", (json_int_t)row_number(row, 10), "alias",
                     json_text(row_is_null(row, 11) ? NULL : row_text(row, 11)));
}

json_t *job_describe(struct request *request, int64_t job)
{
    AUTO_ROWS sqlite3_stmt *row = db_select(request->db, SELECT_JOBS " WHERE id = ?1", DB_INT(job));

    return db_next(request->db, row) ? describe_job(request, row) : NULL;
}

static int answer_jobs(struct request *request)
{
    const char *node_name = request_text(request, "node"), *user = request_text(request, "user");
    uid_t uid = 0;
    bool has_uid = user && user_find(user, &uid) == 0;
    int64_t node = 0, from = INT64_MIN, to = INT64_MAX;
    AUTO_ROWS sqlite3_stmt *rows = NULL;
    struct page page;
    int r = request_page(request, &page);

    if (r == 0)
        r = request_time(request, "from", &from);
    if (r == 0)
        r = request_time(request, "to", &to);
    if (r == 0 && node_name)
        r = find_node(request, node_name, &node);
    if (r < 0)
        return r;
    if (from > to)
        return refuse_parameter(request, "'from' must be before 'to'");
    rows = db_select(
        request->db,
        SELECT_JOBS " WHERE " VISIBLE " AND (start, id) < (?3, ?4) AND start <= ?6"
                    " AND (stop IS NULL OR stop >= ?5)"
                    " AND (?7 IS NULL OR ?7 = user OR ?9 = uid)"
                    " AND (?8 = 0 OR id IN (SELECT job FROM job_nodes WHERE node = ?8))"
                    " ORDER BY start DESC, id DESC",
        VIEWER(request), DB_INT(page.resumed ? page.cursor[0] : INT64_MAX), DB_INT(page.cursor[1]),
        DB_INT(from), DB_INT(to), DB_TEXT(user), DB_INT(node), DB_INT_IF(has_uid, uid));
    return request_list(request, &page, "jobs", rows, describe_job);
}

static void add_ranks(struct request *request, int64_t launch, json_int_t number, json_t *ranks)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(request->db,
                  "SELECT rank, nodes.name, pid, ranks.name, start, stop FROM ranks"
                  " JOIN nodes ON nodes.id = node WHERE launch = ?1 ORDER BY rank",
                  DB_INT(launch));

    while (db_next(request->db, rows)) {
        json_t *rank =
            json_pack("{sI sI so sI so so so}", "launch", number, "rank",
                      (json_int_t)row_number(rows, 0), "node", json_text(row_text(rows, 1)), "pid",
                      (json_int_t)row_number(rows, 2), "name", json_text(row_text(rows, 3)),
                      "start", row_seconds(rows, 4), "end", row_seconds(rows, 5));

        request->body.failed |= json_array_append_new(ranks, rank) < 0;
    }
}

static void add_launches(struct request *request, int64_t job, json_t *launches, json_t *ranks)
{
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        request->db,
        "SELECT id, name, max(size, (SELECT count(*) FROM ranks WHERE launch = l.id)), start,"
        " (SELECT CASE WHEN count(*) = count(stop) THEN max(stop) END FROM launch_nodes"
        " WHERE launch = l.id) FROM launches l WHERE job = ?1 AND " SQL_LAUNCH_COUNTS
        " ORDER BY start, id",
        DB_INT(job));

    for (json_int_t number = 0; db_next(request->db, rows); number++) {
        json_t *launch =
            json_pack("{sI so sI so so}", "launch", number, "name", json_text(row_text(rows, 1)),
                      "size", (json_int_t)row_number(rows, 2), "start", row_seconds(rows, 3), "end",
                      row_seconds(rows, 4));

        request->body.failed |= json_array_append_new(launches, launch) < 0;
        add_ranks(request, row_number(rows, 0), number, ranks);
    }
}

static int answer_job(struct request *request)
{
    AUTO_JSON json_t *launches = json_array();
    AUTO_JSON json_t *ranks = json_array();
    AUTO_JSON json_t *answer = NULL;
    int64_t job;
    int r = find_job(request, request->subject, &job);

    if (r < 0)
        return r;
    answer = job_describe(request, job);
    add_launches(request, job, launches, ranks);
    request->body.failed |= json_object_set(answer, "launches", launches) < 0 ||
                            json_object_set(answer, "ranks", ranks) < 0;
    r = request->body.failed ? -ENOMEM : totals_describe(request->db, job, answer);
    return r < 0 ? refuse_work(request, r) : request_answer(request, TAKE(answer));
}

const struct route jobs_route = {
    .path = "/api/v1/jobs",
    .summary = "The jobs that the caller may see, newest first",
    .parameters = PARAMETERS(PARAMETER("node", "Only jobs on this node"),
                             PARAMETER("user", "Only jobs of this user, by name or number"),
                             WINDOW_PARAMETERS),
    .answer = "{jobs:[{" JOB_MEMBERS "}] next:string?}",
    .list = "jobs",
    .run = answer_jobs,
};

const struct route job_route = {
    .path = "/api/v1/jobs/{job}",
    .summary = "A job by its key, or the latest with that id",
    .answer = "{" JOB_MEMBERS
              " launches:[{launch:integer name:string size:integer start:number end:number?}]"
              " ranks:[{launch:integer rank:integer node:string pid:integer name:string"
              " start:number end:number? totals:" TOTALS_SHAPE "}] totals:" TOTALS_SHAPE "}",
    .run = answer_job,
};
