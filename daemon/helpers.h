/*
 * Threads for work that can block, so that the tick loop does not. One thread does all of it;
 * another starts when those there are stuck. All calls come from the thread that made the pool.
 */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

struct helpers;

/* The first member of a struct that holds all that the work needs and gives. */
struct errand {
    void (*run)(struct errand *errand);
    void (*destroy)(struct errand *errand);

    struct errand *next;
    int64_t asked; /* when, by the monotonic clock */
    bool busy;
    bool dropped;
};

/* NULL when out of memory. */
struct helpers *helpers_new(void);

/* Every errand must be dropped first. It waits for no thread that is stuck. */
void helpers_free(struct helpers *helpers);

/* Queues an errand that is not busy. It begins at the next helpers_start(). */
void helpers_add(struct helpers *helpers, struct errand *errand);

/* Sets the threads to work. It fails if there is none and none can be made. */
int helpers_start(struct helpers *helpers);

/* Waits at most `timeout` for the errands added since the last wait. Gives whether they ended. */
bool helpers_wait(struct helpers *helpers, int64_t timeout);

/* The same, but the next wait is for those errands too. */
bool helpers_await_all(struct helpers *helpers, int64_t timeout);

/* While it is queued or running, only `asked` may be read, and nothing changed. */
bool helpers_busy(struct helpers *helpers, const struct errand *errand);

/* Destroys it now, or when it ends. NULL is fine. */
void helpers_drop(struct helpers *helpers, struct errand *errand);
