/*
 * The imported traces of a store: a folder for each user, and a file for each trace.
 *
 * The database knows nothing of them, so any thread may work here and none holds up ingest. A file
 * gets its own name only once it is whole and checked, and does not change afterwards.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "collector/query/places.h"

#include <pthread.h>
#include <stdatomic.h>

struct db;
struct store;
struct timeline_file;

/* What the threads share. All zeros is ready. */
struct shelf {
    pthread_mutex_t admission; /* held while an upload claims its room */
    pthread_mutex_t lock;      /* for the next two, and never held for long */
    pthread_cond_t wake;
    bool changed;
    atomic_llong quota;                         /* of one user */
    atomic_llong size;                          /* at the last sweep */
    atomic_ullong checked[TRACES_CHECKED_KEPT]; /* files' stamps, plus 1 if damaged */
};

struct shelved {
    uid_t uid;
    char job[JOB_KEY_SIZE];
    uint64_t id;
    bool whole;
    int64_t size; /* once it is whole */
    int64_t used; /* on the disk so far */
    int64_t written;
};

struct shelf_list {
    ARRAY(struct shelved) files; /* oldest first */
};

void shelf_list_free(struct shelf_list *list);

/* Those of one user, or of all with NULL; and of one job's key, or of all with NULL. */
int shelf_list(const struct store *store, const uid_t *uid, const char *job,
               struct shelf_list *list);

/* Each gives a negative errno or else what the system call does. O_CREAT makes the folders. */
int shelf_open(const struct store *store, const struct shelved *file, int flags);
int shelf_remove(const struct store *store, const struct shelved *file);

/* Opens a whole one and reads its head. Close `timeline` after a failure too. */
int shelf_read(const struct store *store, const struct shelved *file,
               struct timeline_file *timeline);
/*
 * Gives -EBADMSG if its checksum is wrong. The first time, it reads all of the file, as long work
 * on `db`.
 */
int shelf_verify(struct db *db, const struct timeline_file *timeline);
/* Spares an upload that first time, since it has just been checked. */
void shelf_trust(struct store *store, const struct timeline_file *timeline);

/* Makes an upload whole, durably, in place of an earlier import of the same trace. */
int shelf_commit(const struct store *store, struct shelved *upload);

/* Has the sweeper look again soon. */
void shelf_changed(struct store *store);

/* Copies the whole ones into another store's folder. */
int shelf_copy(const struct store *store, const char *to, struct error *err);
