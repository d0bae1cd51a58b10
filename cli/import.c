/* rankmon import: matches a trace, makes its timeline, and hands that to a collector or a folder.
 */
#include "cli/import.h"

#include "base/fs.h"
#include "base/log.h"
#include "base/options.h"
#include "cli/commands.h"
#include "cli/import-events.h"
#include "cli/run-folder.h"
#include "cli/trace-argument.h"
#include "trace/sorter.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/sendfile.h>

static int upload(struct client *client, const json_t *job, const struct timeline_file *timeline,
                  struct progress *progress, struct error *err)
{
    AUTO_FREE uint8_t *piece = malloc(IMPORT_PIECE_SIZE);
    char id[TIMELINE_ID_SIZE], size[TIME_TEXT_SIZE], offset[TIME_TEXT_SIZE];
    const struct parameter parameters[] = {{"id", id}, {"size", size}, {"offset", offset}, {0}};
    const uint64_t total = timeline->summary.size;
    int r = piece ? 0 : error_memory(err);

    snprintf(id, sizeof(id), TIMELINE_ID, timeline->summary.id);
    snprintf(size, sizeof(size), "%" PRIu64, total);
    progress_step(progress, "sending");
    for (uint64_t at = 0; r == 0 && at < total; at += IMPORT_PIECE_SIZE) {
        size_t length = MIN(total - at, IMPORT_PIECE_SIZE);
        AUTO_JSON json_t *answer = NULL;

        progress_show(progress, (double)at / (double)total);
        snprintf(offset, sizeof(offset), "%" PRIu64, at);
        r = timeline_read_bytes(timeline->fd, at, piece, length);
        if (r < 0)
            return scratch_failure(r, err);
        r = client_post(client, ROUTE("jobs", json_text_at(job, "key"), "traces"), parameters,
                        piece, length, &answer, err);
    }
    return r;
}

int import_into_folder(const char *run, const json_t *job, const struct timeline_file *timeline,
                       struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/" RUN_STORE "/" TIMELINE_FOLDER "/%u", run,
                                         (unsigned)json_integer_at(job, "uid"));
    AUTO_FREE char *path = folder ? text_format("%s/%s." TIMELINE_ID, folder,
                                                json_text_at(job, "key"), timeline->summary.id)
                                  : NULL;
    AUTO_FREE char *draft = path ? text_format("%s" TIMELINE_UNFINISHED, path) : NULL;
    AUTO_CLOSE int fd = -1;
    ssize_t sent = 1;
    int r;

    if (!draft)
        return error_memory(err);
    if (strchr(json_text_at(job, "key"), '/'))
        return error_set(err, EINVAL, "the store in %s is damaged; restore it from a copy", run);
    r = fs_make_folder(folder, 0777, err);
    if (r < 0)
        return r;
    fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    for (off_t at = 0; fd >= 0 && sent > 0;)
        sent = sendfile(fd, timeline->fd, &at, IMPORT_PIECE_SIZE);
    if (fd < 0 || sent < 0 || fdatasync(fd) < 0 || rename(draft, path) < 0) {
        r = error_system(err, errno, "cannot write in %s", folder);
        unlink(draft);
    }
    return r;
}

int import_trace(struct client *client, const char *run, const struct attach_request *request,
                 struct trace *trace, json_t **result, struct error *err)
{
    AUTO(match_free) struct match match = {0};
    AUTO(builder_free) struct builder builder = {.timeline.fd = -1};
    AUTO(annex_free) struct annex annex = {0};
    AUTO_FREE char *path = realpath(trace->path, NULL);
    struct timeline_file *timeline = &builder.timeline;
    const json_t *job;
    int r = match_trace(client, request, trace, &match, err);

