/* Paces the store's work, and reports when the store fails and when it works again. */
#include "collector/store/upkeep.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timetext.h"
#include "collector/query/rollups.h"
#include "collector/store/erase.h"
#include "collector/store/leftovers.h"
#include "collector/store/parcels.h"
#include "collector/store/retention.h"
#include "collector/traces/sweeper.h"

#include <sys/stat.h>

struct upkeep {
    struct store *store;
    struct status *status;
    sd_event_source *timer;
    sd_event_source *calls;
    struct sweeper *sweeper;
    struct retention retention;
    struct leftovers leftovers;
    int64_t log_due; /* these two are monotonic */
    int64_t rollups_due;
};

static void report(void *data)
{
    const struct upkeep *upkeep = data;
    const struct store *store = upkeep->store;
    const struct fault *fault = store->full.code ? &store->full : &store->fault;

    if (fault->code && !upkeep->status->store_failure)
        log_error("%s; meanwhile daemons keep their samples", fault->reason.text);
    else if (!fault->code && upkeep->status->store_failure)
        log_info("the store works again");
    upkeep->status->store_failure = -fault->code;
}

/* The log restarts only when no reader is in it, which overlapping queries can put off for ever. */
static void bound_log(struct upkeep *upkeep)
{
    sqlite3 *handle = upkeep->store->writer->handle;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    struct stat log;

    if (now < upkeep->log_due ||
        stat(sqlite3_filename_wal(sqlite3_db_filename(handle, "main")), &log) < 0 ||
        log.st_size < STORE_LOG_SIZE_MAX)
        return;
    sqlite3_busy_timeout(handle, STORE_LOG_WAIT / MSEC);
    sqlite3_wal_checkpoint_v2(handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(handle, STORE_BUSY_TIMEOUT / MSEC);
    upkeep->log_due = now + STORE_LOG_PAUSE;
}

/* Gives the wall clock. An outbox drops only what it has delivered, so it need doubt no leap. */
static int64_t follow_clock(struct upkeep *upkeep)
{
    struct ageing *ageing = &upkeep->store->ageing;
    int64_t now = clock_now(CLOCK_REALTIME);
    int64_t least = store_is_outbox(upkeep->store)
                        ? INT64_MAX
                        : MAX(upkeep->retention.age / RETENTION_STEPS, RETENTION_LEAP_MIN);
    char texts[2][TIME_TEXT_SIZE];

    if (ageing_follow(ageing, now, clock_now(CLOCK_MONOTONIC), least))
        log_warning("the clock is %s past the store's; if it is wrong, correct it within %s, "
                    "after which samples expire by it",
                    duration_format(texts[0], (ageing->leap + HOUR / 2) / HOUR * HOUR),
                    duration_format(texts[1], RETENTION_LEAP_WAIT));
    return now;
}

/* With an engine, the index has spans and no segments. */
static int64_t last_written(struct db *db)
{
    return db_number(db,
                     "SELECT coalesce((SELECT written FROM segments ORDER BY id DESC LIMIT 1),"
                     " (SELECT written FROM spans ORDER BY chunk DESC LIMIT 1), ?1)",
                     DB_INT(clock_now(CLOCK_REALTIME)));
}

/* Each kind gets a turn, so that none can starve another. */
static bool take_steps(struct upkeep *upkeep, int64_t now)
{
    struct store *store = upkeep->store;
    bool more = retention_work(&upkeep->retention, store, now);

    more |= chunks_seal_ended(store);
    more |= erase_work(store);
    return more && !store->writer->failure;
}

/* They only make queries faster, so they get a small part of the time. */
static bool make_rollups(struct upkeep *upkeep)
{
    int64_t start = clock_now(CLOCK_MONOTONIC), now;
    bool more;

    if (start < upkeep->rollups_due)
        return true;
    do {
        more = rollups_work(upkeep->store->writer, clock_now(CLOCK_REALTIME));
        now = clock_now(CLOCK_MONOTONIC);
    } while (more && now - start < UPKEEP_SLICE);
    upkeep->rollups_due = more ? start + (now - start) * UPKEEP_ROLLUPS_SHARE : 0;
    return more;
}

/* Gives true if there is more to do. */
static bool work(struct upkeep *upkeep)
{
    struct store *store = upkeep->store;
    int64_t now = follow_clock(upkeep), deadline;
    bool more;

    /* The samples that wait for their commit must not share the fate of this work. */
    db_commit(store->writer, NULL);
    deadline = clock_now(CLOCK_MONOTONIC) + UPKEEP_SLICE;
    db_begin(store->writer);
    upkeep->status->store_limit = retention_survey(&upkeep->retention, store);
    while ((more = take_steps(upkeep, now)) && clock_now(CLOCK_MONOTONIC) < deadline)
        continue;
    more |= make_rollups(upkeep);
    leftovers_find_frames(store);
    if (db_commit(store->writer, NULL) < 0)
        more = false;
    more |= leftovers_release(&upkeep->leftovers, store, deadline);
    bound_log(upkeep);
    return more;
}

static void arm(struct upkeep *upkeep, int64_t delay)
{
    sd_event_source_set_time(upkeep->timer,
                             (uint64_t)((clock_now(CLOCK_MONOTONIC) + delay) / USEC));
    sd_event_source_set_enabled(upkeep->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source UNUSED, uint64_t now UNUSED, void *data)
{
    arm(data, work(data) ? UPKEEP_SLICE : UPKEEP_PERIOD);
    return 0;
}

static int on_call(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
                   void *data)
{
    struct upkeep *upkeep = data;

    calls_serve(upkeep->store);
    /* The call may have deleted a job. */
    shelf_changed(upkeep->store);
    arm(upkeep, 0);
    return 0;
}

void upkeep_reload(struct upkeep *upkeep, const struct config *config)
{
    const char *series = config->values[CONFIG_COLLECTOR_SERIES_LIMIT];

    retention_configure(&upkeep->retention, config);
    if (store_is_outbox(upkeep->store))
        upkeep->retention.age = upkeep->retention.jobs_age = OUTBOX_AGE;
    upkeep->store->series_limit = SERIES_LIMIT_DEFAULT;
    if (series)
        text_to_integer(series, 1, CHUNK_COLUMNS_MAX, &upkeep->store->series_limit);
    upkeep->status->store_limit = retention_survey(&upkeep->retention, upkeep->store);
    follow_clock(upkeep);
    sweeper_configure(upkeep->sweeper, config, upkeep->retention.age);
    report(upkeep);
    arm(upkeep, 0);
}

int upkeep_start(sd_event *loop, struct store *store, const struct config *config,
                 struct status *status, struct upkeep **upkeep, struct error *err)
{
    AUTO(upkeep_stop_p) struct upkeep *started = calloc(1, sizeof(*started));
    int r;

    if (!started)
        return error_memory(err);
    *started = (struct upkeep){.store = store, .status = status};
    store->ageing.offset = last_written(store->writer) - clock_now(CLOCK_MONOTONIC);
    r = calls_open(&store->calls);
    if (r >= 0)
        r = sd_event_add_io(loop, &started->calls, store->calls.wake, EPOLLIN, on_call, started);
    if (r >= 0)
        r = sd_event_add_time(loop, &started->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer,
                              started);
    if (r >= 0)
        r = sweeper_start(store, status, &started->sweeper);
    if (r < 0)
        return error_system(err, r, "cannot start the store's upkeep");
    store->on_commit = report;
    store->on_commit_data = started;
    upkeep_reload(started, config);
    *upkeep = TAKE(started);
    return 0;
}

void upkeep_stop(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    upkeep->store->on_commit = NULL;
    sd_event_source_unref(upkeep->timer);
    sd_event_source_unref(upkeep->calls);
    sweeper_stop(upkeep->sweeper);
    calls_close(&upkeep->store->calls);
    free(upkeep);
}
