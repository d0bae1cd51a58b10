/* The finding io_bound: ranks were blocked on a disk or a file system. */
#include "analysis/report-delays.h"

/* A node's traffic is mostly not the job's if it is this many times what the job asked for. */
#define FOREIGN_FACTOR 4
/* A script and a launcher load more programs than a rank does. */
#define LULL_LOADING_TIME (4 * REPORT_LOADING_TIME)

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

static void detect_in_ranks(struct inquiry *inquiry)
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

/* Before, between and after its launches, as when a script copies files in or out. */
static void detect_in_lulls(struct inquiry *inquiry)
{
    const struct report_input *input = inquiry->input;
    const struct input_node *worst = NULL;
    double least =
        fmax(fmax(LULL_LOADING_TIME, threshold_of(inquiry, THRESHOLD_LOST_TIME)),
             threshold_of(inquiry, THRESHOLD_IO_SHARE) * seconds_between(input->start, input->end));
    struct finding *finding;

    for (size_t i = 0; i < input->nodes.count; i++) {
        if (input->nodes.items[i].lull.blocked >= (worst ? worst->lull.blocked : least))
            worst = &input->nodes.items[i];
    }
    finding = worst ? inquiry_add(inquiry, FINDING_IO_BOUND) : NULL;
    if (!finding)
        return;
    finding->launch = -1;
    finding->from = MAX(worst->lull.from, input->start);
    finding->to = MIN(worst->lull.to, input->end);
    finding->seconds_lost = worst->lull.blocked;
    finding_add_node(finding, worst);
    buf_printf(&finding->summary,
               "while it had no ranks, the job spent %s blocked on storage on %s, most of all in "
               "`%s`.",
               SECONDS(worst->lull.blocked), worst->name, worst->lull.name);
    finding_add_evidence(finding, "blocked", worst->lull.blocked, "s", NULL,
                         "its script or launcher was blocked for %s, by its sampled state",
                         SECONDS(worst->lull.blocked));
    buf_printf(&finding->advice,
               "Copy files in and out in a smaller job, keep programs and TMPDIR on faster "
               "storage, or look for another user of it ('rankmon tasks %s').",
               worst->name);
}

void detect_io_bound(struct inquiry *inquiry)
{
    detect_in_ranks(inquiry);
    if (inquiry_is_last(inquiry))
        detect_in_lulls(inquiry);
}
