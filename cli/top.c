/* rankmon top: nodes, jobs, ranks and threads in a terminal, each list opened from the one before.
 */
#include "cli/top.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/top-terminal.h"

#include <locale.h>

struct top {
    struct client *client;
    int64_t interval;
    struct top_list lists[TOP_DEPTH_MAX];
    size_t depth; /* the last is shown */
    int64_t due;  /* its next update, on the monotonic clock */
    int width, height;
};

static void close_lists(struct top *top, size_t kept)
{
    while (top->depth > kept)
        json_decref(top->lists[--top->depth].rows);
    top->due = 0;
}

static void top_free(struct top *top)
{
    close_lists(top, 0);
    client_close(top->client);
}

static struct top_list *shown(struct top *top)
{
    return &top->lists[top->depth - 1];
}

static const struct top_column *column_named(enum top_level level, const char *name)
{
    for (const struct top_column *column = top_kinds[level].columns; column->key; column++) {
        if (text_equal(column->key, name) || strcasecmp(column->heading, name) == 0 ||
            (column->heading[0] == '%' && strcasecmp(column->heading + 1, name) == 0))
            return column;
    }
    return NULL;
}

static struct top_list *open_list(struct top *top, enum top_level level, const char *node,
                                  const char *job)
{
    struct top_list list = {.level = level, .launch = -1, .rank = -1, .title = "Asking..."};

    list.sort = column_named(level, top_kinds[level].sort);
    text_copy(list.node, sizeof(list.node), node);
    text_copy(list.job, sizeof(list.job), job);
    close_lists(top, TOP_DEPTH_MAX - 1);
    top->lists[top->depth++] = list;
    return shown(top);
}

/* Amounts come largest first, names and numbers in their order, and what is unknown last. */
static int compare_rows(const void *left, const void *right, void *data)
{
    const struct top_list *list = data;
    const json_t *rows[] = {*(json_t *const *)left, *(json_t *const *)right};
    const char *key = list->sort->key;
    double a = json_number_at(rows[0], key), b = json_number_at(rows[1], key);
    int order;

    if (list->sort->format == TOP_TEXT)
        order = strverscmp(json_text_at(rows[0], key), json_text_at(rows[1], key));
    else if (!isnan(a) != !isnan(b))
        return isnan(a) ? 1 : -1;
    else
        order = list->sort->format == TOP_WHOLE ? ORDER(a, b) : ORDER(b, a);
    if (order == 0)
        return strverscmp(json_text_at(rows[0], "identity"), json_text_at(rows[1], "identity"));
    return list->reversed ? -order : order;
}

/* Makes `rows` the list's, in order. The cursor stays with its row, unless it is at the top. */
static int arrange(struct top_list *list, const json_t *rows, struct error *err)
{
    const char *chosen = json_text_at(json_array_get(list->rows, list->chosen), "identity");
    size_t count = json_array_size(rows), cursor = MIN(list->chosen, count ? count - 1 : 0);
    AUTO_FREE json_t **order = calloc(count + 1, sizeof(json_t *));
    AUTO_JSON json_t *sorted = json_array();

    if (!order)
        return error_memory(err);
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(rows, i);
    qsort_r(order, count, sizeof(json_t *), compare_rows, list);
    for (size_t i = 0; i < count; i++) {
        if (json_array_append(sorted, order[i]) < 0)
            return error_memory(err);
        if (list->chosen > 0 && text_equal(json_text_at(order[i], "identity"), chosen))
            cursor = i;
    }
    json_decref(list->rows);
    list->rows = TAKE(sorted);
    list->chosen = cursor;
    return 0;
}

static int update(struct top *top, struct error *err)
{
    int64_t start = clock_now(CLOCK_MONOTONIC), end;
    AUTO_JSON json_t *rows = NULL;
    int r = top_fetch(top->client, shown(top), &rows, err);

    end = clock_now(CLOCK_MONOTONIC);
    top->due = end + (r < 0 ? top->interval : MAX(top->interval, TOP_REST * (end - start)));
    return r < 0 ? r : arrange(shown(top), rows, err);
}

