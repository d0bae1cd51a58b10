/* Gives each waiting rank one that it waits for, follows those to a cycle, and words the result. */
#include "analysis/wait-graph.h"

#include "analysis/lists.h"
#include "base/text.h"

#define COMM_OF_ALL 1

typedef ARRAY(int) numbers;

static void numbers_free(numbers *list)
{
    free(list->items);
}

#define add_number(list, number)                                                                   \
    (array_add(list) ? ((list)->items[(list)->count - 1] = (number), 0) : -ENOMEM)

void wait_graph_free(struct wait_graph *graph)
{
    free(graph->waiters.items);
    free(graph->cycle.items);
    free(graph->causes.items);
}

bool wait_graph_stands_still(const struct wait_graph *graph, int64_t *since)
{
    bool some_live = false;

    *since = INT64_MIN;
    for (size_t i = 0; i < graph->waiters.count; i++) {
        const struct waiter *waiter = &graph->waiters.items[i];

        if (waiter->state == WAITER_BUSY)
            return false;
        some_live |= waiter->state != WAITER_ENDED;
        *since = MAX(*since, waiter->since);
    }
    return some_live;
}

bool wait_graph_hangs(const struct wait_graph *graph, int64_t *since)
{
    return wait_graph_stands_still(graph, since) &&
           (graph->waiters.count > 1 || graph->waiters.items[0].state == WAITER_IN_CALL);
}

static bool is_finalize(const struct waiter *waiter)
{
    return text_equal(waiter->call, "MPI_Finalize");
}

static bool is_message(const struct waiter *waiter)
{
    return strcasestr(waiter->call, "send") || strcasestr(waiter->call, "recv") ||
           strcasestr(waiter->call, "probe") || text_after(waiter->call, "MPI_Wait");
}

static bool needs_all(const struct waiter *waiter)
{
    return is_finalize(waiter) || (waiter->comm == COMM_OF_ALL && !is_message(waiter));
}

static bool is_with(const struct waiter *a, const struct waiter *b)
{
    return a->state == b->state && text_equal(a->call, b->call) &&
           (a->comm == COMM_OF_ALL) == (b->comm == COMM_OF_ALL);
}

static int by_rank(const void *a, const void *b)
{
    return ORDER(((const struct waiter *)a)->rank, ((const struct waiter *)b)->rank);
}

static const struct waiter *find(const struct wait_graph *graph, int rank)
{
    return bsearch(&(struct waiter){.rank = rank}, graph->waiters.items, graph->waiters.count,
                   sizeof(struct waiter), by_rank);
}

/* The first of each sort that a collective may lack. */
struct absentees {
    const struct waiter *idle;
    const struct waiter *ended;
    const struct waiter *in_call;
    const struct waiter *in_other_call;
};

static const struct waiter *awaited_by(const struct wait_graph *graph, const struct waiter *waiter,
                                       const struct absentees *first)
{
    const struct waiter *peer = waiter->peer >= 0 ? find(graph, waiter->peer) : NULL;

    if (is_message(waiter))
        return peer;
    if (peer && !is_with(waiter, peer))
        return peer;
    if (!needs_all(waiter))
        return NULL;
    if (first->idle || (first->ended && !is_finalize(waiter)))
        return first->idle ? first->idle : first->ended;
    return first->in_call && is_with(waiter, first->in_call) ? first->in_other_call
                                                             : first->in_call;
}

static void link_waiters(struct wait_graph *graph)
{
    struct waiter *waiters = graph->waiters.items, *end = waiters + graph->waiters.count;
    struct absentees first = {0};

    for (const struct waiter *one = waiters; one < end; one++) {
        const struct waiter **place = one->state == WAITER_ENDED ? &first.ended : &first.idle;

        if (one->state == WAITER_IN_CALL)
            place = !first.in_call || is_with(one, first.in_call) ? &first.in_call
                                                                  : &first.in_other_call;
        *place = *place ? *place : one;
    }
    for (struct waiter *one = waiters; one < end; one++) {
        const struct waiter *other =
            one->state == WAITER_IN_CALL ? awaited_by(graph, one, &first) : NULL;

        one->awaits = other ? (int)(other - waiters) : WAIT_UNKNOWN;
    }
}

