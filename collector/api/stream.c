/*
 * The route /stream. Each event holds the points between two times, and the next event starts where
 * it ended. That end is a time that all selected nodes have reached, so no sum is sent half done.
 */
#include "base/timetext.h"
#include "collector/api/points.h"
#include "collector/api/routes.h"

struct progress {
    int64_t reached;  /* by every node that is up */
    int64_t interval; /* the longest */
};

static struct progress progress_of(const struct request *request, const struct query *query,
                                   int64_t now)
{
    int64_t slowest = INT64_MAX, latest = 0, interval = 0;

    for (size_t i = 0; i < query->nodes.count; i++) {
        AUTO_ROWS sqlite3_stmt *row =
            db_select(request->db,
                      "SELECT last_seen, interval, " SQL_NODE_UP
                      " FROM nodes WHERE id = ?3 AND last_seen IS NOT NULL",
                      DB_INT(now), DB_INT(NODE_SILENCE), DB_INT(query->nodes.items[i].id));

        if (!db_next(request->db, row))
            continue;
        latest = MAX(latest, row_number(row, 0));
        interval = MAX(interval, row_number(row, 1));
        if (row_number(row, 2))
            slowest = MIN(slowest, row_number(row, 0));
    }
    return (struct progress){
        MIN(MAX(MIN(slowest, latest), now - STREAM_DELAY_MAX - request->status->lag), now),
        interval};
}

/* `first` is where it starts if the caller names no time. */
static int find_start(struct request *request, const struct query *query, int64_t first)
{
    const char *resumed = request_header(request, "Last-Event-ID");
    bool named = request_text(request, "from") || request->status->read_only;

    request->stream.sent = named ? query->window.from : first;
    if (resumed && time_parse(resumed, request->now, &request->stream.sent, &request->error) < 0)
        return refuse_parameter(request, "Last-Event-ID: %s", request->error.text);
    return 0;
}

static bool has_an_end(const struct request *request, const struct query *query)
{
    return request_text(request, "to") || request->status->read_only ||
           db_number(request->db, "SELECT stop IS NOT NULL FROM jobs WHERE id = ?1",
                     DB_INT(query->job));
}

static int write_event(struct request *request, const struct query *query, int64_t to, bool last)
{
    const struct window part = {request->stream.sent, last ? INT64_MAX : to};
    char from_text[TIME_TEXT_SIZE], to_text[TIME_TEXT_SIZE];
    AUTO(plan_free_p) struct plan *plan = NULL;
    int r = plan_make(request->db, query, &plan);

    if (r < 0)
        return refuse_work(request, r);
    r = points_compute(request, plan, 0, plan->results.count);
    if (r < 0)
        return r;
    buf_printf(&request->body, "id: %s\ndata: {\"series\":[", seconds_format(to_text, to));
    if (points_append_json(request, plan, 0, plan->results.count, &part) == 0)
        request->body.size = 0;
    else
        buf_printf(&request->body, "],\"from\":%s,\"to\":%s}\n\n",
                   seconds_format(from_text, part.from), to_text);
    request->stream.sent = to;
    return 0;
}

static int advance(struct request *request, struct query *query, struct progress progress)
{
    struct stream *stream = &request->stream;
    int64_t end = has_an_end(request, query) ? query->window.to : INT64_MAX;
    /* Samples move a little when a node's clock is measured again, so none may lie at the cut. */
    int64_t to = MIN(end - 1, query->step ? progress.reached / query->step * query->step
                                          : progress.reached + STREAM_CUT_MARGIN);
    int r = 0;

    stream->ended = progress.reached >= end || request->status->read_only;
    if (stream->ended)
        to = end;
    /* A step takes its share of the samples that lie across its edges. */
    query->window = (struct window){MAX(stream->sent - query->step - progress.interval, 0),
                                    MIN(to + progress.interval, end)};
    if (to > stream->sent)
        r = write_event(request, query, to, stream->ended);
    if (r == 0 && stream->ended)
        buf_printf(&request->body, "event: end\ndata: {}\n\n");
    return r;
}

static int answer_stream(struct request *request)
{
    AUTO(query_free) struct query query = {0};
    bool first = request->stream.began == 0;
    int64_t now = request->now;
    struct progress progress;
    int r;

    /* Relative times keep the meaning that they had at the start. */
    if (first)
        request->stream.began = now;
    request->now = request->stream.began;
    r = select_series(request, &query);
    request->now = now;
    if (r < 0)
        return r;
    progress = progress_of(request, &query, now);
    r = first ? find_start(request, &query, progress.reached + STREAM_CUT_MARGIN) : 0;
    return r < 0 ? r : advance(request, &query, progress);
}

const struct route stream_route = {
    .path = "/api/v1/stream",
    .summary = "The series of /query as they arrive, in server-sent events",
    .parameters = PARAMETERS(SELECTION_PARAMETERS),
    .answer = "{series:[" SERIES_SHAPE "] from:number to:number}",
    .type = TYPE_EVENTS,
    .run = answer_stream,
};
