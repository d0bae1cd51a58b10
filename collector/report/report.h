/* A job's report, from the store. It needs no request, so any thread with a reader may call it. */
#pragma once

#include "analysis/report.h"
#include "collector/store/db.h"
#include "collector/users.h"

/*
 * Gives the members of REPORT_MEMBERS for the job in that row. Other users' tasks are named as far
 * as `viewer` may see them. Fails with -ENOENT, -ENOMEM, or -ETIME past QUERY_WORK_MAX ticks
 * of one node; a failure of the store is left in `db`.
 */
int report_make(struct db *db, int64_t job, const struct thresholds *thresholds,
                const struct viewer *viewer, int64_t now, json_t **report);
