/* Brings the parts of each message and collective together, and sees who waited for whom. */
#include "analysis/waits.h"

typedef ARRAY(struct wait_arrival) arrivals;

static int compare_channels(const struct wait_message *a, const struct wait_message *b)
{
    return ORDER(a->sender, b->sender) ?: ORDER(a->receiver, b->receiver)
           ?: ORDER(a->comm, b->comm)  ?: ORDER(a->tag, b->tag);
}

static int compare_messages(const void *left, const void *right)
{
    const struct wait_message *a = left, *b = right;

    return compare_channels(a, b) ?: ORDER(a->part.posted, b->part.posted);
}

static int compare_collectives(const struct wait_arrival *a, const struct wait_arrival *b)
{
    return ORDER(a->comm, b->comm) ?: ORDER(a->number, b->number);
}

static int compare_arrivals(const void *left, const void *right)
{
    const struct wait_arrival *a = left, *b = right;

    return compare_collectives(a, b) ?: ORDER(a->part.posted, b->part.posted);
}

static int compare_waits(const void *left, const void *right)
{
    return ORDER(((const struct wait *)left)->to, ((const struct wait *)right)->to);
}

/*
 * Where `own` cannot end before `other` is ready, clocks may still say that it did. But a peer
 * that is far later is not the right one: the trace lacks a record.
 */
static bool could_need(const struct wait_part *own, const struct wait_part *other)
{
    return other->posted - own->to <= MAX(own->to - own->from, WAIT_CLOCK_SLACK);
}

static int add_wait(struct sorter *waits, const struct wait_part *own,
                    const struct wait_part *other, struct error *err)
{
    const struct wait wait = {own->from,     MIN(other->posted, own->to),
                              other->before, own->thread,
                              other->thread, own->region};

    return wait.to - wait.from >= WAIT_SHORTEST ? sorter_add(waits, &wait, err) : 0;
}

/* A send that ended before its receive was posted was buffered, and waited for nobody. */
static int add_message(struct sorter *waits, const struct wait_part *send,
                       const struct wait_part *receive, struct error *err)
{
    int r = could_need(receive, send) ? add_wait(waits, receive, send, err) : 0;

    return r == 0 && receive->posted <= send->to ? add_wait(waits, send, receive, err) : r;
}

static int walk_messages(const struct wait_parts *parts, struct sorter *waits, struct error *err)
{
    const struct wait_message *send = NULL, *receive = NULL;
    int order = 0, r = 0;

    while (r >= 0) {
        if (order <= 0 && (r = sorter_next(parts->sends, (const void **)&send, err)) <= 0)
            break;
        if (order >= 0 && (r = sorter_next(parts->receives, (const void **)&receive, err)) <= 0)
            break;
        order = compare_channels(send, receive);
        if (order == 0)
            r = add_message(waits, &send->part, &receive->part, err);
    }
    return r;
}

/* The last to come by that time, or the first. */
static const struct wait_part *last_by(const arrivals *members, int64_t time)
{
    size_t low = 0, high = members->count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (members->items[middle].part.posted <= time)
            low = middle;
        else
            high = middle;
    }
    return &members->items[low].part;
}

static const struct wait_part *find_root(const struct trace *trace, const arrivals *members)
{
    int root = -1;

    for (size_t i = 0; root < 0 && i < members->count; i++)
        root = members->items[i].needs;
    for (size_t i = 0; root >= 0 && i < members->count; i++) {
        if (trace_rank_of(trace, members->items[i].part.thread) == root)
            return &members->items[i].part;
    }
    return NULL;
}

/* Each member waited for the last that came while it was inside, unless it needed a later one. */
static int add_collective(const struct trace *trace, const arrivals *members, struct sorter *waits,
                          struct error *err)
{
    const struct wait_part *root = find_root(trace, members);
    int r = 0;

    for (size_t i = 0; r == 0 && i < members->count; i++) {
        const struct wait_arrival *own = &members->items[i];
        const struct wait_part *last = last_by(members, own->part.to);
        const struct wait_part *needed = own->needs >= 0 ? root : NULL;

        if (own->needs == NEEDS_ALL)
            needed = &members->items[members->count - 1].part;
        if (needed && needed->posted > last->posted && could_need(&own->part, needed))
            last = needed;
        if (last->posted <= own->part.to || last == needed)
            r = add_wait(waits, &own->part, last, err);
    }
    return r;
}

static int walk_collectives(const struct trace *trace, struct sorter *sorter, struct sorter *waits,
                            struct error *err)
{
    const struct wait_arrival *next = NULL;
    arrivals members = {0};
    int r;

    do {
        r = sorter_next(sorter, (const void **)&next, err);
        if (r >= 0 && members.count > 0 && (!next || compare_collectives(next, members.items))) {
            r = add_collective(trace, &members, waits, err);
            members.count = 0;
        }
        if (r >= 0 && next && !array_add(&members))
            r = error_memory(err);
        else if (r >= 0 && next)
            members.items[members.count - 1] = *next;
    } while (r >= 0 && next);
    free(members.items);
    return r;
}

static void parts_free(struct wait_parts *parts)
{
    sorter_close_p(&parts->sends);
    sorter_close_p(&parts->receives);
    sorter_close_p(&parts->arrivals);
}

static int find_waits(struct trace *trace, struct wait_clocks clocks, struct sorter *waits,
                      int64_t *mpi, struct annex *annex, struct error *err)
{
    AUTO(parts_free) struct wait_parts parts = {.start = INT64_MAX};
    int r = sorter_open(sizeof(struct wait_message), compare_messages, &parts.sends, err);

    parts.mpi = mpi;
    if (r == 0)
        r = sorter_open(sizeof(struct wait_message), compare_messages, &parts.receives, err);
    if (r == 0)
        r = sorter_open(sizeof(struct wait_arrival), compare_arrivals, &parts.arrivals, err);
    if (r == 0)
        r = waits_gather(trace, clocks, &parts, err);
    if (r < 0 || parts.start == INT64_MAX)
        return r;
    annex->start = parts.start;
    annex->bin = (parts.end - parts.start) / ANNEX_BINS + 1;
    r = sorter_finish(parts.sends, NULL, err);
    if (r == 0)
        r = sorter_finish(parts.receives, NULL, err);
    if (r == 0)
        r = walk_messages(&parts, waits, err);
    if (r == 0)
        r = sorter_finish(parts.arrivals, NULL, err);
    return r < 0 ? r : walk_collectives(trace, parts.arrivals, waits, err);
}

static bool has_mpi(const struct trace *trace)
{
    for (size_t i = 0; i < trace->regions.count; i++) {
        if (trace->regions.items[i].mpi)
            return true;
    }
    return false;
}

int waits_analyse(struct trace *trace, struct wait_clocks clocks, struct annex *annex,
                  struct error *err)
{
    AUTO(sorter_close_p) struct sorter *waits = NULL;
    AUTO_FREE int64_t *mpi = calloc(trace->processes.count + 1, sizeof(*mpi));
    int r;

    if (!mpi)
        return error_memory(err);
    if (!has_mpi(trace))
        return 0;
    progress_step(trace->options.progress, "charging waits");
    r = sorter_open(sizeof(struct wait), compare_waits, &waits, err);
    if (r == 0)
        r = find_waits(trace, clocks, waits, mpi, annex, err);
    if (r < 0 || annex->bin == 0)
        return r;
    r = sorter_finish(waits, NULL, err);
    return r < 0 ? r : waits_charge(trace, waits, mpi, annex, err);
}
