/*
 * The chunks in the store. Frames are appended to a segment as they arrive, each pointing at the
 * one before it in its chunk. Sealing turns them into a block: when the chunk has ended, or
 * earlier, in which case its further frames become another block.
 */
#pragma once

#include "collector/store/segments.h"
#include "collector/store/walker.h"
#include "wire/frame.h"

/* How far a chunk has come. */
struct chunk {
    int64_t id; /* 0 until it is stored */
    int64_t node;
    uint64_t ref;
    int64_t boot;
    int64_t start; /* of what is not sealed */
    int64_t stop;
    int64_t skew; /* cluster time less monotonic, at its latest tick */
    int64_t frames;
    int64_t columns;
    int64_t excess; /* the further columns that it declared, and that are not kept */
    int64_t ticks;
    int64_t bytes;
    bool ended;
    int64_t sealed_ticks;
    struct location tail;  /* its latest link, unless that is sealed */
    struct location block; /* its latest block */
    bool backfill;         /* the frame at hand is older than the node's live ones */
};

/* Each gives all zeros if the store does not have it. Only the writer can `guess` the id. */
struct chunk chunks_get(struct db *db, int64_t id);
struct chunk chunks_find(struct db *db, int64_t node, uint64_t ref, int64_t guess);

/* Stores a frame. `chunk` is as it stands after that frame, and gets its id. */
void chunks_append(struct store *store, struct chunk *chunk, const char *boot_id,
                   const struct data *data);

/* Stores what the frame before made of chunk->excess. */
void chunks_note_excess(struct store *store, const struct chunk *chunk);

/* Call it when rows of open chunks are changed, or a change is undone, other than from here. */
void chunks_forget(struct store *store);

/* Each seals one chunk, and gives false if there is none. */
bool chunks_seal_ended(struct store *store);
bool chunks_seal_of_node(struct store *store, int64_t node);
/* One whose oldest frame lies in that segment or an earlier one. */
bool chunks_seal_up_to(struct store *store, int64_t segment);
/* One that goes on from a block in that segment. */
bool chunks_seal_carried(struct store *store, int64_t segment);
