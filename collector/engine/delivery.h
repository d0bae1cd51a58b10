/* Sends requests of remote write, and retries them as its specification says. */
#pragma once

#include "collector/engine/worker.h"
#include "collector/engine/writing.h"
#include "collector/outlet.h"

/* All zeros but the first two and the endpoint's address is ready. */
struct delivery {
    struct worker *worker;
    struct outlet *outlet;
    struct endpoint endpoint;
    struct writing writing; /* the caller fills it */

    int64_t succeeded;    /* the wall-clock time of the latest success */
    int64_t disturbances; /* how often the receiver failed or may have restarted */
    int64_t pause;
};

void delivery_free(struct delivery *delivery);

/*
 * Tries once. Gives 0 and empties the request if that is done with, -ECANCELED if the thread is to
 * stop, -ENOMEM, or -EAGAIN after the pause that must come before the next try.
 */
int delivery_try(struct delivery *delivery);

/* Tries while that gives -EAGAIN. An empty request tests the receiver. */
int delivery_send(struct delivery *delivery);

/* Ends the series at hand, and sends the request if that is large enough. */
int delivery_end_series(struct delivery *delivery);
