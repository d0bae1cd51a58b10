/*
 * A thread that passes a store's new samples on to one target, once in each period. What it writes
 * of them is up to its cargo. Its progress is in the store, so it goes on after a restart.
 */
#pragma once

#include "collector/engine/delivery.h"
#include "collector/store/parcels.h"

struct parcel {
    int64_t id;
    int64_t node;
    int64_t chunk;
    int64_t first_tick; /* of its chunk, that its row 0 is */
    int64_t shift;      /* cluster time less monotonic, the same each time that it is sent */
    struct location sealed;

    /* What is new: the frames from `next_frame` to before `end_frame`, and rows from `next_row`. */
    int64_t next_frame;
    int64_t end_frame;
    size_t next_row;

    char name[NODE_NAME_SIZE]; /* of the node */
    struct block *block;
    const int64_t *times; /* its rows in cluster time */
};

struct relay;

/* Each gives 0 or a negative errno. All but `pack` may be NULL. */
struct cargo {
    enum target target;
    size_t state_size; /* relay->state starts as so many zeros */
    /* Gives 1 to end the batch, and -EBADMSG for a damaged block. */
    int (*pack)(struct relay *relay, const struct parcel *parcel);
    /* These come when all samples of the batch or of the round have been sent. */
    int (*end_batch)(struct relay *relay);
    int (*end_round)(struct relay *relay);
    void (*release)(void *state);
};

/* All zeros but the first six and the address's first three is ready to start. */
struct relay {
    const struct cargo *cargo;
    struct store *store;
    struct outlet *outlet;
    int64_t period;
    int64_t identity; /* for the engine: as in struct store, and as in struct status */
    int64_t lag;
    struct service_address address;

    struct worker worker;
    struct delivery delivery;
    struct db *db;
    struct walker walker;
    void *state;
    int64_t disturbances; /* of the delivery, that have been made up for */
    int64_t times[CHUNK_TICKS_MAX + 1];
};

int relay_start(struct relay *relay, struct error *err);
/* Also frees the address. */
void relay_stop(struct relay *relay);

/* The raw counters and the journal, for the engine. */
extern const struct cargo engine_cargo;
/* The values of tracks, for any receiver. */
extern const struct cargo tracks_cargo;
