/* A tick of the jobs: places the processes, counts what they used, and takes the census. */
#include "daemon/jobs/jobs.h"

#include "daemon/jobs/members.h"

struct jobs {
    struct members members;
    size_t io_files;
    bool follow_begun;
};

struct jobs *jobs_new(const struct source_setup *setup, struct processes *processes)
{
    AUTO_FREE struct jobs *jobs = malloc(sizeof(*jobs));

    if (!jobs)
        return NULL;
    *jobs =
        (struct jobs){.members = {.roster.setup = setup, .processes = processes, .self = getpid()}};
    jobs->members.helpers = helpers_new();
    return jobs->members.helpers ? TAKE(jobs) : NULL;
}

static void release(struct jobs *jobs, struct process *process)
{
    struct member *member = TAKE(process->member);

    if (!member)
        return;
    if (member->inquiry)
        helpers_drop(jobs->members.helpers, &member->inquiry->errand);
    account_close(&member->account, jobs->members.helpers, &jobs->io_files);
    if (jobs->members.followed == process)
        jobs->members.followed = NULL;
    free(member);
}

void jobs_free(struct jobs *jobs)
{
    roster_free(&jobs->members.roster);
    for (size_t i = 0; i < jobs->members.processes->list.count; i++)
        release(jobs, jobs->members.processes->list.items[i]);
    helpers_free(jobs->members.helpers);
    free(jobs);
}

/* Only the first scan counts, since a later process with that id is another one. */
static int begin_follow(struct jobs *jobs)
{
    const struct follow *follow = &jobs->members.roster.setup->follow;
    struct process *process = processes_find(jobs->members.processes, follow->pid);

    /* It may have become another user's since its guest was admitted. */
    if (process && follow->guest && process->uid != follow->user)
        process = NULL;
    if (process && !member_of(process))
        return -ENOMEM;
    if (process) {
        account_settle(&process->member->account, process);
        jobs->members.user = process->uid;
    }
    jobs->members.followed = process;
    jobs->follow_begun = true;
    return 0;
}

static int run_errands(struct jobs *jobs, const struct sample *sample)
{
    int64_t wait = MIN(HELPER_WAIT, jobs->members.roster.setup->interval / 4);
    int r = helpers_start(jobs->members.helpers);

    if (sample->tick == 1 || sample->final)
        wait = jobs->members.roster.setup->follow.guest ? HELPER_WAIT_GUEST : HELPER_WAIT_EDGE;
    if (r == 0)
        helpers_wait(jobs->members.helpers, wait);
    return r;
}

static int read_io(struct jobs *jobs, const struct sample *sample)
{
    for (size_t i = 0; i < jobs->members.processes->list.count; i++) {
        struct process *process = jobs->members.processes->list.items[i];
        struct member *member = process->member;

        if (member && (member->rank || member->job) && !process->gone &&
            account_ask_io(&member->account, process->pid, jobs->members.helpers, &jobs->io_files) <
                0)
            return -ENOMEM;
    }
    return run_errands(jobs, sample);
}

/* It comes before any account is settled, or a child that ends now would be in it a second time. */
static void charge_past(struct member *member)
{
    struct usage_amounts past = account_total(&member->account);

    if (member->job && member->joined_job)
        tally_add(&member->job->implicit->ranks->tally, &past);
    if (member->rank && member->joined_rank)
        tally_add(&member->rank->tally, &past);
    member->joined_job = member->joined_rank = false;
}

static void charge_tally(struct tally *tally, const struct process *process,
                         const struct usage_amounts *used, uint64_t tick)
{
    tally_add(tally, used);
    if (process->listed == tick)
        tally_include(tally, process, &process->member->account);
}

static void charge(struct process *process, uint64_t tick)
{
    struct member *member = process->member;
    struct usage_amounts used = account_settle(&member->account, process);

    if (member->job) {
        charge_tally(&member->job->implicit->ranks->tally, process, &used, tick);
        member->job->running |= process_is_alive(process);
    }
    if (member->rank) {
        charge_tally(&member->rank->tally, process, &used, tick);
        roster_rename(member->launch, member->rank, process);
    }
}

/* The followed process reaps the job's orphans. Its own time is not the job's. */
static void charge_reaped(struct jobs *jobs)
{
    struct process reaper = {.reaped_usr = jobs->members.followed->reaped_usr,
                             .reaped_sys = jobs->members.followed->reaped_sys};
    struct usage_amounts used = account_settle(&jobs->members.followed->member->account, &reaper);
    struct job *job = jobs->members.roster.followed;

    if (!job)
        return;
    tally_add(&job->implicit->ranks->tally, &used);
    tally_include(&job->implicit->ranks->tally, &reaper, &(struct account){0});
    job->running |= process_is_alive(jobs->members.followed);
}

/*
 * Tells whoever reaped a process that its time is counted. If its parent has ended too, that may
 * have been the followed process, which adopts orphans.
 */
static void bequeath(struct jobs *jobs, const struct process *process)
{
    struct process *parent = processes_parent(jobs->members.processes, process);
    struct process *adopter = jobs->members.followed;

    if (parent && parent->member)
        account_inherit(&parent->member->account, &process->member->account);
    if (adopter && adopter != process && adopter != parent && job_of(process) &&
        !process_is_alive(parent))
        account_inherit(&adopter->member->account, &process->member->account);
}

