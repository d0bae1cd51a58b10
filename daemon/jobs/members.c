/* Walks the process tree: marks what a launcher, a scheduler or a followed process started. */
#include "daemon/jobs/members.h"

struct member *member_of(struct process *process)
{
    if (!process->member)
        process->member = calloc(1, sizeof(*process->member));
    return process->member;
}

static int join_job(struct process *process, struct job *job)
{
    if (!job || job_of(process))
        return 0;
    if (!member_of(process))
        return -ENOMEM;
    process->member->job = job;
    process->member->joined_job = true;
    return 0;
}

static int follow(struct members *members, struct process *process)
{
    struct roster *roster = &members->roster;

    if (!roster->followed && roster_start_followed(roster, members->followed, process) < 0)
        return -ENOMEM;
    return join_job(process, roster->followed);
}

static int ask(struct members *members, struct process *process, struct process *parent)
{
    int r = parent == members->followed ? follow(members, process) : 0;

    if (r == 0)
        r = join_job(process, job_of(parent));
    return r < 0 ? r : members_question(members, process, parent);
}

/* The launcher that started this one, as mpirun starts a proxy; or NULL. */
static struct process *outer_launcher(const struct members *members, const struct process *launcher)
{
    struct process *outer = processes_parent(members->processes, launcher);

    return process_is_alive(outer) && outer != members->followed && outer->uid == launcher->uid &&
                   launcher_family(launcher->name) == FAMILY_MPI &&
                   launcher_family(outer->name) == FAMILY_MPI
               ? outer
               : NULL;
}

/* Root's launcher, outside the rank's job, may serve any user, and is in none of their jobs. */
static bool is_shared(const struct process *launcher, const struct process *rank, uid_t user)
{
    return launcher && launcher->uid == 0 && user != 0 &&
           (!job_of(rank) || job_of(rank) != job_of(launcher));
}

/* What a TaskProlog leaves behind is in the task's cgroup before the task, and gives way to it. */
static int join_rank(struct process *process, struct launch *launch, uint32_t number,
                     bool by_cgroup)
{
    struct member *member = process->member;
    int r = roster_add_rank(launch, number, process, &member->rank);

    if (r == -EEXIST && member->rank->by_cgroup && !by_cgroup) {
        member->rank->process = process;
        member->rank->sighting.pid = (uint32_t)process->pid;
        member->rank->changed = true;
        r = 0;
    }
    if (r == 0)
        member->rank->by_cgroup = by_cgroup;
    member->identified = true;
    member->launch = launch;
    member->joined_rank = r == 0;
    return r == -EEXIST ? 0 : r;
}

/* `launcher` is NULL for a task of a step that is known by its cgroup alone. */
static int add_rank(struct members *members, struct process *process, struct process *launcher,
                    const struct identity *identity)
{
    struct process *chain[LAUNCHER_DEPTH_MAX] = {launcher};
    struct member *member = process->member;
    size_t depth = launcher ? 1 : 0;
    bool shared = !identity->is_step && is_shared(launcher, process, identity->uid);
    struct launch *launch;

    while (depth > 0 && depth < COUNT_OF(chain) &&
           (chain[depth] = outer_launcher(members, chain[depth - 1])))
        depth++;
    for (size_t i = 0; i < depth; i++) {
        if (!member_of(chain[i]))
            return -ENOMEM;
    }
    launch = roster_launch(&members->roster, member->job, depth > 0 ? chain[depth - 1] : NULL,
                           shared, process, identity);
    if (!launch)
        return -ENOMEM;
    for (size_t i = 0; !shared && i < depth; i++) {
        if (!chain[i]->member->launch)
            chain[i]->member->launch = launch;
    }
    return join_rank(process, launch, identity->rank, !launcher);
}

static int take_place(struct members *members, struct process *process, struct process *parent,
                      const struct inquiry *inquiry)
{
    const struct question *question = &inquiry->question;
    bool launched = family_starts(question->family) && parent->pid == question->parent;
    struct member *member = process->member;
    bool inherited = member->job;
    bool is_rank = inquiry->is_rank && !family_starts(launcher_family(process->name));
    struct job *job = NULL;
    int r = 0;

    if (!inherited && question->token[0]) {
        if (!inquiry->has_token || !members->followed || inquiry->identity.uid != members->user)
            return 0;
        r = follow(members, process);
        job = member->job;
    } else if (!inherited) {
        r = roster_job(&members->roster, &inquiry->allocation, launched, process, &job);
    }
    if (r == 0)
        r = join_job(process, job);
    if (inquiry->identity.is_step) {
        /* A task's descendants are in its cgroup too. */
        is_rank &= job != NULL;
        launched &= question->family == FAMILY_SLURM;
    } else {
        is_rank &= launched;
    }
    if (r == 0 && is_rank)
        r = add_rank(members, process, launched ? parent : NULL, &inquiry->identity);
    return r;
}

