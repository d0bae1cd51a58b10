/* Finds the launch that a trace came from, by its pids, its job's id, its ranks and its time. */
#include "cli/attach-match.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/timetext.h"

/* What speaks for a launch. Each outweighs all those before it. */
enum evidence {
    OVERLAPS = 1,  /* it ran at about the trace's time */
    CENTRED = 2,   /* it ran at the middle of the trace */
    HOLDS = 4,     /* it ran for about all of the trace */
    SAME_SIZE = 8, /* it has as many ranks, on the same nodes */
    SAME_ID = 16,
    SAME_PIDS = 32,
};

struct candidate {
    struct match_launch launch;
    unsigned evidence;
};

struct search {
    struct match *match;
    const struct placement *placement; /* NULL if the time is not known */
    int64_t slack;
    struct map by_pid; /* to the outline's processes */
    struct map by_rank;
    struct candidate best;
    struct candidate rival; /* as good as the best, if its evidence is equal */
};

static void search_free(struct search *search)
{
    map_free(&search->by_pid);
    map_free(&search->by_rank);
    json_decref(search->best.launch.job);
    json_decref(search->rival.launch.job);
}

static uint64_t pid_key(const char *node, pid_t pid)
{
    return hash_number(hash_text(0, node), pid);
}

static int index_processes(struct search *search)
{
    const struct outline *outline = search->match->outline;

    for (size_t i = 0; i < outline->processes.count; i++) {
        struct outline_process *process = &outline->processes.items[i];
        const struct match_node *node = search->match->host_nodes[process->host];

        if (process->rank >= 0 && map_put(&search->by_rank, process->rank, process) < 0)
            return -ENOMEM;
        if (process->pid && node &&
            map_put(&search->by_pid, pid_key(node->name, process->pid), process) < 0)
            return -ENOMEM;
    }
    return 0;
}

static const struct outline_process *process_by_pid(const struct search *search, const json_t *row)
{
    return map_get(&search->by_pid,
                   pid_key(json_text_at(row, "node"), json_integer_at(row, "pid")));
}

static unsigned weigh_ranks(const struct search *search, const json_t *job, const json_t *launch)
{
    bool same_nodes = true;
    unsigned evidence = 0;
    const json_t *row;
    size_t index;
    int size = 0;

    json_array_foreach (json_object_get(job, "ranks"), index, row) {
        const struct outline_process *process =
            map_get(&search->by_rank, json_integer_at(row, "rank"));
        const struct match_node *node = process ? search->match->host_nodes[process->host] : NULL;

        if (json_integer_at(row, "launch") != json_integer_at(launch, "launch"))
            continue;
        size++;
        if (process_by_pid(search, row))
            evidence |= SAME_PIDS;
        if (node && !text_equal(node->name, json_text_at(row, "node")))
            same_nodes = false;
    }
    size = MAX(size, json_integer_at(launch, "size"));
    return evidence | (same_nodes && (size_t)size == search->by_rank.count ? SAME_SIZE : 0);
}

static unsigned weigh_time(const struct search *search, const struct match_launch *launch)
{
    const struct placement *trace = search->placement;
    int64_t start = launch->start - search->slack;
    int64_t end = launch->end + search->slack;
    int64_t middle;

    if (!trace)
        return OVERLAPS;
    if (trace->end < start || trace->start > end)
        return 0;
    middle = trace->start + (trace->end - trace->start) / 2;
    return OVERLAPS | (middle >= launch->start && middle <= launch->end ? CENTRED : 0) |
           (trace->start >= start && trace->end <= end ? HOLDS : 0);
}

/* A job that nobody named needs more than its time. Its size is not enough against other pids. */
static bool is_convincing(const struct search *search, unsigned evidence)
{
    return search->match->named_job || evidence & (SAME_PIDS | SAME_ID) ||
           (evidence & SAME_SIZE && evidence & HOLDS && search->by_pid.count == 0);
}

static int64_t length_of(const struct candidate *candidate)
{
    return candidate->launch.end - candidate->launch.start;
}

static void offer(struct search *search, struct candidate candidate)
{
    struct candidate loser = candidate;

    if (candidate.evidence < search->best.evidence)
        return;
    json_incref(candidate.launch.job);
    if (candidate.evidence > search->best.evidence ||
        length_of(&candidate) > length_of(&search->best)) {
        loser = search->best;
        search->best = candidate;
    }
    json_decref(search->rival.launch.job);
    search->rival = loser;
}

