/* Splits each rank's steps, and works out how long each step would have taken without delays. */
#include "analysis/report-delays.h"

/* The weight, in steps, of a rank's habit against the states that were seen in one step. */
#define HABIT_WEIGHT 0.25
/* The seconds for which one major fault can block a rank, on the slowest storage. */
#define FAULT_WAIT_MOST 0.1

/* What one step cannot tell of a rank's time off a CPU, since few ticks fall into it. */
struct rank_habit {
    double blocked; /* the share of it that was in the state D */
    double real;    /* the share of it that is not the noise of the kernel's coarse counters */
};

static double time_off(const struct input_rank *rank, size_t step)
{
    return series_at(rank->series[RANK_SAMPLED], step) -
           series_at(rank->series[RANK_RUNNING], step) -
           series_at(rank->series[RANK_WAITING], step) - series_at(rank->series[RANK_STOLEN], step);
}

static struct rank_habit habit_of(const struct input_launch *launch, const struct input_rank *rank)
{
    double blocked = series_sum(rank->series[RANK_SEEN_BLOCKED], launch->steps);
    double asleep = series_sum(rank->series[RANK_SEEN_ASLEEP], launch->steps);
    double off = 0, positive = 0;

    for (size_t step = 0; step < launch->steps; step++) {
        double part = time_off(rank, step);

        off += part;
        positive += MAX(part, 0);
    }
    return (struct rank_habit){blocked > 0 ? blocked / (blocked + asleep) : 0,
                               off > 0 ? off / positive : 0};
}

/* Whether the node, or the job's cgroup, had too little memory in the step. */
static bool host_lacks_memory(const struct report_input *input, const struct input_host *host,
                              size_t step)
{
    double full = input->thresholds.of[THRESHOLD_MEMORY_FULL];
    double used = series_at(host->series[HOST_USED], step);

    return series_at(host->series[HOST_JOB_MEMORY], step) >=
               full * input->nodes.items[host->node].memory_limit ||
           used > full * (used + series_at(host->series[HOST_AVAILABLE], step));
}

static double faults_cost(const struct input_rank *rank, size_t step)
{
    return series_at(rank->series[RANK_FAULTS], step) * REPORT_FAULT_COST;
}

/* Reclaim runs on the rank's own CPU time, in the kernel. */
static void split_blocked(const struct delays *delays, const struct input_rank *rank, size_t step,
                          struct split *split)
{
    const struct input_host *host = &delays->launch->hosts.items[rank->host];
    bool lacks = host_lacks_memory(delays->input, host, step);
    double faults = series_at(rank->series[RANK_FAULTS], step);
    double stall = series_at(host->series[HOST_MEMORY_STALL], step);
    /* Its page cache fills the cgroup of any job that does much I/O, so only faults tell. */
    double paging = lacks || series_at(host->series[HOST_SWAP_IN], step) > 0
                        ? MIN(split->blocked, faults * FAULT_WAIT_MOST)
                        : 0;

    if (lacks && (faults > 0 || split->blocked > 0))
        paging = MAX(paging + MIN(series_at(rank->series[RANK_SYS], step), faults_cost(rank, step)),
                     stall);
    split->delay[CAUSE_MEMORY] = MIN(paging, split->blocked + split->running);
    split->delay[CAUSE_IO] = MAX(split->blocked - paging, 0);
}

/* The kernel's threads, or a hypervisor, that take a rank's CPU during its I/O are doing that. */
static void charge_kernel(const struct input_rank *rank, size_t step, struct split *split)
{
    bool pages = split->delay[CAUSE_MEMORY] > split->delay[CAUSE_IO];
    /* Steal is taken out of its time off the CPU, so the state tells better how long its I/O took.
     */
    double most = fmax(split->blocked, series_at(rank->series[RANK_SEEN_BLOCKED], step)) +
                  (split->delay[CAUSE_MEMORY] > 0 ? faults_cost(rank, step) : 0);
    double threads = fmin(series_at(rank->series[RANK_FOR_KERNEL], step),
                          fmin(split->delay[CAUSE_OTHERS], most));
    double stolen = fmin(split->delay[CAUSE_STOLEN], most - threads);

    split->delay[CAUSE_OTHERS] -= threads;
    split->delay[CAUSE_STOLEN] -= stolen;
    split->delay[pages ? CAUSE_MEMORY : CAUSE_IO] += threads + stolen;
}

