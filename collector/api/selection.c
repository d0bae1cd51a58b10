/* Turns the parameters of /query into a query, or into a refusal that names the wrong one. */
#include "base/hostlist.h"
#include "base/text.h"
#include "base/timetext.h"
#include "collector/api/routes.h"

#include <inttypes.h>

static int choose_scope(struct request *request, const struct track *track, enum scope *scope)
{
    const char *name = request_text(request, "scope");
    char known[64] = "";
    int found = name ? scope_find(name) : (int)track_default_scope(track);

    if (!name && request_text(request, "rank") && track_has_scope(track, SCOPE_RANK))
        found = SCOPE_RANK;
    if (found >= 0 && track_has_scope(track, found)) {
        *scope = found;
        return 0;
    }
    for (int i = 0; i < SCOPE_COUNT; i++) {
        size_t used = strlen(known);

        if (track_has_scope(track, i))
            snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "", scope_name(i));
    }
    return refuse_parameter(request, "scope: %s has no scope '%.100s'; it has %s", track->name,
                            name, known);
}

static int take_track(struct request *request, const char *name, void *data)
{
    struct query *query = data;
    const struct track *track = track_find(name);
    struct selected_track *selected;

    if (!track)
        return refuse(request, 400, "unknown_track",
                      "there is no track '%.100s'; 'rankmon tracks' or /api/v1/tracks lists them",
                      name);
    for (size_t i = 0; i < query->tracks.count; i++) {
        if (query->tracks.items[i].track == track)
            return 0;
    }
    selected = array_add(&query->tracks);
    if (!selected)
        return refuse_work(request, -ENOMEM);
    selected->track = track;
    return choose_scope(request, track, &selected->scope);
}

static int take_label(struct request *request, const char *name, void *data)
{
    struct query *query = data;
    int label = label_find(name);

    if (label < 0)
        return refuse_parameter(request,
                                "by: '%.100s' is none of node, cpu, device, job, launch, rank, "
                                "tid and event",
                                name);
    query->by |= 1U << label;
    return 0;
}

static int read_aggregate(struct request *request, const char *name, enum aggregate least,
                          enum aggregate *value)
{
    static const char *const names[] = {[AGGREGATE_SUM] = "sum",
                                        [AGGREGATE_MEAN] = "mean",
                                        [AGGREGATE_MIN] = "min",
                                        [AGGREGATE_MAX] = "max"};
    const char *text = request_text(request, name);

    for (size_t i = least; text && i < COUNT_OF(names); i++) {
        if (text_equal(text, names[i])) {
            *value = (enum aggregate)i;
            return 0;
        }
    }
    return text ? refuse_parameter(request, "%s: '%.100s' is none of %smean, min and max", name,
                                   text, least == AGGREGATE_SUM ? "sum, " : "")
                : 0;
}

static int read_arithmetic(struct request *request, struct query *query)
{
    const char *step = request_text(request, "step");
    int r;

    if (step && duration_parse(step, &query->step, &request->error) < 0)
        return refuse_parameter(request, "step: %s", request->error.text);
    if (step && query->step < QUERY_STEP_MIN)
        return refuse_parameter(request, "step: '%.100s' is too short; use 1ms or more", step);
    query->over_time = AGGREGATE_MEAN;
    r = read_aggregate(request, "agg", AGGREGATE_MEAN, &query->over_time);
    if (r == 0)
        r = read_aggregate(request, "reduce", AGGREGATE_SUM, &query->across);
    if (r == 0)
        r = request_each(request, "by", take_label, query);
    if (r == 0 && query->by && !query->across)
        return refuse_parameter(request, "'by' needs 'reduce'; add reduce=sum, mean, min or max");
    return r;
}

struct node_filter {
    struct request *request;
    bool strict; /* a range may name nodes that never reported, but a plain list may not */
    struct map ids;
};

static void node_filter_free(struct node_filter *filter)
{
    map_free(&filter->ids);
}

static int allow_node(const char *name, void *data, struct error *err UNUSED)
{
    struct node_filter *filter = data;
    int64_t node;
    int r = find_node(filter->request, name, &node);

    if (r < 0)
        return filter->strict ? -ENOENT : 0;
    return map_put(&filter->ids, (uint64_t)node, filter);
}