static void open_row(struct top *top)
{
    const struct top_list *list = shown(top);
    const json_t *row = json_array_get(list->rows, list->chosen);
    struct top_list *opened;

    if (!row || list->level == TOP_THREADS)
        return;
    if (list->level == TOP_NODES) {
        open_list(top, TOP_JOBS, json_text_at(row, "node"), "");
    } else if (list->level == TOP_JOBS) {
        open_list(top, TOP_RANKS, json_text_at(row, "node"), json_text_at(row, "job_key"));
    } else {
        opened = open_list(top, TOP_THREADS, json_text_at(row, "node"), list->job);
        opened->launch = json_integer_at(row, "launch");
        opened->rank = json_integer_at(row, "rank");
    }
}

/* All threads of the chosen row's node, or else of the list's. */
static void open_threads(struct top *top)
{
    const struct top_list *list = shown(top);
    const char *node = json_text_at(json_array_get(list->rows, list->chosen), "node");

    if (!node[0])
        node = list->node;
    if (list->job[0] || (node[0] && list->level != TOP_THREADS))
        open_list(top, TOP_THREADS, node, node[0] ? "" : list->job);
}

/* `direction` moves to the next column in sight; 0 reverses. */
static int sort_anew(struct top *top, int direction, struct error *err)
{
    struct top_list *list = shown(top);
    const struct top_column *columns = top_kinds[list->level].columns;

    list->reversed = direction == 0 && !list->reversed;
    for (ptrdiff_t i = list->sort - columns + direction; direction && i >= 0 && columns[i].key;
         i += direction) {
        if (top_column_shown(&columns[i], top->width)) {
            list->sort = &columns[i];
            break;
        }
    }
    list->chosen = 0;
    return list->rows ? arrange(list, list->rows, err) : 0;
}

static int64_t rows_moved_by(int key, int height)
{
    int page = MAX(height - TOP_FRAME_LINES, 1);
    const int moves[][2] = {{KEY_UP, -1},          {KEY_DOWN, 1},          {KEY_PAGE_UP, -page},
                            {KEY_PAGE_DOWN, page}, {KEY_HOME, -INT32_MAX}, {KEY_END, INT32_MAX}};

    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        if (moves[i][0] == key)
            return moves[i][1];
    }
    return 0;
}

static int press(struct top *top, int key, struct error *err)
{
    struct top_list *list = shown(top);
    int64_t row = (int64_t)list->chosen + rows_moved_by(key, top->height);

    list->chosen = (size_t)MAX(0, MIN(row, (int64_t)json_array_size(list->rows) - 1));
    if (key == '<' || key == '>' || key == 'r')
        return sort_anew(top, (key == '>') - (key == '<'), err);
    if (key == '\n' || key == '\r' || key == KEY_RIGHT) {
        open_row(top);
    } else if (key == KEY_BACK || key == KEY_LEFT) {
        close_lists(top, MAX(top->depth - 1, 1));
    } else if (key == 't') {
        open_threads(top);
    } else if (key == 'n' || key == 'j') {
        close_lists(top, 0);
        open_list(top, key == 'n' ? TOP_NODES : TOP_JOBS, "", "");
    }
    return 0;
}

static int flush(const struct buf *text, struct error *err)
{
    if (text->failed)
        return error_memory(err);
    if (fwrite(text->data, 1, text->size, stdout) != text->size || fflush(stdout) != 0)
        return error_system(err, errno, "cannot write to standard output");
    return 0;
}

/* A failed update leaves the list as it was, says why, and is tried again. */
static int watch(struct top *top, struct error *err)
{
    struct error trouble;
    bool stale = false;
    int r = 0;

    while (r == 0) {
        AUTO(buf_free) struct buf screen = {0};
        int key;

        if (clock_now(CLOCK_MONOTONIC) >= top->due)
            stale = update(top, &trouble) < 0;
        terminal_size(&top->width, &top->height);
        top_draw(&screen, shown(top), top->width, top->height, stale ? trouble.text : NULL);
        /* A signal may cut a write short; the next screen replaces it. */
        r = flush(&screen, err);
        if (r == -EINTR) {
            clearerr(stdout);
            r = 0;
            continue;
        }
        key = r < 0 ? KEY_CLOSED : terminal_key(top->due - clock_now(CLOCK_MONOTONIC));
        if (key == 'q' || key == KEY_CLOSED)
            break;
        r = press(top, key, err);
    }
    return r;
}

