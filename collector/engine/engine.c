/* Sets up the outbox, the relays and the follower, and lends connections to walkers. */
#include "collector/engine/engine.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/timetext.h"
#include "collector/engine/entries.h"
#include "collector/engine/follower.h"
#include "collector/engine/rebuild.h"
#include "collector/engine/relay.h"
#include "collector/store/retention.h"

#define OUTBOX_FOLDER "outbox"

struct engine {
    struct remote remote; /* first, so that its address is the engine's */
    struct store *store;
    struct store *outbox; /* NULL without an engine */
    struct upkeep *upkeep;
    struct upkeep *outbox_upkeep;
    struct status tables_status; /* the outbox's is the one that is shown */
    struct relay relays[TARGET_COUNT];
    struct follower follower;
    struct service_address reading;

    pthread_mutex_t lock;
    ARRAY(struct endpoint *) idle;
};

/* NULL when out of memory. */
static struct endpoint *borrow(struct engine *engine)
{
    HOLD(&engine->lock);
    struct endpoint *endpoint = engine->idle.count ? engine->idle.items[--engine->idle.count]
                                                   : calloc(1, sizeof(*endpoint));

    if (endpoint)
        endpoint->address = &engine->reading;
    return endpoint;
}

static void give_back(struct engine *engine, struct endpoint *endpoint)
{
    HOLD(&engine->lock);

    buf_free(&endpoint->answer);
    if (engine->idle.count < ENGINE_READERS_IDLE && array_add(&engine->idle)) {
        engine->idle.items[engine->idle.count - 1] = endpoint;
        return;
    }
    endpoint_close(endpoint);
    free(endpoint);
}

static int walk(struct remote *remote, struct walker *walker, const struct stretch *stretch,
                block_visit *visit, void *data)
{
    struct engine *engine = (struct engine *)remote;
    struct endpoint *endpoint = borrow(engine);
    int r;

    if (!endpoint)
        return -ENOMEM;
    r = rebuild_walk(endpoint, walker, stretch, visit, data);
    give_back(engine, endpoint);
    return r;
}

/* It writes as a collector of its own, since it does not share the relay's thread. */
static int announce_erasure(struct remote *remote, bool of_job, const char *name, struct error *err)
{
    const struct engine *engine = (const struct engine *)remote;
    AUTO(endpoint_close)
    struct endpoint endpoint = {.address = &engine->relays[TARGET_ENGINE].address};
    struct message_name message = {.collector = (int64_t)(hash_unique() >> 1)};
    struct entry entry = {.kind = of_job ? ENTRY_DELETE_JOB : ENTRY_REMOVE_NODE};
    AUTO(writing_free) struct writing writing = {0};
    AUTO(buf_free) struct buf entries = {0};

    text_copy(entry.name, sizeof(entry.name), name);
    entry_write(&entries, &entry);
    journal_write(&writing, &message, &entries);
    return writing_post(&writing, &endpoint, err);
}

static int64_t duration_of(const struct config *config, enum config_key key, int64_t fallback)
{
    if (config->values[key])
        duration_parse(config->values[key], &fallback, NULL);
    return fallback;
}

int engine_check_embedded(struct store *store, const char *folder, struct error *err)
{
    if (db_number(store->reader, "SELECT 1 FROM journals"))
        return error_set(err, EINVAL,
                         "the samples of %s are in VictoriaMetrics; serve it with the key 'engine' "
                         "and without --read-only, or name another folder with --data",
                         folder);
    return 0;
}

static int open_outbox(struct engine *engine, const char *folder, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" OUTBOX_FOLDER, folder);

    if (db_number(engine->store->reader, "SELECT 1 FROM segments"))
        return error_set(err, EINVAL,
                         "%s holds samples, which the engine would hide; name a new folder with "
                         "--data, and serve this one with --read-only",
                         folder);
    return path ? store_open(path, STORE_SERVICE, &engine->outbox, err) : error_memory(err);
}

static int set_up_engine(struct engine *engine, const struct config *config, struct status *status,
                         struct error *err)
{
    const char *url = config->values[CONFIG_COLLECTOR_ENGINE];
    const char *read_url = config->values[CONFIG_COLLECTOR_ENGINE_READ];
    const char *credentials = config->values[CONFIG_COLLECTOR_ENGINE_CREDENTIALS];
    struct relay *relay = &engine->relays[TARGET_ENGINE];
    struct follower *follower = &engine->follower;
    struct retention retention;
    int r = service_address_set(&relay->address, url, "/api/v1/write", credentials, err);

