/* Hands what a run knows of a launch's ranks to its store. */
#include "cli/import.h"
#include "cli/run/run.h"

static enum ending_kind kind_of(const struct assemble_ending *ending)
{
    if (ending->orderly)
        return ENDING_ORDERLY;
    if (!ending->text[0] || ending->kind == LOG_ENDING_EXEC)
        return ENDING_UNKNOWN;
    if (!ending->has_status)
        return ENDING_VANISHED;
    if (ending->kind == LOG_ENDING_SIGNAL)
        return ENDING_SIGNAL;
    return ending->kind == LOG_ENDING_ABORT ? ENDING_ABORT : ENDING_EXIT;
}

static int64_t nanoseconds(double seconds)
{
    return isfinite(seconds) ? llround(seconds * SEC) : 0;
}

int run_import(const struct run *run, struct client *client, const struct run_launch *launch,
               bool has_trace, struct error *err)
{
    const struct run_import import = {run->folder, run->id, launch->number, launch->sampled,
                                      has_trace};
    AUTO(annex_free) struct annex annex = {.findings = json_incref(launch->findings)};

    for (size_t i = 0; i < MIN(launch->ranks.count, TIMELINE_THREADS_MAX); i++) {
        const struct run_rank *rank = &launch->ranks.items[i];
        const struct assemble_process *process = &rank->process;
        struct rank_life *life;

        if (i > 0 && process->rank <= annex.lives.items[annex.lives.count - 1].rank)
            continue;
        life = array_add(&annex.lives);
        if (!life)
            return error_memory(err);
        *life = (struct rank_life){
            .rank = MAX(process->rank, 0),
            .pid = process->pid,
            .start = process->start,
            .end = process->end,
            .exact = launch->traced,
            .mpi = nanoseconds(rank->mpi),
            .cpu = rank->cpu_at_least || !launch->traced ? 0 : nanoseconds(rank->cpu),
            .ending = kind_of(&process->ending),
            .code = process->ending.code,
        };
        text_copy(life->node, sizeof(life->node), process->host);
        text_copy(life->name, sizeof(life->name), process->name);
    }
    return import_run_launch(&import, client, &annex, err);
}
