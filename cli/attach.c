/* rankmon attach: its command line, and the steps from a trace to one with tracks. */
#include "cli/attach.h"

#include "base/log.h"
#include "base/options.h"
#include "base/shortage.h"
#include "cli/attach-output.h"
#include "cli/trace-argument.h"
#include "trace/otf2-util.h"

#include <sys/stat.h>

struct command {
    struct match_flags flags;
    const char *format;
    bool force;
    struct track_choice choice;
    enum trace_output asked; /* by the format or the output's name alone */
    struct progress progress;
};

static void command_free(struct command *command)
{
    match_flags_free(&command->flags);
    track_choice_free(&command->choice);
}

int attach_tracks(struct client *client, const struct attach_request *request, struct error *err)
{
    const struct attach_output output = {.format = OUTPUT_OTF2, .is_copy = true};
    AUTO(trace_close_p) struct trace *trace = NULL;
    AUTO(track_choice_free) struct track_choice choice = {0};
    AUTO(match_free) struct match match = {0};
    int r = track_choice_parse(request->tracks, &choice, err)
                ?: trace_open(request->trace, NULL, &trace, err)
                ?: match_trace(client, request, trace, &match, err)
                ?: attach_output_write(&output, request->output, &match, &choice, err);

    if (r == 0)
        match_report(&match);
    return r;
}

static void report(const struct command *command, const struct attach_output *output,
                   const struct match *match)
{
    struct trace *trace = match->trace;

    /* What the reader mended is not in a copy. */
    if (output->is_copy)
        trace->repairs = (struct trace_repairs){0};
    trace_argument_warn_converted(trace);
    match_report(match);
    log_info("wrote %s%s", command->flags.request.output,
             output->format == OUTPUT_OTF2 ? "/" ARCHIVE_NAME ".otf2" : "");
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int attach(struct command *command, struct error *err)
{
    const struct attach_request *request = &command->flags.request;
    /* Only the merging of a folder into one file decodes JSON to write it again. */
    const struct trace_options options = {&command->progress, command->asked != OUTPUT_OTF2 &&
                                                                  is_folder(request->trace)};
    AUTO(trace_close_p) struct trace *trace = NULL;
    AUTO(output_folder_close_p) struct output_folder *staged = NULL;
    AUTO(client_close_p) struct client *client = NULL;
    AUTO(match_free) struct match match = {0};
    struct attach_output output;
    int r = trace_argument_open(request->trace, &options, &trace, err)
                ?: attach_output_choose(trace, command->format, request->output, &output, err)
                ?: match_connect(&command->flags, trace, &client, err);

    if (r != 0)
        return r;
    const char *inputs[] = {request->trace, command->flags.target.run, NULL};
    r = (output.is_file ? output_file_stage : output_folder_stage)(request->output, inputs,
                                                                   command->force, &staged, err)
            ?: trace_argument_protect(trace, staged, err)
            ?: match_trace(client, request, trace, &match, err)
            ?: attach_output_write(&output, output_folder_staging(staged), &match,
                                   &command->choice, err)
            ?: output_folder_commit(staged, err);
    progress_end(&command->progress);
    if (r == 0)
        report(command, &output, &match);
    return r;
}

static int read_values(struct command *command, struct error *err)
{
    const struct attach_request *request = &command->flags.request;

    if (!request->output || !*request->output)
        return error_set(err, EINVAL, "-o OUT is required");
    return trace_output_choose(command->format, request->output, OUTPUT_OTF2, &command->asked, err)
               ?: match_flags_check(&command->flags, err)
               ?: track_choice_parse(request->tracks, &command->choice, err);
}

int command_attach(int argc, char **argv)
{
    AUTO(command_free) struct command command = {.progress = progress_start("reading")};
    struct attach_request *request = &command.flags.request;
    int r = match_flags_init(&command.flags, argc);
    const struct flag flags[] = {
        {"output", 'o', "OUT", "a folder, or NAME.json or NAME.json.gz", .text = &request->output},
        {"tracks", 0, "LIST", "the tracks to add, with commas", .text = &request->tracks},
        MATCH_FLAGS(&command.flags),
        {"format", 0, "FORMAT", "the output's format: otf2 or json", .text = &command.format},
        {"force", 0, NULL, "replace an OUT that rankmon wrote", .on = &command.force},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon attach",
        .synopsis = "TRACE -o OUT [OPTION...]",
        .summary = "Copy an OTF2, OTF, TAU or JSON trace, and add its nodes' and ranks' tracks on "
                   "its own clock.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = 1,
    };
    struct error err;

    if (r < 0) {
        log_error("out of memory");
        return EXIT_FAILURE;
    }
    request->trace = argv[options_parse(&usage, argc, argv)];
    r = read_values(&command, &err);
    if (r < 0 && r != -ENOMEM)
        return options_wrong(&usage, "%s", err.text);
    if (r < 0 || attach(&command, &err) < 0) {
        progress_end(&command.progress);
        log_error("%s%s", shortage_take() && !strstr(err.text, "memory") ? "out of memory: " : "",
                  err.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
