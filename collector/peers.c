/* Speaks the protocol with each daemon. */
#include "collector/peers.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/local.h"
#include "base/text.h"
#include "collector/store/parcels.h"

#include <netdb.h>
#include <sys/epoll.h>

#define PLAIN_REFUSED                                                                              \
    "it sends plain text over TCP; give the node a key with 'rankmon key', or set "                \
    "insecure_plain_tcp on the collector too"

static void settle(struct peer *peer)
{
    if (peer->uncommitted)
        LIST_REMOVE(peer, owed_link);
    peer->uncommitted = peer->ack_due = false;
}

static int poll_of_node(const struct peers *peers, const struct peer *peer)
{
    return peer->address[0] ? peers->nodes_poll : peers->locals_poll;
}

void peer_close(struct peers *peers, struct peer *peer)
{
    struct peer_list *list = peer->name[0] ? &peers->nodes : &peers->strangers;

    if (!peer->channel)
        return;
    if (peer->name[0])
        map_remove(&peers->by_name, hash_text(0, peer->name));
    if (peer->sender.node) {
        ingest_goodbye(peers->ingest, &peer->sender);
        peers->commit_due = true;
    }
    settle(peer);
    epoll_ctl(peer->name[0] ? poll_of_node(peers, peer) : peers->strangers_poll, EPOLL_CTL_DEL,
              channel_fd(peer->channel), NULL);
    channel_free(TAKE(peer->channel));
    TAILQ_REMOVE(list, peer, link);
    TAILQ_INSERT_TAIL(&peers->closed, peer, link);
    peers->count--;
    peers->remote_nodes -= peer->name[0] && peer->address[0];
}

void peers_tidy(struct peers *peers)
{
    for (struct peer *peer = TAILQ_FIRST(&peers->closed), *next; peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        buf_free(&peer->rest);
        free(peer);
    }
    TAILQ_INIT(&peers->closed);
}

/* What the socket does not take now goes out with the next reply. A failure shows in a read. */
static void reply(struct peer *peer, const struct frame *frame)
{
    AUTO(buf_free) struct buf bytes = {0};

    frame_write(&bytes, frame);
    if (bytes.failed || channel_send(peer->channel, bytes.data, bytes.size, NULL) < 0 ||
        channel_unsent(peer->channel) > INGEST_REPLIES_MAX)
        shutdown(channel_fd(peer->channel), SHUT_RDWR);
}

static void dismiss(struct peers *peers, struct peer *peer, const char *reason)
{
    struct frame frame = {.type = FRAME_REFUSAL};

    text_copy(frame.refusal, sizeof(frame.refusal), reason);
    reply(peer, &frame);
    peer_close(peers, peer);
}

void peer_refuse(struct peers *peers, struct peer *peer, const char *reason)
{
    const char *stranger = peer->address[0] ? peer->address : "a local process";

    refusals_add(&peers->status->refusals, peer->name[0] ? peer->name : stranger, reason);
    peers->status->connections_refused++;
    dismiss(peers, peer, reason);
}

static void owe(struct peers *peers, struct peer *peer)
{
    if (!peer->uncommitted)
        LIST_INSERT_HEAD(&peers->uncommitted, peer, owed_link);
    peer->uncommitted = peers->commit_due = true;
}

void peers_commit(struct peers *peers)
{
    struct error err;
    int r = ingest_commit(peers->ingest, &err);
    struct peer *peer;

    peers->commit_due = false;
    while ((peer = LIST_FIRST(&peers->uncommitted))) {
        if (r >= 0 && peer->ack_due)
            reply(peer, &(struct frame){
                            .type = FRAME_ACK,
                            .ack = peer->ack,
                            .unpassed = parcels_age(peers->ingest->db->store, peer->sender.node)});
        settle(peer);
        /* It reconnects, and sends again all that was not acknowledged. */
        if (r < 0)
            dismiss(peers, peer, err.text);
    }
}

static int check_key(const struct peers *peers, const struct key *key, struct error *err)
{
    char id[KEY_ID_SIZE];
    struct key found;
    int r = key_find(channel_server_folder(peers->tls), key->holder, key_id(key, id), &found, err);

    /* Any other failure, such as a lack of descriptors, says nothing about the key. */
    if (r != -ENOKEY && r != -EBADMSG)
        return 0;
    return error_set(err, EPERM, "its key was revoked: %s; give it a new one with 'rankmon key'",
                     err->text);
}

/* The key is read again, since it may have been revoked after the handshake. */
static int check_right(const struct peers *peers, const struct peer *peer, const char *node,
                       struct error *err)
{
    const struct key *key = channel_key(peer->channel);
    int r;

