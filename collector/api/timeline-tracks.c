/* The tracks under a timeline: a query of its job, with a step that follows from its width. */
#include "base/timetext.h"
#include "collector/api/points.h"
#include "collector/api/traces.h"

#define DEFAULT_TRACKS "cpu_usr,cpu_sys,disk_io,net_io,mem_used"

/* Reads the selection that /query would, from a request with its parameters. */
static int select_tracks(struct request *request, const struct trace_choice *choice,
                         struct query *query)
{
    const char *names = request_text(request, "track"), *reduce = request_text(request, "reduce");
    bool crowded =
        db_number(request->db, "SELECT count(DISTINCT node) FROM job_nodes WHERE job = ?1",
                  DB_INT(choice->job)) > TIMELINE_NODES_APART_MAX;
    char launch[TIMELINE_ID_SIZE];
    const char *const wanted[][2] = {
        {"track", names ? names : DEFAULT_TRACKS},
        {"job", choice->file.job},
        {"launch", choice->launch >= 0 ? launch : NULL},
        {"rank", request_text(request, "ranks")},
        {"reduce", !reduce && !names && crowded ? "mean" : reduce},
        {"scope", request_text(request, "scope")},
        {"agg", request_text(request, "agg")},
        {"by", request_text(request, "by")},
    };
    struct argument arguments[COUNT_OF(wanted)];
    __typeof__(request->arguments) own = request->arguments;
    int r;

    snprintf(launch, sizeof(launch), "%d", (int)choice->launch);
    request->arguments = (__typeof__(own)){.items = arguments};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (wanted[i][1])
            arguments[request->arguments.count++] =
                (struct argument){(char *)wanted[i][0], (char *)wanted[i][1]};
    }
    r = select_series(request, query);
    request->arguments = own;
    return r;
}

static int64_t round_up(int64_t time, int64_t unit)
{
    return (time + unit - 1) / unit * unit;
}

/* Samples as they were taken if they fit the width, up to the one that covers the window's end. */
static void fit(struct request *request, struct query *query, struct window window, int64_t width)
{
    int64_t interval = db_number(request->db,
                                 "SELECT max(interval) FROM job_nodes JOIN nodes ON nodes.id = node"
                                 " WHERE job = ?1",
                                 DB_INT(query->job));
    int64_t step = (window.to - window.from) / width;

    query->window = window;
    if (step < interval)
        query->window.to += interval;
    else
        query->step = round_up(step + 1, step > TIMELINE_ROLLUP_STEP / 2 ? TIMELINE_ROLLUP_STEP
                                                                         : MAX(interval, MSEC));
}

int timeline_append_tracks(struct request *request, const struct trace_choice *choice,
                           struct window window, int64_t width)
{
    AUTO(query_free) struct query query = {0};
    AUTO(plan_free_p) struct plan *plan = NULL;
    const char *names = request_text(request, "track");
    char step[TIME_TEXT_SIZE];
    bool none = names && !names[0];
    int r = none ? 0 : select_tracks(request, choice, &query);

    /* A trace may hold ranks, or a whole launch, that ended before any daemon saw them. */
    if (none || (r < 0 && request->http_status == 404)) {
        buf_printf(&request->body, ",\"series_step\":null,\"series\":[]");
        return 0;
    }
    if (r < 0)
        return r;
    fit(request, &query, window, width);
    r = plan_make(request->db, &query, &plan);
    if (r < 0)
        return refuse_work(request, r);
    r = points_compute(request, plan, 0, plan->results.count);
    if (r < 0 && request->fitting_step) {
        request->fitting_step = 0;
        return refuse(request, 400, "too_many_points",
                      "the tracks would have more than %d points; use a smaller width, fewer "
                      "tracks or ranks, or 'reduce'",
                      QUERY_POINTS_MAX);
    }
    if (r < 0)
        return r;
    buf_printf(&request->body, ",\"series_step\":%s,\"series\":[",
               query.step ? seconds_format(step, query.step) : "null");
    points_append_json(request, plan, 0, plan->results.count, NULL);
    buf_printf(&request->body, "]");
    return 0;
}