    if (r < 0)
        return r;
    job = match.launch.job ? match.launch.job : match.named_job;
    if (!job)
        return error_set(err, ENOENT,
                         "no job that you may see ran with this trace; name it with --job "
                         "('rankmon jobs' lists them)");
    r = scratch_open(err);
    if (r < 0)
        return r;
    builder_start(&builder, r);
    timeline->name = path ? basename(path) : "";
    timeline->format = trace->format;
    timeline->error = (uint64_t)match.placement.error;
    timeline->summary.launch = match.launch.job ? (uint32_t)match.launch.number + 1 : 0;
    r = import_read_annex(trace, &annex, err);
    if (r == 0)
        r = import_build(trace, &match, &builder, err);
    if (r == 0)
        r = import_charge_waits(trace, &match, &annex, err);
    if (r == 0)
        r = import_finish(&builder, &annex, err);
    if (r == 0)
        r = run ? import_into_folder(run, job, timeline, err)
                : upload(client, job, timeline, trace->options.progress, err);
    progress_end(trace->options.progress);
    if (r < 0 || !result)
        return r;
    match_report(&match);
    trace_argument_warn(trace);
    *result = json_pack(
        "{so sO sO so sI sI sI sI}", "id", json_sprintf(TIMELINE_ID, timeline->summary.id), "job",
        json_object_get(job, "id"), "job_key", json_object_get(job, "key"), "launch",
        json_integer_if(match.launch.job, match.launch.number), "threads",
        (json_int_t)timeline->threads.count, "events", (json_int_t)timeline->events, "messages",
        (json_int_t)timeline->messages, "bytes", (json_int_t)timeline->summary.size);
    return *result ? 0 : error_memory(err);
}

static int import(const char *path, struct match_flags *flags, bool json, struct error *err)
{
    struct progress progress = progress_start("reading");
    AUTO(trace_close_p) struct trace *trace = NULL;
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *result = NULL;
    int r = trace_argument_open(path, &(struct trace_options){.progress = &progress}, &trace, err);

    if (r == 0)
        r = match_connect(flags, trace, &client, err);
    if (r == 0)
        r = import_trace(client, flags->target.run, &flags->request, trace, &result, err);
    progress_end(&progress);
    if (r < 0)
        return r;
    log_info("imported %.0f events as trace %s of job %s", json_number_at(result, "events"),
             json_text_at(result, "id"), json_text_at(result, "job"));
    if (json && (json_dumpf(result, stdout, JSON_STYLE) < 0 || puts("") < 0 || fflush(stdout) < 0))
        return error_system(err, errno, "cannot write the output");
    return 0;
}

static int remove_trace(const char *id, const struct match_flags *flags, struct error *err)
{
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *answer = NULL;
    int r = client_open(&flags->target, &client, err);

    if (r == 0)
        r = client_delete(client, ROUTE("jobs", flags->request.job, "traces"),
                          (const struct parameter[]){{"id", id}, {0}}, &answer, err);
    if (r == 0)
        log_info("removed trace %s of job %s", id, flags->request.job);
    return r;
}

int command_import(int argc, char **argv)
{
    AUTO(match_flags_free) struct match_flags match = {0};
    int r = match_flags_init(&match, argc), first;
    bool json = false, removes = false;
    const struct flag flags[] = {
        MATCH_FLAGS(&match),
        {"json", 0, NULL, "print what was imported as JSON", .on = &json},
        {"remove", 0, NULL, "TRACE is the id of an imported trace; remove it", .on = &removes},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon import",
        .synopsis = "TRACE [OPTION...]",
        .summary = "Put a trace beside its job in the collector, for its timeline and profile.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = 1,
    };
    struct error err;

    if (r < 0) {
        log_error("out of memory");
        return EXIT_FAILURE;
    }
    first = options_parse(&usage, argc, argv);
    if (match_flags_check(&match, &err) < 0)
        return options_wrong(&usage, "%s", err.text);
    if (removes && !match.request.job)
        return options_wrong(&usage, "--remove needs --job");
    r = removes ? remove_trace(argv[first], &match, &err) : import(argv[first], &match, json, &err);
    if (r < 0)
        log_error("%s", err.text);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
