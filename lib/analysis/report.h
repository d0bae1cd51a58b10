/* A report: where a job's time went, and why. */
#pragma once

#include "analysis/finding.h"

struct delays;

/* What a detector works on. It is called once for each launch. */
struct inquiry {
    const struct report_input *input;
    const struct input_launch *launch;
    struct delays *delays;          /* what held the launch's ranks up; see report-delays.h */
    ARRAY(struct finding) findings; /* so far, of this launch and those before it */
    bool failed;                    /* out of memory */
};

/* A detector is a file with one such function, and a row in finding-list.h. */
#define FINDING(kind, name, detector) void detector(struct inquiry *inquiry);
#include "analysis/finding-list.h"
#undef FINDING

static inline double threshold_of(const struct inquiry *inquiry, enum threshold which)
{
    return inquiry->input->thresholds.of[which];
}

/* Adds a finding that spans the launch. It moves the earlier ones. NULL when out of memory. */
struct finding *inquiry_add(struct inquiry *inquiry, enum finding_kind kind);

/* Whether the launch is the job's last, at which a detector may judge the job as a whole. */
bool inquiry_is_last(const struct inquiry *inquiry);

/* Whether a finding so far says that this launch lost a process to the OOM killer. */
bool inquiry_has_oom_kill(const struct inquiry *inquiry);

#define ACCOUNT_MEMBERS                                                                            \
    "wall:number mpi:number? outside_mpi:number? running:number? runq_wait:number?"                \
    " blocked:number? asleep:number?"
#define EFFICIENCY_MEMBERS                                                                         \
    "load_balance:number? communication_efficiency:number? parallel_efficiency:number?"

/* The members of report_json()'s object, as in collector/api/route.h. */
#define REPORT_MEMBERS                                                                             \
    "account:{wall:number launch:integer? " EFFICIENCY_MEMBERS                                     \
    " cpus:{given:number? allowed:number? used:number? seconds:number?}"                           \
    " memory:{given:number? peak:number?} gpus:{given:number? used:number? memory_peak:number?}"   \
    " energy:{cpu:number? gpu:number?}}"                                                           \
    " launches:[{launch:integer name:string size:integer start:number end:number? traced:boolean"  \
    " checked:boolean " EFFICIENCY_MEMBERS " mean:{" ACCOUNT_MEMBERS "}?}]"                        \
    " ranks:[{launch:integer rank:integer node:string pid:integer name:string " ACCOUNT_MEMBERS    \
    " stolen:number? cpu:number? rss_max:number? caused_wait:number?}]"                            \
    " findings:[" FINDING_SHAPE "] notes:[{code:string text:string}]"

/* The account and the findings. NULL when out of memory. */
json_t *report_json(const struct report_input *input);
