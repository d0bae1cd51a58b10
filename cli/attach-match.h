/*
 * What a trace was matched to: its nodes, its job and launch, and its place in cluster time.
 *
 * A command needs the flags, match_connect(), match_trace(), match_placement() and match_report().
 */
#pragma once

#include "base/json.h"
#include "base/timetext.h"
#include "cli/attach.h"
#include "trace/placement.h"
#include "trace/trace.h"

struct match_node {
    const char *name;
    int64_t interval;
    int64_t clock_offset; /* its wall clock less the collector's, at the latest round trip */
    int64_t clock_error;
    double clock_drift;
    struct outline_clock span;   /* of the trace's events on it; no resolution if it has none */
    struct placement *placement; /* of those, if they are on a clock of its own */
};

struct match_process {
    struct match_node *node; /* NULL if unknown */
    int rank;                /* in the launch; -1 if it has none there */
};

struct match_launch {
    json_t *job; /* NULL if none was found */
    int number;
    int64_t start;
    int64_t end;
};

struct match_note {
    char *text;
    bool warning;
};

struct match {
    struct client *client;
    const struct attach_request *request;
    struct trace *trace;
    const struct outline *outline;

    json_t *node_list;
    ARRAY(struct match_node) nodes;  /* the collector's, in order of name */
    struct match_node **host_nodes;  /* for each host of the outline; NULL if unknown */
    struct match_process *processes; /* for each process of the outline */

    json_t *named_job; /* NULL unless the request settles it */
    struct match_launch launch;

    bool placed;
    bool placed_by_launch;
    enum tick_clock clock; /* of the ticks, if a node's clock placed them */
    char method[REASON_SIZE + NODE_NAME_SIZE];
    struct placement placement; /* of the first process; its error holds for all */
    int64_t *shifts;            /* for each process, the ticks that it lags by; or NULL */
    int64_t overtime;           /* how long the trace may go on past the placement's end */

    ARRAY(struct match_note) notes; /* kept back, so that a failure is the only message */
};

/* attach-flags.c */

struct match_flags {
    struct attach_request request;
    struct client_target target;
    const char **hosts;
    char *own_run;
    const char *launch_text;
    const char *start_text;
    int launch;
    int64_t start;
};

/* The rows for a command's table of flags. */
/* clang-format off */
#define MATCH_FLAGS(flags)                                                                         \
    {"job", 0, "JOB", "the trace's job, by id or key", .text = &(flags)->request.job},             \
    CLIENT_FLAGS(&(flags)->target),                                                                \
    {"launch", 0, "N", "the job's launch that was traced", .text = &(flags)->launch_text},         \
    {"start", 0, "TIME", "when the trace began", .text = &(flags)->start_text},                    \
    {"clock", 0, "CLOCK", "go by its date, or realtime, monotonic, raw or cycles ticks",           \
     .text = &(flags)->request.clock},                                                             \
    {"host-clocks", 0, "HOW", "its hosts' times are on one clock (shared), or each its own (own)", \
     .text = &(flags)->request.clocks},                                                            \
    {"host", 0, "A=B", "the trace's host A is the node B (repeatable)", .list = (flags)->hosts}
/* clang-format on */

/* Call it before MATCH_FLAGS. Gives 0 or -ENOMEM; free the flags either way. */
int match_flags_init(struct match_flags *flags, int argc);
void match_flags_free(struct match_flags *flags);
/* Completes the request from what was parsed. A failure is wrong usage. */
int match_flags_check(struct match_flags *flags, struct error *err);
/* Opens what the flags name, or else the run folder that the trace is in, or else the default. */
int match_connect(struct match_flags *flags, const struct trace *trace, struct client **client,
                  struct error *err);

/* attach-match.c */

/* Fills `match`, which the caller frees after a failure too. It may read the trace's events. */
int match_trace(struct client *client, const struct attach_request *request, struct trace *trace,
                struct match *match, struct error *err);
void match_free(struct match *match);
/* The mapping between one process's ticks and cluster time. */
void match_placement(const struct match *match, size_t process, struct placement *placement);
/* Logs the warnings, and unless the request is quiet what was matched. */
void match_report(const struct match *match);
void match_note(struct match *match, bool warning, const char *format, ...) PRINTF_LIKE(3, 4);
/* The longest sampling interval among the processes' nodes. */
int64_t match_interval(const struct match *match);

/* attach-hosts.c */

/* Gives the hosts and their processes the nodes of the same names, or those of the request. */
int match_hosts(struct match *match, struct error *err);
/* Fails unless some process has a node, and notes which have. */
int match_note_hosts(struct match *match, struct error *err);
/* The node of the first process that has one. Some process must. */
const struct match_node *match_first_node(const struct match *match);
/* NULL if the collector knows no node of exactly that name. */
struct match_node *match_find_node(const struct match *match, const char *name);

/* attach-job.c */

/* Fetches the job that the request names, or a run folder's only one. */
int match_named_job(struct match *match, struct error *err);
/*
 * Picks a launch of the named job, or else of any job that ran with the placed trace, and gives the
 * processes their ranks, and their nodes if they have none. Only the `last` call leaves notes.
 */
int match_launch(struct match *match, bool last, struct error *err);

/* The launch from its first rank's start, which is exact, to the tick that missed its last. */
struct match_launch match_ranks_lives(const struct match_launch *launch);

enum match_hold {
    HOLD_NONE,
    HOLD_ROUGHLY,
    HOLD_WHOLLY,     /* within its ranks' lives */
    HOLD_TO_END,     /* and it ends with them, as far as ticks can tell */
    HOLD_FROM_START, /* or it begins with them, which is known more exactly */
};
/* How a launch that is known to be the trace's would hold it at that place, or a negative errno. */
int match_launch_holds(struct match *match, const struct placement *placement, struct error *err);

/* attach-anchors.c */

struct clock_fit {
    enum tick_clock clock;
    struct placement placement;
};

typedef ARRAY(struct clock_fit) clock_fits;

void clock_fits_free(clock_fits *fits);
/* The one that starts nearest to that time. There must be one. */
const struct clock_fit *clock_fits_nearest(const clock_fits *fits, int64_t start);
/* Adds a fit for each boot in which the node's `clock` read as `span` does. Unix time has one. */
int match_fit_clock(struct match *match, const struct match_node *node,
                    const struct outline_clock *span, enum tick_clock clock, clock_fits *fits,
                    struct error *err);

/* attach-clock.c */

/* Places the trace if that takes no node: by the request, or by our own date. */
int match_stated_time(struct match *match, struct error *err);
/* Places the trace by its first node's anchors, or else by its date or its launch. */
int match_clock(struct match *match, struct error *err);
/* Completes the error bound, and notes it with the method. */
void match_note_time(struct match *match);
/* Rounded up to two digits. */
const char *match_bound_format(char text[TIME_TEXT_SIZE], int64_t bound);

/* attach-nodes.c */

/* Whether the request, or else the format, says that each host kept its own clock. */
bool match_expects_own_clocks(const struct match *match);
/* Gives each node of the trace its span. */
int match_measure_nodes(struct match *match, struct error *err);
/* After the first node is placed: gives the others their own placements, or widens the first's. */
int match_other_clocks(struct match *match, struct error *err);
