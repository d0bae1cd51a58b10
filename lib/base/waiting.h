/* Mutexes that unlock at scope exit, and waits whose deadline no step of the wall clock moves. */
#pragma once

#include "base/limits.h"
#include "base/macros.h"

#include <pthread.h>
#include <stdbool.h>

DEFINE_AUTO(pthread_mutex_t *, pthread_mutex_unlock)

/* Holds the mutex until the end of the scope. */
#define HOLD(mutex)                                                                                \
    AUTO(pthread_mutex_unlock_p)                                                                   \
    UNUSED pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))

/* The clock is set here, because glibc 2.28 has no call that names it for a single wait. */
static inline void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;

    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/*
 * Waits for a signal, and gives false once CLOCK_MONOTONIC is past the deadline. The condition must
 * come from condition_init().
 */
static inline bool wait_until(pthread_cond_t *signal, pthread_mutex_t *mutex, int64_t deadline)
{
    const struct timespec until = {deadline / SEC, deadline % SEC};

    return pthread_cond_timedwait(signal, mutex, &until) == 0;
}
