/* The route /jobs/{job}/timeline: its window, its cells and its threads. */
#include "base/timetext.h"
#include "collector/api/points.h"
#include "collector/api/traces.h"
#include "timeline/runs.h"
#include "timeline/tiles.h"

struct picture {
    struct request *request;
    struct trace_choice choice;
    struct window window;
    int64_t width;
    bool runs_as_text;

    struct timeline_cut cut;
    int level;
    uint64_t first; /* cell */
    size_t count;

    uint64_t *uses;  /* by state: the cells that have it */
    uint32_t *cells; /* of one thread */
    struct tiler tiler;
};

static void picture_free(struct picture *picture)
{
    tiler_free(&picture->tiler);
    free(picture->cells);
    free(picture->uses);
    free(picture->cut.shown);
    trace_choice_free(&picture->choice);
}

static int read_form(struct picture *picture)
{
    const char *form = request_text(picture->request, "runs") ?: "pairs";

    picture->runs_as_text = text_equal(form, "text");
    if (!picture->runs_as_text && !text_equal(form, "pairs"))
        return refuse_parameter(picture->request, "runs: '%.100s' is not pairs or text", form);
    return 0;
}

static int read_window(struct picture *picture)
{
    const struct timeline_file *timeline = &picture->choice.timeline;
    int64_t start = (int64_t)timeline->summary.start;
    int r = request_integer(picture->request, "width", 1, TIMELINE_WIDTH_MAX, &picture->width);
    int64_t messages = picture->width * TIMELINE_MESSAGES_A_CELL;

    if (r == 0)
        r = request_integer(picture->request, "messages", 0,
                            TIMELINE_WIDTH_MAX * TIMELINE_MESSAGES_A_CELL, &messages);
    picture->cut.messages_most = (size_t)messages;
    picture->window = timeline->fd < 0
                          ? job_window(picture->request, picture->choice.job)
                          : (struct window){start, start + (int64_t)timeline->summary.length + 1};
    return r < 0 ? r : request_window(picture->request, &picture->window);
}

/* Cells lie on the trace's own grid, so a picture does not flicker as its window moves. */
static void lay_cells(struct picture *picture)
{
    const struct timeline_summary *summary = &picture->choice.timeline.summary;
    int64_t start = (int64_t)summary->start;
    uint64_t least = (uint64_t)((picture->window.to - picture->window.from - 1) / picture->width);

    picture->cut.from = (uint64_t)(MAX(picture->window.from, start) - start);
    picture->cut.to = MIN((uint64_t)(MAX(picture->window.to, start) - start), summary->length + 1);
    picture->level = MIN(time_level(least), TIMELINE_LEVEL_MAX);
    if (picture->choice.timeline.fd < 0 || picture->cut.from >= picture->cut.to)
        return;
    while (((picture->cut.to - 1) >> picture->level) - (picture->cut.from >> picture->level) >=
           (uint64_t)picture->width)
        picture->level++;
    picture->first = picture->cut.from >> picture->level;
    picture->count = ((picture->cut.to - 1) >> picture->level) - picture->first + 1;
    picture->cut.zero = picture->first << picture->level;
}

static bool is_main(const struct timeline_file *timeline, size_t thread)
{
    return thread == 0 ||
           timeline->threads.items[thread].process != timeline->threads.items[thread - 1].process;
}

static size_t count_threads(const struct timeline_file *timeline, size_t first)
{
    size_t end = first + 1;

    while (end < timeline->threads.count && !is_main(timeline, end))
        end++;
    return end - first;
}

/* Marks those that the parameter `threads` names. */
static int mark_threads(struct picture *picture)
{
    const struct timeline_file *timeline = &picture->choice.timeline;
    const char *which = request_text(picture->request, "threads") ?: "all";
    AUTO(ranges_free) ranges listed = {0};
    bool all = text_equal(which, "all");
    int r;

    if (all || text_equal(which, "main")) {
        for (size_t i = 0; i < timeline->threads.count; i++)
            picture->cut.shown[i] = all || is_main(timeline, i);
        return 0;
    }
    r = which[0] ? ranges_parse(which, &listed) : 0;
    if (r == -EINVAL)
        return refuse_parameter(
            picture->request, "threads: '%.100s' is not all, main or a list such as 0-3,8", which);
    for (size_t i = 0; i < listed.count; i++) {
        size_t end = MIN((size_t)listed.items[i].last + 1, timeline->threads.count);

        if (listed.items[i].first < end)
            memset(picture->cut.shown + listed.items[i].first, true, end - listed.items[i].first);
    }
    return r < 0 ? refuse_work(picture->request, r) : 0;
}

