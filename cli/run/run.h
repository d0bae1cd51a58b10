/* One `rankmon run`, as its steps see it. */
#pragma once

#include "cli/client.h"
#include "cli/run/child.h"
#include "cli/run/stacks.h"
#include "trace/assemble.h"

struct run {
    const char *folder; /* as the user named it */
    char *work;         /* these three are absolute */
    char *nodes;
    char *logs;
    const char *interval;
    const char *counters;   /* NULL for the daemon's default */
    const char *thresholds; /* changes to those of findings, or NULL */
    bool tracing;
    struct stack_options stacks;

    char id[JOB_TEXT_SIZE];
    char name[JOB_TEXT_SIZE];
    struct command command; /* its status is STATUS_UNKNOWN unless it was seen to end */
    bool was_deadlocked;    /* so --check ended it */
    json_t *manifest;
    int lock;
};

#define STATUS_UNKNOWN (-1)
#define NEW_RUN ((struct run){.command.status = STATUS_UNKNOWN, .lock = -1})

void run_free(struct run *run);

/* Takes the folder for a new run, or the folder of one that did not finish. */
int run_begin(struct run *run, bool force, struct error *err);
int run_resume(struct run *run, struct error *err);

/* Writes the manifest, with the command's times and status as they now stand. */
int run_describe(const struct run *run, struct error *err);

/*
 * Makes the store and the traces, and prints the summary. Whatever fails gives a warning, keeps
 * the raw data, and makes the result false. A signal that ends it keeps the raw data too.
 */
bool run_finish(const struct run *run);

/* Whether this program is inside run_finish(), which reads the folder as other commands do. */
bool run_is_finishing(void);

struct run_rank {
    struct assemble_process process;
    double cpu; /* seconds; NAN if unknown */
    double mpi;
    bool cpu_at_least; /* it is from samples, which end before the rank did */
};

/* A launch as the daemon saw it, as the agent saw it, or both. */
struct run_launch {
    int number;
    bool sampled;                    /* the store has it, under that number */
    const struct log_launch *traced; /* NULL if the agent did not see it */
    int64_t length;
    ARRAY(struct run_rank) ranks;
    json_t *findings; /* an array if it was checked */
};

typedef ARRAY(struct run_launch) run_launches;

/* Joins the two accounts; either may be NULL. After a failure it has what could be gathered. */
int launches_gather(const struct run *run, struct client *client, const struct log_folder *logs,
                    run_launches *launches, double *job_cpu, struct error *err);
void launches_free(run_launches *launches);

/* Puts what the report needs of a launch into the store, with its trace if it has one. */
int run_import(const struct run *run, struct client *client, const struct run_launch *launch,
               bool has_trace, struct error *err);

/* The text as a shell would need it typed. NULL when out of memory. */
char *shell_word(const char *text);

/* A row for each rank. */
json_t *summary_rows(const run_launches *launches);
/* Names the rank that was the first to end badly, if any did. */
void summary_endings(const struct run_launch *launch);
void summary_print(const struct run *run, bool has_trace, bool has_samples);
