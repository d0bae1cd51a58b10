/*
 * What the program's requests, or its matched messages, stand for.
 *
 * MPI may give a handle to one thread before another, whose call freed it, has been here to say
 * so. So a handle can have several entries, and a call that may free one notes the horizon first:
 * its entry is the newest of those that were there by then.
 */
#pragma once

#include "agent/mpi/call.h"
#include "base/map.h"

struct pending {
    struct transfer transfer;
    uint64_t request; /* its id in the log; 0 while a persistent request is not active */
    bool persistent;
    struct awaited {
        uint32_t comm;
        int32_t peer;
        int32_t tag;
    } awaited; /* for live_peer(), by a call that waits for it */
};

struct handles {
    pthread_mutex_t lock;
    struct map map;             /* to a list of struct handle_entry, newest first */
    struct handle_entry *spare; /* kept for the next request */
    _Atomic uint64_t added;
};

#define HANDLES_EMPTY                                                                              \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

static inline uint64_t handles_horizon(struct handles *handles)
{
    return atomic_load_explicit(&handles->added, memory_order_relaxed);
}

/* Out of memory, the handle stays unknown, and its completion goes unrecorded. */
void handles_add(struct handles *handles, uint64_t key, const struct pending *pending);

/* Removes an entry and gives a copy of it. Gives false if there is none. */
bool handles_take(struct handles *handles, uint64_t key, uint64_t horizon, struct pending *pending);

/* Whom the newest entry of a handle awaits; all zeros if there is none. */
struct awaited handles_awaited(struct handles *handles, uint64_t key);
