/* Reads a job's nodes, launches and ranks from the tables, and has its report made. */
#include "collector/report/report.h"

#include "collector/report/gather.h"
#include "collector/report/reading.h"
#include "collector/traces/annexes.h"

struct making {
    struct db *db;
    int64_t job;
    struct report_input input;
    ARRAY(struct gathered_node) nodes; /* in order of id, as the input's are */
    struct reading reading;
    struct spans with_ranks;
};

static void making_free(struct making *making)
{
    report_input_free(&making->input);
    for (size_t i = 0; i < making->nodes.count; i++)
        free(making->nodes.items[i].launches.items);
    free(making->nodes.items);
    spans_free(&making->reading.spans);
    spans_free(&making->with_ranks);
}

/* While the job runs, it ends with the latest sample that any of its nodes has sent. */
static int read_job(struct making *making, int64_t now)
{
    AUTO_ROWS sqlite3_stmt *row =
        db_select(making->db,
                  "SELECT start, j.stop, min(max(last_seen), ?2), max(interval) FROM jobs j"
                  " LEFT JOIN job_nodes ON job = j.id LEFT JOIN nodes ON nodes.id = node"
                  " WHERE j.id = ?1 GROUP BY j.id",
                  DB_INT(making->job), DB_INT(now));
    struct report_input *input = &making->input;

    if (!db_next(making->db, row))
        return -ENOENT;
    input->ended = !row_is_null(row, 1);
    input->start = MIN(MAX(row_number(row, 0), 0), INT64_MAX / 2);
    input->end = MIN(MAX(row_number(row, input->ended ? 1 : 2), input->start), INT64_MAX / 2);
    input->interval = row_number(row, 3) > 0 ? MIN(row_number(row, 3), DAY) : SEC;
    return 0;
}

static int read_nodes(struct making *making)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(making->db,
                  "SELECT id, name, cpus FROM nodes"
                  " WHERE id IN (SELECT node FROM job_nodes WHERE job = ?1) ORDER BY id",
                  DB_INT(making->job));

    while (db_next(making->db, rows)) {
        struct input_node *node = input_add_node(&making->input, row_text(rows, 1));
        struct gathered_node *stored = node ? array_add(&making->nodes) : NULL;

        if (!stored)
            return -ENOMEM;
        stored->id = row_number(rows, 0);
        node->cpus = (unsigned)row_number(rows, 2);
    }
    return 0;
}

static int by_id(const void *key, const void *item)
{
    return ORDER(*(const int64_t *)key, ((const struct gathered_node *)item)->id);
}

/* The columns at `first` and after it are a start and a stop. Gives whether that has ended. */
static bool read_span(const struct report_input *input, sqlite3_stmt *row, int first,
                      int64_t *start, int64_t *end)
{
    bool ended = !row_is_null(row, first + 1);

    *start = MIN(MAX(row_number(row, first), input->start), input->end);
    *end = ended ? MIN(MAX(row_number(row, first + 1), *start), input->end) : input->end;
    return ended || input->ended;
}

static int read_ranks(struct making *making, int64_t id, struct input_launch *launch)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(making->db,
                  "SELECT rank, node, pid, name, start, stop FROM ranks WHERE launch = ?1"
                  " AND rank BETWEEN 0 AND ?2 ORDER BY rank",
                  DB_INT(id), DB_INT(INT32_MAX));

    while (making->nodes.count > 0 && db_next(making->db, rows)) {
        const struct gathered_node *node =
            bsearch(&(int64_t){row_number(rows, 1)}, making->nodes.items, making->nodes.count,
                    sizeof(*node), by_id);
        struct input_rank *rank;

        if (!node)
            continue;
        rank = input_add_rank(launch, (int32_t)row_number(rows, 0),
                              (size_t)(node - making->nodes.items));
        if (!rank)
            return -ENOMEM;
        rank->pid = (int32_t)row_number(rows, 2);
        text_copy(rank->name, sizeof(rank->name), row_text(rows, 3));
        rank->ended = read_span(&making->input, rows, 4, &rank->start, &rank->end);
    }
    return 0;
}

