/* Matches communicators across ranks: by parent, making, members, and how many such came before. */
#include "analysis/check-replay.h"

static uint64_t hash_bytes(struct reader bytes)
{
    uint64_t hash = 0;

    while (reader_left(&bytes) > 0)
        hash = hash_number(hash, reader_u8(&bytes));
    return hash;
}

static struct group *add_group(struct replay *replay, uint64_t key, int size, int first_size)
{
    struct group *group = malloc(sizeof(*group));
    uint64_t *members = calloc((size_t)size, sizeof(*members));

    if (!group || !members || map_put(&replay->groups, key, group) < 0) {
        free(group);
        free(members);
        replay->failed = true;
        return NULL;
    }
    *group = (struct group){key, members, size, first_size};
    return group;
}

/* Its members are the ranks from `first` on. */
static void link_predefined(struct replay *replay, struct check_comm *comm, uint64_t key, int first,
                            int size, int rank)
{
    struct group *group = map_get(&replay->groups, key);

    if (!group) {
        group = add_group(replay, key, size, size);
        for (int i = 0; group && i < size; i++)
            group->members[i] = (uint64_t)first + (uint64_t)i;
    }
    *comm = (struct check_comm){.group = group, .index = rank - first, .peers = size};
}

static uint64_t key_of(struct replay *replay, struct player *player, const struct check_comm *comm)
{
    const struct check_comm *parent = CHECK_NUMBERED(player->log->comms, comm->parent);
    /* The sum is the same on both sides of an intercommunicator. */
    uint64_t recipe =
        hash_number(hash_bytes(comm->groups[0]) + hash_bytes(comm->groups[1]), (uint64_t)comm->tag);
    char *count;

    recipe = hash_number(recipe, parent && parent->group ? parent->group->key : 0);
    count = map_get(&player->made, recipe);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds small numbers */
    replay->failed |= map_put(&player->made, recipe, (void *)((uintptr_t)count + 1)) < 0;
    return hash_number(recipe, (uintptr_t)count);
}

static void link_made(struct replay *replay, struct player *player, struct check_comm *comm)
{
    struct reader local = comm->groups[0], remote = comm->groups[1];
    int size = (int)reader_varint(&local), others = (int)reader_varint(&remote);
    uint64_t key = key_of(replay, player, comm), own = (uint64_t)player->log->rank;
    struct group *group = map_get(&replay->groups, key);
    bool first;

    if (comm->rank < 0 || comm->rank >= size)
        return;
    if (!group) {
        group = add_group(replay, key, size + others, size);
        if (!group)
            return;
        log_read_members(&local, (uint32_t)size, (uint64_t)replay->size, group->members);
        log_read_members(&remote, (uint32_t)others, (uint64_t)replay->size, group->members + size);
        if (local.failed || remote.failed)
            group->size = 0;
    }
    if (group->size != size + others)
        return;
    first = comm->rank < group->first_size && group->members[comm->rank] == own;
    if (size != (first ? group->first_size : group->size - group->first_size))
        return;
    comm->index = comm->rank + (first ? 0 : group->first_size);
    comm->first_peer = first && others ? group->first_size : 0;
    comm->peers = others ? others : size;
    comm->group = group->members[comm->index] == own ? group : NULL;
}

void groups_link(struct replay *replay, struct player *player)
{
    struct check_comm *comms = player->log->comms.items;
    int rank = player->log->rank;

    link_predefined(replay, &comms[LOG_COMM_WORLD - 1], LOG_COMM_WORLD, 0, replay->size, rank);
    link_predefined(replay, &comms[LOG_COMM_SELF - 1], hash_number(LOG_COMM_SELF, (uint64_t)rank),
                    rank, 1, rank);
    for (size_t i = LOG_COMM_SELF; i < player->log->comms.count; i++)
        link_made(replay, player, &comms[i]);
}

void groups_free(struct replay *replay)
{
    size_t position = 0;

    for (struct group *group; (group = map_next(&replay->groups, &position));) {
        free(group->members);
        free(group);
    }
    map_free(&replay->groups);
}
