/* Keeps the table of tasks that a scan fills, and sees that no count in it falls or jumps. */
#include "daemon/sources/processes.h"

#include "base/text.h"

#include <signal.h>

static void forget_threads(struct processes *processes, struct process *process, bool all)
{
    for (struct thread **link = &process->threads; *link;) {
        struct thread *thread = *link;

        if (!all && thread->listed == processes->tick) {
            link = &thread->next;
            continue;
        }
        *link = thread->next;
        if (map_get(&processes->by_tid, (uint64_t)thread->tid) == thread)
            map_remove(&processes->by_tid, (uint64_t)thread->tid);
        free(thread->series);
        free(thread);
    }
}

static void forget_processes(struct processes *processes, bool all)
{
    size_t kept = 0;

    for (size_t i = 0; i < processes->list.count; i++) {
        struct process *process = processes->list.items[i];

        if (!all && (!process->gone || process->member)) {
            processes->list.items[kept++] = process;
            continue;
        }
        if (processes_find(processes, process->pid) == process)
            map_remove(&processes->by_pid, (uint64_t)process->pid);
        forget_threads(processes, process, true);
        free(process);
    }
    processes->list.count = kept;
}

void processes_free(struct processes *processes)
{
    forget_processes(processes, true);
    free(processes->list.items);
    map_free(&processes->by_pid);
    map_free(&processes->by_tid);
}

struct process *processes_find(const struct processes *processes, pid_t pid)
{
    return map_get(&processes->by_pid, (uint64_t)pid);
}

struct process *processes_parent(const struct processes *processes, const struct process *child)
{
    struct process *parent = processes_find(processes, child->parent);

    return parent && parent != child && parent->start <= child->start ? parent : NULL;
}

struct thread *processes_thread(const struct processes *processes, const struct process *process,
                                pid_t tid)
{
    struct thread *thread = map_get(&processes->by_tid, (uint64_t)tid);

    return thread && thread->process == process ? thread : NULL;
}

void process_recheck(struct process *process)
{
    process->gone |= kill(process->pid, 0) < 0 && errno == ESRCH;
}

void processes_begin(struct processes *processes, uint64_t tick, int64_t since_boot)
{
    forget_processes(processes, false);
    processes->continuous = processes->scanned > 0 && processes->scanned == tick - 1;
    processes->tick = tick;
    processes->young = MAX(processes->scan_time - TASK_BIRTH_SLACK, 0) / kernel_tick();
    processes->earlier_scan_time = processes->scan_time;
    processes->scan_time = since_boot;
}

/* A listing can miss a task. When it turns up, its past must not count as one tick's work. */
bool processes_is_newborn(const struct processes *processes, uint64_t start)
{
    return processes->continuous && start >= processes->young;
}

struct process *processes_meet(struct processes *processes, pid_t pid, uint64_t start)
{
    struct process *known = processes_find(processes, pid);
    AUTO_FREE struct process *process = NULL;

    if (known && !known->gone && known->start == start)
        return known;
    process = calloc(1, sizeof(*process));
    if (!process || array_reserve(&processes->list, processes->list.count + 1) < 0 ||
        map_put(&processes->by_pid, (uint64_t)pid, process) < 0)
        return NULL;
    process->pid = pid;
    process->start = start;
    process->from_birth = processes_is_newborn(processes, start);
    processes->unsorted = true;
    return processes->list.items[processes->list.count++] = TAKE(process);
}

bool processes_is_due(const struct processes *processes, struct process *process, int64_t cpu_clock)
{
    if (!process->listed || !processes->continuous || process->member || cpu_clock < 0 ||
        process->cpu_clock != cpu_clock || process->read == processes->tick)
        return true;
    process->listed = processes->tick;
    return false;
}

static void begin_reading(const struct processes *processes, struct process *process)
{
    if (process->read == processes->tick)
        return;
    process->read = processes->tick;
    process->ran_before = process->ran;
    process->io_before = process->io;
}

/* How CPU time divides is an estimate that can shift; neither part falls, and their sum holds. */
static void advance_times(int64_t *usr, int64_t *sys, int64_t new_usr, int64_t new_sys)
{
    int64_t sum = new_usr + new_sys;

    if (sum <= *usr + *sys)
        return;
    *sys = MIN(MAX(new_sys, *sys), sum - *usr);
    *usr = sum - *sys;
}

void processes_put(const struct processes *processes, struct process *process,
                   const struct proctable_row *row, int64_t cpu_clock)
{
    begin_reading(processes, process);
    process->cpu_clock = cpu_clock;
    process->parent = row->parent;
    process->uid = row->uid;
    text_copy(process->name, sizeof(process->name), row->name);
    process->kernel = row->kernel;
    process->forked = row->forked;
    /* A main thread that ended before the others is a zombie too. */
    if (!process->ended && (row->state == 'Z' || row->state == 'X') && row->threads == 1)
        process->ended = processes->tick;
    process->resident = row->resident;
    process->thread_count = row->threads;
    advance_times(&process->usr, &process->sys, row->usr, row->sys);
    process->ran = MAX(process->ran, MAX(cpu_clock / USEC, process->usr + process->sys));
    if (!process->listed && !process->from_birth)
        process->ran_before = process->ran;
    process->reaped_usr = MAX(process->reaped_usr, row->reaped_usr);
    process->reaped_sys = MAX(process->reaped_sys, row->reaped_sys);
    process->listed = processes->tick;
}

