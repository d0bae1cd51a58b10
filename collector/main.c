/* rankmon-collector: stores what the daemons send, and serves it over HTTP. */
#include "base/config.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/options.h"
#include "base/text.h"
#include "collector/api/server.h"
#include "collector/engine/engine.h"
#include "collector/listener.h"
#include "collector/store/backup.h"
#include "collector/verdicts/judge.h"

#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

struct settings {
    const char *config;
    const char *data_flag;
    const char *data;
    const char *listen;
    const char *keys;
    const char *http;
    const char *import;
    const char *backup;
    const char *thresholds;
    bool read_only;
};

struct service {
    const struct settings *settings;
    const struct config *first_config;
    struct status status;
    sd_event *loop;
    struct store *store;
    struct engine *engine;
    struct judge *judge;
    struct ingest ingest;
    struct listener *listener;
    struct server *server;
};

static int import_folder(const struct ingest *ingest, const char *folder, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(folder);
    const struct dirent *entry;
    int r = entries ? 0 : error_system(err, errno, "cannot read %s", folder);

    while (r >= 0 && entries && (entry = readdir(entries))) {
        AUTO_FREE char *path = text_format("%s/%s", folder, entry->d_name);

        if (!text_equal(strrchr(entry->d_name, '.') ?: "", ".frames"))
            continue;
        r = path ? ingest_file(ingest, path, err) : error_memory(err);
        if (r > 0)
            log_warning("%s", err->text);
    }
    return MIN(r, 0);
}

static int import(const struct settings *settings, struct error *err)
{
    AUTO(store_close_p) struct store *store = NULL;
    int r = store_open(settings->data, STORE_PORTABLE, &store, err);
    struct ingest ingest = {0};
    struct stat status;

    if (r < 0)
        return r;
    ingest.db = store->writer;
    if (stat(settings->import, &status) == 0 && S_ISDIR(status.st_mode))
        r = import_folder(&ingest, settings->import, err);
    else
        r = ingest_file(&ingest, settings->import, err);
    if (r > 0)
        log_warning("%s", err->text);
    return r < 0 ? r : db_commit(store->writer, err);
}

/* A flag outweighs the file, so a change there is then none. */
static void warn_of_fixed_keys(const struct service *service, const struct config *config)
{
    const struct {
        enum config_key key;
        const char *name;
        const char *flag;
    } fixed[] = {{CONFIG_COLLECTOR_DATA, "data", service->settings->data_flag},
                 {CONFIG_COLLECTOR_HTTP, "http", service->settings->http},
                 {CONFIG_COLLECTOR_HTTPS, "https", NULL},
                 {CONFIG_COLLECTOR_ENGINE, "engine", NULL},
                 {CONFIG_COLLECTOR_ENGINE_READ, "engine_read", NULL},
                 {CONFIG_COLLECTOR_ENGINE_CREDENTIALS, "engine_credentials", NULL},
                 {CONFIG_COLLECTOR_ENGINE_DELAY, "engine_delay", NULL},
                 {CONFIG_COLLECTOR_REMOTE_WRITE, "remote_write", NULL},
                 {CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS, "remote_write_credentials", NULL},
                 {CONFIG_COLLECTOR_WRITE_PERIOD, "write_period", NULL}};

    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (!text_equal(config_pick(config, fixed[i].key, fixed[i].flag, ""),
                        config_pick(service->first_config, fixed[i].key, fixed[i].flag, "")))
            log_warning("'%s' keeps its old value; restart the collector to change it",
                        fixed[i].name);
    }
}

static int reload(struct service *service, struct error *err)
{
    AUTO(config_free) struct config config = {0};
    const struct settings *settings = service->settings;
    struct listener_settings listening;
    int r = config_load(settings->config, &config, err);

    if (r < 0)
        return r;
    listening = listener_settings_of(&config, settings->listen, settings->keys);
    r = listener_prepare(service->listener, &listening, err);
    if (r == 0)
        r = server_reload(service->server, &config, err);
    if (r < 0) {
        listener_cancel(service->listener);
        return r;
    }
    listener_apply(service->listener, &listening);
    engine_reload(service->engine, &config);
    judge_reload(service->judge, &config);
    status_set_thresholds(&service->status, thresholds_of(&config));
    warn_of_fixed_keys(service, &config);
    return 0;
}

static int on_hangup(sd_event_source *source UNUSED, const struct signalfd_siginfo *info UNUSED,
                     void *data)
{
    struct service *service = data;
    struct error err;

    if (service->settings->read_only)
        return sd_event_exit(service->loop, 0);
    if (reload(service, &err) < 0)
        log_error("%s; the old settings stay", err.text);
    else
        log_info("read the configuration again");
    return 0;
}

static int trim_heap(sd_event_source *source, uint64_t due UNUSED, void *data UNUSED)
{
    malloc_trim(0);
    sd_event_source_set_time(source,
                             (uint64_t)((clock_now(CLOCK_MONOTONIC) + HEAP_TRIM_PERIOD) / USEC));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/*
 * The C library gives threads heaps of their own, up to eight for each CPU. Left to itself, it lets
 * each keep as much as its largest query took, up to 64 MiB.
 */
static int bound_heaps(sd_event *loop)
{
    mallopt(M_ARENA_MAX, HEAPS_MAX);
    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_MAX);
    mallopt(M_TRIM_THRESHOLD, HEAP_SPARE_MAX);
    return sd_event_add_time(loop, NULL, CLOCK_MONOTONIC, 0, 0, trim_heap, NULL);
}

