/* Reads the INI file with inih, and names the line of anything wrong in it. */
#include "base/config.h"

#include "base/hostlist.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/thresholds.h"
#include "base/timetext.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <strings.h>

#define CONFIG_FILE_SIZE_MAX MIB // LIMITS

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

/* What a value is, for the spellings that mean the same. */
enum form {
    ANY,
    WORDS, /* in any letter case */
    LIST,  /* with blanks around its commas or without */
    PATH,
    PATH_OR_NONE,
    URL, /* with its scheme in any letter case */
};

static const struct key {
    const char *section;
    const char *name;
    enum form form;
    int (*check)(const char *value, struct error *err);
} keys[CONFIG_KEY_COUNT] = {
    [CONFIG_DAEMON_COLLECTOR] = {"daemon", "collector", LIST, NULL},
    [CONFIG_DAEMON_NODE] = {"daemon", "node", ANY, node_name_check},
    [CONFIG_DAEMON_INTERVAL] = {"daemon", "interval", ANY, interval_check},
    [CONFIG_DAEMON_STATE] = {"daemon", "state", PATH, NULL},
    [CONFIG_DAEMON_SOURCES] = {"daemon", "sources", WORDS, NULL},
    [CONFIG_DAEMON_TASK_SCAN] = {"daemon", "task_scan", WORDS, task_scan_check},
    [CONFIG_DAEMON_COUNTERS] = {"daemon", "counters", ANY, NULL},
    [CONFIG_DAEMON_COUNTERS_INTERVAL] = {"daemon", "counters_interval", ANY, interval_check},
    [CONFIG_DAEMON_COUNTERS_NOHZ_FULL] = {"daemon", "counters_nohz_full", WORDS, switch_check},
    [CONFIG_DAEMON_COUNTERS_RANKS] = {"daemon", "counters_ranks", WORDS, switch_check},
    [CONFIG_DAEMON_PIN] = {"daemon", "pin", LIST, NULL},
    [CONFIG_COLLECTOR_DATA] = {"collector", "data", PATH, NULL},
    [CONFIG_COLLECTOR_LISTEN] = {"collector", "listen", LIST, NULL},
    [CONFIG_COLLECTOR_HTTP] = {"collector", "http", ANY, NULL},
    [CONFIG_CLIENT_URL] = {"client", "url", URL, NULL},
    [CONFIG_DAEMON_KEYS] = {"daemon", "keys", PATH, NULL},
    [CONFIG_DAEMON_PLAIN_TCP] = {"daemon", "insecure_plain_tcp", WORDS, switch_check},
    [CONFIG_DAEMON_SPOOL_SIZE] = {"daemon", "spool_size", ANY, size_check},
    [CONFIG_COLLECTOR_KEYS] = {"collector", "keys", PATH, NULL},
    [CONFIG_COLLECTOR_PLAIN_TCP] = {"collector", "insecure_plain_tcp", WORDS, switch_check},
    [CONFIG_COLLECTOR_MAX_CONNECTIONS] = {"collector", "max_connections", ANY, connections_check},
    [CONFIG_COLLECTOR_HTTPS] = {"collector", "https", ANY, NULL},
    [CONFIG_COLLECTOR_CERTIFICATE] = {"collector", "certificate", PATH, NULL},
    [CONFIG_COLLECTOR_CERTIFICATE_KEY] = {"collector", "certificate_key", PATH, NULL},
    [CONFIG_COLLECTOR_ADMIN_GROUP] = {"collector", "admin_group", ANY, NULL},
    [CONFIG_COLLECTOR_MUNGE_SOCKET] = {"collector", "munge_socket", PATH, NULL},
    [CONFIG_COLLECTOR_TRUST_LOOPBACK] = {"collector", "trust_loopback", WORDS, switch_check},
    [CONFIG_COLLECTOR_PLAIN_CREDENTIALS] = {"collector", "insecure_plain_credentials", WORDS,
                                            switch_check},
    [CONFIG_COLLECTOR_STRANGERS] = {"collector", "strangers", WORDS, switch_check},
    [CONFIG_CLIENT_CA] = {"client", "ca", PATH, NULL},
    [CONFIG_CLIENT_COLLECTOR_USER] = {"client", "collector_user", ANY, NULL},
    [CONFIG_CLIENT_MUNGE_SOCKET] = {"client", "munge_socket", PATH, NULL},
    [CONFIG_CLIENT_PLAIN_CREDENTIALS] = {"client", "insecure_plain_credentials", WORDS,
                                         switch_check},
    [CONFIG_COLLECTOR_RETENTION] = {"collector", "retention", ANY, retention_check},
    [CONFIG_COLLECTOR_RETENTION_SIZE] = {"collector", "retention_size", ANY, retention_size_check},
    [CONFIG_COLLECTOR_RETENTION_JOBS] = {"collector", "retention_jobs", ANY, retention_check},
    [CONFIG_COLLECTOR_SERIES_LIMIT] = {"collector", "series_limit", ANY, series_limit_check},
    [CONFIG_DAEMON_AGENT_SOCKET] = {"daemon", "agent_socket", PATH_OR_NONE, NULL},
    [CONFIG_DAEMON_RUN_INTERVAL_MIN] = {"daemon", "run_interval_min", ANY, interval_check},
    [CONFIG_COLLECTOR_TRACE_QUOTA] = {"collector", "trace_quota", ANY, size_check},
#define THRESHOLD(id, key, kind, fallback)                                                         \
    [CONFIG_FINDINGS_##id] = {"findings", key, ANY, threshold_##kind##_check},
#include "base/threshold-list.h"
#undef THRESHOLD
    [CONFIG_DAEMON_COLLECTOR_ORDER] = {"daemon", "collector_order", WORDS, collector_order_check},
    [CONFIG_COLLECTOR_ENGINE] = {"collector", "engine", URL, service_url_check},
    [CONFIG_COLLECTOR_ENGINE_READ] = {"collector", "engine_read", URL, service_url_check},
    [CONFIG_COLLECTOR_ENGINE_CREDENTIALS] = {"collector", "engine_credentials", PATH, NULL},
    [CONFIG_COLLECTOR_ENGINE_DELAY] = {"collector", "engine_delay", ANY, engine_pause_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE] = {"collector", "remote_write", URL, service_url_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS] = {"collector", "remote_write_credentials", PATH,
                                                   NULL},
    [CONFIG_COLLECTOR_WRITE_PERIOD] = {"collector", "write_period", ANY, engine_pause_check},
};

struct parse {
    struct lines lines;
    char *line; /* whole; inih may have only its start */
    bool taken; /* whether inih has made sense of it */
    struct config config;
    int result;
    struct error err;
};

/*
 * Feeds inih one line at a time. Left to itself it would take an indented key for the rest of the
 * previous value, keep a trailing '#' comment in the value, pass over what follows a section's
 * name, and split a long line in two.
 */
static char *next_line(char *to, int size, void *data)
{
    struct parse *parse = data;
    const char *close;

    if (parse->line && !parse->taken)
        parse->result = error_set(&parse->err, EINVAL, "expected [section] or key = value");
    parse->line = parse->result == 0 ? lines_next(&parse->lines) : NULL;
    if (!parse->line)
        return NULL;
    text_copy(to, (size_t)size - strlen("\r\n"), parse->line);
    close = to[0] == '[' ? strchr(to, ']') : NULL;
    parse->taken = close && !close[1];
    return to;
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

static void lower(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
}

static void close_up_commas(char *list)
{
    char *to = list;

    for (const char *at = list; *at;) {
        size_t blanks = strspn(at, " \t");

        if (blanks > 0 && (at[blanks] == ',' || (to > list && to[-1] == ',')))
            at += blanks;
        else
            *to++ = *at++;
    }
    *to = '\0';
}

static int respell(char *value, enum form form, struct error *err)
{
    if (form == WORDS || (form == PATH_OR_NONE && same_word(value, "none")))
        lower(value, strlen(value));
    else if (form == URL && strstr(value, "://"))
        lower(value, strcspn(value, ":"));
    else if (form == LIST)
        close_up_commas(value);
    else if ((form == PATH || form == PATH_OR_NONE) && strchr("~$", value[0]))
        return error_set(err, EINVAL, "only a shell expands '%c'; write the whole path", value[0]);
    return 0;
}

static int set_key(struct config *config, size_t index, char *value, struct error *err)
{
    const struct key *key = &keys[index];
    int r = lines_unquote(&value, err);

    if (r < 0)
        return error_set(err, r, "the value of '%s' %s", key->name, err->text);
    if (config->values[index])
        return error_set(err, EINVAL, "'%s' is set twice; keep one", key->name);
    if (!value[0])
        return error_set(err, EINVAL, "'%s' has no value; give one or remove the line", key->name);
    r = respell(value, key->form, err);
    if (r == 0 && key->check)
        r = key->check(value, err);
    if (r < 0)
        return r;
    config->values[index] = strdup(value);
    return config->values[index] ? 0 : error_memory(err);
}

/* inih ends a value at " ;" even inside quotes, so it is taken from the line instead. */
static int take_pair(void *data, const char *section, const char *name, const char *cut UNUSED)
{
    struct parse *parse = data;
    char *value = strpbrk(parse->line, "=:") + 1;
    size_t key = 0;

    parse->taken = true;
    while (key < COUNT_OF(keys) &&
           !(same_word(section, keys[key].section) && same_word(name, keys[key].name)))
        key++;
    if (key == COUNT_OF(keys)) {
        parse->result = unknown_key(section, name, &parse->err);
    } else {
        parse->config.lines[key] = parse->lines.number;
        parse->result = set_key(&parse->config, key, value + strspn(value, " \t"), &parse->err);
    }
    return parse->result == 0;
}

int config_load(const char *path, struct config *config, struct error *err)
{
    const char *variable = getenv("RANKMON_CONFIG");
    const char *named = path ? path : variable && variable[0] ? variable : NULL;
    AUTO_CLOSE int fd = -1;
    struct parse parse = {0};

    path = named ? named : CONFIG_PATH_DEFAULT;
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (named || errno != ENOENT))
        return error_system(err, errno, "cannot read the configuration file %s", path);
    if (fd >= 0)
        parse.result = lines_read(&parse.lines, fd, CONFIG_FILE_SIZE_MAX, &parse.err);
    parse.config.path = strdup(path);
    if (!parse.config.path || ini_parse_stream(next_line, &parse, take_pair, &parse) < 0)
        parse.result = error_memory(&parse.err);
    lines_free(&parse.lines);
    if (parse.result < 0) {
        config_free(&parse.config);
        return error_set(err, parse.result, "%s:%d: %s", path, parse.lines.number, parse.err.text);
    }
    *config = parse.config;
    return 0;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < COUNT_OF(config->values); i++)
        free(TAKE(config->values[i]));
    free(TAKE(config->path));
}

const char *config_pick(const struct config *config, enum config_key key, const char *flag,
                        const char *fallback)
{
    return flag ? flag : config->values[key] ? config->values[key] : fallback;
}

int config_blame(const struct config *config, enum config_key key, const char *flag, int result,
                 struct error *err)
{
    if (result >= 0 || flag || !config->values[key])
        return result;
    return error_set(err, result, "%s:%d: %s", config->path, config->lines[key], err->text);
}
