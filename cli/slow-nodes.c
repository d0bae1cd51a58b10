/* rankmon slow-nodes: the nodes on which jobs are slowed again and again. */
#include "cli/commands.h"
#include "cli/listing.h"

static int show(json_t *answer, bool csv, struct error *err)
{
    static const struct table_column columns[] = {
        {"name", "NODE", CELL_TEXT},          {"jobs", "SLOWED", CELL_NUMBER},
        {"jobs_run", "OF JOBS", CELL_NUMBER}, {"seconds_lost", "LOST s", CELL_TENTHS},
        {"last", "LAST", CELL_DATE},          {"kinds", "FINDINGS", CELL_TEXT},
        {"culprits", "CULPRITS", CELL_TEXT},  {0},
    };

    return table_print(columns, json_object_get(answer, "nodes"), csv, stdout, err);
}

int command_slow_nodes(int argc, char **argv)
{
    struct listing listing = {0};
    const char *finding = NULL, *min_jobs = NULL;
    const struct flag flags[] = {
        {"finding", 0, "KINDS", "the kinds that count, with commas, or any", .text = &finding},
        {"min-jobs", 0, "N", "only nodes that slowed so many (default 2)", .text = &min_jobs},
        WINDOW_FLAGS(&listing),
        LISTING_FLAGS(&listing),
        {0},
    };
    const struct usage usage = {
        .command = "rankmon slow-nodes",
        .synopsis = "[OPTION...]",
        .summary = "List the nodes that slowed the most jobs, by default in the last week.",
        .flags = flags,
    };

    listing_parse(&listing, &usage, argc, argv);
    return listing_run(&listing, ROUTE("slow-nodes"),
                       (const struct parameter[]){{"finding", finding},
                                                  {"min_jobs", min_jobs},
                                                  {"from", listing.from},
                                                  {"to", listing.to},
                                                  {0}},
                       "nodes", show);
}
