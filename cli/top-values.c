/* Asks for the values of a list's rows, in queries that a large cluster can answer too. */
#include "cli/top-values.h"

#include "base/timetext.h"

struct asking {
    struct client *client;
    enum top_level level;
    json_t *rows;
    const char *tracks;
    struct top_span span;
    struct error *err;
};

json_t *top_identity(enum top_level level, const json_t *item)
{
    if (level == TOP_NODES || level == TOP_JOBS)
        return json_string(json_text_at(item, level == TOP_NODES ? "node" : "job_key"));
    if (level == TOP_THREADS)
        return json_sprintf("%d", json_integer_at(item, "tid"));
    return json_sprintf("%d.%d", json_integer_at(item, "launch"), json_integer_at(item, "rank"));
}

/* The first and the last step may lie mostly outside the span, and then count for little. */
static double value_of(const json_t *series, struct top_span span)
{
    double sum = 0, seconds = 0, latest = NAN, start = json_number_at(series, "start");
    const json_t *value;
    size_t i;

    json_array_foreach (json_object_get(series, "v"), i, value) {
        double stop = json_number_value(json_array_get(json_object_get(series, "t"), i));
        double inside = fmax(fmin(stop, span.to) - fmax(start, span.from), 0);

        start = stop;
        if (json_is_number(value)) {
            latest = json_number_value(value);
            sum += latest * inside;
            seconds += inside;
        }
    }
    return span.past && seconds > 0 ? sum / seconds : latest;
}

/* `job` and `nodes` are NULL for all. */
static int ask(const struct asking *asking, const char *job, const char *nodes)
{
    static const char *const scopes[] = {
        [TOP_NODES] = "node", [TOP_JOBS] = "job", [TOP_RANKS] = "rank", [TOP_THREADS] = "thread"};
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE], step[TIME_TEXT_SIZE], limit[TIME_TEXT_SIZE];
    struct top_span span = asking->span;
    int64_t step_ms = llround(1000 * (span.to - span.from) / TOP_POINTS);
    const struct parameter parameters[] = {
        {"track", asking->tracks},
        {"scope", scopes[asking->level]},
        {"job", job},
        {"node", nodes},
        {"from", seconds_format(from, llround(span.from * 1000) * MSEC)},
        {"to", seconds_format(to, (llround(span.to * 1000) + 1) * MSEC)},
        {"step", duration_format(step, MAX(step_ms, 100) * MSEC)},
        {"limit", limit},
        {0},
    };
    AUTO_JSON json_t *answer = NULL;
    const json_t *series;
    size_t i;
    int r;

    snprintf(limit, sizeof(limit), "%d", PAGE_MAX);
    r = client_get_all(asking->client, ROUTE("query"), parameters, "series", &answer, asking->err);
    json_array_foreach (json_object_get(answer, "series"), i, series) {
        AUTO_JSON json_t *name = top_identity(asking->level, json_object_get(series, "labels"));

        json_object_set_new(json_object_get(asking->rows, json_string_value(name)),
                            json_text_at(series, "track"), json_rounded(value_of(series, span), 3));
    }
    return r;
}

/* The collector reads all of a query's nodes again for each page, so each query fits one. */
static int ask_by_nodes(const struct asking *asking, const char *job)
{
    AUTO_JSON json_t *counts = json_object();
    AUTO(buf_free) struct buf nodes = {0};
    json_int_t rows = 0;
    const char *name;
    json_t *item;
    int r = 0;

    json_object_foreach (asking->rows, name, item) {
        const char *node = json_text_at(item, "node");
        json_int_t before = json_integer_value(json_object_get(counts, node));

        if (node[0] && json_object_set_new(counts, node, json_integer(before + 1)) < 0)
            return error_memory(asking->err);
    }
    json_object_foreach (counts, name, item) {
        rows += json_integer_value(item);
        buf_printf(&nodes, "%s%s", nodes.size ? "," : "", name);
        if (rows < TOP_ROWS_AT_ONCE && nodes.size < TOP_NODE_LIST_SIZE &&
            json_object_iter_next(counts, json_object_key_to_iter(name)))
            continue;
        buf_put_u8(&nodes, 0);
        r = nodes.failed ? error_memory(asking->err) : ask(asking, job, (const char *)nodes.data);
        if (r < 0)
            break;
        buf_clear(&nodes);
        rows = 0;
    }
    return r;
}

/* All jobs at once cost a reading of every node, and may have more series than a query may. */
static int ask_of_jobs(const struct asking *asking, bool few)
{
    int r = few ? -EINVAL : ask(asking, NULL, NULL);
    const char *key;
    json_t *row;

    if (r != -EINVAL)
        return r;
    json_object_foreach (asking->rows, key, row) {
        r = ask(asking, key, NULL);
        if (r < 0)
            break;
    }
    return r;
}

int top_add_values(struct client *client, const struct top_list *list, json_t *rows,
                   const char *tracks, struct top_span span, struct error *err)
{
    const struct asking asking = {client, list->level, rows, tracks, span, err};

    if (json_object_size(rows) == 0 || !(span.from > 0 && span.from <= span.to))
        return 0;
    if (list->level == TOP_JOBS)
        return ask_of_jobs(&asking, list->node[0] != 0);
    return ask_by_nodes(&asking, list->job[0] ? list->job : NULL);
}