static void settle_accounts(struct jobs *jobs, const struct sample *sample)
{
    /* Parents first, so that a child is seen as gone once its parent is, or has counted it. */
    for (size_t i = 0; i < jobs->members.processes->list.count; i++) {
        struct process *process = jobs->members.processes->list.items[i];

        if (!process->member)
            continue;
        account_take_io(&process->member->account, jobs->members.helpers);
        charge_past(process->member);
        process_recheck(process);
    }
    /* Children first, so that each parent knows what is counted already. */
    for (size_t i = jobs->members.processes->list.count; i-- > 0;) {
        struct process *process = jobs->members.processes->list.items[i];

        if (!process->member)
            continue;
        if (process == jobs->members.followed)
            charge_reaped(jobs);
        else
            charge(process, sample->tick);
        if (process->gone)
            bequeath(jobs, process);
    }
}

/* NULL if it is in no job. */
static const struct launch *launch_of(const struct process *process)
{
    const struct member *member = process->member;

    if (!member)
        return NULL;
    return member->launch || !member->job ? member->launch : member->job->implicit;
}

static int take_census(const struct jobs *jobs)
{
    struct census *census = jobs->members.roster.setup->census;

    census->jobs.count = census->processes.count = 0;
    for (const struct job *job = jobs->members.roster.jobs; job; job = job->next) {
        struct census_job *entry = array_add(&census->jobs);

        if (!entry)
            return -ENOMEM;
        entry->ref = job->sighting.ref;
        text_copy(entry->cgroup, sizeof(entry->cgroup),
                  job->cgroup[0] ? job->cgroup : job->grant.job_cgroup);
        entry->grant = job->grant;
    }
    for (size_t i = 0; i < jobs->members.processes->list.count; i++) {
        const struct process *process = jobs->members.processes->list.items[i];
        const struct launch *launch = launch_of(process);
        struct census_process *entry;
        struct task_sighting task;

        if (!launch || !process_is_alive(process))
            continue;
        jobs_place(jobs, process, &task);
        entry = array_add(&census->processes);
        if (!entry)
            return -ENOMEM;
        *entry = (struct census_process){.pid = process->pid,
                                         .start = process->start,
                                         .job = task.job,
                                         .launch = task.rank < 0 ? 0 : task.launch,
                                         .rank = (uint32_t)MAX(task.rank, 0),
                                         .implicit = launch->sighting.implicit,
                                         .pmu_off = launch->job->pmu_off};
    }
    return 0;
}

int jobs_update(struct jobs *jobs, const struct sample *sample, struct error *err)
{
    bool follows = jobs->members.roster.setup->follow.pid;
    int r = follows && !jobs->follow_begun ? begin_follow(jobs) : 0;

    if (r == 0)
        r = members_ask(&jobs->members);
    if (r == 0)
        r = run_errands(jobs, sample);
    if (r == 0)
        r = members_place(&jobs->members);
    if (r == 0)
        r = read_io(jobs, sample);
    settle_accounts(jobs, sample);
    roster_end(&jobs->members.roster, sample->at.monotonic, follows && sample->final);
    if (r == 0)
        r = take_census(jobs);
    return r < 0 ? error_system(err, r, "cannot follow the jobs") : 0;
}

static void take_ending(struct rank *rank, const struct process *process)
{
    if (rank && rank->sighting.pid == (uint32_t)process->pid && !rank->ending.at)
        rank->ending = process->ending;
}

void jobs_state(struct jobs *jobs, const struct sample *sample)
{
    for (size_t i = 0; i < jobs->members.processes->list.count; i++) {
        const struct process *process = jobs->members.processes->list.items[i];

        if (!process->member || !process->ending.at)
            continue;
        take_ending(process->member->rank, process);
        if (process->member->job)
            take_ending(process->member->job->implicit->ranks, process);
    }
    roster_state(&jobs->members.roster, sample);
}

void jobs_place(const struct jobs *jobs UNUSED, const struct process *process,
                struct task_sighting *task)
{
    const struct launch *launch = launch_of(process);
    const struct rank *rank = NULL;

    if (launch)
        rank = launch->sighting.implicit ? launch->ranks : process->member->rank;
    task->job = launch ? launch->sighting.job : 0;
    task->launch = launch ? launch->sighting.ref : 0;
    task->rank = rank ? (int32_t)rank->sighting.rank : -1;
}

bool jobs_must_hide(const struct jobs *jobs, const struct process *process)
{
    return jobs->members.roster.setup->follow.guest && !process->kernel &&
           (!jobs->members.followed || jobs->members.user != process->uid);
}

/* Members are read in every tick, so one that turned out to be in no job must not stay one. */
static bool is_stranger(const struct process *process)
{
    return !launch_of(process) && !process->member->inquiry && process->asked_as != 0;
}

void jobs_sweep(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->members.processes->list.count; i++) {
        struct process *process = jobs->members.processes->list.items[i];
        struct member *member = process->member;

        if (!member)
            continue;
        if (member->rank && member->rank->sighting.span.end)
            member->rank = NULL;
        if (member->launch && member->launch->sighting.span.end)
            member->launch = NULL;
        if (member->job && member->job->sighting.span.end)
            member->job = NULL;
        if (process->gone ||
            (process == jobs->members.followed ? process->ended : is_stranger(process)))
            release(jobs, process);
    }
    roster_sweep(&jobs->members.roster);
}
