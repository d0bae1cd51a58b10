/*
 * What a report is made from: one job, in memory, with nothing of the store in it.
 *
 * A launch's time is cut into equal steps, and a series has one float for each. It is NULL if it
 * was never measured. Times are nanoseconds of cluster time; amounts of time are seconds.
 */
#pragma once

#include "base/array.h"
#include "base/json.h"
#include "base/map.h"
#include "base/thresholds.h"

/* Of a rank of several threads, the times are those of the thread that was busiest in each tick. */
enum rank_series {
    /* Seconds in the step. */
    RANK_SAMPLED, /* that its samples cover */
    RANK_RUNNING,
    RANK_WAITING,      /* on a run queue; the next three are the parts of it whose cause is known */
    RANK_FOR_OTHERS,   /* tasks outside the job */
    RANK_FOR_OWN,      /* the job's own threads */
    RANK_FOR_QUOTA,    /* a cgroup's */
    RANK_FOR_KERNEL,   /* the part of RANK_FOR_OTHERS that was for kernel threads, or unseen */
    RANK_STOLEN,       /* by a hypervisor, from its CPU */
    RANK_IO_WAIT,      /* by delay accounting */
    RANK_SEEN_BLOCKED, /* of ticks that found it in the state D, */
    RANK_SEEN_ASLEEP,  /* and in any other but R */
    RANK_CPU,          /* of all its threads and processes */
    RANK_SYS,          /* the part of that in the kernel */
    RANK_MPI,
    RANK_CAUSED, /* from a trace: that other ranks waited for this one, summed over them */

    /* Sums over the step. */
    RANK_FAULTS, /* major ones */
    RANK_IO,     /* bytes, as the system calls count them */

    /* The highest level in the step; 0 where there is none. */
    RANK_FIRST_LEVEL,
    RANK_RSS = RANK_FIRST_LEVEL,
    RANK_SERIES_COUNT
};

enum host_series {
    /* Sums over the step: seconds, then bytes, then events. */
    HOST_MEMORY_STALL,
    HOST_WIRE_IN, /* that its ports needed for their bytes, at their speeds */
    HOST_WIRE_OUT,
    HOST_DISK,
    HOST_FS,
    HOST_NET,
    HOST_SWAP_IN,
    HOST_SEGMENTS,
    HOST_RETRANSMITS,

    /* The highest level in the step, in bytes; 0 where there is none. */
    HOST_FIRST_LEVEL,
    HOST_AVAILABLE = HOST_FIRST_LEVEL,
    HOST_USED,
    HOST_JOB_MEMORY, /* of the job's cgroup, with its page cache */
    HOST_SERIES_COUNT
};

enum culprit_kind {
    CULPRIT_NONE,
    CULPRIT_PROCESS,
    CULPRIT_KTHREAD,
    CULPRIT_HYPERVISOR,
    CULPRIT_UNSEEN, /* tasks that the daemon cannot see, or interrupts */
};

/* Texts that the viewer may not see are empty. */
struct culprit {
    enum culprit_kind kind;
    int32_t pid; /* 0 for none */
    char name[TASK_NAME_SIZE];
    char user[TASK_NAME_SIZE];
    char job[JOB_TEXT_SIZE];
};

/* Tasks of one name and owner that took a rank's CPU. */
struct rival {
    uint64_t key; /* the same on all nodes */
    struct culprit who;
    double lead; /* of who.pid over the other processes of that name, in seconds */
    double seconds;
    float *series;
};

/* The MPI call that a rank was in at its latest sample, if that had lasted an interval. */
struct long_call {
    char name[DEVICE_NAME_SIZE]; /* empty for none */
    int64_t at;                  /* the sample's time */
    double seconds;              /* so far */
    int64_t peer, tag, comm;     /* each is negative if unknown */
};

/* What a trace knows of a rank. All zeros is nothing. */
struct rank_trace {
    int64_t start, end; /* these three are exact, where samples miss a part of an interval */
    double mpi;
    double cpu;                    /* 0 if unknown */
    char call[DEVICE_NAME_SIZE];   /* in which the others waited longest for it */
    char ending[ENDING_TEXT_SIZE]; /* as in "was killed by SIGSEGV"; empty if it was orderly */
    int signal;                    /* that ended it, or 0 */
    bool ending_known;
};

/* How a rank ended, by the kernel's exit record. */
struct rank_exit {
    int64_t at; /* 0 if there is none */
    int signal, code;
};

struct input_rank {
    int32_t rank;
    int32_t pid;
    char name[TASK_NAME_SIZE];
    size_t host;        /* among its launch's */
    int64_t start, end; /* while it runs, the end is its latest sample */
    bool ended;
    int64_t sampled_to; /* its latest sample; 0 for none */

