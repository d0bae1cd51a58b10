/* The part of the /proc scan that reads one process's threads. */
#pragma once

#include "daemon/sources/processes.h"

/* The text of a thread's file, or an empty one. It may not return, so no caller holds anything. */
typedef const char *thread_file_reader(void *data, pid_t pid, pid_t tid, const char *name);

struct procthreads {
    thread_file_reader *file;
    void *data;
    bool has_schedstat;
    bool has_sched;

    struct processes *processes; /* these three during a reading */
    thread_list tids;
    ARRAY(struct thread *) likely; /* to have run */
};

void procthreads_init(struct procthreads *scan, thread_file_reader *file, void *data);
void procthreads_free(struct procthreads *scan);

/* Puts or lists each thread of a process that has just been put. Gives 0 or -ENOMEM. */
int procthreads_read(struct procthreads *scan, struct processes *processes,
                     struct process *process);

/* The CPU time of all the threads that it ever had, or -1. It needs no privilege and no file. */
int64_t process_cpu_clock(pid_t pid);