/* The share of its time on or for a CPU in which it had one. */
static double pace_of(const struct split *split)
{
    double wanting = split->sampled - split->blocked - split->asleep;

    return wanting > 0 ? MAX(1 - split->waiting / wanting, 0) : 1;
}

struct split delays_split(const struct delays *delays, size_t place, size_t step)
{
    const struct input_rank *rank = &delays->launch->ranks.items[place];
    const struct rank_habit *habit = &delays->habits[place];
    float *const *series = rank->series;
    struct split split = {.sampled = series_at(series[RANK_SAMPLED], step)};
    double off = MAX(time_off(rank, step), 0) * habit->real, weight, outside, idle;
    double seen_blocked = series_at(series[RANK_SEEN_BLOCKED], step);
    double seen_off = seen_blocked + series_at(series[RANK_SEEN_ASLEEP], step);

    if (split.sampled <= 0)
        return split;
    split.mpi = MIN(series_at(series[RANK_MPI], step), split.sampled);
    split.delay[CAUSE_OTHERS] = series_at(series[RANK_FOR_OTHERS], step);
    split.delay[CAUSE_STOLEN] = series_at(series[RANK_STOLEN], step);
    split.delay[CAUSE_OWN] = series_at(series[RANK_FOR_OWN], step);
    split.delay[CAUSE_QUOTA] = series_at(series[RANK_FOR_QUOTA], step);
    split.waiting = series_at(series[RANK_WAITING], step);
    split.delay[CAUSE_UNKNOWN] = MAX(split.waiting - split.delay[CAUSE_OTHERS] -
                                         split.delay[CAUSE_OWN] - split.delay[CAUSE_QUOTA],
                                     0);
    split.waiting += split.delay[CAUSE_STOLEN];

    weight = HABIT_WEIGHT * MIN(split.sampled, (double)delays->input->interval / SEC);
    split.blocked = MAX(off * (seen_blocked + weight * habit->blocked) / (seen_off + weight),
                        MIN(series_at(series[RANK_IO_WAIT], step), off));
    split.asleep = fmax(off - split.blocked, 0);
    split.running = MAX(split.sampled - off - split.waiting, 0);
    split_blocked(delays, rank, step, &split);

    /* Time asleep outside MPI counts as work: the rank may be waiting for its GPU. */
    outside = MAX(split.sampled - split.mpi - split.delay[CAUSE_IO] - split.delay[CAUSE_MEMORY], 0);
    idle = MIN(split.asleep, outside);
    split.work = delays->has_mpi ? idle + (outside - idle) * pace_of(&split) : split.running;
    split.delayed = split.waiting + split.delay[CAUSE_IO] + split.delay[CAUSE_MEMORY];
    charge_kernel(rank, step, &split);
    return split;
}

struct split delays_total(const struct delays *delays, size_t rank)
{
    struct split total = {0};

    for (size_t step = 0; step < delays->launch->steps; step++) {
        struct split split = delays_split(delays, rank, step);

        total.sampled += split.sampled;
        total.mpi += split.mpi;
        total.running += split.running;
        total.waiting += split.waiting;
        total.blocked += split.blocked;
        total.asleep += split.asleep;
        total.work += split.work;
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            total.delay[cause] += split.delay[cause];
    }
    return total;
}

double delays_urgency(const struct delays *delays, const struct split *split, size_t step)
{
    const struct step_delays *whole = &delays->steps[step];

    if (!delays->has_mpi || split->sampled <= 0)
        return 1;
    return MIN((split->sampled - split->mpi + whole->slack) / split->sampled, 1);
}

/* What the first pass over the ranks leaves for the second. */
struct extremes {
    double outside;
    double delay;
    double displaced[2]; /* the longest, and the next */
    double work;
    size_t workers;
};

/* Of a rank's wait, the part in which the others ran on. A quota stops them all at once. */
static double displaced(const struct split *split)
{
    return MAX(split->waiting - split->delay[CAUSE_QUOTA], 0);
}

/* A rank's work counts for the mean only in steps that its samples cover, or after its end. */
static bool is_whole(const struct input_launch *launch, const struct input_rank *rank,
                     const struct split *split, size_t step)
{
    int64_t from = launch->zero + (int64_t)step * launch->step;
    int64_t to = MIN(from + launch->step, rank->sampled_to);

    if (!rank->sampled_to || rank->start > from || (!rank->ended && to < from + launch->step))
        return false;
    return split->sampled >= 0.9 * seconds_between(from, to);
}

