/* Puts traces into a collector, or into the store of a run folder. */
#pragma once

#include "analysis/annex.h"
#include "cli/attach-match.h"
#include "timeline/timeline.h"

/*
 * `run` is the run folder that `client` serves, or NULL for a collector. With `result` it reports
 * what was matched, and gives what was imported; without, it prints only its progress.
 */
int import_trace(struct client *client, const char *run, const struct attach_request *request,
                 struct trace *trace, json_t **result, struct error *err);

/* A run folder's collector only reads, and the folder is the user's own. */
int import_into_folder(const char *run, const json_t *job, const struct timeline_file *timeline,
                       struct error *err);

/* import-annex.c */

/* Writes the file that import_read_annex() finds beside an archive in that folder. */
int import_write_annex(const char *folder, const struct annex *annex, struct error *err);
/* Leaves `annex` empty if the trace has none. */
int import_read_annex(const struct trace *trace, struct annex *annex, struct error *err);
int import_charge_waits(struct trace *trace, const struct match *match, struct annex *annex,
                        struct error *err);

/* import-run.c */

/* One launch of a run that is finishing. */
struct run_import {
    const char *folder;
    const char *job;
    int launch;
    bool sampled; /* the store has the launch under that number */
    bool has_trace;
};

/*
 * A trace that fails, or that would keep the job's nodes for long, is left waiting. Its annex, to
 * which this adds the waits, is stored all the same.
 */
int import_run_launch(const struct run_import *launch, struct client *client, struct annex *annex,
                      struct error *err);

/* Imports those that were left waiting, and warns of a failure. */
void import_run_folder(const char *folder);
