/* Reads each thread for when it was ready for a message or a collective, and where it completed. */
#include "analysis/waits.h"

#include "base/hash.h"

#include <ctype.h>

/* The communicators of collectives that a trace records only as calls. */
#define COMM_UNRECORDED (TRACE_NONE - 1)
#define COMM_FINALIZE TRACE_NONE

enum part_kind {
    PART_SEND,
    PART_RECEIVE,
    PART_ARRIVAL,
};

struct open_part {
    enum part_kind kind;
    struct wait_message message; /* its `part` serves an arrival too */
    int needs;
};

enum call_kind {
    CALL_UNSEEN,
    CALL_PLAIN,
    CALL_PROBE,
    CALL_COLLECTIVE,
    CALL_INIT,
    CALL_FINALIZE,
};

struct gathering {
    const struct trace *trace;
    struct wait_parts *parts;
    struct error *err;
    uint32_t ranks;
    uint8_t *kinds; /* enum call_kind, by region */
    struct sequence {
        uint32_t process;
        uint64_t next;
    } * sequences; /* by communicator plus 2, which wraps for the two above */
    struct meeting {
        uint64_t key;
        int64_t time;
    } meetings[WAIT_PEERS_KEPT];

    /* Of the thread that is being read. */
    uint32_t thread;
    int64_t *mpi; /* of its process */
    struct placement placement;
    struct map requests; /* to a struct open_part */
    int64_t all_met;     /* the end of its last collective that needed every rank */
    uint32_t depth;      /* of calls, from the outermost of MPI */
    struct wait_part call;
    int64_t poll_span;
    bool collective;       /* the call has had one's record */
    struct wait_part lead; /* the probe or the polls just before it; or zeros */
    ARRAY(struct open_part) completed;
};

static bool is_named(const char *name, const char *wanted)
{
    const char *rest = text_after(name, wanted);

    return rest && !isalnum((unsigned char)*rest) && *rest != '_';
}

static enum call_kind kind_of(struct gathering *g, uint32_t region)
{
    static const char *const collectives[] = {
        "MPI_Barrier",   "MPI_Bcast",      "MPI_Reduce",   "MPI_Allreduce", "MPI_Reduce_scatter",
        "MPI_Gather",    "MPI_Gatherv",    "MPI_Scatter",  "MPI_Scatterv",  "MPI_Scan",
        "MPI_Allgather", "MPI_Allgatherv", "MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw"};
    const char *name = g->trace->regions.items[region].name;
    uint8_t *kind = &g->kinds[region];

    if (*kind != CALL_UNSEEN)
        return *kind;
    *kind = is_named(name, "MPI_Finalize") ? CALL_FINALIZE : CALL_PLAIN;
    if (is_named(name, "MPI_Init") || is_named(name, "MPI_Init_thread"))
        *kind = CALL_INIT;
    if (is_named(name, "MPI_Probe") || is_named(name, "MPI_Mprobe"))
        *kind = CALL_PROBE;
    for (size_t i = 0; i < COUNT_OF(collectives); i++)
        *kind = is_named(name, collectives[i]) ? CALL_COLLECTIVE : *kind;
    return *kind;
}

static int64_t time_of(const struct gathering *g, const struct trace_event *event)
{
    return MIN(MAX(placement_time(&g->placement, event->time), 1), TRACE_TIME_MAX);
}

/* Gives when the thread last met that peer or communicator in that way, and notes the new time. */
static int64_t meet(struct gathering *g, enum part_kind kind, uint32_t whom, int64_t time)
{
    uint64_t key = hash_number((uint64_t)g->thread << 2 | kind, whom);
    struct meeting *slot = &g->meetings[key % WAIT_PEERS_KEPT];
    int64_t before = slot->key == key ? slot->time : 0;

    *slot = (struct meeting){key, time};
    return MAX(before, g->all_met);
}

static int add_arrival(struct gathering *g, const struct open_part *open)
{
    uint32_t comm = open->message.comm, process = g->trace->threads.items[g->thread].process;
    struct sequence *sequence = &g->sequences[comm + 2];
    struct wait_arrival arrival = {comm, open->needs, .part = open->message.part};

    if (sequence->process != process)
        *sequence = (struct sequence){process, 0};
    arrival.number = sequence->next++;
    arrival.part.before = meet(g, PART_ARRIVAL, comm, MAX(arrival.part.posted, arrival.part.to));
    if (open->needs == NEEDS_ALL && arrival.part.from == arrival.part.posted &&
        comm < COMM_UNRECORDED && g->trace->comms.items[comm].size >= g->ranks)
        g->all_met = MAX(g->all_met, arrival.part.to);
    return sorter_add(g->parts->arrivals, &arrival, g->err);
}

