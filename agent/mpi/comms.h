/*
 * Communicators, named alike in all their members without a message between them.
 *
 * A communicator's key is a hash of its parent's key, how it was made, its members, and how many
 * such came before. MPI has every member make those calls in one order, so they all get one key.
 */
#pragma once

#include <mpi.h>
#include <stdint.h>

#include "trace/log-format.h"

/* Once, when MPI has been initialized. */
void comms_start(int rank);

uint32_t comm_look_up(MPI_Comm comm);

/* Its number in the log, or 0 if it is null or has members outside MPI_COMM_WORLD. */
static inline uint32_t comm_id(MPI_Comm comm)
{
    return comm == MPI_COMM_WORLD ? LOG_COMM_WORLD : comm_look_up(comm);
}

/* Its number for the daemon, as in struct live_thread. It makes `peer` a rank of the world. */
uint32_t comm_locate(MPI_Comm comm, int *peer);

/* After all members made `made` from one parent. `like` has its groups, and is ready for use. */
void comm_derived(const char *verb, MPI_Comm parent, int tag, MPI_Comm made, MPI_Comm like);

/* After two groups, each with a parent of its own, made an intercommunicator. */
void comm_joined(const char *verb, MPI_Comm parent, MPI_Comm made);

/* The key of a window or a file that all members have just made, or 0 where comm_id() is. */
uint64_t comm_key_for(MPI_Comm comm, const char *verb);

void comm_named(MPI_Comm comm, const char *name);

/* Before it is freed: afterwards, another thread may be given the same handle. */
void comm_forget(const MPI_Comm *comm);
