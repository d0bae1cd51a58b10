/* Asks the collector for each node's and each rank's tracks, and passes them on as marks. */
#include "cli/attach-tracks.h"

#include "base/buf.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/timetext.h"
#include "wire/catalogue.h"

struct tally {
    size_t added; /* streams that got the track */
    size_t kept;  /* streams that had it already */
};

struct transfer {
    struct match *match;
    const struct track_choice *choice;
    const struct track_sink *sink;
    int64_t interval;
    struct tally *tallies; /* for each metric */
    size_t nodes;          /* that got tracks */
    size_t ranks;
    size_t ranks_lacking;
};

/* One node's or one rank's tracks, on their way. */
struct fetch {
    struct transfer *transfer;
    struct stream_scope scope;
    struct placement placement;
    struct buf names;
    struct marks marks;
    bool kept; /* it has some of them already */
};

static int find_metric(const struct track_choice *choice, const char *name)
{
    for (size_t i = 0; i < choice->metrics.count; i++) {
        if (text_equal(choice->metrics.items[i].name, name))
            return (int)i;
    }
    return -ENOENT;
}

static int choose(struct track_choice *choice, const struct track *track, struct error *err)
{
    struct metric *metric;

    if (find_metric(choice, track->name) >= 0)
        return 0;
    if (track->by_event ||
        !(track_has_scope(track, SCOPE_NODE) || track_has_scope(track, SCOPE_RANK)))
        return error_set(err, EINVAL,
                         "%s is not one series for each node or rank, so a trace cannot hold it; "
                         "read it with 'rankmon query'",
                         track->name);
    metric = array_add(&choice->metrics);
    if (!metric)
        return error_memory(err);
    *metric =
        (struct metric){track->name, track->unit, track->description, track->kind == TRACK_LEVEL};
    return 0;
}

int track_choice_parse(const char *list, struct track_choice *choice, struct error *err)
{
    AUTO_FREE char *copy = list ? strdup(list) : NULL;
    char *rest = copy;
    int r = list && !copy ? error_memory(err) : 0;

    choice->named = list != NULL;
    for (size_t i = 0; !list && r == 0 && i < track_count; i++)
        r = tracks[i].attached ? choose(choice, &tracks[i], err) : 0;
    while (r == 0 && rest) {
        const char *name = strsep(&rest, ",");
        const struct track *track = track_find(name);

        r = track ? choose(choice, track, err)
                  : error_set(err, EINVAL, "there is no track \"%s\"; 'rankmon tracks' lists them",
                              name);
    }
    return r;
}

void track_choice_free(struct track_choice *choice)
{
    free(choice->metrics.items);
}

static void fetch_free(struct fetch *fetch)
{
    buf_free(&fetch->names);
    marks_free(&fetch->marks);
}

static int add_series(struct fetch *fetch, const json_t *series)
{
    int metric = find_metric(fetch->transfer->choice, json_text_at(series, "track"));
    const json_t *times = json_object_get(series, "t");
    const json_t *values = json_object_get(series, "v");
    int64_t from = json_time_at(series, "start");
    int r = 0;

    for (size_t i = 0; metric >= 0 && r == 0 && i < json_array_size(times); i++) {
        const json_t *value = json_array_get(values, i);
        int64_t to = json_time(json_array_get(times, i));

        if (json_is_number(value))
            r = marks_add(&fetch->marks, metric, from, to, json_number_value(value));
        from = to;
    }
    return r;
}

static int query(const struct fetch *fetch, int64_t from, int64_t to, json_t **answer,
                 struct error *err)
{
    const struct match *match = fetch->transfer->match;
    const char *node = fetch->scope.node;
    char texts[4][TIME_TEXT_SIZE];
    const struct parameter parameters[] = {
        {"track", (const char *)fetch->names.data},
        {"scope", scope_name(node ? SCOPE_NODE : SCOPE_RANK)},
        {"node", node},
        {"job", node ? NULL : json_text_at(match->launch.job, "key")},
        {"launch", node ? NULL : texts[0]},
        {"rank", node ? NULL : texts[1]},
        {"from", seconds_format(texts[2], from)},
        {"to", seconds_format(texts[3], to)},
        {0},
    };