static int read_node_filter(struct request *request, const char *list, struct node_filter *filter)
{
    struct error err;
    int64_t unused;
    int r;

    filter->strict = !strchr(list, '[');
    r = hostlist_each(list, allow_node, filter, &err);
    if (r == -ENOMEM)
        return refuse_work(request, r);
    if (r < 0 && r != -ENOENT)
        return refuse_parameter(request, "node: %s", err.text);
    return r == 0 && filter->ids.count == 0 ? find_node(request, list, &unused) : r;
}

/* Whether a selected rank, or any rank of the selected launch, ran on the node. */
static bool node_has_ranks(struct request *request, const struct query *query, int64_t node)
{
    struct range all = {0, INT32_MAX};
    bool found = false;

    for (size_t i = 0; !found && i < MAX(query->ranks.count, 1); i++) {
        struct range range = query->ranks.count ? query->ranks.items[i] : all;

        found = db_number(request->db,
                          "SELECT 1 FROM launch_nodes n JOIN launches l ON l.id = n.launch"
                          " JOIN jobs j ON j.id = l.job WHERE n.node = ?1 AND ?2 IN (0, l.job)"
                          " AND (?6 OR uid = ?7) AND " SQL_LAUNCH_COUNTS
                          " AND (?3 < 0 OR ?3 = " SQL_LAUNCH_NUMBER ") AND EXISTS (SELECT 1 FROM"
                          " ranks WHERE launch = l.id AND node = ?1 AND rank BETWEEN ?4 AND ?5)",
                          DB_INT(node), DB_INT(query->job), DB_INT(query->launch),
                          DB_INT(range.first), DB_INT(range.last), DB_INT(query->viewer.admin),
                          DB_INT_IF(query->viewer.known, query->viewer.uid));
    }
    return found;
}

static int read_nodes(struct request *request, struct query *query)
{
    AUTO(node_filter_free) struct node_filter filter = {.request = request};
    const char *list = request_text(request, "node");
    bool by_rank = query->launch >= 0 || query->ranks.count > 0;
    AUTO_ROWS sqlite3_stmt *rows = NULL;
    int r = list ? read_node_filter(request, list, &filter) : 0;

    if (r < 0)
        return r;
    rows = db_select(request->db,
                     "SELECT id, name FROM nodes"
                     " WHERE ?1 = 0 OR id IN (SELECT node FROM job_nodes WHERE job = ?1)",
                     DB_INT(query->job));
    while (db_next(request->db, rows)) {
        int64_t id = row_number(rows, 0);
        struct selected_node *node;

        if ((list && !map_get(&filter.ids, (uint64_t)id)) ||
            (by_rank && !node_has_ranks(request, query, id)))
            continue;
        node = array_add(&query->nodes);
        if (node)
            *node = (struct selected_node){id, strdup(row_text(rows, 1))};
        if (!node || !node->name)
            return refuse_work(request, -ENOMEM);
    }
    if (by_rank && query->nodes.count == 0)
        return refuse(request, 404, "unknown_rank",
                      "no such launch or rank ran there; 'rankmon jobs JOB' or /api/v1/jobs/JOB "
                      "lists a job's ranks");
    return 0;
}

static int read_job(struct request *request, struct query *query)
{
    const char *job = request_text(request, "job");
    int64_t launches;
    int r = job ? find_job(request, job, &query->job) : 0;

    query->launch = -1;
    if (r == 0)
        r = request_integer(request, "launch", 0, INT32_MAX, &query->launch);
    if (r < 0 || !job || query->launch < 0)
        return r;
    launches = db_number(request->db,
                         "SELECT count(*) FROM launches l WHERE job = ?1 AND " SQL_LAUNCH_COUNTS,
                         DB_INT(query->job));
    if (query->launch >= launches)
        return refuse(request, 404, "unknown_launch",
                      "the job has no launch %" PRId64 "; it has %" PRId64 ", numbered from 0",
                      query->launch, launches);
    return 0;
}

int select_series(struct request *request, struct query *query)
{
    int r;

    query->viewer = request->viewer;
    if (!request_text(request, "track"))
        return refuse_parameter(request, "'track' is missing; name one, as in track=cpu_usr");
    r = request_each(request, "track", take_track, query);
    if (r == 0)
        r = request_ranges(request, "rank", &query->ranks);
    if (r == 0)
        r = read_arithmetic(request, query);
    if (r == 0)
        r = read_job(request, query);
    if (r == 0)
        r = read_nodes(request, query);
    if (r < 0)
        return r;
    query->window = query->job
                        ? job_window(request, query->job)
                        : request_default_window(request, request->now, QUERY_WINDOW_DEFAULT);
    return request_window(request, &query->window);
}
