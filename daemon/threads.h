/* The daemon's side threads. Any of them can get stuck in the kernel, so none is ever joined. */
#pragma once

#include "base/limits.h"

#include <pthread.h>

/* Gives 0 or a negative errno. */
static inline int thread_start(void *(*run)(void *data), void *data)
{
    pthread_attr_t attributes;
    pthread_t thread;
    int r;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, HELPER_STACK_SIZE);
    r = pthread_create(&thread, &attributes, run, data);
    pthread_attr_destroy(&attributes);
    return -r;
}
