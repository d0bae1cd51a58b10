/* The errors of one launch. Those of one signature at the same places in the code are one. */
#pragma once

#include "analysis/check-log.h"
#include "base/json.h"
#include "trace/code-names.h"

/* One rank's part in an error. */
struct check_side {
    const struct check_log *log;
    struct reader note; /* may be empty */
    bool earlier;       /* the call is only the last that the rank made */
};

typedef ARRAY(struct check_side) check_sides;

/* Failure is sticky. */
struct check_errors {
    uint32_t checks; /* others are not taken */
    int size;        /* of the launch */
    struct code_names names;
    struct map places; /* their hashes, by that of their site */
    ARRAY(struct check_error *) list;
    bool overflowed; /* there were more than CHECK_ERRORS_MAX */
    bool failed;
};

void check_errors_start(struct check_errors *errors, uint32_t checks, int size);
void check_errors_free(struct check_errors *errors);

/* The text of a local error names no rank. That of a global one tells of these sides. */
void check_errors_add(struct check_errors *errors, enum check_signature signature,
                      const struct check_side *sides, size_t count, const char *format, ...)
    PRINTF_LIKE(5, 6);

/* Gives them as findings, and leaves a marker with each of their ranks. */
int check_errors_finish(struct check_errors *errors, struct log_launch *launch, int number,
                        json_t **findings);
