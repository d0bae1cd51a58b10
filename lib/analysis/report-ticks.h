/* Enters one tick of one node into its ranks' series, and finds what each rank waited for. */
#pragma once

#include "analysis/report-input.h"
#include "base/ranges.h"

/* A thread, as it stays from tick to tick. */
struct tick_thread {
    bool own;                    /* it is in the job */
    struct input_launch *launch; /* these two are NULL unless it does a rank's work */
    struct input_rank *rank;
    const ranges *allowed; /* its CPUs; empty if unknown */
    const char *affinity;  /* the same as text */

    uint64_t key;       /* these two are as in struct rival, */
    struct culprit who; /* but a thread of the job has only a name */
};

/* What it did in the tick, in seconds. */
struct tick_use {
    float ran;
    float waited;
    float io_wait;
    float faults;
    int32_t cpu; /* its last, or -1 */
    char state;  /* 0 if it has no sample */
};

/* A CPU's seconds in the tick. The caller gives the first two. */
struct tick_cpu {
    float idle; /* NAN if unknown */
    float stolen;

    float own_ran;
    float own_waited;
    float others_ran;
};

struct node_tick {
    int64_t from, to;
    double throttled; /* seconds, by the job's cgroup */
    double lull;      /* seconds in which the job had no rank on any node */
    struct input_node *node;

    size_t count;
    const struct tick_thread *threads; /* those of one rank side by side */
    const struct tick_use *uses;
    size_t cpu_count;
    struct tick_cpu *cpus; /* by number */
};

/* Gives 0 or -ENOMEM. */
int node_tick_enter(const struct node_tick *tick);