static int add_part(struct gathering *g, const struct open_part *open)
{
    if (open->kind == PART_ARRIVAL)
        return add_arrival(g, open);
    return sorter_add(open->kind == PART_SEND ? g->parts->sends : g->parts->receives,
                      &open->message, g->err);
}

/* Its call has yet to end. A call that completes very many keeps only so many of them. */
static int complete(struct gathering *g, const struct open_part *open)
{
    struct open_part *kept;

    if (g->depth == 0 || g->completed.count == WAIT_REQUESTS_MAX)
        return add_part(g, open);
    kept = array_add(&g->completed);
    if (kept)
        *kept = *open;
    return kept ? 0 : -ENOMEM;
}

/* A send counts for the pairing even if the trace never completes it. */
static int abandon(struct gathering *g, struct open_part *open)
{
    int r = open && open->kind == PART_SEND ? add_part(g, open) : 0;

    free(open);
    return r;
}

static int post(struct gathering *g, uint64_t request, const struct open_part *open)
{
    AUTO_FREE struct open_part *kept = malloc(sizeof(*kept));
    int r = kept ? abandon(g, map_remove(&g->requests, request)) : -ENOMEM;

    if (r < 0)
        return r;
    *kept = *open;
    if (g->requests.count == WAIT_REQUESTS_MAX)
        return abandon(g, TAKE(kept));
    r = map_put(&g->requests, request, kept);
    if (r == 0)
        kept = NULL;
    return r;
}

static struct open_part begin(const struct gathering *g, enum part_kind kind,
                              const struct trace_event *event)
{
    int64_t posted = g->depth > 0 ? g->call.from : time_of(g, event);

    return (struct open_part){kind, .message.part = {.posted = posted, .thread = g->thread}};
}

/* The same for a completion, which was ready since its request was posted. */
static struct open_part resume(struct gathering *g, enum part_kind kind,
                               const struct trace_event *event, uint64_t request)
{
    AUTO_FREE struct open_part *posted = map_get(&g->requests, request);

    if (posted && posted->kind == kind)
        return *(struct open_part *)map_remove(&g->requests, request);
    posted = NULL;
    return begin(g, kind, event);
}

static int take_message(struct gathering *g, const struct trace_event *event)
{
    const struct trace_message *message = &event->message;
    bool sends = event->kind == TRACE_SEND;
    int rank = trace_rank_of(g->trace, g->thread);
    struct open_part open =
        sends ? begin(g, PART_SEND, event) : resume(g, PART_RECEIVE, event, message->request);

    open.message = (struct wait_message){sends ? rank : message->peer, sends ? message->peer : rank,
                                         message->comm, message->tag, open.message.part};
    open.message.part.before =
        meet(g, open.kind, (uint32_t)message->peer, open.message.part.posted);
    return sends && message->request != TRACE_NO_REQUEST ? post(g, message->request, &open)
                                                         : complete(g, &open);
}

static int needs_of(const struct trace_collective *collective, int rank)
{
    const char *name = trace_collective_names[collective->operation];

    if (text_equal(name, "barrier") || text_after(name, "allg") || text_after(name, "allr") ||
        text_after(name, "allt") || text_after(name, "reduce_"))
        return NEEDS_ALL;
    if (collective->root >= 0 && collective->root != rank &&
        (text_equal(name, "bcast") || text_after(name, "scatter")))
        return collective->root;
    return NEEDS_SOME;
}

static int take_collective(struct gathering *g, const struct trace_event *event)
{
    struct open_part open = resume(g, PART_ARRIVAL, event, event->collective.request);

    g->collective = true;
    open.message.comm = event->collective.comm;
    open.needs = needs_of(&event->collective, trace_rank_of(g->trace, g->thread));
    return g->trace->comms.items[open.message.comm].self ? 0 : complete(g, &open);
}

