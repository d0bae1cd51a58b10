/* rankmon remove-node and rankmon delete-job: take a node or a job out of the store. */
#include "base/log.h"
#include "base/options.h"
#include "cli/client.h"
#include "cli/commands.h"

struct removal {
    const char *command;
    const char *synopsis;
    const char *summary;
    const char *list; /* the route */
    const char *verb; /* the answer's one member */
};

static int ask(const struct removal *removal, const struct client_target *target, const char *name,
               bool json, struct error *err)
{
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *answer = NULL;
    int r = client_open(target, &client, err);

    if (r == 0)
        r = client_delete(client, ROUTE(removal->list, name), NULL, &answer, err);
    if (r < 0)
        return r;
    if (!json)
        log_info("%s %s", removal->verb, json_text_at(answer, removal->verb));
    else if (json_dumpf(answer, stdout, JSON_STYLE) < 0 || putchar('\n') == EOF)
        return error_system(err, errno, "cannot write the answer");
    return 0;
}

static int run(const struct removal *removal, int argc, char **argv)
{
    struct client_target target = {0};
    bool json = false;
    const struct flag flags[] = {
        {"url", 0, "URL", "the collector to ask", .text = &target.url},
        {"json", 0, NULL, "print the collector's answer", .on = &json},
        {0},
    };
    const struct usage usage = {
        .command = removal->command,
        .synopsis = removal->synopsis,
        .summary = removal->summary,
        .flags = flags,
        .operands_least = 1,
        .operands_most = 1,
    };
    int first = options_parse(&usage, argc, argv);
    struct error err;

    if (ask(removal, &target, argv[first], json, &err) < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int command_remove_node(int argc, char **argv)
{
    return run(&(struct removal){"rankmon remove-node", "[OPTION...] NODE",
                                 "Remove a node that is down, with all its samples.", "nodes",
                                 "removed"},
               argc, argv);
}

int command_delete_job(int argc, char **argv)
{
    return run(&(struct removal){"rankmon delete-job", "[OPTION...] JOB",
                                 "Delete a job, with the samples of its ranks and threads.", "jobs",
                                 "deleted"},
               argc, argv);
}
