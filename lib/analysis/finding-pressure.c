/* The finding memory_pressure: reclaim and paging held ranks up, or the OOM killer ended one. */
#include "analysis/report-delays.h"

#include <signal.h>

static void advise(struct finding *finding, const struct input_node *node, bool killed)
{
    /* Nothing tells how much more it would have taken. */
    double wanted = fmax(node->memory_limit * 2, node->memory_peak * REPORT_MEMORY_MARGIN);

    if (!isnan(node->memory_limit) && (!killed || node->oom_at))
        buf_printf(&finding->advice,
                   "Ask for more memory on a node than %s (Slurm: try --mem=%.0fM), or spread the "
                   "ranks over more nodes.",
                   BYTES(node->memory_limit), ceil(wanted / MIB));
    else
        buf_printf(&finding->advice, "Put fewer ranks on a node, or use nodes with more memory; "
                                     "if other jobs share them, ask for whole ones.");
}

/* How sure it is that an OOM kill was of a rank. */
enum victim {
    VICTIM_NONE,
    VICTIM_NEARBY, /* one in its cgroup did not end it */
    VICTIM_LIKELY, /* it ended just then */
    VICTIM_SURE,   /* and of SIGKILL */
};

/* The node's counter does not say whose process it was, so alone it needs the rank's SIGKILL. */
static enum victim victim_of(const struct delays *delays, const struct input_rank *rank)
{
    const struct input_node *node = node_of_rank(delays->input, delays->launch, rank);
    int64_t slack = delays->input->interval + REPORT_OOM_SLACK;
    int64_t at = node->oom_at ? node->oom_at : node->node_oom_at;
    bool ended_then = at && rank->ended && llabs(rank->end - at) <= slack;
    bool orderly = rank->trace.end && !rank->trace.ending[0];

    if (ended_then && rank->trace.signal == SIGKILL)
        return VICTIM_SURE;
    if (node->oom_at <= rank->start || node->oom_at > rank->end + 2 * delays->input->interval)
        return VICTIM_NONE;
    return ended_then && !orderly ? VICTIM_LIKELY : VICTIM_NEARBY;
}

/* The kernel chooses the largest. Squaring keeps the lesser ones that it spared off the list. */
static double likelihood(const struct delays *delays, size_t place, const void *surest)
{
    const struct input_rank *rank = &delays->launch->ranks.items[place];
    double size = series_most(rank->series[RANK_RSS], delays->launch->steps) + 1;

    return victim_of(delays, rank) == *(const enum victim *)surest ? size * size : 0;
}

static void detect_kill(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;
    enum victim surest = VICTIM_NONE;
    const struct input_node *node;
    struct finding *finding;
    struct chief chief = {0};

    for (size_t i = 0; i < launch->ranks.count; i++)
        surest = MAX(surest, victim_of(inquiry->delays, &launch->ranks.items[i]));
    finding = surest == VICTIM_NONE ? NULL : inquiry_add(inquiry, FINDING_MEMORY_PRESSURE);
    if (finding)
        chief = finding_add_chiefs(finding, inquiry->delays, likelihood, &surest);
    if (!chief.rank)
        return;
    node = node_of_rank(inquiry->input, launch, chief.rank);
    finding->fatal = surest != VICTIM_NEARBY;
    if (finding->fatal)
        finding->seconds_lost = seconds_between(launch->start, launch->end);
    else
        finding->from = finding->to = node->oom_at;
    buf_printf(&finding->summary, "the kernel killed %s%s for lack of memory",
               !finding->fatal            ? "a process in the cgroup of "
               : finding->ranks.count > 1 ? "one or more of "
                                          : "",
               WHERE(finding));
    if (node->oom_at && !isnan(node->memory_limit))
        buf_printf(&finding->summary, ", at the job's limit of %s", BYTES(node->memory_limit));
    buf_printf(&finding->summary, ".");
    finding_add_evidence(finding, "oom_kill", 1, NULL,
                         node->oom_at ? "cgroup_oom_kills" : "oom_kills",
                         "%s counted an OOM kill; rank %d had up to %s resident",
                         node->oom_at ? "the job's cgroup" : "the node", chief.rank->rank,
                         BYTES(series_most(chief.rank->series[RANK_RSS], launch->steps)));
    advise(finding, node, true);
}

static void detect_stalls(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;
    struct chief chief;
    struct finding *finding = inquiry_add_cause(inquiry, FINDING_MEMORY_PRESSURE, CAUSE_MEMORY,
                                                THRESHOLD_LOST_SHARE, &chief);
    const struct input_node *node;
    const struct input_host *host;
    double faults, swapped;

    if (!finding)
        return;
    host = &launch->hosts.items[chief.rank->host];
    node = node_of_rank(inquiry->input, launch, chief.rank);
    faults = series_sum(chief.rank->series[RANK_FAULTS], launch->steps);
    swapped = series_sum(host->series[HOST_SWAP_IN], launch->steps);
    finding_tell_delay(finding, "lost", &chief);
    buf_printf(&finding->summary, " to %s for lack of memory",
               swapped > 0 ? "swapping" : "reclaim and paging");
    finding_tell_waiting(finding, inquiry->delays, &chief);
    finding_add_evidence(finding, "major_faults", faults, NULL, "task_faults_major",
                         "rank %d waited for %.0f pages", chief.rank->rank, faults);
    if (swapped > 0)
        finding_add_evidence(finding, "swapped_in", swapped, "B", "swap_in",
                             "%s read %s back from swap", node->name, BYTES(swapped));
    if (!isnan(node->memory_limit))
        finding_add_evidence(finding, "memory_limit", node->memory_limit, "B", "cgroup_memory",
                             "the job's cgroup held up to %s of its %s",
                             BYTES(series_most(host->series[HOST_JOB_MEMORY], launch->steps)),
                             BYTES(node->memory_limit));
    advise(finding, node, false);
}

void detect_memory_pressure(struct inquiry *inquiry)
{
    detect_kill(inquiry);
    detect_stalls(inquiry);
}
