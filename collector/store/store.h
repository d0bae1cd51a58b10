/* The store's folder: its lock, its format, its connections and its commits. */
#pragma once

#include "collector/query/clocks.h"
#include "collector/store/ageing.h"
#include "collector/store/calls.h"
#include "collector/store/chunks.h"
#include "collector/store/schema.h"
#include "collector/traces/shelf.h"

#define STORE_FILE "rankmon.db"
#define STORE_FORMAT 1

enum store_mode {
    STORE_SERVICE,   /* written and read at once, on a local disk */
    STORE_PORTABLE,  /* written by one program and then read, on any file system */
    STORE_READ_ONLY, /* nothing in the folder changes */
};

/* A failure, or all zeros. */
struct fault {
    int code;
    struct error reason;
};

/* Where the samples are, if they are not in the store's own folder. */
struct remote {
    /* As walker_walk(), or with `open` as walker_walk_open(). A failure fails walker->db too. */
    int (*walk)(struct remote *remote, struct walker *walker, const struct stretch *stretch,
                block_visit *visit, void *data);
    /* Has all collectors erase the job of that key, or the node of that name. */
    int (*announce_erasure)(struct remote *remote, bool of_job, const char *name,
                            struct error *err);
};

struct store {
    char *path; /* of STORE_FILE */
    int lock;
    struct db *reader; /* for another thread; NULL if portable */
    struct calls calls;
    struct shelf shelf;
    struct ageing ageing;
    struct segments segments; /* readers use only its folder */
    struct remote *remote;    /* NULL for the embedded store */
    int64_t identity;         /* of this collector among those of one engine, or 0 */

    /* For the thread that writes. */
    struct db *writer; /* NULL if read-only */
    struct walker walker;
    struct map open_chunks; /* by id: copies of the rows of those that frames last came for */
    struct clocks *clocks;
    int64_t series_limit;
    unsigned targets;   /* 1 << target for each that samples are passed on to */
    bool taken;         /* the open transaction holds what daemons sent */
    struct fault lost;  /* and such a one failed, which they are still to learn */
    struct fault full;  /* while it is set, no more is taken */
    struct fault fault; /* of a commit, until samples are stored again */
    void (*on_commit)(void *data);
    void *on_commit_data;
};

/* Makes the store if it is missing and may be written. One of a newer format is left untouched. */
int store_open(const char *folder, enum store_mode mode, struct store **store, struct error *err);
/* Opens one more reader, for one thread at a time. db_close() it before the store is closed. */
int store_connect(struct store *store, struct db **reader, struct error *err);
void store_close(struct store *store);
DEFINE_AUTO(struct store *, store_close)

/* The bytes of the segments, the imported traces and the database, but for its log. */
int64_t store_size(struct db *db);
