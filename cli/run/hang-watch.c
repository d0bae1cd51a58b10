/* Looks at one node as long as its ranks get on, and at all of them once they do not. */
#include "cli/run/hang-watch.h"

#include "analysis/wait-graph.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/thresholds.h"
#include "cli/run/tail.h"
#include "wire/live.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct hang_watch {
    const struct run *run;
    int64_t timeout;
    int stop;
    pthread_t thread;
    struct tails tails;
    uint64_t told; /* the launch whose hang it has told of, or 0 */
};

/* A launch's ranks on the nodes that have been read. Their times count from now. */
struct watched_launch {
    uint64_t key;
    uint32_t size;
    bool lives;
    struct wait_graph graph;
};

struct look {
    struct map launches;
};

static void look_free(struct look *look)
{
    size_t at = 0;

    for (struct watched_launch *launch; (launch = map_next(&look->launches, &at));) {
        wait_graph_free(&launch->graph);
        free(launch);
    }
    map_free(&look->launches);
}

static int argument_of(const struct tailed_argument *argument, const struct tail *tail)
{
    return argument->sampled == tail->now ? (int)argument->value : WAIT_UNKNOWN;
}

static struct waiter waiter_of(const struct tailed_rank *rank, const struct tail *tail,
                               int64_t timeout)
{
    struct waiter waiter = {(int)rank->sighting.rank, .node = tail->node, .peer = WAIT_UNKNOWN,
                            .tag = WAIT_UNKNOWN};

    /* The samples of a node end with its last rank, so how long ago that was is not known. */
    if (rank->sighting.span.end) {
        waiter.state = WAITER_ENDED;
        waiter.since = INT64_MIN;
        return waiter;
    }
    if (rank->call_sampled == tail->now) {
        waiter.state = WAITER_IN_CALL;
        waiter.since = rank->call_entered - tail->now;
        waiter.comm = (uint32_t)MAX(argument_of(&rank->comm, tail), 0);
        waiter.peer = argument_of(&rank->peer, tail);
        waiter.tag = argument_of(&rank->tag, tail);
        text_copy(waiter.call, sizeof(waiter.call), rank->call);
    } else if (rank->active) {
        waiter.state = WAITER_IDLE;
        waiter.since = rank->active - tail->now;
    }
    if (-waiter.since < timeout)
        waiter.state = WAITER_BUSY;
    return waiter;
}

static int add_ranks(struct look *look, const struct tail *tail, int64_t timeout)
{
    size_t at = 0;

    for (const struct tailed_rank *rank; (rank = map_next(&tail->ranks, &at));) {
        uint64_t key = hash_text(rank->launch.implicit, rank->launch.token) | 1;
        struct watched_launch *launch = map_get(&look->launches, key);

        if (!tailed_is_rank(rank))
            continue;
        if (!launch) {
            launch = calloc(1, sizeof(*launch));
            if (!launch || map_put(&look->launches, key, launch) < 0) {
                free(launch);
                return -ENOMEM;
            }
        }
        launch->key = key;
        launch->size = MAX(launch->size, rank->launch.size);
        launch->lives |= !rank->sighting.span.end;
        if (!array_add(&launch->graph.waiters))
            return -ENOMEM;
        launch->graph.waiters.items[launch->graph.waiters.count - 1] =
            waiter_of(rank, tail, timeout);
    }
    return 0;
}

/* Whether some launch lives, and none that does stands still so far. */
static bool gets_on(const struct look *look)
{
    bool lives = false;
    size_t at = 0;
    int64_t since;

    for (const struct watched_launch *launch; (launch = map_next(&look->launches, &at));) {
        if (wait_graph_stands_still(&launch->graph, &since))
            return false;
        lives |= launch->lives;
    }
    return lives;
}

static void tell(const struct hang_watch *watch, const struct wait_graph *graph, int64_t since)
{
    AUTO_FREE char *folder = shell_word(watch->run->folder);
    AUTO(buf_free) struct buf cause = {0};
    AUTO(buf_free) struct buf lines = {0};

    wait_graph_tell_cause(graph, &cause);
    wait_graph_tell_ranks(graph, &lines);
    if (cause.failed || lines.failed || !folder)
        return;
    log_warning("hang: no rank has made progress for %.*f s: %s", since > -10 * SEC,
                (double)-since / SEC, (const char *)cause.data);
    for (char *rest = (char *)lines.data, *line; *(line = strsep(&rest, "\n"));)
        log_info("  %s", line);
    log_info("the job is left running; 'rankmon stacks %s' shows where each thread is", folder);
}

static void look_once(struct hang_watch *watch)
{
    AUTO(look_free) struct look look = {0};
    int r = tails_find(&watch->tails, watch->run->nodes);
    const struct watched_launch *told;
    size_t at = 0;
    int64_t since;

    for (size_t i = 0; r == 0 && i < watch->tails.list.count; i++) {
        tail_catch_up(&watch->tails.list.items[i]);
        r = add_ranks(&look, &watch->tails.list.items[i], watch->timeout);
        if (!watch->told && gets_on(&look))
            return;
    }
    told = map_get(&look.launches, watch->told);
    if (r < 0 || (told && wait_graph_stands_still(&told->graph, &since)))
        return;
    watch->told = 0;
    for (struct watched_launch *launch; !watch->told && (launch = map_next(&look.launches, &at));) {
        if (launch->graph.waiters.count >= launch->size &&
            wait_graph_hangs(&launch->graph, &since) && wait_graph_solve(&launch->graph) == 0) {
            tell(watch, &launch->graph, since);
            watch->told = launch->key;
        }
    }
}

static void *keep_watch(void *data)
{
    struct hang_watch *watch = data;
    int64_t period = MIN(MAX(watch->timeout / HANG_LOOKS, HANG_LOOK_MIN), HANG_LOOK_MAX);

    while (!live_await(watch->stop, period))
        look_once(watch);
    return NULL;
}

/* What is wrong with the configuration is told with the report. */
static int64_t timeout_of(const struct run *run)
{
    AUTO(config_free) struct config config = {0};
    struct thresholds thresholds =
        thresholds_of(config_load(NULL, &config, &(struct error){0}) < 0 ? NULL : &config);

    if (run->thresholds)
        thresholds_change(&thresholds, run->thresholds, &(struct error){0});
    return llround(thresholds.of[THRESHOLD_HANG_TIMEOUT] * SEC);
}

struct hang_watch *hang_watch_start(const struct run *run)
{
    AUTO_CLOSE int stop = eventfd(0, EFD_CLOEXEC);
    AUTO_FREE struct hang_watch *watch = stop < 0 ? NULL : calloc(1, sizeof(*watch));
    int failure = errno;

    if (watch) {
        *watch = (struct hang_watch){run, timeout_of(run), .stop = stop};
        failure = pthread_create(&watch->thread, NULL, keep_watch, watch);
    }
    if (!watch || failure) {
        log_warning("a hang will be told only at the end: %s", strerror(failure));
        return NULL;
    }
    TAKE_FD(stop);
    return TAKE(watch);
}

void hang_watch_stop(struct hang_watch *watch)
{
    if (!watch)
        return;
    eventfd_write(watch->stop, 1);
    pthread_join(watch->thread, NULL);
    close(watch->stop);
    tails_free(&watch->tails);
    free(watch);
}
