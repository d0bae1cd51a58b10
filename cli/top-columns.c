/* The columns of the four lists of `rankmon top`. */
#include "cli/top.h"

/* Rows leave out the fields at the end that they do not use. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
#define TASK_COLUMNS                                                                               \
    {"task_cpu_usr", "%USR", TOP_TENTHS, 6},                                                       \
    {"task_cpu_sys", "%SYS", TOP_TENTHS, 6},                                                       \
    {"task_runq_wait", "%WAIT", TOP_TENTHS, 6},                                                    \
    {"mpi_time", "%MPI", TOP_TENTHS, 6},                                                           \
    {"task_rss", "RSS", TOP_BYTES, 5},                                                             \
    {"task_read", "READ/S", TOP_BYTES, 7, true},                                                   \
    {"task_write", "WRITE/S", TOP_BYTES, 8, true}

static const struct top_column node_columns[] = {
    {"node", "NODE", TOP_TEXT},
    {"state", "STATE", TOP_TEXT, 7},
    {"cpus", "CPUS", TOP_WHOLE, 5},
    {"cpu_usr", "%USR", TOP_TENTHS, 5},
    {"cpu_sys", "%SYS", TOP_TENTHS, 5},
    {"cpu_iowait", "%IOWAIT", TOP_TENTHS, 8, true},
    {"load1", "LOAD", TOP_TENTHS, 5},
    {"mem_used", "MEM", TOP_BYTES, 5},
    {"disk_io", "DISK/S", TOP_BYTES, 7},
    {"fs_io", "FS/S", TOP_BYTES, 5, true},
    {"net_io", "NET/S", TOP_BYTES, 6},
    {0},
};

static const struct top_column job_columns[] = {
    {"job", "JOB", TOP_TEXT, 12},
    {"user", "USER", TOP_TEXT, 8},
    {"nodes", "NODES", TOP_WHOLE, 6, true},
    {"seconds", "TIME", TOP_DURATION, 9},
    TASK_COLUMNS,
    {"name", "NAME", TOP_TEXT},
    {0},
};

static const struct top_column rank_columns[] = {
    {"rank", "RANK", TOP_WHOLE, 6},
    {"launch", "L", TOP_WHOLE, 2},
    {"node", "NODE", TOP_TEXT},
    {"pid", "PID", TOP_WHOLE, 7},
    TASK_COLUMNS,
    {"name", "NAME", TOP_TEXT},
    {0},
};

static const struct top_column thread_columns[] = {
    {"pid", "PID", TOP_WHOLE, 7, true},
    {"tid", "TID", TOP_WHOLE, 7},
    {"user", "USER", TOP_TEXT, 8},
    {"kind", "KIND", TOP_TEXT, 7},
    {"state", "S", TOP_TEXT, 2},
    {"last_cpu", "CPU", TOP_WHOLE, 4},
    {"cpu_percent", "%CPU", TOP_TENTHS, 5},
    {"sys_percent", "%SYS", TOP_TENTHS, 5, true},
    {"runq_wait_percent", "%WAIT", TOP_TENTHS, 6},
    {"rss", "RSS", TOP_BYTES, 5, true},
    {"job", "JOB", TOP_TEXT, 8},
    {"rank", "RANK", TOP_WHOLE, 5},
    {"role", "ROLE", TOP_TEXT, 11, true},
    {"name", "NAME", TOP_TEXT},
    {0},
};

const struct top_kind top_kinds[TOP_LEVEL_COUNT] = {
    {"nodes", node_columns, "node", "No node has reported yet; start rankmond on one."},
    {"jobs", job_columns, "task_cpu_usr", "No job that you may see runs here."},
    {"ranks", rank_columns, "rank", "This job has no ranks yet; press t for its threads."},
    {"threads", thread_columns, "cpu_percent", "No task is in a job here, or uses noticeable CPU."},
};
/* clang-format on */
