/* Chooses what report.html holds, and gathers its job, its report and its profile. */
#include "cli/html-data.h"

#include "base/clock.h"

#define TIMELINE_PARAMETERS_MAX 7

int html_ask_timeline(struct html_data *data, const struct parameter *parameters, json_t **answer,
                      struct error *err)
{
    struct parameter all[TIMELINE_PARAMETERS_MAX + 2] = {
        {"launch", data->launch[0] ? data->launch : NULL}};

    for (size_t i = 0; i < TIMELINE_PARAMETERS_MAX && parameters[i].name; i++)
        all[i + 1] = parameters[i];
    return client_get(data->client, ROUTE("jobs", data->job, "timeline"), all, answer, err);
}

void html_note_partial(struct html_data *data, const char *what)
{
    json_object_set_new(json_object_get(data->root, "partial"), what, json_true());
}

static int count_bytes(const char *bytes, size_t size, void *data)
{
    size_t *count = data;

    for (size_t i = 0; i < size; i++)
        *count += bytes[i] == '<' ? strlen("\\u003c") : 1;
    return 0;
}

void html_fit(struct html_data *data, json_t *list, const char *what)
{
    const size_t most = MIN(data->room, HTML_LIST_SIZE);
    size_t used = 0, kept = 0;

    for (; kept < json_array_size(list); kept++) {
        size_t with = used + strlen(",");

        json_dump_callback(json_array_get(list, kept), count_bytes, &with, JSON_STYLE);
        if (with > most)
            break;
        used = with;
    }
    data->room -= used;
    if (kept < json_array_size(list))
        html_note_partial(data, what);
    while (json_array_size(list) > kept)
        json_array_remove(list, json_array_size(list) - 1);
}

static void fit_lists(struct html_data *data, json_t *object, const char *what)
{
    const char *name;
    json_t *member;

    json_object_foreach (object, name, member)
        html_fit(data, member, what);
}

static void filter(json_t *list, bool (*keeps)(const struct html_data *, const json_t *, size_t),
                   const struct html_data *data)
{
    size_t kept = 0;

    for (size_t i = 0; i < json_array_size(list); i++) {
        if (keeps(data, json_array_get(list, i), i))
            json_array_set(list, kept++, json_array_get(list, i));
    }
    while (json_array_size(list) > kept)
        json_array_remove(list, json_array_size(list) - 1);
}

static bool is_of_launch(const struct html_data *data, const json_t *item, size_t place UNUSED)
{
    return json_integer_at(item, "launch") == strtol(data->launch, NULL, 10);
}

static bool is_named(const struct html_data *data, int rank)
{
    for (size_t i = 0; i < data->named_count; i++) {
        if (data->named[i] == rank)
            return true;
    }
    return false;
}

static bool is_kept(const struct html_data *data, const json_t *item, size_t place)
{
    int rank = json_integer_at(item, "rank");

    return (rank < 0 ? (int)place : rank) % data->stride == 0 || is_named(data, rank);
}

/* Leaves in `list` the objects whose "rank" is kept. */
static void keep_ranks(struct html_data *data, json_t *list)
{
    size_t count = json_array_size(list);

    filter(list, is_kept, data);
    while (json_array_size(list) > HTML_THREADS)
        json_array_remove(list, json_array_size(list) - 1);
    if (json_array_size(list) < count)
        html_note_partial(data, "ranks");
}

/* Each finding gets an equal part of the places. */
static void choose_ranks(struct html_data *data, size_t count, const json_t *findings)
{
    const size_t spread = HTML_THREADS - HTML_RANKS_NAMED;
    const size_t each = MAX(HTML_RANKS_NAMED / MAX(json_array_size(findings), 1), 1);

    data->stride = count > HTML_THREADS ? (int)((count + spread - 1) / spread) : 1;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *ranks = json_object_get(json_array_get(findings, i), "ranks");

        for (size_t k = 0;
             k < MIN(json_array_size(ranks), each) && data->named_count < HTML_RANKS_NAMED; k++)
            data->named[data->named_count++] = (int)json_integer_value(json_array_get(ranks, k));
    }
}

