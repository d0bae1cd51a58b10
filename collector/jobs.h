/* Merges the nodes' sightings into jobs, launches and ranks. */
#pragma once

#include "collector/store/chunks.h"

/*
 * Takes a JOB, LAUNCH or RANK record of that chunk. One whose parent is unknown is ignored. Only a
 * live chunk can leave something running.
 */
void jobs_sight(struct db *db, int64_t node, const struct chunk *chunk,
                const struct record *record);

/*
 * For a sighting that has been taken from the journal, where it has that time. The earliest gives
 * the job its key, so that all collectors agree on it in whichever order they read.
 */
void jobs_agree_on_key(struct db *db, int64_t node, const char *node_name,
                       const struct job_sighting *job, int64_t journalled);

/*
 * Ends what was last stated on the node in a chunk with an id below `chunk`, at that chunk's end.
 * So a job that ended while the daemon was down does not run for ever.
 */
void jobs_end_unstated(struct db *db, int64_t node, int64_t chunk);