    snprintf(texts[0], TIME_TEXT_SIZE, "%d", match->launch.number);
    snprintf(texts[1], TIME_TEXT_SIZE, "%d", match->processes[fetch->scope.process].rank);
    return client_get(match->client, ROUTE("query"), parameters, answer, err);
}

/* A window with more points than one answer holds is fetched in halves. */
static int fetch_window(struct fetch *fetch, int64_t from, int64_t to, struct error *err)
{
    const struct track_sink *sink = fetch->transfer->sink;
    struct marks *marks = &fetch->marks;
    AUTO_JSON json_t *answer = NULL;
    int r = query(fetch, from, to, &answer, err);
    const json_t *series;
    size_t index;

    if (r == -E2BIG && to - from > INTERVAL_MIN) {
        int64_t middle = from + (to - from) / 2;

        r = fetch_window(fetch, from, middle, err);
        return r < 0 ? r : fetch_window(fetch, middle, to, err);
    }
    if (r < 0)
        return r;
    json_array_foreach (json_object_get(answer, "series"), index, series) {
        if (add_series(fetch, series) < 0)
            return error_memory(err);
    }
    marks_sort(marks);
    r = sink->marks(sink->data, marks->ready.items, marks->ready.count, err);
    marks->ready.count = 0;
    return r;
}

static void list_wanted(struct fetch *fetch)
{
    struct transfer *transfer = fetch->transfer;
    const struct track_sink *sink = transfer->sink;

    for (size_t i = 0; i < transfer->choice->metrics.count; i++) {
        const char *name = transfer->choice->metrics.items[i].name;

        if (track_has_scope(track_find(name), SCOPE_RANK) == (fetch->scope.node != NULL))
            continue;
        if (sink->has_metric(sink->data, &fetch->scope, name)) {
            transfer->tallies[i].kept++;
            fetch->kept = true;
        } else {
            buf_printf(&fetch->names, "%s%s", fetch->names.size ? "," : "", name);
        }
    }
}

/* A rank is seen only from its first tick to its last, so only a node's gaps are worth a word. */
static void take_stock(struct fetch *fetch)
{
    struct transfer *transfer = fetch->transfer;
    struct match *match = transfer->match;
    int64_t length = fetch->placement.end - fetch->placement.start;
    const char *node = fetch->scope.node;
    int64_t missing = 0;
    bool any = false;

    for (size_t i = 0; i < transfer->choice->metrics.count; i++) {
        if (!fetch->marks.series[i].begun)
            continue;
        any = true;
        transfer->tallies[i].added++;
        missing = MAX(missing, length - fetch->marks.series[i].covered);
    }
    if (any)
        ++*(node ? &transfer->nodes : &transfer->ranks);
    else if (!fetch->kept && node)
        match_note(match, true, "%s has no samples from the time of the trace", node);
    else if (!fetch->kept)
        transfer->ranks_lacking++;
    if (node && missing > transfer->interval && !match->request->quiet)
        match_note(match, true, "%s lacks samples for %.3f s of the trace's %.3f s, which is a gap",
                   node, (double)missing / SEC, (double)length / SEC);
}

static int transfer_stream(struct transfer *transfer, struct stream_scope scope, struct error *err)
{
    const struct match *match = transfer->match;
    const struct track_choice *choice = transfer->choice;
    AUTO(fetch_free) struct fetch fetch = {.transfer = transfer, .scope = scope};
    int64_t end;
    int r;

    progress_show(match->trace->options.progress,
                  (double)scope.process / (double)match->outline->processes.count);
    match_placement(match, scope.process, &fetch.placement);
    end = fetch.placement.end + match->overtime;
    list_wanted(&fetch);
    if (fetch.names.failed || marks_init(&fetch.marks, &fetch.placement, end, choice->metrics.items,
                                         choice->metrics.count) < 0)
        return error_memory(err);
    if (fetch.names.size == 0)
        return 0;
    r = transfer->sink->stream(transfer->sink->data, &scope, err);
    /* The sample that covers the trace's end was taken after it. */
    if (r == 0)
        r = fetch_window(&fetch, fetch.placement.start,
                         end + transfer->interval + ATTACH_WINDOW_MARGIN, err);
    if (r == 0)
        take_stock(&fetch);
    return r;
}

