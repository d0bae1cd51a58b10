/* Starts, pauses and stops a thread. */
#include "collector/engine/worker.h"

#include "base/clock.h"

int worker_start(struct worker *worker, void *(*run)(void *data), void *data)
{
    int r;

    condition_init(&worker->wake);
    r = pthread_create(&worker->thread, NULL, run, data);
    worker->started = r == 0;
    return -r;
}

bool worker_pause(struct worker *worker, int64_t length)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + MAX(length, 0);
    HOLD(&worker->lock);

    while (!worker->stopping && wait_until(&worker->wake, &worker->lock, deadline))
        continue;
    return !worker->stopping;
}

void worker_stop(struct worker *worker)
{
    if (!worker->started)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    worker->started = false;
}
