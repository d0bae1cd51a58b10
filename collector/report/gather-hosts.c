/* Takes what a block has of the node itself, of its ports, and of the job's cgroup. */
#include "collector/report/gather.h"

#define MICRO 1e-6

/* A rise of a counter with a `pace` covers the microseconds that the pace rose by. */
static const struct host_row {
    enum scope scope;
    enum counter counter;
    enum counter pace;
    enum host_series series;
    double scale;
} host_rows[] = {
    {SCOPE_NODE, COUNTER_PRESSURE_MEMORY, COUNTER_NONE, HOST_MEMORY_STALL, MICRO},
    {SCOPE_NODE, COUNTER_DISK_READ, COUNTER_NONE, HOST_DISK, 1},
    {SCOPE_NODE, COUNTER_DISK_WRITE, COUNTER_NONE, HOST_DISK, 1},
    {SCOPE_NODE, COUNTER_FS_BOTH, COUNTER_FS_TIME, HOST_FS, 1},
    {SCOPE_NODE, COUNTER_NET_RX, COUNTER_NONE, HOST_NET, 1},
    {SCOPE_NODE, COUNTER_NET_TX, COUNTER_NONE, HOST_NET, 1},
    {SCOPE_NODE, COUNTER_SWAP_IN, COUNTER_PAGING_TIME, HOST_SWAP_IN, 1},
    {SCOPE_NODE, COUNTER_TCP_SEGMENTS, COUNTER_TCP_TIME, HOST_SEGMENTS, 1},
    {SCOPE_NODE, COUNTER_TCP_RETRANSMITS, COUNTER_TCP_TIME, HOST_RETRANSMITS, 1},
    {SCOPE_NODE, COUNTER_MEM_AVAILABLE, COUNTER_NONE, HOST_AVAILABLE, 1},
    {SCOPE_NODE, COUNTER_MEM_USED, COUNTER_NONE, HOST_USED, 1},
    {SCOPE_JOB, COUNTER_CGROUP_MEMORY, COUNTER_NONE, HOST_JOB_MEMORY, 1},
};

enum keeping {
    KEEP_LATEST,
    KEEP_MOST,
    KEEP_INTEGRAL, /* of a level over the job's seconds */
    KEEP_SUM,      /* of rises */
};

#define FIELD(name) offsetof(struct input_node, name)

static const struct node_row {
    enum scope scope;
    enum counter counter;
    enum counter pace;
    enum keeping keeping;
    size_t field;
    double scale;
} node_rows[] = {
    {SCOPE_NODE, COUNTER_ENERGY, COUNTER_ENERGY_TIME, KEEP_SUM, FIELD(cpu_energy), MICRO},
    {SCOPE_JOB, COUNTER_CGROUP_THROTTLED, COUNTER_NONE, KEEP_SUM, FIELD(throttled), MICRO},
    {SCOPE_JOB, COUNTER_CGROUP_MEMORY_LIMIT, COUNTER_NONE, KEEP_LATEST, FIELD(memory_limit), 1},
    {SCOPE_JOB, COUNTER_CGROUP_QUOTA, COUNTER_NONE, KEEP_LATEST, FIELD(cpu_quota), 1e-3},
    {SCOPE_JOB, COUNTER_JOB_CPUS, COUNTER_NONE, KEEP_LATEST, FIELD(cpus_given), 1},
    {SCOPE_JOB, COUNTER_JOB_CORES, COUNTER_NONE, KEEP_LATEST, FIELD(cores_given), 1},
    {SCOPE_JOB, COUNTER_JOB_NODES, COUNTER_NONE, KEEP_MOST, FIELD(nodes_given), 1},
    {SCOPE_JOB, COUNTER_JOB_GPUS, COUNTER_NONE, KEEP_LATEST, FIELD(gpus_given), 1},
    {SCOPE_JOB, COUNTER_JOB_GPU_USE, COUNTER_NONE, KEEP_INTEGRAL, FIELD(gpu_used), 1e-4},
    {SCOPE_JOB, COUNTER_JOB_GPU_MEMORY, COUNTER_NONE, KEEP_MOST, FIELD(gpu_memory_peak), 1},
    {SCOPE_JOB, COUNTER_JOB_GPU_POWER, COUNTER_NONE, KEEP_INTEGRAL, FIELD(gpu_energy), 1e-3},
};

/* The share of the time from `from` to `to` that lies between `start` and `end`. */
static double share_within(int64_t from, int64_t to, int64_t start, int64_t end)
{
    return to > from ? (double)MAX(MIN(to, end) - MAX(from, start), 0) / (double)(to - from) : 0;
}

/* Puts the counter's values into slot 0, and the starts of the times that they cover into slot 1.
 */
static int load(struct gather *gather, const struct block_cursor *cursor, enum counter counter,
                enum counter pace, bool level)
{
    int r = gather_values(gather, cursor, counter, level, 0);
    int paced = r > 0 && pace ? gather_values(gather, cursor, pace, false, 1) : 0;
    int64_t *from = gather->values[1];

    for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++) {
        int64_t to = gather->block->realtime[row];

        from[row] = paced > 0 && from[row] > 0 ? to - MIN(from[row], to / USEC) * USEC
                                               : gather_from(gather, row);
    }
    return paced < 0 ? paced : r;
}

