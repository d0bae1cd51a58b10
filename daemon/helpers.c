/* A small pool of detached threads. The last of them and its owner to leave frees it. */
#include "daemon/helpers.h"

#include "base/clock.h"
#include "base/waiting.h"
#include "daemon/threads.h"

struct helpers {
    pthread_mutex_t lock;
    pthread_cond_t work;
    pthread_cond_t done;
    struct errand *first;
    struct errand *last;
    int threads;
    int working;
    int64_t progress; /* when a thread last took an errand */
    int64_t waited;   /* errands asked for before this are not waited for again */
    size_t awaited;
    bool closing;
};

static void destroy(struct helpers *helpers)
{
    pthread_cond_destroy(&helpers->work);
    pthread_cond_destroy(&helpers->done);
    pthread_mutex_destroy(&helpers->lock);
    free(helpers);
}

struct helpers *helpers_new(void)
{
    struct helpers *helpers = calloc(1, sizeof(*helpers));

    if (!helpers)
        return NULL;
    pthread_mutex_init(&helpers->lock, NULL);
    pthread_cond_init(&helpers->work, NULL);
    condition_init(&helpers->done);
    return helpers;
}

/* Called with the lock, which it lets go of while the errand runs. */
static void run_first(struct helpers *helpers)
{
    struct errand *errand = helpers->first;

    helpers->first = errand->next;
    helpers->progress = clock_now(CLOCK_MONOTONIC);
    if (!errand->dropped) {
        helpers->working++;
        pthread_mutex_unlock(&helpers->lock);
        errand->run(errand);
        pthread_mutex_lock(&helpers->lock);
        helpers->working--;
    }
    errand->busy = false;
    if (errand->asked > helpers->waited && --helpers->awaited == 0)
        pthread_cond_signal(&helpers->done);
    if (errand->dropped)
        errand->destroy(errand);
}

static void *work(void *data)
{
    struct helpers *helpers = data;
    bool last;

    pthread_mutex_lock(&helpers->lock);
    while (!helpers->closing) {
        if (helpers->first)
            run_first(helpers);
        else
            pthread_cond_wait(&helpers->work, &helpers->lock);
    }
    last = --helpers->threads == 0;
    pthread_mutex_unlock(&helpers->lock);
    if (last)
        destroy(helpers);
    return NULL;
}

void helpers_free(struct helpers *helpers)
{
    bool last;

    if (!helpers)
        return;
    pthread_mutex_lock(&helpers->lock);
    while (helpers->first)
        run_first(helpers);
    helpers->closing = true;
    last = helpers->threads == 0;
    pthread_cond_broadcast(&helpers->work);
    pthread_mutex_unlock(&helpers->lock);
    if (last)
        destroy(helpers);
}

void helpers_add(struct helpers *helpers, struct errand *errand)
{
    pthread_mutex_lock(&helpers->lock);
    errand->next = NULL;
    errand->asked = MAX(clock_now(CLOCK_MONOTONIC), helpers->waited + 1);
    errand->busy = true;
    *(helpers->first ? &helpers->last->next : &helpers->first) = errand;
    helpers->last = errand;
    helpers->awaited++;
    pthread_mutex_unlock(&helpers->lock);
}

static int add_thread(struct helpers *helpers)
{
    int r = thread_start(work, helpers);

    helpers->threads += r == 0;
    return helpers->threads > 0 ? 0 : r;
}

int helpers_start(struct helpers *helpers)
{
    bool has_work, all_stuck;
    int r = 0;

    pthread_mutex_lock(&helpers->lock);
    has_work = helpers->first;
    all_stuck = helpers->working == helpers->threads &&
                clock_now(CLOCK_MONOTONIC) - helpers->progress > HELPER_STUCK;
    if (has_work && (helpers->threads == 0 || (all_stuck && helpers->threads < HELPER_THREADS_MAX)))
        r = add_thread(helpers);
    pthread_mutex_unlock(&helpers->lock);
    if (has_work)
        pthread_cond_signal(&helpers->work);
    return r;
}

/* Called with the lock. */
static bool await_added(struct helpers *helpers, int64_t timeout)
{
    int64_t end = clock_now(CLOCK_MONOTONIC) + timeout;

    while (helpers->awaited > 0 && wait_until(&helpers->done, &helpers->lock, end))
        continue;
    return helpers->awaited == 0;
}

bool helpers_await_all(struct helpers *helpers, int64_t timeout)
{
    HOLD(&helpers->lock);

    return await_added(helpers, timeout);
}

bool helpers_wait(struct helpers *helpers, int64_t timeout)
{
    HOLD(&helpers->lock);
    bool ended = await_added(helpers, timeout);

    helpers->awaited = 0;
    helpers->waited = MAX(clock_now(CLOCK_MONOTONIC), helpers->waited + 1);
    return ended;
}

bool helpers_busy(struct helpers *helpers, const struct errand *errand)
{
    bool busy;

    pthread_mutex_lock(&helpers->lock);
    busy = errand->busy;
    pthread_mutex_unlock(&helpers->lock);
    return busy;
}

void helpers_drop(struct helpers *helpers, struct errand *errand)
{
    bool busy;

    if (!errand)
        return;
    pthread_mutex_lock(&helpers->lock);
    errand->dropped = true;
    busy = errand->busy;
    pthread_mutex_unlock(&helpers->lock);
    if (!busy)
        errand->destroy(errand);
}
