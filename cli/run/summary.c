/* What `run` prints at the end. Standard output is the command's, so it goes to standard error. */
#include "cli/run/summary.h"
#include "base/log.h"
#include "cli/agent-options.h"
#include "cli/report.h"
#include "cli/run-folder.h"
#include "cli/table.h"

static json_t *describe_rank(int launch, const struct run_rank *rank)
{
    const struct assemble_ending *ending = &rank->process.ending;
    double wall = (double)(rank->process.end - rank->process.start) / SEC;

    return json_pack("{si si so si so so so so so sb so}", "launch", launch, "rank",
                     rank->process.rank, "node", json_text(rank->process.host), "pid",
                     rank->process.pid, "name", json_text(rank->process.name), "wall",
                     json_rounded(wall, 6), "cpu", json_rounded(rank->cpu, 6), "mpi",
                     json_rounded(rank->mpi, 6), "mpi_percent",
                     json_rounded(100 * rank->mpi / wall, 2), "cpu_at_least", rank->cpu_at_least,
                     "ending", json_text(ending->text[0] ? ending->text : NULL));
}

json_t *summary_rows(const run_launches *launches)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < launches->count; i++) {
        const struct run_launch *launch = &launches->items[i];

        for (size_t k = 0; k < launch->ranks.count; k++)
            json_array_append_new(rows, describe_rank(launch->number, &launch->ranks.items[k]));
    }
    return rows;
}

static void print_ranks(const json_t *rows)
{
    static const struct table_column columns[] = {
        {"launch", "LAUNCH", CELL_NUMBER},
        {"rank", "RANK", CELL_NUMBER},
        {"node", "NODE", CELL_TEXT},
        {"name", "NAME", CELL_TEXT},
        {"wall", "WALL s", CELL_THOUSANDTHS},
        {"cpu", "CPU s", CELL_THOUSANDTHS},
        {"mpi", "MPI s", CELL_THOUSANDTHS},
        {"mpi_percent", "MPI %", CELL_TENTHS},
        {0},
    };
    size_t count = json_array_size(rows);
    bool one_launch = json_number_at(json_array_get(rows, count - 1), "launch") == 0;
    size_t sampled = 0;

    for (size_t i = 0; i < count; i++)
        sampled += json_is_true(json_object_get(json_array_get(rows, i), "cpu_at_least"));
    if (count > 0)
        table_print(columns + one_launch, rows, false, stderr, NULL);
    if (sampled > 0)
        log_info(
            "the times of %zu rank%s are from samples, so CPU time may be short by one interval",
            sampled, text_plural(sampled));
}

static bool is_before(const struct run_rank *a, const struct run_rank *b)
{
    return !b || a->process.end < b->process.end;
}

void summary_endings(const struct run_launch *launch)
{
    const struct run_rank *first = NULL, *first_known = NULL;
    size_t count = 0;

    for (size_t i = 0; launch->traced && i < launch->ranks.count; i++) {
        const struct run_rank *rank = &launch->ranks.items[i];

        if (rank->process.ending.orderly)
            continue;
        count++;
        if (is_before(rank, first))
            first = rank;
        /* When one vanished is not known so well. */
        if (rank->process.ending.has_status && is_before(rank, first_known))
            first_known = rank;
    }
    first = first_known ? first_known : first;
    if (count == 1)
        log_info("rank %d %s", first->process.rank, first->process.ending.text);
    else if (first)
        log_info("rank %d %s, and %zu more did not end well; %s has each ending",
                 first->process.rank, first->process.ending.text, count - 1, RUN_MANIFEST);
}

char *shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    struct buf word = {0};

    if (!text[strspn(text, plain)])
        return strdup(text);
    buf_printf(&word, "'");
    for (; *text; text++)
        buf_printf(&word, "%.*s", *text == '\'' ? 4 : 1, *text == '\'' ? "'\\''" : text);
    buf_printf(&word, "'");
    return (char *)word.data;
}

static void print_places(const struct run *run, bool has_trace, bool has_samples)
{
    AUTO_FREE char *folder = shell_word(run->folder);

    if (!folder)
        return;
    log_info("the results are in %s", folder);
    if (has_trace)
        log_info("  trace:    otf2-print %s/traces.otf2", folder);
    if (has_samples)
        log_info("  samples:  rankmon query cpu_usr --run %s, or rankmon view %s", folder, folder);
}

void summary_print(const struct run *run, bool has_trace, bool has_samples)
{
    const struct command *command = &run->command;
    double seconds = (double)(command->end - command->start) / SEC;

    if (command->status == STATUS_UNKNOWN)
        log_info("%s was last sampled after %.3f s", run->name, seconds);
    else if (WIFSIGNALED(command->status))
        log_info("%s was ended by a signal (%s) after %.3f s", run->name,
                 strsignal(WTERMSIG(command->status)), seconds);
    else
        log_info("%s exited with status %d after %.3f s", run->name, WEXITSTATUS(command->status),
                 seconds);
    agent_statistics_print(run->folder);
    if (!isnan(json_number_at(run->manifest, "cpu")))
        log_info("all of the command's processes together used %.2f s of CPU",
                 json_number_at(run->manifest, "cpu"));
    print_places(run, has_trace, has_samples);
}

void summary_report(const struct run *run, struct client *client, const char *thresholds)
{
    const json_t *ranks = json_object_get(run->manifest, "ranks");
    AUTO_JSON json_t *report = NULL;
    struct error err;
    int r = client ? report_fetch(client, run->id, thresholds, &report, &err) : 0;

    if (r == 0 && report)
        r = report_print(report, false, stderr, &err);
    if (r < 0)
        log_warning("there is no report: %s", err.text);
    /* Without samples of them, the agent's word on the ranks is all that there is. */
    if (!report)
        print_ranks(ranks);
}