    if (!key)
        return peer->address[0] && !peers->plain_tcp ? error_set(err, EPERM, PLAIN_REFUSED) : 0;
    r = check_key(peers, key, err);
    if (r < 0 || text_equal(key->holder, node))
        return r;
    if (!text_equal(key->holder, KEY_SHARED))
        return error_set(err, EPERM, "the key of %s cannot write as %s; give the node its own",
                         key->holder, node);
    if (keys_exist(channel_server_folder(peers->tls), node))
        return error_set(err, EPERM,
                         "%s has a key of its own, so the shared one cannot write as it; copy "
                         "%s.key to the node, and reload rankmond",
                         node, node);
    return 0;
}

void peer_recheck(struct peers *peers, struct peer *peer)
{
    struct error err;

    if (check_right(peers, peer, peer->name, &err) < 0)
        peer_refuse(peers, peer, err.text);
}

/* After a partition or a reboot, the connection that holds the name may be dead without a sign. */
static int claim_name(struct peers *peers, struct peer *peer, const struct hello *hello,
                      struct error *err)
{
    uint64_t slot = hash_text(0, hello->node);
    struct peer *holder = map_get(&peers->by_name, slot);
    int fd = channel_fd(peer->channel);

    if (holder && (hello->instance == 0 || hello->instance != holder->instance)) {
        /* A rebooted host answers this with a reset, which frees the name for the next try. */
        if (holder->address[0])
            reply(holder, &(struct frame){.type = FRAME_PONG});
        return error_set(err, EEXIST,
                         "a daemon named %s is already connected; give each its own --node",
                         hello->node);
    }
    if (holder)
        peer_close(peers, holder);
    if (epoll_ctl(poll_of_node(peers, peer), EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){EPOLLIN, {.ptr = peer}}) < 0 ||
        map_put(&peers->by_name, slot, peer) < 0)
        return error_memory(err);
    epoll_ctl(peers->strangers_poll, EPOLL_CTL_DEL, fd, NULL);
    TAILQ_REMOVE(&peers->strangers, peer, link);
    TAILQ_INSERT_TAIL(&peers->nodes, peer, link);
    text_copy(peer->name, sizeof(peer->name), hello->node);
    peer->instance = hello->instance;
    peers->remote_nodes += peer->address[0] != '\0';
    return 0;
}

static int take_hello(struct peers *peers, struct peer *peer, const struct hello *hello,
                      struct error *err)
{
    int version = frame_agree(hello->protocol, err);
    int r = version < 0 ? version : node_name_check(hello->node, err);

    if (r == 0 && peer->name[0] && !text_equal(peer->name, hello->node))
        return error_set(err, EPROTO, "one connection cannot speak for two nodes");
    if (r == 0)
        r = check_right(peers, peer, hello->node, err);
    if (r == 0 && !peer->name[0])
        r = claim_name(peers, peer, hello, err);
    if (r < 0)
        return r;
    owe(peers, peer);
    r = ingest_hello(peers->ingest, &peer->sender, hello, err);
    if (r < 0)
        return r;
    refusals_forget(&peers->status->refusals, peer->address);
    peer->welcomed = hello->protocol.most > 0;
    if (peer->welcomed)
        reply(peer, &(struct frame){.type = FRAME_WELCOME, .welcome = (uint32_t)version});
    return 0;
}

static int take_data(struct peers *peers, struct peer *peer, const struct data *data,
                     struct error *err)
{
    int r = ingest_data(peers->ingest, &peer->sender, data, err);

    owe(peers, peer);
    /* It can never be stored, so it is acknowledged, or else it would hold up the node for ever. */
    if (r == -EBADMSG)
        refusals_add(&peers->status->refusals, peer->name, err->text);
    else if (r < 0)
        return r;
    if (r == INGEST_STORED && data->last)
        refusals_forget(&peers->status->refusals, peer->name);
    if (r == INGEST_ORPHAN && peer->welcomed && peer->missing != data->id.chunk) {
        reply(peer, &(struct frame){.type = FRAME_MISSING, .ack = data->id});
        peer->missing = data->id.chunk;
    }
    peers->status->frames += r == INGEST_STORED;
    peers->status->frames_dropped += r == INGEST_ORPHAN || r == -EBADMSG;
    peers->status->series_dropped += r == INGEST_STORED ? peer->sender.excess : 0;
    peer->ack_due = true;
    peer->ack = data->id;
    return 0;
}

