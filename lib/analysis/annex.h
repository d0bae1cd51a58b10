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

/* Waits are summed over the ranks that waited, so a delay of 1 s that held up 9 others gives 9 s. */
struct rank_waits {
    int rank;
    int64_t waited; /* by this rank, for others */
    int64_t direct; /* by others for this rank, whoever had made it late */
    int64_t caused; /* by others because of this rank, also through ranks that passed it on */
    char call[ANNEX_CALL_SIZE]; /* in which most of `caused` was waited; "" if that is 0 */
    int64_t *bins; /* `caused` in each of ANNEX_BINS; NULL but for the ANNEX_SERIES_MAX costliest */
};

enum ending_kind {
    ENDING_ORDERLY,
    ENDING_EXIT,     /* the code is a status that is not 0, or MPI_Finalize was left out */
    ENDING_ABORT,    /* the code is MPI_Abort's */
    ENDING_SIGNAL,   /* the code is the signal */
    ENDING_VANISHED, /* as after SIGKILL; its time is when it was last seen */
    ENDING_KIND_COUNT
};

struct rank_ending {
    int rank;
    enum ending_kind kind;
    int code;
    int64_t time;
};

/* All zeros is an empty one. */
struct annex {
    int64_t start; /* of the first bin */
    int64_t bin;   /* the length of each */
    ARRAY(struct rank_waits) waits;    /* in order of rank; empty if the trace has no MPI calls */
    ARRAY(struct rank_ending) endings; /* in order of rank; empty if they are not known */
    json_t *findings;                  /* NULL, or an array in the shape of a report's */
};

void annex_free(struct annex *annex);

/* Gives 0 or -ENOMEM. Findings past ANNEX_FINDINGS_MAX or ANNEX_FINDINGS_SIZE are left out. */
int annex_encode(const struct annex *annex, struct buf *bytes);
/* Gives 0, -EBADMSG or -ENOMEM. Free it after a failure too. */
int annex_decode(const void *bytes, size_t size, struct annex *annex);

/* NULL if the rank is not there. */
const struct rank_waits *annex_waits_of(const struct annex *annex, int rank);

/* The part of `caused` that falls between two moments. Without bins it is taken as even. */
int64_t annex_caused_within(const struct annex *annex, const struct rank_waits *waits, int64_t from,
                            int64_t to);

/* When it caused them, without the first and the last hundredth. */
void annex_caused_span(const struct annex *annex, const struct rank_waits *waits, int64_t *from,
                       int64_t *to);
