/* Gives a thread its location, lends it a log at its first call, and takes that back at its end. */
#include "agent/thread.h"

#include "agent/hooks.h"
#include "agent/routines.h"

#include <sys/mman.h>
#include <sys/syscall.h>

FAST_THREAD_LOCAL struct thread *thread_current;

/* What every thread has, even one that makes no call. */
static FAST_THREAD_LOCAL struct life {
    uint32_t hidden;
    uint32_t number;
    uint8_t farewells;
    bool registered;
    bool barred; /* it has ended, or found no place */
} life;

static struct {
    pthread_once_t once;
    pthread_key_t key;
    bool has_key;
    _Atomic uint32_t registered;
    struct thread *threads[LOG_TOTALS_COUNT];
    atomic_bool lent[LOG_TOTALS_COUNT];
} pool = {.once = PTHREAD_ONCE_INIT};

struct hiding thread_hide(void)
{
    struct hiding hiding = {.saved_errno = errno};

    /* In this order, or a signal handler could make the thread a second time. */
    PUBLISH(life.hidden, life.hidden + 1);
    hiding.thread = TAKE(thread_current);
    return hiding;
}

void thread_show(const struct hiding *hiding)
{
    thread_current = hiding->thread;
    PUBLISH(life.hidden, life.hidden - 1);
    errno = hiding->saved_errno;
}

bool thread_is_hidden(void)
{
    return life.hidden > 0 || (thread_current && thread_current->in_call);
}

static void give_back(struct thread *thread)
{
    uint64_t now = rank_ticks();

    if (rank_state.recording) {
        routines_leave_to(thread, 0, now);
        events_settle(&thread->events);
        events_append(&thread->events, LOG_THREAD_END, now, NULL, 0);
    }
    thread->totals->returned = now;
    thread->in_call = false;
    thread->forwarded.frame = NULL;
    thread->depth = 0;
    thread->folded = 0;
    pool.lent[thread->place] = false;
}

static void thread_end(void *mark)
{
    struct hiding hiding;

    /* The program's own destructors may still make calls, so this one asks for a later round. */
    if (++life.farewells < PTHREAD_DESTRUCTOR_ITERATIONS - 1 &&
        pthread_setspecific(pool.key, mark) == 0)
        return;
    life.barred = true;
    hiding = thread_hide();
    HOOKS_RUN(thread_ended, hiding.thread);
    if (life.registered && life.number < THREAD_LOCATIONS_MAX)
        rank_define_fields(LOG_DEFINE_THREAD_END, NULL, FIELDS(life.number, rank_ticks()));
    if (hiding.thread)
        give_back(hiding.thread);
}

static void make_key(void)
{
    pool.has_key = pthread_key_create(&pool.key, thread_end) == 0;
}

static void await_end(void)
{
    pthread_once(&pool.once, make_key);
    if (pool.has_key)
        pthread_setspecific(pool.key, &life);
}

void thread_register(void)
{
    if (life.registered)
        return;
    life.registered = true;
    life.number = pool.registered < THREAD_LOCATIONS_MAX ? pool.registered++ : THREAD_LOCATIONS_MAX;
    if (life.number < THREAD_LOCATIONS_MAX)
        rank_define_fields(LOG_DEFINE_THREAD, NULL,
                           FIELDS(life.number, (uint64_t)syscall(SYS_gettid), rank_ticks()));
    await_end();
}

/* Mapped and not allocated: the first call may come from a signal handler, or from malloc(). */
static struct thread *make_thread(uint32_t place)
{
    struct thread *thread = mmap(NULL, sizeof(*thread), PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (thread == MAP_FAILED)
        return NULL;
    thread->place = place;
    thread->totals = rank_totals(place);
    if (!thread->totals)
        thread->totals = &thread->unseen;
    events_open_sink(&thread->sink, thread->sink_memory, sizeof(thread->sink_memory));
    if (rank_state.recording)
        events_open(&thread->events, place);
    return thread;
}

static struct thread *borrow(void)
{
    for (uint32_t place = 0; place < LOG_TOTALS_COUNT; place++) {
        if (pool.lent[place] || atomic_exchange(&pool.lent[place], true))
            continue;
        if (!pool.threads[place])
            pool.threads[place] = make_thread(place);
        return pool.threads[place];
    }
    agent_note(LOG_NOTE_TOO_MANY, "threads");
    return NULL;
}

static void join(void *result)
{
    struct thread *thread = borrow();

    life.barred = !thread;
    if (rank_state.recording)
        thread_register();
    /* Without a time of its own, because the call that it comes with may have started earlier. */
    if (thread && rank_state.recording)
        events_put(&thread->events, LOG_THREAD, 0, life.number, (uint64_t)syscall(SYS_gettid));
    if (thread) {
        await_end();
        HOOKS_RUN(thread_joined, thread);
    }
    *(struct thread **)result = thread;
}

struct thread *thread_create(void)
{
    struct hiding hiding;

    if (life.hidden || life.barred || (!rank_open() && !rank_state.counting) || rank_is_borrowed())
        return NULL;
    hiding = thread_hide();
    agent_detour(join, &hiding.thread);
    thread_show(&hiding);
    return hiding.thread;
}

void thread_forget_all(void)
{
    thread_current = NULL;
    life = (struct life){.hidden = life.hidden};
    pool.registered = 0;
    memset(pool.threads, 0, sizeof(pool.threads));
    memset((void *)pool.lent, 0, sizeof(pool.lent));
}
