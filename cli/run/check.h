/* `rankmon run --check`: its flags, the watch for deadlocks, and the findings. */
#pragma once

#include "base/json.h"
#include "cli/run/child.h"
#include "cli/run/environment.h"
#include "trace/assemble.h"

/* All zeros is no checking. */
struct check_options {
    bool on;
    const char **skipped; /* ends with NULL */
    const char *timeout;
};

/* A failure is wrong usage. The functions after it need options that have passed. */
int check_options_check(const struct check_options *options, struct error *err);

void check_options_export(const struct check_options *options, struct variables *variables);

/* A CHECK_BIT() for each check that is on. */
uint32_t check_options_signatures(const struct check_options *options);

/* 0 if the job is never to be ended for want of progress. */
int64_t check_options_timeout(const struct check_options *options);

/*
 * Watches the ranks' files in the folder `logs` from a thread, and has the keeper end the command
 * once it is stuck. Gives NULL without --check, and with a warning if it cannot watch.
 */
struct check_watch *check_watch_start(const char *logs, const struct check_options *options,
                                      const struct command *command);

/* Call it once the command has ended, before child_finish(). Gives whether the watch ended it. */
bool check_watch_stop(struct check_watch *watch);

/*
 * Judges a launch, leaves markers with its ranks for assemble_launch(), and warns of ranks that
 * were not checked. It gives an array of findings, or leaves NULL if it was not a checked run.
 */
int check_findings(struct log_launch *launch, int number, json_t **findings, struct error *err);

/* For a run without samples, which has no report to show them. */
void check_tell_findings(const json_t *findings);
