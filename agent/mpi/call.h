/* One MPI call, from entry to return. This is the hot path, and all of it is inlined. */
#pragma once

#include "agent/live.h"
#include "agent/mpi/abi.h"
#include "agent/mpi/calls.h"
#include "agent/mpi/comms.h"
#include "agent/rank.h"
#include "agent/thread.h"

/* What a call moves. Arguments that MPI will refuse, and MPI_PROC_NULL, give TRANSFER_NONE. */
struct transfer {
    enum {
        TRANSFER_NONE,
        TRANSFER_SEND,
        TRANSFER_RECEIVE,
        TRANSFER_COLLECTIVE,
        TRANSFER_WINDOW,
        TRANSFER_FILE,
    } kind;
    union {
        uint32_t comm;
        uint32_t window;
        uint32_t file;
    };
    uint32_t peer; /* the destination, or a collective's enum log_root */
    uint32_t tag;  /* or a collective's enum log_operation, or a file's log_io_operation */
    uint64_t sent; /* for a file, the bytes to read or write */
    union {
        uint64_t received;
        uint64_t matched; /* of a receive: the id that its matched probe took, or 0 */
    };
};

#define WATCHED_ON_STACK 32

/* The handles that a call may complete, as they were before it. */
struct watch {
    int count;
    uint64_t horizon; /* see handles.h */
    MPI_Request *requests;
    MPI_Status *statuses; /* in place of MPI_STATUSES_IGNORE */
    void *allocated;      /* holds both, if there are many */
    MPI_Request few_requests[WATCHED_ON_STACK];
    MPI_Status few_statuses[WATCHED_ON_STACK];
};

/* Unless a row hands it to a function, its address is never taken and it lives in registers. */
struct call {
    struct thread *thread;
    struct events *events; /* NULL if the call is only counted */
    enum call_id id;
    bool announced; /* its LOG_ENTER is written */
    int result;
    uint64_t entered;
    uint64_t returned;
    uint8_t *premature; /* the record to take back if the call fails */

    /* From a row's `before` to its `after`. */
    struct transfer transfer;
    uint64_t request;   /* the id that was posted */
    uint64_t closing;   /* the HANDLE_KEY of the window or file that the call frees */
    MPI_Status *status; /* in place of MPI_STATUS_IGNORE */
    struct watch watch;
};

/* It follows the call's LOG_ENTER, and takes that one's time. */
#define PUT_AT_ENTRY(call, kind, ...) events_put((call)->events, kind, 0, __VA_ARGS__)
#define PUT_AT_RETURN(call, kind, ...)                                                             \
    events_put((call)->events, kind, (call)->returned, __VA_ARGS__)

/* Writes the call's LOG_ENTER. A poll for which nothing does this is an empty one. */
ALWAYS_INLINE void call_announce(struct call *call)
{
    if (call->announced)
        return;
    call->announced = true;
    events_enter(call->events, call->entered, call->id);
}

/* Gives false for a call that is to be passed on unseen, as one made from inside another is. */
ALWAYS_INLINE bool call_begin(struct call *call, enum call_id id)
{
    struct thread *thread;

    if (RARELY(!atomic_load_explicit(&rank_state.counting, memory_order_acquire)))
        return false;
    thread = thread_get();
    if (RARELY(!thread || thread->in_call))
        return false;
    thread->in_call = true;
    call->thread = thread;
    call->events = thread_events(thread, id);
    call->id = id;
    call->announced = false;
    call->premature = NULL;
    call->transfer = (struct transfer){.kind = TRANSFER_NONE};
    call->watch.allocated = NULL;
    return true;
}

/* Start-up and shutdown are not a rank's time in MPI. */
ALWAYS_INLINE bool call_is_mpi_time(enum call_id id)
{
    return id != CALL_Init && id != CALL_Init_thread && id != CALL_Finalize;
}

ALWAYS_INLINE void call_enter(struct call *call, enum call_id id, uint64_t ticks)
{
    call->entered = ticks;
    call->thread->totals->calls++;
    call->thread->totals->entered = ticks;
    if (call_is_mpi_time(id))
        live_enter(&call->thread->live, id, ticks);
    else if (id == CALL_Finalize)
        live_finalizing(ticks);
}

ALWAYS_INLINE void call_awaits(struct call *call, MPI_Comm comm, int peer, int tag)
{
    uint32_t id = comm == MPI_COMM_WORLD ? LOG_COMM_WORLD : comm_locate(comm, &peer);

    live_peer(&call->thread->live, id, peer, tag);
}

/* Comes just before the library's function. */
ALWAYS_INLINE void call_forward(const struct call *call, enum call_id id, bool is_poll,
                                const void *frame)
{
    struct forwarded *forwarded = &call->thread->forwarded;

    forwarded->events = call->events;
    forwarded->premature = call->premature;
    forwarded->region = (uint16_t)id;
    forwarded->announced = !is_poll;
    forwarded->is_mpi_time = call_is_mpi_time(id);
    PUBLISH(forwarded->frame, frame);
}

/* Comes just after it. Gives false if a jump that seemed to leave the call has ended it already. */
ALWAYS_INLINE bool call_resume(const struct call *call, const void *frame)
{
    if (RARELY(call->thread->forwarded.frame != frame))
        return false;
    PUBLISH(call->thread->forwarded.frame, NULL);
    return true;
}

/* After these two errors a call's outputs are set all the same. */
static __attribute__((noinline, cold, unused)) bool error_is_partial(int code)
{
    return abi_error_class(code) == MPI_ERR_TRUNCATE || abi_error_class(code) == MPI_ERR_IN_STATUS;
}

/* Gives whether the call took effect. */
ALWAYS_INLINE bool call_return(struct call *call, int result)
{
    uint64_t now = rank_ticks();

    call->returned = MAX(now, call->entered);
    call->result = result;
    if (MOSTLY(result == MPI_SUCCESS) || error_is_partial(result))
        return true;
    if (call->premature)
        events_commit(call->events, call->premature);
    if (call->events)
        call_announce(call);
    return false;
}

ALWAYS_INLINE void call_end(struct call *call, enum call_id id)
{
    struct log_totals *totals = call->thread->totals;

    if (MOSTLY(call->announced))
        events_leave(call->events, call->returned);
    else if (call->events)
        events_poll(call->events, id, call->entered, call->returned);
    if (call_is_mpi_time(id)) {
        totals->mpi_ticks += call->returned - call->entered;
        live_leave(&call->thread->live, call->returned);
    }
    totals->returned = call->returned;
    call->thread->in_call = false;
}

/* A status that the agent can read, even if the program wants none. */
ALWAYS_INLINE MPI_Status *call_status(struct call *call, MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE ? call->status : status;
}
