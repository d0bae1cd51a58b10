/* A thread that tells `run`, which may be on another host, whether this rank makes progress. */
#pragma once

#include "trace/log-checks.h"

#include <stdatomic.h>

/* Calls change these under the checker's lock, and the thread only reads them. */
struct activity {
    _Atomic uint64_t progress;
    _Atomic uint64_t polls;
    _Atomic uint64_t blocked; /* threads in calls that wait */
    atomic_bool poll_wanted;  /* except this: the next empty poll is to be recorded */
};

extern struct activity activity;

static inline void activity_add(_Atomic uint64_t *counter, int step)
{
    atomic_store_explicit(counter,
                          atomic_load_explicit(counter, memory_order_relaxed) + (uint64_t)step,
                          memory_order_relaxed);
}

bool pulse_start(struct check_header *header, int rank, int size);

/* Ends the thread. The last pulse says that the rank is still, and waits for nothing. */
void pulse_stop(void);
