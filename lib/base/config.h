/* The configuration file. One file serves all programs, so each checks all of its keys. */
#pragma once

#include "base/error.h"

#define CONFIG_PATH_DEFAULT SYSCONFDIR "/rankmon/rankmon.conf"

enum config_key {
    CONFIG_DAEMON_COLLECTOR,
    CONFIG_DAEMON_NODE,
    CONFIG_DAEMON_INTERVAL,
    CONFIG_DAEMON_STATE,
    CONFIG_DAEMON_SOURCES,
    CONFIG_DAEMON_TASK_SCAN,
    CONFIG_DAEMON_COUNTERS,
    CONFIG_DAEMON_COUNTERS_INTERVAL,
    CONFIG_DAEMON_COUNTERS_NOHZ_FULL,
    CONFIG_DAEMON_COUNTERS_RANKS,
    CONFIG_DAEMON_PIN,
    CONFIG_COLLECTOR_DATA,
    CONFIG_COLLECTOR_LISTEN,
    CONFIG_COLLECTOR_HTTP,
    CONFIG_CLIENT_URL,
    CONFIG_DAEMON_KEYS,
    CONFIG_DAEMON_PLAIN_TCP,
    CONFIG_DAEMON_SPOOL_SIZE,
    CONFIG_COLLECTOR_KEYS,
    CONFIG_COLLECTOR_PLAIN_TCP,
    CONFIG_COLLECTOR_MAX_CONNECTIONS,
    CONFIG_COLLECTOR_HTTPS,
    CONFIG_COLLECTOR_CERTIFICATE,
    CONFIG_COLLECTOR_CERTIFICATE_KEY,
    CONFIG_COLLECTOR_ADMIN_GROUP,
    CONFIG_COLLECTOR_MUNGE_SOCKET,
    CONFIG_COLLECTOR_TRUST_LOOPBACK,
    CONFIG_COLLECTOR_PLAIN_CREDENTIALS,
    CONFIG_COLLECTOR_STRANGERS,
    CONFIG_CLIENT_CA,
    CONFIG_CLIENT_COLLECTOR_USER,
    CONFIG_CLIENT_MUNGE_SOCKET,
    CONFIG_CLIENT_PLAIN_CREDENTIALS,
    CONFIG_COLLECTOR_RETENTION,
    CONFIG_COLLECTOR_RETENTION_SIZE,
    CONFIG_COLLECTOR_RETENTION_JOBS,
    CONFIG_COLLECTOR_SERIES_LIMIT,
    CONFIG_DAEMON_AGENT_SOCKET,
    CONFIG_DAEMON_RUN_INTERVAL_MIN,
    CONFIG_COLLECTOR_TRACE_QUOTA,
#define THRESHOLD(id, key, kind, fallback) CONFIG_FINDINGS_##id,
#include "base/threshold-list.h"
#undef THRESHOLD
    CONFIG_DAEMON_COLLECTOR_ORDER,
    CONFIG_COLLECTOR_ENGINE,
    CONFIG_COLLECTOR_ENGINE_READ,
    CONFIG_COLLECTOR_ENGINE_CREDENTIALS,
    CONFIG_COLLECTOR_ENGINE_DELAY,
    CONFIG_COLLECTOR_REMOTE_WRITE,
    CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS,
    CONFIG_COLLECTOR_WRITE_PERIOD,
    CONFIG_KEY_COUNT
};

/* The values of task_scan. */
enum task_scan {
    TASK_SCAN_AUTO,
    TASK_SCAN_PROC,
    TASK_SCAN_BPF,
};

/* The scan of that name, or -EINVAL. */
int task_scan_find(const char *name, struct error *err);

/* All zeros is an empty configuration. */
struct config {
    char *values[CONFIG_KEY_COUNT]; /* NULL where the file is silent; words are in lower case */
    int lines[CONFIG_KEY_COUNT];
    char *path;
};

/* Reads `path`. With NULL it reads $RANKMON_CONFIG, or else the default file if there is one. */
int config_load(const char *path, struct config *config, struct error *err);

void config_free(struct config *config);

/* The value in force: the flag's, else the file's, else the fallback. */
const char *config_pick(const struct config *config, enum config_key key, const char *flag,
                        const char *fallback);

/* Gives `result`. If that is a failure of the file's value, its line goes before the message. */
int config_blame(const struct config *config, enum config_key key, const char *flag, int result,
                 struct error *err);
