/* Chooses the threads that get series in a tick, states who they are, and puts their values. */
#include "daemon/sources/taskseries.h"

#include "base/text.h"
#include "daemon/jobs/launchers.h"
#include "daemon/sources/affinity.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/roles.h"

#include <fcntl.h>

/* The columns before these are a thread's own counts. The last three are only a leader's. */
enum column_index {
    STATE = THREAD_READ,
    LAST_CPU,
    RESIDENT,
    READ,
    WRITTEN,
    LEADER_COLUMNS
};

static const enum counter counters[LEADER_COLUMNS] = {
    [THREAD_USR] = COUNTER_TASK_CPU_USR,
    [THREAD_SYS] = COUNTER_TASK_CPU_SYS,
    [THREAD_RUNQ_WAIT] = COUNTER_TASK_RUNQ_WAIT,
    [THREAD_IO_WAIT] = COUNTER_TASK_IO_WAIT,
    [THREAD_SWITCHES_VOLUNTARY] = COUNTER_TASK_SWITCHES_VOLUNTARY,
    [THREAD_SWITCHES_FORCED] = COUNTER_TASK_SWITCHES_FORCED,
    [THREAD_MIGRATIONS] = COUNTER_TASK_MIGRATIONS,
    [THREAD_FAULTS_MINOR] = COUNTER_TASK_FAULTS_MINOR,
    [THREAD_FAULTS_MAJOR] = COUNTER_TASK_FAULTS_MAJOR,
    [STATE] = COUNTER_TASK_STATE,
    [LAST_CPU] = COUNTER_TASK_LAST_CPU,
    [RESIDENT] = COUNTER_TASK_RSS,
    [READ] = COUNTER_TASK_READ,
    [WRITTEN] = COUNTER_TASK_WRITE};

/* Made for a thread when it is first shown. */
struct thread_series {
    struct subject subject;
    uint64_t stated_chunk;
    uint64_t shown; /* the latest tick in which it was */
    uint64_t job, launch;
    int32_t rank;
    uid_t uid;
    enum task_role role;
    bool looked; /* at where it sleeps */
    struct column_state columns[];
};

/* One process in one tick. */
struct showing {
    const struct processes *processes;
    const struct process *process;
    const struct task_place *place;
    struct encoder *encoder;
    uint64_t chunk;
    bool is_launcher;
    bool has_helper;
};

static bool leads(const struct thread *thread)
{
    return thread->tid == thread->process->pid;
}

static struct thread_series *series_of(struct thread *thread)
{
    size_t count = leads(thread) ? LEADER_COLUMNS : RESIDENT;

    if (thread->series)
        return thread->series;
    thread->series = calloc(1, sizeof(*thread->series) + count * sizeof(struct column_state));
    if (thread->series)
        thread->series->subject =
            (struct subject){SCOPE_THREAD, (uint32_t)thread->tid, thread->start, ""};
    return thread->series;
}

/* `same` says that its name and place are as last stated. An orphan keeps its role. */
static enum task_role role_of(struct showing *showing, const struct thread *thread, bool same)
{
    struct thread_series *series = thread->series;
    bool helper = series->role == ROLE_MPI_HELPER;

    if (showing->is_launcher)
        return ROLE_LAUNCHER;
    if (showing->place->rank < 0)
        return ROLE_UNKNOWN;
    /* Under a wrapper script, the process with MPI's helpers is the rank as its user sees it. */
    if (leads(thread) && (showing->has_helper ||
                          (same ? series->role == ROLE_RANK_MAIN : showing->place->begins_rank)))
        return ROLE_RANK_MAIN;
    if (leads(thread))
        return ROLE_APPLICATION;
    if (!same) {
        helper = mpi_helper_is_named(thread->name);
        series->looked = false;
    }
    if (!helper && !series->looked && thread->state == 'S') {
        helper = mpi_helper_sleeps(showing->processes, thread);
        series->looked = true;
    }
    showing->has_helper |= helper;
    return helper ? ROLE_MPI_HELPER : ROLE_APPLICATION;
}

/* Only /proc has the whole name of a kernel thread, with what a kworker is working for. */
static void name_kthread(struct task_sighting *task)
{
    AUTO(buf_free) struct buf name = {0};

    if (procfile_load(AT_FDCWD, &name, "/proc/%u/comm", task->tid) == 0 && name.size > 1)
        text_copy(task->name, MIN(sizeof(task->name), name.size), (const char *)name.data);
    kthread_family(task->name, task->family);
}

static void write_sighting(const struct showing *showing, const struct thread *thread)
{
    const struct thread_series *series = thread->series;
    struct record record = {.type = RECORD_TASK,
                            .task = {.tid = (uint32_t)thread->tid,
                                     .start = thread->start,
                                     .pid = (uint32_t)showing->process->pid,
                                     .uid = series->uid,
                                     .kind = leads(thread) ? TASK_PROCESS : TASK_LWP,
                                     .job = series->job,
                                     .launch = series->launch,
                                     .rank = series->rank,
                                     .role = series->role}};

    text_copy(record.task.name, sizeof(record.task.name), thread->name);
    affinity_list(thread->tid, record.task.affinity);
    if (showing->process->kernel) {
        record.task.kind = TASK_KTHREAD;
        name_kthread(&record.task);
    }
    if (showing->place->nameless) {
        record.task.uid = UINT32_MAX;
        record.task.name[0] = '\0';
    }
    encoder_record(showing->encoder, &record);
}

