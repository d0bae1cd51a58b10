/* Rows of the process table, from procps. Each of its interfaces has one file behind this. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* A task's flags, from the kernel's sched.h. */
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

struct proctable;

/* A process. Its times include those of its threads that have ended. */
struct proctable_row {
    pid_t pid;
    pid_t parent;
    uid_t uid;
    uint64_t start;   /* kernel ticks since boot */
    const char *name; /* it holds during the visit */
    char state;
    bool kernel;
    bool forked; /* and has not called exec since */
    int threads;
    int64_t resident; /* bytes */
    int64_t usr, sys; /* microseconds */
    int64_t reaped_usr, reaped_sys;
};

typedef int proctable_visit(const struct proctable_row *row, void *data);

int proctable_new(struct proctable **table, struct error *err);
void proctable_free(struct proctable *table);

/* The most that procps takes at once. */
#define PROCTABLE_FETCH_MAX 255

/* Reads the processes. It waits for one that is inside exec. */
int proctable_fetch(struct proctable *table, pid_t *pids, size_t count);

/* Visits those of them that existed. */
int proctable_visit_rows(struct proctable *table, proctable_visit *visit, void *data);
