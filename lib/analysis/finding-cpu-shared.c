/* The finding cpu_shared: the job's own ranks or threads competed for a CPU. */
#include "analysis/report-delays.h"

/* The ranks on the chief's node, and those of them that have the same CPUs. */
struct company {
    unsigned ranks;
    unsigned alike;
};

static struct company company_of(const struct input_launch *launch, const struct input_rank *chief)
{
    struct company company = {0};

    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct input_rank *rank = &launch->ranks.items[i];

        company.ranks += rank->host == chief->host;
        company.alike += rank->host == chief->host && text_equal(rank->affinity, chief->affinity);
    }
    return company;
}

static void advise(struct finding *finding, const struct input_node *node,
                   const struct input_rank *rank, struct company company)
{
    unsigned threads = (unsigned)MAX(lround(rank->threads), 1);
    unsigned room = isnan(node->cpus_given) ? node->cpus : (unsigned)node->cpus_given;

    if (room > 0 && company.ranks > room)
        buf_printf(&finding->advice,
                   "Start at most %u ranks on a node (Slurm: --ntasks-per-node=%u), or ask for "
                   "more CPUs.",
                   room, room);
    else if (room > 0 && company.ranks * threads > room)
        buf_printf(&finding->advice,
                   "Use fewer threads (OMP_NUM_THREADS=%u), or ask for more CPUs (Slurm: "
                   "--cpus-per-task=%u).",
                   room / company.ranks, threads);
    else if (threads > 1)
        buf_printf(&finding->advice,
                   "Give each rank %u cores of its own (Slurm: --cpus-per-task=%u; Open MPI: "
                   "--map-by slot:PE=%u; MPICH: -bind-to core:%u).",
                   threads, threads, threads, threads);
    else if (company.alike > 1)
        buf_printf(&finding->advice,
                   "Give each rank a core of its own (Slurm: --cpu-bind=cores; Open MPI: --bind-to "
                   "core; MPICH: -bind-to core), and drop any taskset around it.");
    else
        buf_printf(&finding->advice,
                   "Keep the job's other processes and launches off this rank's CPUs (Slurm: srun "
                   "--exact); 'rankmon tasks %s' lists them.",
                   node->name);
}

void detect_cpu_shared(struct inquiry *inquiry)
{
    struct chief chief;
    struct finding *finding =
        inquiry_add_cause(inquiry, FINDING_CPU_SHARED, CAUSE_OWN, THRESHOLD_LOST_SHARE, &chief);
    const struct input_rank *rank = chief.rank;
    struct company company;
    long threads;

    if (!finding)
        return;
    company = company_of(inquiry->launch, rank);
    threads = MAX(lround(rank->threads), 1);
    finding_tell_delay(finding, "waited", &chief);
    buf_printf(&finding->summary, " for a CPU that the job itself was using");
    if (rank->cpus > 0 && company.alike * threads > rank->cpus) {
        buf_printf(&finding->summary, ": ");
        if (company.alike > 1)
            buf_printf(&finding->summary, "%u ranks%s", company.alike, threads > 1 ? " of " : "");
        if (threads > 1)
            buf_printf(&finding->summary, "%ld threads", threads);
        buf_printf(&finding->summary, " shared %s %s", rank->cpus > 1 ? "CPUs" : "CPU",
                   rank->affinity);
    }
    finding_tell_waiting(finding, inquiry->delays, &chief);
    finding_add_evidence(finding, "runq_wait", chief.amount, "s", "task_runq_wait",
                         "rank %d was runnable but behind the job's own threads for %s", rank->rank,
                         SECONDS(chief.amount));
    finding_add_evidence(finding, "busy_threads", (double)threads, NULL, NULL,
                         "up to %ld of its threads wanted a CPU at once", threads);
    advise(finding, node_of_rank(inquiry->input, inquiry->launch, rank), rank, company);
}
