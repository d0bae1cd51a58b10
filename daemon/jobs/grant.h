/* What a job was given on this node, and the cgroups that hold it to limits. */
#pragma once

#include "base/limits.h"
#include "daemon/jobs/environment.h"

/* All zeros is nothing known. Paths are as in /proc/PID/cgroup. */
struct grant {
    uint32_t cpus;
    uint32_t gpus;
    uint32_t nodes; /* of the whole job */

    char job_cgroup[CGROUP_PATH_SIZE];    /* a scheduler's */
    char quota_cgroup[CGROUP_PATH_SIZE];  /* the nearest with a CPU quota, */
    char memory_cgroup[CGROUP_PATH_SIZE]; /* and with a memory limit */
};

/* `cgroups` is the text of a process's /proc/PID/cgroup. Files are read below `root`. */
void grant_from_cgroups(struct grant *grant, int root, const char *cgroups);

void grant_from_environment(struct grant *grant, struct environment environment);

/* Adds what another process of the job showed. A step may have been given less than its job. */
void grant_merge(struct grant *grant, const struct grant *more);
