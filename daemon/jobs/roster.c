/* Starts, names, states and ends jobs, launches and ranks. */
#include "daemon/jobs/roster.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>

/* The kernel counts a start from boot, and that clock also runs through a suspend. */
static int64_t monotonic_of(int64_t since_boot)
{
    int64_t boottime = clock_now(CLOCK_BOOTTIME);
    int64_t lead = boottime - clock_anchor().monotonic;

    /* Rounded, so that a restarted daemon gives the same time. */
    lead = (lead + (lead < 0 ? -MSEC : MSEC) / 2) / MSEC * MSEC;
    return MAX(since_boot - lead, 1);
}

static int64_t monotonic_start(const struct process *process)
{
    return monotonic_of((int64_t)process->start * kernel_tick());
}

static uint64_t ref_of(const struct roster *roster, const struct process *process,
                       const char *token, const char *kind)
{
    uint64_t hash = hash_text(hash_text(hash_text(0, roster->setup->boot_id), token), kind);

    hash = hash_number(hash_number(hash, (uint64_t)process->pid), process->start);
    return hash ? hash : 1;
}

static struct job *add_job(struct roster *roster, const struct job_sighting *sighting, uint64_t ref,
                           const struct process *first)
{
    struct job *job = malloc(sizeof(*job));

    if (!job)
        return NULL;
    *job = (struct job){
        .next = roster->jobs, .sighting = *sighting, .changed = true, .named = sighting->name[0]};
    job->sighting.ref = ref;
    job->sighting.span.start = monotonic_start(first);
    return roster->jobs = job;
}

static struct launch *add_launch(struct roster *roster, struct job *job, uint64_t ref,
                                 const struct process *first, const char *token)
{
    struct launch **link = &roster->launches;
    struct launch *launch = job ? calloc(1, sizeof(*launch)) : NULL;

    if (!launch)
        return NULL;
    launch->job = job;
    launch->sighting.ref = ref;
    launch->sighting.job = job->sighting.ref;
    launch->sighting.span.start = monotonic_start(first);
    text_copy(launch->sighting.token, sizeof(launch->sighting.token), token);
    launch->changed = true;
    while (*link)
        link = &(*link)->next;
    return *link = launch;
}

static void set_name(struct launch *launch, const char *name)
{
    struct job *job = launch->job;

    text_copy(launch->sighting.name, sizeof(launch->sighting.name), name);
    launch->changed = true;
    if (job->named)
        return;
    text_copy(job->sighting.name, sizeof(job->sighting.name), name);
    job->changed = true;
}

static void start_rank(struct rank *rank, struct launch *launch, uint32_t number,
                       const struct process *process, const char *name)
{
    rank->sighting = (struct rank_sighting){
        launch->sighting.ref, number, (uint32_t)process->pid, {monotonic_start(process), 0}, ""};
    text_copy(rank->sighting.name, sizeof(rank->sighting.name), name);
    tally_init(&rank->tally, launch->sighting.ref, number, process->from_birth);
    rank->changed = true;
    rank->next = launch->ranks;
    launch->ranks = rank;
    if (!launch->sighting.name[0]) {
        launch->first = rank;
        set_name(launch, name);
    }
}

/* A job with an implicit launch, whose one rank is all of its processes on this node. */
static struct job *add_whole_job(struct roster *roster, const struct job_sighting *sighting,
                                 const struct process *owner, const struct process *first)
{
    AUTO_FREE struct rank *rank = calloc(1, sizeof(*rank));
    struct job *job =
        rank ? add_job(roster, sighting, ref_of(roster, owner, sighting->id, "job"), first) : NULL;
    struct launch *launch =
        add_launch(roster, job, ref_of(roster, owner, sighting->id, "implicit"), first, "implicit");

    if (!job || !launch)
        return NULL;
    launch->sighting.implicit = true;
    launch->sighting.size = 1;
    start_rank(TAKE(rank), launch, 0, first, sighting->name[0] ? sighting->name : first->name);
    job->implicit = launch;
    return job;
}

int roster_start_followed(struct roster *roster, const struct process *followed,
                          const struct process *command)
{
    struct job_sighting sighting = {.uid = followed->uid, .origin = JOB_SCHEDULED};

    text_copy(sighting.id, sizeof(sighting.id), roster->setup->follow.id);
    text_copy(sighting.name, sizeof(sighting.name), roster->setup->follow.name);
    roster->followed = add_whole_job(roster, &sighting, followed, command);
    return roster->followed ? 0 : -ENOMEM;
}

