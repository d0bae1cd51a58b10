/* Reads thresholds. */
#include "base/thresholds.h"

#include "base/text.h"
#include "base/timetext.h"

static int share_parse(const char *text, double *value, struct error *err)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double percent = strtod(text, &end);

    if (digits == 0 || end != text + digits || !text_equal(end, "%") || percent > 100)
        return error_set(err, EINVAL, "'%.100s' is not a share; write one from 0%% to 100%%", text);
    *value = percent / 100;
    return 0;
}

static int time_threshold_parse(const char *text, double *value, struct error *err)
{
    int64_t duration;
    int r = duration_parse(text, &duration, err);

    if (r == 0)
        *value = (double)duration / SEC;
    return r;
}

static int size_parse(const char *text, double *value, struct error *err)
{
    int64_t size;
    int r = text_to_size(text, &size, err);

    if (r == 0)
        *value = (double)size;
    return r;
}

#define PARSE_share share_parse
#define PARSE_time time_threshold_parse
#define PARSE_size size_parse

static const struct row {
    const char *key;
    enum config_key config;
    int (*parse)(const char *text, double *value, struct error *err);
    const char *fallback;
} rows[THRESHOLD_COUNT] = {
#define THRESHOLD(id, key, kind, fallback) {key, CONFIG_FINDINGS_##id, PARSE_##kind, fallback},
#include "base/threshold-list.h"
#undef THRESHOLD
};

struct thresholds thresholds_of(const struct config *config)
{
    struct thresholds thresholds = {0};

    /* Loading has checked the configuration's values. */
    for (size_t i = 0; i < THRESHOLD_COUNT; i++) {
        const char *set = config ? config->values[rows[i].config] : NULL;

        rows[i].parse(set ? set : rows[i].fallback, &thresholds.of[i], NULL);
    }
    return thresholds;
}

static int change(struct thresholds *thresholds, char *setting, struct error *err)
{
    const char *key = strsep(&setting, "=");
    AUTO(buf_free) struct buf keys = {0};

    for (size_t i = 0; i < THRESHOLD_COUNT; i++) {
        if (setting && text_equal(key, rows[i].key))
            return rows[i].parse(setting, &thresholds->of[i], err) < 0
                       ? error_set(err, EINVAL, "%s: %s", key, err->text)
                       : 0;
        buf_printf(&keys, "%s%s", i > 0 ? ", " : "", rows[i].key);
    }
    if (keys.failed)
        return error_memory(err);
    return error_set(err, EINVAL, "'%.100s' sets no threshold; write NAME=VALUE, with one of %s",
                     key, (const char *)keys.data);
}

int thresholds_change(struct thresholds *thresholds, const char *list, struct error *err)
{
    struct thresholds changed = *thresholds;
    AUTO_FREE char *copy = strdup(list);
    int r = copy ? 0 : error_memory(err);

    for (char *rest = copy; r == 0 && rest && *(rest += strspn(rest, ","));)
        r = change(&changed, strsep(&rest, ","), err);
    if (r == 0)
        *thresholds = changed;
    return r;
}

void thresholds_list(const struct config *config, struct buf *list)
{
    for (size_t i = 0; i < THRESHOLD_COUNT; i++) {
        if (config->values[rows[i].config])
            buf_printf(list, "%s=%s,", rows[i].key, config->values[rows[i].config]);
    }
}

int threshold_share_check(const char *text, struct error *err)
{
    return share_parse(text, &(double){0}, err);
}

int threshold_time_check(const char *text, struct error *err)
{
    return time_threshold_parse(text, &(double){0}, err);
}

int threshold_size_check(const char *text, struct error *err)
{
    return size_parse(text, &(double){0}, err);
}