static void note_extremes(struct delays *delays, size_t place, size_t step, struct extremes *most)
{
    const struct input_rank *rank = &delays->launch->ranks.items[place];
    struct split split = delays_split(delays, place, step);
    struct step_delays *whole = &delays->steps[step];

    if (is_whole(delays->launch, rank, &split, step) &&
        (!delays->has_mpi || rank->series[RANK_MPI])) {
        whole->work_most = MAX(whole->work_most, split.work);
        whole->work_mean += (split.work - whole->work_mean) / (double)++most->workers;
    }
    if (split.sampled <= 0)
        return;
    whole->slack = whole->length > 0 ? MIN(whole->slack, split.mpi) : split.mpi;
    whole->length = MAX(whole->length, split.sampled);
    most->outside = MAX(most->outside, split.sampled - split.mpi);
    most->work = MAX(most->work, split.work);
    most->delay = MAX(most->delay, split.delayed);
    most->displaced[1] = MAX(most->displaced[1], MIN(most->displaced[0], displaced(&split)));
    most->displaced[0] = MAX(most->displaced[0], displaced(&split));
}

static void note_pace(struct delays *delays, size_t place, size_t step, const struct extremes *most)
{
    struct split split = delays_split(delays, place, step);
    struct step_delays *whole = &delays->steps[step];
    double urgency = delays_urgency(delays, &split, step);
    /* Ranks that lose their CPUs in turn also spin for one another, which is no communication. */
    double spinning = MIN(displaced(&split), most->displaced[1]);

    if (split.sampled <= 0)
        return;
    whole->together = MIN(whole->together, MAX(split.mpi - spinning, 0) * pace_of(&split));
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        whole->longest[cause] = MAX(whole->longest[cause], split.delay[cause] * urgency);
}

/* Without the agent, nothing tells whether a rank had time to spare. */
static void settle(const struct delays *delays, struct step_delays *whole,
                   const struct extremes *most)
{
    double all = 0;

    whole->lost =
        delays->has_mpi ? most->outside + whole->slack - most->work - whole->together : most->delay;
    whole->lost = MAX(MIN(whole->lost, whole->length), 0);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        all += whole->longest[cause];
    whole->cost = all > 0 ? whole->lost / all : 0;
}

int delays_find(const struct report_input *input, const struct input_launch *launch,
                struct delays *delays)
{
    AUTO_FREE struct extremes *most = calloc(launch->steps, sizeof(*most));
    size_t ranks = launch->ranks.count, with_mpi = 0;

    *delays = (struct delays){.input = input,
                              .launch = launch,
                              .habits = calloc(ranks + 1, sizeof(*delays->habits)),
                              .steps = calloc(launch->steps, sizeof(*delays->steps)),
                              .scratch = calloc(launch->steps, sizeof(*delays->scratch))};
    if (!most || !delays->habits || !delays->steps || !delays->scratch)
        return -ENOMEM;
    for (size_t i = 0; i < ranks; i++) {
        delays->habits[i] = habit_of(launch, &launch->ranks.items[i]);
        with_mpi += launch->ranks.items[i].series[RANK_MPI] != NULL;
    }
    delays->has_mpi = 2 * with_mpi > ranks;
    for (size_t i = 0; i < ranks; i++) {
        for (size_t step = 0; step < launch->steps; step++)
            note_extremes(delays, i, step, &most[step]);
    }
    for (size_t step = 0; step < launch->steps; step++)
        delays->steps[step].together = delays->steps[step].slack;
    for (size_t i = 0; i < ranks; i++) {
        for (size_t step = 0; step < launch->steps; step++)
            note_pace(delays, i, step, &most[step]);
    }
    for (size_t step = 0; step < launch->steps; step++)
        settle(delays, &delays->steps[step], &most[step]);
    return 0;
}

void delays_free(struct delays *delays)
{
    free(delays->habits);
    free(delays->steps);
    free(delays->scratch);
}

double delays_lost_to(struct delays *delays, enum cause cause)
{
    double sum = 0;

    for (size_t step = 0; step < delays->launch->steps; step++) {
        delays->scratch[step] = delays->steps[step].longest[cause] * delays->steps[step].cost;
        sum += delays->scratch[step];
    }
    return sum;
}
