/*
 * Removes a work folder however the program ends.
 *
 * A signal handler cannot walk a tree, so a child process removes the folder when a pipe from this
 * process closes. That also covers SIGKILL and crashes. There is one janitor at a time, and it
 * handles SIGINT, SIGTERM and SIGHUP until it is finished.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#define JANITOR_SIGNALS 3

/* All zeros is none. */
struct janitor {
    pid_t pid;
    int pipe;
    struct sigaction former_actions[JANITOR_SIGNALS];
};

/* Keeps those signals back, and gives the former mask. */
sigset_t janitor_hold_signals(void);
void janitor_release_signals(const sigset_t *former);

/* The signals must be held, from before the folder was made. */
int janitor_start(struct janitor *janitor, const char *folder);

/* Has the folder removed, and waits for that. */
void janitor_finish(struct janitor *janitor);
