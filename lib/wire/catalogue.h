/*
 * The catalogue: the integers that daemons send (counters), and what users ask for (tracks).
 *
 * The numbers of scopes and counters are on the wire and in stores. Add to them; never reuse one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum scope {
    SCOPE_NODE = 0,
    SCOPE_CPU = 1,
    SCOPE_DEVICE = 2,
    SCOPE_JOB = 3, /* the sum of the job's ranks; for a track without ranks, of its nodes */
    SCOPE_RANK = 4,
    SCOPE_THREAD = 5,
    SCOPE_COUNT
};

/* A level is a reading at the tick. Every other counter only rises. */
enum counter {
    COUNTER_NONE = 0,

    /* Node and cpu: ticks of USER_HZ. */
    COUNTER_CPU_USR = 1,
    COUNTER_CPU_SYS = 2,
    COUNTER_CPU_IDLE = 3,
    COUNTER_CPU_IOWAIT = 4,
    COUNTER_CPU_STEAL = 5,

    /* Node and device: bytes. */
    COUNTER_DISK_READ = 6,
    COUNTER_DISK_WRITE = 7,
    COUNTER_NET_RX = 8,
    COUNTER_NET_TX = 9,

    /* Node: levels, in bytes and in hundredths of a task. */
    COUNTER_MEM_USED = 10,
    COUNTER_MEM_AVAILABLE = 11,
    COUNTER_LOAD1 = 12,

    /* Rank and thread: microseconds. */
    COUNTER_TASK_CPU_USR = 13,
    COUNTER_TASK_CPU_SYS = 14,
    COUNTER_TASK_RUNQ_WAIT = 15,

    /* Rank, and the thread that leads a process: bytes. The first is a level. */
    COUNTER_TASK_RSS = 16,
    COUNTER_TASK_READ = 17,
    COUNTER_TASK_WRITE = 18,

    /* Thread: levels. The state is the kernel's letter for it. */
    COUNTER_TASK_STATE = 19,
    COUNTER_TASK_LAST_CPU = 20,

    /* Node: microseconds that tasks used in ticks in which they had no series of their own. */
    COUNTER_OTHER_TASKS_CPU = 21,

    /* Thread: events. */
    COUNTER_TASK_SWITCHES_VOLUNTARY = 22,
    COUNTER_TASK_SWITCHES_FORCED = 23,
    COUNTER_TASK_MIGRATIONS = 24,
    COUNTER_TASK_FAULTS_MINOR = 25,
    COUNTER_TASK_FAULTS_MAJOR = 26,

    /* Thread: microseconds. */
    COUNTER_TASK_IO_WAIT = 27,

    /* Node: processes that no scan saw, and their microseconds. */
    COUNTER_BRIEF_PROCESSES = 28,
    COUNTER_BRIEF_PROCESSES_CPU = 29,

    /* Rank: levels, only in the tick that finds it ended. The last is microseconds. */
    COUNTER_EXIT_SIGNAL = 30,
    COUNTER_EXIT_CODE = 31,
    COUNTER_EXIT_AGE = 32,

    /*
     * From 60: the node's other sources, and the daemon itself. Each _TIME is the microseconds of
     * its source's paced tracks.
     */

    /* Node: microseconds in which some tasks, or all that were not idle, had to wait. */
    COUNTER_PRESSURE_CPU = 60,
    COUNTER_PRESSURE_MEMORY = 61,
    COUNTER_PRESSURE_MEMORY_FULL = 62,
    COUNTER_PRESSURE_IO = 63,
    COUNTER_PRESSURE_IO_FULL = 64,

    /* Node: events, but for swap, which is bytes. What is used is a level. */
    COUNTER_PAGING_TIME = 65,
    COUNTER_PAGE_FAULTS = 66,
    COUNTER_PAGE_FAULTS_MAJOR = 67,
    COUNTER_PAGE_STALLS = 68,
    COUNTER_OOM_KILLS = 69,
    COUNTER_SWAP_IN = 70,
    COUNTER_SWAP_OUT = 71,
    COUNTER_SWAP_USED = 72,

    /* Node: segments. */
    COUNTER_TCP_TIME = 73,
    COUNTER_TCP_SEGMENTS = 74,
    COUNTER_TCP_RETRANSMITS = 75,

    /* Node and cpu: events, and a level in kilohertz. */
    COUNTER_INTERRUPTS_TIME = 76,
    COUNTER_INTERRUPTS = 77,
    COUNTER_CPU_FREQUENCY = 78,

    /* Device: pages, and two levels in bytes. */
    COUNTER_NUMA_TIME = 79,
    COUNTER_NUMA_REMOTE = 80,
    COUNTER_NUMA_USED = 81,
    COUNTER_NUMA_FREE = 82,

    /* Node and device: bytes. */
    COUNTER_FS_TIME = 83,
    COUNTER_FS_READ = 84,
    COUNTER_FS_WRITE = 85,
    COUNTER_FS_BOTH = 86,

    /* Node and device: microjoules. */
    COUNTER_ENERGY_TIME = 87,
    COUNTER_ENERGY = 88,

