/*
 * Shares the loop's time among the connections. They are in epoll sets of their own, since
 * sd-event fetches every ready descriptor for each one that it serves.
 */
#include "collector/listener.h"

#include "base/log.h"
#include "base/text.h"
#include "collector/inlets.h"
#include "collector/peers.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define BATCH 16

struct listener {
    sd_event *loop;
    struct inlets inlets;
    struct peers peers;
    size_t connections_max;
    bool files_bound; /* the limit on open files is lower than the configured one */
    int64_t keys_changed;
    bool keys_settled;
    struct inlets next_inlets; /* these two are what listener_prepare() made */
    char *next_keys;

    sd_event_source *accepting[INGEST_SOCKETS_MAX];
    sd_event_source *strangers;
    sd_event_source *nodes;
    sd_event_source *locals;
    sd_event_source *rest_timer;
    sd_event_source *round_timer;
    sd_event_source *commit_timer;
    bool commit_armed;
};

struct listener_settings listener_settings_of(const struct config *config, const char *listen_flag,
                                              const char *keys_flag)
{
    int64_t most = INGEST_CONNECTIONS_DEFAULT;

    text_to_integer(config_pick(config, CONFIG_COLLECTOR_MAX_CONNECTIONS, NULL, ""), 1,
                    INGEST_CONNECTIONS_MOST, &most);
    return (struct listener_settings){
        .listen = config_pick(config, CONFIG_COLLECTOR_LISTEN, listen_flag, NULL),
        .keys = config_pick(config, CONFIG_COLLECTOR_KEYS, keys_flag, KEYS_FOLDER_DEFAULT),
        .plain_tcp = text_equal(config_pick(config, CONFIG_COLLECTOR_PLAIN_TCP, NULL, "no"), "yes"),
        .connections_max = (size_t)most};
}

static void arm(sd_event_source *timer, int64_t delay)
{
    sd_event_source_set_time(timer, (uint64_t)((clock_now(CLOCK_MONOTONIC) + delay) / USEC));
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static bool is_crowded(const struct listener *listener)
{
    return listener->peers.remote_nodes >= INGEST_CROWD;
}

/* Every handler ends with this. */
static int end_turn(struct listener *listener)
{
    peers_tidy(&listener->peers);
    if (listener->peers.commit_due && !listener->commit_armed) {
        arm(listener->commit_timer, is_crowded(listener) ? COMMIT_CROWD_DELAY : COMMIT_DELAY);
        listener->commit_armed = true;
    }
    return 0;
}

static int on_commit_timer(sd_event_source *source UNUSED, uint64_t now UNUSED, void *data)
{
    struct listener *listener = data;

    listener->commit_armed = false;
    peers_commit(&listener->peers);
    return end_turn(listener);
}

/* epoll puts a descriptor that it has reported behind the others, so each gets one read in turn. */
static int on_ready(sd_event_source *source, int fd, uint32_t events UNUSED, void *data)
{
    struct listener *listener = data;
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + INGEST_ROUND_TIME;
    int left = source == listener->strangers ? INGEST_ROUND_HANDSHAKES : INGEST_ROUND_NODES;
    bool may_rest = source == listener->nodes && is_crowded(listener);
    int count;

    do {
        struct epoll_event ready[BATCH];

        count = epoll_wait(fd, ready, MIN(left, BATCH), 0);
        for (int i = 0; i < count; i++)
            peer_read(&listener->peers, ready[i].data.ptr);
        left -= count;
    } while (count >= (may_rest ? 1 : BATCH) && left > 0 && clock_now(CLOCK_MONOTONIC) < deadline);
    /* The source stays enabled: adding a set anew makes the kernel check all that is in it. */
    if (may_rest && count == 0 && sd_event_source_set_io_events(source, 0) >= 0)
        arm(listener->rest_timer, INGEST_CROWD_REST);
    return end_turn(listener);
}

static int on_rest_timer(sd_event_source *source, uint64_t now UNUSED, void *data)
{
    struct listener *listener = data;

    if (sd_event_source_set_io_events(listener->nodes, EPOLLIN) < 0)
        arm(source, INGEST_CROWD_REST);
    return 0;
}

/* Strangers who only hold connections open must not keep the nodes out. */
static void make_room(struct listener *listener, struct peer *newcomer)
{
    struct peer *oldest = TAILQ_FIRST(&listener->peers.strangers);
    char reason[REASON_SIZE];

    snprintf(reason, sizeof(reason), "the collector is at its limit of %zu connections; raise %s",
             listener->connections_max,
             listener->files_bound ? "its limit on open files" : "max_connections");
    peer_refuse(&listener->peers,
                newcomer->accepted - oldest->accepted > INGEST_GREETING_GRACE ? oldest : newcomer,
                reason);
}

/* It accepts no faster than handshakes are served, so a crowd waits where no deadline runs. */
static int on_connection(sd_event_source *source, int fd, uint32_t events UNUSED, void *data)
{
    struct listener *listener = data;

    for (int i = 0; i < INGEST_ROUND_HANDSHAKES / 2; i++) {
        int accepted = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        struct peer *peer = accepted < 0 ? NULL : peers_add(&listener->peers, accepted);

        if (peer && listener->peers.count > listener->connections_max)
            make_room(listener, peer);
        if (accepted >= 0)
            continue;
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
            log_warning("cannot accept a daemon's connection: %s", strerror(errno));
            sd_event_source_set_enabled(source, SD_EVENT_OFF);
        }
        break;
    }
    return end_turn(listener);
}