static int64_t end_of(const json_t *row)
{
    return json_time_at(row, "end") ? json_time_at(row, "end") : clock_now(CLOCK_REALTIME);
}

static void weigh_job(struct search *search, json_t *job)
{
    const char *id = search->match->outline->job;
    const int *wanted = search->match->request->launch;
    const json_t *row;
    size_t index;

    json_array_foreach (json_object_get(job, "launches"), index, row) {
        struct match_launch launch = {job, json_integer_at(row, "launch"),
                                      json_time_at(row, "start"), end_of(row)};
        unsigned evidence = weigh_time(search, &launch);

        if (!evidence || (wanted && *wanted != launch.number))
            continue;
        evidence |= weigh_ranks(search, job, row);
        if (id && text_equal(id, json_text_at(job, "id")))
            evidence |= SAME_ID;
        if (is_convincing(search, evidence))
            offer(search, (struct candidate){launch, evidence});
    }
}

static int weigh_jobs_of_the_time(struct search *search, struct error *err)
{
    const struct match *match = search->match;
    AUTO_JSON json_t *answer = NULL;
    char from[TIME_TEXT_SIZE];
    char to[TIME_TEXT_SIZE];
    const json_t *row;
    size_t index;
    int r;

    const struct parameter parameters[] = {
        {"node", match_first_node(match)->name},
        {"from", seconds_format(from, MAX(0, search->placement->start - search->slack))},
        {"to", seconds_format(to, search->placement->end + search->slack)},
        {0},
    };
    r = client_get_all(match->client, ROUTE("jobs"), parameters, "jobs", &answer, err);
    if (r < 0)
        return r;
    json_array_foreach (json_object_get(answer, "jobs"), index, row) {
        AUTO_JSON json_t *job = NULL;

        r = client_get(match->client, ROUTE("jobs", json_text_at(row, "key")), NULL, &job, err);
        if (r < 0)
            return r;
        weigh_job(search, job);
    }
    return 0;
}

/* Without a named job, some process must have a node. */
static int run_search(struct match *match, const struct placement *placement, struct search *search,
                      struct error *err)
{
    *search = (struct search){
        .match = match,
        .placement = placement,
        .slack = match_interval(match) + ATTACH_LAUNCH_SLACK,
    };
    if (index_processes(search) < 0)
        return error_memory(err);
    if (match->named_job)
        weigh_job(search, match->named_job);
    else if (placement)
        return weigh_jobs_of_the_time(search, err);
    return 0;
}

struct match_launch match_ranks_lives(const struct match_launch *launch)
{
    struct match_launch lives = {launch->job, launch->number, INT64_MAX, 0};
    const json_t *row;
    size_t index;

    json_array_foreach (json_object_get(launch->job, "ranks"), index, row) {
        if (json_integer_at(row, "launch") != launch->number)
            continue;
        lives.start = MIN(lives.start, MAX(json_time_at(row, "start"), launch->start));
        lives.end = MAX(lives.end, MIN(end_of(row), launch->end));
    }
    return lives.end ? lives : *launch;
}

int match_launch_holds(struct match *match, const struct placement *placement, struct error *err)
{
    AUTO(search_free) struct search search = {0};
    int64_t margin = LAUNCH_EDGE_ERROR + placement->error;
    int r = run_search(match, placement, &search, err);
    struct match_launch lives = match_ranks_lives(&search.best.launch);

    if (r < 0)
        return r;
    if (!(search.best.evidence & HOLDS) || (!match->named_job && search.best.evidence < SAME_ID))
        return HOLD_NONE;
    if (placement->start + margin < lives.start || placement->end - margin > lives.end)
        return HOLD_ROUGHLY;
    if (placement->start - lives.start <= LAUNCH_START_NEAR)
        return HOLD_FROM_START;
    return placement->end + margin + match_interval(match) >= lives.end ? HOLD_TO_END : HOLD_WHOLLY;
}

int match_named_job(struct match *match, struct error *err)
{
    const char *name = match->request->job;
    AUTO_JSON json_t *answer = NULL;
    const json_t *jobs;
    int r;

    if (!name && match->request->only_job) {
        r = client_get(match->client, ROUTE("jobs"), NULL, &answer, err);
        if (r < 0)
            return r;
        jobs = json_object_get(answer, "jobs");
        if (json_array_size(jobs) == 1)
            name = json_text_at(json_array_get(jobs, 0), "key");
    }
    return name ? client_get(match->client, ROUTE("jobs", name), NULL, &match->named_job, err) : 0;
}

