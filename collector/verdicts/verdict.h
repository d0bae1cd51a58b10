/* Makes one job's verdict on a reader, and keeps it on the writer. tables.h says what it is. */
#pragma once

#include "base/json.h"
#include "base/thresholds.h"
#include "collector/store/db.h"

struct verdict {
    int64_t job;
    int64_t due; /* its id on the queue, or 0 */
    int64_t basis;
    json_t *findings; /* as admins see them; NULL if any earlier verdict is to stay */
    json_t *veiled;   /* as the job's owner does; NULL if that is the same */
    double sampled;   /* these are seconds */
    double lost;
    double waste;
};

/* What a verdict made with these thresholds by this program has for its `basis`. */
int64_t verdict_basis(const struct thresholds *thresholds);

/* Fills in one that has its `job`. Fails as report_make() does; it can be kept all the same. */
int verdict_make(struct db *db, const struct thresholds *thresholds, int64_t now,
                 struct verdict *verdict);

/* Writes it in the open transaction, and takes the job off the queue. */
void verdict_keep(struct db *db, const struct verdict *verdict);

void verdict_free(struct verdict *verdict);
