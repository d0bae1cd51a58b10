/* Adds up ranks, launches and the job. */
#include "analysis/report-account.h"

#include <stddef.h>

#define TIME_DIGITS 6
#define SHARE_DIGITS 4

enum part {
    PART_WALL,
    PART_MPI,
    PART_OUTSIDE,
    PART_RUNNING,
    PART_WAITING,
    PART_BLOCKED,
    PART_ASLEEP,
    PART_COUNT
};

/* Seconds; NAN where unknown. */
struct times {
    double of[PART_COUNT];
    double stolen;
};

static struct times times_of(const struct delays *delays, size_t place)
{
    const struct input_rank *rank = &delays->launch->ranks.items[place];
    const struct rank_trace *trace = &rank->trace;
    struct split total = delays_total(delays, place);
    double wall = trace->end ? seconds_between(trace->start, trace->end)
                             : seconds_between(rank->start, rank->end);
    double counted = total.running + total.waiting + total.blocked + total.asleep;
    /* Time without samples is taken to have gone as the rest did. */
    double scale = counted > 0 ? wall / counted : NAN;
    /* Its first and last moments have no samples either, but those are not in MPI. */
    double reach = wall - 2 * (double)delays->input->interval / SEC;
    double gaps = total.sampled > 0 ? fmax(reach / total.sampled, 1) : 1;
    double mpi = NAN;

    if (trace->end && trace->mpi > 0)
        mpi = MIN(trace->mpi, wall);
    else if (rank->series[RANK_MPI])
        mpi = MIN(series_sum(rank->series[RANK_MPI], delays->launch->steps) * gaps, wall);
    return (struct times){{wall, mpi, wall - mpi, total.running * scale, total.waiting * scale,
                           total.blocked * scale, total.asleep * scale},
                          series_sum(rank->series[RANK_STOLEN], delays->launch->steps) * scale};
}

static int set_times(json_t *object, const struct times *times)
{
    static const char *const names[PART_COUNT] = {"wall",      "mpi",     "outside_mpi", "running",
                                                  "runq_wait", "blocked", "asleep"};
    int r = 0;

    for (size_t i = 0; r == 0 && i < PART_COUNT; i++)
        r = json_object_set_new(object, names[i], json_rounded(times->of[i], TIME_DIGITS));
    return r;
}

static double sum_if_any(const struct input_launch *launch, const float *series)
{
    return series ? series_sum(series, launch->steps) : NAN;
}

static json_t *describe_rank(const struct delays *delays, const struct input_rank *rank,
                             const struct times *times)
{
    const struct input_launch *launch = delays->launch;
    double cpu = rank->trace.cpu > 0 ? rank->trace.cpu : sum_if_any(launch, rank->series[RANK_CPU]);
    double rss = series_most(rank->series[RANK_RSS], launch->steps);
    double caused = launch->traced ? series_sum(rank->series[RANK_CAUSED], launch->steps) : NAN;
    AUTO_JSON json_t *row =
        json_pack("{si si so si so}", "launch", launch->number, "rank", rank->rank, "node",
                  json_text(node_of_rank(delays->input, launch, rank)->name), "pid", rank->pid,
                  "name", json_text(rank->name));

    if (set_times(row, times) < 0 ||
        json_object_set_new(row, "stolen", json_rounded(times->stolen, TIME_DIGITS)) < 0 ||
        json_object_set_new(row, "cpu", json_rounded(cpu, TIME_DIGITS)) < 0 ||
        json_object_set_new(row, "rss_max", json_rounded(rss > 0 ? rss : NAN, 0)) < 0 ||
        json_object_set_new(row, "caused_wait", json_rounded(caused, TIME_DIGITS)) < 0)
        return NULL;
    return TAKE(row);
}

/* Means over the ranks that have each part, and the most of each. */
struct summary {
    struct times mean;
    struct times most;
    double counts[PART_COUNT];
};

static void summary_add(struct summary *summary, const struct times *times)
{
    for (size_t i = 0; i < PART_COUNT; i++) {
        double *mean = &summary->mean.of[i];

        if (isnan(times->of[i]))
            continue;
        *mean += (times->of[i] - *mean) / ++summary->counts[i];
        summary->most.of[i] = MAX(summary->most.of[i], times->of[i]);
    }
}

