/* The annexes of a job's imported traces, for its report. */
#pragma once

#include "analysis/annex.h"
#include "analysis/report-input.h"
#include "collector/store/db.h"
#include "timeline/timeline.h"

/* Leaves `annex` empty if the file has none. Free it after a failure too. */
int annex_read(const struct timeline_file *timeline, struct annex *annex);

/*
 * Adds what the traces of the job in that row know, to an input that has its samples. It adds the
 * ranks and launches of a run that were too short to be sampled. A damaged trace is passed over.
 */
int traces_add_to_report(struct db *db, int64_t job, struct report_input *input);
