/* Passes a reader's events on, with times that never fall and calls that nest. */
#include "trace/reader.h"
#include "trace/selection.h"
#include "trace/spool.h"

static int pass(struct reading *reading, struct trace_event *event)
{
    event->thread = reading->thread;
    reading->refusal = reading->visit(reading->data, event);
    return reading->refusal;
}

static void find_next_marker(struct reading *reading)
{
    const struct trace_inner *inner = reading->trace->inner;
    uint64_t source = reading->trace->threads.items[reading->thread].source;
    bool more = reading->marker < inner->markers.count &&
                inner->markers.items[reading->marker].details == source;

    reading->marker_time = more ? inner->markers.items[reading->marker].time : UINT64_MAX;
}

static void find_first_marker(struct reading *reading)
{
    const struct trace_inner *inner = reading->trace->inner;
    uint64_t source = reading->trace->threads.items[reading->thread].source;

    for (size_t above = inner->markers.count; reading->marker < above;) {
        size_t middle = (reading->marker + above) / 2;

        if (inner->markers.items[middle].details < source)
            reading->marker = middle + 1;
        else
            above = middle;
    }
    find_next_marker(reading);
}

static int pass_markers_before(struct reading *reading, uint64_t time)
{
    int r = 0;

    while (r == 0 && reading->marker_time < time) {
        struct trace_event marker = reading->trace->inner->markers.items[reading->marker++];

        marker.details = 0;
        reading->first = MIN(reading->first, marker.time);
        reading->now = marker.time;
        find_next_marker(reading);
        r = pass(reading, &marker);
    }
    return r;
}

static int leave_down_to(struct reading *reading, size_t depth)
{
    int r = 0;

    while (r == 0 && reading->open.count > depth) {
        struct trace_event leave =
            trace_call_event(TRACE_LEAVE, reading->now, reading->open.items[--reading->open.count]);

        r = pass(reading, &leave);
    }
    return r;
}

/* A leave that does not name the innermost call. The calls inside the one that it names end too. */
static int leave_out_of_turn(struct reading *reading, struct trace_event *event)
{
    size_t depth = reading->open.count;
    size_t floor = depth - MIN(depth, TRACE_UNWIND_MAX);
    int r;

    while (depth > floor && event->call.region != TRACE_NONE &&
           reading->open.items[depth - 1] != event->call.region)
        depth--;
    if (depth == floor) {
        if (reading->ended_early > 0)
            reading->ended_early--;
        else
            reading->repairs.undefined++;
        return 0;
    }
    reading->ended_early += reading->open.count - depth;
    reading->repairs.overlapping += reading->open.count - depth;
    r = leave_down_to(reading, depth);
    if (r < 0)
        return r;
    event->call.region = reading->open.items[--reading->open.count];
    return pass(reading, event);
}

int reading_emit(struct reading *reading, struct trace_event *event)
{
    if (event->time < reading->now) {
        event->time = reading->now;
        reading->repairs.backward++;
    }
    if (reading->marker_time < event->time && pass_markers_before(reading, event->time) < 0)
        return reading->refusal;
    reading->first = MIN(reading->first, event->time);
    reading->now = event->time;
    if (event->kind == TRACE_ENTER) {
        size_t depth = reading->open.count;

        if (depth >= TRACE_DEPTH_MAX)
            return reading->refusal = -ELOOP;
        if (depth == reading->open.capacity && array_reserve(&reading->open, depth + 1) < 0)
            return reading->refusal = -ENOMEM;
        reading->open.items[reading->open.count++] = event->call.region;
    } else if (event->kind == TRACE_LEAVE) {
        if (reading->open.count == 0 ||
            reading->open.items[reading->open.count - 1] != event->call.region)
            return leave_out_of_turn(reading, event);
        reading->open.count--;
    }
    return pass(reading, event);
}

void reading_progress(const struct reading *reading, uint64_t done, uint64_t total)
{
    double within = done < total ? (double)done / (double)total : 1;

    progress_show(reading->trace->options.progress,
                  (reading->thread + within) / (double)reading->trace->threads.count);
}

static void add_repairs(struct trace_repairs *sum, const struct trace_repairs *more)
{
    sum->backward += more->backward;
    sum->overlapping += more->overlapping;
    sum->unfinished += more->unfinished;
    sum->undefined += more->undefined;
    sum->foreign += more->foreign;
    sum->stripped += more->stripped;
}

static int ignore(void *data UNUSED, const struct trace_event *event UNUSED)
{
    return 0;
}

int trace_read_whole(struct trace *trace, size_t thread, trace_visitor *visit, void *data,
                     struct error *err)
{
    struct reading reading = {trace, thread, visit, data, .first = UINT64_MAX};
    int r;

    find_first_marker(&reading);
    r = (trace->inner->format->read ?: spool_read)(&reading, err);
    reading.repairs.unfinished = reading.open.count;
    if (r == 0)
        r = leave_down_to(&reading, 0);
    if (r == 0)
        r = pass_markers_before(&reading, UINT64_MAX);
    free(reading.open.items);
    if (r == -ENOMEM || trace->inner->out_of_memory)
        return error_memory(err);
    if (r == -ELOOP && reading.open.count >= TRACE_DEPTH_MAX)
        return error_set(err, ELOOP,
                         "%s: over %d calls of %s are open at once; record it with their returns",
                         trace->path, TRACE_DEPTH_MAX,
                         trace->processes.items[trace->threads.items[thread].process].name);
    if (r < 0)
        return r;
    if (!trace->threads.items[thread].was_read) {
        add_repairs(&trace->repairs, &reading.repairs);
        if (reading.first <= reading.now && !trace->inner->cut)
            trace_widen(trace, reading.first, reading.now);
    }
    trace->threads.items[thread].was_read = true;
    return 0;
}

int trace_read(struct trace *trace, size_t thread, trace_visitor *visit, void *data,
               struct error *err)
{
    return (trace->inner->cut ? cut_read : trace_read_whole)(trace, thread, visit ?: ignore, data,
                                                             err);
}

int trace_read_all(struct trace *trace, trace_visitor *visit, void *data, struct error *err)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < trace->threads.count; i++)
        r = trace_read(trace, i, visit, data, err);
    return r;
}
