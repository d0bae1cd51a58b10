/* After the command: makes the store and the traces out of the work folder. */
#include "base/fs.h"
#include "base/log.h"
#include "cli/attach.h"
#include "cli/html.h"
#include "cli/report.h"
#include "cli/run-folder.h"
#include "cli/run/nodes.h"
#include "cli/run/summary.h"
#include "trace/log-align.h"
#include "trace/statistics.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

static bool finishing;

/* Gives whether the step went well. */
static bool went_well(int result, const char *consequence, const struct error *err)
{
    if (result < 0)
        log_warning("%s: %s", consequence, err->text);
    return result >= 0;
}

/* The store is made in the work folder, so that it appears whole or not at all. */
static int make_store(const struct run *run, struct client **client, struct error *err)
{
    AUTO_FREE char *draft = text_format("%s/" RUN_STORE, run->work);
    AUTO_FREE char *store = text_format("%s/" RUN_STORE, run->folder);
    int r;

    if (!draft || !store)
        return error_memory(err);
    fs_remove_tree(draft);
    r = service_run("rankmon-collector",
                    (const char *const[]){"--data", draft, "--import", run->nodes, NULL}, err);
    if (r == 0 && rename(draft, store) < 0)
        r = error_system(err, errno, "cannot write %s", store);
    fs_remove_tree(draft);
    return r < 0 ? r : client_open(&(struct client_target){.run = run->folder}, client, err);
}

static int assemble(const struct run *run, const struct run_launch *launch, const char *out,
                    struct error *err)
{
    const struct assemble_job job = {run->id, run->command.start, run->command.end};
    AUTO_FREE struct assemble_process *processes = NULL;

    if (launch->traced)
        return assemble_launch(launch->traced, &job, out, err);
    processes = calloc(launch->ranks.count, sizeof(*processes));
    if (!processes)
        return error_memory(err);
    for (size_t i = 0; i < launch->ranks.count; i++)
        processes[i] = launch->ranks.items[i].process;
    return assemble_processes(processes, launch->ranks.count, &job, out, err);
}

static int move_trace(const char *from, const char *to, struct error *err)
{
    /* The anchor comes last, so that the archive is whole once it can be found. */
    static const char *const parts[] = {"traces", "traces.def", "traces.otf2"};
    AUTO_CLOSE int source = open(from, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int target = open(to, O_PATH | O_CLOEXEC);

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (renameat(source, parts[i], target, parts[i]) < 0)
            return error_system(err, errno, "cannot move the trace to %s", to);
    }
    return 0;
}

static int make_trace(const struct run *run, struct client *client, const struct run_launch *launch,
                      bool is_main, struct error *err)
{
    AUTO_FREE char *bare = text_format("%s/trace-%d", run->work, launch->number);
    AUTO_FREE char *out =
        is_main ? strdup(run->folder) : text_format("%s/launch-%d", run->folder, launch->number);
    const struct attach_request request = {
        .trace = bare,
        .output = out,
        .job = run->id,
        .launch = launch->sampled ? &launch->number : NULL,
        .only_job = true,
        .scratch = true,
        .quiet = true,
    };
    int r;

    if (!bare || !out)
        return error_memory(err);
    fs_remove_tree(bare);
    r = fs_make_folder(bare, 0777, err);
    if (r == 0)
        r = assemble(run, launch, bare, err);
    if (r == 0)
        r = fs_make_folder(out, 0777, err);
    if (r == 0 && launch->traced)
        r = statistics_write(launch->traced, out, err);
    if (r < 0)
        return r;
    if (!client || !went_well(attach_tracks(client, &request, err), "the trace has no tracks", err))
        r = move_trace(bare, out, err);
    if (r == 0 && client)
        went_well(run_import(run, client, launch, true, err),
                  "the trace was not imported, which 'rankmon view' will try again", err);
    return r;
}

/* The longest launch gets the folder's own trace. Gives false if any could not be made. */
static bool make_traces(const struct run *run, struct client *client, const run_launches *launches)
{
    size_t longest = 0;
    bool whole = true;
    struct error err;

    for (size_t i = 1; i < launches->count; i++) {
        if (launches->items[i].length > launches->items[longest].length)
            longest = i;
    }
    for (size_t i = 0; i < launches->count; i++) {
        if (make_trace(run, client, &launches->items[i], i == longest, &err) < 0) {
            log_warning("launch %d has no trace: %s", launches->items[i].number, err.text);
            whole = false;
        }
    }
    if (launches->count > 1)
        log_info("the trace is that of launch %d, the longest; the others are in %s/launch-*",
                 launches->items[longest].number, run->folder);
    return whole;
}

static void warn_of_lost_events(const struct log_folder *logs)
{
    static const struct {
        int errors[2];
        const char *text;
    } causes[] = {
        {{ENOSPC, EDQUOT}, "the disk or quota was full; choose another folder with -o"},
        {{EMFILE, ENFILE}, "no file descriptor was left; raise `ulimit -n`, or close files"},
        {{EFBIG, EFBIG}, "a log reached the limit on a file's size; raise `ulimit -f`"},
        {{ENOMEM, ENOMEM}, "memory ran out; raise `ulimit -v` or the job's memory"},
    };
    size_t counts[COUNT_OF(causes) + 1] = {0};
    char other[256];

    for (size_t i = 0; i < logs->launches.count; i++) {
        for (size_t k = 0; k < logs->launches.items[i].ranks.count; k++) {
            const struct log_rank *rank = &logs->launches.items[i].ranks.items[k];
            size_t cause = 0;

            if (!rank->disk_full)
                continue;
            while (cause < COUNT_OF(causes) && rank->log_error != causes[cause].errors[0] &&
                   rank->log_error != causes[cause].errors[1])
                cause++;
            if (counts[cause]++ == 0 && cause == COUNT_OF(causes))
                snprintf(other, sizeof(other),
                         "a log could not be written (%s); choose another folder with -o",
                         strerror(rank->log_error));
        }
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] > 0)
            log_warning("the events of %zu rank%s end early, because %s", counts[i],
                        text_plural(counts[i]), i < COUNT_OF(causes) ? causes[i].text : other);
    }
}