    if (r == 0)
        r = service_address_set(&engine->reading, read_url ? read_url : url, "/api/v1/export",
                                credentials, err);
    relay->address.key = status->engine.name = "engine";
    engine->reading.key = read_url ? "engine_read" : "engine";
    engine->reading.stopping = &follower->worker.stopping;
    retention_configure(&retention, config);
    follower->store = engine->store;
    follower->outlet = relay->outlet = &status->engine;
    follower->period = MIN(relay->period, JOURNAL_POLL);
    follower->delay = duration_of(config, CONFIG_COLLECTOR_ENGINE_DELAY, ENGINE_DELAY_DEFAULT);
    follower->age = retention.age;
    follower->endpoint.address = &engine->reading;
    relay->cargo = &engine_cargo;
    relay->lag = status->lag = relay->period + follower->delay + follower->period;
    relay->identity = engine->store->identity = (int64_t)(hash_unique() >> 1 | 1);
    engine->remote = (struct remote){walk, announce_erasure};
    engine->store->remote = &engine->remote;
    return r;
}

static int set_up_receiver(struct relay *relay, const struct config *config, struct status *status,
                           struct error *err)
{
    relay->cargo = &tracks_cargo;
    relay->outlet = &status->remote_write;
    relay->address.key = status->remote_write.name = "remote_write";
    return service_address_set(&relay->address, config->values[CONFIG_COLLECTOR_REMOTE_WRITE], "",
                               config->values[CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS], err);
}

static int set_up(struct engine *engine, const char *folder, const struct config *config,
                  struct status *status, struct error *err)
{
    char *const *values = config->values;
    struct store *intake;
    int r;

    if (values[CONFIG_COLLECTOR_ENGINE_READ] && !values[CONFIG_COLLECTOR_ENGINE])
        return error_set(err, EINVAL, "'engine_read' needs 'engine'; name where to write too");
    r = values[CONFIG_COLLECTOR_ENGINE] ? open_outbox(engine, folder, err)
                                        : engine_check_embedded(engine->store, folder, err);
    intake = engine_intake(engine);
    for (size_t i = 0; i < TARGET_COUNT; i++) {
        engine->relays[i].store = intake;
        engine->relays[i].period =
            duration_of(config, CONFIG_COLLECTOR_WRITE_PERIOD, RELAY_PERIOD_DEFAULT);
    }
    if (r == 0 && engine->outbox)
        r = set_up_engine(engine, config, status, err);
    if (r == 0 && values[CONFIG_COLLECTOR_REMOTE_WRITE])
        r = set_up_receiver(&engine->relays[TARGET_RECEIVER], config, status, err);
    for (size_t i = 0; i < TARGET_COUNT; i++)
        intake->targets |= engine->relays[i].cargo ? 1U << i : 0;
    if (r == 0)
        parcels_adopt(intake);
    return r;
}

static int start_threads(struct engine *engine, struct error *err)
{
    int r = 0;

    if (engine_intake(engine)->targets && curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, EIO, "cannot start libcurl");
    for (size_t i = 0; r == 0 && i < TARGET_COUNT; i++)
        r = engine->relays[i].cargo ? relay_start(&engine->relays[i], err) : 0;
    return r == 0 && engine->outbox ? follower_start(&engine->follower, err) : r;
}

int engine_start(sd_event *loop, struct store *store, const char *folder,
                 const struct config *config, struct status *status, struct engine **engine,
                 struct error *err)
{
    struct engine *made = calloc(1, sizeof(*made));
    int r;

    if (!made)
        return error_memory(err);
    made->store = store;
    r = set_up(made, folder, config, status, err);
    if (r == 0)
        r = upkeep_start(loop, store, config, made->outbox ? &made->tables_status : status,
                         &made->upkeep, err);
    if (r == 0 && made->outbox)
        r = upkeep_start(loop, made->outbox, config, status, &made->outbox_upkeep, err);
    if (r == 0)
        r = start_threads(made, err);
    if (r < 0) {
        engine_stop(made);
        engine_free(made);
        return r;
    }
    *engine = made;
    return 0;
}

struct store *engine_intake(const struct engine *engine)
{
    return engine->outbox ? engine->outbox : engine->store;
}

void engine_reload(struct engine *engine, const struct config *config)
{
    upkeep_reload(engine->upkeep, config);
    if (engine->outbox)
        upkeep_reload(engine->outbox_upkeep, config);
}

void engine_stop(struct engine *engine)
{
    if (!engine)
        return;
    engine->follower.worker.stopping = true;
    for (size_t i = 0; i < TARGET_COUNT; i++)
        engine->relays[i].worker.stopping = true;
    upkeep_stop(engine->upkeep);
    upkeep_stop(engine->outbox_upkeep);
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    follower_stop(&engine->follower);
    for (size_t i = 0; i < TARGET_COUNT; i++)
        relay_stop(&engine->relays[i]);
    for (size_t i = 0; i < engine->idle.count; i++) {
        endpoint_close(engine->idle.items[i]);
        free(engine->idle.items[i]);
    }
    free(engine->idle.items);
    service_address_free(&engine->reading);
    engine->store->remote = NULL;
    store_close(engine->outbox);
    free(engine);
}