static int read_launches(struct making *making)
{
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        making->db,
        "SELECT id, name, size, start, (SELECT CASE WHEN count(*) = count(stop) THEN max(stop) END"
        " FROM launch_nodes WHERE launch = l.id) FROM launches l"
        " WHERE job = ?1 AND " SQL_LAUNCH_COUNTS " ORDER BY start, id",
        DB_INT(making->job));
    int r = 0;

    while (r == 0 && db_next(making->db, rows)) {
        struct input_launch *launch = array_add(&making->input.launches);

        if (!launch)
            return -ENOMEM;
        launch->number = (int)making->input.launches.count - 1;
        text_copy(launch->name, sizeof(launch->name), row_text(rows, 1));
        launch->size = (uint32_t)row_number(rows, 2);
        launch->ended = read_span(&making->input, rows, 3, &launch->start, &launch->end);
        r = read_ranks(making, row_number(rows, 0), launch);
    }
    return r;
}

static int find_time_with_ranks(struct making *making)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < making->input.launches.count; i++) {
        const struct input_launch *launch = &making->input.launches.items[i];
        int64_t first = launch->end, last = launch->start;

        for (size_t k = 0; k < launch->ranks.count; k++) {
            first = MIN(first, launch->ranks.items[k].start);
            last = MAX(last, launch->ranks.items[k].end);
        }
        r = spans_add(&making->with_ranks, first, last);
    }
    spans_settle(&making->with_ranks);
    return r;
}

/* Cuts each launch into steps, and tells each node of its launches. */
static int lay_out(struct making *making)
{
    struct report_input *input = &making->input;
    size_t ranks = 1, steps;

    for (size_t i = 0; i < input->launches.count; i++)
        ranks += input->launches.items[i].ranks.count;
    steps = MIN(MAX(REPORT_CELLS_MAX / ranks, REPORT_STEPS_LEAST), REPORT_STEPS_MAX);
    for (size_t i = 0; i < input->launches.count; i++) {
        struct input_launch *launch = &input->launches.items[i];

        launch_cut(launch, making->reading.period, steps);
        for (size_t k = 0; k < launch->hosts.count; k++) {
            struct input_launch **entry =
                array_add(&making->nodes.items[launch->hosts.items[k].node].launches);

            if (!entry)
                return -ENOMEM;
            *entry = launch;
        }
    }
    return 0;
}

static int read_samples(struct making *making, const struct viewer *viewer)
{
    AUTO(gather_free_p) struct gather *gather = calloc(1, sizeof(*gather));
    struct report_input *input = &making->input;
    int r = gather ? 0 : -ENOMEM;

    if (r < 0)
        return r;
    gather->input = input;
    gather->job = making->job;
    gather->viewer = viewer;
    gather->places.db = making->db;
    gather->to_read = &making->reading.spans;
    gather->with_ranks = &making->with_ranks;
    for (size_t i = 0; r == 0 && i < making->nodes.count; i++) {
        r = gather_node(gather, i, &making->nodes.items[i]);
        input->nodes_given = fmax(input->nodes_given, input->nodes.items[i].nodes_given);
    }
    reading_extrapolate(&making->reading, input);
    return r;
}

static void end_running_ranks(struct report_input *input)
{
    for (size_t i = 0; i < input->launches.count; i++) {
        for (size_t k = 0; k < input->launches.items[i].ranks.count; k++) {
            struct input_rank *rank = &input->launches.items[i].ranks.items[k];

            if (!rank->ended && rank->sampled_to > rank->start)
                rank->end = rank->sampled_to;
        }
    }
}

int report_make(struct db *db, int64_t job, const struct thresholds *thresholds,
                const struct viewer *viewer, int64_t now, json_t **report)
{
    AUTO(making_free)
    struct making making = {db, job, .input = {.thresholds = *thresholds, .nodes_given = NAN}};
    json_t *made;
    int r = read_job(&making, now);

    if (r == 0)
        r = read_nodes(&making);
    if (r == 0)
        r = read_launches(&making);
    if (r == 0)
        r = reading_plan(&making.input, &making.reading);
    if (r == 0)
        r = find_time_with_ranks(&making);
    if (r == 0)
        r = lay_out(&making);
    if (r == 0)
        r = read_samples(&making, viewer);
    if (r == 0)
        r = traces_add_to_report(db, job, &making.input);
    if (r < 0)
        return r;
    end_running_ranks(&making.input);
    for (size_t i = 0; i < making.input.launches.count; i++)
        launch_take_exits(&making.input.launches.items[i]);
    made = report_json(&making.input);
    if (!made)
        return -ENOMEM;
    *report = made;
    return 0;
}