/* A pid is surer than a rank's number, which a trace without MPI does not have. */
static void take_ranks(struct match *match, const struct search *search)
{
    const struct outline *outline = match->outline;
    const json_t *row;
    size_t index;

    for (size_t i = 0; i < outline->processes.count; i++)
        match->processes[i] =
            (struct match_process){match->host_nodes[outline->processes.items[i].host], -1};
    json_array_foreach (json_object_get(match->launch.job, "ranks"), index, row) {
        const struct outline_process *by_pid = process_by_pid(search, row);
        const struct outline_process *process =
            by_pid ? by_pid : map_get(&search->by_rank, json_integer_at(row, "rank"));
        struct match_process *matched;

        if (!process || json_integer_at(row, "launch") != match->launch.number)
            continue;
        matched = &match->processes[process - outline->processes.items];
        if (by_pid || matched->rank < 0)
            matched->rank = json_integer_at(row, "rank");
        if (!matched->node && !outline->hosts.items[process->host].named)
            matched->node = match_find_node(match, json_text_at(row, "node"));
    }
}

static int explain_no_launch(const struct match *match, struct error *err)
{
    const json_t *job = match->named_job;
    size_t launches = json_array_size(json_object_get(job, "launches"));
    const int *wanted = match->request->launch;
    char times[4][TIME_TEXT_SIZE];

    if (!match->placed || (wanted && (size_t)*wanted >= launches))
        return error_set(err, ENOENT, "job %s has no launch %d: it has %zu, counted from 0",
                         json_text_at(job, "id"), wanted ? *wanted : 0, launches);
    return error_set(
        err, ENOENT,
        "the trace is from %s to %s, but %s of job %s (%s to %s) ran then; check --job "
        "and --launch, or place the trace with --start",
        time_format(times[0], match->placement.start, 3),
        time_format(times[1], match->placement.end, 3), wanted ? "not that launch" : "no launch",
        json_text_at(job, "id"), time_format(times[2], json_time_at(job, "start"), 3),
        time_format(times[3], end_of(job), 3));
}

static void note_launch(struct match *match, const struct search *search, bool tied)
{
    unsigned evidence = search->best.evidence;
    const char *how = match->request->job ? "as given" : "the run folder's";

    if (evidence & SAME_PIDS)
        how = "by its pids";
    else if (evidence & SAME_ID)
        how = "by the id in the trace";
    else if (!match->named_job)
        how = "by its hosts, ranks and time";
    match_note(match, false, "job: %s, launch %d, %s", json_text_at(match->launch.job, "id"),
               match->launch.number, how);
    if (tied)
        match_note(match, true, "launch %d fits too, but is shorter; choose with --launch",
                   search->rival.launch.number);
    if (evidence < SAME_SIZE)
        match_note(match, true,
                   "the launch's ranks or nodes are not the trace's; check --job and --launch");
}

int match_launch(struct match *match, bool last, struct error *err)
{
    AUTO(search_free) struct search search = {0};
    /* A time that came from the launch says nothing about which launch it was. */
    bool timed = match->placed && !match->placed_by_launch;
    int r = run_search(match, timed ? &match->placement : NULL, &search, err);
    const struct match_launch *best = &search.best.launch;
    const struct match_launch *rival = &search.rival.launch;
    bool tied = rival->job && search.rival.evidence == search.best.evidence;

    if (r < 0)
        return r;
    if (!best->job && match->named_job)
        return explain_no_launch(match, err);
    if (!best->job) {
        match_note(match, true, "no job fits the trace, so it gets no rank tracks; give --job");
        return 0;
    }
    if (tied && rival->job != best->job)
        return error_set(
            err, EINVAL,
            "the jobs %s (key %s) and %s (key %s) both fit the trace; choose with --job",
            json_text_at(best->job, "id"), json_text_at(best->job, "key"),
            json_text_at(rival->job, "id"), json_text_at(rival->job, "key"));
    json_decref(match->launch.job);
    match->launch = *best;
    json_incref(best->job);
    take_ranks(match, &search);
    if (last)
        note_launch(match, &search, tied);
    return 0;
}
