/* Lists, hashes and writes the members of groups. */
#include "agent/mpi/members.h"

#include "base/hash.h"
#include "base/macros.h"

bool members_list(MPI_Group group, struct members *members)
{
    AUTO_FREE int *own = NULL;
    MPI_Group world;
    bool known = true;

    if (PMPI_Group_size(group, &members->count) != MPI_SUCCESS || members->count == 0)
        return false;
    own = calloc((size_t)members->count, sizeof(int));
    members->ranks = calloc((size_t)members->count, sizeof(int));
    if (!own || !members->ranks)
        return false;
    for (int i = 0; i < members->count; i++)
        own[i] = i;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, members->count, own, world, members->ranks);
    PMPI_Group_free(&world);
    for (int i = 0; known && i < members->count; i++)
        known = members->ranks[i] != MPI_UNDEFINED;
    return known;
}

bool members_through(MPI_Comm comm, int (*get_group)(MPI_Comm, MPI_Group *),
                     struct members *members)
{
    MPI_Group group;
    bool known;

    if (get_group(comm, &group) != MPI_SUCCESS)
        return false;
    known = members_list(group, members);
    PMPI_Group_free(&group);
    return known;
}

bool members_of_comm(MPI_Comm comm, struct members *local, struct members *remote)
{
    int inter = 0;

    PMPI_Comm_test_inter(comm, &inter);
    return members_through(comm, PMPI_Comm_group, local) &&
           (!inter || members_through(comm, PMPI_Comm_remote_group, remote));
}

void members_free(struct members *members)
{
    free(members->ranks);
}

uint64_t members_hash(const struct members *members)
{
    uint64_t hash = 0;

    for (int i = 0; i < members->count; i++)
        hash = hash_number(hash, (uint64_t)members->ranks[i]);
    return hash;
}

void members_put(struct buf *out, const struct members *members)
{
    const int *ranks = members->ranks;

    buf_put_varint(out, (uint64_t)members->count);
    for (int i = 0, run; i < members->count; i += run) {
        int step = ranks[i] - (i > 0 ? ranks[i - 1] : 0);

        for (run = 1; i + run < members->count && ranks[i + run] - ranks[i + run - 1] == step;)
            run++;
        buf_put_signed(out, step);
        buf_put_varint(out, (uint64_t)run);
    }
}
