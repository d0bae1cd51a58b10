/* Asks which job and rank a process is in. */
#pragma once

#include "daemon/helpers.h"
#include "daemon/jobs/allocation.h"
#include "daemon/jobs/grant.h"

#include <sys/types.h>

struct question {
    pid_t pid;
    pid_t parent;
    enum family family; /* the parent's */
    enum family outer;  /* and that of its parent */
    bool in_job;        /* already, by its ancestors; otherwise its cgroups are read */
    bool only_wishes;   /* its place is known, but it may have been given RANKMON_PMU since */
    bool is_command;    /* of the followed job */
    char token[JOB_TEXT_SIZE]; /* the followed job's id, if the process may be one of its ranks */
};

/* An errand, since reading an environment waits for its process's memory lock. */
struct inquiry {
    struct errand errand;
    struct question question;

    /* All that is kept of the environment. */
    bool looked;    /* it is not read of a process that shows no sign of a job */
    bool ask_again; /* it was empty, as it is in the middle of an exec */
    bool pmu_off;
    bool has_token;
    bool is_rank;
    struct identity identity;
    struct allocation allocation;
    struct grant grant;
};

/* NULL when out of memory. */
struct inquiry *inquiry_new(struct question question);
