/*
 * The finding imbalance: some ranks had more work. A rank's work is what is left of its time
 * outside MPI when its delays are taken out, so a rank that was only held up has no more of it.
 */
#include "analysis/report-delays.h"

/* Taking a delay out of a rank's work is an estimate, which may be off by this share of it. */
#define DELAY_DOUBT 0.5
/* A trace's waits are taken for uneven work only in a step that lost less than this to delays. */
#define CALM 0.1

static double uneven_by_samples(const struct delays *delays, size_t step)
{
    const struct step_delays *whole = &delays->steps[step];

    return MAX(whole->work_most - whole->work_mean - DELAY_DOUBT * whole->lost, 0);
}

static bool is_calm(const struct delays *delays, size_t step)
{
    return delays->steps[step].lost < CALM * delays->steps[step].length;
}

/* The mean wait, which also shows ranks that take turns at being late within one step. */
static double uneven_by_trace(const struct delays *delays, size_t step)
{
    const struct input_launch *launch = delays->launch;
    double caused = 0;

    for (size_t i = 0; launch->traced && is_calm(delays, step) && i < launch->ranks.count; i++)
        caused += series_at(launch->ranks.items[i].series[RANK_CAUSED], step);
    return MAX(caused / (double)launch->ranks.count - delays->steps[step].lost, 0);
}

static double weigh(struct delays *delays, double (*uneven)(const struct delays *, size_t))
{
    double sum = 0;

    for (size_t step = 0; step < delays->launch->steps; step++)
        sum += delays->scratch[step] = uneven(delays, step);
    return sum;
}

static double extra_work(const struct delays *delays, size_t rank, const void *data UNUSED)
{
    double extra = 0;

    for (size_t step = 0; step < delays->launch->steps; step++) {
        if (delays->scratch[step] > 0)
            extra += MAX(delays_split(delays, rank, step).work - delays->steps[step].work_mean, 0);
    }
    return extra;
}

static double waiting_caused(const struct delays *delays, size_t rank, const void *data UNUSED)
{
    double caused = 0;

    for (size_t step = 0; step < delays->launch->steps; step++) {
        if (delays->scratch[step] > 0)
            caused += series_at(delays->launch->ranks.items[rank].series[RANK_CAUSED], step);
    }
    return caused;
}

/* With a trace but no agent, its time on a CPU includes what it spun in MPI. */
static double work_of(const struct delays *delays, size_t rank)
{
    double work = delays_total(delays, rank).work;

    return delays->has_mpi ? work : MAX(work - delays->launch->ranks.items[rank].trace.mpi, 0);
}

static void tell(struct finding *finding, const struct delays *delays, const struct chief *chief)
{
    size_t ranks = delays->launch->ranks.count;
    double own = work_of(delays, chief->place), mean = 0;
    bool in_turn;

    for (size_t i = 0; i < ranks; i++)
        mean += work_of(delays, i) / (double)ranks;
    in_turn = own - mean < finding->seconds_lost / 2;
    if (in_turn)
        buf_printf(&finding->summary,
                   "%s had more work by turns, so that each waited %s on average", WHERE(finding),
                   SECONDS(finding->seconds_lost));
    else
        buf_printf(&finding->summary, "%s had %.0f%% more work than the mean", WHERE(finding),
                   100 * (own / mean - 1));
    finding_tell_waiting(finding, delays, chief);
    finding_add_evidence(finding, "work", own, "s", delays->has_mpi ? "mpi_time" : "task_cpu_usr",
                         "rank %d %s for %s, and the mean is %s", chief->rank->rank,
                         delays->has_mpi || delays->launch->traced ? "worked outside MPI" : "ran",
                         SECONDS(own), SECONDS(mean));
    if (in_turn)
        buf_printf(&finding->advice, "Even out the work between synchronisations, synchronise less "
                                     "often, or overlap the waits with nonblocking calls.");
    else
        buf_printf(&finding->advice,
                   "Spread the work more evenly; 'rankmon profile --ranks %d' on a trace shows "
                   "where it goes. If it is even, check that node's clock rate.",
                   chief->rank->rank);
}

void detect_imbalance(struct inquiry *inquiry)
{
    struct delays *delays = inquiry->delays;
    double by_trace, lost;
    struct finding *finding;
    struct chief chief = {0};
    bool traced;

    if (inquiry->launch->ranks.count < 2)
        return;
    by_trace = weigh(delays, uneven_by_trace);
    lost = weigh(delays, uneven_by_samples);
    traced = by_trace > 2 * lost ||
             (by_trace > lost && !inquiry_weighs(inquiry, lost, THRESHOLD_IMBALANCE_SHARE));
    if (traced)
        lost = weigh(delays, uneven_by_trace);
    /* Ranks that end together may still have their last samples an interval apart. */
    if (!inquiry_weighs(inquiry, lost, THRESHOLD_IMBALANCE_SHARE) ||
        (!traced && lost < (double)inquiry->input->interval / SEC))
        return;
    finding = inquiry_add_loss(inquiry, FINDING_IMBALANCE);
    if (finding)
        chief = finding_add_chiefs(finding, delays, traced ? waiting_caused : extra_work, NULL);
    if (chief.rank)
        tell(finding, delays, &chief);
}
