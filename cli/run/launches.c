/*
 * Joins what the daemon and the agent know of a run's ranks. The agent's times are exact; the
 * daemon also knows the ranks that had no agent, and the CPU time of those that were killed.
 */
#include "base/log.h"
#include "base/map.h"
#include "cli/run/check.h"
#include "cli/run/run.h"

struct accounts {
    const struct run *run;
    json_t *job; /* these are NULL without samples */
    json_t *cpu;
    json_t *job_cpu;
    struct map series; /* those of `cpu`, by series_key() */
    struct map ranks;  /* those of `job`, by process_key() */
};

static void accounts_free(struct accounts *accounts)
{
    json_decref(accounts->job);
    json_decref(accounts->cpu);
    json_decref(accounts->job_cpu);
    map_free(&accounts->series);
    map_free(&accounts->ranks);
}

void launches_free(run_launches *launches)
{
    for (size_t i = 0; i < launches->count; i++) {
        free(launches->items[i].ranks.items);
        json_decref(launches->items[i].findings);
    }
    free(launches->items);
}

/* A start or end, kept within the command's own. */
static int64_t time_at(const struct accounts *accounts, const json_t *object, const char *key)
{
    const struct command *command = &accounts->run->command;
    int64_t time = json_time_at(object, key) ?: command->end;

    return MAX(MIN(time, command->end), command->start);
}

static uint64_t series_key(const char *track, int launch, int rank)
{
    return hash_number(hash_number(hash_text(0, track), (uint64_t)launch), (uint64_t)rank);
}

static uint64_t process_key(const char *host, pid_t pid)
{
    return hash_number(hash_text(0, host), (uint64_t)pid);
}

static int make_indexes(struct accounts *accounts)
{
    json_t *item;
    size_t i;

    json_array_foreach (json_object_get(accounts->cpu, "series"), i, item) {
        const json_t *labels = json_object_get(item, "labels");
        uint64_t key = series_key(json_text_at(item, "track"), json_integer_at(labels, "launch"),
                                  json_integer_at(labels, "rank"));

        if (map_put(&accounts->series, key, item) < 0)
            return -ENOMEM;
    }
    json_array_foreach (json_object_get(accounts->job, "ranks"), i, item) {
        uint64_t key = process_key(json_text_at(item, "node"), json_integer_at(item, "pid"));

        if (map_put(&accounts->ranks, key, item) < 0)
            return -ENOMEM;
    }
    return 0;
}

static double sampled_cpu(const struct accounts *accounts, int launch, int rank)
{
    const json_t *usr = map_get(&accounts->series, series_key("task_cpu_usr", launch, rank));
    const json_t *sys = map_get(&accounts->series, series_key("task_cpu_sys", launch, rank));

    return (json_number_at(usr, "integral") + json_number_at(sys, "integral")) / 100;
}

/* The daemon's rank whose first process this is, or NULL. */
static const json_t *sampled_rank(const struct accounts *accounts,
                                  const struct assemble_process *process)
{
    return map_get(&accounts->ranks, process_key(process->host, process->pid));
}

/* The sampled launch that a traced one ran in: the one with its pids, or else its time; or -1. */
static int sampled_launch_of(const struct accounts *accounts, const struct log_launch *traced)
{
    const struct assemble_process *first = &traced->ranks.items[0].process;
    int64_t best = 0;
    const json_t *rank;
    int found = -1;
    size_t i;

    json_array_foreach (json_object_get(accounts->job, "ranks"), i, rank) {
        int64_t overlap = MIN(time_at(accounts, rank, "end"), first->end) -
                          MAX(time_at(accounts, rank, "start"), first->start);

        if (rank == sampled_rank(accounts, first))
            overlap = INT64_MAX;
        if (overlap > best && 2 * (double)overlap > (double)(first->end - first->start)) {
            best = overlap;
            found = json_integer_at(rank, "launch");
        }
    }
    return found;
}

