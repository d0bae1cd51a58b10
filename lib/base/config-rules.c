/* Declares each key of the configuration file, and checks its values. */
#include "base/config-rules.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/thresholds.h"
#include "base/timetext.h"

#include <strings.h>

static int interval_check(const char *text, struct error *err)
{
    int64_t interval;

    return interval_parse(text, &interval, err);
}

int task_scan_find(const char *name, struct error *err)
{
    static const char *const names[] = {
        [TASK_SCAN_AUTO] = "auto", [TASK_SCAN_PROC] = "proc", [TASK_SCAN_BPF] = "bpf"};

    for (size_t scan = 0; scan < COUNT_OF(names); scan++) {
        if (strcasecmp(name, names[scan]) == 0)
            return (int)scan;
    }
    return error_set(err, EINVAL, "task_scan is auto, proc or bpf, not '%s'", name);
}

static int task_scan_check(const char *text, struct error *err)
{
    return task_scan_find(text, err) < 0 ? -EINVAL : 0;
}

static int switch_check(const char *text, struct error *err)
{
    if (text_equal(text, "yes") || text_equal(text, "no"))
        return 0;
    return error_set(err, EINVAL, "'%.100s' is no answer; write yes or no", text);
}

static int size_check(const char *text, struct error *err)
{
    int64_t size;

    return text_to_size(text, &size, err);
}

static int connections_check(const char *text, struct error *err)
{
    int64_t count;

    if (text_to_integer(text, 1, INGEST_CONNECTIONS_MOST, &count) < 0)
        return error_set(err, EINVAL, "max_connections is a number from 1 to %d, not '%.100s'",
                         INGEST_CONNECTIONS_MOST, text);
    return 0;
}

static int retention_check(const char *text, struct error *err)
{
    int64_t age;

    return duration_parse(text, &age, err);
}

static int retention_size_check(const char *text, struct error *err)
{
    int64_t size;
    int r = text_to_size(text, &size, err);

    if (r == 0 && size < RETENTION_SIZE_MIN)
        return error_set(err, ERANGE, "'%s' is too small for a store; give at least %dM", text,
                         (int)(RETENTION_SIZE_MIN / MIB));
    return r;
}

static int series_limit_check(const char *text, struct error *err)
{
    int64_t count;

    if (text_to_integer(text, 1, CHUNK_COLUMNS_MAX, &count) < 0)
        return error_set(err, EINVAL, "'%s' is not a number from 1 to %d", text, CHUNK_COLUMNS_MAX);
    return 0;
}

static int collector_order_check(const char *text, struct error *err)
{
    if (text_equal(text, "listed") || text_equal(text, "spread"))
        return 0;
    return error_set(err, EINVAL, "'%.100s' is no order; write listed or spread", text);
}

/* It is shown in /health, so it may hold no password. */
static int service_url_check(const char *text, struct error *err)
{
    const char *rest = text_after(text, "http://") ?: text_after(text, "https://");

    if (rest && strcspn(rest, "@") < strcspn(rest, "/"))
        return error_set(err, EINVAL, "the URL holds a user; name a file of credentials instead");
    if (!rest || strcspn(rest, "/") == 0 || strpbrk(rest, " \t"))
        return error_set(err, EINVAL, "'%.100s' is no URL; write http://HOST:PORT/PATH", text);
    return 0;
}

static int engine_pause_check(const char *text, struct error *err)
{
    int64_t pause;
    int r = duration_parse(text, &pause, err);

    if (r == 0 && pause > RELAY_PERIOD_MOST)
        return error_set(err, ERANGE, "'%s' is too long; give at most %ds", text,
                         (int)(RELAY_PERIOD_MOST / SEC));
    return r;
}