static bool is_job_of(const struct job *job, const struct allocation *allocation, bool launched)
{
    const struct job_sighting *ours = &job->sighting, *theirs = &allocation->job;

    if (!job->implicit || job->scheduler != allocation->scheduler ||
        (launched && ours->attempt != theirs->attempt))
        return false;
    /* Only the kernel's word, never a variable, puts root's process into a user's job. */
    if (allocation->cgroup[0] && job->cgroup[0])
        return text_equal(job->cgroup, allocation->cgroup) &&
               (theirs->uid == ours->uid || theirs->uid == 0);
    return text_equal(ours->id, theirs->id) && ours->uid == theirs->uid;
}

/* The process that showed the job first may have been a login, which has no variables. */
static void complete_job(struct job *job, const struct allocation *allocation)
{
    const struct job_sighting *more = &allocation->job;
    struct job_sighting *sighting = &job->sighting;

    job->scheduler = allocation->scheduler;
    if (!job->cgroup[0])
        text_copy(job->cgroup, sizeof(job->cgroup), allocation->cgroup);
    if (job->named || !more->name[0])
        return;
    text_copy(sighting->name, sizeof(sighting->name), more->name);
    text_copy(sighting->account, sizeof(sighting->account), more->account);
    text_copy(sighting->partition, sizeof(sighting->partition), more->partition);
    text_copy(sighting->alias, sizeof(sighting->alias), more->alias);
    job->named = job->changed = true;
}

int roster_job(struct roster *roster, const struct allocation *allocation, bool launched,
               const struct process *process, struct job **job)
{
    struct job *found = allocation->scheduler ? roster->jobs : NULL;

    while (found && !is_job_of(found, allocation, launched))
        found = found->next;
    /* The scheduler's own processes do not tell whose job it is. */
    if (!found && (!allocation->job.id[0] || (allocation->is_overhead && allocation->job.uid == 0)))
        return 0;
    if (!found)
        found = add_whole_job(roster, &allocation->job, process, process);
    if (!found)
        return -ENOMEM;
    complete_job(found, allocation);
    *job = found;
    return 0;
}

struct launch *roster_launch(struct roster *roster, struct job *job, struct process *head,
                             bool shared, const struct process *process,
                             const struct identity *identity)
{
    uint64_t ref = identity->is_step ? hash_text(job->sighting.ref, identity->id) | 1
                                     : ref_of(roster, head, identity->id, "launch");
    const struct process *first = identity->is_step || shared ? process : head;
    struct job_sighting own = {.uid = shared ? identity->uid : first->uid};
    struct launch *launch;

    /* The id is a variable, which must not let one user into another's launch. */
    if (shared)
        ref = hash_number(hash_number(ref, identity->uid), job ? job->sighting.ref : 0) | 1;
    for (launch = roster->launches; launch; launch = launch->next) {
        if (launch->sighting.ref == ref)
            return launch;
    }
    if (identity->id[0])
        text_copy(own.id, sizeof(own.id), identity->id);
    else
        snprintf(own.id, sizeof(own.id), "%s-%08" PRIx32, first->name, (uint32_t)ref);
    if (!job)
        job = add_job(roster, &own, ref_of(roster, first, own.id, "job"), first);
    launch = add_launch(roster, job, ref, first, own.id);
    if (!launch)
        return NULL;
    launch->head = shared ? NULL : head;
    launch->sighting.size = identity->size;
    return launch;
}

int roster_add_rank(struct launch *launch, uint32_t number, struct process *process,
                    struct rank **rank)
{
    for (*rank = launch->ranks; *rank; *rank = (*rank)->next) {
        if ((*rank)->sighting.rank == number)
            return -EEXIST;
    }
    *rank = calloc(1, sizeof(**rank));
    if (!*rank)
        return -ENOMEM;
    start_rank(*rank, launch, number, process, process->name);
    (*rank)->process = process;
    return 0;
}

void roster_rename(struct launch *launch, struct rank *rank, const struct process *process)
{
    int64_t cpu = process->usr + process->sys;

    if (process == rank->process && !text_equal(rank->sighting.name, process->name)) {
        text_copy(rank->sighting.name, sizeof(rank->sighting.name), process->name);
        rank->changed = true;
    }
    /* So a wrapper script gives way to the program that it starts. */
    if (rank != launch->first ||
        (launch->named_pid && process->pid != launch->named_pid && cpu <= launch->named_cpu))
        return;
    launch->named_pid = process->pid;
    launch->named_cpu = cpu;
    if (!text_equal(launch->sighting.name, process->name))
        set_name(launch, process->name);
}

