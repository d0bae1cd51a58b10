/* Reads the INI file with inih, and names the line of anything wrong in it. */
#include "base/config.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/timetext.h"

#include <ctype.h>
#include <ini.h>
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

static int spool_size_check(const char *text, struct error *err)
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

static int trace_quota_check(const char *text, struct error *err)
{
    int64_t size;

    return text_to_size(text, &size, err);
}

#include "base/thresholds.h"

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

static const struct key {
    const char *section;
    const char *name;
    int (*check)(const char *value, struct error *err);
} keys[CONFIG_KEY_COUNT] = {
    [CONFIG_DAEMON_COLLECTOR] = {"daemon", "collector", NULL},
    [CONFIG_DAEMON_NODE] = {"daemon", "node", node_name_check},
    [CONFIG_DAEMON_INTERVAL] = {"daemon", "interval", interval_check},
    [CONFIG_DAEMON_STATE] = {"daemon", "state", NULL},
    [CONFIG_DAEMON_SOURCES] = {"daemon", "sources", NULL},
    [CONFIG_DAEMON_TASK_SCAN] = {"daemon", "task_scan", task_scan_check},
    [CONFIG_DAEMON_COUNTERS] = {"daemon", "counters", NULL},
    [CONFIG_DAEMON_COUNTERS_INTERVAL] = {"daemon", "counters_interval", interval_check},
    [CONFIG_DAEMON_COUNTERS_NOHZ_FULL] = {"daemon", "counters_nohz_full", switch_check},
    [CONFIG_DAEMON_COUNTERS_RANKS] = {"daemon", "counters_ranks", switch_check},
    [CONFIG_DAEMON_PIN] = {"daemon", "pin", NULL},
    [CONFIG_COLLECTOR_DATA] = {"collector", "data", NULL},
    [CONFIG_COLLECTOR_LISTEN] = {"collector", "listen", NULL},
    [CONFIG_COLLECTOR_HTTP] = {"collector", "http", NULL},
    [CONFIG_CLIENT_URL] = {"client", "url", NULL},
    [CONFIG_DAEMON_KEYS] = {"daemon", "keys", NULL},
    [CONFIG_DAEMON_PLAIN_TCP] = {"daemon", "insecure_plain_tcp", switch_check},
    [CONFIG_DAEMON_SPOOL_SIZE] = {"daemon", "spool_size", spool_size_check},
    [CONFIG_COLLECTOR_KEYS] = {"collector", "keys", NULL},
    [CONFIG_COLLECTOR_PLAIN_TCP] = {"collector", "insecure_plain_tcp", switch_check},
    [CONFIG_COLLECTOR_MAX_CONNECTIONS] = {"collector", "max_connections", connections_check},
    [CONFIG_COLLECTOR_HTTPS] = {"collector", "https", NULL},
    [CONFIG_COLLECTOR_CERTIFICATE] = {"collector", "certificate", NULL},
    [CONFIG_COLLECTOR_CERTIFICATE_KEY] = {"collector", "certificate_key", NULL},
    [CONFIG_COLLECTOR_ADMIN_GROUP] = {"collector", "admin_group", NULL},
    [CONFIG_COLLECTOR_MUNGE_SOCKET] = {"collector", "munge_socket", NULL},
    [CONFIG_COLLECTOR_TRUST_LOOPBACK] = {"collector", "trust_loopback", switch_check},
    [CONFIG_COLLECTOR_PLAIN_CREDENTIALS] = {"collector", "plain_credentials", switch_check},
    [CONFIG_COLLECTOR_STRANGERS] = {"collector", "strangers", switch_check},
    [CONFIG_CLIENT_CA] = {"client", "ca", NULL},
    [CONFIG_CLIENT_COLLECTOR_USER] = {"client", "collector_user", NULL},
    [CONFIG_CLIENT_MUNGE_SOCKET] = {"client", "munge_socket", NULL},
    [CONFIG_CLIENT_PLAIN_CREDENTIALS] = {"client", "plain_credentials", switch_check},
    [CONFIG_COLLECTOR_RETENTION] = {"collector", "retention", retention_check},
    [CONFIG_COLLECTOR_RETENTION_SIZE] = {"collector", "retention_size", retention_size_check},
    [CONFIG_COLLECTOR_RETENTION_JOBS] = {"collector", "retention_jobs", retention_check},
    [CONFIG_COLLECTOR_SERIES_LIMIT] = {"collector", "series_limit", series_limit_check},
    [CONFIG_DAEMON_AGENT_SOCKET] = {"daemon", "agent_socket", NULL},
    [CONFIG_DAEMON_RUN_INTERVAL_MIN] = {"daemon", "run_interval_min", interval_check},
    [CONFIG_COLLECTOR_TRACE_QUOTA] = {"collector", "trace_quota", trace_quota_check},
#define THRESHOLD(id, key, kind, fallback)                                                         \
    [CONFIG_FINDINGS_##id] = {"findings", key, threshold_##kind##_check},
#include "base/threshold-list.h"
#undef THRESHOLD
    [CONFIG_DAEMON_COLLECTOR_ORDER] = {"daemon", "collector_order", collector_order_check},
    [CONFIG_COLLECTOR_ENGINE] = {"collector", "engine", service_url_check},
    [CONFIG_COLLECTOR_ENGINE_READ] = {"collector", "engine_read", service_url_check},
    [CONFIG_COLLECTOR_ENGINE_CREDENTIALS] = {"collector", "engine_credentials", NULL},
    [CONFIG_COLLECTOR_ENGINE_DELAY] = {"collector", "engine_delay", engine_pause_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE] = {"collector", "remote_write", service_url_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS] = {"collector", "remote_write_credentials", NULL},
    [CONFIG_COLLECTOR_WRITE_PERIOD] = {"collector", "write_period", engine_pause_check},
};

struct parse {
    FILE *file;
    char *line;
    size_t line_capacity;
    const char *stripped; /* the part of `line` that inih has */
    int line_number;
    struct config config;
    int result;
    struct error err;
};

/* Cuts a comment, which starts with '#' or ';' at the start or after a blank, outside quotes. */
static char *strip(char *line)
{
    char quote = '\0';
    char *at;

    while (isspace((unsigned char)*line))
        line++;
    for (at = line; *at; at++) {
        bool starts_word = at == line || strchr(" \t", at[-1]);

        if (!quote && starts_word && strchr("#;", *at))
            break;
        if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *at) && (starts_word || at[-1] == '='))
            quote = *at;
    }
    while (at > line && isspace((unsigned char)at[-1]))
        at--;
    *at = '\0';
    return line;
}