static int print_once(const struct top_list *list, const struct listing *listing, struct error *err)
{
    const struct top_kind *kind = &top_kinds[list->level];
    struct table_column columns[TABLE_COLUMNS_MAX + 1] = {{0}};
    AUTO(buf_free) struct buf text = {0};
    AUTO_JSON json_t *answer = json_pack("{sO}", kind->name, list->rows);
    int width, height;
    json_t *row;
    size_t i;

    json_array_foreach (list->rows, i, row) {
        json_object_del(row, "identity");
        for (const struct top_column *column = kind->columns; column->key; column++) {
            if (!json_object_get(row, column->key))
                json_object_set_new(row, column->key, json_null());
        }
    }
    if (listing->json)
        return answer ? listing_print(listing, answer, NULL) : error_memory(err);
    if (listing->csv) {
        for (i = 0; kind->columns[i].key; i++)
            columns[i].key = kind->columns[i].key;
        return table_print(columns, list->rows, true, stdout, err);
    }
    terminal_size(&width, &height);
    top_print(&text, list, width);
    return flush(&text, err);
}

static int run(struct top *top, const struct listing *listing, bool once, struct error *err)
{
    int r = client_open(&listing->target, &top->client, err);

    if (r == 0)
        r = update(top, err);
    if (r < 0)
        return r;
    setlocale(LC_CTYPE, "");
    if (once || listing->json || listing->csv || !terminal_usable())
        return print_once(shown(top), listing, err);
    r = terminal_open(err);
    if (r == 0)
        r = watch(top, err);
    terminal_close();
    return r;
}

int command_top(int argc, char **argv)
{
    const char *node = "", *job = "", *rank = NULL, *sort = NULL, *interval = NULL;
    bool jobs = false, once = false;
    struct listing listing = {0};
    const struct flag flags[] = {
        {"jobs", 0, NULL, "start at the jobs that run", .on = &jobs},
        {"job", 0, "JOB", "start at this job's ranks", .text = &job},
        {"rank", 0, "N", "with --job: start at this rank's threads", .text = &rank},
        {"node", 0, "NODE", "start at this node's threads, or with --jobs its jobs", .text = &node},
        {"sort", 0, "COLUMN", "sort by the column with this heading", .text = &sort},
        {"interval", 0, "DURATION", "between updates (default 2s)", .text = &interval},
        {"once", 0, NULL, "print the list and end, as without a terminal", .on = &once},
        LISTING_FLAGS(&listing),
        {0},
    };
    const struct usage usage = {
        .command = "rankmon top",
        .synopsis = "[OPTION...]",
        .summary = "Watch nodes, and from there their jobs, ranks and threads.",
        .flags = flags,
    };
    AUTO(top_free) struct top top = {.interval = TOP_INTERVAL_DEFAULT};
    enum top_level level = TOP_NODES;
    struct top_list *list;
    int64_t number = -1;
    struct error err;

    listing_parse(&listing, &usage, argc, argv);
    if (interval && duration_parse(interval, &top.interval, &err) < 0)
        return options_wrong(&usage, "--interval: %s", err.text);
    if (rank && (!job[0] || node[0] || text_to_integer(rank, 0, INT32_MAX, &number) < 0))
        return options_wrong(&usage, "--rank takes one rank's number, with --job and no --node");
    if (jobs && job[0])
        return options_wrong(&usage, "--jobs and --job both say where to start; give one");
    top.interval = MAX(top.interval, TOP_INTERVAL_LEAST);
    if (jobs)
        level = TOP_JOBS;
    else if (rank || node[0])
        level = TOP_THREADS;
    else if (job[0])
        level = TOP_RANKS;
    list = open_list(&top, level, node, job);
    list->rank = (int)number;
    if (sort)
        list->sort = column_named(level, sort);
    if (!list->sort)
        return options_wrong(&usage, "--sort: the %s have no column '%s'; name a heading, as in %s",
                             top_kinds[level].name, sort, top_kinds[level].columns[1].heading);
    if (run(&top, &listing, once, &err) < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