    /* Node and device, then job: levels, in hundredths of a percent, bytes and milliwatts. */
    COUNTER_GPU_USE = 89,
    COUNTER_GPU_MEMORY = 90,
    COUNTER_GPU_POWER = 91,
    COUNTER_JOB_GPU_USE = 92,
    COUNTER_JOB_GPU_MEMORY = 93,
    COUNTER_JOB_GPU_POWER = 94,

    /* Node: microseconds, and two levels in bytes and microseconds. */
    COUNTER_DAEMON_CPU = 95,
    COUNTER_DAEMON_RSS = 96,
    COUNTER_DAEMON_LATE = 97,

    /* Node: levels, in bytes. */
    COUNTER_DAEMON_SPOOL = 98,
    COUNTER_DAEMON_DROPPED = 99,

    /* Device: a level, in bytes a second each way. */
    COUNTER_NET_SPEED = 100,

    /* From 160: a job's cgroup. Microseconds, then levels in bytes, then events. */
    COUNTER_CGROUP_CPU = 160,
    COUNTER_CGROUP_THROTTLED = 161,
    COUNTER_CGROUP_MEMORY = 162,
    COUNTER_CGROUP_MEMORY_LIMIT = 163,
    COUNTER_CGROUP_OOM_KILLS = 164,

    /* Levels: its quota in thousandths of a CPU, and what a scheduler gave it on this node. */
    COUNTER_CGROUP_QUOTA = 165,
    COUNTER_JOB_CPUS = 166,
    COUNTER_JOB_CORES = 167,
    COUNTER_JOB_GPUS = 168,
    COUNTER_JOB_NODES = 169, /* of the whole job */

    /* From 170: what a rank's agent tells. Microseconds. */
    COUNTER_MPI_TIME = 170,

    /* Levels: microseconds in the call that the subject names, and that call's arguments. */
    COUNTER_MPI_WAIT = 171,
    COUNTER_MPI_PEER = 172,
    COUNTER_MPI_TAG = 173,
    COUNTER_MPI_COMM = 174,

    /* The microseconds covered, then getrusage()'s fields, in the order of enum live_usage. */
    COUNTER_RU_TIME = 175,
    COUNTER_RU_UTIME = 176,
    COUNTER_RU_STIME = 177,
    COUNTER_RU_MAXRSS = 178,
    COUNTER_RU_MINFLT = 179,
    COUNTER_RU_MAJFLT = 180,
    COUNTER_RU_INBLOCK = 181,
    COUNTER_RU_OUBLOCK = 182,
    COUNTER_RU_NVCSW = 183,
    COUNTER_RU_NIVCSW = 184,

    /* From 200: hardware counters. */

    /* Node, cpu and rank: scaled counts, each with the microseconds that it covers. */
    COUNTER_CYCLES = 200,
    COUNTER_CYCLES_TIME = 201,
    COUNTER_INSTRUCTIONS = 202,
    COUNTER_INSTRUCTIONS_TIME = 203,
    COUNTER_FLOPS = 204,
    COUNTER_FLOPS_TIME = 205,

    /* The same for the event that the subject names, and its nanoseconds on the PMU and in all. */
    COUNTER_EVENT = 206,
    COUNTER_EVENT_TIME = 207,
    COUNTER_EVENT_RUNNING = 208,
    COUNTER_EVENT_ENABLED = 209,
};

/* For the last three, an interval in which the divisor did not rise merges into the next. */
enum track_kind {
    TRACK_LEVEL, /* the value at the end of the interval */
    TRACK_RATE,  /* the rise of its counters per second of monotonic time */
    TRACK_SHARE, /* the rise of its first counter over the rise of all of them */
    TRACK_RATIO, /* the rise of its first counter over the rise of its second */
    /* A rate that is not read in every tick: its second counter is the microseconds covered. */
    TRACK_PACED,
};

#define TRACK_COUNTERS_MAX 5

struct track {
    const char *name;
    const char *unit;
    enum track_kind kind;
    unsigned scopes;                           /* 1 << scope for each; the lowest is the default */
    enum counter counters[TRACK_COUNTERS_MAX]; /* COUNTER_NONE after the last */
    double scale;                              /* from the counters' unit to the track's */
    int64_t resolution; /* how often the kernel moves the counters, in ns; 0 for at once */
    bool attached;      /* `rankmon attach` adds it by default */
    const char *source;
    const char *description;
    bool by_event; /* it has a series for each event, which its columns' subjects name */
};

extern const struct track tracks[];
extern const size_t track_count;

/* NULL if there is none of that name. */
const struct track *track_find(const char *name);
bool track_has_scope(const struct track *track, enum scope scope);
enum scope track_default_scope(const struct track *track);
/* Whether a job's own command is counted with all its launches, so that it alone is the job. */
bool track_command_holds_launches(const struct track *track);
size_t track_counter_count(const struct track *track);
const char *track_kind_name(enum track_kind kind);

const char *scope_name(enum scope scope);
/* The scope of that name, or -EINVAL. */
int scope_find(const char *name);