static int take_answer(struct members *members, struct process *process, struct process *parent,
                       const struct inquiry *inquiry)
{
    struct member *member = process->member;
    bool only_wishes = inquiry->question.only_wishes;
    int r;

    if (inquiry->ask_again && ++member->empty_answers < TASK_ENVIRONMENT_TRIES) {
        *(only_wishes ? &member->wishes_asked_as : &process->asked_as) = 0;
        return 0;
    }
    r = only_wishes ? 0 : take_place(members, process, parent, inquiry);
    if (!member_job(member))
        return r;
    member_job(member)->pmu_off |= inquiry->pmu_off;
    grant_merge(&member_job(member)->grant, &inquiry->grant);
    if (!only_wishes && inquiry->looked)
        member->wishes_asked_as = process->asked_as;
    return r;
}

/* The innermost launcher gives the rank, so only a rank's own process overrides its parent. */
static int inherit_rank(struct process *process, const struct member *from)
{
    struct member *member;

    if (!from || !from->launch)
        return 0;
    member = member_of(process);
    if (!member)
        return -ENOMEM;
    if (from->rank && from->rank != member->rank && !member->identified) {
        member->launch = from->launch;
        member->rank = from->rank;
        member->joined_rank = true;
    } else if (!member->launch) {
        member->launch = from->launch;
    }
    return 0;
}

static int place(struct members *members, struct process *process, struct process *parent)
{
    int r = join_job(process, job_of(parent));
    struct member *member = process->member;

    /* The parent's answer comes first, since it may put both into a job. */
    if (r == 0 && member && member->inquiry &&
        (member->job || !(parent->member && parent->member->inquiry)) &&
        !helpers_busy(members->helpers, &member->inquiry->errand)) {
        r = take_answer(members, process, parent, member->inquiry);
        helpers_drop(members->helpers, &TAKE(member->inquiry)->errand);
    }
    return r < 0 ? r : inherit_rank(process, parent->member);
}

/* Visits each process that has a parent, after that parent. */
static int walk(struct members *members,
                int (*visit)(struct members *members, struct process *process,
                             struct process *parent))
{
    for (size_t i = 0; i < members->processes->list.count; i++) {
        struct process *process = members->processes->list.items[i];
        struct process *parent;
        int r;

        if (process->gone || process->kernel || process->pid == members->self)
            continue;
        parent = processes_parent(members->processes, process);
        r = parent ? visit(members, process, parent) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

int members_ask(struct members *members)
{
    return walk(members, ask);
}

static bool is_unanswered(const struct process *process)
{
    return process->member && process->member->inquiry;
}

/* An agent's word makes a rank of a process that no known launcher started. */
static int take_claim(struct members *members, const struct census_claim *claim)
{
    struct process *process = processes_find(members->processes, claim->pid);
    struct process *parent = process ? processes_parent(members->processes, process) : NULL;
    struct identity identity = {.rank = claim->rank, .uid = claim->uid, .size = claim->size};
    struct launch *launch;

    if (!process || !parent || !process_is_alive(process) || process->uid != claim->uid ||
        is_unanswered(process) || is_unanswered(parent) ||
        (process->member && process->member->rank) ||
        (members->roster.setup->follow.pid && !job_of(process)))
        return 0;
    text_copy(identity.id, sizeof(identity.id), claim->id);
    /* The parent may be a login shell, so the launch must not last as long as it does. */
    launch = roster_launch(&members->roster, job_of(process), parent, true, process, &identity);
    return launch && member_of(process) ? join_rank(process, launch, claim->rank, false) : -ENOMEM;
}

int members_place(struct members *members)
{
    const struct census *census = members->roster.setup->census;
    int r = walk(members, place);

    for (size_t i = 0; r == 0 && i < census->claims.count; i++)
        r = take_claim(members, &census->claims.items[i]);
    return r;
}
