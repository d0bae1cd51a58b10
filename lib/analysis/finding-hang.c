/* The finding hang: no rank has made progress for the timeout, up to the launch's end or now. */
#include "analysis/finding-hang.h"

#include "analysis/wait-graph.h"

/* The start of the steps at its end in which it was sampled, and did next to nothing. */
static int64_t idle_since(const struct input_launch *launch, const struct input_rank *rank,
                          int64_t slack)
{
    int64_t since = rank->sampled_to;

    for (size_t step = launch->steps; rank->series[RANK_CPU] && step-- > 0;) {
        int64_t start = launch->zero + (int64_t)step * launch->step;
        double sampled = series_at(rank->series[RANK_SAMPLED], step);

        if (start >= rank->sampled_to)
            continue;
        /* Being killed takes some CPU time. */
        if (rank->ended && start + launch->step + slack > rank->end)
            continue;
        if (sampled <= 0 || series_at(rank->series[RANK_IO], step) > 0 ||
            rank->series[RANK_CPU][step] > HANG_IDLE_CPU * sampled + HANG_CPU_TICK)
            break;
        since = MAX(start, rank->start);
    }
    return since;
}

static struct waiter waiter_of(const struct inquiry *inquiry, const struct input_rank *rank,
                               int64_t timeout)
{
    const struct input_launch *launch = inquiry->launch;
    const struct input_node *node = node_of_rank(inquiry->input, launch, rank);
    const struct long_call *call = &rank->call;
    int64_t slack = 2 * inquiry->input->interval;
    struct waiter waiter = {rank->rank, .node = node->name, .peer = WAIT_UNKNOWN,
                            .tag = WAIT_UNKNOWN};
    bool is_recent = rank->sampled_to + slack + MAX(timeout, HANG_END_SLACK) >= launch->end;

    if (is_recent && call->name[0] && call->at + (rank->ended ? slack : 0) >= rank->sampled_to) {
        waiter.state = WAITER_IN_CALL;
        waiter.since = call->at - llround(call->seconds * SEC);
        waiter.comm = (uint32_t)MAX(call->comm, 0);
        waiter.peer = (int)MAX(call->peer, WAIT_UNKNOWN);
        waiter.tag = (int)MAX(call->tag, WAIT_UNKNOWN);
        text_copy(waiter.call, sizeof(waiter.call), call->name);
        return waiter;
    }
    /* One that waits for a GPU need not use a CPU. */
    waiter.since = node->gpu_used > 0 ? rank->sampled_to : idle_since(launch, rank, slack);
    if (is_recent && rank->sampled_to - waiter.since >= timeout) {
        waiter.state = WAITER_IDLE;
    } else if (rank->ended) {
        waiter.state = WAITER_ENDED;
        waiter.since = rank->end;
    }
    return waiter;
}

static json_t *details_of(const struct wait_graph *graph)
{
    static const char *const states[] = {
        [WAITER_IN_CALL] = "in_call", [WAITER_IDLE] = "idle", [WAITER_ENDED] = "ended"};
    const struct waiter *waiters = graph->waiters.items;
    json_t *cycle = json_array(), *waits = json_array();

    for (size_t i = 0; i < graph->cycle.count; i++)
        json_array_append_new(cycle, json_integer(waiters[graph->cycle.items[i]].rank));
    for (size_t i = 0; i < MIN(graph->waiters.count, HANG_DETAILS_MAX); i++) {
        const struct waiter *one = &waiters[i];

        json_array_append_new(
            waits, json_pack("{si ss so so so so}", "rank", one->rank, "state", states[one->state],
                             "since", json_seconds(one->since), "call",
                             json_text(one->call[0] ? one->call : NULL), "waits_for",
                             json_integer_if(one->awaits >= 0, waiters[MAX(one->awaits, 0)].rank),
                             "tag", json_integer_if(one->tag >= 0, one->tag)));
    }
    return json_pack("{so so}", "cycle", cycle, "waits", waits);
}

static void advise(struct finding *finding, const struct input_launch *launch,
                   const struct wait_graph *graph)
{
    if (graph->cycle.count > 0)
        buf_printf(&finding->advice, "This is a deadlock: change the order of these calls, or use "
                                     "MPI_Sendrecv or non-blocking ones. ");
    if (!launch->ranks.items[0].series[RANK_MPI])
        buf_printf(&finding->advice, "With the agent ('rankmon env' or 'rankmon run'), the report "
                                     "would name each rank's MPI call. ");
    buf_printf(&finding->advice,
               launch->ended ? "If it hangs again, 'rankmon stacks JOB' shows where each thread is."
                             : "'rankmon stacks JOB' shows where each thread is.");
}

static void add_hang(struct inquiry *inquiry, const struct wait_graph *graph, int64_t since)
{
    const struct input_launch *launch = inquiry->launch;
    struct finding *finding = inquiry_add(inquiry, FINDING_HANG);
    AUTO(buf_free) struct buf lines = {0};
    size_t causes = graph->causes.count;

    if (!finding)
        return;
    finding->fatal = true;
    finding->from = since;
    finding->seconds_lost = seconds_between(since, launch->end);
    for (size_t i = 0; i < (causes ? causes : launch->ranks.count); i++)
        finding_add_rank(finding, inquiry->input, launch,
                         causes ? launch_find_rank(launch, graph->causes.items[i])
                                : &launch->ranks.items[i]);
    buf_printf(&finding->summary,
               "No rank %s progress for %s: ", launch->ended ? "made" : "has made",
               SECONDS(finding->seconds_lost));
    wait_graph_tell_cause(graph, &finding->summary);
    buf_printf(&finding->summary, ".");
    advise(finding, launch, graph);
    wait_graph_tell_ranks(graph, &lines);
    finding->details = details_of(graph);
    finding->failed |= lines.failed || !finding->details;
    for (char *rest = (char *)lines.data, *line; !lines.failed && *(line = strsep(&rest, "\n"));)
        finding_add_evidence(finding, "waits", NAN, NULL, NULL, "%s", line);
}

bool launch_was_deadlocked(const struct input_launch *launch)
{
    const json_t *finding;
    size_t i;

    json_array_foreach (launch->imported, i, finding) {
        const char *sort = text_after(json_text_at(finding, "signature"), "GLOBAL:DEADLOCK:");

        if (sort && !text_equal(sort, "POTENTIAL"))
            return true;
    }
    return false;
}

/* Only a run's logs tell, and they give a CPU time too. */
static bool ended_well(const struct input_launch *launch)
{
    for (size_t i = 0; i < launch->ranks.count; i++) {
        if (launch->ranks.items[i].trace.cpu <= 0 || launch->ranks.items[i].trace.ending[0])
            return false;
    }
    return true;
}

void detect_hang(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;
    int64_t timeout = llround(threshold_of(inquiry, THRESHOLD_HANG_TIMEOUT) * SEC), since;
    AUTO(wait_graph_free) struct wait_graph graph = {0};

    if (launch->ranks.count < launch->size || ended_well(launch) || launch_was_deadlocked(launch))
        return;
    if (array_reserve(&graph.waiters, launch->ranks.count) < 0) {
        inquiry->failed = true;
        return;
    }
    for (size_t i = 0; i < launch->ranks.count; i++)
        graph.waiters.items[graph.waiters.count++] =
            waiter_of(inquiry, &launch->ranks.items[i], timeout);
    if (!wait_graph_hangs(&graph, &since) || launch->end - since < timeout)
        return;
    if (wait_graph_solve(&graph) < 0)
        inquiry->failed = true;
    else
        add_hang(inquiry, &graph, since);
}
