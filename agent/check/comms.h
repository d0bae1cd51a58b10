/* Communicators: each is recorded with its making, from which its members are matched later. */
#pragma once

#include "agent/check/call.h"

/* All zeros for one that is not valid, or that reaches outside MPI_COMM_WORLD. */
struct comm {
    uint32_t id;
    int rank;
    int size;
    int peers; /* the size, or that of the remote group */
    bool inter;
};

void comms_begin(int rank, int size);
struct comm comm_find(MPI_Comm handle);

/* Whether the function gives a new communicator. */
bool comm_is_made_by(const struct function *function);

/* After such a call has succeeded. */
void comm_made(struct checked *call);

void comm_drop(MPI_Comm handle);