/* Whether the processes of that one's host are on more than one node. */
static bool is_spread(const struct match *match, size_t process)
{
    const struct outline_process *all = match->outline->processes.items;

    if (match->host_nodes[all[process].host])
        return false;
    for (size_t i = 0; i < match->outline->processes.count; i++) {
        if (all[i].host == all[process].host && match->processes[i].node &&
            match->processes[i].node != match->processes[process].node)
            return true;
    }
    return false;
}

static int transfer_all(struct transfer *transfer, struct error *err)
{
    const struct match *match = transfer->match;
    AUTO(map_free) struct map done = {0};
    int r = 0;

    progress_step(match->trace->options.progress, "fetching tracks");
    for (size_t i = 0; r == 0 && i < match->outline->processes.count; i++) {
        struct match_process *process = &match->processes[i];
        uint64_t key = hash_number(hash_number(0, match->outline->processes.items[i].host),
                                   (uintptr_t)process->node);

        if (!process->node || map_get(&done, key))
            continue;
        if (map_put(&done, key, process) < 0)
            return error_memory(err);
        r = transfer_stream(
            transfer, (struct stream_scope){i, process->node->name, is_spread(match, i)}, err);
    }
    for (size_t i = 0; r == 0 && i < match->outline->processes.count; i++) {
        if (match->processes[i].rank >= 0)
            r = transfer_stream(transfer, (struct stream_scope){.process = i}, err);
        else if (match->launch.job && match->outline->processes.items[i].rank >= 0)
            transfer->ranks_lacking++;
    }
    return r;
}

static int sum_up(const struct transfer *transfer, struct error *err)
{
    struct match *match = transfer->match;
    AUTO(buf_free) struct buf added = {0};
    AUTO(buf_free) struct buf kept = {0};
    char times[2][TIME_TEXT_SIZE];

    for (size_t i = 0; i < transfer->choice->metrics.count; i++) {
        const char *name = transfer->choice->metrics.items[i].name;
        const struct tally *tally = &transfer->tallies[i];

        if (tally->added)
            buf_printf(&added, " %s", name);
        if (tally->kept)
            buf_printf(&kept, " %s", name);
        if (!tally->added && !tally->kept && transfer->choice->named)
            match_note(match, true, "%s has no samples from the time of the trace", name);
    }
    if (added.failed || kept.failed)
        return error_memory(err);
    if (!added.size && !kept.size)
        return error_set(
            err, ENODATA,
            "there are no samples of %s from %s to %s, when the trace ran; see whether "
            "rankmond ran then, or give --job or --start",
            transfer->choice->named ? "those tracks" : "its nodes",
            time_format(times[0], match->placement.start, 3),
            time_format(times[1], match->placement.end, 3));
    if (transfer->ranks_lacking)
        match_note(match, true, "ranks without samples of their own: %zu", transfer->ranks_lacking);
    if (kept.size)
        match_note(match, false, "already in the trace:%s", (const char *)kept.data);
    if (added.size)
        match_note(match, false, "added for %zu node%s and %zu rank%s:%s", transfer->nodes,
                   text_plural(transfer->nodes), transfer->ranks, text_plural(transfer->ranks),
                   (const char *)added.data);
    return 0;
}

int tracks_transfer(struct match *match, const struct track_choice *choice,
                    const struct track_sink *sink, struct error *err)
{
    AUTO_FREE struct tally *tallies = calloc(choice->metrics.count, sizeof(*tallies));
    struct transfer transfer = {
        .match = match,
        .choice = choice,
        .sink = sink,
        .interval = match_interval(match),
        .tallies = tallies,
    };
    int r = tallies ? transfer_all(&transfer, err) : error_memory(err);

    return r < 0 ? r : sum_up(&transfer, err);
}
