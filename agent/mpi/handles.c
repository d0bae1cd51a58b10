/* A table from handles to pending operations, which stops allocating once it has grown. */
#include "agent/mpi/handles.h"

struct handle_entry {
    struct handle_entry *older;
    uint64_t serial;
    struct pending pending;
};

static void keep_spare(struct handles *handles, struct handle_entry *entry)
{
    entry->older = handles->spare;
    handles->spare = entry;
}

void handles_add(struct handles *handles, uint64_t key, const struct pending *pending)
{
    KEEP_ERRNO;
    struct handle_entry *entry;

    rank_lock(&handles->lock);
    entry = handles->spare;
    if (entry)
        handles->spare = entry->older;
    else
        entry = malloc(sizeof(*entry));
    if (entry) {
        *entry = (struct handle_entry){.older = map_get(&handles->map, key),
                                       .serial = handles_horizon(handles) + 1,
                                       .pending = *pending};
        atomic_store_explicit(&handles->added, entry->serial, memory_order_relaxed);
        if (map_put(&handles->map, key, entry) < 0)
            keep_spare(handles, entry);
    }
    rank_unlock(&handles->lock);
}

bool handles_take(struct handles *handles, uint64_t key, uint64_t horizon, struct pending *pending)
{
    struct handle_entry *newest;
    struct handle_entry **link = &newest;
    struct handle_entry *entry;

    rank_lock(&handles->lock);
    newest = map_remove(&handles->map, key);
    while (*link && (*link)->serial > horizon)
        link = &(*link)->older;
    entry = *link;
    if (entry) {
        *pending = entry->pending;
        *link = entry->older;
        keep_spare(handles, entry);
    }
    /* The slot has just been freed, so this cannot fail. */
    if (newest)
        map_put(&handles->map, key, newest);
    rank_unlock(&handles->lock);
    return entry;
}

struct awaited handles_awaited(struct handles *handles, uint64_t key)
{
    const struct handle_entry *entry;
    struct awaited awaited = {0};

    rank_lock(&handles->lock);
    entry = map_get(&handles->map, key);
    if (entry)
        awaited = entry->pending.awaited;
    rank_unlock(&handles->lock);
    return awaited;
}
