/* The flags that say where a trace belongs, for every command that matches one. */
#include "cli/attach-match.h"

#include "base/text.h"
#include "base/timetext.h"
#include "cli/run-folder.h"

#include <libgen.h>
#include <limits.h>

int match_flags_init(struct match_flags *flags, int argc)
{
    const char **hosts = calloc(argc + 1, sizeof(*hosts));

    *flags = (struct match_flags){.request.hosts = hosts, .hosts = hosts};
    return hosts ? 0 : -ENOMEM;
}

void match_flags_free(struct match_flags *flags)
{
    free(flags->hosts);
    free(flags->own_run);
}

static bool is_clock(const char *name)
{
    for (int clock = 0; clock < TICKS_CLOCK_COUNT; clock++) {
        if (text_equal(name, tick_clock_name(clock)))
            return true;
    }
    return text_equal(name, ATTACH_CLOCK_DATE);
}

int match_flags_check(struct match_flags *flags, struct error *err)
{
    struct attach_request *request = &flags->request;
    int64_t launch;

    if (request->clock && !is_clock(request->clock))
        return error_set(err, EINVAL,
                         "--clock takes date, realtime, monotonic, raw or cycles, not \"%s\"",
                         request->clock);
    if (request->clocks && !text_equal(request->clocks, ATTACH_CLOCKS_SHARED) &&
        !text_equal(request->clocks, ATTACH_CLOCKS_OWN))
        return error_set(err, EINVAL, "--host-clocks takes shared or own, not \"%s\"",
                         request->clocks);
    if (request->clock && flags->start_text)
        return error_set(err, EINVAL, "give --clock or --start, not both");
    if (flags->launch_text) {
        if (text_to_integer(flags->launch_text, 0, INT_MAX, &launch) < 0)
            return error_set(err, EINVAL, "--launch takes a number from 0 up, not \"%s\"",
                             flags->launch_text);
        flags->launch = (int)launch;
        request->launch = &flags->launch;
    }
    if (flags->start_text) {
        if (time_parse(flags->start_text, clock_now(CLOCK_REALTIME), &flags->start, err) < 0)
            return error_set(err, EINVAL, "--start: %s", err->text);
        if (flags->start < 0 || flags->start >= TRACE_TIME_MAX)
            return error_set(err, EINVAL, "--start: %s is out of range", flags->start_text);
        request->start = &flags->start;
    }
    return 0;
}

/* The run folder that a trace of ours is in, at its top or in a launch's folder; else NULL. */
static char *own_run_folder(const struct trace *trace)
{
    static const char *const ways_up[] = {"", "/.."};
    AUTO_FREE char *file = trace->outline.job ? strdup(trace->files.items->path) : NULL;
    const char *home = file ? dirname(file) : NULL;

    for (size_t i = 0; home && i < COUNT_OF(ways_up); i++) {
        AUTO_FREE char *folder = text_format("%s%s", home, ways_up[i]);
        AUTO_FREE char *manifest = folder ? text_format("%s/" RUN_MANIFEST, folder) : NULL;

        if (manifest && access(manifest, F_OK) == 0)
            return TAKE(folder);
    }
    return NULL;
}

int match_connect(struct match_flags *flags, const struct trace *trace, struct client **client,
                  struct error *err)
{
    struct client_target *target = &flags->target;

    if (!target->url && !target->run)
        target->run = flags->own_run = own_run_folder(trace);
    flags->request.only_job = target->run != NULL;
    return client_open(target, client, err);
}
