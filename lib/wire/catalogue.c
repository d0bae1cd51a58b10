/* Declares every track, once. The API, the manual and trace metrics all come from here. */
#include "wire/catalogue.h"

#include "base/text.h"

#define CPU_SCOPES (1U << SCOPE_NODE | 1U << SCOPE_CPU)
#define DEVICE_SCOPES (1U << SCOPE_NODE | 1U << SCOPE_DEVICE)
#define NODE_SCOPE (1U << SCOPE_NODE)
#define RANK_SCOPES (1U << SCOPE_JOB | 1U << SCOPE_RANK)
#define PERF_SCOPES (CPU_SCOPES | RANK_SCOPES)
#define THREAD_SCOPES (RANK_SCOPES | 1U << SCOPE_THREAD)

#define KERNEL_TICK (10 * MSEC)
#define USEC_PER_SEC_AS_PERCENT 1e-4

/* Rows leave out the fields at the end that they do not use. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
#define THREAD_EVENTS(name, counter, description)                                                  \
    {name, "1/s", TRACK_RATE, 1U << SCOPE_THREAD, {counter}, 1, 0, false, "tasks", description}

#define PRESSURE(name, counter, description)                                                       \
    {name, "%", TRACK_RATE, NODE_SCOPE, {COUNTER_PRESSURE_##counter}, USEC_PER_SEC_AS_PERCENT, 0,  \
     false, "pressure", description}

#define PAGING(name, unit, counter, description)                                                   \
    {name, unit, TRACK_PACED, NODE_SCOPE, {COUNTER_##counter, COUNTER_PAGING_TIME}, 1,             \
     SURVEY_PERIOD, false, "paging", description}

#define RUSAGE(name, unit, counter, scale, description)                                            \
    {name, unit, TRACK_PACED, RANK_SCOPES, {COUNTER_RU_##counter, COUNTER_RU_TIME}, scale,         \
     LIVE_USAGE_PERIOD, true, "agent", description}

#define LONG_CALL(name, counter, description)                                                      \
    {name, "id", TRACK_LEVEL, 1U << SCOPE_RANK, {COUNTER_MPI_##counter}, 1, 0, false, "agent",     \
     description}

#define CPU_SHARE(name, attached, own, a, b, c, d, description)                                    \
    {name, "%", TRACK_SHARE, CPU_SCOPES,                                                           \
     {COUNTER_CPU_##own, COUNTER_CPU_##a, COUNTER_CPU_##b, COUNTER_CPU_##c, COUNTER_CPU_##d},      \
     100, KERNEL_TICK, attached, "cpu", description}

const struct track tracks[] = {
    CPU_SHARE("cpu_usr", true, USR, SYS, IDLE, IOWAIT, STEAL,
              "Share of the online CPUs in user code, nice and guest time included"),
    CPU_SHARE("cpu_sys", true, SYS, USR, IDLE, IOWAIT, STEAL,
              "Share of the online CPUs in the kernel, interrupts included"),
    CPU_SHARE("cpu_idle", false, IDLE, USR, SYS, IOWAIT, STEAL,
              "Share of the online CPUs that were idle with no I/O outstanding"),
    CPU_SHARE("cpu_iowait", false, IOWAIT, USR, SYS, IDLE, STEAL,
              "Share of the online CPUs that were idle with I/O outstanding"),
    CPU_SHARE("cpu_steal", false, STEAL, USR, SYS, IDLE, IOWAIT,
              "Share of the online CPUs that a hypervisor gave to others"),

    {"disk_io", "B/s", TRACK_RATE, DEVICE_SCOPES, {COUNTER_DISK_READ, COUNTER_DISK_WRITE}, 1, 0,
     true, "disk", "Read from and written to physical block devices, each byte once"},
    {"disk_read", "B/s", TRACK_RATE, DEVICE_SCOPES, {COUNTER_DISK_READ}, 1, 0,
     false, "disk", "Read from physical block devices"},
    {"disk_write", "B/s", TRACK_RATE, DEVICE_SCOPES, {COUNTER_DISK_WRITE}, 1, 0,
     false, "disk", "Written to physical block devices"},

    {"net_io", "B/s", TRACK_RATE, DEVICE_SCOPES, {COUNTER_NET_RX, COUNTER_NET_TX}, 1, 0,
     true, "net", "Received and sent on the node's own ports, each byte once, without loopback"},
    {"net_rx", "B/s", TRACK_RATE, DEVICE_SCOPES, {COUNTER_NET_RX}, 1, 0,
     false, "net", "Received on the node's own ports"},
    {"net_tx", "B/s", TRACK_RATE, DEVICE_SCOPES, {COUNTER_NET_TX}, 1, 0,
     false, "net", "Sent on the node's own ports"},
    {"net_speed", "B/s", TRACK_LEVEL, 1U << SCOPE_DEVICE, {COUNTER_NET_SPEED}, 1, SURVEY_RESCAN,
     false, "link", "The most that a port can carry each way, or its token bucket allows"},

    {"mem_used", "B", TRACK_LEVEL, NODE_SCOPE, {COUNTER_MEM_USED}, 1, 0,
     true, "memory", "Total memory less what is available"},
    {"mem_available", "B", TRACK_LEVEL, NODE_SCOPE, {COUNTER_MEM_AVAILABLE}, 1, 0,
     false, "memory", "Memory that programs could take without swapping"},

    {"load1", "tasks", TRACK_LEVEL, NODE_SCOPE, {COUNTER_LOAD1}, 0.01, 5 * SEC,
     false, "load", "Runnable and uninterruptible tasks, averaged over a minute"},

    {"task_cpu_usr", "%", TRACK_RATE, THREAD_SCOPES, {COUNTER_TASK_CPU_USR},
     USEC_PER_SEC_AS_PERCENT, KERNEL_TICK,
     true, "tasks", "Time in user code, as a share of one CPU"},
    {"task_cpu_sys", "%", TRACK_RATE, THREAD_SCOPES, {COUNTER_TASK_CPU_SYS},
     USEC_PER_SEC_AS_PERCENT, KERNEL_TICK,
     true, "tasks", "Time in the kernel, as a share of one CPU"},
    {"task_runq_wait", "%", TRACK_RATE, THREAD_SCOPES, {COUNTER_TASK_RUNQ_WAIT},
     USEC_PER_SEC_AS_PERCENT, 0,
     true, "tasks", "Time spent runnable but waiting for a CPU, as a share of one CPU"},
    {"task_rss", "B", TRACK_LEVEL, THREAD_SCOPES, {COUNTER_TASK_RSS}, 1, 0,
     true, "tasks", "Resident memory"},
    {"task_read", "B/s", TRACK_RATE, THREAD_SCOPES, {COUNTER_TASK_READ}, 1, 0,
     true, "tasks", "Read through system calls, from any file, pipe or cache"},
    {"task_write", "B/s", TRACK_RATE, THREAD_SCOPES, {COUNTER_TASK_WRITE}, 1, 0,
     true, "tasks", "Written through system calls, to any file, pipe or cache"},
    THREAD_EVENTS("task_switches_voluntary", COUNTER_TASK_SWITCHES_VOLUNTARY,
                  "Context switches in which the thread gave up its CPU to wait"),
    THREAD_EVENTS("task_switches_forced", COUNTER_TASK_SWITCHES_FORCED,
                  "Context switches in which the thread lost its CPU to another"),
    THREAD_EVENTS("task_migrations", COUNTER_TASK_MIGRATIONS, "Moves from one CPU to another"),
    THREAD_EVENTS("task_faults_minor", COUNTER_TASK_FAULTS_MINOR,
                  "Page faults that needed no I/O"),
    THREAD_EVENTS("task_faults_major", COUNTER_TASK_FAULTS_MAJOR,
                  "Page faults that waited for I/O"),
    {"task_io_wait", "%", TRACK_RATE, 1U << SCOPE_THREAD, {COUNTER_TASK_IO_WAIT},
     USEC_PER_SEC_AS_PERCENT, KERNEL_TICK,
     false, "tasks", "Time spent waiting for block devices, by the kernel's delay accounting"},
    {"brief_processes", "1/s", TRACK_RATE, NODE_SCOPE, {COUNTER_BRIEF_PROCESSES}, 1, 0,
     false, "tasks", "Processes that began and ended between two ticks"},
    {"brief_processes_cpu", "%", TRACK_RATE, NODE_SCOPE, {COUNTER_BRIEF_PROCESSES_CPU},
     USEC_PER_SEC_AS_PERCENT, KERNEL_TICK,
     false, "tasks", "CPU time of processes that began and ended between two ticks"},
    {"exit_signal", "id", TRACK_LEVEL, 1U << SCOPE_RANK, {COUNTER_EXIT_SIGNAL}, 1, 0,
     false, "tasks", "In the tick that finds a rank ended, the signal that ended it, or 0"},
    {"exit_code", "id", TRACK_LEVEL, 1U << SCOPE_RANK, {COUNTER_EXIT_CODE}, 1, 0,
     false, "tasks", "In the tick that finds a rank ended, its exit status; 0 after a signal"},
    {"exit_age", "s", TRACK_LEVEL, 1U << SCOPE_RANK, {COUNTER_EXIT_AGE}, 1e-6, 0,
     false, "tasks", "In the tick that finds a rank ended, how long ago that was, to within 10 ms"},

    /* What a rank's agent tells. */
    {"mpi_time", "%", TRACK_RATE, RANK_SCOPES, {COUNTER_MPI_TIME}, USEC_PER_SEC_AS_PERCENT, 0,
     true, "agent", "Time inside MPI calls, between MPI_Init and MPI_Finalize, over all threads"},
    {"mpi_wait", "s", TRACK_LEVEL, 1U << SCOPE_RANK, {COUNTER_MPI_WAIT}, 1e-6, 0,
     false, "agent", "Time in MPI since any thread last began a call, once that is an interval",
     .by_event = true},
    LONG_CALL("mpi_wait_peer", PEER, "The peer or root of the call in mpi_wait, as a rank of the world"),
    LONG_CALL("mpi_wait_tag", TAG, "The tag of the call in mpi_wait"),
    LONG_CALL("mpi_wait_comm", COMM,
              "The rank's number for the communicator of the call in mpi_wait; 1 is any of all ranks"),
    RUSAGE("ru_utime", "%", UTIME, USEC_PER_SEC_AS_PERCENT,
           "Time in user code by getrusage, as a share of one CPU"),
    RUSAGE("ru_stime", "%", STIME, USEC_PER_SEC_AS_PERCENT,
           "Time in the kernel by getrusage, as a share of one CPU"),
    {"ru_maxrss", "B", TRACK_LEVEL, RANK_SCOPES, {COUNTER_RU_MAXRSS}, 1024, LIVE_USAGE_PERIOD,
     true, "agent", "The most resident memory so far"},
    RUSAGE("ru_minflt", "1/s", MINFLT, 1, "Page faults that needed no I/O"),
    RUSAGE("ru_majflt", "1/s", MAJFLT, 1, "Page faults that waited for I/O"),
    RUSAGE("ru_inblock", "B/s", INBLOCK, 512, "Read from storage, and not from the page cache"),
    RUSAGE("ru_oublock", "B/s", OUBLOCK, 512, "Written for storage, when the pages become dirty"),
    RUSAGE("ru_nvcsw", "1/s", NVCSW, 1, "Context switches in which a thread gave up its CPU"),
    RUSAGE("ru_nivcsw", "1/s", NIVCSW, 1, "Context switches in which a thread lost its CPU"),

    /* The node's other sources, and the daemon itself. */
    {"fs_io", "B/s", TRACK_PACED, DEVICE_SCOPES, {COUNTER_FS_BOTH, COUNTER_FS_TIME}, 1, 0,
     true, "fs", "Read from and written to NFS and Lustre servers, which disk_io does not see"},
    {"fs_read", "B/s", TRACK_PACED, DEVICE_SCOPES, {COUNTER_FS_READ, COUNTER_FS_TIME}, 1, 0,
     false, "fs", "Read from NFS and Lustre servers"},
    {"fs_write", "B/s", TRACK_PACED, DEVICE_SCOPES, {COUNTER_FS_WRITE, COUNTER_FS_TIME}, 1, 0,
     false, "fs", "Written to NFS and Lustre servers"},

    PRESSURE("pressure_cpu", CPU, "Time in which some task waited for a CPU"),
    PRESSURE("pressure_memory", MEMORY, "Time in which some task waited for memory"),
    PRESSURE("pressure_memory_full", MEMORY_FULL,
             "Time in which all tasks that were not idle waited for memory"),
    PRESSURE("pressure_io", IO, "Time in which some task waited for I/O"),
    PRESSURE("pressure_io_full", IO_FULL,
             "Time in which all tasks that were not idle waited for I/O"),

    PAGING("page_faults", "1/s", PAGE_FAULTS, "Page faults of both kinds"),
    PAGING("page_faults_major", "1/s", PAGE_FAULTS_MAJOR, "Page faults that waited for I/O"),
    PAGING("page_stalls", "1/s", PAGE_STALLS, "Allocations that had to reclaim memory first"),
    PAGING("oom_kills", "1/s", OOM_KILLS, "Processes killed for lack of memory"),
    PAGING("swap_in", "B/s", SWAP_IN, "Read back from swap"),
    PAGING("swap_out", "B/s", SWAP_OUT, "Written to swap"),
    {"swap_used", "B", TRACK_LEVEL, NODE_SCOPE, {COUNTER_SWAP_USED}, 1, SURVEY_PERIOD,
     false, "paging", "Swap space in use"},

    {"tcp_segments", "1/s", TRACK_PACED, NODE_SCOPE, {COUNTER_TCP_SEGMENTS, COUNTER_TCP_TIME}, 1,
     SURVEY_PERIOD, false, "tcp", "TCP segments sent for the first time, loopback included"},
    {"tcp_retransmits", "1/s", TRACK_PACED, NODE_SCOPE, {COUNTER_TCP_RETRANSMITS, COUNTER_TCP_TIME},
     1, SURVEY_PERIOD, false, "tcp", "TCP segments sent again"},

    {"interrupts", "1/s", TRACK_PACED, CPU_SCOPES, {COUNTER_INTERRUPTS, COUNTER_INTERRUPTS_TIME}, 1,
     SURVEY_PERIOD, false, "interrupts", "Interrupts from devices, timers and other CPUs"},
    {"cpu_freq", "Hz", TRACK_LEVEL, CPU_SCOPES, {COUNTER_CPU_FREQUENCY}, 1000, SURVEY_PERIOD,
     false, "frequency", "Clock rate; for the node, the mean of its CPUs"},
    {"cpu_power", "W", TRACK_PACED, DEVICE_SCOPES, {COUNTER_ENERGY, COUNTER_ENERGY_TIME}, 1e-6,
     SURVEY_PERIOD, false, "energy", "Drawn by a RAPL zone; for the node, by packages and memory"},

    {"numa_used", "B", TRACK_LEVEL, 1U << SCOPE_DEVICE, {COUNTER_NUMA_USED}, 1, SURVEY_PERIOD,
     false, "numa", "Memory of a NUMA node that is not free, the page cache included"},
    {"numa_free", "B", TRACK_LEVEL, 1U << SCOPE_DEVICE, {COUNTER_NUMA_FREE}, 1, SURVEY_PERIOD,
     false, "numa", "Free memory of a NUMA node"},
    {"numa_remote", "1/s", TRACK_PACED, 1U << SCOPE_DEVICE,
     {COUNTER_NUMA_REMOTE, COUNTER_NUMA_TIME}, 1, SURVEY_PERIOD,
     false, "numa", "Allocations on a NUMA node for a task that ran on another"},

    {"gpu_use", "%", TRACK_LEVEL, DEVICE_SCOPES, {COUNTER_GPU_USE}, 0.01, SURVEY_PERIOD,
     false, "gpu", "Time in which a kernel ran; for the node, the mean of its GPUs"},
    {"gpu_mem", "B", TRACK_LEVEL, DEVICE_SCOPES, {COUNTER_GPU_MEMORY}, 1, SURVEY_PERIOD,
     false, "gpu", "GPU memory in use, with what the driver reserves"},
    {"gpu_power", "W", TRACK_LEVEL, DEVICE_SCOPES, {COUNTER_GPU_POWER}, 1e-3, SURVEY_PERIOD,
     false, "gpu", "Drawn by the GPUs' boards"},
    {"job_gpu_use", "%", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_JOB_GPU_USE}, 0.01, SURVEY_PERIOD,
     false, "gpu", "The job's part of the use of its GPUs, as a share of one GPU"},
    {"job_gpu_mem", "B", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_JOB_GPU_MEMORY}, 1, SURVEY_PERIOD,
     false, "gpu", "GPU memory of the job's processes"},
    {"job_gpu_power", "W", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_JOB_GPU_POWER}, 1e-3,
     SURVEY_PERIOD, false, "gpu", "The job's part of what its GPUs draw"},

    {"daemon_cpu", "%", TRACK_RATE, NODE_SCOPE, {COUNTER_DAEMON_CPU}, USEC_PER_SEC_AS_PERCENT, 0,
     false, "daemon", "CPU time of the daemon's own threads, as a share of one CPU"},
    {"daemon_rss", "B", TRACK_LEVEL, NODE_SCOPE, {COUNTER_DAEMON_RSS}, 1, 0,
     false, "daemon", "The daemon's resident memory"},
    {"daemon_late", "s", TRACK_LEVEL, NODE_SCOPE, {COUNTER_DAEMON_LATE}, 1e-6, 0,
     false, "daemon", "How long after its time the tick began"},
    {"daemon_spool", "B", TRACK_LEVEL, NODE_SCOPE, {COUNTER_DAEMON_SPOOL}, 1, 0,
     false, "daemon", "Samples that wait in the spool for the collector"},
    {"daemon_dropped", "B", TRACK_LEVEL, NODE_SCOPE, {COUNTER_DAEMON_DROPPED}, 1, 0,
     false, "daemon", "Samples that a full spool has dropped since the daemon started"},

    /* A job's cgroup. */
    {"cgroup_cpu", "%", TRACK_RATE, 1U << SCOPE_JOB, {COUNTER_CGROUP_CPU},
     USEC_PER_SEC_AS_PERCENT, 0,
     false, "cgroup", "CPU time of all that ran in the job's cgroups, as a share of one CPU"},
    {"cgroup_throttled", "%", TRACK_RATE, 1U << SCOPE_JOB, {COUNTER_CGROUP_THROTTLED},
     USEC_PER_SEC_AS_PERCENT, 0,
     false, "cgroup", "Time for which the job's CPU quota held it back, as a share of one CPU"},
    {"cgroup_memory", "B", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_CGROUP_MEMORY}, 1, 0,
     false, "cgroup", "Memory charged to the job's cgroups, page cache included"},
    {"cgroup_memory_limit", "B", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_CGROUP_MEMORY_LIMIT}, 1, 0,
     false, "cgroup", "The memory limit of the job's cgroups, where they have one"},
    {"cgroup_oom_kills", "1/s", TRACK_RATE, 1U << SCOPE_JOB, {COUNTER_CGROUP_OOM_KILLS}, 1, 0,
     false, "cgroup", "Processes of the job that the kernel killed for lack of memory"},
    {"cgroup_cpu_quota", "%", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_CGROUP_QUOTA}, 0.1,
     SURVEY_RESCAN, false, "cgroup", "The job's CPU quota, if it has one, as a share of one CPU"},
    {"job_cpus", "CPUs", TRACK_LEVEL, 1U << SCOPE_JOB, {COUNTER_JOB_CPUS}, 1, SURVEY_RESCAN,
     false, "cgroup", "The CPUs that a scheduler gave the job"},

    /* Hardware counters. */
    {"cycles", "1/s", TRACK_PACED, PERF_SCOPES, {COUNTER_CYCLES, COUNTER_CYCLES_TIME}, 1, 0,
     false, "perf", "CPU cycles, while not halted"},
    {"instructions", "1/s", TRACK_PACED, PERF_SCOPES,
     {COUNTER_INSTRUCTIONS, COUNTER_INSTRUCTIONS_TIME}, 1, 0,
     false, "perf", "Instructions retired"},
    {"ipc", "ratio", TRACK_RATIO, PERF_SCOPES, {COUNTER_INSTRUCTIONS, COUNTER_CYCLES}, 1, 0,
     false, "perf", "Instructions retired per cycle"},
    {"flops", "1/s", TRACK_PACED, PERF_SCOPES, {COUNTER_FLOPS, COUNTER_FLOPS_TIME}, 1, 0,
     false, "perf", "Floating-point operations, a fused multiply-add as two"},
    {"perf_event", "1/s", TRACK_PACED, PERF_SCOPES, {COUNTER_EVENT, COUNTER_EVENT_TIME}, 1, 0,
     false, "perf", "Each other event that is counted", .by_event = true},
    {"perf_coverage", "%", TRACK_RATIO, PERF_SCOPES, {COUNTER_EVENT_RUNNING, COUNTER_EVENT_ENABLED},
     100, 0,
     false, "perf", "Share of the time in which an event was really counted; the rest is scaled",
     .by_event = true},
};
/* clang-format on */

