/*
 * Finds where a trace's ranks waited for one another, and charges each wait to the rank that caused
 * it. It reads the events once, in memory that grows with the ranks and not with the events.
 */
#pragma once

#include "analysis/annex.h"
#include "trace/placement.h"
#include "trace/sorter.h"
#include "trace/trace.h"

/* Gives the mapping of one process's ticks to cluster time. */
struct wait_clocks {
    void (*place)(const void *data, size_t process, struct placement *placement);
    const void *data;
};

/* Fills the annex's `waits`, `start` and `bin`. A trace without MPI calls leaves them empty. */
int waits_analyse(struct trace *trace, struct wait_clocks clocks, struct annex *annex,
                  struct error *err);

/* The rest is what its three steps share. Times are in cluster time. */

/* One thread's part in a message or a collective. */
struct wait_part {
    int64_t posted; /* when it was ready */
    int64_t before; /* when it last met the same peers; what it waited until then, they know of */
    int64_t from;   /* the call that completed it, in which it may have waited */
    int64_t to;
    uint32_t region;
    uint32_t thread;
};

struct wait_message {
    int sender;
    int receiver;
    uint32_t comm;
    uint32_t tag;
    struct wait_part part;
};

/* In place of a root's rank: whom a member of a collective cannot go on without. */
enum {
    NEEDS_ALL = -1,
    NEEDS_SOME = -2, /* that is up to the library */
};

struct wait_arrival {
    uint32_t comm;
    int needs;
    uint64_t number; /* among the communicator's collectives */
    struct wait_part part;
};

struct wait_parts {
    struct sorter *sends; /* struct wait_message, by channel and then in the order of posting */
    struct sorter *receives;
    struct sorter *arrivals; /* struct wait_arrival, by collective and then by time */
    int64_t start;           /* of the first MPI call; INT64_MAX if there is none */
    int64_t end;
    int64_t *mpi; /* by process, as in struct rank_waits */
};

/* One thread waited for another, which came at `to`. */
struct wait {
    int64_t from;
    int64_t to;
    int64_t before; /* the latecomer's */
    uint32_t thread;
    uint32_t latecomer;
    uint32_t region;
};

/* waits-gather.c: adds each thread's parts to the open sorters. */
int waits_gather(struct trace *trace, struct wait_clocks clocks, struct wait_parts *parts,
                 struct error *err);

/* waits-charge.c: takes struct wait in order of `to`. The annex has its `start` and `bin`. */
int waits_charge(const struct trace *trace, struct sorter *waits, const int64_t *mpi,
                 struct annex *annex, struct error *err);
