/* Lays a profile's JSON out as tables, for people or as CSV. */
#include "cli/profile.h"
#include "cli/table.h"

enum form {
    TEXT,
    WHOLE,
    NUMBER,
    SPAN,
    SHARE
};

/* `path` leads into a row, with dots. In CSV it is the heading, with underscores. */
struct column {
    const char *path;
    const char *heading;
    enum form form;
};

struct section {
    const char *name; /* in --table */
    const char *title;
    const char *list;
    const char *needs;           /* a row without this is left out */
    const char *order;           /* the rows are sorted again by this */
    const struct column *shown;  /* NULL for the call graph, which is no table */
    const struct column *in_csv; /* NULL if they are the same */
};

/* clang-format off */
#define COLUMNS(...) (const struct column[]){__VA_ARGS__, {0}}
#define NAME {"name", "ROUTINE", TEXT}
#define CALLS {"calls", "CALLS", WHOLE}
#define COUNT {"count", "COUNT", WHOLE}
#define BYTES {"bytes", "BYTES", WHOLE}
#define PAIR {"from", "FROM", WHOLE}, {"to", "TO", WHOLE}
#define OPERATION {"operation", "OPERATION", TEXT}
#define BOTH_WAYS {"sent_bytes", "BYTES SENT", WHOLE}, {"received_bytes", "BYTES RECEIVED", WHOLE}
#define TOTAL(key, heading) {key ".total", heading, SPAN}, {key ".share", "%", SHARE}
#define EACH(key, heading) \
    {key ".min", heading " MIN", SPAN}, {key ".mean", "MEAN", SPAN}, {key ".max", "MAX", SPAN}
#define SPREAD(key, heading) \
    {key ".min", heading " MIN", SPAN}, {key ".min_rank", "RANK", WHOLE}, \
    {key ".mean", "MEAN", SPAN}, {key ".max", "MAX", SPAN}, {key ".max_rank", "RANK", WHOLE}
#define ALL_TIMES(key) TOTAL(key, ""), EACH(key, "")

/* In the order of PROFILE_TABLES. */
static const struct section sections[] = {
    {"routines", "Wall time, less and plus children", "routines", "calls", NULL,
     COLUMNS(TOTAL("exclusive", "EXCLUSIVE"), TOTAL("inclusive", "INCLUSIVE"), CALLS, NAME),
     COLUMNS(NAME, CALLS, ALL_TIMES("exclusive"), ALL_TIMES("inclusive"),
             {"cpu_exclusive.total", "", SPAN}, {"cpu_inclusive.total", "", SPAN})},
    {"calls", "Wall time of one call", "routines", "calls", NULL,
     COLUMNS(EACH("exclusive", "EXCL"), EACH("inclusive", "INCL"), CALLS, NAME), NULL},
    {"cpu", "CPU time, in all and of one call", "routines", "cpu_exclusive", "cpu_exclusive.total",
     COLUMNS(TOTAL("cpu_exclusive", "EXCLUSIVE"), EACH("cpu_exclusive", "CALL"),
             TOTAL("cpu_inclusive", "INCLUSIVE"), EACH("cpu_inclusive", "CALL"), NAME), NULL},
    {"spread", "A rank's time, across ranks", "routines", "spread", NULL,
     COLUMNS(SPREAD("spread.exclusive", "EXCL"), {"spread.exclusive.stddev", "STDDEV", SPAN},
             EACH("spread.inclusive", "INCL"), NAME),
     COLUMNS(NAME, {"spread.ranks", "", WHOLE},
             SPREAD("spread.exclusive", ""), {"spread.exclusive.stddev", "", SPAN},
             SPREAD("spread.inclusive", ""), {"spread.inclusive.stddev", "", SPAN})},
    {"samples", "Stack samples", "routines", "samples", "samples.exclusive",
     COLUMNS({"samples.exclusive", "EXCLUSIVE", WHOLE}, {"samples.exclusive_share", "%", SHARE},
             {"samples.inclusive", "INCLUSIVE", WHOLE}, {"samples.inclusive_share", "%", SHARE},
             NAME), NULL},
    {"graph", "Call graph, callers first", "call_graph", NULL, NULL, NULL,
     COLUMNS({"caller", "", TEXT}, {"name", "", TEXT}, CALLS, {"time", "", SPAN},
             {"samples", "", WHOLE}, {"in_cycle", "", TEXT})},
    {"uncalled", "Defined but never called", "uncalled", NULL, NULL, COLUMNS(NAME), NULL},
    {"messages", "Messages by pair of ranks", "messages", NULL, NULL,
     COLUMNS(PAIR, COUNT, BYTES, {"sent", "SENDS", WHOLE}, {"received", "RECEIVES", WHOLE}), NULL},
    {"sizes", "Messages by size", "message_sizes", NULL, NULL,
     COLUMNS({"min", "FROM B", WHOLE}, {"max", "TO B", WHOLE}, {"count", "SENT", WHOLE}, BYTES,
             {"received", "RECEIVED", WHOLE}, {"received_bytes", "BYTES", WHOLE}), NULL},
    {"collectives", "Collectives", "collectives", NULL, NULL,
     COLUMNS(OPERATION, COUNT, BOTH_WAYS, {"time", "TIME", SPAN}), NULL},
    {"one-sided", "One-sided calls", "one_sided", NULL, NULL,
     COLUMNS(OPERATION, PAIR, COUNT, BOTH_WAYS), NULL},
    {"io", "File I/O", "io", NULL, NULL,
     COLUMNS(OPERATION, COUNT, BYTES, {"file", "FILE", TEXT}), NULL},
    {"tracks", "Tracks during long calls", "tracks", NULL, NULL,
     COLUMNS({"track", "TRACK", TEXT}, {"mean", "MEAN", NUMBER}, {"unit", "UNIT", TEXT}, CALLS,
             {"time", "OVER", SPAN}, {"routine", "ROUTINE", TEXT}), NULL},
};
/* clang-format on */

