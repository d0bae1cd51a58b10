/* Runs the process that removes a work folder, and waits for it at a signal. */
#include "cli/janitor.h"

#include "base/fs.h"

#include <fcntl.h>
#include <sys/wait.h>

static const int ending_signals[JANITOR_SIGNALS] = {SIGINT, SIGTERM, SIGHUP};

/* For the signal handler. */
static struct janitor *volatile on_duty;

static void await(const struct janitor *janitor)
{
    close(janitor->pipe);
    TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
}

static void end_by_signal(int number)
{
    await(on_duty);
    signal(number, SIG_DFL);
    raise(number);
}

static sigset_t ending_set(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < JANITOR_SIGNALS; i++)
        sigaddset(&set, ending_signals[i]);
    return set;
}

sigset_t janitor_hold_signals(void)
{
    sigset_t ending = ending_set();
    sigset_t former;

    sigprocmask(SIG_BLOCK, &ending, &former);
    return former;
}

void janitor_release_signals(const sigset_t *former)
{
    sigprocmask(SIG_SETMASK, former, NULL);
}

/* The signals stay held in the child. */
int janitor_start(struct janitor *janitor, const char *folder)
{
    struct sigaction action = {.sa_handler = end_by_signal, .sa_mask = ending_set()};
    int ends[2];
    char byte;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    janitor->pid = fork();
    if (janitor->pid < 0)
        return -errno;
    if (janitor->pid == 0) {
        close(writing);
        TEMP_FAILURE_RETRY(read(reading, &byte, 1));
        _exit(fs_remove_tree(folder) < 0);
    }
    janitor->pipe = TAKE_FD(writing);
    on_duty = janitor;
    for (size_t i = 0; i < JANITOR_SIGNALS; i++) {
        sigaction(ending_signals[i], NULL, &janitor->former_actions[i]);
        if (janitor->former_actions[i].sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    }
    return 0;
}

void janitor_finish(struct janitor *janitor)
{
    AUTO(janitor_release_signals) sigset_t held UNUSED = janitor_hold_signals();

    if (janitor->pid <= 0)
        return;
    await(janitor);
    for (size_t i = 0; i < JANITOR_SIGNALS; i++)
        sigaction(ending_signals[i], &janitor->former_actions[i], NULL);
    on_duty = NULL;
}
