/*
 * The finding idle_cores: cores or nodes that a scheduler gave and the job had no use for. A rank
 * holds a core even while it is blocked or waits, since that has a cause of its own.
 */
#include "analysis/report.h"

/* The core-seconds for which the ranks on each node had a use. NULL when out of memory. */
static double *held_by_ranks(const struct report_input *input)
{
    double *held = calloc(input->nodes.count + 1, sizeof(*held));

    for (size_t i = 0; held && i < input->launches.count; i++) {
        const struct input_launch *launch = &input->launches.items[i];

        for (size_t k = 0; k < launch->ranks.count; k++) {
            const struct input_rank *rank = &launch->ranks.items[k];
            double sampled = series_sum(rank->series[RANK_SAMPLED], launch->steps);
            double running = series_sum(rank->series[RANK_RUNNING], launch->steps);
            double cpu = series_sum(rank->series[RANK_CPU], launch->steps);
            /* Its threads would all have run, had its busiest one not been held up. */
            double width = running > 0 ? MAX(cpu / running, 1) : 1;

            if (rank->threads > MAX(rank->cpus, 1) + 0.5)
                width = MAX(width, rank->threads);
            /* The rest of the launch, a rank waited for it to start or to end. */
            held[launch->hosts.items[rank->host].node] +=
                width * MAX(sampled, seconds_between(launch->start, launch->end));
        }
    }
    return held;
}

struct idleness {
    double given; /* core-seconds */
    double idle;
    double cores;
    double unused_nodes;
};

static double idle_on(const struct input_node *node, double held)
{
    /* The job's script holds a core between its launches. */
    double used = fmax(MAX(held, node->sampled), node->cpu_used);

    return isnan(node->cores_given) ? 0 : MAX(node->cores_given * node->sampled - used, 0);
}

static struct idleness idleness_of(const struct report_input *input, const double *held)
{
    struct idleness all = {0};
    double nodes = 0, wall = seconds_between(input->start, input->end);

    for (size_t i = 0; i < input->nodes.count; i++) {
        const struct input_node *node = &input->nodes.items[i];

        if (isnan(node->cores_given))
            continue;
        nodes++;
        all.cores += node->cores_given;
        all.given += node->cores_given * node->sampled;
        all.idle += idle_on(node, held[i]);
    }
    /* A node on which nothing of the job ran is not seen at all; it is taken to be like the rest.
     */
    if (nodes > 0 && input->nodes_given > (double)input->nodes.count) {
        double cores;

        all.unused_nodes = input->nodes_given - (double)input->nodes.count;
        cores = all.unused_nodes * all.cores / nodes;
        all.cores += cores;
        all.given += cores * wall;
        all.idle += cores * wall;
    }
    return all;
}

void detect_idle_cores(struct inquiry *inquiry)
{
    const struct report_input *input = inquiry->input;
    AUTO_FREE double *held = inquiry_is_last(inquiry) ? held_by_ranks(input) : NULL;
    double wall = seconds_between(input->start, input->end), share, needed;
    struct finding *finding;
    struct idleness all;

    inquiry->failed |= !held && inquiry_is_last(inquiry);
    if (!held || wall < threshold_of(inquiry, THRESHOLD_IDLE_TIME))
        return;
    all = idleness_of(input, held);
    share = all.given > 0 ? all.idle / all.given : 0;
    needed = MAX(round(all.cores * (1 - share)), 1);
    if (share < threshold_of(inquiry, THRESHOLD_IDLE_SHARE) || needed >= all.cores)
        return;
    finding = inquiry_add(inquiry, FINDING_IDLE_CORES);
    if (!finding)
        return;
    finding->launch = -1;
    finding->from = input->start;
    finding->to = input->end;
    finding->seconds_lost = wall * share;
    for (size_t i = 0; i < input->nodes.count; i++) {
        const struct input_node *node = &input->nodes.items[i];

        if (idle_on(node, held[i]) >= share / 2 * node->cores_given * node->sampled)
            finding_add_node(finding, node);
    }
    buf_printf(&finding->summary, "the job had work for %.1f of its %.0f cores",
               all.cores * (1 - share), all.cores);
    if (all.unused_nodes > 0)
        buf_printf(&finding->summary, ", and was not seen on %.0f of its %.0f nodes",
                   all.unused_nodes, input->nodes_given);
    buf_printf(&finding->summary, ".");
    finding_add_evidence(finding, "idle_cpu_time", all.idle, "s", "task_cpu_usr",
                         "%s of core time went unused, of %s given", SECONDS(all.idle),
                         SECONDS(all.given));
    if (all.unused_nodes > 0)
        buf_printf(&finding->advice,
                   "Start ranks on all nodes (srun, or mpirun without a fixed -np), or ask for "
                   "fewer (Slurm: --nodes=%zu).",
                   input->nodes.count);
    else
        buf_printf(&finding->advice,
                   "Start more ranks or threads (OMP_NUM_THREADS), or ask for %.0f in all (Slurm: "
                   "--ntasks times --cpus-per-task).",
                   needed);
}
