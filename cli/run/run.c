/* rankmon run: prepares the folder, and runs the command under the daemon and the agent. */
#include "cli/run/run.h"

#include "base/log.h"
#include "base/options.h"
#include "base/thresholds.h"
#include "base/timetext.h"
#include "cli/agent-options.h"
#include "cli/commands.h"
#include "cli/output-folder.h"
#include "cli/run-folder.h"
#include "cli/run/environment.h"
#include "cli/run/hang-watch.h"
#include "cli/run/nodes.h"
#include "cli/run/sampling.h"
#include "wire/live.h"
#include "wire/run-nodes.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

#define EXIT_MPI_ERRORS 3

struct choices {
    const char *output;
    const char *name;
    bool force;
    bool no_trace;
};

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Whether the word is the value of a flag that names a remote shell, a prolog or the like. */
static bool is_launchers_own(char **argv, char **word)
{
    static const char *const endings[] = {"-exec", "-launcher", "prolog", "epilog"};

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const char *found = word[-1][0] == '-' ? strstr(word[-1], endings[i]) : NULL;

        if (found && text_equal(found, endings[i]))
            return true;
    }
    return word - argv > 2 && (text_equal(word[-2], "--mca") || text_equal(word[-2], "-mca"));
}

/* The program, which after a launcher is the first word that names an executable. */
static const char *program_name(char **argv)
{
    const char *first = base_name(argv[0]);
    bool launcher = text_after(first, "mpirun") || text_after(first, "mpiexec") ||
                    text_equal(first, "orterun") || text_equal(first, "srun");

    for (char **word = argv + 1; launcher && *word; word++) {
        if (!is_launchers_own(argv, word) && child_check(*word, NULL) == 0)
            return base_name(*word);
    }
    return first;
}

/* Makes rankmon-NAME-DATE, or the same with a number if that is taken. */
static int make_default_folder(const char *name, char **folder, struct error *err)
{
    char plain[48], date[32];
    time_t now = time(NULL);
    struct tm local;

    text_copy(plain, sizeof(plain), name);
    for (char *at = plain; *at; at++)
        *at = isalnum((unsigned char)*at) || strchr("._-", *at) ? *at : '_';
    strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    for (int attempt = 1;; attempt++) {
        AUTO_FREE char *path = attempt == 1 ? text_format("rankmon-%s-%s", plain, date)
                                            : text_format("rankmon-%s-%s-%d", plain, date, attempt);

        if (!path)
            return error_memory(err);
        if (mkdir(path, 0777) == 0) {
            *folder = TAKE(path);
            return 0;
        }
        if (errno != EEXIST)
            return error_set(err, errno, "cannot make a folder here (%s); name one with -o",
                             strerror(errno));
    }
}

static int prepare_agent(const struct run *run, const struct agent_options *options,
                         struct variables *variables, struct error *err)
{
    int r = variables_preload(variables, AGENT_LIBRARY, err);

    if (r < 0)
        return r;
    variables_put(variables, text_format(AGENT_DIR_VARIABLE "=%s", run->logs));
    stack_options_export(&run->stacks, variables);
    return agent_options_export(options, variables, err);
}

static int prepare_nodes(const struct run *run, const char *contact, struct variables *variables,
                         struct error *err)
{
    AUTO_FREE char *tune = text_format("%s/openmpi.tune", run->work);
    struct utsname host;
    int r = tune ? variables_preload(variables, NODE_LIBRARY, err) : error_memory(err);

    uname(&host);
    variables_put(variables, text_format(LIVE_JOB_VARIABLE "=%s", run->id));
    variables_put(variables, text_format(RUN_NODES_VARIABLE "=%s", run->nodes));
    variables_put(variables, text_format(RUN_HOST_VARIABLE "=%s", host.nodename));
    variables_put(variables, text_format(RUN_NAME_VARIABLE "=%s", run->name));
    variables_put(variables, text_format(RUN_INTERVAL_VARIABLE "=%s", run->interval));
    if (run->counters)
        variables_put(variables, text_format(RUN_COUNTERS_VARIABLE "=%s", run->counters));
    if (contact)
        variables_put(variables, text_format(RUN_CLOCK_VARIABLE "=%s", contact));
    return r < 0 ? r : variables_forward(variables, run->command.argv, tune, err);
}

static int start_sampling(const struct run *run, struct sampling *sampling, struct error *err)
{
    AUTO_FREE char *stem = sampling_stem(run->nodes);
    const struct sampling_order order = {stem,    run->interval, run->counters,
                                         run->id, run->name,     run->command.keeper};
    struct anchor now = clock_anchor();
    int r;

    if (!stem)
        return error_memory(err);
    /* This host's clock is the run's. */
    r = sampling_note_clock(stem, &(struct clock_measurement){now.monotonic, now.realtime, 0, 0},
                            err);
    return r < 0 ? r : sampling_start(sampling, &order, err);
}

