/*
 * A routine profile: one rank's part, or the sum of parts. Nothing here reads a trace.
 *
 * Times are nanoseconds. Figures are doubles, since a sum over many ranks can pass 2^63. Running
 * out of memory is sticky: fill the profile, and then look at `failed`.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/json.h"
#include "base/map.h"

#define PROFILE_NONE (-1)         /* in place of a rank, a text or a row */
#define PROFILE_COMMON (-2)       /* the rank of the part that belongs in every sum */
#define PROFILE_UNBOUNDED 1e100   /* above any figure */
#define PROFILE_DEEPER "[deeper]" /* the root of paths that found no room */
#define PROFILE_KEYS 3

enum profile_clock {
    PROFILE_EXCLUSIVE,
    PROFILE_INCLUSIVE,
    PROFILE_CPU_EXCLUSIVE,
    PROFILE_CPU_INCLUSIVE,
    PROFILE_CLOCK_COUNT
};

struct profile_times {
    double calls; /* those that were timed */
    double total; /* recursion counts once */
    double sum;   /* of every call, for the mean */
    double least; /* above `most` if no call was timed on its own */
    double most;
};

/* Of a routine's totals, over the ranks that have it. */
struct profile_spread {
    double mean;
    double squares; /* of the distances from the mean */
    double least;
    double most;
    int least_rank;
    int most_rank;
};

struct profile_samples {
    double count;
    double time;
};

/* All that have one name. */
struct profile_routine {
    int name;
    bool throttled;
    struct profile_times times[PROFILE_CLOCK_COUNT];
    struct profile_samples samples[2]; /* exclusive and inclusive, as is the spread */
    struct profile_spread spread[2];
    size_t ranks;   /* that have it */
    int first_idle; /* a rank before the last of those that lacks it, or PROFILE_NONE */
};

/* The comments give the keys. Names, operations, files and units are texts. */
enum profile_table {
    PROFILE_EDGES,       /* caller or PROFILE_NONE, callee */
    PROFILE_PAIRS,       /* sender, receiver; either may be PROFILE_NONE */
    PROFILE_SIZES,       /* the number of bits in the size */
    PROFILE_COLLECTIVES, /* operation */
    PROFILE_ONE_SIDED,   /* operation, origin, target */
    PROFILE_IO,          /* operation, file or PROFILE_NONE */
    PROFILE_TRACKS,      /* routine, track, unit */
    PROFILE_PATHS,       /* the caller's row or PROFILE_NONE, routine */
    PROFILE_TABLE_COUNT
};

struct profile_row {
    int key[PROFILE_KEYS];
    union {
        double figures[5]; /* they all add up */
        struct {
            double count;
            double time;
            union {
                struct { /* traffic */
                    double bytes;
                    double received;
                    double received_bytes;
                };
                struct { /* edges and paths */
                    double samples;
                    double cpu_time;
                };
                double integral; /* tracks */
            };
        };
    };
};

/* All zeros is an empty one. */
struct profile {
    ARRAY(char *) texts;
    ARRAY(struct profile_routine) routines;
    ARRAY(struct profile_row) tables[PROFILE_TABLE_COUNT];
    ARRAY(int) ranks; /* of a sum */
    struct map places;
    bool from_statistics; /* some rank's routines and traffic are not from its events */
    bool failed;
    struct profile_routine spare_routine; /* these take what is added after a failure */
    struct profile_row spare_row;
};

/* What each key of a table is: 't' for a text, 'o' for an optional text, 'n' number, 'r' row. */
extern const char *const profile_keys[PROFILE_TABLE_COUNT];

void profile_free(struct profile *profile);

/* Each finds or adds. An address lasts until the next call. */
int profile_text(struct profile *profile, const char *text);
struct profile_routine *profile_routine(struct profile *profile, int name);
/* In a table that is full, ranks become PROFILE_NONE, and a path starts at PROFILE_DEEPER. */
struct profile_row *profile_row(struct profile *profile, enum profile_table table, int first,
                                int second, int third);
/* The index of a row of PROFILE_PATHS. */
int profile_path(struct profile *profile, int caller, int name);

/* The index of the routine of that name, or PROFILE_NONE. */
int profile_find_routine(const struct profile *profile, int name);

void profile_times_add(struct profile_times *times, const struct profile_times *more);

static inline bool profile_is_called(const struct profile_routine *routine)
{
    return routine->times[PROFILE_EXCLUSIVE].calls > 0;
}

static inline bool profile_is_used(const struct profile_routine *routine)
{
    return profile_is_called(routine) || routine->samples[PROFILE_INCLUSIVE].count > 0;
}

/* Exclusive or inclusive time: that of its calls, or else what its samples stand for. */
static inline double profile_total(const struct profile_routine *routine, enum profile_clock clock)
{
    return profile_is_called(routine) ? routine->times[clock].total : routine->samples[clock].time;
}

/* Adds a part. A `rank` below 0 has no place in the spread. Gives 0 or -ENOMEM. */
int profile_add(struct profile *sum, const struct profile *part, int rank);

/* profile-codec.c */

/* Appends a part. Gives -E2BIG if it would take more than PROFILE_PART_MAX bytes. */
int profile_encode(const struct profile *part, struct buf *bytes, struct error *err);
/* As profile_add(), for an encoded part from anywhere, or -EBADMSG. A NULL sum only checks it. */
int profile_add_encoded(struct profile *sum, const void *bytes, size_t size, int rank,
                        struct error *err);

/* profile-json.c and profile-graph.c */

/* The answer of `rankmon profile --json`, or NULL when out of memory. */
json_t *profile_json(const struct profile *sum);
/* About how many bytes that takes, as values and as text. It stops counting past `most`. */
size_t profile_json_cost(const struct profile *sum, size_t most);
/* Its members "call_graph" and "cycles". `order` is the used routines, the longest first. */
int profile_graph_json(const struct profile *sum, const int *order, size_t count, json_t *answer);

/* profile-paths.c */

/*
 * The `most` heaviest call paths as a list, callers first, or NULL when out of memory. A path's
 * figures include all that it calls.
 */
json_t *profile_paths_json(const struct profile *sum, size_t most);
