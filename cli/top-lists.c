/* Makes the rows of the four lists of `rankmon top` from the API's answers. */
#include "cli/top.h"

#include "base/clock.h"
#include "base/timetext.h"
#include "cli/top-values.h"

#define TASK_TRACKS                                                                                \
    "task_cpu_usr,task_cpu_sys,task_runq_wait,task_rss,task_read,task_write,mpi_time"

struct fetch {
    struct client *client;
    struct top_list *list;
    bool recorded; /* a run folder, where nothing runs any more */
    json_t *rows;
    json_t *by_identity;
    struct error *err;
};

static void fetch_free(struct fetch *fetch)
{
    json_decref(fetch->rows);
    json_decref(fetch->by_identity);
}

static const char *given(const char *text)
{
    return text[0] ? text : NULL;
}

/* Takes the row over. */
static int add_row(struct fetch *fetch, json_t *row)
{
    if (json_array_append_new(fetch->rows, row) < 0 ||
        json_object_set_new(row, "identity", top_identity(fetch->list->level, row)) < 0 ||
        json_object_set(fetch->by_identity, json_text_at(row, "identity"), row) < 0)
        return error_memory(fetch->err);
    return 0;
}

static int add_values(struct fetch *fetch, const char *tracks, struct top_span span)
{
    return top_add_values(fetch->client, fetch->list, fetch->by_identity, tracks, span, fetch->err);
}

/* Widens the span to the node's latest samples, by the collector's clock and not this host's. */
static void cover(struct top_span *span, const json_t *node)
{
    double last = json_number_at(node, "last_seen"), interval = json_number_at(node, "interval");
    double lag = (double)TOP_LAG_MAX / SEC;

    span->to = fmax(span->to, last);
    span->from = fmin(span->from,
                      span->past ? json_number_at(node, "first_seen") : last - 2 * interval - lag);
}

static const char *state_of(const json_t *node, bool recorded)
{
    const json_t *source;
    size_t i;

    if (!recorded && !json_is_true(json_object_get(node, "up")))
        return "down";
    json_array_foreach (json_object_get(node, "sources"), i, source) {
        if (text_equal(json_text_at(source, "state"), "failing"))
            return "failing";
    }
    return fabs(json_number_at(node, "clock_offset")) - json_number_at(node, "clock_error") >
                   (double)CLOCK_OFFSET_NOTICEABLE / SEC
               ? "clock"
               : "ok";
}

static int fetch_nodes(struct fetch *fetch)
{
    struct top_span span = {NAN, NAN, fetch->recorded};
    AUTO_JSON json_t *answer = NULL;
    size_t i, down = 0;
    const json_t *node;
    int r = client_get_all(fetch->client, ROUTE("nodes"), NULL, "nodes", &answer, fetch->err);

    json_array_foreach (json_object_get(answer, "nodes"), i, node) {
        const char *name = json_text_at(node, "name"), *state = state_of(node, fetch->recorded);

        r = add_row(fetch, json_pack("{ss ss sO?}", "node", name, "state", state, "cpus",
                                     json_object_get(node, "cpus")));
        if (r < 0)
            break;
        if (text_equal(state, "down"))
            down += json_object_del(fetch->by_identity, name) == 0; /* it gets no values */
        else
            cover(&span, node);
    }
    if (r < 0)
        return r;
    snprintf(fetch->list->title, sizeof(fetch->list->title), "Nodes: %zu, %zu down",
             json_array_size(fetch->rows), down);
    return add_values(fetch, "cpu_usr,cpu_sys,cpu_iowait,load1,mem_used,disk_io,fs_io,net_io",
                      span);
}

/* The latest samples of the job's first node, if that is up; else the span stays as it is. */
static int cover_job(struct fetch *fetch, const json_t *job, struct top_span *span)
{
    const char *name = json_string_value(json_array_get(json_object_get(job, "nodes"), 0));
    AUTO_JSON json_t *node = NULL;
    int r = name ? client_get(fetch->client, ROUTE("nodes", name), NULL, &node, fetch->err) : 0;

    if (span->past || json_is_true(json_object_get(node, "up")))
        cover(span, node);
    return r;
}

static int fetch_jobs(struct fetch *fetch)
{
    struct top_list *list = fetch->list;
    const struct parameter parameters[] = {
        {"node", given(list->node)}, {"from", fetch->recorded ? NULL : "now"}, {0}};
    struct top_span span = {NAN, NAN, fetch->recorded};
    double now = (double)clock_now(CLOCK_REALTIME) / SEC;
    AUTO_JSON json_t *answer = NULL;
    const json_t *job;
    size_t i;
    int r = client_get_all(fetch->client, ROUTE("jobs"), parameters, "jobs", &answer, fetch->err);

    json_array_foreach (json_object_get(answer, "jobs"), i, job) {
        const json_t *nodes = json_object_get(job, "nodes");
        double seconds = fmin(json_number_at(job, "end"), now) - json_number_at(job, "start");

        r = add_row(fetch, json_pack("{ss ss ss ss sI so ss}", "job", json_text_at(job, "id"),
                                     "job_key", json_text_at(job, "key"), "user",
                                     json_text_at(job, "user"), "name", json_text_at(job, "name"),
                                     "nodes", (json_int_t)json_array_size(nodes), "seconds",
                                     json_rounded(fmax(seconds, 0), 3), "node",
                                     given(list->node) || !json_array_size(nodes)
                                         ? list->node
                                         : json_string_value(json_array_get(nodes, 0))));
        if (r == 0 && isnan(span.to))
            r = cover_job(fetch, job, &span);
        if (r < 0)
            break;
    }
    if (r < 0)
        return r;
    snprintf(list->title, sizeof(list->title), "Jobs%s%s: %zu%s", list->node[0] ? " on " : "",
             list->node, json_array_size(fetch->rows),
             client_lack(fetch->client) ? " (yours may be hidden; 'rankmon doctor' says why)" : "");
    return add_values(fetch, TASK_TRACKS, span);
}

