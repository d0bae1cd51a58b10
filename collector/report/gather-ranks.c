/* Takes what a block has of the job's ranks as wholes. */
#include "collector/report/gather.h"

#include <signal.h>

static const struct rank_row {
    enum counter counter;
    enum rank_series series;
    double scale;
} rank_rows[] = {
    {COUNTER_TASK_CPU_USR, RANK_CPU, 1e-6}, {COUNTER_TASK_CPU_SYS, RANK_CPU, 1e-6},
    {COUNTER_MPI_TIME, RANK_MPI, 1e-6},     {COUNTER_TASK_READ, RANK_IO, 1},
    {COUNTER_TASK_WRITE, RANK_IO, 1},       {COUNTER_TASK_RSS, RANK_RSS, 1},
    {COUNTER_TASK_CPU_SYS, RANK_SYS, 1e-6},
};

/* The job's own command, where it is counted, holds all that its launches used. */
static void add_to_node(struct gather *gather, const struct rank_row *kind)
{
    for (size_t row = gather->first_row; row < gather->end_row; row++) {
        double value = kind->scale * (double)gather->values[0][row];

        if (value >= 0 && kind->series == RANK_CPU)
            gather->node->cpu_used = fmax(gather->node->cpu_used, 0) + value;
        else if (value >= 0 && kind->series == RANK_RSS)
            gather->resident[row] += value;
    }
}

static int add_to_rank(struct gather *gather, const struct input_launch *launch,
                       struct input_rank *rank, const struct rank_row *kind)
{
    float **series = &rank->series[kind->series];
    int r = 0;

    for (size_t row = gather->first_row; r == 0 && row < gather->end_row; row++) {
        int64_t to = gather->block->realtime[row];
        int64_t from = MAX(gather_from(gather, row), MIN(rank->start, to));
        double value = kind->scale * (double)gather->values[0][row];

        if (value < 0)
            continue;
        rank->sampled_to = MAX(rank->sampled_to, to);
        r = kind->series >= RANK_FIRST_LEVEL
                ? series_raise(series, launch, from / 2 + to / 2, value)
                : series_spread(series, launch, from, to, value);
    }
    return r;
}

/* The subject is named after the call. */
static int take_call(struct gather *gather, const struct block_cursor *cursor,
                     struct long_call *call)
{
    int r = gather_values(gather, cursor, COUNTER_MPI_WAIT, true, 0);

    for (size_t row = gather->end_row; r > 0 && row-- > gather->first_row;) {
        int64_t at = gather->block->realtime[row];

        if (gather->values[0][row] < 0 || at <= call->at)
            continue;
        *call = (struct long_call){.at = at,
                                   .seconds = (double)gather->values[0][row] * USEC / SEC,
                                   .peer = -1,
                                   .tag = -1,
                                   .comm = -1};
        text_copy(call->name, sizeof(call->name), cursor->subject.name);
    }
    return r;
}

static int take_argument(struct gather *gather, const struct block_cursor *cursor,
                         enum counter counter, int64_t at, int64_t *argument)
{
    int r = gather_values(gather, cursor, counter, true, 0);

    for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++) {
        if (gather->block->realtime[row] == at)
            *argument = MAX(gather->values[0][row], -1);
    }
    return r;
}

static int take_exit(struct gather *gather, const struct block_cursor *cursor,
                     struct input_rank *rank)
{
    int64_t tick = 0, age = 0, number = 0, code = 0;
    int r = gather_values(gather, cursor, COUNTER_EXIT_AGE, true, 0);

    for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++) {
        if (gather->values[0][row] >= 0) {
            tick = gather->block->realtime[row];
            age = gather->values[0][row];
        }
    }
    if (!tick)
        return r;
    r = take_argument(gather, cursor, COUNTER_EXIT_SIGNAL, tick, &number);
    if (r >= 0)
        r = take_argument(gather, cursor, COUNTER_EXIT_CODE, tick, &code);
    if (number >= 0 && number < NSIG && code >= 0 && code <= UINT8_MAX)
        rank->exit = (struct rank_exit){tick - MIN(age, (tick - rank->start) / USEC) * USEC,
                                        (int)number, (int)code};
    return r;
}

static int take_rank(struct gather *gather, const struct block_cursor *cursor)
{
    const struct place *place =
        place_of_launch(&gather->places, gather->stored->id, cursor->subject.ref);
    struct input_launch *launch = NULL;
    struct input_rank *rank = gather_rank(gather, place, (int32_t)cursor->subject.number, &launch);
    int r = 0;

    if (!place || place->job != gather->job)
        return 0;
    for (size_t i = 0; r >= 0 && i < COUNT_OF(rank_rows); i++) {
        const struct rank_row *kind = &rank_rows[i];

        r = gather_values(gather, cursor, kind->counter, kind->series >= RANK_FIRST_LEVEL, 0);
        if (r > 0 && !place->within_whole)
            add_to_node(gather, kind);
        if (r > 0 && rank)
            r = add_to_rank(gather, launch, rank, kind);
    }
    if (r >= 0 && rank)
        r = take_exit(gather, cursor, rank);
    return r >= 0 && rank ? take_call(gather, cursor, &rank->call) : r;
}

/* They stand under the rank's own subject, which may come before its call's. */
static int take_arguments(struct gather *gather, const struct block_cursor *cursor)
{
    struct input_launch *launch;
    struct input_rank *rank =
        block_has(cursor, COUNTER_MPI_COMM)
            ? gather_rank(gather,
                          place_of_launch(&gather->places, gather->stored->id, cursor->subject.ref),
                          (int32_t)cursor->subject.number, &launch)
            : NULL;
    int r = 0;

    if (!rank)
        return 0;
    r = take_argument(gather, cursor, COUNTER_MPI_COMM, rank->call.at, &rank->call.comm);
    if (r >= 0)
        r = take_argument(gather, cursor, COUNTER_MPI_PEER, rank->call.at, &rank->call.peer);
    return r < 0 ? r
                 : take_argument(gather, cursor, COUNTER_MPI_TAG, rank->call.at, &rank->call.tag);
}

int gather_ranks(struct gather *gather)
{
    int r;

    memset(gather->resident, 0, gather->block->rows * sizeof(*gather->resident));
    r = gather_each(gather, SCOPE_RANK, take_rank);
    for (size_t row = gather->first_row; row < gather->end_row; row++) {
        if (gather->resident[row] > 0)
            gather->node->memory_peak = fmax(gather->node->memory_peak, gather->resident[row]);
    }
    return r < 0 ? r : gather_each(gather, SCOPE_RANK, take_arguments);
}
