/* A thread whose pauses end when it is told to stop. */
#pragma once

#include "base/waiting.h"

#include <stdatomic.h>

/* All zeros is one that has not started. */
struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool started;
    atomic_bool stopping;
};

int worker_start(struct worker *worker, void *(*run)(void *data), void *data);

/* Gives false once it is to stop. */
bool worker_pause(struct worker *worker, int64_t length);

/* Waits for its end. */
void worker_stop(struct worker *worker);
