/* Drives a store as the listener, the upkeep and the HTTP server do. */
#include "tests/failures/store-rig.h"

#include "base/text.h"
#include "collector/api/router.h"
#include "collector/query/rollups.h"
#include "collector/store/erase.h"
#include "collector/store/leftovers.h"
#include "collector/store/retention.h"
#include "tests/failures/saboteur.h"
#include "tests/failures/samples.h"
#include "tests/failures/trial.h"

int64_t rig_now;

/* No slice of work runs out, so each trial makes the same calls. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    *tp = (struct timespec){.tv_sec = clock_id == CLOCK_REALTIME ? rig_now / SEC : 1};
    return 0;
}

void rig_open(struct rig *rig, const char *folder)
{
    struct error err = {""};

    insist(store_open(folder, STORE_SERVICE, &rig->store, &err) == 0 || err.text[0]);
}

void rig_close(struct rig *rig)
{
    store_close(TAKE(rig->store));
}

/* The greeting shares a commit with the first frame. A refusal does not keep that commit off. */
static void connect_once(struct rig *rig, unsigned end)
{
    const struct ingest ingest = {rig->store->writer};
    AUTO(buf_free) struct buf records = {0};
    struct sender sender = {0};
    struct error err;
    int r = ingest_hello(&ingest, &sender, &samples_hello, &err);

    while (r >= 0 && rig->acknowledged < end) {
        const struct data data = samples_frame(rig->acknowledged, &records);

        r = ingest_data(&ingest, &sender, &data, &err);
        insist_that(r != INGEST_ORPHAN, "a frame before %u is lost", rig->acknowledged);
        if (r >= 0)
            r = ingest_commit(&ingest, &err);
        rig->acknowledged += r >= 0;
    }
    ingest_goodbye(&ingest, &sender);
    ingest_commit(&ingest, &err);
}

void rig_send(struct rig *rig, unsigned end, int attempts)
{
    while (rig->store && rig->acknowledged < end && attempts-- > 0)
        connect_once(rig, end);
}

void rig_keep_up(struct rig *rig)
{
    struct retention retention = {
        .age = RIG_RETENTION, .size = INT64_MAX, .jobs_age = RETENTION_JOBS_DEFAULT};
    struct leftovers leftovers = {0};
    struct store *store = rig->store;
    bool more;

    do {
        db_begin(store->writer);
        retention_survey(&retention, store);
        do {
            more = retention_work(&retention, store, rig_now);
            more |= chunks_seal_ended(store);
            more |= erase_work(store);
        } while (more && !store->writer->failure);
        while (rollups_work(store->writer, rig_now))
            continue;
        leftovers_find_frames(store);
        db_commit(store->writer, NULL);
    } while (leftovers_release(&leftovers, store, INT64_MAX));
}

static const char *take_apart(struct request *request, char *target)
{
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();
    const char *path = strsep(&target, "?");

    for (char *pair; (pair = strsep(&target, "&"));) {
        char *name = strdup(strsep(&pair, "="));

        insist(array_add(&request->arguments));
        request->arguments.items[request->arguments.count - 1] =
            (struct argument){name, strdup(pair)};
    }
    return path;
}

char *rig_get(struct rig *rig, const char *target)
{
    static const struct status status;
    struct db *db = rig->store->reader;
    AUTO(request_free)
    struct request request = {.db = db,
                              .store = rig->store,
                              .status = &status,
                              .viewer = {.known = true, .admin = true},
                              .yields = true,
                              .now = rig_now};
    char url[256];
    int r;

    snprintf(url, sizeof(url), "/api/v1/%s", target);
    r = router_find(&request, "GET", take_apart(&request, url)) ?: router_admit(&request);
    db_begin(db);
    r = r ?: request.route->run(&request);
    if (db_commit(db, NULL) < 0 || request.body.failed)
        return NULL;
    insist_that(r == 0 || (request.http_status >= 500 && request.error.text[0]), "%s gave %u: %s",
                target, request.http_status, request.error.text);
    buf_put_u8(&request.body, 0);
    return r == 0 && !request.body.failed ? (char *)TAKE(request.body.data) : NULL;
}

static unsigned ticks_of(const json_t *series)
{
    const char *track = json_text_at(series, "track");
    const json_t *times = json_object_get(series, "t"), *values = json_object_get(series, "v");
    unsigned ticks = 0;

    for (size_t i = 0; i < json_array_size(times); i++) {
        const json_t *value = json_array_get(values, i);
        double tick = json_number_value(json_array_get(times, i)) - SAMPLES_START - 1;

        if (json_is_null(value))
            continue;
        insist(tick >= 0 && tick < 32 && tick == (unsigned)tick && !(ticks >> (unsigned)tick));
        insist_that(json_number_value(value) == samples_value(track, (unsigned)tick),
                    "%s is %f in tick %.0f", track, json_number_value(value), tick);
        ticks |= 1U << (unsigned)tick;
    }
    return ticks;
}

unsigned rig_ticks(struct rig *rig)
{
    static const char *const selections[] = {
        "mem_used", "task_rss&scope=rank", "task_cpu_usr&scope=rank", "task_cpu_usr&scope=thread"};
    unsigned ticks = UINT_MAX;

    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        AUTO_FREE char *target = text_format("query?track=%s&from=%d&to=%d", selections[i],
                                             SAMPLES_START, SAMPLES_START + 60);
        AUTO_FREE char *body = rig_get(rig, target);
        AUTO_JSON json_t *answer = body ? json_loads(body, 0, NULL) : NULL;
        const json_t *series = json_object_get(answer, "series");

        insist_that(json_is_array(series) && json_array_size(series) <= 1, "%s gave %s", target,
                    body ?: "an error");
        ticks &= ticks_of(json_array_get(series, 0));
        rig->damaged += json_integer_value(json_object_get(answer, "damaged_blocks"));
    }
    return ticks;
}