    float *series[RANK_SERIES_COUNT];
    ARRAY(struct rival) rivals;
    char affinity[CPU_LIST_SIZE]; /* of its busiest thread */
    unsigned cpus;                /* in that list; 0 if unknown */
    double threads;               /* that wanted a CPU at once, at the most */
    struct long_call call;
    struct rank_trace trace;
    struct rank_exit exit;
};

/* What a job's launcher or script did on a node while the job had no ranks. */
struct lull {
    double blocked; /* seconds */
    int64_t from, to;
    char name[TASK_NAME_SIZE]; /* of the thread that was blocked most, */
    double lead;               /* by a majority vote */
};

/* One of the job's nodes. A number that is not known is NAN. */
struct input_node {
    char *name;
    unsigned cpus;       /* that it has */
    double cpus_given;   /* by a scheduler */
    double cores_given;  /* the same, with the hardware threads of a core as one */
    double nodes_given;  /* to the whole job, as this node was told */
    double cpus_allowed; /* in the affinities of the job's threads */
    double cpu_quota;    /* of its cgroup, in CPUs */
    double throttled;    /* seconds, summed over its CPUs */
    double cpu_used;     /* seconds */
    double sampled;      /* seconds of the job's time that have samples */
    double memory_limit;
    double memory_peak; /* the most that the job's ranks had resident at once */
    double link_speed;  /* bytes a second, of the port that had the fullest tick, */
    double link_use;    /* and how full that was, from 0 to 1 */
    double gpus_given;
    double gpu_used; /* seconds of one GPU */
    double gpu_memory_peak;
    double cpu_energy; /* joules, of the whole node */
    double gpu_energy;
    int64_t oom_at;      /* the latest tick with an OOM kill in the job's cgroup; 0 for none */
    int64_t node_oom_at; /* and the latest with one anywhere on the node */
    struct lull lull;
};

/* A node during a launch. */
struct input_host {
    size_t node; /* among the job's */
    float *series[HOST_SERIES_COUNT];
};

struct input_launch {
    int number;
    char name[JOB_TEXT_SIZE];
    uint32_t size; /* its ranks, seen or not; 0 if unknown */
    int64_t start, end;
    bool ended;

    int64_t zero; /* the start of the first step */
    int64_t step;
    size_t steps;
    ARRAY(struct input_rank) ranks; /* in order */
    ARRAY(struct input_host) hosts;
    struct map host_of_node; /* its place among them, from 1 */

    bool traced;      /* its ranks have `trace`, and RANK_CAUSED if they caused any */
    bool checked;     /* it ran under --check, which distorts its timings */
    bool by_exits;    /* its ranks' endings in `trace` come from exit records */
    json_t *imported; /* an array of findings that came with the trace; or NULL */
};

struct report_input {
    struct thresholds thresholds;
    int64_t start, end; /* while the job runs, the end is its latest sample */
    bool ended;
    bool estimated;     /* its sums are scaled up from a part of its samples */
    int64_t interval;   /* the longest of its nodes' */
    double nodes_given; /* NAN if unknown */
    ARRAY(struct input_node) nodes;
    ARRAY(struct input_launch) launches; /* in order */
};

void report_input_free(struct report_input *input);

/* Each gives NULL when out of memory. Adding moves the others of its kind. */
struct input_node *input_add_node(struct report_input *input, const char *name);
/* Adds it to its launch's hosts if it is the first there. Add ranks in order. */
struct input_rank *input_add_rank(struct input_launch *launch, int32_t rank, size_t node);

/* Cuts the launch, which has its times, into at most `most` steps of whole intervals. */
void launch_cut(struct input_launch *launch, int64_t interval, size_t most);

/* Takes its ranks' endings from their exit records, unless a run has told them. */
void launch_take_exits(struct input_launch *launch);

/* Sets the ending of a rank that a signal ended. */
void trace_set_signal(struct rank_trace *trace, int number);

/* Each gives NULL if it has none. */
struct input_host *launch_find_host(const struct input_launch *launch, size_t node);
struct input_rank *launch_find_rank(const struct input_launch *launch, int32_t rank);

/* Spreads `amount` evenly over the time from `from` to `to`. Gives 0 or -ENOMEM. */
int series_spread(float **series, const struct input_launch *launch, int64_t from, int64_t to,
                  double amount);
/* Raises the step that holds the tick at `at` to `level`. Gives 0 or -ENOMEM. */
int series_raise(float **series, const struct input_launch *launch, int64_t at, double level);

/* A missing series counts as zeros. */
static inline double series_at(const float *series, size_t step)
{
    return series ? series[step] : 0;
}

double series_sum(const float *series, size_t steps);
double series_most(const float *series, size_t steps);

static inline double seconds_between(int64_t from, int64_t to)
{
    return (double)(to - from) / SEC;
}

static inline const struct input_node *node_of_rank(const struct report_input *input,
                                                    const struct input_launch *launch,
                                                    const struct input_rank *rank)
{
    return &input->nodes.items[launch->hosts.items[rank->host].node];
}
