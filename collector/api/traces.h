/* What the routes of a job's traces share. Each function that can fail refuses the request. */
#pragma once

#include "analysis/profile.h"
#include "collector/api/routes.h"
#include "timeline/timeline.h"

#define TRACE_SHAPE                                                                                \
    "{id:string name:string format:string launch:integer? start:number end:number"                 \
    " clock_error:number threads:integer events:integer messages:integer bytes:integer"            \
    " imported:number}"

/* What trace_choose() reads. */
#define TRACE_PARAMETERS                                                                           \
    PARAMETER("launch", "A launch of the job, from 0; by default the longest that has a trace"),   \
        PARAMETER("trace", "A trace's id; by default the launch's latest import"),                 \
        PARAMETER("ranks", "Ranks, as in 0-3,8")

/* A job, and one of its traces. */
struct trace_choice {
    int64_t job;
    struct shelved file;
    struct timeline_file timeline; /* its `fd` is below 0 if there is none */
    int64_t launch;                /* -1 if the job has none */
    ranges ranks;                  /* empty for all */
};

#define NO_TRACE_CHOICE ((struct trace_choice){.timeline = NO_TIMELINE, .launch = -1})

void trace_choice_free(struct trace_choice *choice);

/* traces.c */

/* Sets the job, and the file's `uid` and `job`. */
int trace_find_job(struct request *request, struct trace_choice *choice);
/* Leaves `*id` as it is if that parameter is not given. */
int trace_read_id(struct request *request, const char *name, uint64_t *id);
/* Finds the job and opens the trace, if it has one. */
int trace_choose(struct request *request, struct trace_choice *choice);
json_t *trace_describe(const struct trace_choice *choice);
/* For a failure to read or write a trace's file. */
int refuse_trace(struct request *request, int code);
int refuse_unknown_trace(struct request *request);

/* profile.c */

/*
 * Adds up the profile of the chosen ranks; with a NULL sum it only checks their parts. It does not
 * refuse, but gives a negative errno: -E2BIG if the sum is too large to serve.
 */
int trace_add_profile(struct request *request, const struct trace_choice *choice,
                      struct profile *sum);

/* timeline-messages.c */

/* The part of a trace that is asked for. Times are the timeline's. */
struct timeline_cut {
    bool *shown; /* by thread */
    uint64_t from;
    uint64_t to;
    uint64_t zero; /* the first cell's start */
    size_t messages_most;
};

/* Appends the member "messages". */
int timeline_append_messages(struct request *request, const struct timeline_file *timeline,
                             const struct timeline_cut *cut);

/* timeline-tracks.c */

/* Appends the member "series". */
int timeline_append_tracks(struct request *request, const struct trace_choice *choice,
                           struct window window, int64_t width);
