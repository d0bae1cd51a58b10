/* rankmon report: where a job's time went, and why. */
#include "cli/report.h"

#include "base/log.h"
#include "base/thresholds.h"
#include "cli/commands.h"
#include "cli/html.h"
#include "cli/import.h"
#include "cli/listing.h"
#include "cli/run-folder.h"

#include <sys/stat.h>

struct wishes {
    struct listing listing;
    const char *job;
    const char *thresholds;
    const char *html;
    bool all;
};

char *report_thresholds(bool own, const char *of_run, const char *asked)
{
    AUTO(config_free) struct config config = {0};
    AUTO(buf_free) struct buf list = {0};
    struct error why;

    if (own && config_load(NULL, &config, &why) < 0)
        log_warning("the report has the default thresholds: %s", why.text);
    thresholds_list(&config, &list);
    if (of_run && of_run[0])
        buf_printf(&list, "%s,", of_run);
    if (list.failed)
        return NULL;
    return text_format("%s%s", list.size > 0 ? (const char *)list.data : "", asked ? asked : "");
}

int report_fetch(struct client *client, const char *job, const char *thresholds, json_t **report,
                 struct error *err)
{
    const struct parameter parameters[] = {{"thresholds", thresholds[0] ? thresholds : NULL}, {0}};

    return client_get(client, ROUTE("jobs", job, "report"), parameters, report, err);
}

static int show_csv(json_t *report, bool csv, struct error *err)
{
    static const struct table_column columns[] = {
        {"launch", "", CELL_NUMBER},
        {"rank", "", CELL_NUMBER},
        {"node", "", CELL_TEXT},
        {"pid", "", CELL_NUMBER},
        {"name", "", CELL_TEXT},
        {"wall", "", CELL_NUMBER},
        {"mpi", "", CELL_NUMBER},
        {"outside_mpi", "", CELL_NUMBER},
        {"running", "", CELL_NUMBER},
        {"runq_wait", "", CELL_NUMBER},
        {"blocked", "", CELL_NUMBER},
        {"asleep", "", CELL_NUMBER},
        {"stolen", "", CELL_NUMBER},
        {"cpu", "", CELL_NUMBER},
        {"rss_max", "", CELL_NUMBER},
        {"caused_wait", "", CELL_NUMBER},
        {0},
    };

    return table_print(columns, json_object_get(report, "ranks"), csv, stdout, err);
}

/* A folder of that name is a run's, even if a job has the same id. */
static int settle_operand(struct wishes *wishes, const char *operand, json_t **manifest,
                          struct error *err)
{
    struct client_target *target = &wishes->listing.target;
    struct stat status;
    bool is_folder = operand && stat(operand, &status) == 0 && S_ISDIR(status.st_mode);
    int r;

    if (operand && !target->run && !target->url && (is_folder || strchr(operand, '/')))
        target->run = operand;
    else
        wishes->job = operand;
    if (wishes->job)
        return 0;
    r = run_folder_read(target->run, manifest, err);
    wishes->job = json_text_at(*manifest, "job");
    return r;
}

static int run_report(struct wishes *wishes, const char *operand, struct error *err)
{
    const struct listing *listing = &wishes->listing;
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *manifest = NULL;
    AUTO_JSON json_t *report = NULL;
    AUTO_FREE char *thresholds = NULL;
    int r = settle_operand(wishes, operand, &manifest, err);

    if (r == 0 && wishes->html && listing->target.run)
        import_run_folder(listing->target.run);
    if (r == 0)
        r = client_open(&listing->target, &client, err);
    if (r < 0)
        return r;
    thresholds = report_thresholds(listing->target.run, json_text_at(manifest, "thresholds"),
                                   wishes->thresholds);
    if (!thresholds)
        return error_memory(err);
    if (wishes->html)
        return html_report_write(client, wishes->job, thresholds,
                                 text_equal(wishes->html, "-") ? NULL : wishes->html, err);
    r = report_fetch(client, wishes->job, thresholds, &report, err);
    if (r == -ENOENT && client_lack(client))
        return error_set(err, r, "%s; and %s", err->text, client_lack(client));
    if (r < 0)
        return r;
    if (listing->json || listing->csv)
        return listing_print(listing, report, show_csv);
    return report_print(report, wishes->all, stdout, err);
}

int command_report(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {
        {"all", 0, NULL, "every rank and finding, with the evidence", .on = &wishes.all},
        {"thresholds", 0, "LIST", "other thresholds, as in lost_share=2%",
         .text = &wishes.thresholds},
        {"html", 0, "FILE", "write it as a page, with the timeline; - for standard output",
         .text = &wishes.html},
        LISTING_FLAGS(&wishes.listing),
        {0},
    };
    const struct usage usage = {
        .command = "rankmon report",
        .synopsis = "[OPTION...] JOB|DIR",
        .summary = "Say where the time of a job, or of the run in the folder DIR, went, and why.",
        .flags = flags,
        .operands_most = 1,
    };
    int first = listing_parse(&wishes.listing, &usage, argc, argv), r;
    struct thresholds checked = thresholds_of(NULL);
    struct error err;

    if (first == argc && !wishes.listing.target.run)
        return options_wrong(&usage, "name a JOB, or a run's folder");
    if (wishes.html && (wishes.listing.json || wishes.listing.csv))
        return options_wrong(&usage, "--html does not go with --json or --csv");
    if (wishes.thresholds && thresholds_change(&checked, wishes.thresholds, &err) < 0)
        return options_wrong(&usage, "--thresholds: %s", err.text);
    r = run_report(&wishes, first < argc ? argv[first] : NULL, &err);
    if (r < 0)
        log_error("%s", err.text);
    return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
