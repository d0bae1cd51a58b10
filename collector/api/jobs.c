/* The routes /jobs and /jobs/{job}. */
#include "base/timetext.h"
#include "collector/api/routes.h"
#include "collector/api/verdicts.h"
#include "collector/store/totals.h"

/* What follows the first column, which is a job's place in the order of a list. */
#define JOB_COLUMNS                                                                                \
    ", id, key, given_id, name, user, uid, stop, account, partition_name, attempt, alias, start"   \
    " FROM jobs"

int find_job(struct request *request, const char *name, int64_t *job)
{
    *job = db_number(
        request->db,
        "SELECT id FROM jobs WHERE (key = ?3 OR given_id = ?3 OR alias = ?3) AND " SQL_VISIBLE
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
    json_t *job =
        json_pack("{so so so so sI so so so so so sI so}", "key", json_text(row_text(row, 2)), "id",
                  json_text(row_text(row, 3)), "name", json_text(row_text(row, 4)), "user",
                  describe_user(row_text(row, 5), (uid_t)row_number(row, 6)), "uid",
                  (json_int_t)row_number(row, 6), "start", row_seconds(row, 12), "end",
                  row_seconds(row, 7), "nodes", describe_nodes(request, row_number(row, 1)),
                  "account", json_text(row_is_null(row, 8) ? NULL : row_text(row, 8)), "partition",
                  json_text(row_is_null(row, 9) ? NULL : row_text(row, 9)), "attempt",
                  (json_int_t)row_number(row, 10), "alias",
                  json_text(row_is_null(row, 11) ? NULL : row_text(row, 11)));

    verdict_describe(request, row_number(row, 1), job);
    return job;
}

json_t *job_describe(struct request *request, int64_t job)
{
    AUTO_ROWS sqlite3_stmt *row =
        db_select(request->db, "SELECT 0" JOB_COLUMNS " WHERE id = ?1", DB_INT(job));

    return db_next(request->db, row) ? describe_job(request, row) : NULL;
}

struct job_filter {
    int64_t from, to, node;
    const char *user, *search, *state, *kinds, *sort;
    struct db_value uid, min_lost, min_waste;
};

/* `words` has commas between them. */
static int request_word(struct request *request, const char *name, const char *words,
                        const char **word)
{
    const char *text = request_text(request, name);

    for (const char *at = words; text && *at; at += *at == ',') {
        size_t length = strcspn(at, ",");

        if (strlen(text) == length && strncmp(at, text, length) == 0)
            *word = text;
        at += length;
    }
    if (text && *word != text)
        return refuse_parameter(request, "%s: '%.100s' is none of %s", name, text, words);
    return 0;
}

/* As microseconds, or SQL's NULL. */
static int request_least(struct request *request, const char *name, struct db_value *least)
{
    const char *text = request_text(request, name);
    int64_t duration = 0;
    struct error err;

    if (text && duration_parse(text, &duration, &err) < 0)
        return refuse_parameter(request, "%s: %s", name, err.text);
    *least = DB_INT_IF(text, duration / USEC);
    return 0;
}

static int read_filter(struct request *request, struct job_filter *filter)
{
    const char *node = request_text(request, "node"), *user = request_text(request, "user");
    uid_t uid = 0;
    bool has_uid = user && user_find(user, &uid) == 0;
    int r;

    *filter = (struct job_filter){.from = INT64_MIN,
                                  .to = INT64_MAX,
                                  .user = user,
                                  .search = request_text(request, "search"),
                                  .sort = "start",
                                  .uid = DB_INT_IF(has_uid, uid)};
    r = request_time(request, "from", &filter->from);
    if (r == 0)
        r = request_time(request, "to", &filter->to);
    if (r == 0 && node)
        r = find_node(request, node, &filter->node);
    if (r == 0)
        r = request_word(request, "state", "running,ended", &filter->state);
    if (r == 0)
        r = request_word(request, "sort", "start,lost,waste", &filter->sort);
    if (r == 0)
        r = request_kinds(request, true, &filter->kinds);
    if (r == 0)
        r = request_least(request, "min_lost", &filter->min_lost);
    if (r == 0)
        r = request_least(request, "min_waste", &filter->min_waste);
    if (r == 0 && filter->from > filter->to)
        r = refuse_parameter(request, "'from' must be before 'to'");
    return r;
}

/* clang-format off */
#define HAS_FINDING "EXISTS (SELECT 1 FROM verdict_findings f WHERE f.job = v.job AND " SQL_FOR_VIEWER

#define LIST_JOBS(place)                                                                           \
    "SELECT " place JOB_COLUMNS " LEFT JOIN verdicts v ON job = id"                                \
    " WHERE " SQL_VISIBLE " AND (" place ", id) < (?3, ?4)"                                        \
    " AND start <= ?6 AND (stop IS NULL OR stop >= ?5)"                                            \
    " AND (?7 IS NULL OR ?7 = user OR ?9 = uid)"                                                   \
    " AND (?8 = 0 OR id IN (SELECT job FROM job_nodes WHERE node = ?8))"                           \
    " AND (?10 IS NULL OR instr(lower(printf('%s\n%s\n%s\n%s\n%s\n%s', key, given_id, alias,"      \
    " name, user, account)), lower(?10)))"                                                         \
    " AND (?11 IS NULL OR (?11 = 'running') = (stop IS NULL))"                                     \
    " AND (?12 IS NULL OR CASE ?12 WHEN 'none' THEN v.job NOTNULL AND NOT " HAS_FINDING ")"        \
    " ELSE " HAS_FINDING " AND " SQL_KIND_AMONG("?12") ") END)"                                    \
    " AND (?13 IS NULL OR lost >= ?13) AND (?14 IS NULL OR waste >= ?14)"                          \
    " ORDER BY 1 DESC, id DESC LIMIT ?15"

#define FILTER(request, page, filter)                                                              \
    VIEWER(request), DB_INT((page).resumed ? (page).cursor[0] : INT64_MAX),                        \
    DB_INT((page).cursor[1]), DB_INT((filter).from), DB_INT((filter).to), DB_TEXT((filter).user),  \
    DB_INT((filter).node), (filter).uid, DB_TEXT((filter).search), DB_TEXT((filter).state),        \
    DB_TEXT((filter).kinds), (filter).min_lost, (filter).min_waste, DB_INT((page).limit + 1)
/* clang-format on */

static int answer_jobs(struct request *request)
{
    AUTO_ROWS sqlite3_stmt *rows = NULL;
    struct job_filter filter;
    struct page page = {0};
    int r = read_filter(request, &filter);

    if (r == 0)
        r = request_page(request, &page);
    if (r < 0)
        return r;
    /* Only a statement of its own can go by the index of starts. */
    if (text_equal(filter.sort, "start"))
        rows = db_select(request->db, LIST_JOBS("start"), FILTER(request, page, filter));
    else
        rows = db_select(request->db,
                         LIST_JOBS("coalesce(CASE ?16 WHEN 'lost' THEN lost ELSE waste END, -1)"),
                         FILTER(request, page, filter), DB_TEXT(filter.sort));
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
    .summary = "The jobs that the caller may see, by default newest first",
    .parameters = PARAMETERS(
        PARAMETER("node", "Only jobs on this node"),
        PARAMETER("user", "Only jobs of this user, by name or number"), WINDOW_PARAMETERS,
        PARAMETER("search",
                  "Only jobs with this text in their key, id, alias, name, user or account"),
        PARAMETER("state", "Only jobs that are running, or only those that have ended"),
        PARAMETER("finding",
                  "Only jobs with a finding of these kinds, with commas; or any, or none"),
        PARAMETER("min_lost", "Only jobs that lost so much time or more, as in 10m"),
        PARAMETER("min_waste", "Only jobs that wasted so much CPU time or more, as in 100h"),
        PARAMETER("sort", "By start, lost or waste; the greatest comes first")),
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
