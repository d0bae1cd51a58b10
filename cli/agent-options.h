/* The flags of `rankmon run` that only pass through it to the agent. See rankmon-agent(7). */
#pragma once

#include "base/options.h"
#include "cli/run/check.h"
#include "cli/run/environment.h"

/* All zeros is the defaults. */
struct agent_options {
    const char *trace_size;
    const char *timer;
    const char *throttle;
    const char *throttle_below;
    const char **include; /* these three end with NULL */
    const char **exclude;
    const char **fold;
    bool stats;
    bool io;
    bool cpu_time;
    struct check_options check;
};

/* Makes room in `list` for as many values as there are arguments, or ends the program. */
const char **agent_options_list(const char ***list, int argc);
void agent_options_free(struct agent_options *options);

/* Rows for a table of flags. */
// clang-format off
#define AGENT_FLAGS(options, argc) \
    {"stats", 0, NULL, "keep no events, only counts, times and bytes", .on = &(options)->stats}, \
    {"io", 0, NULL, "record POSIX file and socket calls", .on = &(options)->io}, \
    {"cpu-time", 0, NULL, "record each call's CPU time", .on = &(options)->cpu_time}, \
    {"include", 0, "PATTERN", "of the program's own routines, record only these", \
     .list = agent_options_list(&(options)->include, argc)}, \
    {"exclude", 0, "PATTERN", "leave these routines out", \
     .list = agent_options_list(&(options)->exclude, argc)}, \
    {"fold", 0, "PATTERN", "leave out what happens beneath these routines", \
     .list = agent_options_list(&(options)->fold, argc)}, \
    {"throttle", 0, "CALLS", "drop a tiny routine after so many calls, or 'off'", \
     .text = &(options)->throttle}, \
    {"throttle-below", 0, "DURATION", "the mean length below which a routine is tiny", \
     .text = &(options)->throttle_below}, \
    {"trace-size", 0, "SIZE", "where each rank's events give way to statistics, as in 2G", \
     .text = &(options)->trace_size}, \
    {"timer", 0, "NAME", "auto (the default), cycles or monotonic", .text = &(options)->timer}, \
    {"check", 0, NULL, "find mistakes in the use of MPI, and exit with 3 if there are any", \
     .on = &(options)->check.on}, \
    {"skip-check", 0, "SIGNATURE", "leave out this check, or this group of checks", \
     .list = agent_options_list(&(options)->check.skipped, argc)}, \
    {"deadlock-timeout", 0, "DURATION", \
     "end a checked job without progress (default " CHECK_TIMEOUT_DEFAULT "), or 'off'", \
     .text = &(options)->check.timeout}
// clang-format on

/* A failure is wrong usage. Without `tracing`, so is any of the flags. */
int agent_options_check(const struct agent_options *options, bool tracing, struct error *err);

/* Adds the agent's variables, and preloads what they need. Call it after preloading the agent. */
int agent_options_export(const struct agent_options *options, struct variables *variables,
                         struct error *err);

/* Prints the gist of the statistics in a trace's folder on standard error, if there are any. */
void agent_statistics_print(const char *folder);
