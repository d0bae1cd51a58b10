/* The finding io_bound: ranks were blocked on a disk or a file system. */
#include "analysis/report-delays.h"

/* A node's traffic is mostly not the job's if it is this many times what the job asked for. */
#define FOREIGN_FACTOR 4

static double job_bytes(const struct input_launch *launch, const struct input_rank *chief)
{
    double bytes = 0;

    for (size_t i = 0; i < launch->ranks.count; i++) {
        if (launch->ranks.items[i].host == chief->host)
            bytes += series_sum(launch->ranks.items[i].series[RANK_IO], launch->steps);
    }
    return bytes;
}

static bool is_only_loading(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;

    for (size_t i = 0; i < launch->ranks.count; i++) {
        if (series_sum(launch->ranks.items[i].series[RANK_IO], launch->steps) >=
            REPORT_LOADING_SIZE)
            return false;
    }
    return delays_lost_to(inquiry->delays, CAUSE_IO) < REPORT_LOADING_TIME;
}

void detect_io_bound(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;
    struct chief chief = {0};
    struct finding *finding =
        is_only_loading(inquiry)
            ? NULL
            : inquiry_add_cause(inquiry, FINDING_IO_BOUND, CAUSE_IO, THRESHOLD_IO_SHARE, &chief);
    const struct input_host *host;
    double disk, fs, own;

    if (!finding)
        return;
    host = &launch->hosts.items[chief.rank->host];
    disk = series_sum(host->series[HOST_DISK], launch->steps);
    fs = series_sum(host->series[HOST_FS], launch->steps);
    own = job_bytes(launch, chief.rank);
    finding_tell_delay(finding, "spent", &chief);
    buf_printf(&finding->summary, " blocked on %s",
               fs > disk  ? "a network file system"
               : disk > 0 ? "a disk"
                          : "a file system");
    finding_tell_waiting(finding, inquiry->delays, &chief);
    finding_add_evidence(finding, "blocked", chief.amount, "s", NULL,
                         "rank %d was blocked for %s, by %s", chief.rank->rank,
                         SECONDS(chief.amount),
                         chief.rank->series[RANK_IO_WAIT] ? "delay accounting and its sampled state"
                                                          : "its sampled state");
    finding_add_evidence(finding, "node_io", MAX(disk, fs), "B", fs > disk ? "fs_io" : "disk_io",
                         "its node moved %s, and the job's ranks there asked for %s",
                         BYTES(MAX(disk, fs)), BYTES(own));
    if (chief.rank->series[RANK_IO] && MAX(disk, fs) > FOREIGN_FACTOR * own)
        buf_printf(&finding->advice,
                   "The node moved far more than the job asked for: look for another user of that "
                   "storage ('rankmon tasks %s'), or for small synchronous writes.",
                   node_of_rank(inquiry->input, launch, chief.rank)->name);
    else
        buf_printf(&finding->advice,
                   "Read and write less often and in larger pieces, avoid fsync "
                   "and O_SYNC, or use %s.",
                   fs > disk ? "the node's own scratch disk" : "faster storage");
}
