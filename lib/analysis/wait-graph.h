/*
 * A launch that stands still: who waits in which MPI call for whom, and the cycle if there is one.
 * All it knows is one sampled call of each rank, so it names the likeliest cause. To prove a
 * deadlock takes every operation that is open, which only check-deadlocks.c has.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/limits.h"

#define WAIT_UNKNOWN (-1) /* in place of a peer, a tag or an index */

enum waiter_state {
    WAITER_BUSY,    /* it has made progress within the timeout, or nothing is known of it */
    WAITER_IN_CALL, /* one MPI call */
    WAITER_IDLE,    /* outside MPI, without using a CPU or doing I/O */
    WAITER_ENDED,
};

struct waiter {
    int rank;
    enum waiter_state state;
    int64_t since;
    const char *node; /* may be NULL */

    char call[LIVE_CALL_NAME_SIZE];
    uint32_t comm; /* these three are as in struct live_thread */
    int peer;
    int tag;

    int awaits; /* from wait_graph_solve(): the index of one that it waits for */
};

/* All zeros is an empty one. */
struct wait_graph {
    ARRAY(struct waiter) waiters; /* the caller adds one for each rank of the launch */
    ARRAY(int) cycle;             /* indexes; each waits for the next, and the last for the first */
    ARRAY(int) causes; /* ranks, in order: the cycle's, or else those that are not in MPI */
};

void wait_graph_free(struct wait_graph *graph);

/* Whether no rank is busy and some have not ended. If so, `since` is when the last one stopped. */
bool wait_graph_stands_still(const struct wait_graph *graph, int64_t *since);

/* The same for a whole launch. One process that sleeps may be a shell, so that is no hang. */
bool wait_graph_hangs(const struct wait_graph *graph, int64_t *since);

/*
 * Sorts the waiters by rank, and finds the rest, in linear time after that. A rank in a collective
 * of the world waits for one that is not in it. Gives 0 or -ENOMEM.
 */
int wait_graph_solve(struct wait_graph *graph);

/* After it. Appends one sentence without its full stop: the cycle, or else what holds the rest. */
void wait_graph_tell_cause(const struct wait_graph *graph, struct buf *text);

/* Appends a few lines, each with its newline. Ranks that do the same share one. */
void wait_graph_tell_ranks(const struct wait_graph *graph, struct buf *text);

/* Appends rising ranks, as in "rank 3", "ranks 0-2,5" and "212 ranks (0,2,4,6,...)". */
void wait_tell_ranks(struct buf *text, const int *ranks, size_t count);
