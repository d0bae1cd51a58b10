/* Imports a run's own traces: small ones as it finishes, and large ones when they are viewed. */
#include "cli/import.h"

#include "base/fs.h"
#include "base/log.h"
#include "cli/import-events.h"
#include "cli/run-folder.h"
#include "trace/sorter.h"

#include <fcntl.h>
#include <sys/stat.h>

#define TRACES_IN "%s/" RUN_STORE "/" TIMELINE_FOLDER
#define WAITING "waiting-" /* and the launch's number: an empty file in there */

/* The longest launch has no folder of its own. NULL when out of memory. */
static char *launch_folder(const char *folder, int number)
{
    AUTO_FREE char *own = text_format("%s/launch-%d", folder, number);

    return !own || access(own, F_OK) == 0 ? TAKE(own) : strdup(folder);
}

static bool is_large(const char *trace)
{
    AUTO_FREE char *path = text_format("%s/traces", trace);
    AUTO(closedir_p) DIR *events = path ? opendir(path) : NULL;
    struct stat file;
    int64_t size = 0;

    for (const struct dirent *entry; events && (entry = readdir(events));) {
        if (fstatat(dirfd(events), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
            size += file.st_size;
    }
    return size > RUN_IMPORT_SIZE_MAX;
}

static int open_launch(const struct run_import *launch, struct progress *progress,
                       struct trace **trace, struct error *err)
{
    AUTO_FREE char *own = launch_folder(launch->folder, launch->launch);
    AUTO_FREE char *anchor = own ? text_format("%s/traces.otf2", own) : NULL;

    return anchor ? trace_open(anchor, &(struct trace_options){.progress = progress}, trace, err)
                  : error_memory(err);
}

static struct attach_request request_for(const struct run_import *launch)
{
    return (struct attach_request){
        .launch = launch->sampled ? &launch->launch : NULL, .only_job = true, .quiet = true};
}

static int import_launch(const struct run_import *launch, struct client *client, struct error *err)
{
    const struct attach_request request = request_for(launch);
    AUTO_FREE char *waiting =
        text_format(TRACES_IN "/" WAITING "%d", launch->folder, launch->launch);
    struct progress progress = progress_start("importing");
    AUTO(trace_close_p) struct trace *trace = NULL;
    int r = waiting ? open_launch(launch, &progress, &trace, err) : error_memory(err);

    if (r == 0)
        r = import_trace(client, launch->folder, &request, trace, NULL, err);
    progress_end(&progress);
    if (r == 0)
        unlink(waiting);
    return r;
}

static int charge_waits(const struct run_import *launch, struct client *client, struct annex *annex,
                        struct error *err)
{
    const struct attach_request request = request_for(launch);
    struct progress progress = progress_start("reading");
    AUTO(trace_close_p) struct trace *trace = NULL;
    AUTO(match_free) struct match match = {0};
    int r = open_launch(launch, &progress, &trace, err);

    if (r == 0)
        r = match_trace(client, &request, trace, &match, err);
    if (r == 0)
        r = import_charge_waits(trace, &match, annex, err);
    progress_end(&progress);
    return r;
}

static int store_annex(const struct run_import *launch, struct client *client,
                       const struct annex *annex, struct error *err)
{
    AUTO(builder_free) struct builder builder = {.timeline.fd = -1};
    AUTO_JSON json_t *job = NULL;
    int r = client_get(client, ROUTE("jobs", launch->job), NULL, &job, err);

    if (r == 0)
        r = scratch_open(err);
    if (r < 0)
        return r;
    builder_start(&builder, r);
    builder.timeline.name = builder.timeline.format = "";
    builder.timeline.summary.id = ANNEX_ALONE_ID(launch->launch);
    builder.timeline.summary.launch = launch->sampled ? (uint32_t)launch->launch + 1 : 0;
    r = import_finish(&builder, annex, err);
    return r < 0 ? r : import_into_folder(launch->folder, job, &builder.timeline, err);
}

/* Gives 1 if the trace is imported. */
static int take_trace(const struct run_import *launch, struct client *client, struct annex *annex,
                      struct error *err)
{
    AUTO_FREE char *traces = text_format(TRACES_IN, launch->folder);
    AUTO_FREE char *waiting =
        text_format(TRACES_IN "/" WAITING "%d", launch->folder, launch->launch);
    AUTO_FREE char *own = launch_folder(launch->folder, launch->launch);
    int r = traces && waiting && own ? fs_make_folder(traces, 0777, err) : error_memory(err);

    if (r == 0)
        r = fs_replace_file(waiting, "", 0, err);
    if (r == 0)
        r = import_write_annex(own, annex, err);
    if (r < 0)
        return r;
    if (is_large(own))
        return charge_waits(launch, client, annex, err);
    return import_launch(launch, client, err) ?: 1;
}

int import_run_launch(const struct run_import *launch, struct client *client, struct annex *annex,
                      struct error *err)
{
    int r = launch->has_trace ? take_trace(launch, client, annex, err) : 0;
    int stored = r > 0 ? 0 : store_annex(launch, client, annex, r < 0 ? NULL : err);

    return r < 0 ? r : stored;
}

void import_run_folder(const char *folder)
{
    AUTO_FREE char *path = text_format(TRACES_IN, folder);
    AUTO(closedir_p) DIR *traces = path ? opendir(path) : NULL;
    AUTO(client_close_p) struct client *client = NULL;

    for (const struct dirent *entry; traces && (entry = readdir(traces));) {
        const char *text = text_after(entry->d_name, WAITING);
        struct error err;
        int64_t number;
        int r = 0;

        if (!text || text_to_integer(text, 0, INT32_MAX, &number) < 0)
            continue;
        if (access(path, W_OK) < 0)
            r = error_system(&err, errno, "view it once as its owner; cannot write in %s", path);
        else if (!client)
            r = client_open(&(struct client_target){.run = folder}, &client, &err);
        if (r == 0) {
            log_info("importing the trace of launch %s, which is done only once", text);
            r = import_launch(&(struct run_import){folder, .launch = (int)number}, client, &err);
        }
        if (r < 0)
            log_warning("launch %s has no timeline: %s", text, err.text);
    }
}
