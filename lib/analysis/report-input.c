/* Builds and frees the input of a report. */
#include "analysis/report-input.h"

static void launch_free(struct input_launch *launch)
{
    for (size_t i = 0; i < launch->ranks.count; i++) {
        struct input_rank *rank = &launch->ranks.items[i];

        for (size_t k = 0; k < RANK_SERIES_COUNT; k++)
            free(rank->series[k]);
        for (size_t k = 0; k < rank->rivals.count; k++)
            free(rank->rivals.items[k].series);
        free(rank->rivals.items);
    }
    for (size_t i = 0; i < launch->hosts.count; i++) {
        for (size_t k = 0; k < HOST_SERIES_COUNT; k++)
            free(launch->hosts.items[i].series[k]);
    }
    free(launch->ranks.items);
    free(launch->hosts.items);
    map_free(&launch->host_of_node);
    json_decref(launch->imported);
}

void report_input_free(struct report_input *input)
{
    for (size_t i = 0; i < input->launches.count; i++)
        launch_free(&input->launches.items[i]);
    for (size_t i = 0; i < input->nodes.count; i++)
        free(input->nodes.items[i].name);
    free(input->launches.items);
    free(input->nodes.items);
}

struct input_node *input_add_node(struct report_input *input, const char *name)
{
    AUTO_FREE char *copy = strdup(name);
    struct input_node *node = copy ? array_add(&input->nodes) : NULL;

    if (node)
        *node = (struct input_node){.name = TAKE(copy),
                                    .cpus_given = NAN,
                                    .cores_given = NAN,
                                    .nodes_given = NAN,
                                    .throttled = NAN,
                                    .link_speed = NAN,
                                    .cpus_allowed = NAN,
                                    .cpu_quota = NAN,
                                    .cpu_used = NAN,
                                    .memory_limit = NAN,
                                    .memory_peak = NAN,
                                    .gpus_given = NAN,
                                    .gpu_used = NAN,
                                    .gpu_memory_peak = NAN,
                                    .cpu_energy = NAN,
                                    .gpu_energy = NAN};
    return node;
}

struct input_host *launch_find_host(const struct input_launch *launch, size_t node)
{
    uintptr_t place = (uintptr_t)map_get(&launch->host_of_node, node);

    return place ? &launch->hosts.items[place - 1] : NULL;
}

struct input_rank *input_add_rank(struct input_launch *launch, int32_t rank, size_t node)
{
    struct input_host *host = launch_find_host(launch, node);
    struct input_rank *added;

    if (!host) {
        host = array_add(&launch->hosts);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds places, which never move */
        if (!host || map_put(&launch->host_of_node, node, (void *)launch->hosts.count) < 0)
            return NULL;
        host->node = node;
    }
    added = array_add(&launch->ranks);
    if (added) {
        added->rank = rank;
        added->host = (size_t)(host - launch->hosts.items);
    }
    return added;
}

void launch_cut(struct input_launch *launch, int64_t interval, size_t most)
{
    int64_t ticks;

    launch->zero = launch->start - launch->start % interval;
    ticks = MAX(launch->end - launch->zero, 0) / interval + 1;
    launch->step = ((ticks - 1) / (int64_t)most + 1) * interval;
    launch->steps = (size_t)((ticks * interval - 1) / launch->step + 1);
}

void trace_set_signal(struct rank_trace *trace, int number)
{
    trace->signal = number;
    snprintf(trace->ending, sizeof(trace->ending), "died of signal %d (%s)", number,
             strsignal(number));
}

void launch_take_exits(struct input_launch *launch)
{
    for (size_t i = 0; i < launch->ranks.count; i++) {
        if (launch->ranks.items[i].trace.ending_known)
            return;
    }
    launch->by_exits = true;
    for (size_t i = 0; i < launch->ranks.count; i++) {
        struct input_rank *rank = &launch->ranks.items[i];

        rank->trace.ending_known = rank->exit.at != 0;
        if (rank->exit.signal)
            trace_set_signal(&rank->trace, rank->exit.signal);
        else if (rank->exit.code)
            snprintf(rank->trace.ending, sizeof(rank->trace.ending), "exited with status %d",
                     rank->exit.code);
    }
}

static int by_rank(const void *key, const void *item)
{
    return ORDER(*(const int32_t *)key, ((const struct input_rank *)item)->rank);
}

struct input_rank *launch_find_rank(const struct input_launch *launch, int32_t rank)
{
    if (launch->ranks.count == 0)
        return NULL;
    return bsearch(&rank, launch->ranks.items, launch->ranks.count, sizeof(struct input_rank),
                   by_rank);
}

/* What lies outside the launch counts for its first step or its last. */
static size_t step_of(const struct input_launch *launch, int64_t time)
{
    return MIN((size_t)(MAX(time - launch->zero, 0) / launch->step), launch->steps - 1);
}

static bool series_make(float **series, const struct input_launch *launch)
{
    if (!*series)
        *series = calloc(launch->steps, sizeof(**series));
    return *series;
}

int series_spread(float **series, const struct input_launch *launch, int64_t from, int64_t to,
                  double amount)
{
    size_t step = step_of(launch, from);

    if (!series_make(series, launch))
        return -ENOMEM;
    for (int64_t edge = launch->zero + (int64_t)(step + 1) * launch->step;
         edge < to && step + 1 < launch->steps; edge += launch->step) {
        double part = amount * (double)(edge - from) / (double)(to - from);

        (*series)[step++] += (float)part;
        amount -= part;
        from = edge;
    }
    (*series)[step] += (float)amount;
    return 0;
}

int series_raise(float **series, const struct input_launch *launch, int64_t at, double level)
{
    size_t step = step_of(launch, at);

    if (!series_make(series, launch))
        return -ENOMEM;
    (*series)[step] = MAX((*series)[step], (float)level);
    return 0;
}

double series_sum(const float *series, size_t steps)
{
    double sum = 0;

    for (size_t i = 0; series && i < steps; i++)
        sum += series[i];
    return sum;
}

double series_most(const float *series, size_t steps)
{
    double most = 0;

    for (size_t i = 0; series && i < steps; i++)
        most = MAX(most, series[i]);
    return most;
}