static void state_thread(struct showing *showing, struct thread *thread)
{
    const struct task_place *place = showing->place;
    struct thread_series *series = thread->series;
    bool placed = series->stated_chunk && series->job == place->job &&
                  series->launch == place->launch && series->rank == place->rank;
    bool same = placed && (!thread->changed || leads(thread));
    enum task_role role = role_of(showing, thread, same);
    /* A kworker may have taken other work since it was last shown. */
    bool stale = showing->process->kernel && series->shown + 1 != showing->processes->tick;

    series->shown = showing->processes->tick;
    if (placed && !thread->changed && !stale && series->stated_chunk == showing->chunk &&
        series->uid == showing->process->uid && series->role == role)
        return;
    series->stated_chunk = showing->chunk;
    series->job = place->job;
    series->launch = place->launch;
    series->rank = place->rank;
    series->uid = showing->process->uid;
    series->role = role;
    thread->changed = false;
    write_sighting(showing, thread);
}

static const struct thread_counts *before_of(const struct processes *processes,
                                             const struct thread *thread)
{
    return thread->read == processes->tick ? &thread->before : &thread->now;
}

/* What it used in this tick, in steps or exactly; 0 if the previous tick is unknown. */
static int64_t used_by(const struct processes *processes, const struct thread *thread, bool exactly)
{
    const struct thread_counts *now = &thread->now, *before = &thread->before;

    if (!processes->continuous || thread->read != processes->tick || !before->known)
        return 0;
    if (exactly)
        return now->ran - before->ran;
    return now->of[THREAD_USR] - before->of[THREAD_USR] + now->of[THREAD_SYS] -
           before->of[THREAD_SYS];
}

static void put_value(const struct showing *showing, struct thread_series *series, int column,
                      int64_t value)
{
    encoder_put_state(showing->encoder, counters[column], &series->subject,
                      &series->columns[column], value);
}

static void put_count(const struct showing *showing, struct thread_series *series, int column,
                      bool has_before, int64_t before, int64_t now)
{
    if (has_before && showing->processes->continuous)
        encoder_seed_state(showing->encoder, &series->columns[column], before);
    put_value(showing, series, column, now);
}

static void put_process(const struct showing *showing, const struct thread *leader)
{
    const struct process *process = showing->process;
    const struct process_io *before =
        process->read == showing->processes->tick ? &process->io_before : &process->io;
    bool has_before = counts_have(before_of(showing->processes, leader), THREAD_READ);
    struct thread_series *series = leader->series;

    if (process_is_alive(process) && !process->kernel)
        put_value(showing, series, RESIDENT, process->resident);
    /* The kernel shows these only to the process's own user. */
    if (showing->place->nameless || !counts_have(&leader->now, THREAD_READ))
        return;
    put_count(showing, series, READ, has_before, before->read, process->io.read);
    put_count(showing, series, WRITTEN, has_before, before->written, process->io.written);
}

static int show_thread(struct taskseries *all, struct showing *showing, struct thread *thread)
{
    const struct thread_counts *before = before_of(showing->processes, thread);
    struct thread_series *series = series_of(thread);

    if (!series)
        return -ENOMEM;
    state_thread(showing, thread);
    for (int kind = 0; kind < STATE && thread->taken_over != showing->processes->tick; kind++) {
        if (counts_have(&thread->now, kind))
            put_count(showing, series, kind, counts_have(before, kind), before->of[kind],
                      thread->now.of[kind]);
    }
    put_value(showing, series, STATE, thread->state);
    if (thread->last_cpu >= 0)
        put_value(showing, series, LAST_CPU, thread->last_cpu);
    if (leads(thread))
        put_process(showing, thread);
    all->other_sum -= used_by(showing->processes, thread, false);
    return 0;
}

int taskseries_put(struct taskseries *all, const struct processes *processes,
                   const struct process *process, const struct task_place *place,
                   const struct sample *sample)
{
    int64_t noticeable = sample->elapsed / USEC * TASK_NOTICEABLE_PERCENT / 100;
    bool listed = process->listed == sample->tick, any = false;
    /* A zombie is shown once, with its final times. */
    bool whole = place->job && listed && (!process->ended || process->ended == sample->tick);
    struct showing showing = {
        processes, process, place, sample->encoder, encoder_chunk(sample->encoder), false, false};
    struct thread *leader = NULL;

    if (process->read != sample->tick && !whole)
        return 0;
    if (processes->continuous && process->read == sample->tick)
        all->other_sum += process->ran - process->ran_before;
    showing.is_launcher = place->job && launcher_is_named(process->name);
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        /* A thread of a job keeps its series to its end. */
        int64_t least = place->job && thread->series ? 0 : noticeable;
        bool due = whole || used_by(processes, thread, true) > least;

        any |= due;
        if (leads(thread) && (due || listed))
            leader = thread;
        else if (due && show_thread(all, &showing, thread) < 0)
            return -ENOMEM;
    }
    /* It carries the memory and I/O of its process, so it is shown with any of the others. */
    return any && leader ? show_thread(all, &showing, leader) : 0;
}

void taskseries_end(struct taskseries *all, const struct sample *sample)
{
    all->other.counter = COUNTER_OTHER_TASKS_CPU;
    all->other_most = MAX(all->other_most, all->other_sum);
    encoder_put(sample->encoder, &all->other, all->other_most);
}