/*
 * Feeds inih one line at a time. Left to itself it would take an indented key for the rest of the
 * previous value, keep a trailing '#' comment in the value, and split a long line in two.
 */
static char *next_line(char *to, int size, void *data)
{
    struct parse *parse = data;
    ssize_t length;
    char *line;

    if (parse->result < 0)
        return NULL;
    length = getline(&parse->line, &parse->line_capacity, parse->file);
    if (length < 0) {
        if (ferror(parse->file))
            parse->result = error_system(&parse->err, errno, "cannot be read");
        return NULL;
    }
    parse->line_number++;
    if (strlen(parse->line) != (size_t)length || memchr(parse->line, '\r', MAX(length - 3, 0))) {
        parse->result = error_set(&parse->err, EINVAL,
                                  "this is not plain text; save the file as UTF-8, with LF or "
                                  "CRLF line ends");
        return NULL;
    }
    line = strip(parse->line + (text_after(parse->line, "\xef\xbb\xbf") ? 3 : 0));
    if (strlen(line) + 3 > (size_t)size) {
        parse->result =
            error_set(&parse->err, EINVAL, "the line is longer than %d bytes", size - 3);
        return NULL;
    }
    parse->stripped = line;
    return text_copy(to, (size_t)size, line);
}

static bool same_word(const char *text, const char *word)
{
    size_t length = strlen(word);

    text += strspn(text, " \t");
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, " \t")];
}

static int unknown_key(const char *section, const char *name, struct error *err)
{
    char known[ERROR_TEXT_SIZE / 2] = "";

    if (!section[0])
        return error_set(err, EINVAL,
                         "the key '%s' is in no section; put [daemon], [collector], [client] or "
                         "[findings] above it",
                         name);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t used = strlen(known);

        if (same_word(section, keys[i].section))
            snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "", keys[i].name);
    }
    if (!known[0])
        return error_set(err, EINVAL,
                         "unknown section [%s]; the sections are daemon, collector, client and "
                         "findings",
                         section);
    return error_set(err, EINVAL, "unknown key '%s' in [%s]; its keys are %s", name, section,
                     known);
}

static int set_key(struct config *config, size_t key, const char *value, struct error *err)
{
    size_t length = strlen(value);
    bool quoted = length > 0 && strchr("\"'", value[0]);

    if (config->values[key])
        return error_set(err, EINVAL, "'%s' is set twice; keep one", keys[key].name);
    if (quoted && (length < 2 || value[length - 1] != value[0]))
        return error_set(err, EINVAL, "the value of '%s' lacks its closing quote", keys[key].name);
    config->values[key] = quoted ? strndup(value + 1, length - 2) : strdup(value);
    if (!config->values[key])
        return error_memory(err);
    if (!config->values[key][0])
        return error_set(err, EINVAL, "'%s' has no value; give one or remove the line",
                         keys[key].name);
    return keys[key].check ? keys[key].check(config->values[key], err) : 0;
}

static int take_pair(void *data, const char *section, const char *name, const char *value)
{
    struct parse *parse = data;
    size_t key = 0;

    /* inih ends a value at " ;" even inside quotes, so it is taken from the line instead. */
    value = strpbrk(parse->stripped, "=:") + 1;
    value += strspn(value, " \t");
    while (key < COUNT_OF(keys) &&
           !(same_word(section, keys[key].section) && same_word(name, keys[key].name)))
        key++;
    parse->result = key < COUNT_OF(keys) ? set_key(&parse->config, key, value, &parse->err)
                                         : unknown_key(section, name, &parse->err);
    return parse->result == 0;
}

int config_load(const char *path, struct config *config, struct error *err)
{
    const char *variable = getenv("RANKMON_CONFIG");
    const char *named = path ? path : variable && variable[0] ? variable : NULL;
    AUTO(fclose_p) FILE *file = NULL;
    struct parse parse = {0};
    int bad_line;

    path = named ? named : CONFIG_PATH_DEFAULT;
    file = fopen(path, "re");
    if (!file && (named || errno != ENOENT))
        return error_system(err, errno, "cannot read the configuration file %s", path);
    parse.file = file;
    bad_line = file ? ini_parse_stream(next_line, &parse, take_pair, &parse) : 0;
    free(parse.line);

    if (bad_line > 0 && (parse.result == 0 || bad_line < parse.line_number)) {
        parse.line_number = bad_line;
        parse.result = error_set(&parse.err, EINVAL, "expected [section] or key = value");
    }
    if (parse.result < 0) {
        config_free(&parse.config);
        return error_set(err, parse.result, "%s:%d: %s", path, parse.line_number, parse.err.text);
    }
    *config = parse.config;
    return 0;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < COUNT_OF(config->values); i++)
        free(TAKE(config->values[i]));
}

const char *config_pick(const struct config *config, enum config_key key, const char *flag,
                        const char *fallback)
{
    return flag ? flag : config->values[key] ? config->values[key] : fallback;
}
