/* The account of a report: where each rank's time went, and what the job used of what it had. */
#pragma once

#include "analysis/report-delays.h"

/* Appends the launch to `launches`, and its ranks to `ranks`. Gives 0 or -ENOMEM. */
int account_launch(const struct delays *delays, json_t *launches, json_t *ranks);

/* The member "account", given all that account_launch() made. NULL when out of memory. */
json_t *account_job(const struct report_input *input, const json_t *launches);

/* The member "notes": what the report lacks, and what would add it. NULL when out of memory. */
json_t *account_notes(const struct report_input *input);
