/* The last thing that `run` prints. */
#pragma once

#include "cli/run/run.h"

/* The report that `client` gives. It may be NULL, if the run has no samples. */
void summary_report(const struct run *run, struct client *client, const char *thresholds);