typedef ARRAY(const json_t *) row_list;

int profile_tables_parse(const char *list, unsigned *tables, struct error *err)
{
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ","), i = 0;

        while (i < COUNT_OF(sections) &&
               (strncmp(sections[i].name, at, length) != 0 || sections[i].name[length]))
            i++;
        if (i == COUNT_OF(sections))
            return error_set(err, EINVAL,
                             "there is no table \"%.*s\"; --table takes " PROFILE_TABLES,
                             (int)length, at);
        *tables |= 1U << i;
        at += length;
        if (!*at)
            return 0;
    }
}

/* A row that is only a text stands for its every member. Gives NULL for null. */
static json_t *value_at(const json_t *row, const char *path)
{
    while (json_is_object(row) && *path) {
        size_t length = strcspn(path, ".");
        char key[NODE_NAME_SIZE];

        snprintf(key, sizeof(key), "%.*s", (int)length, path);
        row = json_object_get(row, key);
        path += length + (path[length] == '.');
    }
    return json_is_null(row) ? NULL : (json_t *)row;
}

/* Equal rows go by name. */
static int compare_rows(const void *left, const void *right, void *path)
{
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;

    return ORDER(json_number_value(value_at(b, path)), json_number_value(value_at(a, path)))
               ?: strcmp(json_text_at(a, "name"), json_text_at(b, "name"));
}

static int choose_rows(const json_t *list, const char *needs, const char *order, row_list *rows)
{
    const json_t *row;
    size_t i;

    if (array_reserve(rows, json_array_size(list) + 1) < 0)
        return -ENOMEM;
    json_array_foreach (list, i, row) {
        if (!needs || value_at(row, needs))
            rows->items[rows->count++] = row;
    }
    if (order)
        qsort_r(rows->items, rows->count, sizeof(const json_t *), compare_rows, (void *)order);
    return 0;
}

static json_t *cell_for_people(json_t *value, enum form form)
{
    char text[TIME_TEXT_SIZE];

    if (value && form == SPAN)
        return json_string(profile_span_format(text, json_number_value(value)));
    if (value && form == SHARE)
        return json_real(100 * json_number_value(value));
    return json_incref(value);
}

static int print_rows(const struct column *columns, const row_list *rows, size_t limit, bool csv,
                      struct error *err)
{
    struct table_column layout[TABLE_COLUMNS_MAX + 1] = {0};
    char keys[TABLE_COLUMNS_MAX][NODE_NAME_SIZE];
    struct table table;
    size_t width = 0;

