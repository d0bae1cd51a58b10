/* Judges the files that the ranks of a checked launch left. docs/check.md has the rules. */
#pragma once

#include "base/json.h"
#include "trace/assemble.h"
#include "trace/log-checks.h"

struct check_result {
    json_t *findings; /* NULL if no rank was checked */
    int unchecked;    /* ranks that left no file, or a damaged one */
    int cut;          /* ranks whose messages and collectives were followed only so far */
    int blind;        /* ranks whose messages and collectives could not be followed */
    bool overflowed;  /* there are more errors than findings */
};

/* After the launch has ended. It leaves markers with the ranks. Gives 0 or -ENOMEM. */
int check_launch(struct log_launch *launch, int number, struct check_result *result);

/* A rank that runs, and the path of its files without their endings. */
struct check_runner {
    char *stem; /* NULL if it has not been seen */
    struct check_pulse pulse;
};

/* Gives 1 if some of the ranks that are still can never go on, else 0 or -ENOMEM. */
int check_is_stuck(const struct check_runner *ranks, int size, uint32_t checks);

int check_pulse_read(const char *stem, struct check_pulse *pulse);

/* Before the launch is ended for being stuck. `timeout` is as in struct check_verdict. */
int check_leave_verdict(const char *folder, const struct check_runner *ranks, int size,
                        uint64_t launch, int64_t timeout, struct error *err);