/* How sure a traced launch is of its sampled one. A script's own process spans them all. */
enum claim {
    CLAIM_BY_PID,
    CLAIM_BY_TIME,
    CLAIM_WITHOUT_MPI,
    CLAIM_COUNT
};

static enum claim claim_of(const struct accounts *accounts, const struct log_launch *traced)
{
    if (sampled_rank(accounts, &traced->ranks.items[0].process))
        return CLAIM_BY_PID;
    return traced->ranks.items[0].calls > 0 ? CLAIM_BY_TIME : CLAIM_WITHOUT_MPI;
}

/* A rank that was killed last wrote when it entered a call, which may be long before its end. */
static void extend_killed(const struct accounts *accounts, struct log_launch *traced)
{
    for (size_t i = 0; i < traced->ranks.count; i++) {
        const json_t *rank = sampled_rank(accounts, &traced->ranks.items[i].process);

        if (rank)
            log_rank_extend(traced, &traced->ranks.items[i], time_at(accounts, rank, "end"));
    }
}

/* No handler runs after SIGKILL, but of its own command `run` has the status. */
static void explain_vanished(const struct command *command, struct log_launch *traced)
{
    struct log_rank *rank = traced->ranks.items;

    if (traced->size == 1 && rank->process.pid == command->pid && rank->cpu_time < 0 &&
        command->status != STATUS_UNKNOWN && WIFSIGNALED(command->status))
        rank->process.ending = assemble_ending(LOG_ENDING_SIGNAL, WTERMSIG(command->status), false);
}

static bool is_listed(const run_launches *launches, int number)
{
    for (size_t i = 0; i < launches->count; i++) {
        if (launches->items[i].number == number)
            return true;
    }
    return false;
}

static int add_traced(const struct accounts *accounts, const struct log_launch *traced,
                      run_launches *launches)
{
    int number = sampled_launch_of(accounts, traced);
    bool sampled = number >= 0 && !is_listed(launches, number);
    struct run_launch *launch;

    /* One that the daemon missed is numbered after those that it saw. */
    if (!sampled)
        number = (int)json_array_size(json_object_get(accounts->job, "launches"));
    while (!sampled && is_listed(launches, number))
        number++;
    launch = array_add(launches);
    if (!launch || array_reserve(&launch->ranks, traced->ranks.count) < 0)
        return -ENOMEM;
    launch->number = number;
    launch->sampled = sampled;
    launch->traced = traced;
    launch->length = traced->end - traced->start;
    for (size_t i = 0; i < traced->ranks.count; i++) {
        const struct log_rank *rank = &traced->ranks.items[i];

        launch->ranks.items[launch->ranks.count++] = (struct run_rank){
            .process = rank->process,
            .cpu = rank->cpu_time >= 0 ? (double)rank->cpu_time / SEC
                                       : sampled_cpu(accounts, number, rank->process.rank),
            .cpu_at_least = rank->cpu_time < 0,
            .mpi = (double)rank->mpi_time / SEC,
        };
    }
    return 0;
}

/* The manifest gets the number of errors, if the run was checked. */
static void judge(const struct run *run, struct log_launch *traced, struct run_launch *launch,
                  bool has_report)
{
    json_int_t before = MAX(json_integer_at(run->manifest, "mpi_errors"), 0);
    struct error err;

    if (check_findings(traced, launch->number, &launch->findings, &err) < 0)
        log_warning("launch %d was not checked: %s", launch->number, err.text);
    if (!has_report)
        check_tell_findings(launch->findings);
    if (launch->findings)
        json_object_set_new(run->manifest, "mpi_errors",
                            json_integer(before + (json_int_t)json_array_size(launch->findings)));
}

static int add_rank(const struct accounts *accounts, const json_t *sampled,
                    struct run_launch *launch)
{
    struct run_rank *rank = array_add(&launch->ranks);
    int status = accounts->run->command.status;
    struct assemble_process *process;

