/* The route /slow-nodes: where the causes of ended jobs' findings lay again and again. */
#include "collector/api/routes.h"
#include "collector/api/verdicts.h"

/* Those that a node can be to blame for, whatever job it runs. */
#define NODE_KINDS "interference,io_bound,network,memory_pressure"

/* The rows that count: ?3 is the kinds, and ?4 and ?5 the window in which their jobs ended. */
#define SLOWDOWNS                                                                                  \
    " FROM nodes CROSS JOIN verdict_nodes f ON f.node = nodes.id"                                  \
    " CROSS JOIN verdicts v ON v.job = f.job CROSS JOIN jobs ON jobs.id = f.job"                   \
    " WHERE f.stop BETWEEN ?4 AND ?5 AND " SQL_VISIBLE " AND " SQL_FOR_VIEWER                      \
    " AND " SQL_KIND_AMONG("?3")

struct survey {
    struct request *request;
    const char *kinds;
    struct window window;
};

#define SURVEY(survey)                                                                             \
    VIEWER((survey)->request), DB_TEXT((survey)->kinds), DB_INT((survey)->window.from),            \
        DB_INT((survey)->window.to)

static json_t *texts_of(struct db *db, sqlite3_stmt *found)
{
    AUTO_ROWS sqlite3_stmt *rows = found;
    json_t *texts = json_array();

    while (db_next(db, rows))
        json_array_append_new(texts, json_text(row_text(rows, 0)));
    return texts;
}

static json_t *describe_node(const struct survey *survey, sqlite3_stmt *row)
{
    struct db *db = survey->request->db;
    struct db_value node = DB_INT(row_number(row, 0));
    json_t *kinds = texts_of(db, db_select(db,
                                           "SELECT kind" SLOWDOWNS " AND node = ?6 GROUP BY kind"
                                           " ORDER BY total(f.lost) DESC, kind",
                                           SURVEY(survey), node));
    json_t *culprits =
        texts_of(db, db_select(db,
                               "SELECT culprit" SLOWDOWNS " AND node = ?6 AND culprit NOTNULL"
                               " GROUP BY culprit ORDER BY total(f.lost) DESC, culprit LIMIT ?7",
                               SURVEY(survey), node, DB_INT(SLOW_NODES_CULPRITS)));
    json_int_t run =
        db_number(db,
                  "SELECT count(DISTINCT job) FROM job_nodes n JOIN jobs j ON j.id = job"
                  " WHERE node = ?6 AND j.stop BETWEEN ?4 AND ?5 AND " SQL_VISIBLE,
                  SURVEY(survey), node);

    return json_pack("{so sI sI so so so so}", "name", json_text(row_text(row, 1)), "jobs",
                     (json_int_t)row_number(row, 2), "jobs_run", run, "seconds_lost",
                     row_lost(row, 3), "last", row_seconds(row, 4), "kinds", kinds, "culprits",
                     culprits);
}

/* The order has three keys, so the cursor is the number of nodes already given. */
static int list_nodes(const struct survey *survey, int64_t least, struct page *page)
{
    struct request *request = survey->request;
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(request->db,
                  "SELECT nodes.id, nodes.name, count(DISTINCT f.job) AS slowed,"
                  " total(f.lost) AS cost, max(f.stop)" SLOWDOWNS " GROUP BY nodes.id"
                  " HAVING slowed >= ?6 ORDER BY slowed DESC, cost DESC, nodes.id"
                  " LIMIT -1 OFFSET ?7",
                  SURVEY(survey), DB_INT(least), DB_INT(page->cursor[0]));
    json_t *nodes = json_array();
    int64_t count = 0;
    bool more;

    for (; (more = db_next(request->db, rows)) && count < page->limit; count++)
        request->body.failed |= json_array_append_new(nodes, describe_node(survey, rows)) < 0;
    page->cursor[0] += count;
    return request_answer(request,
                          json_pack("{so so}", "nodes", nodes, "next", page_next(page, more)));
}

static int answer_slow_nodes(struct request *request)
{
    struct survey survey = {request, NODE_KINDS,
                            request_default_window(request, request->now, SLOW_NODES_WINDOW)};
    int64_t least = SLOW_NODES_JOBS_DEFAULT;
    struct page page;
    int r = request_page(request, &page);

    if (r == 0)
        r = request_window(request, &survey.window);
    if (r == 0)
        r = request_kinds(request, false, &survey.kinds);
    if (r == 0)
        r = request_integer(request, "min_jobs", 1, INT32_MAX, &least);
    if (r < 0)
        return r;
    page_hold_window(&page, &survey.window);
    return list_nodes(&survey, least, &page);
}

const struct route slow_nodes_route = {
    .path = "/api/v1/slow-nodes",
    .summary = "The nodes that slowed the most of the caller's jobs that ended in a window, by "
               "default the last week",
    .parameters = PARAMETERS(
        WINDOW_PARAMETERS,
        PARAMETER("finding", "The kinds that count, with commas, or any; by default " NODE_KINDS),
        PARAMETER("min_jobs", "Only nodes that slowed so many jobs or more; by default 2")),
    .answer = "{nodes:[{name:string jobs:integer jobs_run:integer seconds_lost:number last:number"
              " kinds:[string] culprits:[string]}] next:string?}",
    .list = "nodes",
    .run = answer_slow_nodes,
};
