/* The timeline of report.html: one whole picture, and then finer levels for as long as they fit. */
#include "base/timetext.h"
#include "cli/html-data.h"

struct zooming {
    struct html_data *data;
    const char *threads; /* their numbers */
    size_t count;
    int64_t start;
    json_t *routines; /* of all levels, by state */
    size_t room;      /* the bytes that runs may still take */
};

/* All threads of the kept processes if they are few, else each one's first. Gives their count. */
static size_t list_threads(struct html_data *data, const json_t *mains, struct buf *list)
{
    size_t all = 0;

    for (size_t i = 0; i < json_array_size(mains); i++)
        all += (size_t)json_integer_at(json_array_get(mains, i), "process_threads");
    if (all > HTML_THREADS)
        html_note_partial(data, "threads");
    for (size_t i = 0; i < json_array_size(mains); i++) {
        const json_t *thread = json_array_get(mains, i);
        int count = all > HTML_THREADS ? 1 : json_integer_at(thread, "process_threads");

        for (int k = 0; k < count; k++)
            html_list_number(list, json_integer_at(thread, "thread") + k);
    }
    return all > HTML_THREADS ? json_array_size(mains) : all;
}

static size_t size_of_runs(const json_t *runs)
{
    size_t size = 0;

    for (size_t i = 0; i < json_array_size(runs); i++) {
        size += strlen("0,");
        for (json_int_t rest = json_integer_value(json_array_get(runs, i)); rest >= 10; rest /= 10)
            size++;
    }
    return size;
}

/* Moves a picture's runs to the end of a level's rows. Gives -E2BIG if there is no room for them.
 */
static int take_picture(struct zooming *zooming, json_t *picture, json_t *rows)
{
    const json_t *routines = json_object_get(picture, "routines");
    char state[HTML_NUMBER_SIZE];
    int r = 0;

    for (size_t i = 0; r == 0 && i < zooming->count; i++) {
        json_t *thread = json_array_get(json_object_get(picture, "threads"), i);
        json_t *runs = json_object_get(thread, "runs");

        if (__builtin_sub_overflow(zooming->room, size_of_runs(runs), &zooming->room))
            return -E2BIG;
        r = i < json_array_size(rows) ? json_array_extend(json_array_get(rows, i), runs)
                                      : json_array_append(rows, runs);
        json_object_del(thread, "runs");
    }
    for (size_t i = 0; r == 0 && i < json_array_size(routines); i++) {
        json_t *routine = json_array_get(routines, i);

        html_number(state, (size_t)json_integer_at(routine, "state"));
        if (!json_object_get(zooming->routines, state))
            r = json_object_set(zooming->routines, state, routine);
    }
    return r < 0 ? -ENOMEM : 0;
}

/* Pieces of one width and a power of two as their step follow one another on the trace's grid. */
static int gather_level(struct zooming *zooming, int64_t step, json_t *rows, struct error *err)
{
    int r = 0, cells = TIMELINE_WIDTH_MAX;

    for (int64_t from = zooming->start; r == 0 && cells == TIMELINE_WIDTH_MAX;
         from += step * TIMELINE_WIDTH_MAX) {
        char times[2][TIME_TEXT_SIZE], width[HTML_NUMBER_SIZE];
        const struct parameter parameters[] = {
            {"from", seconds_format(times[0], from)},
            {"to", seconds_format(times[1], from + step * TIMELINE_WIDTH_MAX)},
            {"width", html_number(width, TIMELINE_WIDTH_MAX)},
            {"threads", zooming->threads},
            {"track", ""},
            {"messages", "0"},
            {0},
        };
        AUTO_JSON json_t *piece = NULL;

        r = html_ask_timeline(zooming->data, parameters, &piece, err);
        cells = json_integer_at(piece, "cells");
        if (r == 0)
            r = take_picture(zooming, piece, rows);
    }
    return r;
}

static int add_levels(struct zooming *zooming, json_t *whole, json_t *levels, struct error *err)
{
    const int64_t coarsest = llround(json_number_at(whole, "step") * SEC);
    size_t cells = (size_t)json_integer_at(whole, "cells") * zooming->count;
    int r = 0;

    for (int64_t step = coarsest; r == 0 && step > 0 && cells <= HTML_CELLS_FINEST;
         step /= HTML_LEVEL_FACTOR, cells *= HTML_LEVEL_FACTOR) {
        AUTO_JSON json_t *rows = json_array();
        size_t room = zooming->room;

        r = step == coarsest ? take_picture(zooming, whole, rows)
                             : gather_level(zooming, step, rows, err);
        if (r == 0 && json_array_append_new(levels, json_pack("{so sO}", "step", json_seconds(step),
                                                              "runs", rows)) < 0)
            r = -ENOMEM;
        /* A finer level is no smaller. */
        if (r == 0 && room - zooming->room > zooming->room)
            break;
    }
    return r == -ENOMEM ? error_memory(err) : r == -E2BIG ? 0 : r;
}

static int keep_routines(struct zooming *zooming, json_t *whole)
{
    json_t *list = json_array(), *routine;
    const char *state;
    int r = json_object_set_new(whole, "routines", list);

    json_object_foreach (zooming->routines, state, routine)
        r = r ?: json_array_append(list, routine);
    if (r == 0)
        html_fit(zooming->data, list, "routines");
    return r;
}

int html_add_timeline(struct html_data *data, json_t *mains, struct error *err)
{
    AUTO(buf_free) struct buf list = {0};
    AUTO_JSON json_t *routines = json_object();
    AUTO_JSON json_t *levels = json_array();
    AUTO_JSON json_t *whole = NULL;
    const size_t count = list_threads(data, mains, &list);
    struct zooming zooming = {.data = data,
                              .threads = count ? (const char *)list.data : "",
                              .count = count,
                              .routines = routines,
                              .room = HTML_RUNS_SIZE};
    char width[HTML_NUMBER_SIZE], messages[HTML_NUMBER_SIZE];
    const struct parameter parameters[] = {
        {"width", html_number(width, MIN(HTML_CELLS_WHOLE / MAX(count, 1), HTML_WIDTH))},
        {"threads", zooming.threads},
        {"messages", html_number(messages, HTML_MESSAGES)},
        {"track", ""},
        {0},
    };
    int r = list.failed ? error_memory(err) : html_ask_timeline(data, parameters, &whole, err);

    if (r < 0)
        return r;
    zooming.start = strtoll(json_text_at(whole, "start_ns"), NULL, 10);
    r = count ? add_levels(&zooming, whole, levels, err) : 0;
    if (r < 0)
        return r;
    html_fit(data, json_object_get(whole, "threads"), "threads");
    if (json_is_null(json_object_get(whole, "messages")))
        html_note_partial(data, "messages");
    if (keep_routines(&zooming, whole) < 0 || json_object_set(data->root, "timeline", whole) < 0 ||
        json_object_set(data->root, "levels", levels) < 0)
        return error_memory(err);
    return 0;
}
