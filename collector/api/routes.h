/* The parameters and look-ups that routes share. */
#pragma once

#include "collector/api/route.h"
#include "collector/query/query.h"

int route_nodes(struct request *request);
int route_node(struct request *request);
int route_anchors(struct request *request);
int route_tasks(struct request *request);
int route_neighbours(struct request *request);

#define WINDOW_PARAMETERS                                                                          \
    PARAMETER("from", "The window's start: Unix seconds, ISO 8601, or relative (-5m)"),            \
        PARAMETER("to", "The window's end")

/* What select_series() reads. */
#define SELECTION_PARAMETERS                                                                       \
    REQUIRED_PARAMETER("track", "One name or several, with commas"),                               \
        PARAMETER("node", "A host list, as in n[01-16]"),                                          \
        PARAMETER("job", "A job's key or id; on a node track, its nodes"),                         \
        PARAMETER("launch", "A launch of the job, from 0"),                                        \
        PARAMETER("rank", "Ranks, as in 0-3,8"),                                                   \
        PARAMETER("scope", "A series for each node, cpu, device, job, rank or thread"),            \
        WINDOW_PARAMETERS, PARAMETER("step", "One value a step, as in 10s"),                       \
        PARAMETER("agg", "Over a step: mean, min or max"),                                         \
        PARAMETER("reduce", "Across series: sum, mean, min or max"),                               \
        PARAMETER("by", "The labels that reduce keeps, with commas")

/* Whether a node counts as up. ?1 is the time now, and ?2 is NODE_SILENCE. */
#define SQL_NODE_UP "(connected AND coalesce(last_seen + 3 * interval + lag + ?2 >= ?1, 1))"

/* Each gives the row, or refuses the request. */
int find_node(struct request *request, const char *name, int64_t *node);
/* By key, or the latest with that id. One that the viewer may not see does not exist. */
int find_job(struct request *request, const char *name, int64_t *job);

#define JOB_MEMBERS                                                                                \
    "key:string id:string name:string user:string uid:integer start:number end:number?"            \
    " nodes:[string] account:string? partition:string? attempt:integer alias:string?"              \
    " seconds_lost:number? waste:number? finding_kinds:[string]?"                                  \
    " findings:[{kind:string seconds_lost:number summary:string}]?"

/* Its JOB_MEMBERS; NULL on failure. */
json_t *job_describe(struct request *request, int64_t job);

/* From the job's start to the sample that holds its end, or to now. */
struct window job_window(const struct request *request, int64_t job);

/* Fills `query`, which starts as zeros, from the parameters of /query. */
int select_series(struct request *request, struct query *query);
