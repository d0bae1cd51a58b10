/* Counts what each address holds. */
#include "collector/api/quota.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/waiting.h"

#include <inttypes.h>
#include <string.h>

static const struct limit {
    const char *what;
    int64_t in_all;
    int64_t each;
} limits[QUOTA_COUNT] = {
    [QUOTA_SOCKETS] = {"sockets", HTTP_CONNECTIONS_MAX + 4 * HTTP_CONNECTIONS_SPARE,
                       HTTP_CONNECTIONS_EACH + HTTP_CONNECTIONS_SPARE},
    [QUOTA_CONNECTIONS] = {"connections", HTTP_CONNECTIONS_MAX, HTTP_CONNECTIONS_EACH},
    [QUOTA_STREAMS] = {"streams", HTTP_STREAMS_MAX, HTTP_STREAMS_EACH},
    [QUOTA_BYTES] = {"bytes of uploads and unread answers", HTTP_HELD_MAX, HTTP_HELD_EACH},
    [QUOTA_SMALL] = {"requests", HTTP_SMALL_MAX, HTTP_SMALL_EACH},
    [QUOTA_LARGE] = {"large queries", HTTP_LARGE_MAX, HTTP_LARGE_EACH},
};

struct holdings {
    int64_t of[QUOTA_COUNT];
};

struct quotas {
    pthread_mutex_t lock;
    pthread_cond_t given;
    struct holdings all;
    struct map by_address; /* only those that hold something */
    bool closed;
};

struct quotas *quotas_new(void)
{
    struct quotas *quotas = calloc(1, sizeof(*quotas));

    if (quotas) {
        pthread_mutex_init(&quotas->lock, NULL);
        condition_init(&quotas->given);
    }
    return quotas;
}

void quotas_free(struct quotas *quotas)
{
    if (quotas)
        map_free(&quotas->by_address);
    free(quotas);
}

void quotas_close(struct quotas *quotas)
{
    HOLD(&quotas->lock);

    quotas->closed = true;
    pthread_cond_broadcast(&quotas->given);
}

static int check_room(const struct quotas *quotas, uint64_t address, enum quota quota,
                      int64_t amount, struct error *err)
{
    const struct holdings *own = map_get(&quotas->by_address, address);
    const struct limit *limit = &limits[quota];

    /* One answer that is larger than the share would otherwise never get through. */
    if (own && own->of[quota] > 0 && own->of[quota] + amount > limit->each)
        return error_set(err, EBUSY,
                         "one address or local user may have %" PRId64 " %s at once; end some of "
                         "yours",
                         limit->each, limit->what);
    if (quotas->all.of[quota] + amount > limit->in_all)
        return error_set(err, EBUSY, "the collector takes %" PRId64 " %s at once; try again later",
                         limit->in_all, limit->what);
    return 0;
}

int quota_take(struct quotas *quotas, uint64_t address, enum quota quota, int64_t amount,
               int64_t patience, struct error *err)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + patience;
    struct holdings *own;
    HOLD(&quotas->lock);

    while (check_room(quotas, address, quota, amount, err) < 0) {
        if (quotas->closed || patience == 0 || !wait_until(&quotas->given, &quotas->lock, deadline))
            return -EBUSY;
    }
    own = map_get(&quotas->by_address, address);
    if (!own) {
        own = calloc(1, sizeof(*own));
        if (!own || map_put(&quotas->by_address, address, own) < 0) {
            free(own);
            return error_memory(err);
        }
    }
    own->of[quota] += amount;
    quotas->all.of[quota] += amount;
    return 0;
}

void quota_give(struct quotas *quotas, uint64_t address, enum quota quota, int64_t amount)
{
    static const struct holdings nothing;
    HOLD(&quotas->lock);
    struct holdings *own = map_get(&quotas->by_address, address);

    own->of[quota] -= amount;
    quotas->all.of[quota] -= amount;
    if (memcmp(own, &nothing, sizeof(nothing)) == 0)
        free(map_remove(&quotas->by_address, address));
    if (quota == QUOTA_SMALL || quota == QUOTA_LARGE)
        pthread_cond_broadcast(&quotas->given);
}
