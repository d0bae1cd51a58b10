/* Hands work to a detached thread, and gives up on one that the kernel keeps waiting. */
#include "daemon/sources/guard.h"

#include "base/clock.h"
#include "base/waiting.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/threadfile.h"
#include "daemon/threads.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#define LEFT_BEHIND UINT64_MAX

struct shift {
    struct guard *guard;
    struct shift *next; /* of those left behind */
    pid_t tid;
    pid_t target;
    uint64_t calls;
    _Atomic uint64_t call; /* the number of the marked call that it is in, or 0 */
    jmp_buf end;
};

struct guard {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int (*work)(struct shift *shift, void *data); /* NULL once it is done */
    void *data;
    int result;
    struct shift *current;
    struct shift *stuck;
    int holders; /* the owner and the threads; the last to go frees it */
    bool closing;
};

struct guard *guard_new(void)
{
    struct guard *guard = calloc(1, sizeof(*guard));

    if (!guard)
        return NULL;
    guard->holders = 1;
    pthread_mutex_init(&guard->lock, NULL);
    condition_init(&guard->changed);
    return guard;
}

/* Called with the lock. */
static void let_go(struct guard *guard)
{
    bool last = --guard->holders == 0;

    pthread_mutex_unlock(&guard->lock);
    if (!last)
        return;
    pthread_cond_destroy(&guard->changed);
    pthread_mutex_destroy(&guard->lock);
    free(guard);
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    pthread_mutex_lock(&guard->lock);
    guard->closing = true;
    pthread_cond_signal(&guard->changed);
    let_go(guard);
}

static void serve(struct shift *shift)
{
    struct guard *guard = shift->guard;

    pthread_mutex_lock(&guard->lock);
    shift->tid = (pid_t)syscall(SYS_gettid);
    while (!guard->closing) {
        int result;

        if (!guard->work) {
            pthread_cond_wait(&guard->changed, &guard->lock);
            continue;
        }
        pthread_mutex_unlock(&guard->lock);
        result = guard->work(shift, guard->data);
        pthread_mutex_lock(&guard->lock);
        guard->result = result;
        guard->work = NULL;
        pthread_cond_signal(&guard->changed);
    }
    pthread_mutex_unlock(&guard->lock);
}

static void end_shift(struct shift *shift)
{
    struct guard *guard = shift->guard;
    struct shift **link = &guard->stuck;

    pthread_mutex_lock(&guard->lock);
    while (*link && *link != shift)
        link = &(*link)->next;
    if (*link)
        *link = shift->next;
    free(shift);
    let_go(guard);
}

static void *run_shift(void *shift)
{
    if (setjmp(((struct shift *)shift)->end) == 0)
        serve(shift);
    end_shift(shift);
    return NULL;
}

static int begin_shift(struct guard *guard)
{
    AUTO_FREE struct shift *shift = calloc(1, sizeof(*shift));
    int r;

    if (!shift)
        return -ENOMEM;
    if (guard->holders > GUARD_THREADS_MAX)
        return -EBUSY;
    shift->guard = guard;
    r = thread_start(run_shift, shift);
    if (r < 0)
        return r;
    guard->holders++;
    guard->current = TAKE(shift);
    return 0;
}

/* On a busy node a thread can be long in a call only because it gets no CPU. */
static bool sleeps(const struct shift *shift)
{
    AUTO(buf_free) struct buf text = {0};
    struct thread_row row = {0};

    return procfile_load(AT_FDCWD, &text, "/proc/self/task/%d/stat", shift->tid) < 0 ||
           !thread_stat_parse((const char *)text.data, &row) || row.state != 'R';
}

static int await_work(struct guard *guard)
{
    struct shift *shift = guard->current;
    uint64_t earlier = 0;

    while (guard->work) {
        int64_t end = clock_now(CLOCK_MONOTONIC) + GUARD_PATIENCE;
        uint64_t call;

        if (wait_until(&guard->changed, &guard->lock, end))
            continue;
        call = atomic_load(&shift->call);
        if (call && call == earlier && sleeps(shift) &&
            atomic_compare_exchange_strong(&shift->call, &call, LEFT_BEHIND)) {
            shift->next = guard->stuck;
            guard->stuck = TAKE(guard->current);
            guard->work = NULL;
            return -ETIMEDOUT;
        }
        earlier = call;
    }
    return guard->result;
}

int guard_run(struct guard *guard, int (*work)(struct shift *shift, void *data), void *data)
{
    int r;

    pthread_mutex_lock(&guard->lock);
    r = guard->current ? 0 : begin_shift(guard);
    if (r == 0) {
        guard->work = work;
        guard->data = data;
        pthread_cond_signal(&guard->changed);
        r = await_work(guard);
    }
    pthread_mutex_unlock(&guard->lock);
    return r;
}

bool guard_is_stuck(struct guard *guard, pid_t target)
{
    const struct shift *shift;

    pthread_mutex_lock(&guard->lock);
    for (shift = guard->stuck; shift && target >= 0 && shift->target != target;)
        shift = shift->next;
    pthread_mutex_unlock(&guard->lock);
    return shift;
}

void shift_enter(struct shift *shift, pid_t target)
{
    shift->target = target;
    atomic_store(&shift->call, ++shift->calls);
}

bool shift_leave(struct shift *shift)
{
    return atomic_exchange(&shift->call, 0) != LEFT_BEHIND;
}

void shift_quit(struct shift *shift)
{
    longjmp(shift->end, 1);
}
