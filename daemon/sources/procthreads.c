/*
 * Reads those threads of a process that ran, and proves that the others did not.
 *
 * A process's CPU clock is the sum of its threads' schedstat times, to the nanosecond. If the
 * threads that ran lately account for all of its rise, the others have not changed.
 */
#include "daemon/sources/procthreads.h"

#include "daemon/sources/affinity.h"
#include "daemon/sources/procfile.h"

#include <fcntl.h>

/* Of one process's known threads, in nanoseconds as last read. */
struct sums {
    int64_t likely, others;
    size_t other_count;
    bool any_ended;
};

void procthreads_init(struct procthreads *scan, thread_file_reader *file, void *data)
{
    AUTO(buf_free) struct buf text = {0};
    struct thread_row row = {0};

    *scan = (struct procthreads){.file = file, .data = data};
    /* A kernel that does not keep these times writes zeros, even for a thread that is running. */
    scan->has_schedstat = procfile_load(AT_FDCWD, &text, "/proc/self/schedstat") == 0 &&
                          strpbrk((const char *)text.data, "123456789");
    scan->has_sched = procfile_load(AT_FDCWD, &text, "/proc/self/sched") == 0 &&
                      thread_sched_parse((const char *)text.data, &row);
}

void procthreads_free(struct procthreads *scan)
{
    free(scan->tids.items);
    free(scan->likely.items);
}

int64_t process_cpu_clock(pid_t pid)
{
    struct timespec time;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return -1;
    return time.tv_sec * SEC + time.tv_nsec;
}

static bool read_schedstat(struct procthreads *scan, pid_t pid, struct thread_row *row)
{
    return scan->has_schedstat &&
           thread_schedstat_parse(scan->file(scan->data, pid, row->tid, "schedstat"), row);
}

/* A thread's state, name and CPUs can change while it sleeps; `anyway` asks for those. */
static int read_thread(struct procthreads *scan, struct process *process, pid_t tid, bool anyway)
{
    struct thread *thread = processes_thread(scan->processes, process, tid);
    struct thread_row row = {.tid = tid};
    pid_t pid = process->pid;
    bool slept;

    if (thread && thread->listed == scan->processes->tick)
        return 0;
    slept = read_schedstat(scan, pid, &row) && thread && row.scheduled > 0 &&
            row.scheduled == thread->scheduled;
    if (slept && !anyway) {
        thread->listed = scan->processes->tick;
        return 0;
    }
    if (slept)
        row.counts = thread->now;
    if (!thread_stat_parse(scan->file(scan->data, pid, tid, "stat"), &row))
        return 0;
    if (!slept && scan->has_sched)
        thread_sched_parse(scan->file(scan->data, pid, tid, "sched"), &row);
    else if (!slept)
        thread_status_parse(scan->file(scan->data, pid, tid, "status"), &row);
    if (!slept && !process->kernel)
        thread_io_parse(scan->file(scan->data, pid, tid, "io"), &row);
    row.affinity = affinity_digest(tid);
    return processes_put_thread(scan->processes, process, &row) ? 0 : -ENOMEM;
}

static int read_all_threads(struct procthreads *scan, struct process *process)
{
    int r;

    scan->tids.count = 0;
    r = thread_ids_add(process->pid, &scan->tids);
    for (size_t i = 0; r == 0 && i < scan->tids.count; i++)
        r = read_thread(scan, process, scan->tids.items[i], false);
    return r;
}

/* Reads the threads that are awake or ran lately, and in a job a few of the others in turn. */
static int read_likely_threads(struct procthreads *scan, struct process *process, struct sums *sums)
{
    uint64_t tick = scan->processes->tick, turn = tick * TASK_REFRESHED_THREADS;

    scan->likely.count = 0;
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        bool awake = thread->state != 'S';
        bool lately = thread->active && tick - thread->active <= TASK_LATELY_TICKS;
        bool in_turn =
            process->member && turn++ % (uint64_t)process->thread_count < TASK_REFRESHED_THREADS;

        if (!awake && !lately && !in_turn) {
            sums->others += thread->scheduled;
            sums->other_count++;
            continue;
        }
        if (read_thread(scan, process, thread->tid, awake || in_turn) < 0 ||
            array_reserve(&scan->likely, scan->likely.count + 1) < 0)
            return -ENOMEM;
        if (thread->listed == tick) {
            scan->likely.items[scan->likely.count++] = thread;
            sums->likely += thread->scheduled;
        } else {
            sums->any_ended = true;
        }
    }
    return 0;
}

static int64_t time_of_likely(struct procthreads *scan, const struct process *process)
{
    int64_t sum = 0;

    for (size_t i = 0; i < scan->likely.count; i++) {
        const struct thread *thread = scan->likely.items[i];
        struct thread_row row = {.tid = thread->tid, .scheduled = thread->scheduled};

        read_schedstat(scan, process->pid, &row);
        sum += row.scheduled;
    }
    return sum;
}

/*
 * Whether the clock, less the likely threads' time, is `expected`. If not, `*least` is the least
 * that it can be. A running thread's time moves, so it is read on both sides of the clock.
 */
static bool rest_of_clock_is(struct procthreads *scan, const struct process *process,
                             int64_t expected, int64_t *least)
{
    int64_t after = time_of_likely(scan, process), before = -1;

    for (int attempt = 0; attempt < TASK_CLOCK_TRIES && before != after; attempt++) {
        int64_t clock = process_cpu_clock(process->pid);

        before = after;
        after = time_of_likely(scan, process);
        if (clock - before == expected || clock - after == expected)
            return true;
        *least = clock - after;
    }
    return false;
}

int procthreads_read(struct procthreads *scan, struct processes *processes, struct process *process)
{
    uint64_t tick = processes->tick;
    struct sums sums = {0};
    int64_t expected, rest = 0;
    bool same;
    int r;

    scan->processes = processes;
    if (process->thread_count == 1)
        return read_thread(scan, process, process->pid, process->member);
    r = read_likely_threads(scan, process, &sums);
    if (r < 0)
        return r;
    same =
        !sums.any_ended && scan->likely.count + sums.other_count == (size_t)process->thread_count;
    expected = process->departed + sums.others;
    if (same && (sums.other_count == 0 || process->cpu_clock - sums.likely == expected ||
                 (sums.other_count > scan->likely.count &&
                  rest_of_clock_is(scan, process, expected, &rest)))) {
        for (struct thread *thread = process->threads; thread; thread = thread->next)
            thread->listed = tick;
        return 0;
    }

    /* What the clock had beyond the threads that are still there is from those that ended. */
    r = read_all_threads(scan, process);
    rest = rest ? rest + sums.likely : process->cpu_clock;
    for (const struct thread *thread = process->threads; thread; thread = thread->next)
        rest -= thread->listed == tick ? thread->scheduled : 0;
    process->departed = MAX(rest, 0);
    return r;
}
