/* One connection to an HTTP service that the configuration names, for one thread at a time. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <curl/curl.h>
#include <stdatomic.h>

struct service_address {
    char *url;
    const char *key;             /* of the configuration, for messages */
    char *authorization;         /* a whole header line, or NULL */
    const atomic_bool *stopping; /* it cuts a request short */
};

/* All zeros but the address is ready. */
struct endpoint {
    const struct service_address *address;
    size_t answer_most; /* a larger one gives -ENOMEM; 0 for ENDPOINT_ANSWER_MAX */

    /* Of the latest request. */
    struct buf answer;   /* with a NUL after it */
    int64_t retry_after; /* 0 if the answer named no time */
    bool reconnected;    /* it did not go over the connection of the one before */
    bool throttled;      /* the answer was 429 */
    bool closing;        /* the answer said that its connection ends */

    CURL *curl;
};

/* `path` follows `url`. `credentials` names a file with the Authorization header's value, or is
 * NULL. */
int service_address_set(struct service_address *address, const char *url, const char *path,
                        const char *credentials, struct error *err);
void service_address_free(struct service_address *address);

void endpoint_close(struct endpoint *endpoint);

/*
 * Posts `body` with those header lines, of which the last is NULL. Gives -EAGAIN for no answer, a
 * 429 or a 5xx, and -EPERM for any other status but 2xx.
 */
int endpoint_post(struct endpoint *endpoint, const char *const *headers, const struct buf *body,
                  struct error *err);
