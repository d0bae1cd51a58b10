/* rankmon jobs: the jobs, or the ranks of one. */
#include "cli/commands.h"
#include "cli/listing.h"

static int show_jobs(json_t *answer, bool csv, struct error *err)
{
    static const struct table_column columns[] = {
        {"id", "JOB", CELL_TEXT},
        {"key", "KEY", CELL_TEXT},
        {"name", "NAME", CELL_TEXT},
        {"user", "USER", CELL_TEXT},
        {"start", "START", CELL_DATE},
        {"end", "END", CELL_DATE},
        {"seconds_lost", "LOST s", CELL_TENTHS},
        {"waste", "WASTE CPU s", CELL_NUMBER},
        {"finding_kinds", "FINDINGS", CELL_TEXT},
        {"nodes", "NODES", CELL_TEXT},
        {0},
    };

    return table_print(columns, json_object_get(answer, "jobs"), csv, stdout, err);
}

static int show_ranks(json_t *answer, bool csv, struct error *err)
{
    static const struct table_column columns[] = {
        {"launch", "LAUNCH", CELL_NUMBER}, {"rank", "RANK", CELL_NUMBER},
        {"node", "NODE", CELL_TEXT},       {"pid", "PID", CELL_NUMBER},
        {"name", "NAME", CELL_TEXT},       {"start", "START", CELL_MOMENT},
        {"end", "END", CELL_MOMENT},       {0},
    };

    return table_print(columns, json_object_get(answer, "ranks"), csv, stdout, err);
}

int command_jobs(int argc, char **argv)
{
    struct listing listing = {0};
    const char *node = NULL, *user = NULL, *search = NULL, *state = NULL, *finding = NULL;
    const char *min_lost = NULL, *min_waste = NULL, *sort = NULL, *limit = NULL;
    const struct flag flags[] = {
        {"node", 0, "NODE", "only jobs that ran there", .text = &node},
        {"user", 0, "USER", "only that user's jobs", .text = &user},
        WINDOW_FLAGS(&listing),
        {"search", 0, "TEXT", "only jobs with it in their id, name, user or account",
         .text = &search},
        {"state", 0, "STATE", "only running or only ended jobs", .text = &state},
        {"finding", 0, "KINDS", "only jobs with these, with commas; or any, or none",
         .text = &finding},
        {"min-lost", 0, "DURATION", "only jobs that lost so much time", .text = &min_lost},
        {"min-waste", 0, "DURATION", "only jobs that wasted so much CPU time", .text = &min_waste},
        {"sort", 0, "ORDER", "by start, lost or waste; the greatest first", .text = &sort},
        {"limit", 0, "N", "only the first N", .text = &limit},
        LISTING_FLAGS(&listing),
        {0},
    };
    const struct usage usage = {
        .command = "rankmon jobs",
        .synopsis = "[OPTION...] [JOB]",
        .summary = "List the jobs that you may see, with their findings; or the ranks of JOB.",
        .flags = flags,
        .operands_most = 1,
    };
    int first = listing_parse(&listing, &usage, argc, argv);
    const struct parameter parameters[] = {
        {"node", node},           {"user", user},   {"from", listing.from}, {"to", listing.to},
        {"search", search},       {"state", state}, {"finding", finding},   {"min_lost", min_lost},
        {"min_waste", min_waste}, {"sort", sort},   {"limit", limit},       {0}};

    listing.one_page = limit;
    if (first == argc)
        return listing_run(&listing, ROUTE("jobs"), parameters, "jobs", show_jobs);
    for (const struct parameter *filter = parameters; filter->name; filter++) {
        if (filter->value)
            return options_wrong(&usage, "a JOB takes no filter");
    }
    return listing_run(&listing, ROUTE("jobs", argv[first]), NULL, "ranks", show_ranks);
}
