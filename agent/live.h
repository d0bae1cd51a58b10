/*
 * Tells the node's daemon which MPI call each thread is in, through shared memory.
 *
 * A back end calls these for each outermost call after MPI_Init and before MPI_Finalize, whether
 * or not there is a trace. `place` is &thread->live.
 */
#pragma once

#include "agent/agent.h"
#include "wire/live.h"

#define LIVE_STORE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

/* Names the calls, after rank_start(). */
void live_name_call(uint32_t call, const char *name) SHARED(live_name_call);

/* MPI_Finalize may wait for other ranks, but is not a rank's time in MPI. */
void live_finalizing(uint64_t ticks) SHARED(live_finalizing);

/* The slow paths of the functions below. */
struct live_thread *live_join(void **place) SHARED(live_join);
void live_refresh(struct live_thread *thread, uint64_t ticks) SHARED(live_refresh);

ALWAYS_INLINE void live_enter(void **place, uint32_t call, uint64_t ticks)
{
    struct live_thread *thread = MOSTLY(*place) ? *place : live_join(place);

    LIVE_STORE(thread->entered, ticks);
    LIVE_STORE(thread->call, call);
    LIVE_STORE(thread->comm, 0);
    LIVE_STORE(thread->account, (thread->account - 2 * ticks) | 1);
}

/* After live_enter(). The arguments are as in struct live_thread. */
ALWAYS_INLINE void live_peer(void **place, uint32_t comm, int32_t peer, int32_t tag)
{
    struct live_thread *thread = *place;

    LIVE_STORE(thread->peer, peer);
    LIVE_STORE(thread->tag, tag);
    LIVE_STORE(thread->comm, comm);
}

ALWAYS_INLINE void live_leave(void **place, uint64_t ticks)
{
    struct live_thread *thread = *place;

    LIVE_STORE(thread->account, (thread->account & ~UINT64_C(1)) + 2 * ticks);
    if (RARELY(ticks >= thread->due))
        live_refresh(thread, ticks);
}
