/*
 * Takes a daemon's frames into the store, wherever they come from. Everything goes into the open
 * transaction, which the caller commits; a frame that is refused leaves only its clock offsets.
 */
#pragma once

#include "collector/store/chunks.h"

struct ingest {
    struct db *db; /* a store's writer */
};

/* The daemon that frames come from. */
struct sender {
    int64_t node; /* 0 before its HELLO */
    char boot_id[BOOT_ID_SIZE];
    int64_t chunk;  /* that of its latest frame */
    int64_t excess; /* the series that the latest frame added to those over the limit */
};

enum ingested {
    INGEST_STORED,
    INGEST_DUPLICATE,
    INGEST_ORPHAN, /* the store lacks the frames before it, so it cannot be read */
};

int ingest_hello(const struct ingest *ingest, struct sender *sender, const struct hello *hello,
                 struct error *err);

/* Marks the node of a connection that has ended as not connected. */
void ingest_goodbye(const struct ingest *ingest, struct sender *sender);

/* Makes all that was taken durable. After a failure, all since the last commit must come again. */
int ingest_commit(const struct ingest *ingest, struct error *err);

/*
 * Gives an enum ingested, or a negative errno: -EBADMSG for a frame that breaks the rules, and
 * -ENOSPC or another while the store cannot be written. Series over the limit are left out.
 */
int ingest_data(const struct ingest *ingest, struct sender *sender, const struct data *data,
                struct error *err);

/*
 * Files the clocks, sources and jobs of a frame that another store took. `chunk` is as it stood
 * after that frame, with this store's ids.
 */
void ingest_note(struct store *store, const struct chunk *chunk, const char *boot_id, bool first,
                 struct reader records);

/*
 * Takes in a whole file that `rankmond --output` wrote. Gives 0, or 1 and a warning in `err` if
 * it is cut off or damaged after some good frames.
 */
int ingest_file(const struct ingest *ingest, const char *path, struct error *err);
