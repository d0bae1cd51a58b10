/* Keeps and logs refusals. */
#include "collector/refusals.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

static size_t find(const struct refusals *refusals, const char *node)
{
    size_t at = 0;

    while (at < refusals->count && !text_equal(refusals->latest[at].node, node))
        at++;
    return at;
}

static void remove_at(struct refusals *refusals, size_t at)
{
    memmove(refusals->latest + at, refusals->latest + at + 1,
            (--refusals->count - at) * sizeof(*refusals->latest));
}

static void log_refusal(struct refusals *refusals, const struct refusal *refusal)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);

    if (now - refusals->period_start >= REFUSALS_LOGGED_PERIOD) {
        refusals->period_start = now;
        refusals->logged = 0;
    }
    if (++refusals->logged <= REFUSALS_LOGGED_MAX)
        log_warning("refused %s: %s%s", refusal->node, refusal->reason,
                    refusals->logged == REFUSALS_LOGGED_MAX ? " (more go unlogged for now)" : "");
}

void refusals_add(struct refusals *refusals, const char *node, const char *reason)
{
    struct refusal refusal = {.time = clock_now(CLOCK_REALTIME)};
    size_t at = find(refusals, node);

    text_copy(refusal.node, sizeof(refusal.node), node);
    text_copy(refusal.reason, sizeof(refusal.reason), reason);
    if (at == refusals->count || !text_equal(refusals->latest[at].reason, refusal.reason))
        log_refusal(refusals, &refusal);
    pthread_mutex_lock(&refusals->lock);
    if (at < refusals->count || refusals->count == REFUSALS_KEPT)
        remove_at(refusals, at < refusals->count ? at : 0);
    refusals->latest[refusals->count++] = refusal;
    pthread_mutex_unlock(&refusals->lock);
}

void refusals_forget(struct refusals *refusals, const char *node)
{
    size_t at = find(refusals, node);

    if (at == refusals->count)
        return;
    pthread_mutex_lock(&refusals->lock);
    remove_at(refusals, at);
    pthread_mutex_unlock(&refusals->lock);
}

json_t *refusals_describe(struct refusals *refusals)
{
    int64_t since = clock_now(CLOCK_REALTIME) - REFUSAL_SHOWN;
    json_t *list = json_array();

    pthread_mutex_lock(&refusals->lock);
    for (const struct refusal *at = refusals->latest; at < refusals->latest + refusals->count;
         at++) {
        if (at->time > since)
            json_array_append_new(list,
                                  json_pack("{so so so}", "node", json_text(at->node), "reason",
                                            json_text(at->reason), "time", json_seconds(at->time)));
    }
    pthread_mutex_unlock(&refusals->lock);
    return list;
}
