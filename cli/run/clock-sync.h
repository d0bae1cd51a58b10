/*
 * Round trips over UDP, by which a run's other nodes measure their clocks against the run's.
 *
 * They do not go through MPI, so a rank without the agent cannot hang the others, and a job that
 * dies has its measurements. The run answers only those who know the secret in its environment.
 */
#pragma once

#include "base/clock-notes.h"
#include "base/clock.h"
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct clock_server {
    int fd;
    uint64_t secret;
    char *contact; /* "SECRET,PORT,ADDRESS,..."; NULL if it has no address but loopback */
    pthread_t thread;
    bool running;
    atomic_bool stopping;
};

#define NO_CLOCK_SERVER ((struct clock_server){.fd = -1})

/* Apart, since the command is forked between the two. A failure shows on the nodes that ask. */
void clock_server_open(struct clock_server *server);
void clock_server_start(struct clock_server *server);
void clock_server_close(struct clock_server *server);

/* Gives the best of several round trips, by the fastest of the run's addresses. */
int clock_measure(const char *contact, struct clock_measurement *best, struct error *err);
