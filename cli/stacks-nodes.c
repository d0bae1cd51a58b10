/* Reaches each node by the first way that works: directly, by a given shell, by srun or by ssh. */
#include "cli/stacks.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/config.h"
#include "base/hostlist.h"
#include "base/timetext.h"
#include "cli/installed.h"
#include "cli/run/run.h"
#include "wire/stack-lines.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>

enum way {
    WAY_HERE,
    WAY_SHELL,
    WAY_SRUN,
    WAY_SSH,
};

static const char *const way_names[] = {THREADS_PROGRAM, "the remote shell", "srun", "ssh"};

struct visit {
    struct stacks_node node; /* its `count` is 0 in a free place */
    enum way way;
    pid_t pid;
    int output;
    int messages;
    int64_t deadline;
    struct error reason; /* of each way that has failed */
};

struct tour {
    struct stacks *stacks;
    char *program; /* as a shell needs it typed */
    struct utsname host;
    struct config config;
    struct visit visits[THREADS_NODES_AT_ONCE];
};

static void end_visit(struct visit *visit)
{
    if (visit->pid > 0) {
        kill(visit->pid, SIGKILL);
        waitpid(visit->pid, NULL, 0);
    }
    close_p(&visit->output);
    close_p(&visit->messages);
    visit->pid = 0;
    visit->output = visit->messages = -1;
}

static void tour_free(struct tour *tour)
{
    for (size_t i = 0; i < COUNT_OF(tour->visits); i++) {
        if (tour->visits[i].node.count > 0)
            end_visit(&tour->visits[i]);
    }
    free(tour->program);
    config_free(&tour->config);
}

/* One of them may lack the domain. */
static bool is_same_host(const char *a, const char *b)
{
    const char *rest = strlen(a) < strlen(b) ? text_after(b, a) : text_after(a, b);

    return rest && (*rest == '\0' || *rest == '.');
}

static enum way first_way(const struct tour *tour, const char *node)
{
    if (text_equal(node, config_pick(&tour->config, CONFIG_DAEMON_NODE, NULL, "")) ||
        is_same_host(node, tour->host.nodename))
        return WAY_HERE;
    if (tour->stacks->shell)
        return WAY_SHELL;
    return tour->stacks->allocation[0] && child_check("srun", NULL) == 0 ? WAY_SRUN : WAY_SSH;
}

/* A remote shell hands its words to another shell. The node's name has been checked. */
static void write_line(const struct tour *tour, const struct visit *visit, struct buf *line)
{
    const char *node = visit->node.ranks->node;
    bool twice = visit->way == WAY_SHELL || visit->way == WAY_SSH;
    AUTO_FREE char *program = twice ? shell_word(tour->program) : strdup(tour->program);

    buf_printf(line, "exec ");
    if (visit->way == WAY_SHELL)
        buf_printf(line, "%s %s ", tour->stacks->shell, node);
    else if (visit->way == WAY_SSH)
        buf_printf(line, "ssh -x -o BatchMode=yes %s ", node);
    else if (visit->way == WAY_SRUN)
        buf_printf(line,
                   "srun --jobid=%s --overlap --quiet --mpi=none --export=NONE --chdir=/ "
                   "--nodes=1 --ntasks=1 --cpus-per-task=1 --nodelist=%s ",
                   tour->stacks->allocation, node);
    line->failed |= !program;
    buf_printf(line, "%s %u", program ? program : "", tour->stacks->uid);
    for (size_t i = 0; i < visit->node.count; i++)
        buf_printf(line, " %d", visit->node.ranks[i].pid);
}

