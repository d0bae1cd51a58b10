/* Decides for each exit record whether a scan counts its time, and counts what is left. */
#include "daemon/sources/exits.h"

#include "base/text.h"

#include <sys/wait.h>

/* A shell exits with this and the number of the signal that ended its command. */
#define SHELL_SIGNAL_BASE 128

void exits_free(struct exits *exits)
{
    free(exits->waiting.items);
}

static struct process *add_unseen(struct processes *processes, const struct exit_record *record)
{
    struct process *process = processes_meet(processes, record->pid, record->process_start);

    if (!process)
        return NULL;
    process->gone = true;
    process->parent = record->parent;
    process->uid = record->uid;
    process->kernel = record->kernel;
    text_copy(process->name, sizeof(process->name), record->thread.name);
    return process;
}

/* Sets the row's times to `from` and the exact time since, divided as its samples are. */
static void go_on_from(const struct thread_counts *from, struct thread_row *row)
{
    int64_t *of = row->counts.of, sampled = of[THREAD_USR] + of[THREAD_SYS];
    int64_t more = MAX((row->scheduled ? row->scheduled / USEC : sampled) - from->ran, 0);
    int64_t more_sys = 0;

    if (sampled > 0)
        more_sys = (int64_t)((double)of[THREAD_SYS] / (double)sampled * (double)more);
    of[THREAD_USR] = from->of[THREAD_USR] + more - more_sys;
    of[THREAD_SYS] = from->of[THREAD_SYS] + more_sys;
    row->scheduled = (from->ran + more) * USEC;
}

static int count(struct exits *exits, struct processes *processes, struct process *process,
                 const struct exit_record *record)
{
    struct thread *thread =
        process ? processes_thread(processes, process, record->thread.tid) : NULL;
    struct thread_row row = record->thread;
    int64_t before = thread ? thread->now.ran : 0;

    if (thread) {
        go_on_from(&thread->now, &row);
        row.start = thread->start;
        row.affinity = thread->affinity;
        row.last_cpu = thread->last_cpu;
        if (row.scheduled / USEC == before)
            return 0;
    } else if (!processes_is_newborn(processes, row.start)) {
        return 0;
    } else {
        /*
         * The exact time lacks all since the scheduler last looked, which may be most of a short
         * life. The samples are right on average.
         */
        if (row.scheduled < kernel_tick())
            row.scheduled = 0;
        go_on_from(&(struct thread_counts){0}, &row);
    }
    if (!process)
        process = add_unseen(processes, record);
    thread = process ? processes_put_thread(processes, process, &row) : NULL;
    if (!thread)
        return -ENOMEM;
    process->ran += thread->now.ran - before;
    if (!process->listed) {
        exits->unseen += row.tid == record->pid;
        exits->unseen_cpu += thread->now.ran - before;
    }
    return 0;
}

int exits_settle(struct exits *exits, struct processes *processes)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < exits->waiting.count && processes->continuous; i++) {
        const struct exit_record *record = &exits->waiting.items[i];
        struct process *process = processes_find(processes, record->pid);

        if (!process || process->listed != processes->tick)
            r = count(exits, processes, process, record);
    }
    exits->waiting.count = 0;
    return r;
}

static void note_ending(struct exits *exits, struct process *process, struct process *parent,
                        const struct exit_record *record)
{
    struct process_ending ending = {0};

    if (WIFSIGNALED(record->status))
        ending.signal = WTERMSIG(record->status);
    else
        ending.code = WEXITSTATUS(record->status);
    if (process && process->child_signal &&
        ending.code == SHELL_SIGNAL_BASE + process->child_signal)
        ending = (struct process_ending){.signal = process->child_signal};
    if (parent && ending.signal)
        parent->child_signal = ending.signal;
    if (!process || !process->listed || process->ending.at)
        return;
    ending.at = (int64_t)process->start * kernel_tick() + record->process_age;
    /* Then the record is of an earlier process with that id. */
    if (ending.at > clock_now(CLOCK_BOOTTIME))
        return;
    /* Starts are known only in kernel ticks, but records come in the order of the ends. */
    ending.at = exits->latest_end = MAX(ending.at, exits->latest_end + USEC);
    process->ending = ending;
}

int exits_add(struct exits *exits, struct processes *processes, const struct exit_record *record)
{
    struct process *process = processes_find(processes, record->pid);
    struct process stranger = {.pid = record->pid};
    struct exit_record *waiting;

    if (record->last)
        note_ending(exits, process, processes_find(processes, record->parent), record);
    if (!processes->continuous)
        return 0;
    /* It ended before this scan, so the time of its process has all of it. */
    if (process && process->listed == processes->tick &&
        !processes_thread(processes, process, record->thread.tid))
        return 0;
    if (!process)
        process_recheck(&stranger);
    if (process ? process->gone : stranger.gone)
        return count(exits, processes, process, record);
    waiting = array_add(&exits->waiting);
    if (!waiting)
        return -ENOMEM;
    *waiting = *record;
    return 0;
}
