/* Non-blocking and persistent operations, from their posting to their completion. */
#pragma once

#include "agent/mpi/call.h"

/* An id that no other operation of the rank has. */
uint64_t request_new_id(void);

/* Before and after a call that starts a transfer. The first sets its `transfer` and `request`. */
void request_post(struct call *call, struct transfer transfer);
void request_posted(struct call *call, MPI_Request request);

/* After a call that makes a persistent request. */
void request_persist(struct transfer transfer, MPI_Request request);

/* Tells the daemon whom a call waits for, if all of its requests have one peer. */
void requests_await(struct call *call, int count, const MPI_Request *requests);

/*
 * Before a call that changes handles: copies them. The last two also give the status, or the
 * statuses, to pass in place of the program's.
 */
void requests_watch(struct call *call, int count, const MPI_Request *requests);
MPI_Status *requests_watch_any(struct call *call, int count, const MPI_Request *requests,
                               MPI_Status *status);
MPI_Status *requests_watch_all(struct call *call, int count, const MPI_Request *requests,
                               MPI_Status *statuses);

/* After it. An index or a count may be MPI_UNDEFINED; without `indices`, they go up from 0. */
void requests_started(struct call *call, const MPI_Request *requests);
void request_done(struct call *call, int index, const MPI_Status *status);
void requests_done(struct call *call, const int *count, const int *indices,
                   const MPI_Status *statuses);
void requests_all_waited(struct call *call, MPI_Request *requests, const MPI_Status *statuses);
void request_freed(struct call *call);