static int start_visit(const struct tour *tour, struct visit *visit, struct error *err)
{
    AUTO(buf_free) struct buf line = {0};
    posix_spawn_file_actions_t actions;
    int r;

    visit->output = memfd_create("stacks", MFD_CLOEXEC);
    visit->messages = memfd_create("messages", MFD_CLOEXEC);
    if (visit->output < 0 || visit->messages < 0)
        return error_system(err, errno, "cannot start %s", way_names[visit->way]);
    write_line(tour, visit, &line);
    if (line.failed || posix_spawn_file_actions_init(&actions) != 0)
        return error_memory(err);
    r = posix_spawn_file_actions_adddup2(&actions, visit->output, STDOUT_FILENO)
            ?: posix_spawn_file_actions_adddup2(&actions, visit->messages, STDERR_FILENO)
            ?: posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
            ?: posix_spawn(&visit->pid, "/bin/sh", &actions, NULL,
                           (char *const[]){"sh", "-c", (char *)line.data, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    visit->deadline = clock_now(CLOCK_MONOTONIC) + tour->stacks->timeout;
    return r ? error_system(err, r, "cannot start %s", way_names[visit->way]) : 0;
}

/* The last thing that it said is the most likely to be the reason. */
static void note_failure(const struct tour *tour, struct visit *visit, bool late)
{
    char said[ERROR_TEXT_SIZE / 2], limit[TIME_TEXT_SIZE], *line;
    off_t size = lseek(visit->messages, 0, SEEK_END);
    ssize_t got =
        pread(visit->messages, said, sizeof(said) - 1, MAX(size - (off_t)sizeof(said) + 1, 0));

    while (got > 0 && (unsigned char)said[got - 1] <= ' ')
        got--;
    said[MAX(got, 0)] = '\0';
    line = strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
    if (late)
        snprintf(line = said, sizeof(said), "no answer within %s",
                 duration_format(limit, tour->stacks->timeout));
    error_format(&visit->reason, "%s%s%s failed (%s)", visit->reason.text,
                 visit->reason.text[0] ? ", and " : "", way_names[visit->way],
                 *line ? line : "it gave no stacks");
}

static int check_visit(struct tour *tour, struct visit *visit, struct error *err)
{
    bool ended = waitpid(visit->pid, NULL, WNOHANG) != 0;
    AUTO(fclose_p) FILE *lines = NULL;
    int r = 0;

    if (!ended && clock_now(CLOCK_MONOTONIC) < visit->deadline)
        return 0;
    if (ended) {
        visit->pid = 0;
        lines = fdopen(TAKE_FD(visit->output), "r");
        r = lines ? stacks_merge(tour->stacks, &visit->node, lines) : -ENOMEM;
    }
    if (r == 0)
        note_failure(tour, visit, !ended);
    end_visit(visit);
    if (r == 0 && visit->way == WAY_SRUN) {
        visit->way = WAY_SSH;
        return start_visit(tour, visit, err);
    }
    if (r == 0)
        r = stacks_miss_node(tour->stacks, &visit->node, visit->reason.text);
    visit->node.count = 0;
    return r < 0 ? error_memory(err) : 0;
}

/* Begins with the node whose first rank is at `*next`, and moves that on. */
static int begin_node(struct tour *tour, struct visit *visit, size_t *next, struct error *err)
{
    const struct stacks_rank *ranks = tour->stacks->ranks.items;
    struct stacks_node node = {&ranks[*next], 0};
    struct error why;

    for (; *next < tour->stacks->ranks.count && text_equal(ranks[*next].node, node.ranks->node);
         ++*next)
        node.count++;
    if (node_name_check(node.ranks->node, &why) < 0)
        return stacks_miss_node(tour->stacks, &node, why.text) < 0 ? error_memory(err) : 0;
    *visit = (struct visit){node, .way = first_way(tour, node.ranks->node)};
    return start_visit(tour, visit, err);
}

int stacks_visit_nodes(struct stacks *stacks, struct error *err)
{
    AUTO(tour_free) struct tour tour = {.stacks = stacks};
    AUTO_FREE char *program = NULL;
    int r = installed_library(THREADS_PROGRAM, &program, err);
    bool busy = true;

    if (r == 0)
        r = config_load(NULL, &tour.config, err);
    if (r == 0 && !(tour.program = shell_word(program)))
        r = error_memory(err);
    uname(&tour.host);
    signal(SIGCHLD, SIG_DFL);
    for (size_t next = 0; r == 0 && (busy || next < stacks->ranks.count);) {
        busy = false;
        for (size_t i = 0; r == 0 && i < COUNT_OF(tour.visits); i++) {
            struct visit *visit = &tour.visits[i];

            if (visit->node.count > 0)
                r = check_visit(&tour, visit, err);
            else if (next < stacks->ranks.count)
                r = begin_node(&tour, visit, &next, err);
            busy |= visit->node.count > 0;
        }
        poll(NULL, 0, busy ? THREADS_POLL / MSEC : 0);
    }
    return r;
}
