/*
 * What the agent keeps for each thread that makes a traced call. When the thread ends, all of it
 * passes to a later one, so memory and files grow only with the number of threads at a time.
 */
#pragma once

#include "agent/events.h"
#include "agent/regions.h"

/* A routine of the program, or an I/O call, that the thread is in. */
struct frame {
    uint64_t start;
    uint32_t region;
    bool recorded;
    bool folds;
};

/* The MPI call that the library has for a thread: what it takes to end it if it never returns. */
struct forwarded {
    const void *frame;     /* in the wrapper's stack, and never read; NULL while there is no call */
    struct events *events; /* NULL if it is only counted */
    uint8_t *premature;    /* a record to take back */
    uint16_t region;
    bool announced; /* its LOG_ENTER is written */
    bool is_mpi_time;
};

struct thread {
    bool in_call;    /* of MPI, or in the agent's own code: calls from there are passed on unseen */
    uint32_t folded; /* how many of its frames hide what is beneath them */
    struct log_totals *totals;
    void *live; /* what the daemon sees of it */
    struct forwarded forwarded;
    struct events events;
    struct events sink;
    void *stacks; /* what samples it */

    uint32_t place;
    uint64_t io_operations;
    size_t depth; /* may pass the number of frames */
    struct frame frames[ROUTINE_DEPTH_MAX];
    struct log_totals unseen; /* the totals, if there is no log */
    uint64_t sink_memory[LOG_SINK_SIZE / sizeof(uint64_t)];

    /* By region, since the last look for throttling. Only the pages in use take memory. */
    struct {
        uint64_t calls;
        uint64_t ticks;
    } recent[LOG_NAMES_MAX];
};

extern FAST_THREAD_LOCAL struct thread *thread_current SHARED(thread_current);

/* Sets thread_current, until the thread ends. It opens the process's log if there is none yet. */
struct thread *thread_create(void) SHARED(thread_create);

/* NULL if the thread's calls are to be passed on unseen. */
ALWAYS_INLINE struct thread *thread_get(void)
{
    struct thread *thread = thread_current;

    return RARELY(!thread) ? thread_create() : thread;
}

/* Where a call of `region` goes: to the log, to a sink if it is hidden, or NULL without a trace. */
ALWAYS_INLINE struct events *thread_events(struct thread *thread, uint32_t region)
{
    if (RARELY(!atomic_load_explicit(&rank_state.recording, memory_order_relaxed)))
        return NULL;
    if (RARELY(thread->folded || atomic_load_explicit(&rank_state.paused, memory_order_relaxed) ||
               region_traits(region) & REGION_HIDDEN))
        return &thread->sink;
    return &thread->events;
}

/* Gives the calling thread its location, if it has none. The process must have a log. */
void thread_register(void);

/* Whether the calling thread is hidden or inside MPI, so that the threads it starts are MPI's. */
bool thread_is_hidden(void);

/* Between these two nothing that the calling thread does is traced, and errno is kept. */
struct hiding {
    struct thread *thread;
    int saved_errno;
};

struct hiding thread_hide(void) SHARED(thread_hide);
void thread_show(const struct hiding *hiding) SHARED(thread_show);

#define THREAD_HIDDEN AUTO(thread_show) UNUSED const struct hiding hiding_ = thread_hide()

/* In a forked child, drops all that belongs to the parent's threads. */
void thread_forget_all(void);
