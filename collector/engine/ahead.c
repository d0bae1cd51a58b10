/* Keeps the hauls of a group of nodes for each scope, and fetches the next group. */
#include "collector/engine/ahead.h"

#include "base/text.h"

struct group {
    size_t most; /* nodes */
    struct ignored ignored;
    struct stamp_range range;
    size_t count;
    int64_t nodes[ENGINE_READ_NODES];
    struct haul hauls[ENGINE_READ_NODES];
};

/* A query walks each scope of one node before the next node. */
struct ahead {
    struct group groups[SCOPE_THREAD];
    size_t place; /* among the expected, of the node at hand */
};

static void group_clear(struct group *group)
{
    while (group->count > 0)
        haul_free(&group->hauls[--group->count]);
}

static void ahead_free(void *data)
{
    struct ahead *ahead = data;

    for (size_t i = 0; i < COUNT_OF(ahead->groups); i++)
        group_clear(&ahead->groups[i]);
    free(ahead);
}

/* NULL when out of memory. */
static struct ahead *ahead_of(struct walker *walker)
{
    struct ahead *ahead = walker->fetched;

    if (ahead)
        return ahead;
    ahead = calloc(1, sizeof(*ahead));
    if (!ahead)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(ahead->groups); i++)
        ahead->groups[i].most = ENGINE_READ_NODES;
    walker->fetched = ahead;
    walker->fetched_free = ahead_free;
    return ahead;
}

static bool find_place(struct ahead *ahead, const struct walker *walker, int64_t node)
{
    for (size_t i = 0; i < walker->expected.count; i++) {
        if (walker->expected.items[ahead->place] == node)
            return true;
        ahead->place = (ahead->place + 1) % walker->expected.count;
    }
    return false;
}

static const struct haul *find_haul(const struct group *group, struct ignored ignored, int64_t node,
                                    struct stamp_range needed)
{
    if (group->ignored.scopes != ignored.scopes || group->ignored.counters != ignored.counters ||
        needed.first < group->range.first || needed.last > group->range.last)
        return NULL;
    for (size_t i = 0; i < group->count; i++) {
        if (group->nodes[i] == node)
            return &group->hauls[i];
    }
    return NULL;
}

static int fetch_group(struct group *group, struct walker *walker, struct endpoint *endpoint,
                       size_t place, struct error *err)
{
    int r;

    group_clear(group);
    for (; group->count < group->most && place < walker->expected.count; place++) {
        int64_t node = walker->expected.items[place];
        AUTO_ROWS sqlite3_stmt *row =
            db_select(walker->db, "SELECT name FROM nodes WHERE id = ?1", DB_INT(node));
        struct haul *haul = &group->hauls[group->count];

        if (!db_next(walker->db, row))
            continue;
        *haul = (struct haul){0};
        text_copy(haul->node, sizeof(haul->node), row_text(row, 0));
        group->nodes[group->count++] = node;
    }
    if (group->count < 2) {
        group_clear(group);
        return 0;
    }
    endpoint->answer_most = ENGINE_GROUP_ANSWER_MAX;
    r = haul_columns(group->hauls, group->count, endpoint, group->ignored, group->range, err);
    endpoint->answer_most = 0;
    if (r < 0)
        group_clear(group);
    if (r == -ENOMEM)
        group->most /= 4;
    return r == -ENOMEM ? 0 : r;
}

int ahead_find(struct walker *walker, struct endpoint *endpoint, int64_t node,
               struct stamp_range needed, struct stamp_range likely, const struct haul **haul,
               struct error *err)
{
    struct ignored ignored = walker->ignored;
    struct ahead *ahead;
    struct group *group;
    size_t scope = 0;
    int r = 0;

    /* Threads are so many that the cost of a request is lost among them. */
    if (walker->expected.count < 2 || !(ignored.scopes & 1U << SCOPE_THREAD))
        return 0;
    ahead = ahead_of(walker);
    if (!ahead)
        return error_memory(err);
    while (scope + 1 < COUNT_OF(ahead->groups) && ignored.scopes & 1U << scope)
        scope++;
    group = &ahead->groups[scope];
    if (!find_haul(group, ignored, node, needed) && find_place(ahead, walker, node)) {
        group->ignored = ignored;
        group->range = likely;
        r = fetch_group(group, walker, endpoint, ahead->place, err);
    }
    *haul = find_haul(group, ignored, node, needed);
    return r < 0 ? r : *haul != NULL;
}
