/* What a run keeps in its folder, so that another process can finish it. */
#include "base/clock.h"
#include "base/fs.h"
#include "cli/output-folder.h"
#include "cli/run-folder.h"
#include "cli/run/nodes.h"
#include "cli/run/run.h"

#include <sys/wait.h>

void run_free(struct run *run)
{
    free(run->work);
    free(run->nodes);
    free(run->logs);
    json_decref(run->manifest);
    close_p(&run->lock);
}

static int name_paths(struct run *run, struct error *err)
{
    AUTO_FREE char *absolute = realpath(run->folder, NULL);

    if (!absolute)
        return error_system(err, errno, "cannot find the way to %s", run->folder);
    run->work = text_format("%s/" RUN_WORK, absolute);
    run->nodes = text_format("%s/" RUN_WORK "/nodes", absolute);
    run->logs = text_format("%s/" RUN_WORK "/logs", absolute);
    return run->work && run->nodes && run->logs ? 0 : error_memory(err);
}

int run_describe(const struct run *run, struct error *err)
{
    const struct command *command = &run->command;
    bool ended = command->status != STATUS_UNKNOWN;
    AUTO_JSON json_t *state = json_pack(
        "{so so so so so}", "pid", json_integer_if(command->pid > 0, command->pid), "start",
        json_seconds(command->start), "end",
        command->end ? json_seconds(command->end) : json_null(), "exit_status",
        json_integer_if(ended && WIFEXITED(command->status), WEXITSTATUS(command->status)),
        "signal",
        json_integer_if(ended && WIFSIGNALED(command->status), WTERMSIG(command->status)));

    if (json_object_update(run->manifest, state) < 0)
        return error_memory(err);
    return run_folder_describe(run->folder, run->manifest, err);
}

int run_begin(struct run *run, bool force, struct error *err)
{
    int r = run->lock = output_folder_claim(run->folder, force, err);

    if (r >= 0)
        r = name_paths(run, err);
    if (r == 0)
        r = fs_make_folder(run->logs, 0777, err);
    if (r == 0)
        r = fs_make_folder(run->nodes, 0777, err);
    if (r < 0)
        return r;
    run->command.start = clock_now(CLOCK_REALTIME);
    run->manifest =
        json_pack("{ss s[] so so sb}", "version", PACKAGE_VERSION, "command", "job",
                  json_text(run->id), "name", json_text(run->name), "traced", run->tracing);
    json_object_set_new(run->manifest, "thresholds", json_text(run->thresholds));
    json_object_set_new(run->manifest, "slurm_job", json_text(getenv("SLURM_JOB_ID")));
    for (char **word = run->command.argv; *word; word++)
        json_array_append_new(json_object_get(run->manifest, "command"), json_text(*word));
    return run_describe(run, err);
}

static void recall_command(struct run *run)
{
    struct command *command = &run->command;
    int signal_number = json_integer_at(run->manifest, "signal");
    int exit_status = json_integer_at(run->manifest, "exit_status");

    command->pid = MAX(json_integer_at(run->manifest, "pid"), 0);
    command->start = MAX(json_time_at(run->manifest, "start"), 0);
    command->end = json_time_at(run->manifest, "end");
    /* When `run` is killed, the daemon's last act is to write its frames. */
    if (!command->end)
        command->end = nodes_last_sampled(run->nodes);
    command->end = MAX(command->end, command->start);
    if (signal_number > 0)
        command->status = W_EXITCODE(0, signal_number & 0x7f);
    else if (exit_status >= 0)
        command->status = W_EXITCODE(exit_status & 0xff, 0);
}

int run_resume(struct run *run, struct error *err)
{
    int r = run_folder_read(run->folder, &run->manifest, err);

    if (r == 0)
        r = run->lock = output_folder_lock(run->folder, err);
    if (r >= 0)
        r = name_paths(run, err);
    if (r < 0)
        return r;
    if (access(run->logs, F_OK) < 0)
        return error_set(err, EALREADY, "%s is already finished; 'rankmon view' serves it",
                         run->folder);
    text_copy(run->id, sizeof(run->id), json_text_at(run->manifest, "job"));
    text_copy(run->name, sizeof(run->name), json_text_at(run->manifest, "name"));
    run->tracing = json_is_true(json_object_get(run->manifest, "traced"));
    run->thresholds = json_string_value(json_object_get(run->manifest, "thresholds"));
    recall_command(run);
    return output_folder_clear(run->folder, (const char *const[]){RUN_MANIFEST, RUN_WORK, NULL},
                               err);
}
