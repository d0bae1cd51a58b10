/*
 * A library of its own, which `rankmon run` preloads: on a node that run is not on, the first rank
 * to bind an address starts rankmon-node there. It wraps nothing, and leaves nothing open.
 */
#include "base/hash.h"
#include "base/text.h"
#include "wire/live.h"
#include "wire/run-nodes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>

enum outcome {
    JOINED,
    FAILED,
    SILENT,  /* the address is bound, and takes no connection */
    CROWDED, /* its queue is full, as when hundreds of ranks come while the program starts */
    FOREIGN, /* another user listens there */
};

static struct {
    pid_t pid; /* that has joined; a forked child has not */
    char address[LIVE_ADDRESS_SIZE];
} member;

/* The user's own libraries stay, since one may be what sets this node's clock or files. */
static char *without_ours(const char *list)
{
    char *kept = text_format("LD_PRELOAD=%s", list);
    char *to = kept ? strchr(kept, '=') + 1 : NULL;

    for (const char *at = list; to && *at;) {
        size_t length = strcspn(at, ": ");

        length += at[length] != '\0';
        if (!memmem(at, length, "/librankmon-", strlen("/librankmon-")))
            to = mempcpy(to, at, length);
        at += length;
    }
    if (to)
        *to = '\0';
    return kept;
}

static void spawn(char *const *argv, char *const *variables, int listener)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;

    if (posix_spawn_file_actions_init(&actions) != 0)
        return;
    /* It goes on in a child of its own, which this process cannot be made to wait for. */
    if (posix_spawn_file_actions_adddup2(&actions, listener, STDIN_FILENO) == 0 &&
        posix_spawn(&pid, argv[0], &actions, NULL, argv, variables) == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    posix_spawn_file_actions_destroy(&actions);
}

static void start_program(const char *job, int listener)
{
    const char *preloaded = getenv("LD_PRELOAD");
    AUTO_FREE char *preload = without_ours(preloaded ? preloaded : "");
    AUTO_FREE char *program = NULL;
    AUTO_FREE char **variables = NULL;
    size_t count = 0;
    Dl_info self;

    while (environ[count])
        count++;
    variables = calloc(count + 2, sizeof(*variables));
    if (dladdr(&member, &self))
        program = text_format("%.*s" NODE_PROGRAM, (int)(basename(self.dli_fname) - self.dli_fname),
                              self.dli_fname);
    if (!preload || !variables || !program)
        return;
    count = 0;
    variables[count++] = preload;
    for (char **variable = environ; *variable; variable++) {
        if (!text_after(*variable, "LD_PRELOAD=") && !text_after(*variable, LIVE_JOB_VARIABLE "="))
            variables[count++] = *variable;
    }
    spawn((char *const[]){program, (char *)job, NULL}, variables, listener);
}

/* Gives false if the program ended without hearing it. */
static bool say(int connection, char word, int64_t patience)
{
    return send(connection, &word, 1, MSG_NOSIGNAL) == 1 &&
           (!live_await(connection, patience) || recv(connection, &word, 1, 0) == 0);
}

static enum outcome try_to_join(const char *job)
{
    AUTO_CLOSE int listener = live_listen(member.address);
    /* Before the program starts, so that it never finds itself without a member. */
    AUTO_CLOSE int connection = live_connect(member.address);

    if (listener == -EADDRINUSE && connection < 0)
        return connection == -EPERM ? FOREIGN : connection == -EAGAIN ? CROWDED : SILENT;
    if (listener >= 0) {
        start_program(job, listener);
        close(TAKE_FD(listener));
    }
    return connection >= 0 && say(connection, NODE_JOIN, NODE_START_WAIT) ? JOINED : FAILED;
}

/* Gives false if the address is somebody else's. */
static bool hold_election(const char *job, const char *token)
{
    enum outcome outcome = FAILED;

    live_address(member.address, "node", token);
    for (int i = 0; i < NODE_ELECTION_TRIES && outcome != JOINED && outcome != FOREIGN; i++) {
        if (outcome == SILENT)
            poll(NULL, 0, NODE_ELECTION_PAUSE / MSEC);
        else if (outcome == CROWDED)
            poll(NULL, 0, NODE_START_WAIT / (NODE_ELECTION_TRIES - 1) / MSEC);
        outcome = try_to_join(job);
    }
    if (outcome == JOINED)
        member.pid = getpid();
    return outcome == JOINED || outcome == FAILED;
}

/* `run` passes on what the nodes' logs hold. */
static void warn(const char *stem, const char *host)
{
    AUTO_FREE char *path = text_format("%s.log", stem);
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;

    dprintf(fd,
            NODE_PROGRAM ": warning: another program on %s holds the socket %s, so this run took "
                         "a different one; 'ss -xap' there names that program\n",
            host, member.address);
}

/*
 * Anyone may bind an abstract address, so the node's ranks may have to agree on a new one that
 * nobody could foresee. The first to make a link names it: that is atomic on any file system.
 */
static void elect(const char *job, const char *nodes, const char *host)
{
    char drawn[sizeof(uint64_t) * 2 + 1] = "";
    bool drew = false;

    for (int round = 0; !hold_election(job, round ? drawn : job) && !drew; round++) {
        AUTO_FREE char *stem =
            text_format("%s/%016" PRIx64 "-address%d", nodes, hash_text(0, host), round);

        snprintf(drawn, sizeof(drawn), "%016" PRIx64, hash_unique());
        if (!stem)
            return;
        drew = symlink(drawn, stem) == 0;
        if (drew)
            warn(stem, host);
        else if (readlink(stem, drawn, sizeof(drawn) - 1) < 0)
            return;
    }
}

__attribute__((constructor)) static void join(void)
{
    const char *nodes = secure_getenv(RUN_NODES_VARIABLE), *home = getenv(RUN_HOST_VARIABLE);
    const char *job = getenv(LIVE_JOB_VARIABLE);
    int saved = errno;
    struct utsname host;

    if (job && nodes && home && uname(&host) == 0 && !text_equal(host.nodename, home) &&
        access(nodes, W_OK) == 0)
        elect(job, nodes, host.nodename);
    errno = saved;
}

/* A scheduler kills what is left when the last rank has ended, so that rank waits for the end. */
__attribute__((destructor)) static void leave(void)
{
    AUTO_CLOSE int connection = member.pid == getpid() ? live_connect(member.address) : -1;

    if (connection >= 0)
        say(connection, NODE_LEAVE, NODE_END_WAIT);
}
