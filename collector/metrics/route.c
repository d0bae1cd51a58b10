/* The route /metrics: which tracks it gives, and over which step. */
#include "collector/metrics/scrape.h"

#include "base/text.h"
#include "base/timetext.h"
#include "collector/metrics/exposition.h"

static void scrape_free(struct scrape *scrape)
{
    query_free(&scrape->query);
    free(scrape->jobs.items);
}

/* Events have no bound on their number, and the ratios of a job's nodes do not add up. */
static bool is_metric(const struct track *track, enum scope scope)
{
    return track_has_scope(track, scope) && !track->by_event &&
           !(scope == SCOPE_JOB && track->kind == TRACK_RATIO);
}

static int add_track(struct scrape *scrape, const struct track *track)
{
    static const enum scope scopes[] = {SCOPE_NODE, SCOPE_JOB};

    for (size_t i = 0; i < scrape->query.tracks.count; i++) {
        if (scrape->query.tracks.items[i].track == track)
            return 0;
    }
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        struct selected_track *selected;

        if (!is_metric(track, scopes[i]))
            continue;
        selected = array_add(&scrape->query.tracks);
        if (!selected)
            return refuse_work(scrape->request, -ENOMEM);
        *selected = (struct selected_track){track, scopes[i]};
    }
    return 0;
}

static int add_named_track(struct request *request, const char *name, void *scrape)
{
    const struct track *track = track_find(name);

    if (!track || !(is_metric(track, SCOPE_NODE) || is_metric(track, SCOPE_JOB)))
        return refuse(request, 400, "unknown_track",
                      "'%.100s' is no track with one series for each node or job; 'rankmon "
                      "tracks' lists them",
                      name);
    return add_track(scrape, track);
}

/* By default getrusage's tracks are left out: they cost as much as those that they repeat. */
static int choose_tracks(struct scrape *scrape)
{
    int r = 0;

    if (request_text(scrape->request, "track"))
        return request_each(scrape->request, "track", add_named_track, scrape);
    for (size_t i = 0; r == 0 && i < track_count; i++)
        r = text_after(tracks[i].name, "ru_") ? 0 : add_track(scrape, &tracks[i]);
    return r;
}

/* The latest whole step whose samples have had the time to arrive. */
static int choose_step(struct scrape *scrape)
{
    struct request *request = scrape->request;
    const char *text = request_text(request, "step");
    int64_t interval = db_number(request->db, "SELECT max(interval) FROM nodes WHERE " SQL_NODE_UP,
                                 DB_INT(request->now), DB_INT(NODE_SILENCE));
    int64_t delay = METRICS_DELAY + interval + request->status->lag;
    int64_t to = request_default_window(request, request->now - delay, 0).to;

    scrape->step = METRICS_STEP_DEFAULT;
    if (text && duration_parse(text, &scrape->step, &request->error) < 0)
        return refuse_parameter(request, "step: %s", request->error.text);
    if (scrape->step < SEC || scrape->step > METRICS_STEP_MAX)
        return refuse_parameter(request, "step: '%.100s' is not from 1s to %d minutes", text,
                                (int)(METRICS_STEP_MAX / MINUTE));
    if (request_time(request, "to", &to) < 0)
        return -EINVAL;
    scrape->end = MAX(to - to % scrape->step, scrape->step);
    /* The sample that covers the step's end comes after it. */
    scrape->query.window = (struct window){
        scrape->end - scrape->step, scrape->end + MIN(interval + SEC, INT64_MAX - scrape->end)};
    scrape->query.step = scrape->step;
    return 0;
}

static int answer_metrics(struct request *request)
{
    AUTO(scrape_free)
    struct scrape scrape = {
        .request = request,
        .query = {.viewer = request->viewer, .launch = -1, .over_time = AGGREGATE_MEAN},
    };
    int r = choose_tracks(&scrape) ?: choose_step(&scrape);

    if (r < 0)
        return r;
    scrape_collector(&scrape);
    scrape_nodes(&scrape);
    r = scrape_jobs(&scrape) ?: scrape_means(&scrape);
    return r < 0 ? refuse_work(request, r) : 0;
}

const struct route metrics_route = {
    .path = "/metrics",
    .summary = "Node and job series for Prometheus: each track's mean over the latest whole step",
    .parameters = PARAMETERS(PARAMETER("track", "The tracks to give, with commas"),
                             PARAMETER("step", "As long as the scrape interval, as in 30s"),
                             PARAMETER("to", "Give the last step that ended by this time")),
    .answer = "string",
    .type = TYPE_METRICS,
    .run = answer_metrics,
};
