/* The thread that makes the verdicts of ended jobs, at a low priority and on a reader of its own.
 */
#pragma once

#include "base/config.h"
#include "collector/status.h"
#include "collector/store/store.h"

struct judge;

int judge_start(struct store *store, const struct config *config, const struct status *status,
                struct judge **judge, struct error *err);

/* With other thresholds, all jobs that still have their samples are judged again, newest first. */
void judge_reload(struct judge *judge, const struct config *config);

/* Takes NULL. It comes after upkeep_stop(), since the thread may be waiting for the writer. */
void judge_stop(struct judge *judge);