static void warn_of_logs(const struct log_folder *logs)
{
    size_t capped = 0;
    uint64_t calls = 0;

    for (size_t i = 0; i < logs->warnings.count; i++)
        log_warning("%s", logs->warnings.items[i]);
    for (size_t i = 0; i < logs->launches.count; i++) {
        if (logs->launches.items[i].ranks.count < (size_t)logs->launches.items[i].size)
            log_warning(
                "only %zu of a launch's %d ranks are in the trace; the others ended before "
                "MPI_Init, lost LD_PRELOAD, or ran where the folder or rankmon is not mounted",
                logs->launches.items[i].ranks.count, logs->launches.items[i].size);
        for (size_t k = 0; k < logs->launches.items[i].ranks.count; k++) {
            calls += logs->launches.items[i].ranks.items[k].calls;
            capped += logs->launches.items[i].ranks.items[k].capped;
        }
    }
    if (calls >= RUN_CALLS_MANY)
        log_info("writing the trace of %" PRIu64 " MPI calls", calls);
    if (capped > 0)
        log_warning("the events of %zu rank%s end early, at the size cap, and the rest was kept as "
                    "statistics; raise the cap with --trace-size",
                    capped, text_plural(capped));
    warn_of_lost_events(logs);
}

static int line_up(const struct run *run, struct log_folder *logs, struct error *err)
{
    AUTO_FREE char *scratch = text_format("%s/clocks", run->work);
    int r = scratch ? log_folder_align(logs, run->nodes, err) : error_memory(err);

    if (r < 0)
        return r;
    fs_remove_tree(scratch);
    r = fs_make_folder(scratch, 0777, err);
    for (size_t i = 0; r == 0 && i < logs->launches.count; i++)
        r = log_launch_correct(&logs->launches.items[i], scratch, err);
    return r;
}

static void write_page(const struct run *run, struct client *client, const char *thresholds)
{
    AUTO_FREE char *path = text_format("%s/" RUN_PAGE, run->folder);
    struct error err;

    went_well(path ? html_report_write(client, run->id, thresholds, path, &err)
                   : error_memory(&err),
              "there is no report.html", &err);
}

static void stop_early(int number)
{
    static const char text[] =
        "rankmon: stopped; 'rankmon finish' on the run folder makes its results\n";
    ssize_t written UNUSED = write(STDERR_FILENO, text, sizeof(text) - 1);

    signal(number, SIG_DFL);
    raise(number);
}

static bool make_results(const struct run *run)
{
    AUTO(log_folder_free_p) struct log_folder *logs = NULL;
    AUTO(client_close_p) struct client *client = NULL;
    AUTO(launches_free) run_launches launches = {0};
    AUTO_FREE char *thresholds = report_thresholds(true, run->thresholds, NULL);
    double job_cpu = NAN;
    bool whole = true, has_trace = false;
    int gathered;
    struct error err;

    nodes_warn(run->nodes);
    if (nodes_last_sampled(run->nodes))
        whole &= went_well(make_store(run, &client, &err), "the samples were not stored", &err);
    if (run->tracing)
        whole &= went_well(log_folder_scan(run->logs, &logs, &err), "no MPI calls were read", &err);
    if (logs) {
        whole &= !logs->newer;
        warn_of_logs(logs);
        went_well(line_up(run, logs, &err), "some messages may arrive before they were sent", &err);
    }
    gathered = launches_gather(run, client, logs, &launches, &job_cpu, &err);
    /* Another try would find no more. */
    if (gathered == -ENOENT)
        log_warning("the samples end before the command began, so the trace has no tracks");
    else
        whole &= went_well(gathered, "some ranks may be missing", &err);
    if (run->tracing && launches.count > 0) {
        has_trace = make_traces(run, gathered == -ENOENT ? NULL : client, &launches);
        whole &= has_trace;
    }
    for (size_t i = 0; !run->tracing && client && gathered == 0 && i < launches.count; i++)
        went_well(run_import(run, client, &launches.items[i], false, &err),
                  "the report does not know how the ranks ended", &err);
    json_object_set_new(run->manifest, "cpu", json_rounded(job_cpu, 6));
    json_object_set_new(run->manifest, "ranks", summary_rows(&launches));
    whole &= went_well(run_describe(run, &err), "the summary was not saved", &err);
    if (whole)
        fs_remove_tree(run->work);
    else
        log_warning("the raw data is kept; mend the cause, and use 'rankmon finish %s'",
                    run->folder);
    for (size_t i = 0; i < launches.count; i++)
        summary_endings(&launches.items[i]);
    if (client && gathered != -ENOENT && thresholds)
        write_page(run, client, thresholds);
    summary_print(run, has_trace, client);
    summary_report(run, gathered == -ENOENT || !thresholds ? NULL : client, thresholds);
    return whole;
}

bool run_finish(const struct run *run)
{
    static const int stops[] = {SIGINT, SIGTERM};
    struct sigaction before[COUNT_OF(stops)];
    bool whole;

    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        sigaction(stops[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            signal(stops[i], stop_early);
    }
    finishing = true;
    whole = make_results(run);
    finishing = false;
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        sigaction(stops[i], &before[i], NULL);
    return whole;
}

bool run_is_finishing(void)
{
    return finishing;
}
