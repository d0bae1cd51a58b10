/* Requests, from the call that makes one to the call that frees it. */
#pragma once

#include "agent/check/memory.h"

struct request {
    MPI_Request handle;
    struct note note; /* of the call that made it */
    struct message message;
    struct memory memory;
    struct hold hold;
    int64_t operation; /* its number, or 0 */
    uint64_t listed;   /* by which call it was last, to find one that is given twice */
    unsigned users;    /* the table, and calls on any thread that were given it */
    bool persistent;
    bool active;
    bool finished; /* active, but MPI_Request_get_status has found it complete */
    bool cancelled;
};

static inline bool request_is_under_way(const struct request *request)
{
    return request && request->active && !request->finished;
}

/* The rules for starts, MPI_Cancel and MPI_Request_free, or NULL. */
const struct rules *request_rules(struct function *function);

/* After a call that gave a request. It takes over the call's memory and message. */
void request_made(struct checked *call, bool persistent);

/* For a call whose partners are not known: it gives a request, or else it may wait. */
void request_other_before(struct checked *call);

/* The one or many that a call is given. */
const MPI_Request *request_handles(const struct checked *call);

/* Looks them up, since the call may clear their handles. Unknown ones are NULL in `watched`. */
void requests_watch(struct checked *call, const MPI_Request *handles);
void requests_unwatch(struct checked *call);

/* Takes it from the table. It lasts while some call watches it. */
void request_forget(struct request *request);

void requests_report_leaks(void);
