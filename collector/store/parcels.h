/*
 * What is still to be passed on. A parcel is one block for one target, from the first frame that
 * will go into that block. Notes are the records that blocks do not keep, which the engine needs.
 */
#pragma once

#include "collector/store/store.h"

enum target {
    TARGET_ENGINE = 0,
    TARGET_RECEIVER = 1, /* of remote write */
    TARGET_COUNT
};

/*
 * `place`, `size` and `end_frame` are set once it is sealed. `shift` takes its monotonic times to
 * the engine's, and is set when it is first sent. `opened` and `sent` are wall-clock times.
 */
#define PARCELS_SCHEMA                                                                             \
    "CREATE TABLE parcels (id INTEGER PRIMARY KEY AUTOINCREMENT, target INTEGER NOT NULL,"         \
    " node INTEGER NOT NULL, chunk INTEGER NOT NULL, opened INTEGER NOT NULL,"                     \
    " late INTEGER NOT NULL, first_tick INTEGER NOT NULL, first_frame INTEGER NOT NULL,"           \
    " next_frame INTEGER NOT NULL, sent_rows INTEGER NOT NULL DEFAULT 0, place INTEGER,"           \
    " size INTEGER, end_frame INTEGER, shift INTEGER, sent INTEGER,"                               \
    " done INTEGER NOT NULL DEFAULT 0, repeats INTEGER NOT NULL DEFAULT 0);"                       \
    "CREATE INDEX parcels_by_node ON parcels (node, target);"                                      \
    "CREATE INDEX parcels_open ON parcels (chunk) WHERE place ISNULL;"                             \
    "CREATE INDEX parcels_by_place ON parcels (place) WHERE place NOTNULL;"                        \
    "CREATE INDEX parcels_done ON parcels (target, sent) WHERE done;"                              \
    "CREATE TABLE notes (chunk INTEGER NOT NULL, frame INTEGER NOT NULL, note BLOB NOT NULL,"      \
    " PRIMARY KEY (chunk, frame)) WITHOUT ROWID;"

/* Whether the store only holds samples until the engine has them. */
static inline bool store_is_outbox(const struct store *store)
{
    return store->targets & 1U << TARGET_ENGINE;
}

/* One frame's anchors, round trips, sources, jobs, launches and ranks. */
struct note {
    int64_t frame;
    bool backfill;
    int64_t stop; /* these two are its chunk's, after that frame */
    int64_t skew;
    struct reader records;
};

/* Gives false at the end, or if what is left is malformed. */
bool note_read(struct reader *in, struct note *note);

/* For the thread that writes. */

/* Comes once `targets` is set. It forgets what waits for a receiver that is no longer there. */
void parcels_adopt(struct store *store);

/* `opens` says that the frame is the first of its block. */
void parcels_add_frame(struct store *store, const struct chunk *chunk, const struct data *data,
                       bool opens);
void parcels_close(struct store *store, const struct chunk *chunk, struct location block);

/* Removes those that were sent in full before that time. */
void parcels_forget(struct db *db, enum target target, int64_t before);

/* Whether the engine may still need a block in that segment. */
bool parcels_hold(struct store *store, int64_t segment);

/* How long ago the oldest of the node's frames came that the engine may not have; 0 for none. */
int64_t parcels_age(struct store *store, int64_t node);
