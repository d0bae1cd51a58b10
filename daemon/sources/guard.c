/* Hands work to a helper thread, and gives up on one that the kernel keeps waiting. */
#include "daemon/sources/guard.h"

#include "daemon/helpers.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/threadfile.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#define LEFT_BEHIND UINT64_MAX

struct shift {
    struct errand errand;
    struct shift *next;      /* of the idle ones */
    struct helpers *helpers; /* its own, so that it never queues behind one that is stuck */
    int (*work)(struct shift *shift, void *data);
    void *data;
    int result;
    pid_t tid;
    pid_t target;
    uint64_t calls;
    _Atomic uint64_t call; /* the number of the marked call that it is in, or 0 */
    jmp_buf end;
};

struct guard {
    size_t stuck_count;
    struct shift *stuck[GUARD_THREADS_MAX];
};

/* These keep their threads for later work: libproc2 leaks 256 KiB for each thread that has used it.
 */
static struct shift *idle;

static void shift_run(struct errand *errand)
{
    struct shift *shift = (struct shift *)errand;

    if (!shift->tid)
        shift->tid = (pid_t)syscall(SYS_gettid);
    if (setjmp(shift->end) == 0)
        shift->result = shift->work(shift, shift->data);
}

static void shift_destroy(struct errand *errand)
{
    free(errand);
}

static struct shift *shift_new(void)
{
    AUTO_FREE struct shift *shift = calloc(1, sizeof(*shift));

    if (!shift)
        return NULL;
    shift->errand = (struct errand){.run = shift_run, .destroy = shift_destroy};
    shift->helpers = helpers_new();
    return shift->helpers ? TAKE(shift) : NULL;
}

static void shift_drop(struct shift *shift)
{
    struct helpers *helpers = shift->helpers;

    helpers_drop(helpers, &shift->errand);
    helpers_free(helpers);
}

static struct shift *shift_take(void)
{
    struct shift *shift = idle;

    if (!shift)
        return shift_new();
    idle = shift->next;
    return shift;
}

static void shift_rest(struct shift *shift)
{
    shift->next = idle;
    idle = shift;
}

struct guard *guard_new(void)
{
    return calloc(1, sizeof(struct guard));
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    for (size_t i = 0; i < guard->stuck_count; i++)
        shift_drop(guard->stuck[i]);
    free(guard);
}

static void rest_returned(struct guard *guard)
{
    for (size_t i = guard->stuck_count; i-- > 0;) {
        struct shift *shift = guard->stuck[i];

        if (helpers_busy(shift->helpers, &shift->errand))
            continue;
        guard->stuck[i] = guard->stuck[--guard->stuck_count];
        shift_rest(shift);
    }
}

/* On a busy node a thread can be long in a call only because it gets no CPU. */
static bool sleeps(const struct shift *shift)
{
    AUTO(buf_free) struct buf text = {0};
    struct thread_row row = {0};

    return procfile_load(AT_FDCWD, &text, "/proc/self/task/%d/stat", shift->tid) < 0 ||
           !thread_stat_parse((const char *)text.data, &row) || row.state != 'R';
}

/* Gives false if it is left behind. */
static bool await_work(struct shift *shift)
{
    for (uint64_t earlier = 0; !helpers_await_all(shift->helpers, GUARD_PATIENCE);) {
        uint64_t call = atomic_load(&shift->call);

        if (call && call == earlier && sleeps(shift) &&
            atomic_compare_exchange_strong(&shift->call, &call, LEFT_BEHIND))
            return false;
        earlier = call;
    }
    return true;
}

int guard_run(struct guard *guard, int (*work)(struct shift *shift, void *data), void *data)
{
    struct shift *shift;
    int r;

    rest_returned(guard);
    if (guard->stuck_count == COUNT_OF(guard->stuck))
        return -EBUSY;
    shift = shift_take();
    if (!shift)
        return -ENOMEM;
    shift->work = work;
    shift->data = data;
    helpers_add(shift->helpers, &shift->errand);
    r = helpers_start(shift->helpers);
    if (r < 0) {
        shift_drop(shift);
        return r;
    }
    if (!await_work(shift)) {
        guard->stuck[guard->stuck_count++] = shift;
        return -ETIMEDOUT;
    }
    shift_rest(shift);
    return shift->result;
}

bool guard_is_stuck(const struct guard *guard, pid_t target)
{
    for (size_t i = 0; i < guard->stuck_count; i++) {
        if (target < 0 || guard->stuck[i]->target == target)
            return true;
    }
    return false;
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