/* A probe, and a loop that does little but poll, wait for what the next call completes. */
static int end_call(struct gathering *g, const struct trace_event *event)
{
    enum call_kind kind = kind_of(g, g->call.region);
    struct wait_part window = g->lead.from ? g->lead : g->call;
    int r = 0;

    if (!g->collective && (kind == CALL_COLLECTIVE || kind == CALL_FINALIZE)) {
        struct open_part open = begin(g, PART_ARRIVAL, event);

        open.message.comm = kind == CALL_FINALIZE ? COMM_FINALIZE : COMM_UNRECORDED;
        open.needs = NEEDS_SOME;
        r = complete(g, &open);
    }
    window.to = MAX(time_of(g, event), g->call.from);
    g->parts->end = MAX(g->parts->end, window.to);
    if (kind != CALL_INIT && kind != CALL_FINALIZE)
        *g->mpi = MIN(*g->mpi + window.to - g->call.from, TRACE_TIME_MAX);
    for (size_t i = 0; r == 0 && i < g->completed.count; i++) {
        struct wait_part *part = &g->completed.items[i].message.part;

        /* Polls that came before a part was posted were for something else. */
        bool led = g->completed.items[i].kind == PART_RECEIVE || part->posted < window.from;

        part->from = led ? window.from : g->call.from;
        part->region = led ? window.region : g->call.region;
        part->to = window.to;
        r = add_part(g, &g->completed.items[i]);
    }
    g->completed.count = 0;
    if (kind == CALL_PROBE ||
        (g->poll_span > 0 && window.to - g->call.from >= g->poll_span / WAIT_POLL_SHARE))
        g->lead = window;
    else
        g->lead = (struct wait_part){0};
    return r;
}

static int take_call(struct gathering *g, const struct trace_event *event)
{
    if (event->kind == TRACE_LEAVE) {
        int r = g->depth == 1 ? end_call(g, event) : 0;

        g->depth -= g->depth > 0;
        return r;
    }
    if (g->depth == 0 && !g->trace->regions.items[event->call.region].mpi)
        return 0;
    if (g->depth++ > 0)
        return 0;
    g->call = (struct wait_part){.from = time_of(g, event), .region = event->call.region};
    g->poll_span = event->call.polls ? (int64_t)MIN(event->call.poll_span, INT64_MAX) : 0;
    g->collective = false;
    g->parts->start = MIN(g->parts->start, g->call.from);
    return 0;
}

static int take_event(void *data, const struct trace_event *event)
{
    struct gathering *g = data;
    AUTO_FREE struct open_part *done = NULL;
    struct open_part open;

    switch (event->kind) {
    case TRACE_ENTER:
    case TRACE_LEAVE:
        return take_call(g, event);
    case TRACE_SEND:
    case TRACE_RECEIVE:
        return take_message(g, event);
    case TRACE_COLLECTIVE:
        return take_collective(g, event);
    case TRACE_RECEIVE_POSTED:
        open = begin(g, PART_RECEIVE, event);
        return post(g, event->message.request, &open);
    case TRACE_COLLECTIVE_POSTED:
        open = begin(g, PART_ARRIVAL, event);
        g->collective = true;
        return post(g, event->collective.request, &open);
    case TRACE_SEND_DONE:
    case TRACE_CANCELLED:
        done = map_remove(&g->requests, event->message.request);
        return done && done->kind == PART_SEND && event->kind == TRACE_SEND_DONE ? complete(g, done)
                                                                                 : 0;
    default:
        return 0;
    }
}

static int gather_thread(struct trace *trace, struct gathering *g)
{
    size_t at = 0;
    int r;

    g->all_met = 0;
    g->lead = (struct wait_part){0};
    r = trace_read(trace, g->thread, take_event, g, g->err);
    for (struct open_part *open; (open = map_next(&g->requests, &at));) {
        int added = abandon(g, open);

        r = r < 0 ? r : added;
    }
    map_free(&g->requests);
    return r;
}

int waits_gather(struct trace *trace, struct wait_clocks clocks, struct wait_parts *parts,
                 struct error *err)
{
    AUTO_FREE struct gathering *g = calloc(1, sizeof(*g));
    AUTO_FREE uint8_t *kinds = calloc(trace->regions.count + 1, sizeof(*kinds));
    AUTO_FREE struct sequence *sequences = calloc(trace->comms.count + 2, sizeof(*sequences));
    int r = 0;

    if (!g || !kinds || !sequences)
        return error_memory(err);
    g->trace = trace;
    g->parts = parts;
    g->err = err;
    g->kinds = kinds;
    g->sequences = sequences;
    for (size_t i = 0; i < trace->processes.count; i++)
        g->ranks += trace->processes.items[i].rank >= 0;
    for (; r == 0 && g->thread < trace->threads.count; g->thread++) {
        const struct trace_thread *thread = &trace->threads.items[g->thread];

        if (thread->kind != TRACE_CPU_THREAD || trace_rank_of(trace, g->thread) < 0)
            continue;
        g->mpi = &parts->mpi[thread->process];
        clocks.place(clocks.data, thread->process, &g->placement);
        r = gather_thread(trace, g);
    }
    free(g->completed.items);
    return r;
}
