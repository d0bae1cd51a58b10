/* The finding network: ranks waited in MPI while a link lost packets or was full. */
#include "analysis/report-delays.h"

enum trouble {
    TROUBLE_LOSS,
    TROUBLE_FULL,
};

static double host_sum(const struct input_launch *launch, size_t host, enum host_series series)
{
    return series_sum(launch->hosts.items[host].series[series], launch->steps);
}

/* A job that computes between its exchanges can fill a link only while it is in MPI. */
static double full_time(const struct delays *delays, size_t host, size_t step)
{
    float *const *series = delays->launch->hosts.items[host].series;
    const struct step_delays *whole = &delays->steps[step];
    double wire =
        fmax(series_at(series[HOST_WIRE_IN], step), series_at(series[HOST_WIRE_OUT], step));
    double share = delays->input->thresholds.of[THRESHOLD_LINK_FULL];

    return wire >= share * (delays->has_mpi ? whole->together : whole->length)
               ? fmin(wire / share, whole->length)
               : 0;
}

/* How much of the trouble the host had in all; 0 if that is within the normal. */
static double trouble_of(const struct delays *delays, size_t host, enum trouble trouble)
{
    const struct input_launch *launch = delays->launch;
    double again = host_sum(launch, host, HOST_RETRANSMITS), full = 0;

    for (size_t step = 0; trouble == TROUBLE_FULL && step < launch->steps; step++)
        full += full_time(delays, host, step);
    if (trouble == TROUBLE_FULL)
        return full;
    return again >= REPORT_RETRANSMITS_LEAST &&
                   again >= delays->input->thresholds.of[THRESHOLD_RETRANSMIT_SHARE] *
                                host_sum(launch, host, HOST_SEGMENTS)
               ? again
               : 0;
}

static double trouble_at_rank(const struct delays *delays, size_t rank, const void *trouble)
{
    return trouble_of(delays, delays->launch->ranks.items[rank].host,
                      *(const enum trouble *)trouble);
}

/* Puts into `scratch` the most that the trouble can have cost in each step. */
static void bound_steps(struct delays *delays, enum trouble trouble)
{
    const struct input_launch *launch = delays->launch;

    memset(delays->scratch, 0, launch->steps * sizeof(double));
    for (size_t i = 0; i < launch->hosts.count; i++) {
        float *const *series = launch->hosts.items[i].series;

        if (trouble_of(delays, i, trouble) <= 0)
            continue;
        for (size_t step = 0; step < launch->steps; step++) {
            double *bound = &delays->scratch[step];

            if (trouble == TROUBLE_FULL)
                *bound = MAX(*bound, full_time(delays, i, step));
            else
                *bound += series_at(series[HOST_RETRANSMITS], step) * REPORT_RETRANSMIT_COST;
        }
    }
}

/* The time in MPI that goes with a second of work, in the steps that had no trouble. */
static double usual_communication(const struct delays *delays)
{
    double together = 0, work = 0;

    for (size_t step = 0; step < delays->launch->steps; step++) {
        if (delays->scratch[step] > 0)
            continue;
        together += delays->steps[step].together;
        work += delays->steps[step].work_most;
    }
    return work > together ? together / work : 0;
}

/* Without the agent, a stall shows only as traffic below the launch's own best. */
static double stalled_share(const struct delays *delays, size_t step, double best)
{
    const float *traffic = delays->launch->hosts.items[0].series[HOST_NET];

    return best > 0 ? 1 - series_at(traffic, step) / best : 0;
}

static double weigh(struct delays *delays, enum trouble trouble)
{
    const struct input_launch *launch = delays->launch;
    double best = series_most(launch->hosts.items[0].series[HOST_NET], launch->steps);
    double usual, sum = 0;

    bound_steps(delays, trouble);
    usual = usual_communication(delays);
    for (size_t step = 0; step < launch->steps; step++) {
        const struct step_delays *whole = &delays->steps[step];
        double stalled = whole->length;

        if (delays->has_mpi)
            stalled = whole->together - usual * whole->work_most;
        else if (trouble == TROUBLE_LOSS)
            stalled *= stalled_share(delays, step, best);
        stalled = MIN(stalled, whole->length - whole->lost);
        delays->scratch[step] = MAX(MIN(delays->scratch[step], stalled), 0);
        sum += delays->scratch[step];
    }
    return sum;
}

static void tell_loss(struct finding *finding, const struct inquiry *inquiry,
                      const struct chief *chief)
{
    const char *node = node_of_rank(inquiry->input, inquiry->launch, chief->rank)->name;
    double sent = host_sum(inquiry->launch, chief->rank->host, HOST_SEGMENTS);

    buf_printf(&finding->summary, "%s had to send %.2g%% of their TCP segments again",
               WHERE(finding), 100 * chief->amount / (sent + chief->amount));
    finding_add_evidence(finding, "retransmits", chief->amount, NULL, "tcp_retransmits",
                         "%s sent %.0f segments, and %.0f again", node, sent, chief->amount);
    buf_printf(&finding->advice,
               "Have the admin check the links of %s and its peers for drops (ip -s link), and run "
               "elsewhere meanwhile (Slurm: --exclude=%s).",
               node, node);
}

static void tell_full(struct finding *finding, const struct inquiry *inquiry,
                      const struct chief *chief)
{
    const struct input_node *node = node_of_rank(inquiry->input, inquiry->launch, chief->rank);

    buf_printf(&finding->summary, "%s had a link that was full, at %s/s", WHERE(finding),
               BYTES(node->link_speed));
    finding_add_evidence(finding, "link_speed", node->link_speed, "B/s", "net_io",
                         "a port of %s ran near its speed of %s/s", node->name,
                         BYTES(node->link_speed));
    buf_printf(&finding->advice,
               "Keep ranks that exchange most on one node, send less, or check that MPI uses the "
               "fastest network (UCX_NET_DEVICES, FI_PROVIDER).");
}

/* A full link drops packets too, so it is looked for first, and what it explains is taken. */
void detect_network(struct inquiry *inquiry)
{
    static const enum trouble troubles[] = {TROUBLE_FULL, TROUBLE_LOSS};
    struct delays *delays = inquiry->delays;

    for (size_t i = 0; inquiry->launch->hosts.count > 1 && i < COUNT_OF(troubles); i++) {
        struct finding *finding;
        struct chief chief = {0};

        if (!inquiry_weighs(inquiry, weigh(delays, troubles[i]), THRESHOLD_LOST_SHARE))
            continue;
        finding = inquiry_add_loss(inquiry, FINDING_NETWORK);
        if (finding)
            chief = finding_add_chiefs(finding, delays, trouble_at_rank, &troubles[i]);
        if (!chief.rank)
            return;
        (troubles[i] == TROUBLE_FULL ? tell_full : tell_loss)(finding, inquiry, &chief);
        buf_printf(&finding->summary,
                   delays->has_mpi ? "; all ranks waited %s in MPI meanwhile."
                                   : "; that cost up to %s.",
                   SECONDS(finding->seconds_lost));
        for (size_t step = 0; step < inquiry->launch->steps; step++)
            delays->steps[step].lost += delays->scratch[step];
        return;
    }
}
