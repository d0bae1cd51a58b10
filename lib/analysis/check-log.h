/* One rank's check file, read without trusting it. See trace/log-checks.h. */
#pragma once

#include "analysis/check-types.h"
#include "analysis/check.h"
#include "base/map.h"
#include "trace/assemble.h"
#include "trace/log-checks.h"

struct check_function {
    char name[LOG_NAME_SIZE];
    uint64_t hash; /* of the name */
    struct reader parameters;
};

struct check_site {
    uint64_t address;
    uint64_t stamp;
    char *path;
};

struct check_comm {
    int64_t function;
    int64_t parent;
    int64_t tag;
    int rank;
    struct reader groups[2]; /* local and remote, as they are encoded */

    /* For the replay. In the group of an intercommunicator, one side follows the other. */
    struct group *group;
    int index; /* of this rank in it */
    int first_peer;
    int peers;
    uint64_t collectives; /* so far */
};

struct check_ending {
    int64_t operation;
    enum check_outcome outcome;
    struct reader fields;
};

struct check_wait {
    struct reader note; /* empty if the thread is in no call that waits */
    enum check_step step;
    struct reader operations;
};

/* A note is kept as a reader at its start. */
struct check_log {
    int rank;
    const struct log_rank *traced; /* NULL while the job runs */
    uint32_t checks;               /* 0 if the rank left no file */
    uint32_t flags;
    bool still; /* its records end where it had stood for a while */
    struct reader records;

    ARRAY(struct check_function) functions;
    ARRAY(struct check_site) sites;
    check_types types;
    ARRAY(struct check_comm) comms;
    ARRAY(struct check_ending) endings; /* in order of operation */
    ARRAY(struct reader) errors;
    ARRAY(struct check_wait) waits; /* the last of each thread, unless it returned */
    struct map envelopes;           /* which thread used each */
    bool many_threads;
    struct reader last_call;
    struct reader polling; /* after that call */
    struct reader finalizing;

    void *mapping;
    size_t mapped;
};

struct check_note {
    const struct check_function *function;
    const struct check_site *site; /* may be NULL */
    int64_t thread;
    uint64_t ticks;
    struct reader arguments;
};

/* A step of any kind. */
struct check_operation {
    enum check_step step;
    int64_t id;
    int64_t comm;
    int64_t peer; /* or the root */
    int64_t tag;
    struct check_block block;
    int64_t buffered;
    int64_t attached;
    enum check_pattern pattern;
    int64_t reduction;
    struct reader sent; /* these two have the blocks of a collective */
    struct reader received;
    struct reader awaited;
};

/*
 * Reads the first `length` bytes of records, or with 0 all. `rank` and `traced` are the caller's to
 * set. Damage ends the records, and sets CHECK_CUT. Free it after a failure too.
 */
int check_log_read(struct check_log *log, const char *stem, uint64_t length);
void check_log_free(struct check_log *log);

/* Each gives false at the end, or for damage. */
bool check_next_record(struct reader *records, enum check_record *kind, struct reader *record);
bool check_next_note(const struct check_log *log, struct reader *reader, struct check_note *note);
bool check_next_step(struct reader *reader, struct check_operation *operation);

/* For a note that check_next_note() has taken before. */
struct check_note check_note_at(const struct check_log *log, struct reader note);

/* The fields of what became of an operation, or NULL. */
const struct reader *check_log_ending(const struct check_log *log, int64_t operation,
                                      enum check_outcome outcome);

/* Whether threads used the operation's envelope side by side, so that their order is not known. */
bool check_log_races(const struct check_log *log, const struct check_operation *operation);
