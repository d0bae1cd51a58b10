/* Reads one node's samples into the input of a report, in one walk. */
#pragma once

#include "analysis/report-ticks.h"
#include "base/cpuset.h"
#include "collector/query/history.h"
#include "collector/query/places.h"
#include "collector/report/spans.h"
#include "collector/users.h"

/* A node of the job. */
struct gathered_node {
    int64_t id;
    ARRAY(struct input_launch *) launches; /* that have ranks on it */
};

/* All zeros but the first six is ready. It keeps its memory from one node to the next. */
struct gather {
    struct report_input *input;
    int64_t job;
    const struct viewer *viewer;
    struct places places;
    const struct spans *to_read;
    const struct spans *with_ranks; /* the time in which the job had any */

    struct walker walker;
    struct history history;

    /* The node at hand. */
    size_t place;
    const struct gathered_node *stored;
    struct input_node *node;
    struct cpuset allowed;
    struct window window; /* one of `to_read` */

    /* The block at hand. Each array has a value for each of its rows. */
    struct block *block;
    size_t first_row, end_row; /* of the window */
    int64_t values[2][CHUNK_TICKS_MAX + 1];
    int64_t throttled[CHUNK_TICKS_MAX + 1];
    double resident[CHUNK_TICKS_MAX + 1];
    struct map sightings;  /* struct task_sighting, by tid, and by tid and start */
    struct map affinities; /* ranges, by the hash of their text */
    ARRAY(struct task_sighting) tasks;
    ARRAY(struct gathered_thread {
        struct tick_thread thread;
        struct block_cursor cursor;
    })
    found;
    ARRAY(struct tick_thread) threads;
    ARRAY(struct tick_use) uses; /* row by row, as are the next */
    ARRAY(struct tick_cpu) cpus;
    size_t cpu_count;
};

typedef int subject_visit(struct gather *gather, const struct block_cursor *cursor);

/* gather.c */

int gather_node(struct gather *gather, size_t place, const struct gathered_node *stored);
void gather_free(struct gather *gather);
DEFINE_AUTO(struct gather *, gather_free)

int gather_each(struct gather *gather, enum scope scope, subject_visit *visit);

/* Fills values[slot]. Gives 1, or 0 if the subject lacks the counter. */
int gather_values(struct gather *gather, const struct block_cursor *cursor, enum counter counter,
                  bool level, int slot);

/* The start of the row's interval. */
static inline int64_t gather_from(const struct gather *gather, size_t row)
{
    const struct block *block = gather->block;

    return block->realtime[row] - (block->monotonic[row] - block->monotonic[row - 1]);
}

/* The job's rank that the node knows by these, and its launch; or NULL. */
struct input_rank *gather_rank(struct gather *gather, const struct place *place, int32_t number,
                               struct input_launch **launch);

/* Each takes its scopes of the block at hand. */
int gather_hosts(struct gather *gather);
int gather_ranks(struct gather *gather);
int gather_threads(struct gather *gather);
void gather_threads_free(struct gather *gather);
