/* The node's processes and threads, kept from tick to tick. A task is its id and start time. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "daemon/sources/proctable.h"
#include "daemon/sources/threadfile.h"
#include "wire/record.h"

struct thread {
    struct thread *next;
    struct process *process;
    pid_t tid;
    int last_cpu;        /* -1 if unknown */
    uint64_t start;      /* kernel ticks since boot */
    uint64_t listed;     /* the latest tick in which a scan that looked for it found it */
    uint64_t read;       /* and in which the rest was read; it has not run since */
    uint64_t active;     /* and in which it was found to have run, or 0 */
    uint64_t taken_over; /* and in which its counts became those of a thread that called exec */
    int64_t scheduled;   /* these two as its latest row had them */
    uint64_t affinity;
    struct thread_series *series; /* the caller's; freed with the thread */
    char state;
    bool changed;                /* its name or affinity; the caller clears it */
    struct thread_counts now;    /* they never fall */
    struct thread_counts before; /* in the tick before `read`; zeros if it was born since */
    char name[TASK_NAME_SIZE];
};

/* Bytes, summed over what was seen of a process's own threads. */
struct process_io {
    int64_t read, written;
};

/* How a process ended, by its exit record. */
struct process_ending {
    int64_t at; /* since boot, and early by up to a kernel tick; 0 if there is no record */
    int signal; /* 0 if it exited */
    int code;
};

struct process {
    pid_t pid;
    pid_t parent;
    uid_t uid;
    uint64_t start;
    char name[TASK_NAME_SIZE];
    bool kernel;
    bool forked;     /* and has not called exec since */
    bool from_birth; /* it was born after the previous tick when it was first seen */
    bool wrapped;    /* ids began anew between an ancestor with the same start and it */
    bool gone;       /* reaped */
    uint64_t ended;  /* the tick in which it was first seen as a zombie, or 0 */
    struct process_ending ending;
    int child_signal; /* that last ended one of its children, or 0 */

    uint64_t listed; /* the latest tick in which it existed; 0 if only its exit was seen */
    uint64_t read;   /* and in which the rest was read; it has not run since */
    int64_t cpu_clock;
    int64_t resident;
    int64_t usr, sys, wait; /* of all the threads that it ever had */
    int64_t reaped_usr, reaped_sys;
    int64_t ran, ran_before;         /* usr + sys but exact, now and in the tick before `read` */
    struct process_io io, io_before; /* likewise */
    bool has_wait;
    int thread_count;
    struct thread *threads;

    int64_t departed; /* the /proc scan's: at most the part of cpu_clock from ended threads */
    size_t slot;      /* the BPF scan's */

    struct member *member; /* the caller's. With one, it is read even if it did not run */
    uint64_t asked_as;     /* the caller's too */
};

struct processes {
    ARRAY(struct process *) list; /* in order of birth, so a parent comes before its children */
    bool continuous;              /* the previous tick had a scan too, so `before` is known */
    unsigned lacking;             /* 1 << kind for counts that the kernel gives but does not keep */

    uint64_t tick;
    uint64_t scanned;  /* the latest tick with a whole scan */
    uint64_t young;    /* a task that started before this kernel tick is not newly born */
    int64_t scan_time; /* of the latest scan, since boot */
    int64_t earlier_scan_time;
    struct map by_pid;
    struct map by_tid;
    bool unsorted;
};

/* All zeros is an empty table. The members must be released first. */
void processes_free(struct processes *processes);

/* NULL if there is none. */
struct process *processes_find(const struct processes *processes, pid_t pid);
struct process *processes_parent(const struct processes *processes, const struct process *child);
struct thread *processes_thread(const struct processes *processes, const struct process *process,
                                pid_t tid);

/* Marks it as gone if it was reaped since the scan. */
void process_recheck(struct process *process);

static inline bool process_is_alive(const struct process *process)
{
    return process && !process->gone && !process->ended;
}

/* The rest is for the scans. A scan begins by forgetting what was gone and has no member. */
void processes_begin(struct processes *processes, uint64_t tick, int64_t since_boot);

/* Whether a task with that start was born since the previous scan, or about then. */
bool processes_is_newborn(const struct processes *processes, uint64_t start);

/* That process, which is added if it is new. NULL when out of memory. */
struct process *processes_meet(struct processes *processes, pid_t pid, uint64_t start);

/* Whether it must be read, given its CPU clock or -1. If not, this marks it as listed. */
bool processes_is_due(const struct processes *processes, struct process *process,
                      int64_t cpu_clock);

void processes_put(const struct processes *processes, struct process *process,
                   const struct proctable_row *row, int64_t cpu_clock);

/* The thread, or NULL when out of memory. It may be put again in the same tick. */
struct thread *processes_put_thread(struct processes *processes, struct process *process,
                                    const struct thread_row *row);

/*
 * For a process that was put, and of which no thread could then be read: takes it as not listed.
 * Its exit record, or a later scan, can then count its time.
 */
void processes_withdraw_if_unread(const struct processes *processes, struct process *process);

/* Ends a whole scan. A process that was put loses its threads that were not listed. */
void processes_end(struct processes *processes);
