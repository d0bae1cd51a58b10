/* Walks a node's blocks for a report. */
#include "collector/report/gather.h"

void gather_free(struct gather *gather)
{
    gather_threads_free(gather);
    history_free(&gather->history);
    places_free(&gather->places);
    free(gather);
}

int gather_each(struct gather *gather, enum scope scope, subject_visit *visit)
{
    struct block_cursor cursor;
    int r = block_subjects(gather->block, scope, &cursor);

    while (r >= 0 && (r = block_next(&cursor)) > 0)
        r = visit(gather, &cursor);
    return MIN(r, 0);
}

int gather_values(struct gather *gather, const struct block_cursor *cursor, enum counter counter,
                  bool level, int slot)
{
    const struct block *block = gather->block;
    int64_t *values = gather->values[slot];
    int r;

    if (!block_has(cursor, counter))
        return 0;
    r = block_values(gather->block, cursor, counter, level, values);
    /* So below 0 is the one sign of a row without a value. */
    for (size_t row = gather->first_row; r == 0 && row < gather->end_row; row++) {
        if (!samples_hold(block, row, gather->window))
            values[row] = NO_VALUE;
    }
    return r < 0 ? r : 1;
}

struct input_rank *gather_rank(struct gather *gather, const struct place *place, int32_t number,
                               struct input_launch **launch)
{
    struct input_rank *rank;

    if (!place || place->job != gather->job || place->hidden || place->launch < 0 ||
        (size_t)place->launch >= gather->input->launches.count)
        return NULL;
    *launch = &gather->input->launches.items[place->launch];
    rank = launch_find_rank(*launch, number);
    /* A job's own command is rank 0 on each of its nodes, of which the store keeps one. */
    return rank && (*launch)->hosts.items[rank->host].node == gather->place ? rank : NULL;
}

static int gather_block(struct block *block, void *data)
{
    struct gather *gather = data;
    int r;

    gather->block = block;
    gather->first_row = 1;
    gather->end_row = block->rows;
    while (gather->first_row < gather->end_row &&
           !samples_hold(block, gather->first_row, gather->window))
        gather->first_row++;
    while (gather->first_row < gather->end_row &&
           !samples_hold(block, gather->end_row - 1, gather->window))
        gather->end_row--;
    if (gather->first_row == gather->end_row)
        return 0;
    if (!db_goes_on(gather->places.db))
        return -EINTR;
    r = gather_hosts(gather);
    if (r == 0)
        r = gather_ranks(gather);
    return r < 0 ? r : gather_threads(gather);
}

int gather_node(struct gather *gather, size_t place, const struct gathered_node *stored)
{
    int r = gather->history.samples
                ? 0
                : history_init(&gather->history, &gather->walker, gather->places.db);
    unsigned allowed = 0;

    if (r < 0)
        return r;
    gather->place = place;
    gather->stored = stored;
    gather->node = &gather->input->nodes.items[place];
    gather->allowed = (struct cpuset){0};
    gather->history.work = 0;
    for (size_t i = 0; r == 0 && i < gather->to_read->of.count; i++) {
        gather->window = gather->to_read->of.items[i];
        r = history_blocks(&gather->history, stored->id, gather->window, gather_block, gather);
    }
    CPUSET_EACH (cpu, &gather->allowed)
        allowed++;
    /* Pages that ranks share are resident in each. */
    if (gather->node->memory_peak > gather->node->memory_limit)
        gather->node->memory_peak = gather->node->memory_limit;
    if (allowed > 0)
        gather->node->cpus_allowed = allowed;
    return r;
}
