/* Connects each simulated node to a collector over TLS, and resends what is not acknowledged. */
#include "tests/bench/load/load.h"

#include "base/log.h"
#include "wire/channel.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>

#define ROUND (10 * MSEC) /* between looks at whose turn it is */
#define FRAMES_AHEAD 16   /* unacknowledged, of one node */
#define REPORT_PERIOD (250 * MSEC)
#define EVENTS 1024

struct sent {
    struct frame_id id;
    size_t size;
    int64_t samples;
    int64_t due;
};

struct node {
    struct player player;
    struct key key;
    struct channel *channel;
    int64_t retry;
    bool welcomed;
    struct buf in;
    struct buf frames; /* those of `sent` */
    size_t count;
    struct sent sent[FRAMES_AHEAD];
};

struct fleet {
    const struct load *load;
    struct node *nodes;
    int epoll;
    int64_t samples; /* these two are acknowledged */
    int64_t frames;
    int64_t failures;
};

static void disconnect(struct node *node, int64_t retry)
{
    channel_free(TAKE(node->channel));
    buf_clear(&node->in);
    node->welcomed = false;
    node->retry = retry;
}

static void fail(struct fleet *fleet, struct node *node, const char *reason)
{
    if (fleet->failures++ == 0)
        log_warning("%s: %s", node->key.holder, reason);
    disconnect(node, clock_now(CLOCK_REALTIME) + SEC);
}

static int send_frame(struct node *node, const struct frame *frame, struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};

    frame_write(&bytes, frame);
    return channel_send(node->channel, bytes.data, bytes.size, err);
}

static int dial(struct fleet *fleet, struct node *node, struct error *err)
{
    struct sockaddr_in address = {AF_INET, htons(fleet->load->port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct frame hello = {FRAME_HELLO, .hello = {.boot_id = "00000000-0000-0000-0000-000000000001",
                                                 .version = PACKAGE_VERSION,
                                                 .cpus = 1,
                                                 .protocol = {WIRE_VERSION_LEAST, WIRE_VERSION},
                                                 .instance = 1}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), r;

    if (fd < 0)
        return error_system(err, errno, "cannot make a socket");
    node->channel = channel_new(fd);
    if (!node->channel)
        return error_memory(err);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if ((connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno != EINPROGRESS) ||
        epoll_ctl(fleet->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = node}}) <
            0)
        return error_system(err, errno, "cannot connect");
    memcpy(hello.hello.node, node->key.holder, sizeof(hello.hello.node));
    r = channel_start_tls(node->channel, &node->key, err);
    return r < 0 ? r : send_frame(node, &hello, err);
}

static void acknowledge(struct fleet *fleet, struct node *node, struct frame_id id)
{
    size_t count = node->count, size = 0;

    while (count > 0 && (node->sent[count - 1].id.chunk != id.chunk ||
                         node->sent[count - 1].id.index != id.index))
        count--;
    for (size_t i = 0; i < count; i++) {
        size += node->sent[i].size;
        fleet->samples += node->sent[i].samples;
        fleet->frames++;
    }
    buf_consume(&node->frames, size);
    node->count -= count;
    memmove(node->sent, node->sent + count, node->count * sizeof(node->sent[0]));
}

static int receive(struct fleet *fleet, struct node *node, struct error *err)
{
    int r = channel_receive(node->channel, &node->in, err), size;
    struct frame frame;

    while (node->in.size > 0 &&
           (size = frame_read(node->in.data, node->in.size, &frame, err)) != 0) {
        if (size < 0)
            return size;
        if (frame.type == FRAME_REFUSAL)
            return error_set(err, ECONNREFUSED, "%s", frame.refusal);
        if (frame.type == FRAME_ACK)
            acknowledge(fleet, node, frame.ack);
        if (frame.type == FRAME_WELCOME && r >= 0) {
            node->welcomed = true;
            r = channel_send(node->channel, node->frames.data, node->frames.size, err);
        }
        buf_consume(&node->in, (size_t)size);
    }
    return r;
}

/* When its next frame is to go; INT64_MAX after the last. */
static int64_t next_due(const struct load *load, const struct node *node)
{
    size_t tick = node->player.tick;

    if (load->ticks && tick >= load->ticks)
        return INT64_MAX;
    return load_due(load, node->player.index, (tick / load->batch + 1) * load->batch - 1);
}