/* Enters what load() gave into each launch that ran on the node at the time. */
static int enter_series(struct gather *gather, enum host_series which, double scale)
{
    const int64_t *values = gather->values[0], *from = gather->values[1];
    const int64_t *to = gather->block->realtime;
    int r = 0;

    for (size_t i = 0; i < gather->stored->launches.count; i++) {
        struct input_launch *launch = gather->stored->launches.items[i];
        float **series;

        if (launch->start >= to[gather->end_row - 1] ||
            launch->end + SURVEY_PERIOD < from[gather->first_row])
            continue;
        series = &launch_find_host(launch, gather->place)->series[which];
        for (size_t row = gather->first_row; r == 0 && row < gather->end_row; row++) {
            double share =
                values[row] > 0 ? share_within(from[row], to[row], launch->start, launch->end) : 0;
            double value = scale * (double)values[row];

            if (share > 0 && which >= HOST_FIRST_LEVEL)
                r = series_raise(series, launch, from[row] / 2 + to[row] / 2, value);
            else if (share > 0)
                r = series_spread(series, launch, MAX(from[row], launch->start),
                                  MIN(to[row], launch->end), share * value);
        }
    }
    return r;
}

static void enter_field(struct gather *gather, const struct node_row *kind)
{
    double *field = (double *)(void *)((char *)gather->node + kind->field);
    const int64_t *values = gather->values[0], *from = gather->values[1];

    for (size_t row = gather->first_row; row < gather->end_row; row++) {
        int64_t to = gather->block->realtime[row];
        double value = kind->scale * (double)values[row];

        if (values[row] < 0)
            continue;
        if (kind->keeping == KEEP_INTEGRAL)
            value *= seconds_between(from[row], to);
        if (kind->keeping >= KEEP_INTEGRAL)
            *field = fmax(*field, 0) +
                     value * share_within(from[row], to, gather->input->start, gather->input->end);
        else
            *field = kind->keeping == KEEP_MOST ? fmax(*field, value) : value;
    }
}

static int take_rows(struct gather *gather, const struct block_cursor *cursor, enum scope scope)
{
    int r = 0;

    for (const struct host_row *row = host_rows; r >= 0 && row < host_rows + COUNT_OF(host_rows);
         row++) {
        r = row->scope != scope
                ? 0
                : load(gather, cursor, row->counter, row->pace, row->series >= HOST_FIRST_LEVEL);
        if (r > 0)
            r = enter_series(gather, row->series, row->scale);
    }
    for (const struct node_row *row = node_rows; r >= 0 && row < node_rows + COUNT_OF(node_rows);
         row++) {
        r = row->scope != scope
                ? 0
                : load(gather, cursor, row->counter, row->pace, row->keeping != KEEP_SUM);
        if (r > 0)
            enter_field(gather, row);
    }
    return r;
}

/* Sets `*at` to the latest tick in which the counter rose. */
static int note_rise(struct gather *gather, const struct block_cursor *cursor, enum counter counter,
                     int64_t *at)
{
    int r = gather_values(gather, cursor, counter, false, 0);

    for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++) {
        if (gather->values[0][row] > 0)
            *at = gather->block->realtime[row];
    }
    return r;
}

static int take_node(struct gather *gather, const struct block_cursor *cursor)
{
    int r = take_rows(gather, cursor, SCOPE_NODE);

    return r < 0 ? r : note_rise(gather, cursor, COUNTER_OOM_KILLS, &gather->node->node_oom_at);
}

static int take_job(struct gather *gather, const struct block_cursor *cursor)
{
    const struct place *place =
        place_of_job(&gather->places, gather->stored->id, cursor->subject.ref);
    int r;

    if (!place || place->job != gather->job)
        return 0;
    r = take_rows(gather, cursor, SCOPE_JOB);
    if (r >= 0)
        r = note_rise(gather, cursor, COUNTER_CGROUP_OOM_KILLS, &gather->node->oom_at);
    if (r >= 0)
        r = gather_values(gather, cursor, COUNTER_CGROUP_THROTTLED, false, 0);
    for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++)
        gather->throttled[row] = MAX(gather->values[0][row], 0);
    return r;
}

/* Enters the time that the port's bytes took on the wire. */
static int take_direction(struct gather *gather, const struct block_cursor *cursor,
                          enum counter counter, enum host_series series)
{
    int64_t *bytes = gather->values[0], *speed = gather->values[1];
    int r = gather_values(gather, cursor, COUNTER_NET_SPEED, true, 1);

    if (r > 0)
        r = gather_values(gather, cursor, counter, false, 0);
    for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++) {
        int64_t from = gather_from(gather, row), length = gather->block->realtime[row] - from;
        double use = speed[row] > 0 && bytes[row] > 0
                         ? fmin((double)bytes[row] * SEC / (double)speed[row] / (double)length, 1)
                         : 0;

        if (use > gather->node->link_use) {
            gather->node->link_use = use;
            gather->node->link_speed = (double)speed[row];
        }
        bytes[row] = (int64_t)(use * (double)length);
        speed[row] = from;
    }
    return r > 0 ? enter_series(gather, series, 1.0 / SEC) : r;
}

static int take_port(struct gather *gather, const struct block_cursor *cursor)
{
    int r = take_direction(gather, cursor, COUNTER_NET_RX, HOST_WIRE_IN);

    return r < 0 ? r : take_direction(gather, cursor, COUNTER_NET_TX, HOST_WIRE_OUT);
}

int gather_hosts(struct gather *gather)
{
    int r;

    for (size_t row = gather->first_row; row < gather->end_row; row++) {
        int64_t from = gather_from(gather, row), to = gather->block->realtime[row];

        gather->throttled[row] = 0;
        gather->node->sampled += seconds_between(from, to) *
                                 share_within(from, to, gather->input->start, gather->input->end);
    }
    r = gather_each(gather, SCOPE_NODE, take_node);
    if (r == 0)
        r = gather_each(gather, SCOPE_JOB, take_job);
    return r < 0 ? r : gather_each(gather, SCOPE_DEVICE, take_port);
}