static int execute(struct run *run, const struct agent_options *options, struct error *err)
{
    AUTO(variables_free) struct variables variables = {0};
    AUTO(clock_server_close) struct clock_server clock = NO_CLOCK_SERVER;
    AUTO(service_close) struct service sampler = NO_SERVICE;
    struct sampling sampling = NO_SAMPLING;
    struct check_watch *deadlocks;
    struct hang_watch *hangs;
    int r;

    clock_server_open(&clock);
    if (run->tracing && prepare_agent(run, options, &variables, err) < 0)
        log_warning("MPI calls will not be traced: %s", err->text);
    if (prepare_nodes(run, clock.contact, &variables, err) < 0)
        log_warning("ranks on other nodes may be left out: %s", err->text);
    if (variables.failed)
        return error_memory(err);
    run->command.variables = variables.list.items;
    r = child_prepare(&run->command, err);
    run->command.variables = NULL;
    if (r < 0)
        return r;

    if (start_sampling(run, &sampling, err) < 0)
        log_warning("the command runs without samples: %s", err->text);
    stacks_start(&sampler, run->id, run->logs, run->stacks.rate, run->stacks.node);
    clock_server_start(&clock);
    hangs = hang_watch_start(run);
    deadlocks = check_watch_start(run->logs, &options->check, &run->command);
    child_await(&run->command);
    /* Other nodes may take a while, and a scheduler's SIGKILL may be near. */
    run_describe(run, NULL);
    run->was_deadlocked = check_watch_stop(deadlocks);
    hang_watch_stop(hangs);
    stacks_stop(&sampler);
    if (sampling_stop(&sampling, err) < 0)
        log_warning("the samples may end early: %s", err->text);
    nodes_await(run->nodes);
    child_finish(&run->command);
    return 0;
}

static int run_command(struct run *run, const struct choices *choices,
                       const struct agent_options *options)
{
    AUTO_FREE char *default_folder = NULL;
    struct error err;
    int r = child_check(run->command.argv[0], &err);

    if (r < 0) {
        log_error("%s", err.text);
        return r == -ENOENT ? 127 : 126;
    }
    snprintf(run->id, sizeof(run->id), "run-%08" PRIx32, (uint32_t)hash_unique());
    text_copy(run->name, sizeof(run->name),
              choices->name ? choices->name : program_name(run->command.argv));
    if (!choices->output)
        r = make_default_folder(run->name, &default_folder, &err);
    run->folder = choices->output ? choices->output : default_folder;
    if (r == 0)
        r = run_begin(run, choices->force, &err);
    if (r == 0)
        r = execute(run, options, &err);
    if (r < 0) {
        log_error("%s", err.text);
        if (run->lock >= 0)
            output_folder_clear(run->folder, NULL, NULL);
        return EXIT_FAILURE;
    }
    child_release_signals(&run->command);
    run_finish(run);
    if (run->was_deadlocked ||
        (run->command.status == 0 && json_integer_at(run->manifest, "mpi_errors") > 0))
        return EXIT_MPI_ERRORS;
    return child_exit_status(&run->command);
}

int command_run(int argc, char **argv)
{
    AUTO(run_free) struct run run = NEW_RUN;
    AUTO(agent_options_free) struct agent_options options = {0};
    struct choices choices = {0};
    const struct flag flags[] = {
        {"output", 'o', "DIR", "the folder for the results (default rankmon-NAME-DATE)",
         .text = &choices.output},
        {"force", 0, NULL, "replace DIR if rankmon wrote it", .on = &choices.force},
        {"interval", 0, "DURATION", "between samples (default " RUN_INTERVAL_DEFAULT ")",
         .text = &run.interval},
        {"counters", 0, "LIST", "hardware counter groups and events (default ipc)",
         .text = &run.counters},
        {"name", 0, "NAME", "the job's name (default: its program's)", .text = &choices.name},
        {"no-trace", 0, NULL, "take samples only", .on = &choices.no_trace},
        {"thresholds", 0, "LIST", "other thresholds of findings, as in hang_timeout=10s",
         .text = &run.thresholds},
        AGENT_FLAGS(&options, argc),
        STACK_FLAGS(&run.stacks),
        {"leave-running", 0, NULL, "spare processes that the command leaves behind",
         .on = &run.command.leave_running},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon run",
        .synopsis = "[OPTION...] -- COMMAND...",
        .summary = "Run COMMAND, and leave its trace and its nodes' samples in a folder.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = -1,
        .operand_ends_flags = true,
    };
    struct thresholds thresholds = thresholds_of(NULL);
    int64_t interval;
    struct error err;

    run.interval = RUN_INTERVAL_DEFAULT;
    run.command.argv = argv + options_parse(&usage, argc, argv);
    run.tracing = !choices.no_trace;
    if (interval_parse(run.interval, &interval, &err) < 0)
        return options_wrong(&usage, "--interval: %s", err.text);
    if (run.thresholds && thresholds_change(&thresholds, run.thresholds, &err) < 0)
        return options_wrong(&usage, "--thresholds: %s", err.text);
    if (agent_options_check(&options, run.tracing, &err) < 0 ||
        stack_options_check(&run.stacks, run.tracing && !options.stats, &err) < 0)
        return options_wrong(&usage, "%s", err.text);
    return run_command(&run, &choices, &options);
}
