/* The tracks of report.html: for each kept rank or node, and as a mean and a maximum over many. */
#include "base/timetext.h"
#include "cli/html-data.h"

/* What the view shows unasked comes first, in case room runs out. */
static const struct {
    const char *name;
    bool of_ranks;
} wanted[] = {
    {"task_cpu_usr", true}, {"task_runq_wait", true}, {"mpi_time", true},   {"task_rss", true},
    {"cpu_usr", false},     {"disk_io", false},       {"net_io", false},    {"fs_io", false},
    {"cpu_sys", false},     {"cpu_iowait", false},    {"cpu_steal", false}, {"mem_used", false},
    {"gpu_use", false},     {"task_cpu_sys", true},   {"task_read", true},  {"task_write", true},
    {"ipc", true},
};

struct asking {
    struct html_data *data;
    char from[TIME_TEXT_SIZE];
    char to[TIME_TEXT_SIZE];
    struct buf ranks; /* those that are kept */
    size_t rank_count;
};

static void asking_free(struct asking *asking)
{
    buf_free(&asking->ranks);
}

/* Sets held[reduce], or held["each"]. A track that is too much work for the collector is left out.
 */
static int add_series(struct asking *asking, size_t track, const char *reduce, json_t *held,
                      struct error *err)
{
    const bool by_rank = wanted[track].of_ranks && !reduce;
    const size_t count = by_rank ? asking->rank_count : HTML_LINES;
    char width[HTML_NUMBER_SIZE];
    const struct parameter parameters[] = {
        {"track", wanted[track].name},
        {"scope", wanted[track].of_ranks ? "rank" : "node"},
        {"from", asking->from},
        {"to", asking->to},
        {"width", html_number(width, MIN(HTML_POINTS / count, HTML_WIDTH))},
        {"threads", ""},
        {by_rank ? "ranks" : "reduce", by_rank ? (const char *)asking->ranks.data : reduce},
        {0},
    };
    AUTO_JSON json_t *answer = NULL;
    int r = html_ask_timeline(asking->data, parameters, &answer, err);
    json_t *series = json_object_get(answer, "series");

    if (r == -EINVAL || r == -E2BIG) {
        html_note_partial(asking->data, "tracks");
        return 0;
    }
    html_fit(asking->data, series, "tracks");
    if (json_array_size(series) > 0 && json_object_set(held, reduce ?: "each", series) < 0)
        return error_memory(err);
    return r;
}

static int add_track(struct asking *asking, size_t track, size_t members, json_t *all,
                     struct error *err)
{
    AUTO_JSON json_t *held = json_object();
    const bool many = members > HTML_LINES;
    int r = wanted[track].of_ranks || !many ? add_series(asking, track, NULL, held, err) : 0;

    if (r == 0 && many)
        r = add_series(asking, track, "mean", held, err);
    if (r == 0 && many)
        r = add_series(asking, track, "max", held, err);
    if (r == 0 && json_object_size(held) > 0 && json_object_set(all, wanted[track].name, held) < 0)
        return error_memory(err);
    return r;
}

/* The catalogue's rows of the tracks that have series. */
static int add_catalogue(struct html_data *data, const json_t *series, struct error *err)
{
    AUTO_JSON json_t *answer = NULL;
    int r = client_get_all(data->client, ROUTE("tracks"), NULL, "tracks", &answer, err);
    json_t *tracks = json_object_get(answer, "tracks");

    for (size_t i = json_array_size(tracks); i-- > 0;) {
        if (!json_object_get(series, json_text_at(json_array_get(tracks, i), "name")))
            json_array_remove(tracks, i);
    }
    return r == 0 && json_object_set(data->root, "tracks", tracks) < 0 ? error_memory(err) : r;
}

int html_add_tracks(struct html_data *data, size_t ranks, size_t nodes, struct error *err)
{
    const json_t *job = json_object_get(data->root, "job"), *kept = json_object_get(job, "ranks");
    const json_t *launch = json_array_get(json_object_get(job, "launches"), 0) ?: job;
    const int64_t start = json_time_at(launch, "start");
    const int64_t end = json_time_at(launch, "end") ?: json_time_at(data->root, "made");
    AUTO(asking_free) struct asking asking = {.data = data, .rank_count = json_array_size(kept)};
    AUTO_JSON json_t *series = json_object();
    int r = 0;

    seconds_format(asking.from, start);
    seconds_format(asking.to, MAX(end, start + 1));
    for (size_t i = 0; i < asking.rank_count; i++)
        html_list_number(&asking.ranks, json_integer_at(json_array_get(kept, i), "rank"));
    if (asking.ranks.failed || json_object_set(data->root, "series", series) < 0)
        return error_memory(err);
    for (size_t i = 0; r == 0 && i < COUNT_OF(wanted); i++) {
        if (!wanted[i].of_ranks || asking.rank_count > 0)
            r = add_track(&asking, i, wanted[i].of_ranks ? ranks : nodes, series, err);
    }
    return r < 0 ? r : add_catalogue(data, series, err);
}