/* Each that is looked at goes to the back, so that all have their turn. */
static void recheck(struct peers *peers, size_t most)
{
    struct peer *peer;

    for (most = MIN(most, peers->by_name.count); most > 0; most--) {
        peer = TAILQ_FIRST(&peers->nodes);
        TAILQ_REMOVE(&peers->nodes, peer, link);
        TAILQ_INSERT_TAIL(&peers->nodes, peer, link);
        peer_recheck(peers, peer);
    }
}

/* It says so twice, for a second change within one step of the file system's clock. */
static bool keys_may_have_changed(struct listener *listener)
{
    struct stat folder = {0};
    bool settled = listener->keys_settled;
    int64_t changed;

    stat(channel_server_folder(listener->peers.tls), &folder);
    changed = folder.st_ctim.tv_sec * SEC + folder.st_ctim.tv_nsec;
    listener->keys_settled = changed == listener->keys_changed;
    listener->keys_changed = changed;
    return !settled || !listener->keys_settled;
}

/* Every round does this, so a socket that was paused or could not be watched is tried again. */
static void start_accepting(struct listener *listener)
{
    for (size_t i = 0; i < listener->inlets.count; i++) {
        sd_event_source **source = &listener->accepting[i];
        int r = *source ? sd_event_source_set_enabled(*source, SD_EVENT_ON)
                        : sd_event_add_io(listener->loop, source,
                                          listener->inlets.items[i].listening.fd, EPOLLIN,
                                          on_connection, listener);

        if (r < 0)
            log_warning("cannot watch an ingest socket: %s", strerror(-r));
    }
}

static int on_round_timer(sd_event_source *source, uint64_t now, void *data)
{
    struct listener *listener = data;
    struct peer *peer;

    while ((peer = TAILQ_FIRST(&listener->peers.strangers)) &&
           (int64_t)now * USEC - peer->accepted > HELLO_TIMEOUT)
        peer_refuse(&listener->peers, peer, "it did not say in time which node it is");
    recheck(&listener->peers, keys_may_have_changed(listener) ? SIZE_MAX : KEYS_CHECKED_IN_TURN);
    start_accepting(listener);
    arm(source, KEYS_CHECK_PERIOD);
    return end_turn(listener);
}

static void stop_accepting(struct listener *listener)
{
    for (size_t i = 0; i < INGEST_SOCKETS_MAX; i++)
        listener->accepting[i] = sd_event_source_unref(listener->accepting[i]);
}

static void set_limit(struct listener *listener, size_t wanted)
{
    struct rlimit files = {0};
    size_t room;

    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    room = files.rlim_cur - MIN(files.rlim_cur / 2, INGEST_FILES_SPARED);
    listener->files_bound = room < wanted;
    listener->connections_max = MIN(room, wanted);
}

int listener_prepare(struct listener *listener, const struct listener_settings *settings,
                     struct error *err)
{
    /* A slip in this path would otherwise revoke every key. */
    if (!text_equal(settings->keys, channel_server_folder(listener->peers.tls)) &&
        access(settings->keys, X_OK) < 0)
        return error_system(err, errno, "cannot use the folder of keys %s", settings->keys);
    listener->next_keys = strdup(settings->keys);
    if (!listener->next_keys)
        return error_memory(err);
    return inlets_open(&listener->next_inlets, &listener->inlets, settings->listen, err);
}