static int find_cycle(struct wait_graph *graph)
{
    const struct waiter *waiters = graph->waiters.items;
    AUTO_FREE size_t *walk = calloc(graph->waiters.count, sizeof(*walk));
    int r = walk ? 0 : -ENOMEM;

    for (size_t start = 0; r == 0 && start < graph->waiters.count && !graph->cycle.count; start++) {
        int at = (int)start;

        for (; at >= 0 && !walk[at]; at = waiters[at].awaits)
            walk[at] = start + 1;
        if (at < 0 || walk[at] != start + 1)
            continue;
        for (int next = at; r == 0 && (next != at || !graph->cycle.count);
             next = waiters[next].awaits)
            r = add_number(&graph->cycle, next);
    }
    return r;
}

/* A rank that has ended is a cause only if one waits for it. */
static int find_causes(struct wait_graph *graph)
{
    const struct waiter *waiters = graph->waiters.items;
    int r = 0;

    for (size_t i = 0; r == 0 && i < graph->cycle.count; i++)
        r = add_number(&graph->causes, waiters[graph->cycle.items[i]].rank);
    for (size_t i = 0; r == 0 && !graph->cycle.count && i < graph->waiters.count; i++) {
        const struct waiter *cause = &waiters[waiters[i].awaits >= 0 ? waiters[i].awaits : (int)i];

        if (cause->state == WAITER_IDLE || (cause->state == WAITER_ENDED && cause != &waiters[i]))
            r = add_number(&graph->causes, cause->rank);
    }
    list_settle(&graph->causes, list_by_number);
    return r;
}

int wait_graph_solve(struct wait_graph *graph)
{
    if (graph->waiters.count == 0)
        return 0;
    array_sort(&graph->waiters, by_rank);
    link_waiters(graph);
    return find_cycle(graph) ?: find_causes(graph);
}

void wait_tell_ranks(struct buf *text, const int *ranks, size_t count)
{
    size_t runs = 0;

    for (size_t i = 0; i < count; i++)
        runs += i == 0 || ranks[i] != ranks[i - 1] + 1;
    if (runs > HANG_RUNS_TOLD)
        buf_printf(text, "%zu ranks (", count);
    else
        buf_printf(text, "rank%s ", text_plural(count));
    list_tell_runs(text, ranks, count, HANG_RUNS_TOLD);
    buf_printf(text, "%s", runs > HANG_RUNS_TOLD ? ",...)" : "");
}

static void tell_cycle(const struct wait_graph *graph, struct buf *text)
{
    size_t count = graph->cycle.count;

    buf_printf(text, "a cycle of waits");
    if (count > HANG_CYCLE_TOLD)
        buf_printf(text, " among %zu ranks", count);
    for (size_t i = 0; i < MIN(count, HANG_CYCLE_TOLD); i++) {
        const struct waiter *one = &graph->waiters.items[graph->cycle.items[i]];

        buf_printf(text, "%s rank %d in %s", i == 0 ? ":" : " ->", one->rank, one->call);
    }
    buf_printf(text, "%s -> rank %d", count > HANG_CYCLE_TOLD ? " -> ..." : "",
               graph->waiters.items[graph->cycle.items[0]].rank);
}

void wait_graph_tell_cause(const struct wait_graph *graph, struct buf *text)
{
    size_t causes = graph->causes.count, in_call = 0, ended = 0;

    for (size_t i = 0; i < graph->waiters.count; i++)
        in_call += graph->waiters.items[i].state == WAITER_IN_CALL;
    for (size_t i = 0; i < causes; i++)
        ended += find(graph, graph->causes.items[i])->state == WAITER_ENDED;
    if (graph->cycle.count > 0) {
        tell_cycle(graph, text);
    } else if (in_call == 0) {
        buf_printf(text, "no rank uses a CPU or does I/O");
    } else if (causes == 0) {
        buf_printf(text, "every rank that is left waits in MPI, and no cycle can be shown");
    } else {
        wait_tell_ranks(text, graph->causes.items, causes);
        buf_printf(text, " %s %s, and the others wait in MPI", causes == 1 ? "has" : "have",
                   ended == causes ? "ended"
                   : ended == 0    ? "stopped outside MPI"
                                   : "ended or stopped outside MPI");
    }
}

