/* How a collector fares with a service that it writes to or reads from. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <pthread.h>
#include <stdbool.h>

/* All zeros is one that is not configured. Any thread may call these. */
struct outlet {
    const char *name; /* its key in the configuration */
    pthread_mutex_t lock;
    struct error writing; /* each is empty unless it fails */
    struct error reading;
    int64_t behind_since; /* monotonic; 0 while nothing waits for a retry */
    bool catching_up;
    struct error refusal;
    int64_t refused_at;
    int64_t written; /* samples */
    int64_t refused;
};

#define OUTLET_SHAPE                                                                               \
    "{status:string reason:string? failing_for:number samples:integer samples_refused:integer}"

/* `failure` is NULL after a success. Only a change is logged. */
void outlet_wrote(struct outlet *outlet, size_t samples, const char *failure);
void outlet_read(struct outlet *outlet, const char *failure);
/* Whether what it reads is still far in the past. */
void outlet_catch_up(struct outlet *outlet, bool catching_up);
/* For samples that are not sent again. */
void outlet_refused(struct outlet *outlet, size_t samples, const char *reason);

/* Null if it is not configured, and NULL when out of memory. */
json_t *outlet_describe(struct outlet *outlet);
