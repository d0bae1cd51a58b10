/* The connections of daemons: who each is, what it may write, and what it is owed. */
#pragma once

#include "base/map.h"
#include "collector/ingest.h"
#include "collector/status.h"
#include "wire/channel.h"

#include <netinet/in.h>
#include <sys/queue.h>

struct peer {
    TAILQ_ENTRY(peer) link; /* among the strangers, the nodes or the closed */
    LIST_ENTRY(peer) owed_link;
    struct channel *channel;        /* NULL once it is closed */
    char address[INET6_ADDRSTRLEN]; /* empty on a Unix socket */
    int64_t accepted;
    struct buf rest; /* the start of a frame */

    char name[NODE_NAME_SIZE]; /* empty before its HELLO */
    struct sender sender;
    uint64_t instance;
    bool welcomed;
    bool uncommitted;
    bool ack_due;
    struct frame_id ack;
    uint64_t missing; /* the latest chunk that it was told of */
};

TAILQ_HEAD(peer_list, peer);

struct peers {
    const struct ingest *ingest;
    struct status *status;
    struct channel_server *tls;
    bool plain_tcp;

    /* Three epoll sets, so that a crowd of handshakes and the nodes that are in each get a share.
     */
    int strangers_poll;
    int nodes_poll;
    int locals_poll; /* of nodes on a Unix socket, which cannot tell how long a PING waited */
    size_t remote_nodes;
    struct peer_list strangers; /* those without a HELLO, the oldest first */
    struct peer_list nodes;
    struct peer_list closed;
    size_t count;
    struct map by_name;
    LIST_HEAD(, peer) uncommitted;
    bool commit_due;
    struct buf in;
};

/* Takes over the socket. Gives NULL if it was closed at once. */
struct peer *peers_add(struct peers *peers, int fd);

/* Reads once, and takes the frames that are then whole. */
void peer_read(struct peers *peers, struct peer *peer);

/* Closes the connection unless its key, or its lack of one, is still allowed. */
void peer_recheck(struct peers *peers, struct peer *peer);

/* These leave the struct in place until peers_tidy(), since an event may still point at it. */
void peer_refuse(struct peers *peers, struct peer *peer, const char *reason);
void peer_close(struct peers *peers, struct peer *peer);
void peers_tidy(struct peers *peers);

/* Commits, and then acknowledges or dismisses those who wait for that. */
void peers_commit(struct peers *peers);
