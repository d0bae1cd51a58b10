/* rankmon query: the samples of tracks, a row each. */
#include "base/log.h"
#include "cli/commands.h"
#include "cli/listing.h"

static const struct table_column label_columns[] = {
    {"node", "NODE", CELL_TEXT}, {"cpu", "CPU", CELL_NUMBER},       {"device", "DEVICE", CELL_TEXT},
    {"job", "JOB", CELL_TEXT},   {"launch", "LAUNCH", CELL_NUMBER}, {"rank", "RANK", CELL_NUMBER},
    {"tid", "TID", CELL_NUMBER}, {"event", "EVENT", CELL_TEXT},
};

static bool any_has_label(const json_t *all, const char *label)
{
    const json_t *series;
    size_t i;

    json_array_foreach (all, i, series) {
        if (json_object_get(json_object_get(series, "labels"), label))
            return true;
    }
    return false;
}

static void add_series(struct table *table, json_t *series)
{
    json_t *row = json_object_get(series, "labels");
    json_t *time;
    size_t i;

    json_object_set(row, "track", json_object_get(series, "track"));
    json_object_set(row, "unit", json_object_get(series, "unit"));
    json_array_foreach (json_object_get(series, "t"), i, time) {
        json_object_set(row, "time", time);
        json_object_set(row, "value", json_array_get(json_object_get(series, "v"), i));
        table_add(table, row);
    }
}

static int show(json_t *answer, bool csv, struct error *err)
{
    struct table_column columns[TABLE_COLUMNS_MAX] = {{"time", "TIME", CELL_MOMENT},
                                                      {"track", "TRACK", CELL_TEXT}};
    json_t *all = json_object_get(answer, "series");
    struct table table;
    size_t width = 2, i;
    json_t *series;

    /* A script that reads CSV gets the same columns whatever the answer holds. */
    for (i = 0; i < COUNT_OF(label_columns); i++) {
        if (csv || any_has_label(all, label_columns[i].key))
            columns[width++] = label_columns[i];
    }
    columns[width++] = (struct table_column){"value", "VALUE", CELL_NUMBER};
    columns[width++] = (struct table_column){"unit", "UNIT", CELL_TEXT};
    table_begin(&table, columns, csv);
    json_array_foreach (all, i, series)
        add_series(&table, series);
    if (json_number_at(answer, "damaged_blocks") > 0)
        log_warning("some samples are missing, because their blocks in the store are damaged");
    else if (json_array_size(all) == 0)
        log_warning("there are no such samples in this window; widen it with --from, or ask "
                    "'rankmon doctor' whether their source is on");
    return table_end(&table, stdout, err);
}

int command_query(int argc, char **argv)
{
    struct listing listing = {0};
    const char *node = NULL, *job = NULL, *launch = NULL, *rank = NULL, *scope = NULL;
    const char *step = NULL, *agg = NULL, *reduce = NULL, *by = NULL;
    const struct flag flags[] = {
        {"node", 0, "LIST", "only these nodes, as in n[01-16]", .text = &node},
        {"job", 0, "JOB", "only this job or its nodes, over its whole run", .text = &job},
        {"launch", 0, "N", "only this launch", .text = &launch},
        {"rank", 0, "LIST", "only these ranks, as in 0-3,8", .text = &rank},
        {"scope", 0, "SCOPE", "a series a node, cpu, device, job, rank or thread", .text = &scope},
        WINDOW_FLAGS(&listing),
        {"step", 0, "DURATION", "one value a step, as in 10s", .text = &step},
        {"agg", 0, "HOW", "over a step: mean, min or max", .text = &agg},
        {"reduce", 0, "HOW", "across series: sum, mean, min or max", .text = &reduce},
        {"by", 0, "LABELS", "the labels that --reduce keeps", .text = &by},
        LISTING_FLAGS(&listing),
        {0},
    };
    const struct usage usage = {
        .command = "rankmon query",
        .synopsis = "[OPTION...] TRACK...",
        .summary = "Print the samples of tracks. 'rankmon tracks' lists them.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = -1,
    };
    AUTO(buf_free) struct buf names = {0};
    int first = listing_parse(&listing, &usage, argc, argv);

    for (int i = first; i < argc; i++)
        buf_printf(&names, "%s%s", i > first ? "," : "", argv[i]);
    return listing_run(&listing, ROUTE("query"),
                       (const struct parameter[]){
                           {"track", names.failed ? NULL : (const char *)names.data},
                           {"node", node},
                           {"job", job},
                           {"launch", launch},
                           {"rank", rank},
                           {"scope", scope},
                           {"from", listing.from},
                           {"to", listing.to},
                           {"step", step},
                           {"agg", agg},
                           {"reduce", reduce},
                           {"by", by},
                           {0},
                       },
                       "series", show);
}
