/* Chooses the processes whose cgroups and environments are read, and asks them. */
#include "base/hash.h"
#include "daemon/jobs/members.h"

static bool is_worth_asking(const struct members *members, const struct process *process,
                            const struct process *parent)
{
    bool launched = family_starts(launcher_family(parent->name));
    enum family own = launcher_family(process->name);

    /* Until it calls exec, a launcher's child has the launcher's name and environment. */
    if (family_schedules(own) || (launched && process->forked))
        return false;
    /* The command itself may ask for the hardware counters. */
    if (parent == members->followed)
        return !process->forked;
    if (job_of(process))
        return launched && !family_starts(own);
    if (!members->roster.setup->follow.pid)
        return true;
    /* Under srun, and on other nodes, the followed job's ranks do not descend from it. */
    return launched && !family_starts(own) && members->followed && process->uid == members->user;
}

static int send_question(struct members *members, struct process *process,
                         const struct question *question)
{
    struct member *member = member_of(process);

    if (!member)
        return -ENOMEM;
    member->inquiry = inquiry_new(*question);
    if (!member->inquiry)
        return -ENOMEM;
    helpers_add(members->helpers, &member->inquiry->errand);
    return 0;
}

static int ask_place(struct members *members, struct process *process, const struct process *parent)
{
    const struct follow *follow = &members->roster.setup->follow;
    const struct process *outer = processes_parent(members->processes, parent);
    struct question question = {
        .pid = process->pid,
        .parent = parent->pid,
        .family = parent == members->followed ? FAMILY_NONE : launcher_family(parent->name),
        .outer = outer ? launcher_family(outer->name) : FAMILY_NONE,
        .in_job = job_of(process),
        .is_command = parent == members->followed};

    if (follow->pid && !question.in_job)
        text_copy(question.token, sizeof(question.token), follow->id);
    return send_question(members, process, &question);
}

/* A script may export RANKMON_PMU before it starts its program. */
static bool may_have_wishes(const struct process *process, uint64_t asked_as)
{
    const struct member *member = process->member;
    const struct job *job = member ? member_job(member) : NULL;

    return job && !job->pmu_off && !process->forked && member->wishes_asked_as != asked_as;
}

int members_question(struct members *members, struct process *process, const struct process *parent)
{
    struct member *member = process->member;
    uint64_t asked_as;

    if (process->read != members->processes->tick || process->ended || (member && member->inquiry))
        return 0;
    /* Another name means another exec. */
    asked_as = hash_text(process->forked, process->name);
    if (!(member && member->identified) && process->asked_as != asked_as &&
        is_worth_asking(members, process, parent)) {
        process->asked_as = asked_as;
        return ask_place(members, process, parent);
    }
    if (!member || !may_have_wishes(process, asked_as))
        return 0;
    member->wishes_asked_as = asked_as;
    return send_question(
        members, process,
        &(struct question){.pid = process->pid, .in_job = true, .only_wishes = true});
}