static int choose_threads(struct picture *picture)
{
    const struct timeline_file *timeline = &picture->choice.timeline;
    const ranges *ranks = &picture->choice.ranks;
    size_t count = 0;
    int r;

    picture->cut.shown = calloc(timeline->threads.count + 1, sizeof(*picture->cut.shown));
    picture->uses = calloc(timeline->routines.count + 1, sizeof(*picture->uses));
    picture->cells = calloc(picture->count + 1, sizeof(*picture->cells));
    if (!picture->cut.shown || !picture->uses || !picture->cells)
        return refuse_work(picture->request, -ENOMEM);
    r = mark_threads(picture);
    if (r < 0)
        return r;
    for (size_t i = 0; i < timeline->threads.count; i++) {
        uint32_t process = timeline->threads.items[i].process;

        if (picture->cut.shown[i] && ranks->count > 0)
            picture->cut.shown[i] = ranges_hold(ranks, timeline->processes.items[process].rank);
        count += picture->cut.shown[i];
    }
    if (count * picture->count > TIMELINE_CELLS_MAX)
        return refuse(picture->request, 400, "too_many_points",
                      "%zu threads of %zu cells are more than %d; use 'ranks', threads=main or a "
                      "width of %zu",
                      count, picture->count, TIMELINE_CELLS_MAX, TIMELINE_CELLS_MAX / count);
    return 0;
}

static void append_member(struct request *request, const char *before, json_t *value)
{
    buf_put(&request->body, before, strlen(before));
    request_append(request, value);
}

/* All but its runs. An object of jansson's would cost more than the thread's cells do. */
static void append_thread(struct request *request, const struct timeline_file *timeline,
                          size_t index, size_t process_threads)
{
    const struct timeline_thread *thread = &timeline->threads.items[index];
    const struct timeline_process *process = &timeline->processes.items[thread->process];
    char times[2][TIME_TEXT_SIZE];

    buf_printf(&request->body, "{\"thread\":%zu,\"main\":%s,\"device\":%s,\"start\":%s,\"end\":%s",
               index, is_main(timeline, index) ? "true" : "false",
               thread->device ? "true" : "false",
               seconds_format(times[0], (int64_t)(timeline->summary.start + thread->start)),
               seconds_format(times[1], (int64_t)(timeline->summary.start + thread->end)));
    buf_printf(&request->body, ",\"process_threads\":%zu", process_threads);
    append_member(request, ",\"name\":", json_text(thread->name));
    append_member(request, ",\"rank\":", json_integer_if(process->rank >= 0, process->rank));
    append_member(request, ",\"process\":", json_text(process->name));
    append_member(request, ",\"node\":", json_text(process->node[0] ? process->node : NULL));
    append_member(request, ",\"pid\":", json_integer_if(process->pid, process->pid));
    append_member(request, ",\"tid\":", json_integer_if(thread->tid, thread->tid));
}

static int append_threads(struct picture *picture)
{
    const struct timeline_file *timeline = &picture->choice.timeline;
    struct request *request = picture->request;
    const char *comma = "";
    size_t process_threads = 0;

    buf_printf(&request->body, ",\"threads\":[");
    for (size_t i = 0; i < timeline->threads.count && !request->body.failed; i++) {
        int r;

        if (is_main(timeline, i))
            process_threads = count_threads(timeline, i);
        if (!picture->cut.shown[i] || !db_goes_on(request->db))
            continue;
        r = tiler_start(&picture->tiler, &timeline->threads.items[i]);
        if (r == 0)
            r = tiler_cells(&picture->tiler, picture->level, picture->first, picture->count,
                            picture->cells);
        if (r < 0)
            return refuse_trace(request, r);
        buf_printf(&request->body, "%s", comma);
        append_thread(request, timeline, i, process_threads);
        timeline_append_runs(&request->body, picture->cells, picture->count, picture->runs_as_text,
                             picture->uses);
        buf_printf(&request->body, "}");
        if (request->body.size > HTTP_HELD_EACH)
            return refuse(request, 400, "too_many_points",
                          "the threads take over %d MiB; use 'ranks' or threads=main",
                          (int)(HTTP_HELD_EACH / MIB));
        comma = ",";
    }
    buf_printf(&request->body, "]");
    return 0;
}

