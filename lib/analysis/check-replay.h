/*
 * Plays the ranks' calls against each other, as a library would that buffers no message and lets
 * no rank leave a collective early. That pairs sends with receives and collectives with their
 * like, and it stands still where the job only ran by luck. Its memory grows with what is pending.
 */
#pragma once

#include "analysis/check-errors.h"

/* A communicator, as all its members share it. */
struct group {
    uint64_t key;
    uint64_t *members; /* ranks of the world */
    int size;
    int first_size; /* of an intercommunicator's first side; else the size */
};

/* One that has not been matched yet. */
struct operation {
    struct player *owner;
    struct check_operation posted;
    const struct check_comm *comm;
    struct reader note;
    int peer; /* in the world, or -1 for a wildcard that never completed */
    bool unsure;
    struct operation *next; /* in its channel */
    struct gathering *gathering;
};

struct player {
    struct check_log *log;
    struct reader unread;
    struct map operations; /* by number */
    struct map open;       /* the wildcards among them, and those that may have been cancelled */
    struct map made;       /* how many communicators, by how they were made */
    bool absent;           /* nothing is known of what it does from here on */
    bool queued;
    struct player *next_queued;

    struct check_wait wait; /* its note is empty if it does not wait */
    bool soft;              /* the program only polled, and might have gone on */
    int64_t buffered;       /* bytes of its unreceived buffered sends */
    int64_t attached;
    struct map doomed; /* its collectives that cannot be expected to end, as a set */

    /* For the wait graph. */
    bool free;
    struct player *awaits;
    const struct operation *awaited;
    size_t walk;
};

struct replay {
    struct check_errors *errors;
    struct player *players; /* by rank */
    int size;
    struct player *queue;
    struct map groups;     /* by key */
    struct map channels;   /* by envelope */
    struct map gatherings; /* by group and order */
    uint64_t sweeps;
    bool failed;
};

/*
 * Adds the global errors of `logs`, which has one for each rank. `timeout` is that of the verdict,
 * or 0. Gives 1 if some ranks can never go on, else 0 or -ENOMEM.
 */
int check_replay(struct check_log *logs, int size, int64_t timeout, struct check_errors *errors);

/* The rest is for the parts of the replay. */

/* Frees it, and lets its rank go on if it can. */
void replay_complete(struct replay *replay, struct operation *operation);

/* Takes a number from a wait's, and gives its operation if that still holds the rank up. */
const struct operation *replay_next_awaited(const struct player *player, struct reader *numbers);

static inline struct check_side side_of(const struct operation *operation)
{
    return (struct check_side){operation->owner->log, operation->note, false};
}

static inline const char *name_of(struct check_side side)
{
    return check_note_at(side.log, side.note).function->name;
}

/* Gives a rank's communicators their groups. One that makes no sense gets none. */
void groups_link(struct replay *replay, struct player *player);
void groups_free(struct replay *replay);

void messages_post(struct replay *replay, struct operation *operation);
/* Whether a receive or a probe could take that send, had it come first. */
bool messages_accept(const struct operation *receive, const struct operation *send);
/* At the end: gives what is left to the wildcards that never completed, and reports the rest. */
void messages_finish(struct replay *replay);
void messages_free(struct replay *replay);

/* One collective call of all members. */
struct gathering {
    const struct group *group;
    uint64_t key;
    int missing;
    uint64_t sweep; /* in which `awaits` was found */
    struct player *awaits;
    struct operation *parts[]; /* by member; NULL for one that has not come */
};

void collectives_post(struct replay *replay, struct operation *operation, struct check_comm *comm);
/* At the end: judges those to which some members never came. */
void collectives_finish(struct replay *replay);
void collectives_free(struct replay *replay);

#define UNSAID INT64_MIN

/* The root that a member names, as an index of the group, or UNSAID. */
int64_t collectives_root(const struct operation *part);
/* Adds an error, and frees its text. */
void collectives_report(struct replay *replay, enum check_signature signature,
                        struct check_side first, struct check_side second, struct buf *text);
/* Notes that a member who is stuck in it is so because of that error. */
void gathering_doom(struct replay *replay, const struct gathering *gathering,
                    enum check_signature signature);
void blocks_compare(struct replay *replay, const struct gathering *gathering);

/* When no rank can go on: reports why, and gives one that did go on, or NULL if none did. */
struct player *deadlocks_resolve(struct replay *replay);
/* At the end: reports the waits that the job was really stuck in, and gives whether it was. */
bool deadlocks_finish(struct replay *replay, int64_t timeout);
