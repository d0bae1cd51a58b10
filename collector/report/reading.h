/*
 * Which of a job's time its report reads. That is all of it, up to REPORT_TICKS_MAX. A larger job
 * is cut into periods, and one stretch of each, the same on all nodes, stands for the whole period.
 */
#pragma once

#include "analysis/report-input.h"
#include "collector/report/spans.h"

struct reading {
    struct spans spans;
    int64_t period;    /* each step of a launch must be a whole number of these */
    double scale_most; /* by which what was read may be multiplied; 0 if all is read */
};

/* `input` has its launches and ranks. Gives 0 or -ENOMEM; free `spans` after either. */
int reading_plan(const struct report_input *input, struct reading *reading);

/* Scales the sums that were gathered up to the time that they stand for. */
void reading_extrapolate(const struct reading *reading, struct report_input *input);