const struct config_rule config_rules[CONFIG_KEY_COUNT] = {
    [CONFIG_DAEMON_COLLECTOR] = {"daemon", "collector", FORM_LIST, NULL},
    [CONFIG_DAEMON_NODE] = {"daemon", "node", FORM_ANY, node_name_check},
    [CONFIG_DAEMON_INTERVAL] = {"daemon", "interval", FORM_ANY, interval_check},
    [CONFIG_DAEMON_STATE] = {"daemon", "state", FORM_PATH, NULL},
    [CONFIG_DAEMON_SOURCES] = {"daemon", "sources", FORM_WORDS, NULL},
    [CONFIG_DAEMON_TASK_SCAN] = {"daemon", "task_scan", FORM_WORDS, task_scan_check},
    [CONFIG_DAEMON_COUNTERS] = {"daemon", "counters", FORM_ANY, NULL},
    [CONFIG_DAEMON_COUNTERS_INTERVAL] = {"daemon", "counters_interval", FORM_ANY, interval_check},
    [CONFIG_DAEMON_COUNTERS_NOHZ_FULL] = {"daemon", "counters_nohz_full", FORM_WORDS, switch_check},
    [CONFIG_DAEMON_COUNTERS_RANKS] = {"daemon", "counters_ranks", FORM_WORDS, switch_check},
    [CONFIG_DAEMON_PIN] = {"daemon", "pin", FORM_LIST, NULL},
    [CONFIG_COLLECTOR_DATA] = {"collector", "data", FORM_PATH, NULL},
    [CONFIG_COLLECTOR_LISTEN] = {"collector", "listen", FORM_LIST, NULL},
    [CONFIG_COLLECTOR_HTTP] = {"collector", "http", FORM_ANY, NULL},
    [CONFIG_CLIENT_URL] = {"client", "url", FORM_URL, NULL},
    [CONFIG_DAEMON_KEYS] = {"daemon", "keys", FORM_PATH, NULL},
    [CONFIG_DAEMON_PLAIN_TCP] = {"daemon", "insecure_plain_tcp", FORM_WORDS, switch_check},
    [CONFIG_DAEMON_SPOOL_SIZE] = {"daemon", "spool_size", FORM_ANY, size_check},
    [CONFIG_COLLECTOR_KEYS] = {"collector", "keys", FORM_PATH, NULL},
    [CONFIG_COLLECTOR_PLAIN_TCP] = {"collector", "insecure_plain_tcp", FORM_WORDS, switch_check},
    [CONFIG_COLLECTOR_MAX_CONNECTIONS] = {"collector", "max_connections", FORM_ANY,
                                          connections_check},
    [CONFIG_COLLECTOR_HTTPS] = {"collector", "https", FORM_ANY, NULL},
    [CONFIG_COLLECTOR_CERTIFICATE] = {"collector", "certificate", FORM_PATH, NULL},
    [CONFIG_COLLECTOR_CERTIFICATE_KEY] = {"collector", "certificate_key", FORM_PATH, NULL},
    [CONFIG_COLLECTOR_ADMIN_GROUP] = {"collector", "admin_group", FORM_ANY, NULL},
    [CONFIG_COLLECTOR_MUNGE_SOCKET] = {"collector", "munge_socket", FORM_PATH, NULL},
    [CONFIG_COLLECTOR_TRUST_LOOPBACK] = {"collector", "trust_loopback", FORM_WORDS, switch_check},
    [CONFIG_COLLECTOR_PLAIN_CREDENTIALS] = {"collector", "insecure_plain_credentials", FORM_WORDS,
                                            switch_check},
    [CONFIG_COLLECTOR_STRANGERS] = {"collector", "strangers", FORM_WORDS, switch_check},
    [CONFIG_CLIENT_CA] = {"client", "ca", FORM_PATH, NULL},
    [CONFIG_CLIENT_COLLECTOR_USER] = {"client", "collector_user", FORM_ANY, NULL},
    [CONFIG_CLIENT_MUNGE_SOCKET] = {"client", "munge_socket", FORM_PATH, NULL},
    [CONFIG_CLIENT_PLAIN_CREDENTIALS] = {"client", "insecure_plain_credentials", FORM_WORDS,
                                         switch_check},
    [CONFIG_COLLECTOR_RETENTION] = {"collector", "retention", FORM_ANY, retention_check},
    [CONFIG_COLLECTOR_RETENTION_SIZE] = {"collector", "retention_size", FORM_ANY,
                                         retention_size_check},
    [CONFIG_COLLECTOR_RETENTION_JOBS] = {"collector", "retention_jobs", FORM_ANY, retention_check},
    [CONFIG_COLLECTOR_SERIES_LIMIT] = {"collector", "series_limit", FORM_ANY, series_limit_check},
    [CONFIG_DAEMON_AGENT_SOCKET] = {"daemon", "agent_socket", FORM_PATH_OR_NONE, NULL},
    [CONFIG_DAEMON_RUN_INTERVAL_MIN] = {"daemon", "run_interval_min", FORM_ANY, interval_check},
    [CONFIG_COLLECTOR_TRACE_QUOTA] = {"collector", "trace_quota", FORM_ANY, size_check},
#define THRESHOLD(id, key, kind, fallback)                                                         \
    [CONFIG_FINDINGS_##id] = {"findings", key, FORM_ANY, threshold_##kind##_check},
#include "base/threshold-list.h"
#undef THRESHOLD
    [CONFIG_DAEMON_COLLECTOR_ORDER] = {"daemon", "collector_order", FORM_WORDS,
                                       collector_order_check},
    [CONFIG_COLLECTOR_ENGINE] = {"collector", "engine", FORM_URL, service_url_check},
    [CONFIG_COLLECTOR_ENGINE_READ] = {"collector", "engine_read", FORM_URL, service_url_check},
    [CONFIG_COLLECTOR_ENGINE_CREDENTIALS] = {"collector", "engine_credentials", FORM_PATH, NULL},
    [CONFIG_COLLECTOR_ENGINE_DELAY] = {"collector", "engine_delay", FORM_ANY, engine_pause_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE] = {"collector", "remote_write", FORM_URL, service_url_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS] = {"collector", "remote_write_credentials",
                                                   FORM_PATH, NULL},
    [CONFIG_COLLECTOR_WRITE_PERIOD] = {"collector", "write_period", FORM_ANY, engine_pause_check},
};