static int fetch_ranks(struct fetch *fetch)
{
    struct top_list *list = fetch->list;
    AUTO_JSON json_t *job = NULL;
    int r = client_get(fetch->client, ROUTE("jobs", list->job), NULL, &job, fetch->err);
    double end = json_number_at(job, "end");
    struct top_span span = {isnan(end) ? NAN : json_number_at(job, "start"), end, true};
    json_t *rank;
    size_t i;

    if (r == 0 && isnan(end)) {
        span.past = fetch->recorded;
        r = cover_job(fetch, job, &span);
    }
    json_array_foreach (json_object_get(job, "ranks"), i, rank) {
        if (r == 0 && (span.past || isnan(json_number_at(rank, "end"))))
            r = add_row(fetch, json_incref(rank));
    }
    if (r < 0)
        return r;
    snprintf(list->title, sizeof(list->title), "Ranks of job %s%s: %zu  %s",
             json_text_at(job, "id"), span.past ? " (ended; means)" : "",
             json_array_size(fetch->rows), json_text_at(job, "name"));
    return add_values(fetch, TASK_TRACKS, span);
}

/* The job's first node, or the rank's in the latest launch that has it. */
static int find_node(struct fetch *fetch)
{
    struct top_list *list = fetch->list;
    AUTO_JSON json_t *job = NULL;
    int r = client_get(fetch->client, ROUTE("jobs", list->job), NULL, &job, fetch->err);
    const json_t *node = list->rank < 0 ? json_array_get(json_object_get(job, "nodes"), 0) : NULL;
    const json_t *rank;
    size_t i;

    json_array_foreach (json_object_get(job, "ranks"), i, rank) {
        if (json_integer_at(rank, "rank") == list->rank)
            node = json_object_get(rank, "node");
    }
    if (r == 0 && !json_is_string(node))
        return error_set(fetch->err, ENOENT,
                         "job %s has no such rank; leave --rank out to see them", list->job);
    if (r == 0)
        text_copy(list->node, sizeof(list->node), json_string_value(node));
    return r;
}

static bool is_wanted(const struct top_list *list, const json_t *task)
{
    if (!list->job[0] || text_equal(json_text_at(task, "kind"), "kthread"))
        return true;
    return (text_equal(json_text_at(task, "job_key"), list->job) ||
            text_equal(json_text_at(task, "job"), list->job)) &&
           (list->launch < 0 || json_integer_at(task, "launch") == list->launch) &&
           (list->rank < 0 || json_integer_at(task, "rank") == list->rank);
}

static int fetch_threads(struct fetch *fetch)
{
    struct top_list *list = fetch->list;
    AUTO_JSON json_t *answer = NULL;
    char whose[TIME_TEXT_SIZE] = "the job";
    json_t *task;
    size_t i;
    int r = list->node[0] ? 0 : find_node(fetch);

    if (r == 0)
        r = client_get_all(fetch->client, ROUTE("nodes", list->node, "tasks"), NULL, "tasks",
                           &answer, fetch->err);
    json_array_foreach (json_object_get(answer, "tasks"), i, task) {
        if (r == 0 && is_wanted(list, task))
            r = add_row(fetch, json_incref(task));
    }
    if (r < 0)
        return r;
    if (list->rank >= 0)
        snprintf(whose, sizeof(whose), "rank %d", list->rank);
    if (list->job[0])
        snprintf(list->title, sizeof(list->title), "Threads of %s and the kernel on %s: %zu", whose,
                 list->node, json_array_size(fetch->rows));
    else
        snprintf(list->title, sizeof(list->title), "Threads on %s: %zu", list->node,
                 json_array_size(fetch->rows));
    return 0;
}

int top_fetch(struct client *client, struct top_list *list, json_t **rows, struct error *err)
{
    static int (*const fetchers[TOP_LEVEL_COUNT])(struct fetch *) = {fetch_nodes, fetch_jobs,
                                                                     fetch_ranks, fetch_threads};
    AUTO(fetch_free) struct fetch fetch = {client, list, false, json_array(), json_object(), err};
    AUTO_JSON json_t *health = NULL;
    int r = client_get(client, ROUTE("health"), NULL, &health, err);

    fetch.recorded = json_is_true(json_object_get(health, "read_only"));
    if (r == 0)
        r = fetchers[list->level](&fetch);
    if (r == 0)
        *rows = TAKE(fetch.rows);
    return r;
}
