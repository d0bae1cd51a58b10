/* What `rankmon run` leaves. It names nothing outside itself, so it can be moved. */
#pragma once

#include "base/json.h"
#include "cli/service.h"

#define RUN_FOLDER_FORMAT 1
#define RUN_MANIFEST "run.json"
#define RUN_STORE "store"
#define RUN_PAGE "report.html"
#define RUN_ANNEX "annex" /* beside an archive: what its logs told, as analysis/annex.h has it */
#define RUN_WORK ".rankmon-work" /* frames and the agent's logs, until the run is finished */

/* Adds the format to `manifest`, and writes it. */
int run_folder_describe(const char *folder, json_t *manifest, struct error *err);

/* Reads the manifest, and refuses what is not a run folder of this format. */
int run_folder_read(const char *folder, json_t **read, struct error *err);

/*
 * Makes the results of a run that was killed, if `path` is its folder or the traces.otf2 in it.
 * For any other path it does nothing.
 */
int run_folder_recover(const char *path, struct error *err);

/*
 * Starts a read-only collector for the folder's samples on the listening socket `http`. Its
 * reports have the run's thresholds, over those of the caller's configuration.
 */
int run_folder_serve(const char *folder, int http, struct service *collector, struct error *err);
