/* What the spool's two halves share: spool.c keeps the chunks, and spool-sending.c sends them. */
#pragma once

#include "base/array.h"
#include "daemon/spool.h"

#include <sys/queue.h>

/* One chunk. The offsets count its DATA frames. */
struct part {
    TAILQ_ENTRY(part) link;
    uint64_t number;
    uint64_t chunk; /* 0 for one of an earlier run, until it is sent */
    char boot_id[BOOT_ID_SIZE];
    struct buf frames; /* all of them, or none while they are only in its file */
    size_t size, written, sent, acknowledged;
    int64_t acknowledged_at;
    bool filed, synced, ended, backfill, repeated;
};

/* A frame on its way. */
struct flight {
    struct part *part; /* NULL if that was dropped */
    size_t end;
    size_t backfill; /* its size, or 0 if it is live */
    struct frame_id id;
    int64_t sent;
};

struct spool {
    int folder;
    struct hello own;
    size_t bound;
    TAILQ_HEAD(parts, part) parts; /* the oldest first */
    uint64_t numbered;
    size_t size;

    struct parts kept; /* acknowledged, and in that order */
    size_t kept_size;
    int64_t kept_since;

    ARRAY(struct flight) flights;
    size_t backfill_flying;
    size_t window;

    int failure; /* of the latest write */
    int64_t failed_at;
    size_t dropped;
    int64_t dropped_at;
    bool dropping; /* since it was last caught up */
};

/* Retires a part that has ended and is acknowledged in full. Gives whether it is gone. */
bool spool_settle(struct spool *spool, struct part *part);

/* Reads a part's file. Gives false if nothing of it can be sent now, and then it may be gone. */
bool spool_load(struct spool *spool, struct part *part, int64_t now);
