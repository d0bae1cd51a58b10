/* This process's summary file: who it is, its timer, its size cap and its definitions. */
#pragma once

#include "agent/agent.h"
#include "base/buf.h"
#include "base/clock.h"
#include "trace/log-format.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

/* What every call reads. A wrapper has no argument to carry a context in, so there is one. */
struct rank_state {
    atomic_bool counting;  /* from MPI_Init to MPI_Finalize, and never in a forked child */
    atomic_bool recording; /* from the opening of the log until the disk is full */
    atomic_bool paused;
    bool cycles;   /* ticks come from the cycle counter */
    bool threaded; /* several threads may be in MPI at once */
    bool cpu_time; /* each call's is recorded */
    bool extras;   /* there is more to do on entering a routine than to write its record */
};

extern struct rank_state rank_state SHARED(rank_state);

static inline uint64_t rank_ticks(void)
{
    return MOSTLY(rank_state.cycles) ? clock_cycles() : (uint64_t)clock_now(CLOCK_MONOTONIC);
}

/* These guard the tables of MPI handles, at no cost where MPI itself may not be entered twice. */
static inline void rank_lock(pthread_mutex_t *lock)
{
    if (rank_state.threaded)
        pthread_mutex_lock(lock);
}

static inline void rank_unlock(pthread_mutex_t *lock)
{
    if (rank_state.threaded)
        pthread_mutex_unlock(lock);
}

/*
 * Gives the process a log without MPI, unless it has one, and says whether it has. A shell or a
 * launcher gets none, and neither does the forked child of a rank.
 */
bool rank_open(void);

/* Gives the moment at which MPI_Init is entered, and hides the thread until rank_start(). */
struct log_anchor rank_prepare(void) SHARED(rank_prepare);

/* Starts counting once MPI_Init has succeeded. If a log is wanted and fails, it leaves a note. */
bool rank_start(const struct log_anchor *first, int rank, int size, bool threaded)
    SHARED(rank_start);

/* Whether rank_start() has succeeded in this very process, and not in its parent. */
bool rank_is_ours(void) SHARED(rank_is_ours);

/* Whether this is a child of vfork(), whose memory is still its parent's. It is a system call. */
bool rank_is_borrowed(void) SHARED(rank_is_borrowed);

/* Stores the time and the CPU time, in case there is no later chance. */
void rank_checkpoint(void) SHARED(rank_checkpoint);
void rank_finalized(void) SHARED(rank_finalized);

/* Stops or resumes the recording of all threads. Routines that are under way keep their ends. */
void rank_pause(bool paused) SHARED(rank_pause);

/* Ends the events, but not the totals. Only a full disk ends the statistics too. */
void rank_stop(enum log_stop reason); /* LOG_STOP_DISK keeps errno as its cause */

/* Counts bytes against the cap, stops there, and gives what is left. */
int64_t rank_spend(size_t size);

/* The length of a tick in nanoseconds, as measured since the log was opened. */
double rank_tick_length(void) SHARED(rank_tick_length);

/* Appends a frame of definitions, and frees it. If it cannot be written, the events end. */
void rank_define(struct buf *definitions) SHARED(rank_define);

/* Appends a definition of numbers and then a text, unless that is NULL. It allocates nothing. */
void rank_define_fields(uint8_t kind, const char *text, const uint64_t *fields, size_t count)
    SHARED(rank_define_fields);

/* The arguments for an array of numbers and its length. */
#define FIELDS(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

/* The same in all ranks of a launch. It is known from the rank_started hook on. */
uint64_t rank_launch(void) SHARED(rank_launch);

/* Where the summary keeps how the process ended; NULL without a log. A signal handler may ask. */
struct log_ending *rank_ending(void);

/* The path of the process's files, without their endings. */
const char *rank_stem(void) SHARED(rank_stem);

/* The totals that go with an event file, which from now on counts as begun. NULL without a log. */
struct log_totals *rank_totals(uint32_t file);
