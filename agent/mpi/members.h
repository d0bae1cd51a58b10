/* A group, as ranks of MPI_COMM_WORLD. */
#pragma once

#include "base/buf.h"

#include <mpi.h>

struct members {
    int count;
    int *ranks;
};

/* Gives false if it is empty, or if any member is outside MPI_COMM_WORLD. Free it either way. */
bool members_list(MPI_Group group, struct members *members);

/* Likewise for the group that `get_group` gives. */
bool members_through(MPI_Comm comm, int (*get_group)(MPI_Comm, MPI_Group *),
                     struct members *members);

/* Likewise for both. The remote group stays empty unless it is an intercommunicator. */
bool members_of_comm(MPI_Comm comm, struct members *local, struct members *remote);

void members_free(struct members *members);

uint64_t members_hash(const struct members *members);

/* Appends it to a definition, as log-format.h describes a group. */
void members_put(struct buf *out, const struct members *members);