/* Before any thread starts, so that all inherit the blocked signals. */
static int make_loop(struct service *service, struct error *err)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    int r = sd_event_new(&service->loop);

    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; r >= 0 && i < COUNT_OF(signals); i++) {
        bool reloads = signals[i] == SIGHUP;
        sigset_t blocked;

        sigemptyset(&blocked);
        sigaddset(&blocked, signals[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(service->loop, NULL, signals[i], reloads ? on_hangup : NULL,
                                reloads ? service : NULL);
    }
    if (r >= 0)
        r = bound_heaps(service->loop);
    /* Ingest, commits and upkeep all run on this loop, so it turns only while they get on. */
    if (r >= 0)
        r = sd_event_set_watchdog(service->loop, true);
    return r < 0 ? error_system(err, r, "cannot make an event loop") : 0;
}

static int start(struct service *service, const struct config *config, struct error *err)
{
    const struct settings *settings = service->settings;
    struct listener_settings listening =
        listener_settings_of(config, settings->listen, settings->keys);
    bool writes = !settings->read_only;
    struct thresholds thresholds = thresholds_of(config);
    int r = make_loop(service, err);

    if (r == 0 && settings->thresholds)
        r = thresholds_change(&thresholds, settings->thresholds, err);
    status_set_thresholds(&service->status, thresholds);
    /* A run folder is served with none of the site's ports, certificates or admins. */
    if (r == 0)
        r = server_listen(settings->http, writes ? config : &(struct config){0}, &service->server,
                          err);
    /* The API hides one user's jobs from another, so the files must too. */
    umask(077);
    if (r == 0)
        r = store_open(settings->data, writes ? STORE_SERVICE : STORE_READ_ONLY, &service->store,
                       err);
    if (r == 0 && writes)
        r = engine_start(service->loop, service->store, settings->data, config, &service->status,
                         &service->engine, err);
    else if (r == 0)
        r = engine_check_embedded(service->store, settings->data, err);
    if (r == 0 && writes)
        r = judge_start(service->store, config, &service->status, &service->judge, err);
    if (r == 0 && writes) {
        service->ingest.db = engine_intake(service->engine)->writer;
        r = listener_open(service->loop, &listening, &service->ingest, &service->status,
                          &service->listener, err);
    }
    return r < 0 ? r : server_serve(service->server, service->store, &service->status, err);
}

static void stop(struct service *service)
{
    /* It goes first, since requests may be waiting for it. */
    engine_stop(service->engine);
    judge_stop(service->judge);
    server_stop(service->server);
    listener_stop(service->listener);
    engine_free(service->engine);
    store_close(service->store);
    sd_event_unref(service->loop);
}

static int serve(const struct settings *settings, const struct config *config, struct error *err)
{
    AUTO(stop)
    struct service service = {
        .settings = settings,
        .first_config = config,
        .status = {.started = clock_now(CLOCK_REALTIME), .read_only = settings->read_only}};
    char url[URL_SIZE];
    int r = start(&service, config, err);

    if (r < 0)
        return r;
    if (service.listener)
        log_info("taking samples on %s", listener_addresses(service.listener));
    if (server_secure_url(service.server, url))
        log_info("serving HTTPS on %s", url);
    log_info("serving %s at %s", settings->data, server_url(service.server, url));
    sd_notifyf(0, "READY=1\nSTATUS=%s", url);
    r = sd_event_loop(service.loop);
    sd_notify(0, "STOPPING=1");
    return r < 0 ? error_system(err, r, "the event loop failed") : 0;
}

static int run(struct settings settings, struct error *err)
{
    AUTO(config_free) struct config config = {0};
    AUTO_FREE char *default_data = NULL;
    int r = config_load(settings.config, &config, err);

    if (r < 0)
        return r;
    settings.data = config_pick(&config, CONFIG_COLLECTOR_DATA, settings.data_flag, NULL);
    if (!settings.data) {
        r = fs_state_folder("collector", &default_data, err);
        if (r < 0)
            return error_set(err, r, "%s; name one with --data", err->text);
        settings.data = default_data;
    }
    if (settings.backup)
        return store_backup(settings.data, settings.backup, err);
    return settings.import ? import(&settings, err) : serve(&settings, &config, err);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    const struct flag flags[] = {
        {"config", 0, "FILE", "the configuration file", .text = &settings.config},
        {"data", 0, "DIR", "the store's folder", .text = &settings.data_flag},
        {"listen", 0, "LIST", "where daemons send to: paths and HOST[:7460]",
         .text = &settings.listen},
        {"keys", 0, "DIR", "the folder of the nodes' keys", .text = &settings.keys},
        {"http", 0, "ADDRESS", "where to serve (default " HTTP_ADDRESS_DEFAULT ")",
         .text = &settings.http},
        {"read-only", 0, NULL, "serve the store as it is, and take no samples",
         .on = &settings.read_only},
        {"thresholds", 0, "LIST", "with --read-only: other thresholds, as in lost_share=2%",
         .text = &settings.thresholds},
        {"import", 0, "PATH", "store what 'rankmond --output' wrote, and exit",
         .text = &settings.import},
        {"backup", 0, "DIR", "copy the store, which may be in use, to a new folder, and exit",
         .text = &settings.backup},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon-collector",
        .synopsis = "[OPTION...]",
        .summary = "Store the samples of rankmond, and serve them over HTTP.",
        .flags = flags,
    };
    struct error err;

    options_parse(&usage, argc, argv);
    if (settings.read_only && (settings.import || settings.listen))
        return options_wrong(&usage, "--read-only goes with neither --import nor --listen");
    if (settings.backup && (settings.import || settings.read_only))
        return options_wrong(&usage, "--backup goes with neither --import nor --read-only");
    if (settings.thresholds && !settings.read_only)
        return options_wrong(&usage, "--thresholds needs --read-only; set them under [findings]");
    if (run(settings, &err) < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
