/*
 * What the collector has not acknowledged, chunk by chunk: in memory, and in files once
 * spool_write() is called. The chunk in progress is live. Those that it finds waiting when a
 * connection begins are backfill, which goes out beside it, as fast as ACKs come back.
 */
#pragma once

#include "wire/frame.h"

struct spool;

struct spool_state {
    int64_t written;           /* bytes that wait in files */
    int64_t dropped;           /* bytes, since the start */
    char trouble[REASON_SIZE]; /* "cause; what to change", or empty */
};

/* Takes over the files in `folder`, which stays the caller's; -1 is none. NULL for lack of memory.
 */
struct spool *spool_new(int folder, const struct hello *own);
void spool_free(struct spool *spool);
DEFINE_AUTO(struct spool *, spool_free)

/* In bytes, and 0 for the default. The chunk in progress is never dropped. */
void spool_set_bound(struct spool *spool, int64_t size, int64_t interval);

/* `frame` has `size` bytes and holds `data`. */
void spool_add(struct spool *spool, const struct data *data, const void *frame, size_t size,
               int64_t now);

/* Writes all that waits. A `final` one also syncs, and tries again at once after a failure. */
int spool_write(struct spool *spool, int64_t now, bool final);

/* Gives the next frame to send, if one may go now. It holds until the next call. */
bool spool_next(struct spool *spool, int64_t now, struct data *data);

/* Forgets that frame and all sent before it. One that is not on its way changes nothing. */
void spool_acknowledge(struct spool *spool, struct frame_id id, int64_t now);

/*
 * Chunks that are acknowledged from that time on stay in memory, since the collector has yet to
 * pass them on. INT64_MAX keeps none.
 */
void spool_keep_since(struct spool *spool, int64_t since);

/* The collector is lost: all that it may not have passed on waits again. */
void spool_recall(struct spool *spool);

/* A connection has ended or begun: nothing is on its way, and earlier chunks are backfill. */
void spool_rewind(struct spool *spool);

/* As spool_rewind(), and that chunk goes again from its start. It does so once a chunk, until
 * spool_recall(). */
bool spool_repeat(struct spool *spool, uint64_t chunk);

/* When the oldest frame that is on its way was sent; INT64_MAX if there is none. */
int64_t spool_awaited_since(const struct spool *spool);

bool spool_is_empty(const struct spool *spool);
bool spool_has_backfill(const struct spool *spool);

void spool_describe(const struct spool *spool, int64_t now, struct spool_state *state);