static json_t *describe_launch(const struct input_launch *launch, struct summary *summary)
{
    AUTO_JSON json_t *mean = launch->ranks.count > 0 ? json_object() : json_null();
    double balance, communication;

    for (size_t i = 0; i < PART_COUNT; i++) {
        if (summary->counts[i] == 0)
            summary->mean.of[i] = summary->most.of[i] = NAN;
    }
    balance = summary->mean.of[PART_OUTSIDE] / summary->most.of[PART_OUTSIDE];
    communication = summary->most.of[PART_OUTSIDE] / summary->most.of[PART_WALL];
    if (launch->ranks.count > 0 && set_times(mean, &summary->mean) < 0)
        return NULL;
    return json_pack(
        "{si so sI so so sb sb so so so sO}", "launch", launch->number, "name",
        json_text(launch->name), "size", (json_int_t)MAX(launch->size, launch->ranks.count),
        "start", json_seconds(launch->start), "end",
        launch->ended ? json_seconds(launch->end) : json_null(), "traced", launch->traced,
        "checked", launch->checked, "load_balance", json_rounded(balance, SHARE_DIGITS),
        "communication_efficiency", json_rounded(communication, SHARE_DIGITS),
        "parallel_efficiency", json_rounded(balance * communication, SHARE_DIGITS), "mean", mean);
}

int account_launch(const struct delays *delays, json_t *launches, json_t *ranks)
{
    const struct input_launch *launch = delays->launch;
    struct summary summary = {0};

    for (size_t i = 0; i < launch->ranks.count; i++) {
        struct times times = times_of(delays, i);

        summary_add(&summary, &times);
        if (json_array_append_new(ranks, describe_rank(delays, &launch->ranks.items[i], &times)) <
            0)
            return -ENOMEM;
    }
    return json_array_append_new(launches, describe_launch(launch, &summary)) < 0 ? -ENOMEM : 0;
}

/* Of the nodes that have the field; NAN if none has. */
static double sum_over_nodes(const struct report_input *input, size_t offset)
{
    double sum = NAN;

    for (size_t i = 0; i < input->nodes.count; i++) {
        double value;

        memcpy(&value, (const char *)&input->nodes.items[i] + offset, sizeof(value));
        if (!isnan(value))
            sum = isnan(sum) ? value : sum + value;
    }
    return sum;
}

#define NODES(field) sum_over_nodes(input, offsetof(struct input_node, field))

static json_t *member_of(const json_t *launch, const char *name)
{
    return launch ? json_object_get(launch, name) : json_null();
}

json_t *account_job(const struct report_input *input, const json_t *launches)
{
    double wall = seconds_between(input->start, input->end);
    double seen = (double)input->nodes.count;
    /* The nodes on which it was not seen are taken to be like the rest. */
    double all = input->nodes_given > seen ? input->nodes_given / seen : 1;
    const json_t *longest = NULL;
    int64_t length = -1;

    for (size_t i = 0; i < input->launches.count; i++) {
        const struct input_launch *launch = &input->launches.items[i];

        if (launch->end - launch->start > length) {
            length = launch->end - launch->start;
            longest = json_array_get(launches, i);
        }
    }
    return json_pack(
        "{so sO sO sO sO s{so so so so} s{so so} s{so so so} s{so so}}", "wall",
        json_rounded(wall, TIME_DIGITS), "launch", member_of(longest, "launch"), "load_balance",
        member_of(longest, "load_balance"), "communication_efficiency",
        member_of(longest, "communication_efficiency"), "parallel_efficiency",
        member_of(longest, "parallel_efficiency"), "cpus", "given",
        json_rounded(all * NODES(cpus_given), 0), "allowed", json_rounded(NODES(cpus_allowed), 0),
        "used", json_rounded(NODES(cpu_used) / wall, 3), "seconds",
        json_rounded(NODES(cpu_used), TIME_DIGITS), "memory", "given",
        json_rounded(all * NODES(memory_limit), 0), "peak", json_rounded(NODES(memory_peak), 0),
        "gpus", "given", json_rounded(all * NODES(gpus_given), 0), "used",
        json_rounded(NODES(gpu_used) / wall, 3), "memory_peak",
        json_rounded(NODES(gpu_memory_peak), 0), "energy", "cpu",
        json_rounded(NODES(cpu_energy), 1), "gpu", json_rounded(NODES(gpu_energy), 1));
}
