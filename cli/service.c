/* Starts and stops the other programs, by the protocols that they speak with systemd. */
#include "cli/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/installed.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define ARGUMENTS_MAX 24
#define FIRST_HANDED_FD 3
#define OVERDUE (-1) /* in place of a status */
#define CHECK_EVERY (5 * MSEC)

/* Binds a datagram socket to an abstract address that the kernel picks, and names it "@...". */
static int open_notify_socket(struct sockaddr_un *address)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = sizeof(*address) - 1;

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)address, offsetof(struct sockaddr_un, sun_path)) < 0 ||
        getsockname(fd, (struct sockaddr *)address, &size) < 0)
        return -errno;
    address->sun_path[0] = '@';
    return TAKE_FD(fd);
}

static void hand_over(int http)
{
    char pid[16];

    unsetenv("LISTEN_FDS");
    if (http < 0)
        return;
    dup2(http, FIRST_HANDED_FD);
    fcntl(FIRST_HANDED_FD, F_SETFD, 0);
    snprintf(pid, sizeof(pid), "%d", getpid());
    setenv("LISTEN_PID", pid, 1);
    setenv("LISTEN_FDS", "1", 1);
    setenv("LISTEN_FDNAMES", "http", 1);
}

static __attribute__((noreturn)) void become(const char *const *argv, pid_t parent, int messages,
                                             const char *notify, int http)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t none;

    setsid();
    /* What the terminal sent before that is not meant for it. */
    for (int number = 1; number < SIGSYS; number++) {
        signal(number, SIG_IGN);
        signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(messages, STDERR_FILENO);
    if (notify)
        setenv("NOTIFY_SOCKET", notify, 1);
    hand_over(http);
    if (getppid() == parent)
        execv(argv[0], (char *const *)argv);
    log_error("cannot run %s: %s", argv[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

static int spawn(struct service *service, const char *program, const char *const *arguments,
                 const char *notify, int http, struct error *err)
{
    const char *argv[ARGUMENTS_MAX] = {NULL, "--config", "/dev/null"};
    AUTO_FREE char *path = NULL;
    pid_t parent = getpid(), pid;
    int r = installed_program(program, &path, err);

    if (r < 0)
        return r;
    argv[0] = path;
    for (size_t i = 3; *arguments && i + 1 < ARGUMENTS_MAX; i++)
        argv[i] = *arguments++;
    /* While it is ignored, children leave no exit status. */
    signal(SIGCHLD, SIG_DFL);
    *service = (struct service){program, 0, memfd_create(program, MFD_CLOEXEC)};
    pid = service->messages < 0 ? -1 : fork();
    if (pid < 0)
        return error_system(err, errno, "cannot start %s", program);
    if (pid == 0)
        become(argv, parent, service->messages, notify, http);
    service->pid = pid;
    return 0;
}

/* Takes the exit status: logs the warnings, and makes the last error the caller's. */
static int conclude(struct service *service, int status, struct error *err)
{
    AUTO(fclose_p) FILE *messages = fdopen(TAKE_FD(service->messages), "r");
    char line[2 * ERROR_TEXT_SIZE];

    service->pid = 0;
    if (status == OVERDUE)
        error_format(
            err,
            "%s did not start or stop in time, and was killed; check the host's load and its disks",
            service->program);
    else if (WIFSIGNALED(status))
        error_format(err, "%s was ended by a signal (%s)", service->program,
                     strsignal(WTERMSIG(status)));
    else if (status != 0)
        error_format(err, "%s failed with status %d", service->program, WEXITSTATUS(status));
    if (messages)
        rewind(messages);
    while (messages && fgets(line, sizeof(line), messages)) {
        const char *text = strchrnul(line, ' ');

        line[strcspn(line, "\n")] = '\0';
        if (text_after(text, " warning: "))
            log_warning("%s", text_after(text, " warning: "));
        else if (status != 0 && text_after(text, " error: "))
            error_format(err, "%s", text_after(text, " error: "));
    }
    return status == 0 ? 0 : -ECHILD;
}

/* Anyone can write to an abstract address, so only the child's own word counts. */
static bool said_ready(int notify, pid_t pid)
{
    char text[256] = "";
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct iovec part = {text, sizeof(text) - 1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    struct ucred sender;

    if (recvmsg(notify, &message, 0) < 0 || control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
    return sender.pid == pid && strstr(text, "READY=1");
}

/* Gives true if it said on `notify` that it is ready. If not, it has ended or been killed. */
static bool await(const struct service *service, int notify, int64_t timeout, int *status)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + timeout;
    struct pollfd readable = {.fd = notify, .events = POLLIN};

    while (waitpid(service->pid, status, WNOHANG) == 0) {
        if (poll(&readable, 1, CHECK_EVERY / MSEC) > 0 && said_ready(notify, service->pid))
            return true;
        if (clock_now(CLOCK_MONOTONIC) > deadline) {
            kill(service->pid, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(service->pid, status, 0));
            *status = OVERDUE;
            break;
        }
    }
    return false;
}

int service_start(struct service *service, const char *program, const char *const *arguments,
                  int http, struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int notify = open_notify_socket(&address);
    int status = 0, r;

    if (notify < 0)
        return error_system(err, notify, "cannot start %s", program);
    r = spawn(service, program, arguments, address.sun_path, http, err);
    if (r < 0 || await(service, notify, SERVICE_START_TIMEOUT, &status))
        return r;
    r = conclude(service, status, err);
    return r < 0 ? r : error_set(err, ECHILD, "%s ended before it was ready", program);
}

int service_run(const char *program, const char *const *arguments, struct error *err)
{
    AUTO(service_close) struct service service = NO_SERVICE;
    int status = 0;
    int r = spawn(&service, program, arguments, NULL, -1, err);

    if (r < 0)
        return r;
    TEMP_FAILURE_RETRY(waitpid(service.pid, &status, 0));
    return conclude(&service, status, err);
}

int service_stop(struct service *service, struct error *err)
{
    int status = 0;

    if (service->pid == 0)
        return 0;
    kill(service->pid, SIGTERM);
    await(service, -1, SERVICE_STOP_TIMEOUT, &status);
    return conclude(service, status, err);
}

void service_close(struct service *service)
{
    service_stop(service, NULL);
    close_p(&service->messages);
    *service = NO_SERVICE;
}
