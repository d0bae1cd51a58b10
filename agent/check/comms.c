/* Keeps the checker's table of communicators. */
#include "agent/check/comms.h"

#include "agent/mpi/members.h"
#include "base/map.h"
#include "base/text.h"
#include "trace/log-format.h"

static struct {
    struct map comms; /* by handle */
    struct comm world;
    uint32_t last_id;
} self;

static void enter(MPI_Comm handle, struct comm comm)
{
    struct comm *entry = malloc(sizeof(*entry));

    if (entry && map_put(&self.comms, HANDLE_KEY(handle), entry) == 0) {
        *entry = comm;
        return;
    }
    free(entry);
    journal_flag(CHECK_BLIND);
}

void comms_begin(int rank, int size)
{
    self.world = (struct comm){LOG_COMM_WORLD, rank, size, size, false};
    enter(MPI_COMM_SELF, (struct comm){LOG_COMM_SELF, 0, 1, 1, false});
    self.last_id = LOG_COMM_SELF;
}

struct comm comm_find(MPI_Comm handle)
{
    const struct comm *comm =
        handle == MPI_COMM_WORLD ? &self.world : map_get(&self.comms, HANDLE_KEY(handle));

    return comm ? *comm : (struct comm){0};
}

bool comm_is_made_by(const struct function *function)
{
    uint8_t place = function->places[ARG_MADE];

    return place && text_equal(function->parameters[place - 1][0], "MPI_Comm *");
}

void comm_made(struct checked *call)
{
    AUTO(members_free) struct members local = {0};
    AUTO(members_free) struct members remote = {0};
    MPI_Comm made = *ARG(call, MPI_Comm *, MADE);
    MPI_Comm parent = HAS(call, COMM) ? ARG(call, MPI_Comm, COMM) : MPI_COMM_NULL;
    /* One from MPI_Comm_idup cannot be used yet. */
    MPI_Comm like = HAS(call, REQUEST) ? parent : made;
    uint32_t function = function_id(call->function);
    struct comm from = comm_find(parent);
    struct buf *record;
    int inter, rank;

    if (!abi_comm_is_valid(made))
        return;
    comm_drop(made);
    PMPI_Comm_test_inter(like, &inter);
    PMPI_Comm_rank(like, &rank);
    if (!members_of_comm(like, &local, &remote))
        return;
    record = journal_begin(CHECK_COMM);
    /* Two groups that are joined have no parent in common. */
    JOURNAL_PUT(function, inter && !from.inter ? 0 : from.id, inter ? 0 : ARG(call, int, TAG),
                rank);
    members_put(record, &local);
    members_put(record, &remote);
    journal_commit();
    enter(made, (struct comm){++self.last_id, rank, local.count, inter ? remote.count : local.count,
                              inter});
}

void comm_drop(MPI_Comm handle)
{
    if (handle != MPI_COMM_SELF)
        free(map_remove(&self.comms, HANDLE_KEY(handle)));
}
