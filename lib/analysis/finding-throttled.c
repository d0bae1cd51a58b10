/* The finding throttled: a cgroup's quota kept ranks from CPUs. */
#include "analysis/report-delays.h"

/* The CPUs that the launch would have kept busy on the chief's node. */
static double cpus_wanted(const struct input_launch *launch, const struct input_rank *chief)
{
    double wanted = 0;

    for (size_t i = 0; i < launch->ranks.count; i++) {
        if (launch->ranks.items[i].host == chief->host)
            wanted += MAX(round(launch->ranks.items[i].threads), 1);
    }
    return wanted;
}

void detect_throttled(struct inquiry *inquiry)
{
    struct chief chief;
    struct finding *finding =
        inquiry_add_cause(inquiry, FINDING_THROTTLED, CAUSE_QUOTA, THRESHOLD_LOST_SHARE, &chief);
    const struct input_node *node;
    double wanted;

    if (!finding)
        return;
    node = node_of_rank(inquiry->input, inquiry->launch, chief.rank);
    wanted = cpus_wanted(inquiry->launch, chief.rank);
    finding_tell_delay(finding, "lost", &chief);
    buf_printf(&finding->summary, " to a cgroup's CPU quota");
    if (!isnan(node->cpu_quota))
        buf_printf(&finding->summary, " of %.3g CPU%s", node->cpu_quota,
                   node->cpu_quota == 1 ? "" : "s");
    finding_tell_waiting(finding, inquiry->delays, &chief);
    finding_add_evidence(finding, "runq_wait", chief.amount, "s", "task_runq_wait",
                         "rank %d was runnable for %s while its CPU was free", chief.rank->rank,
                         SECONDS(chief.amount));
    if (node->throttled > 0)
        finding_add_evidence(finding, "throttled", node->throttled, "s", "cgroup_throttled",
                             "the job's cgroup on %s was throttled for %s, summed over CPUs",
                             node->name, SECONDS(node->throttled));
    buf_printf(&finding->advice,
               "Raise the quota to %.0f (cpu.max; systemd: CPUQuota=%.0f%%; containers: "
               "--cpus=%.0f), or run fewer ranks and threads.",
               wanted, 100 * wanted, wanted);
}