static bool shares_line(const struct waiter *a, const struct waiter *b, bool finely)
{
    return is_with(a, b) && (!finely || (a->peer == b->peer && a->tag == b->tag));
}

static void tell_call(const struct wait_graph *graph, const struct waiter *first, numbers *peers,
                      bool one_tag, struct buf *text)
{
    bool lacks = needs_all(first) && first->awaits >= 0 &&
                 graph->waiters.items[first->awaits].rank != first->peer;

    for (size_t i = 0; lacks && i < graph->waiters.count; i++) {
        const struct waiter *other = &graph->waiters.items[i];

        if (!is_with(first, other) && (other->state != WAITER_ENDED || !is_finalize(first)))
            text->failed |= add_number(peers, other->rank) < 0;
    }
    list_settle(peers, list_by_number);
    buf_printf(text, " in %s", first->call);
    if (peers->count > 0) {
        buf_printf(text, " for ");
        wait_tell_ranks(text, peers->items, peers->count);
    } else if (first->comm && is_message(first)) {
        buf_printf(text, " for any rank");
    } else if (first->comm > COMM_OF_ALL) {
        buf_printf(text, " on a communicator of some ranks");
    }
    if (one_tag && first->tag >= 0)
        buf_printf(text, ", tag %d", first->tag);
}

/* Tells of all that share a line with the one at `first`, and marks them. */
static void tell_line(const struct wait_graph *graph, const struct waiter *first, bool *told,
                      struct buf *text)
{
    const struct waiter *waiters = graph->waiters.items;
    AUTO(numbers_free) numbers ranks = {0};
    AUTO(numbers_free) numbers peers = {0};
    bool one_tag = true, one_node = first->node;
    char node[4 * NODE_NAME_SIZE];

    for (const struct waiter *one = first; one < waiters + graph->waiters.count; one++) {
        if (!shares_line(first, one, graph->waiters.count <= HANG_LINES))
            continue;
        told[one - waiters] = true;
        one_tag &= one->tag == first->tag;
        one_node = one_node && one->node && text_equal(one->node, first->node);
        text->failed |= add_number(&ranks, one->rank) < 0;
        if (one->awaits >= 0)
            text->failed |= add_number(&peers, waiters[one->awaits].rank) < 0;
    }
    wait_tell_ranks(text, ranks.items, ranks.count);
    if (one_node)
        buf_printf(text, " on %s", text_printable(node, sizeof(node), first->node));
    if (first->state == WAITER_IN_CALL) {
        buf_printf(text, ranks.count == 1 ? " waits" : " wait");
        tell_call(graph, first, &peers, one_tag, text);
    } else {
        buf_printf(text, " %s %s", ranks.count == 1 ? "has" : "have",
                   first->state == WAITER_ENDED ? "ended" : "used no CPU and done no I/O");
    }
    buf_printf(text, "\n");
}

void wait_graph_tell_ranks(const struct wait_graph *graph, struct buf *text)
{
    AUTO_FREE bool *told = calloc(graph->waiters.count + 1, sizeof(*told));
    size_t lines = 0, untold = 0;

    text->failed |= !told;
    for (size_t i = 0; told && i < graph->waiters.count; i++) {
        if (!told[i] && lines++ < HANG_LINES)
            tell_line(graph, &graph->waiters.items[i], told, text);
    }
    for (size_t i = 0; told && i < graph->waiters.count; i++)
        untold += !told[i];
    if (untold > 0)
        buf_printf(text, "%zu more %s elsewhere\n", untold, untold == 1 ? "rank is" : "ranks are");
}
