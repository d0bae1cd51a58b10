/*
 * What a launch's report takes from its trace and its logs: who caused the waits, how the ranks
 * ended, and findings that were made where the logs were. It is stored with the imported trace.
 *
 * Times are nanoseconds, and moments are in cluster time. Decoding trusts nothing.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/json.h"

/* A run stores an annex without its trace, if it has none or a large one, under such an id. */
#define ANNEX_ALONE_ID(launch) (UINT64_C(0xffffffff00000000) | (uint32_t)(launch))
#define ANNEX_IS_ALONE(id) ((id) == ANNEX_ALONE_ID(id))

/* Waits are summed over the ranks that waited, so a delay of 1 s that held up 9 others gives 9 s.
 */
struct rank_waits {
    int rank;
    int64_t waited; /* by this rank, for others */
    int64_t mpi;    /* in its calls, but for MPI_Init and MPI_Finalize */
    int64_t caused; /* by others because of this rank, also through ranks that passed it on */
    char call[ANNEX_CALL_SIZE]; /* in which most of `caused` was waited; "" if that is 0 */
    int64_t *bins; /* `caused` in each of ANNEX_BINS; NULL but for the ANNEX_SERIES_MAX costliest */
};

enum ending_kind {
    ENDING_UNKNOWN,
    ENDING_ORDERLY,
    ENDING_EXIT,     /* the code is its status: not 0, or MPI_Finalize was left out */
    ENDING_ABORT,    /* the code is MPI_Abort's */
    ENDING_SIGNAL,   /* the code is the signal */
    ENDING_VANISHED, /* as after SIGKILL; it ends when it was last seen */
    ENDING_KIND_COUNT
};

/* A rank, as `rankmon run` knew it. */
struct rank_life {
    int rank;
    int pid;
    char node[NODE_NAME_SIZE];
    char name[TASK_NAME_SIZE];
    int64_t start;
    int64_t end;
    bool exact; /* these times are the agent's; else the next two are 0 */
    int64_t mpi;
    int64_t cpu; /* 0 if unknown */
    enum ending_kind ending;
    int code;
};

/* All zeros is an empty one. */
struct annex {
    int64_t start;                  /* of the first bin */
    int64_t bin;                    /* the length of each */
    ARRAY(struct rank_waits) waits; /* in order of rank; empty if the trace has no MPI calls */
    ARRAY(struct rank_life) lives;  /* in order of rank; empty for another tool's trace */
    json_t *findings;               /* an array if the launch was checked, and else NULL */
};

void annex_free(struct annex *annex);

/* Gives 0 or -ENOMEM. Findings past ANNEX_FINDINGS_MAX or ANNEX_FINDINGS_SIZE are left out. */
int annex_encode(const struct annex *annex, struct buf *bytes);
/* Gives 0, -EBADMSG or -ENOMEM. Free it after a failure too. */
int annex_decode(const void *bytes, size_t size, struct annex *annex);
