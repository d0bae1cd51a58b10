/*
 * A trace as the collector keeps it: which routine each thread was in, its messages, and the
 * parts of its profile. One file holds it, and docs/formats.md has the layout.
 *
 * Reading trusts nothing in the file: what is malformed gives -EBADMSG. Times are nanoseconds after
 * the summary's `start`. A state is a routine's index plus 1, or 0 outside of any.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/error.h"

#include <inttypes.h>

#define TIMELINE_MAGIC 0x544d4b52 /* "RKMT" */
#define TIMELINE_FORMAT 1
#define TIMELINE_SUMMARY_SIZE 56
#define TIMELINE_CHECKED_FROM 12 /* the checksum covers all that follows it */
#define TIMELINE_ENTRY_SIZE 20
#define TIMELINE_LEVEL_MAX 54 /* every time is below two to this power */

/* In a store's folder it is TIMELINE_FOLDER/UID/JOB_KEY.ID. */
#define TIMELINE_FOLDER "traces"
#define TIMELINE_UNFINISHED ".unfinished" /* follows that name until it is whole */
#define TIMELINE_ID "%016" PRIx64
#define TIMELINE_ID_SIZE 17

struct timeline_summary {
    uint32_t checksum;
    uint32_t launch; /* plus 1; 0 if it is of none */
    uint64_t id;     /* the same for each import of one trace */
    uint64_t start;  /* in cluster time */
    uint64_t length;
    uint64_t head; /* its offset; it ends the file */
    uint64_t size;
};

enum lane_kind {
    LANE_CHANGES,  /* by time: the state from then on */
    LANE_TILES,    /* by tile_key(): runs of cells, each its length and state */
    LANE_MESSAGES, /* by time: struct timeline_end */
    LANE_COUNT
};

/* Items in order of their keys, in blocks that an index lists. */
struct lane {
    uint64_t index;
    uint64_t blocks;
};

struct timeline_routine {
    const char *name;
    const char *group;
    bool mpi;
};

struct timeline_process {
    const char *name;
    const char *node; /* "" if unknown */
    int rank;         /* -1 if it is not one */
    int pid;          /* 0 if unknown */
};

/* A part of the profile, as profile_encode() made it. */
struct timeline_part {
    int rank;
    uint64_t offset;
    uint64_t size;
};

struct timeline_thread {
    const char *name;
    uint32_t process;
    int tid; /* 0 if unknown */
    bool device;
    uint64_t start;
    uint64_t end;
    struct lane lanes[LANE_COUNT];
};

/* One end of a message. */
struct timeline_end {
    uint64_t time;
    uint64_t peer_time;
    uint64_t bytes;
    uint32_t thread;
    uint32_t peer; /* a thread too */
    uint32_t tag;
    bool receives;
};

struct timeline_file {
    int fd;
    struct timeline_summary summary;
    const char *name;
    const char *format;
    uint64_t error; /* a bound on that of its place in time */
    uint64_t events;
    uint64_t messages;
    ARRAY(struct timeline_routine) routines;
    ARRAY(struct timeline_process) processes;
    ARRAY(struct timeline_thread) threads; /* by process, with its main thread first */
    ARRAY(struct timeline_part) parts;
    struct timeline_part annex; /* as annex_encode() made it; its size is 0 if there is none */
    struct buf head;            /* holds the texts of one that was read */
};

#define NO_TIMELINE ((struct timeline_file){.fd = -1})

/* It closes the file too. */
void timeline_close(struct timeline_file *timeline);

/* Gives -EPROTONOSUPPORT for another version of the format. */
int timeline_read_summary(int fd, struct timeline_summary *summary);
/* Reads all but the lanes and parts from timeline->fd. Free it after a failure too. */
int timeline_read_head(struct timeline_file *timeline);
int timeline_read_bytes(int fd, uint64_t offset, void *bytes, size_t size);
/* Replaces what `bytes` holds. */
int timeline_read_part(const struct timeline_file *timeline, const struct timeline_part *part,
                       struct buf *bytes);

void timeline_put_summary(struct buf *to, const struct timeline_summary *summary);
void timeline_put_head(struct buf *to, const struct timeline_file *timeline);
int timeline_checksum(int fd, uint64_t size, uint32_t *checksum);

typedef bool timeline_goes_on(void *data);

/* Gives -EBADMSG unless its checksum holds, or -ECANCELED if `goes_on`, which may be NULL, says no.
 */
int timeline_verify(const struct timeline_file *timeline, timeline_goes_on *goes_on, void *data);
/* Reads every item too, at a cost bounded by the file's size. */
int timeline_check(const struct timeline_file *timeline);
