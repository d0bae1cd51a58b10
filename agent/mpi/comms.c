/* Keeps the table of communicators, and writes their definitions. */
#include "agent/mpi/comms.h"

#include "agent/agent.h"
#include "agent/mpi/abi.h"
#include "agent/mpi/members.h"
#include "agent/rank.h"
#include "base/map.h"
#include "base/text.h"

struct comm {
    uint32_t id;
    uint64_t key;
    struct map children;  /* from a recipe to how often it was used here */
    struct members peers; /* the group that its peers are ranks of; empty if that is not known */
    bool has_all;         /* the ranks of the world, in any order */
};

static struct {
    pthread_mutex_t lock;
    struct map comms;    /* by handle */
    struct comm orphans; /* the parent of those whose members have none in common */
    uint32_t last_id;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void comm_free(struct comm *comm)
{
    size_t position = 0;

    if (!comm)
        return;
    for (void *uses; (uses = map_next(&comm->children, &position));)
        free(uses);
    map_free(&comm->children);
    members_free(&comm->peers);
    free(comm);
}

static struct comm *enter(MPI_Comm handle, uint32_t id, uint64_t key)
{
    struct comm *comm = malloc(sizeof(*comm));

    /* There is an old entry if the handle was freed from inside another call. */
    comm_free(map_remove(&self.comms, HANDLE_KEY(handle)));
    if (!comm || map_put(&self.comms, HANDLE_KEY(handle), comm) < 0) {
        free(comm);
        return NULL;
    }
    *comm = (struct comm){.id = id, .key = key};
    return comm;
}

void comms_start(int rank)
{
    enter(MPI_COMM_WORLD, LOG_COMM_WORLD, LOG_COMM_WORLD);
    enter(MPI_COMM_SELF, LOG_COMM_SELF, hash_number(LOG_COMM_SELF, (uint64_t)rank));
    self.last_id = LOG_COMM_SELF;
}

/* The key of one more thing that is made by this recipe, or 0 when out of memory. */
static uint64_t next_key(struct comm *parent, uint64_t recipe)
{
    uint64_t *uses = map_get(&parent->children, recipe);

    if (!uses) {
        uses = calloc(1, sizeof(*uses));
        if (!uses || map_put(&parent->children, recipe, uses) < 0) {
            free(uses);
            return 0;
        }
    }
    return hash_number(hash_number(parent->key, recipe), ++*uses);
}

struct origin {
    const char *verb;
    int tag;
    struct comm *shared; /* the parent that all members have */
    uint32_t parent;     /* this member's, for the name */
};

static struct comm *define(MPI_Comm handle, MPI_Comm like, struct origin origin)
{
    AUTO(members_free) struct members local = {0};
    AUTO(members_free) struct members remote = {0};
    struct buf definition = {0};
    uint64_t recipe;
    uint64_t key;

    /* Without a trace it needs only a number, for the daemon. */
    if (!rank_state.recording)
        return enter(handle, ++self.last_id, 0);
    if (!members_of_comm(like, &local, &remote))
        return enter(handle, 0, 0);
    /* The sum is the same on both sides of an intercommunicator. */
    recipe = hash_number(hash_text(members_hash(&local) + members_hash(&remote), origin.verb),
                         (uint64_t)origin.tag);
    key = next_key(origin.shared, recipe);
    if (key == 0)
        return enter(handle, 0, 0);

    buf_put_u8(&definition, LOG_DEFINE_COMM);
    buf_put_varint(&definition, key);
    buf_put_varint(&definition, origin.parent);
    buf_put_text(&definition, origin.verb);
    members_put(&definition, &local);
    members_put(&definition, &remote);
    rank_define(&definition);
    return enter(handle, ++self.last_id, key);
}

/* One that the agent did not see being made is known by its members and its order of first use. */
static struct comm *find(MPI_Comm handle)
{
    struct comm *comm = map_get(&self.comms, HANDLE_KEY(handle));

    if (!comm && abi_comm_is_valid(handle)) {
        KEEP_ERRNO;

        comm = define(handle, handle, (struct origin){.verb = "COMM", .shared = &self.orphans});
    }
    return comm;
}

uint32_t comm_look_up(MPI_Comm comm)
{
    const struct comm *found;
    uint32_t id;

    rank_lock(&self.lock);
    found = find(comm);
    id = found ? found->id : 0;
    rank_unlock(&self.lock);
    return id;
}

static void list_peers(struct comm *comm, MPI_Comm handle)
{
    KEEP_ERRNO;
    int inter = 0, size = 0;

    PMPI_Comm_test_inter(handle, &inter);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!members_through(handle, inter ? PMPI_Comm_remote_group : PMPI_Comm_group, &comm->peers))
        comm->peers.count = 0;
    comm->has_all = !inter && comm->peers.count == size;
}

uint32_t comm_locate(MPI_Comm comm, int *peer)
{
    struct comm *found;
    uint32_t id;

    rank_lock(&self.lock);
    found = find(comm);
    id = found ? found->id : 0;
    if (id && !found->peers.ranks)
        list_peers(found, comm);
    if (id && found->has_all)
        id = LOG_COMM_WORLD;
    *peer = id && *peer >= 0 && *peer < found->peers.count ? found->peers.ranks[*peer] : -1;
    rank_unlock(&self.lock);
    return id;
}

void comm_derived(const char *verb, MPI_Comm parent, int tag, MPI_Comm made, MPI_Comm like)
{
    KEEP_ERRNO;
    struct comm *from;

    if (!abi_comm_is_valid(made))
        return;
    rank_lock(&self.lock);
    from = find(parent);
    define(made, like,
           from ? (struct origin){verb, tag, from, from->id}
                : (struct origin){verb, tag, &self.orphans, 0});
    rank_unlock(&self.lock);
}

void comm_joined(const char *verb, MPI_Comm parent, MPI_Comm made)
{
    KEEP_ERRNO;
    uint32_t parent_id = comm_id(parent);

    if (!abi_comm_is_valid(made))
        return;
    rank_lock(&self.lock);
    define(made, made, (struct origin){verb, 0, &self.orphans, parent_id});
    rank_unlock(&self.lock);
}

uint64_t comm_key_for(MPI_Comm comm, const char *verb)
{
    struct comm *found;
    uint64_t key;

    rank_lock(&self.lock);
    found = find(comm);
    key = found && found->id ? next_key(found, hash_text(0, verb)) : 0;
    rank_unlock(&self.lock);
    return key;
}

void comm_named(MPI_Comm comm, const char *name)
{
    KEEP_ERRNO;
    uint32_t id = comm_id(comm);
    char cut[LOG_NAME_SIZE];

    if (id)
        rank_define_fields(LOG_DEFINE_COMM_NAME, text_copy(cut, sizeof(cut), name), FIELDS(id));
}

void comm_forget(const MPI_Comm *comm)
{
    KEEP_ERRNO;

    if (!comm || *comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF)
        return;
    rank_lock(&self.lock);
    comm_free(map_remove(&self.comms, HANDLE_KEY(*comm)));
    rank_unlock(&self.lock);
}
