/*
 * The node's jobs and their processes, as of the latest scan, for sources that measure by job or
 * by rank. It is empty while the source tasks is off. Nothing in it lasts past the next scan.
 */
#pragma once

#include "base/array.h"
#include "daemon/jobs/grant.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct census_process {
    pid_t pid;
    uint64_t start;  /* ticks since boot; with the pid, its identity */
    uint64_t job;    /* the ref of a job that has been stated */
    uint64_t launch; /* the ref of its launch; 0 if it is part of no rank */
    uint32_t rank;
    bool implicit; /* that launch is the job's own command, as in struct launch_sighting */
    bool pmu_off;  /* its job asked for the counters of its CPUs, with RANKMON_PMU=off */
};

struct census_job {
    uint64_t ref;
    char cgroup[CGROUP_PATH_SIZE]; /* its scheduler's, as in /proc/PID/cgroup; empty if none */
    struct grant grant;
};

/* What a process's agent says of it. Only `pid` and `uid` come from the kernel. */
struct census_claim {
    pid_t pid;
    uid_t uid;
    uint32_t rank, size;
    char id[JOB_TEXT_SIZE]; /* of its launch */
};

struct census {
    ARRAY(struct census_claim) claims; /* the source agent fills and frees it, for the next scan */
    ARRAY(struct census_job) jobs;     /* with those that ended in this tick */
    ARRAY(struct census_process) processes;
};
