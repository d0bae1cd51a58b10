/* rankmon stacks: finds a running job's ranks, and shows where their threads are. */
#include "cli/stacks.h"

#include "base/log.h"
#include "base/options.h"
#include "base/timetext.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/run-folder.h"
#include "cli/run/tail.h"

#include <sys/stat.h>

static void stacks_free(struct stacks *stacks)
{
    free(stacks->ranks.items);
    json_decref(stacks->merged);
    json_decref(stacks->unreached);
    map_free(&stacks->alike);
}

static int add_rank(struct stacks *stacks, int launch, int rank, int pid, const char *node)
{
    struct stacks_rank *added = array_add(&stacks->ranks);

    if (!added)
        return -ENOMEM;
    *added = (struct stacks_rank){launch, rank, .pid = pid};
    text_copy(added->node, sizeof(added->node), node);
    return 0;
}

static void note_allocation(struct stacks *stacks, const char *id)
{
    int64_t number;

    if (id && text_to_integer(id, 1, UINT32_MAX, &number) == 0)
        text_copy(stacks->allocation, sizeof(stacks->allocation), id);
}

static int ask_collector(struct stacks *stacks, const char *url, const char *name,
                         struct error *err)
{
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *job = NULL;
    int r = client_open(&(struct client_target){.url = url}, &client, err);
    const json_t *rank;
    size_t i;

    if (r == 0)
        r = client_get(client, ROUTE("jobs", name), NULL, &job, err);
    if (r < 0)
        return r;
    text_copy(stacks->job, sizeof(stacks->job), json_text_at(job, "id"));
    note_allocation(stacks, stacks->job);
    stacks->uid = (uid_t)json_integer_at(job, "uid");
    json_array_foreach (json_object_get(job, "ranks"), i, rank) {
        if (!json_time_at(rank, "end") &&
            add_rank(stacks, json_integer_at(rank, "launch"), json_integer_at(rank, "rank"),
                     json_integer_at(rank, "pid"), json_text_at(rank, "node")) < 0)
            return error_memory(err);
    }
    return 0;
}

/* Launches get their numbers only when a run is finished, so these ranks have none. */
static int add_tailed(struct stacks *stacks, const struct tails *tails, bool commands)
{
    int r = 0;

    for (size_t i = 0; i < tails->list.count; i++) {
        const struct tail *tail = &tails->list.items[i];
        size_t at = 0;

        for (const struct tailed_rank *rank; r == 0 && (rank = map_next(&tail->ranks, &at));) {
            if (rank->sighting.pid && !rank->sighting.span.end && tailed_is_rank(rank) != commands)
                r = add_rank(stacks, -1, (int)rank->sighting.rank, (int)rank->sighting.pid,
                             tail->node);
        }
    }
    return r;
}

static int ask_folder(struct stacks *stacks, const char *folder, struct error *err)
{
    AUTO_FREE char *nodes = text_format("%s/" RUN_WORK "/nodes", folder);
    AUTO(tails_free) struct tails tails = {0};
    AUTO_JSON json_t *manifest = NULL;
    int r = nodes ? run_folder_read(folder, &manifest, err) : error_memory(err);
    struct stat status;

    if (r < 0)
        return r;
    text_copy(stacks->job, sizeof(stacks->job), json_text_at(manifest, "job"));
    note_allocation(stacks, json_text_at(manifest, "slurm_job"));
    if (json_time_at(manifest, "end") || stat(nodes, &status) < 0)
        return 0;
    stacks->uid = status.st_uid;
    r = tails_find(&tails, nodes);
    for (size_t i = 0; r == 0 && i < tails.list.count; i++)
        r = tail_catch_up(&tails.list.items[i]);
    if (r == 0)
        r = add_tailed(stacks, &tails, false);
    if (r == 0 && stacks->ranks.count == 0)
        r = add_tailed(stacks, &tails, true);
    return r < 0 ? error_system(err, r, "cannot read the samples in %s", nodes) : 0;
}

static int by_node(const void *left, const void *right)
{
    const struct stacks_rank *a = left, *b = right;

    return strcmp(a->node, b->node) ?: ORDER(a->pid, b->pid);
}

static int take(struct stacks *stacks, const char *url, const char *name, bool json,
                struct error *err)
{
    AUTO_FREE char *manifest = text_format("%s/" RUN_MANIFEST, name);
    bool is_folder = strchr(name, '/') || (manifest && access(manifest, F_OK) == 0);
    int r = is_folder ? ask_folder(stacks, name, err) : ask_collector(stacks, url, name, err);
    AUTO_JSON json_t *answer = NULL;

    if (r < 0)
        return r;
    if (stacks->ranks.count == 0)
        return error_set(err, ESRCH,
                         "no rank of job %s is running; 'rankmon report' tells how a job ended",
                         stacks->job);
    array_sort(&stacks->ranks, by_node);
    stacks->merged = json_array();
    stacks->unreached = json_array();
    r = stacks_visit_nodes(stacks, err);
    if (r < 0)
        return r;
    if (stacks_sort(stacks) == 0)
        answer = json_pack("{so sO sO}", "job", json_text(stacks->job), "stacks", stacks->merged,
                           "unreached", stacks->unreached);
    if (!answer)
        return error_memory(err);
    if (!json)
        stacks_print(stacks);
    if ((json && (json_dumpf(answer, stdout, JSON_STYLE) < 0 || puts("") < 0)) ||
        fflush(stdout) < 0)
        return error_system(err, errno, "cannot write the output");
    stacks_warn(stacks);
    return 0;
}

int command_stacks(int argc, char **argv)
{
    AUTO(stacks_free) struct stacks stacks = {0};
    const char *url = NULL, *timeout = THREADS_TIMEOUT_DEFAULT;
    bool json = false;
    const struct flag flags[] = {
        {"url", 0, "URL", "the collector to ask", .text = &url},
        {"shell", 0, "COMMAND", "reach other nodes by COMMAND NODE ... (default: srun, or ssh)",
         .text = &stacks.shell},
        {"timeout", 0, "DURATION", "for each node (default " THREADS_TIMEOUT_DEFAULT ")",
         .text = &timeout},
        {"full", 0, NULL, "keep the frames inside MPI calls", .on = &stacks.full},
        {"json", 0, NULL, "print the stacks and their threads as JSON", .on = &json},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon stacks",
        .synopsis = "[OPTION...] JOB|DIR",
        .summary = "Show the stack of every thread of a running job, with alike ones merged.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = 1,
    };
    const char *name = argv[options_parse(&usage, argc, argv)];
    struct error err;

    if (duration_parse(timeout, &stacks.timeout, &err) < 0)
        return options_wrong(&usage, "--timeout: %s", err.text);
    if (take(&stacks, url, name, json, &err) < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    return json_array_size(stacks.merged) > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
