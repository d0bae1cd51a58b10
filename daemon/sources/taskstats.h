/*
 * The kernel's exit records: one for each thread that ends. They need CAP_NET_ADMIN, and the
 * initial user, PID and network namespaces.
 */
#pragma once

#include "base/error.h"
#include "daemon/sources/threadfile.h"

struct exit_record {
    pid_t pid;
    pid_t parent;
    uid_t uid;
    bool kernel;
    bool last;  /* of its process, which has then ended */
    int status; /* as wait() gives it */
    int64_t process_age;
    uint64_t process_start; /* like the thread's start, too late by up to the time it was queued */
    struct thread_row thread; /* its usr and sys are as sampled at the scheduler's ticks */
};

typedef int exit_visit(const struct exit_record *record, void *data);

/* Gives the descriptor on which records queue up, until it is closed. */
int taskstats_open(struct error *err);

/* Visits what is queued. Gives 0, 1 if records were lost since the last call, or an error. */
int taskstats_read(int fd, exit_visit *visit, void *data);