/* Where the collector refuses it, the file holds the reason in its place. */
static int add_optional(struct html_data *data, const char *route,
                        const struct parameter *parameters, struct error *err)
{
    json_t *answer = NULL;
    int r = client_get(data->client, ROUTE("jobs", data->job, route), parameters, &answer, err);

    if (r == -EINVAL || r == -ENOENT)
        answer = json_pack("{so}", "refused", json_text(err->text));
    else if (r < 0)
        return r;
    return json_object_set_new(data->root, route, answer) < 0 ? error_memory(err) : 0;
}

static int add_profile(struct html_data *data, const json_t *trace, struct error *err)
{
    static const char *const unused[] = {"call_graph", "cycles", "uncalled", "tracks"};
    const struct parameter parameters[] = {
        {"trace", json_text_at(trace, "id")}, {"paths", "true"}, {0}};
    int r = add_optional(data, "profile", parameters, err);
    json_t *profile = json_object_get(data->root, "profile");

    for (size_t i = 0; i < COUNT_OF(unused); i++)
        json_object_del(profile, unused[i]);
    fit_lists(data, profile, "profile");
    return r;
}

static int gather(struct html_data *data, json_t *job, json_t *outline, struct error *err)
{
    json_t *ranks = json_object_get(job, "ranks"), *mains = json_object_get(outline, "threads");
    const size_t nodes = json_array_size(json_object_get(job, "nodes"));
    const json_t *trace = json_object_get(outline, "trace");
    const struct parameter asked[] = {{"thresholds", data->thresholds}, {0}};
    int r = add_optional(data, "report", asked, err);
    json_t *report = json_object_get(data->root, "report");
    size_t count;

    if (r < 0)
        return r;
    filter(json_object_get(job, "launches"), is_of_launch, data);
    filter(ranks, is_of_launch, data);
    filter(json_object_get(report, "ranks"), is_of_launch, data);
    count = json_array_size(ranks);
    choose_ranks(data, MAX(count, json_array_size(mains)), json_object_get(report, "findings"));
    keep_ranks(data, ranks);
    keep_ranks(data, json_object_get(report, "ranks"));
    keep_ranks(data, mains);
    json_object_del(report, "job");
    fit_lists(data, report, "report");
    fit_lists(data, job, "job");
    if (json_is_object(trace))
        r = html_add_timeline(data, mains, err);
    if (r == 0 && json_is_object(trace))
        r = add_profile(data, trace, err);
    return r < 0 ? r : html_add_tracks(data, count, nodes, err);
}

int html_data_gather(struct client *client, const char *job, const char *thresholds, json_t **root,
                     struct error *err)
{
    static const struct parameter outline_only[] = {
        {"width", "1"}, {"threads", "main"}, {"track", ""}, {"messages", "0"}, {0}};
    struct html_data data = {.client = client,
                             .thresholds = thresholds && thresholds[0] ? thresholds : NULL,
                             .room = HTML_DATA_SIZE};
    AUTO_JSON json_t *described = NULL;
    AUTO_JSON json_t *outline = NULL;
    AUTO_JSON json_t *gathered = NULL;
    int r = client_get(client, ROUTE("jobs", job), NULL, &described, err);

    if (r < 0)
        return r;
    data.job = json_text_at(described, "key");
    r = html_ask_timeline(&data, outline_only, &outline, err);
    if (r < 0)
        return r;
    if (json_integer_at(outline, "launch") >= 0)
        html_number(data.launch, (size_t)json_integer_at(outline, "launch"));
    data.root = gathered =
        json_pack("{sO sO so s{}}", "job", described, "launch", json_object_get(outline, "launch"),
                  "made", json_seconds(clock_now(CLOCK_REALTIME)), "partial");
    r = gathered ? gather(&data, described, outline, err) : error_memory(err);
    if (r == 0)
        *root = TAKE(gathered);
    return r;
}