const size_t track_count = COUNT_OF(tracks);

static const char *const scope_names[SCOPE_COUNT] = {"node", "cpu",  "device",
                                                     "job",  "rank", "thread"};

const struct track *track_find(const char *name)
{
    for (size_t i = 0; i < track_count; i++) {
        if (text_equal(tracks[i].name, name))
            return &tracks[i];
    }
    return NULL;
}

bool track_has_scope(const struct track *track, enum scope scope)
{
    return track->scopes & 1U << scope;
}

enum scope track_default_scope(const struct track *track)
{
    return (enum scope)__builtin_ctz(track->scopes);
}

bool track_command_holds_launches(const struct track *track)
{
    return text_equal(track->source, "tasks");
}

size_t track_counter_count(const struct track *track)
{
    size_t count = 0;

    while (count < TRACK_COUNTERS_MAX && track->counters[count] != COUNTER_NONE)
        count++;
    return count;
}

const char *track_kind_name(enum track_kind kind)
{
    static const char *const names[] = {[TRACK_LEVEL] = "level",
                                        [TRACK_RATE] = "rate",
                                        [TRACK_SHARE] = "share",
                                        [TRACK_RATIO] = "ratio",
                                        [TRACK_PACED] = "rate"};

    return names[kind];
}

const char *scope_name(enum scope scope)
{
    return scope_names[scope];
}

int scope_find(const char *name)
{
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        if (text_equal(scope_names[scope], name))
            return scope;
    }
    return -EINVAL;
}