static void end_span(struct span *span, int64_t now)
{
    span->end = MAX(now, span->start + 1);
}

static void end_launch(struct launch *launch, int64_t now, bool everything)
{
    bool has_ranks = false;

    for (struct rank *rank = launch->ranks; rank; rank = rank->next) {
        if (everything || (rank->process && !process_is_alive(rank->process))) {
            end_span(&rank->sighting.span, now);
            rank->changed = true;
        }
        has_ranks |= !rank->sighting.span.end;
    }
    if (everything || !process_is_alive(launch->head))
        launch->head = NULL;
    if (launch->head || has_ranks)
        return;
    end_span(&launch->sighting.span, now);
    launch->changed = true;
}

void roster_end(struct roster *roster, int64_t now, bool everything)
{
    for (struct launch *launch = roster->launches; launch; launch = launch->next) {
        if (launch->sighting.implicit)
            continue;
        end_launch(launch, now, everything);
        launch->job->running |= !launch->sighting.span.end;
    }
    for (struct job *job = roster->jobs; job; job = job->next) {
        if (everything || !job->running) {
            if (job->implicit)
                end_launch(job->implicit, now, true);
            end_span(&job->sighting.span, now);
            job->changed = true;
        }
        job->running = false;
    }
}

static void put_ending(const struct rank *rank, const struct sample *sample)
{
    const struct subject subject = {SCOPE_RANK, rank->sighting.rank, rank->sighting.launch, ""};
    const struct {
        enum counter counter;
        int64_t value;
    } levels[] = {
        {COUNTER_EXIT_SIGNAL, rank->ending.signal},
        {COUNTER_EXIT_CODE, rank->ending.code},
        {COUNTER_EXIT_AGE, MAX(sample->at.monotonic - monotonic_of(rank->ending.at), 0) / USEC}};

    for (size_t i = 0; i < COUNT_OF(levels); i++)
        encoder_put(sample->encoder,
                    &(struct column){.counter = levels[i].counter, .subject = subject},
                    levels[i].value);
}

void roster_state(struct roster *roster, const struct sample *sample)
{
    struct encoder *encoder = sample->encoder;
    bool all = roster->stated_chunk != encoder_chunk(encoder);

    for (struct job *job = roster->jobs; job; job = job->next) {
        if (all || job->changed)
            encoder_record(encoder, &(struct record){.type = RECORD_JOB, .job = job->sighting});
        job->changed = false;
    }
    for (struct launch *launch = roster->launches; launch; launch = launch->next) {
        if (all || launch->changed)
            encoder_record(encoder,
                           &(struct record){.type = RECORD_LAUNCH, .launch = launch->sighting});
        launch->changed = false;
        for (struct rank *rank = launch->ranks; rank; rank = rank->next) {
            if (all || rank->changed)
                encoder_record(encoder,
                               &(struct record){.type = RECORD_RANK, .rank = rank->sighting});
            rank->changed = false;
            tally_put(&rank->tally, encoder);
            if (rank->sighting.span.end && rank->ending.at)
                put_ending(rank, sample);
        }
    }
    roster->stated_chunk = encoder_chunk(encoder);
}

static void sweep_ranks(struct launch *launch)
{
    for (struct rank **link = &launch->ranks; *link;) {
        struct rank *rank = *link;

        if (!rank->sighting.span.end) {
            link = &rank->next;
            continue;
        }
        if (launch->first == rank)
            launch->first = NULL;
        *link = rank->next;
        free(rank);
    }
}

void roster_sweep(struct roster *roster)
{
    for (struct launch **link = &roster->launches; *link;) {
        struct launch *launch = *link;

        sweep_ranks(launch);
        if (!launch->sighting.span.end) {
            link = &launch->next;
            continue;
        }
        *link = launch->next;
        free(launch);
    }
    for (struct job **link = &roster->jobs; *link;) {
        struct job *job = *link;

        if (!job->sighting.span.end) {
            link = &job->next;
            continue;
        }
        if (roster->followed == job)
            roster->followed = NULL;
        *link = job->next;
        free(job);
    }
}

void roster_free(struct roster *roster)
{
    roster_end(roster, 0, true);
    roster_sweep(roster);
}
