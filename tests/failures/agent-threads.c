/*
 * For ThreadSanitizer, which cannot follow a preloaded library: the agent's core, linked into a
 * program whose threads come and go, share names, and fill their logs up to the cap.
 */
#include "agent/annotations.h"
#include "agent/thread.h"

#include <pthread.h>
#include <stdio.h>

#define WAVES 8
#define THREADS 8
#define NAMES 2000

static void *work(void *unused)
{
    char name[16];

    for (int i = 0; i < NAMES; i++) {
        size_t length = (size_t)snprintf(name, sizeof(name), "name%d", i);

        annotate_begin(name, length);
        annotate_marker(name, length);
        annotate_counter(name, length, i);
        annotate_end(name, length);
    }
    return unused;
}

int main(void)
{
    struct log_anchor first = rank_prepare();
    pthread_t threads[THREADS];

    if (!rank_start(&first, 0, 1, true))
        return 1;
    /* A thread begins while the others of the wave before it still run. */
    for (int i = 0; i < (WAVES + 1) * THREADS; i++) {
        if (i >= THREADS)
            pthread_join(threads[i % THREADS], NULL);
        if (i < WAVES * THREADS && pthread_create(&threads[i % THREADS], NULL, work, NULL) != 0)
            return 1;
    }
    rank_finalized();
    return 0;
}
