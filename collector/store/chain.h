/*
 * The unsealed frames of a chunk, which lie among those of other nodes and each point at the one
 * before. Now and then a recap is linked in: the state of the chunk so far, from which a query of
 * the latest samples can start instead of from the first frame.
 */
#pragma once

#include "base/array.h"
#include "collector/store/segments.h"

struct chunk;

/* Each appends a link after chunk->tail, and gives its location. */
struct location chain_add_frame(struct segments *segments, const struct chunk *chunk,
                                struct reader records);
/* `carry` is as a block's. One of over FRAME_PAYLOAD_MAX is left out, which gives chunk->tail. */
struct location chain_add_recap(struct segments *segments, const struct chunk *chunk,
                                struct reader carry);

/* The end of a chain, in memory. All zeros is ready to read. */
struct chain {
    int64_t tail; /* these two are what it was read for; the first is 0 after a failure */
    int64_t from;
    bool recapped;        /* it starts with a recap, and needs nothing before that */
    int64_t ticks_before; /* of the chunk */
    struct buf bytes;
    ARRAY(struct chain_part {
        size_t at;
        size_t size;
    })
    parts; /* the records of each link, the latest first */
};

void chain_free(struct chain *chain);

/*
 * Reads back to the latest recap before which no tick is after `from`, or else all. Gives 0,
 * -EBADMSG or another negative errno.
 */
int chain_read(struct chain *chain, struct segment_files *files, int folder,
               const struct chunk *chunk, int64_t from);