static int serve(struct fleet *fleet, struct node *node, int64_t now, struct error *err)
{
    const struct load *load = fleet->load;
    size_t before = node->frames.size;
    int r = 0;

    if (!node->channel)
        return now < node->retry ? 0 : dial(fleet, node, err);
    while (r >= 0 && node->welcomed && node->count < FRAMES_AHEAD && next_due(load, node) <= now) {
        struct sent *sent = &node->sent[node->count++];
        size_t start = node->frames.size;

        sent->due = next_due(load, node);
        sent->samples = player_frame(&node->player, load, &node->frames, &sent->id);
        sent->size = node->frames.size - start;
        if (sent->samples < 0)
            return error_memory(err);
        if (sent->due / SEC % (PING_PERIOD_MOST / SEC) ==
            (int64_t)node->player.index % (PING_PERIOD_MOST / SEC))
            r = send_frame(node, &(struct frame){FRAME_PING, .ping = {.sent = now}}, err);
    }
    if (r >= 0 && node->frames.size > before)
        return channel_send(node->channel, node->frames.data + before, node->frames.size - before,
                            err);
    return r >= 0 && channel_unsent(node->channel) ? channel_send(node->channel, NULL, 0, err) : r;
}

/* `lag` is how long the oldest frame that is due has been without its acknowledgement. */
static bool report(const struct fleet *fleet, int64_t now)
{
    int64_t oldest = INT64_MAX;
    size_t connected = 0;

    for (size_t i = 0; i < fleet->load->nodes; i++) {
        const struct node *node = &fleet->nodes[i];

        oldest = MIN(oldest, node->count ? node->sent[0].due : next_due(fleet->load, node));
        connected += node->welcomed;
    }
    printf("{\"time\": %.3f, \"samples\": %" PRId64 ", \"frames\": %" PRId64 ", \"lag\": %.3f, "
           "\"connected\": %zu, \"failures\": %" PRId64 "}\n",
           (double)now / SEC, fleet->samples, fleet->frames, (double)MAX(now - oldest, 0) / SEC,
           connected, fleet->failures);
    fflush(stdout);
    return oldest != INT64_MAX;
}

static void take_answers(struct fleet *fleet)
{
    struct epoll_event events[EVENTS];
    struct error err;
    int count;

    do {
        count = epoll_wait(fleet->epoll, events, EVENTS, 0);
        for (int i = 0; i < count; i++) {
            if (receive(fleet, events[i].data.ptr, &err) < 0)
                fail(fleet, events[i].data.ptr, err.text);
        }
    } while (count == EVENTS);
}

static void play(struct fleet *fleet)
{
    int64_t report_due = 0;
    sigset_t reconnect;
    struct error err;

    sigemptyset(&reconnect);
    sigaddset(&reconnect, SIGUSR1);
    sigprocmask(SIG_BLOCK, &reconnect, NULL);
    for (;;) {
        bool again = sigtimedwait(&reconnect, NULL, &(struct timespec){0, ROUND}) == SIGUSR1;
        int64_t now = clock_now(CLOCK_REALTIME);

        for (size_t i = 0; again && i < fleet->load->nodes; i++)
            disconnect(&fleet->nodes[i], 0);
        take_answers(fleet);
        if (again || now >= report_due) {
            if (!report(fleet, now))
                return;
            report_due = now + REPORT_PERIOD;
        }
        for (size_t i = 0; i < fleet->load->nodes; i++) {
            if (serve(fleet, &fleet->nodes[i], now, &err) < 0)
                fail(fleet, &fleet->nodes[i], err.text);
        }
    }
}

static void fleet_free(struct fleet *fleet)
{
    for (size_t i = 0; fleet->nodes && i < fleet->load->nodes; i++) {
        player_free(&fleet->nodes[i].player);
        channel_free(fleet->nodes[i].channel);
        buf_free(&fleet->nodes[i].in);
        buf_free(&fleet->nodes[i].frames);
    }
    free(fleet->nodes);
    close_p(&fleet->epoll);
}

int load_collector(const struct load *load, struct error *err)
{
    AUTO(fleet_free)
    struct fleet fleet = {
        .load = load,
        .nodes = calloc(load->nodes, sizeof(struct node)),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
    };

    if (!fleet.nodes || fleet.epoll < 0)
        return error_system(err, errno, "cannot make the nodes");
    for (size_t i = 0; i < load->nodes; i++) {
        char name[NODE_NAME_SIZE];
        int r;

        snprintf(name, sizeof(name), LOAD_NAME, i + 1);
        r = key_of_node(load->keys, name, &fleet.nodes[i].key, err);
        if (r < 0)
            return r;
        if (player_init(&fleet.nodes[i].player, load, i) < 0)
            return error_memory(err);
    }
    play(&fleet);
    return 0;
}