static void append_legend(struct picture *picture)
{
    const struct timeline_file *timeline = &picture->choice.timeline;
    struct request *request = picture->request;
    json_t *legend = json_array();

    for (size_t state = 1; state <= timeline->routines.count; state++) {
        const struct timeline_routine *routine = &timeline->routines.items[state - 1];

        if (picture->uses[state] > 0)
            request->body.failed |=
                json_array_append_new(
                    legend, json_pack("{sI so so sb sI}", "state", (json_int_t)state, "name",
                                      json_text(routine->name), "group",
                                      json_text(routine->group[0] ? routine->group : NULL), "mpi",
                                      routine->mpi, "cells", (json_int_t)picture->uses[state])) < 0;
    }
    buf_printf(&request->body, ",\"routines\":");
    request_append(request, legend);
}

static void append_axis(struct picture *picture)
{
    const struct trace_choice *choice = &picture->choice;
    struct request *request = picture->request;
    int64_t start = picture->count ? (int64_t)(choice->timeline.summary.start + picture->cut.zero)
                                   : picture->window.from;
    char times[4][TIME_TEXT_SIZE];

    buf_printf(&request->body,
               "{\"from\":%s,\"to\":%s,\"start\":%s,\"start_ns\":\"%" PRId64
               "\",\"step\":%s,\"cells\":%zu,\"launch\":",
               seconds_format(times[0], picture->window.from),
               seconds_format(times[1], picture->window.to), seconds_format(times[2], start), start,
               seconds_format(times[3], INT64_C(1) << picture->level), picture->count);
    request_append(request, json_integer_if(choice->launch >= 0, choice->launch));
    buf_printf(&request->body, ",\"trace\":");
    request_append(request, trace_describe(choice));
}

static int answer_timeline(struct request *request)
{
    AUTO(picture_free)
    struct picture picture = {
        .request = request,
        .choice = NO_TRACE_CHOICE,
        .width = TIMELINE_WIDTH_DEFAULT,
        .tiler.timeline = &picture.choice.timeline,
    };
    int r = trace_choose(request, &picture.choice);

    if (r == 0)
        r = read_form(&picture);
    if (r == 0)
        r = read_window(&picture);
    if (r < 0)
        return r;
    lay_cells(&picture);
    r = choose_threads(&picture);
    if (r < 0)
        return r;
    append_axis(&picture);
    r = append_threads(&picture);
    if (r < 0)
        return r;
    append_legend(&picture);
    r = timeline_append_messages(request, &picture.choice.timeline, &picture.cut);
    if (r == 0)
        r = timeline_append_tracks(request, &picture.choice, picture.window, picture.width);
    buf_printf(&request->body, "}");
    return r;
}

const struct route timeline_route = {
    .path = "/api/v1/jobs/{job}/timeline",
    .summary = "The states of a job's threads, their messages and tracks, reduced to a width",
    .parameters = PARAMETERS(
        TRACE_PARAMETERS, WINDOW_PARAMETERS,
        PARAMETER("width", "The most cells that a thread may have; 1000 by default"),
        PARAMETER(
            "threads",
            "all, main for each process's first, or their numbers, as in 0-3,8; empty for none"),
        PARAMETER("runs", "pairs, the default, or text for the shorter runs_text in their place"),
        PARAMETER("messages", "The most messages to give; four times the width by default"),
        PARAMETER("track", "Tracks, with commas; empty for none"),
        PARAMETER("scope", "As in /query"), PARAMETER("agg", "As in /query"),
        PARAMETER("reduce", "As in /query"), PARAMETER("by", "As in /query")),
    .answer =
        "{from:number to:number start:number start_ns:string step:number cells:integer"
        " launch:integer? trace:" TRACE_SHAPE "? threads:[{thread:integer name:string rank:integer?"
        " process:string node:string? pid:integer? tid:integer? main:boolean device:boolean"
        " process_threads:integer start:number end:number runs?:[integer] runs_text?:string}]"
        " routines:[{state:integer name:string group:string? mpi:boolean cells:integer}]"
        " messages:[{sender:integer? receiver:integer? sender_thread:integer"
        " receiver_thread:integer sent:number received:number bytes:integer tag:integer}]?"
        " series_step:number? series:[" SERIES_SHAPE "]}",
    .run = answer_timeline,
};