void processes_withdraw_if_unread(const struct processes *processes, struct process *process)
{
    for (const struct thread *thread = process->threads; thread; thread = thread->next) {
        if (thread->listed == processes->tick)
            return;
    }
    process->listed = process->threads ? processes->tick - 1 : 0;
    process->ran = process->ran_before;
    process->cpu_clock = -1;
}

static struct thread *add_thread(struct processes *processes, struct process *process,
                                 const struct thread_row *row)
{
    AUTO_FREE struct thread *thread = calloc(1, sizeof(*thread));

    if (!thread || map_put(&processes->by_tid, (uint64_t)row->tid, thread) < 0)
        return NULL;
    thread->process = process;
    thread->tid = row->tid;
    thread->start = row->start;
    if (processes_is_newborn(processes, row->start))
        thread->now.known = ~0U;
    thread->next = process->threads;
    return process->threads = TAKE(thread);
}

/* Adds to the process what the thread's counts are about to gain. */
static void add_gains(struct process *process, const struct thread_counts *from,
                      const struct thread_counts *to)
{
    int64_t *const sums[THREAD_COUNTS] = {[THREAD_RUNQ_WAIT] = &process->wait,
                                          [THREAD_READ] = &process->io.read,
                                          [THREAD_WRITTEN] = &process->io.written};

    for (int kind = 0; kind < THREAD_COUNTS; kind++) {
        if (sums[kind] && counts_have(from, kind) && counts_have(to, kind))
            *sums[kind] += MAX(to->of[kind] - from->of[kind], 0);
    }
    process->has_wait |= counts_have(to, THREAD_RUNQ_WAIT);
}

static void advance_counts(struct thread_counts *counts, const struct thread_row *row)
{
    int64_t *of = counts->of;

    advance_times(&of[THREAD_USR], &of[THREAD_SYS], row->counts.of[THREAD_USR],
                  row->counts.of[THREAD_SYS]);
    for (int kind = THREAD_SYS + 1; kind < THREAD_COUNTS; kind++)
        of[kind] = MAX(of[kind], row->counts.of[kind]);
    counts->ran = MAX(counts->ran, MAX(row->scheduled / USEC, of[THREAD_USR] + of[THREAD_SYS]));
}

/*
 * A thread that calls exec takes over its leader's id and start time, but keeps its own counts.
 * They then fall, or rise by more than the time that has passed.
 */
static bool is_taken_over(const struct processes *processes, const struct thread *thread,
                          const struct thread_row *row)
{
    const struct process *process = thread->process;
    int64_t rise = row->scheduled - thread->scheduled;

    if (thread->tid != process->pid || !thread->read || row->scheduled == 0)
        return false;
    if (rise < -USEC)
        return true;
    return (process->threads != thread || thread->next) && thread->listed + 1 == processes->tick &&
           rise > clock_now(CLOCK_BOOTTIME) - processes->earlier_scan_time + 2 * kernel_tick();
}

struct thread *processes_put_thread(struct processes *processes, struct process *process,
                                    const struct thread_row *row)
{
    struct thread *thread = processes_thread(processes, process, row->tid);

    if (!thread || thread->start != row->start)
        thread = add_thread(processes, process, row);
    if (!thread)
        return NULL;
    begin_reading(processes, process);
    if (is_taken_over(processes, thread, row)) {
        thread->now = thread->before = (struct thread_counts){0};
        thread->taken_over = processes->tick;
    }
    if (thread->read != processes->tick)
        thread->before = thread->now;
    if (thread->read && row->scheduled != thread->scheduled)
        thread->active = processes->tick;
    add_gains(process, &thread->now, &row->counts);
    advance_counts(&thread->now, row);
    thread->now.known = row->counts.known & ~processes->lacking;

    if (thread->affinity != row->affinity || !text_equal(thread->name, row->name)) {
        thread->changed = true;
        thread->affinity = row->affinity;
        text_copy(thread->name, sizeof(thread->name), row->name);
    }
    thread->state = row->state;
    thread->last_cpu = row->last_cpu;
    thread->scheduled = row->scheduled;
    thread->listed = thread->read = processes->tick;
    return thread;
}

static int by_birth(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;

    return ORDER(a->start, b->start) ?: ORDER(a->wrapped, b->wrapped) ?: ORDER(a->pid, b->pid);
}

static bool has_wrapped(const struct processes *processes, const struct process *process)
{
    const struct process *above = process;

    for (int depth = 0; depth < TASK_ANCESTORS_MAX; depth++) {
        above = processes_parent(processes, above);
        if (!above || above->start != process->start)
            return false;
        if (above->pid > process->pid)
            return true;
    }
    return false;
}

static void sort_by_birth(struct processes *processes)
{
    for (size_t i = 0; i < processes->list.count; i++)
        processes->list.items[i]->wrapped = has_wrapped(processes, processes->list.items[i]);
    array_sort(&processes->list, by_birth);
}

void processes_end(struct processes *processes)
{
    for (size_t i = 0; i < processes->list.count; i++) {
        struct process *process = processes->list.items[i];

        if (processes_find(processes, process->pid) != process || !process->listed)
            process->gone = true;
        else if (process->listed != processes->tick)
            process_recheck(process);
        else if (process->read == processes->tick)
            forget_threads(processes, process, false);
    }
    if (processes->unsorted)
        sort_by_birth(processes);
    processes->unsorted = false;
    processes->scanned = processes->tick;
}