    for (; columns[width].path; width++) {
        enum form form = columns[width].form;

        text_copy(keys[width], sizeof(keys[width]), columns[width].path);
        for (char *dot; (dot = strchr(keys[width], '.'));)
            *dot = '_';
        layout[width] = (struct table_column){keys[width], columns[width].heading,
                                              form == TEXT    ? CELL_TEXT
                                              : form == SHARE ? CELL_TENTHS
                                                              : CELL_NUMBER};
    }
    table_begin(&table, layout, csv);
    for (size_t i = 0; i < MIN(rows->count, limit); i++) {
        AUTO_JSON json_t *cells = json_object();

        for (size_t k = 0; k < width; k++) {
            json_t *value = value_at(rows->items[i], columns[k].path);

            if (value && json_object_set_new(cells, keys[k],
                                             csv ? json_incref(value)
                                                 : cell_for_people(value, columns[k].form)) < 0)
                table.cells.failed = true;
        }
        table_add(&table, cells);
    }
    return table_end(&table, stdout, err);
}

/* The call graph as one row for each caller and callee. */
static json_t *edges_of(const json_t *graph)
{
    AUTO_JSON json_t *edges = json_array();
    json_t *entry, *child;
    size_t i, k;

    json_array_foreach (graph, i, entry) {
        json_array_foreach (json_object_get(entry, "children"), k, child) {
            json_t *edge = json_copy(child);

            if (json_array_append_new(edges, edge) < 0 ||
                json_object_set(edge, "caller", json_object_get(entry, "name")) < 0)
                return NULL;
        }
    }
    return TAKE(edges);
}

int profile_print_csv(const json_t *answer, unsigned table, size_t limit, struct error *err)
{
    const struct section *section = &sections[__builtin_ctz(table)];
    json_t *list = json_object_get(answer, section->list);
    AUTO_JSON json_t *source = section->shown ? json_incref(list) : edges_of(list);
    row_list rows = {0};
    /* The first table has the routines that only samples show, too. */
    const char *needs = section == sections ? NULL : section->needs;
    int r = !source || choose_rows(source, needs, section->order, &rows) < 0
                ? error_memory(err)
                : print_rows(section->in_csv ?: section->shown, &rows, limit, true, err);

    free(rows.items);
    return r;
}

/* The spread of one rank says nothing, and nor does a graph without edges. */
static bool is_telling(const json_t *answer, const struct section *section, const row_list *rows)
{
    if (text_equal(section->name, "spread") && json_integer_at(answer, "ranks") < 2)
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        if (section->shown || json_array_size(json_object_get(rows->items[i], "children")) > 0)
            return true;
    }
    return false;
}

static int print_section(const json_t *answer, const struct section *section, bool named,
                         size_t limit, struct error *err)
{
    row_list rows = {0};
    int r =
        choose_rows(json_object_get(answer, section->list), section->needs, section->order, &rows);

    if (r < 0)
        return error_memory(err);
    if (named || is_telling(answer, section, &rows)) {
        printf("\n%s", section->title);
        if (rows.count > limit)
            printf(" (%zu of %zu; --limit 0 shows all)", limit, rows.count);
        puts(rows.count ? ":" : ": none");
        if (!section->shown)
            profile_print_call_graph(answer, limit);
        else if (rows.count > 0)
            r = print_rows(section->shown, &rows, limit, false, err);
    }
    free(rows.items);
    return r;
}

static void print_summary(const json_t *answer)
{
    const json_t *routines = json_object_get(answer, "routines"), *routine;
    int ranks = json_integer_at(answer, "ranks");
    char text[TIME_TEXT_SIZE];
    size_t i, throttled = 0;

    printf("%d rank%s, %zu routine%s: %s in calls", ranks, text_plural(ranks),
           json_array_size(routines), text_plural(json_array_size(routines)),
           profile_span_format(text, json_number_at(answer, "time")));
    if (value_at(answer, "cpu_time"))
        printf(", %s of CPU", profile_span_format(text, json_number_at(answer, "cpu_time")));
    if (json_number_at(answer, "samples") > 0)
        printf(", %.0f samples", json_number_at(answer, "samples"));
    puts(text_equal(json_text_at(answer, "source"), "statistics") ? ", from statistics" : "");
    json_array_foreach (routines, i, routine)
        throttled += json_is_true(json_object_get(routine, "throttled"));
    if (throttled > 0)
        printf("Throttled routines, whose later calls count as their callers' time: %zu\n",
               throttled);
}

int profile_print_text(const json_t *answer, unsigned tables, size_t limit, struct error *err)
{
    int r = 0;

    print_summary(answer);
    for (size_t i = 0; r == 0 && i < COUNT_OF(sections); i++) {
        if (!tables || tables & 1U << i)
            r = print_section(answer, &sections[i], tables, limit, err);
    }
    return r;
}