void listener_cancel(struct listener *listener)
{
    inlets_close(&listener->next_inlets, &listener->inlets);
    free(TAKE(listener->next_keys));
}

void listener_apply(struct listener *listener, const struct listener_settings *settings)
{
    stop_accepting(listener);
    inlets_close(&listener->inlets, &listener->next_inlets);
    listener->inlets = listener->next_inlets;
    listener->next_inlets = (struct inlets){0};
    start_accepting(listener);
    channel_server_take_folder(listener->peers.tls, TAKE(listener->next_keys));
    listener->peers.plain_tcp = settings->plain_tcp;
    set_limit(listener, settings->connections_max);
    recheck(&listener->peers, SIZE_MAX);
    end_turn(listener);
}

static int watch(struct listener *listener)
{
    struct peers *peers = &listener->peers;
    int r;

    peers->strangers_poll = epoll_create1(EPOLL_CLOEXEC);
    peers->nodes_poll = epoll_create1(EPOLL_CLOEXEC);
    peers->locals_poll = epoll_create1(EPOLL_CLOEXEC);
    if (peers->strangers_poll < 0 || peers->nodes_poll < 0 || peers->locals_poll < 0)
        return -errno;
    r = sd_event_add_io(listener->loop, &listener->strangers, peers->strangers_poll, EPOLLIN,
                        on_ready, listener);
    if (r >= 0)
        r = sd_event_add_io(listener->loop, &listener->nodes, peers->nodes_poll, EPOLLIN, on_ready,
                            listener);
    if (r >= 0)
        r = sd_event_add_io(listener->loop, &listener->locals, peers->locals_poll, EPOLLIN,
                            on_ready, listener);
    if (r >= 0)
        r = sd_event_add_time(listener->loop, &listener->rest_timer, CLOCK_MONOTONIC, UINT64_MAX, 1,
                              on_rest_timer, listener);
    if (r >= 0)
        r = sd_event_add_time(listener->loop, &listener->round_timer, CLOCK_MONOTONIC, 0, 0,
                              on_round_timer, listener);
    if (r >= 0)
        r = sd_event_add_time(listener->loop, &listener->commit_timer, CLOCK_MONOTONIC, UINT64_MAX,
                              1, on_commit_timer, listener);
    return r;
}

int listener_open(sd_event *loop, const struct listener_settings *settings,
                  const struct ingest *ingest, struct status *status, struct listener **listener,
                  struct error *err)
{
    AUTO(listener_stop_p) struct listener *made = calloc(1, sizeof(*made));
    int r;

    if (!made)
        return error_memory(err);
    made->loop = loop;
    made->peers.ingest = ingest;
    made->peers.status = status;
    TAILQ_INIT(&made->peers.strangers);
    TAILQ_INIT(&made->peers.nodes);
    TAILQ_INIT(&made->peers.closed);
    r = watch(made);
    if (r < 0)
        return error_system(err, r, "cannot watch the daemons' connections");
    r = channel_server_new(settings->keys, &made->peers.tls, err);
    if (r == 0)
        r = listener_prepare(made, settings, err);
    if (r < 0)
        return r;
    listener_apply(made, settings);
    *listener = TAKE(made);
    return 0;
}

const char *listener_addresses(const struct listener *listener)
{
    return (const char *)listener->inlets.shown.data;
}

void listener_stop(struct listener *listener)
{
    struct peers *peers;
    struct peer *peer;

    if (!listener)
        return;
    peers = &listener->peers;
    if (peers->commit_due)
        peers_commit(peers);
    while ((peer = TAILQ_FIRST(&peers->nodes)) || (peer = TAILQ_FIRST(&peers->strangers)))
        peer_close(peers, peer);
    if (peers->commit_due)
        peers_commit(peers);
    peers_tidy(peers);

    stop_accepting(listener);
    listener_cancel(listener);
    inlets_close(&listener->inlets, NULL);
    sd_event_source_unref(listener->strangers);
    sd_event_source_unref(listener->nodes);
    sd_event_source_unref(listener->locals);
    sd_event_source_unref(listener->rest_timer);
    sd_event_source_unref(listener->round_timer);
    sd_event_source_unref(listener->commit_timer);
    close_p(&peers->strangers_poll);
    close_p(&peers->nodes_poll);
    close_p(&peers->locals_poll);
    channel_server_free(peers->tls);
    map_free(&peers->by_name);
    buf_free(&peers->in);
    free(listener);
}
