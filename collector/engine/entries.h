/* The entries of the journal, from which each collector makes its tables of the whole cluster. */
#pragma once

#include "wire/frame.h"

/* A reader passes over a kind that it does not know, and over bytes after an entry's last field. */
enum entry_kind {
    ENTRY_NODE = 1,
    ENTRY_PARCEL = 2, /* it tells of its node too */
    ENTRY_REMOVE_NODE = 3,
    ENTRY_DELETE_JOB = 4,
};

/* Times are cluster time, and stamps the engine's milliseconds. */
struct parcel_entry {
    uint64_t ref; /* of its chunk */
    char boot_id[BOOT_ID_SIZE];
    int64_t first_frame; /* of those that are new */
    int64_t end_frame;
    int64_t first_tick; /* of the whole parcel, as are all that follow */
    int64_t last_tick;
    int64_t interval;
    int64_t start;
    int64_t stop;
    int64_t skew;
    int64_t first_stamp;
    int64_t last_stamp;
    int64_t slack;
    bool sealed;
    struct reader notes;  /* of the new frames */
    struct reader totals; /* if it is sealed */
};

struct entry {
    enum entry_kind kind;
    char name[NODE_NAME_SIZE]; /* the node's, or the job's key */
    char boot_id[BOOT_ID_SIZE];
    char version[sizeof(((struct hello *)0)->version)];
    int64_t cpus;
    bool connected;
    int64_t lag;
    struct parcel_entry parcel;
};

void entry_write(struct buf *out, const struct entry *entry);

/* Gives the next entry that is well formed, or false at the end. */
bool entry_read(struct reader *in, struct entry *entry);
