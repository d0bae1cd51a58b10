/* Follows a frame file that a node is still writing, for what its ranks are doing now. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "wire/record.h"

/* Times are the node's monotonic ones. */
struct tailed_rank {
    struct rank_sighting sighting;
    struct launch_sighting launch;
    bool has_agent;

    char call[LIVE_CALL_NAME_SIZE];
    int64_t call_sampled; /* the latest tick that found it in a long call */
    int64_t call_entered;
    struct tailed_argument {
        int64_t sampled;
        int64_t value;
    } peer, tag, comm;

    int64_t active;   /* when it last did I/O or used noticeable CPU time */
    int64_t idle_cpu; /* since then */
};

struct tail {
    char *path;
    char node[NODE_NAME_SIZE];
    int64_t now;      /* its latest tick */
    struct map ranks; /* of struct tailed_rank */

    off_t offset;
    struct map launches; /* of struct launch_sighting, by ref */
    ARRAY(struct tailed_column {
        struct tailed_rank *rank; /* NULL if it is of no interest */
        enum counter counter;
        bool has_value;
        int64_t value;
        char *call;
    })
    columns;
};

/* All zeros is none. */
struct tails {
    ARRAY(struct tail) list;
    struct map known;
};

void tails_free(struct tails *tails);

/* Adds the files that are new in a run's folder of nodes. Gives 0 or a negative errno. */
int tails_find(struct tails *tails, const char *nodes);

/* Reads the whole frames that have been added. Gives 0 or a negative errno. */
int tail_catch_up(struct tail *tail);

/* The job's own command is a rank only where it started no others, or is an MPI program itself. */
static inline bool tailed_is_rank(const struct tailed_rank *rank)
{
    return rank->launch.ref && (!rank->launch.implicit || rank->has_agent);
}
