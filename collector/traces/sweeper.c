/* Looks over the imported traces now and then, and after each change. */
#include "collector/traces/sweeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/waiting.h"

struct sweeper {
    struct store *store;
    const struct status *status;
    pthread_t thread;
    atomic_llong age; /* 0 until it is configured */
    atomic_bool stopped;
    bool failing;
};

static bool is_wanted(const struct sweeper *sweeper, struct db *db, const struct shelved *file)
{
    int64_t now = file->whole ? ageing_now(&sweeper->store->ageing, clock_now(CLOCK_MONOTONIC))
                              : clock_now(CLOCK_REALTIME);

    return now - file->written <= (file->whole ? sweeper->age : IMPORT_PAUSE_MAX) &&
           (db_number(db, "SELECT 1 FROM jobs WHERE key = ?1", DB_TEXT(file->job)) || db->failure);
}

static int sweep(struct sweeper *sweeper, struct error *err)
{
    AUTO(shelf_list_free) struct shelf_list list = {0};
    AUTO(db_close_p) struct db *db = NULL;
    int64_t room = sweeper->status->store_limit / TRACES_SHARE, size = 0;
    int r = shelf_list(sweeper->store, NULL, NULL, &list);
    bool full = false;

    if (r < 0)
        return error_system(err, r, "cannot list them");
    if (list.files.count > 0 && (r = store_connect(sweeper->store, &db, err)) < 0)
        return r;
    for (size_t i = list.files.count; i-- > 0 && !sweeper->stopped;) {
        const struct shelved *file = &list.files.items[i];
        bool wanted = file->used <= room && is_wanted(sweeper, db, file);
        int removed;

        full |= wanted && size + file->used > room;
        removed = wanted && !full ? 1 : shelf_remove(sweeper->store, file);
        if (removed < 0 && removed != -ENOENT)
            r = error_system(err, removed, "cannot remove one of job %s", file->job);
        if (removed != 0)
            size += file->used;
    }
    sweeper->store->shelf.size = size;
    return r;
}

/* Waits at least until `earliest`, and from then on only while nothing changes. */
static void rest(struct sweeper *sweeper, int64_t earliest, int64_t latest)
{
    struct shelf *shelf = &sweeper->store->shelf;
    HOLD(&shelf->lock);

    while (!sweeper->stopped &&
           wait_until(&shelf->wake, &shelf->lock, shelf->changed ? earliest : latest))
        continue;
    shelf->changed = false;
}

static void *work(void *data)
{
    struct sweeper *sweeper = data;
    struct error err;

    while (!sweeper->stopped) {
        int64_t start = clock_now(CLOCK_MONOTONIC), age = sweeper->age, now, earliest;
        bool failing = age && sweep(sweeper, &err) < 0;

        if (failing && !sweeper->failing)
            log_warning("old traces stay in the store: %s", err.text);
        else if (!failing && sweeper->failing)
            log_info("old traces are removed again");
        sweeper->failing = failing;
        now = clock_now(CLOCK_MONOTONIC);
        earliest = now + (now - start) * TRACES_SWEEP_REST;
        rest(sweeper, earliest,
             earliest + MIN(MAX(age / RETENTION_STEPS, UPKEEP_PERIOD), TRACES_SWEEP_PERIOD));
    }
    return NULL;
}

int sweeper_start(struct store *store, const struct status *status, struct sweeper **sweeper)
{
    AUTO_FREE struct sweeper *started = calloc(1, sizeof(*started));
    int r;

    if (!started)
        return -ENOMEM;
    started->store = store;
    started->status = status;
    condition_init(&store->shelf.wake);
    r = pthread_create(&started->thread, NULL, work, started);
    if (r == 0)
        *sweeper = TAKE(started);
    return -r;
}

void sweeper_configure(struct sweeper *sweeper, const struct config *config, int64_t age)
{
    int64_t quota = TRACES_SIZE_EACH_DEFAULT;

    if (config->values[CONFIG_COLLECTOR_TRACE_QUOTA])
        text_to_size(config->values[CONFIG_COLLECTOR_TRACE_QUOTA], &quota, NULL);
    sweeper->store->shelf.quota = quota;
    sweeper->age = age;
    shelf_changed(sweeper->store);
}

void sweeper_stop(struct sweeper *sweeper)
{
    if (!sweeper)
        return;
    sweeper->stopped = true;
    shelf_changed(sweeper->store);
    pthread_join(sweeper->thread, NULL);
    free(sweeper);
}