    if (!rank)
        return -ENOMEM;
    process = &rank->process;
    process->rank = json_integer_at(sampled, "rank");
    process->pid = json_integer_at(sampled, "pid");
    text_copy(process->host, sizeof(process->host), json_text_at(sampled, "node"));
    text_copy(process->name, sizeof(process->name), json_text_at(sampled, "name"));
    process->start = time_at(accounts, sampled, "start");
    process->end = time_at(accounts, sampled, "end");
    rank->cpu = sampled_cpu(accounts, launch->number, process->rank);
    rank->mpi = NAN;
    /* The command itself is sampled once more after its end. */
    rank->cpu_at_least = process->pid != accounts->run->command.pid;
    if (!rank->cpu_at_least && status != STATUS_UNKNOWN)
        process->ending = WIFEXITED(status)
                              ? assemble_ending(LOG_ENDING_EXIT, WEXITSTATUS(status), false)
                              : assemble_ending(LOG_ENDING_SIGNAL, WTERMSIG(status), false);
    launch->length = MAX(launch->length, process->end - process->start);
    return 0;
}

static int add_untraced(const struct accounts *accounts, run_launches *launches)
{
    struct run_launch *launch = NULL;
    const json_t *rank;
    size_t i;

    json_array_foreach (json_object_get(accounts->job, "ranks"), i, rank) {
        int number = json_integer_at(rank, "launch");

        if (!launch || launch->number != number) {
            launch = NULL;
            if (is_listed(launches, number))
                continue;
            launch = array_add(launches);
            if (!launch)
                return -ENOMEM;
            *launch = (struct run_launch){.number = number, .sampled = true};
        }
        if (add_rank(accounts, rank, launch) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int by_number(const void *a, const void *b)
{
    return ORDER(((const struct run_launch *)a)->number, ((const struct run_launch *)b)->number);
}

static int fetch_cpu(struct client *client, const char *scope, json_t **answer, struct error *err)
{
    /* Only the integrals are wanted, and the longest step gives them with the fewest points. */
    const struct parameter parameters[] = {
        {"track", "task_cpu_usr,task_cpu_sys"}, {"scope", scope}, {"step", "365d"}, {0}};

    return client_get_all(client, ROUTE("query"), parameters, "series", answer, err);
}

static int fetch(struct accounts *accounts, struct client *client, struct error *err)
{
    int r = client_get(client, ROUTE("jobs", accounts->run->id), NULL, &accounts->job, err);

    if (r == 0)
        r = fetch_cpu(client, "rank", &accounts->cpu, err);
    return r < 0 ? r : fetch_cpu(client, "job", &accounts->job_cpu, err);
}

int launches_gather(const struct run *run, struct client *client, const struct log_folder *logs,
                    run_launches *launches, double *job_cpu, struct error *err)
{
    AUTO(accounts_free) struct accounts accounts = {.run = run};
    int fetched = client ? fetch(&accounts, client, err) : 0;
    const json_t *parts = json_object_get(accounts.job_cpu, "series");
    int r = make_indexes(&accounts);

    *job_cpu = (json_number_at(json_array_get(parts, 0), "integral") +
                json_number_at(json_array_get(parts, 1), "integral")) /
               100;
    json_object_del(run->manifest, "mpi_errors");
    for (enum claim claim = 0; logs && claim < CLAIM_COUNT; claim++) {
        for (size_t i = 0; r == 0 && i < logs->launches.count; i++) {
            struct log_launch *traced = &logs->launches.items[i];

            if (claim_of(&accounts, traced) != claim)
                continue;
            extend_killed(&accounts, traced);
            explain_vanished(&run->command, traced);
            r = add_traced(&accounts, traced, launches);
            if (r == 0)
                judge(run, traced, &launches->items[launches->count - 1], client && fetched == 0);
        }
    }
    if (r == 0)
        r = add_untraced(&accounts, launches);
    array_sort(launches, by_number);
    return r < 0 ? error_memory(err) : fetched;
}