/* The time that the PING waited here is told, since it lengthens only one way of the trip. */
static void answer_ping(struct peer *peer, int64_t sent)
{
    int64_t now = clock_now(CLOCK_REALTIME);
    int64_t held = now - channel_arrival(peer->channel);

    reply(peer, &(struct frame){.type = FRAME_PONG,
                                .ping = {sent, now, held > 0 && held < PING_HELD_MAX ? held : 0}});
}

/* Takes the whole frames at the start of `bytes`, and gives their size. */
static ssize_t take_frames(struct peers *peers, struct peer *peer, const struct buf *bytes,
                           struct error *err)
{
    size_t used = 0;

    while (used < bytes->size) {
        struct frame frame;
        int size = frame_read(bytes->data + used, bytes->size - used, &frame, err);
        int r = 0;

        if (size <= 0)
            return size < 0 ? size : (ssize_t)used;
        if (frame.type == FRAME_HELLO)
            r = take_hello(peers, peer, &frame.hello, err);
        else if (frame.type == FRAME_DATA)
            r = take_data(peers, peer, &frame.data, err);
        else if (frame.type == FRAME_PING)
            answer_ping(peer, frame.ping.sent);
        if (r < 0)
            return r;
        used += (size_t)size;
    }
    return (ssize_t)bytes->size;
}

/* A connection has a buffer of its own only while a frame is incomplete. */
static int take_input(struct peers *peers, struct peer *peer, struct error *err)
{
    const struct buf *in = &peers->in;
    ssize_t used;

    if (peer->address[0] && !channel_key(peer->channel) && !peers->plain_tcp)
        return error_set(err, EPERM, PLAIN_REFUSED);
    if (peer->rest.size > 0) {
        buf_put(&peer->rest, in->data, in->size);
        in = &peer->rest;
    }
    used = in->failed ? error_memory(err) : take_frames(peers, peer, in, err);
    if (used < 0)
        return (int)used;
    if ((size_t)used == in->size)
        buf_free(&peer->rest);
    else if (in != &peer->rest)
        buf_put(&peer->rest, in->data + used, in->size - (size_t)used);
    else if (used > 0)
        buf_consume(&peer->rest, (size_t)used);
    if (!peer->name[0] && peer->rest.size > INGEST_GREETING_MAX)
        return error_set(err, EMSGSIZE, "its greeting is over the limit of %d KiB",
                         (int)(INGEST_GREETING_MAX / KIB));
    return peer->rest.failed ? error_memory(err) : 0;
}

void peer_read(struct peers *peers, struct peer *peer)
{
    struct error err;
    int r;

    if (!peer->channel)
        return;
    buf_clear(&peers->in);
    r = channel_receive(peer->channel, &peers->in, &err);
    if (r == 0 && peers->in.size > 0)
        r = take_input(peers, peer, &err);
    if (r == -ECONNRESET)
        peer_close(peers, peer);
    else if (r == -ENOSPC) /* the store says that once, for all nodes */
        dismiss(peers, peer, err.text);
    else if (r < 0)
        peer_refuse(peers, peer, err.text);
}

struct peer *peers_add(struct peers *peers, int fd)
{
    AUTO(channel_free_p) struct channel *channel = channel_new(fd);
    AUTO_FREE struct peer *made = channel ? calloc(1, sizeof(*made)) : NULL;
    struct sockaddr_storage from = {0};
    socklen_t size = sizeof(from);
    struct peer *peer;
    uid_t uid;

    if (!made || getpeername(fd, (struct sockaddr *)&from, &size) < 0 ||
        epoll_ctl(peers->strangers_poll, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){EPOLLIN, {.ptr = made}}) < 0)
        return NULL;
    peer = TAKE(made);
    peer->channel = TAKE(channel);
    peer->accepted = clock_now(CLOCK_MONOTONIC);
    TAILQ_INSERT_TAIL(&peers->strangers, peer, link);
    peers->count++;

    if (from.ss_family != AF_UNIX) {
        if (getnameinfo((struct sockaddr *)&from, size, peer->address, sizeof(peer->address), NULL,
                        0, NI_NUMERICHOST) != 0)
            text_copy(peer->address, sizeof(peer->address), "an unknown address");
        channel_tune_tcp(fd);
        channel_offer_tls(peer->channel, peers->tls);
    } else if (local_peer(fd, &uid) < 0 ||
               (uid != 0 && uid != geteuid() && !local_user_is(uid, DAEMON_USER))) {
        peer_refuse(
            peers, peer,
            "only root and the collector's own user may send samples, and the user " DAEMON_USER);
        return NULL;
    }
    return peer;
}
