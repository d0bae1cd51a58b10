/* Parses and formats times and durations. */
#include "base/timetext.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* The year 2100. Sums and differences of times below it cannot overflow. */
#define TIME_MAX (INT64_C(4102444800) * SEC)

static const struct unit {
    const char *name;
    int64_t size;
} units[] = {{"d", DAY},   {"h", HOUR},  {"m", MINUTE},  {"s", SEC},
             {"ms", MSEC}, {"us", USEC}, {"min", MINUTE}};

/* Reads ".5" as SEC / 2, and anything else as 0. */
static int64_t take_fraction(const char **at)
{
    int64_t fraction = 0;

    if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
        return 0;
    ++*at;
    for (int64_t weight = SEC / 10; isdigit((unsigned char)**at); weight /= 10)
        fraction += weight * (*(*at)++ - '0');
    return fraction;
}

static bool take_decimal(const char **at, int64_t *whole, int64_t *fraction)
{
    const char *start = *at;

    for (*whole = 0; isdigit((unsigned char)**at); ++*at) {
        if (*whole > TIME_MAX / 10)
            return false;
        *whole = *whole * 10 + (**at - '0');
    }
    *fraction = take_fraction(at);
    return *at > start;
}

static const struct unit *take_unit(const char **at)
{
    size_t length = 0;

    *at += strspn(*at, " ");
    while (isalpha((unsigned char)(*at)[length]))
        length++;
    /* Elsewhere it means months, and a retention of as many minutes would empty the store. */
    if (length == 1 && **at == 'M')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == length && strncasecmp(*at, units[i].name, length) == 0) {
            *at += length;
            return &units[i];
        }
    }
    return NULL;
}

static bool read_duration(const char *at, int64_t *duration)
{
    int64_t sum = 0;

    do {
        const struct unit *unit;
        int64_t whole, fraction;

        if (!take_decimal(&at, &whole, &fraction))
            return false;
        unit = take_unit(&at);
        if (!unit || whole >= (TIME_MAX - sum) / unit->size)
            return false;
        sum += whole * unit->size;
        sum += unit->size >= SEC ? fraction * (unit->size / SEC) : fraction / (SEC / unit->size);
    } while (*at);
    *duration = sum;
    return true;
}

int duration_parse(const char *text, int64_t *duration, struct error *err)
{
    int64_t value;

    if (!read_duration(text, &value) || value == 0)
        return error_set(err, EINVAL,
                         "'%s' is not a duration; write a positive number and a unit, as in "
                         "100ms, 5s, 10m, 2h or 7d%s",
                         text, strchr(text, 'M') ? " (M could mean minutes or months)" : "");
    *duration = value;
    return 0;
}

int interval_parse(const char *text, int64_t *interval, struct error *err)
{
    char least[TIME_TEXT_SIZE], most[TIME_TEXT_SIZE];
    int64_t value;
    int r = duration_parse(text, &value, err);

    if (r < 0)
        return r;
    if (value < INTERVAL_MIN || value > INTERVAL_MAX)
        return error_set(err, ERANGE, "the interval '%s' is out of range; use %s to %s", text,
                         duration_format(least, INTERVAL_MIN), duration_format(most, INTERVAL_MAX));
    *interval = value;
    return 0;
}

static bool take_field(const char **at, int digits, int max, int *value)
{
    for (*value = 0; digits > 0; digits--, ++*at) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return *value <= max;
}

static bool take_any(const char **at, const char *characters)
{
    if (!**at || !strchr(characters, **at))
        return false;
    ++*at;
    return true;
}

static bool take_date(const char **at, struct tm *tm)
{
    struct tm normal;

    if (!take_field(at, 4, 9999, &tm->tm_year) || !take_any(at, "-") ||
        !take_field(at, 2, 12, &tm->tm_mon) || !take_any(at, "-") ||
        !take_field(at, 2, 31, &tm->tm_mday))
        return false;
    tm->tm_year -= 1900;
    tm->tm_mon--;
    normal = *tm;
    timegm(&normal);
    return normal.tm_mon == tm->tm_mon && normal.tm_mday == tm->tm_mday;
}

static bool take_time_of_day(const char **at, struct tm *tm, int64_t *fraction)
{
    if (!take_field(at, 2, 23, &tm->tm_hour) || !take_any(at, ":") ||
        !take_field(at, 2, 59, &tm->tm_min))
        return false;
    if (!take_any(at, ":"))
        return true;
    if (!take_field(at, 2, 60, &tm->tm_sec))
        return false;
    *fraction = take_fraction(at);
    return true;
}

static bool take_zone(const char **at, int *east)
{
    int sign = **at == '-' ? -1 : 1;
    int hours, minutes = 0;

    if (take_any(at, "Zz"))
        return true;
    /* A "+" that was typed into a URL arrives as a space. */
    if (!take_any(at, "+- ") || !take_field(at, 2, 23, &hours))
        return false;
    if ((take_any(at, ":") || **at) && !take_field(at, 2, 59, &minutes))
        return false;
    *east = sign * (hours * 3600 + minutes * 60);
    return true;
}

static bool read_iso(const char *at, int64_t *time)
{
    struct tm tm = {.tm_isdst = -1};
    int64_t seconds, fraction = 0;
    int east = 0;

    if (!take_date(&at, &tm))
        return false;
    if (take_any(&at, "Tt ") && !take_time_of_day(&at, &tm, &fraction))
        return false;
    if (!*at)
        seconds = mktime(&tm);
    else if (take_zone(&at, &east) && !*at)
        seconds = timegm(&tm) - east;
    else
        return false;
    if (seconds < 0 || seconds >= TIME_MAX / SEC)
        return false;
    *time = seconds * SEC + fraction;
    return true;
}

int time_parse(const char *text, int64_t now, int64_t *time, struct error *err)
{
    const char *at = text;
    int64_t whole, fraction, ago;

    if (strcasecmp(text, "now") == 0) {
        *time = now;
    } else if (text[0] == '-' && read_duration(text + 1, &ago)) {
        *time = MAX(now - ago, 0);
    } else if (take_decimal(&at, &whole, &fraction) && !*at) {
        if (whole >= TIME_MAX / SEC)
            return error_set(err, ERANGE,
                             "the time '%s' is past the year 2100; give seconds, not milliseconds",
                             text);
        *time = whole * SEC + fraction;
    } else if (!read_iso(text, time)) {
        return error_set(err, EINVAL,
                         "'%s' is not a time; write Unix seconds, ISO 8601 as in "
                         "2026-03-01T12:00:00Z, or a relative time as in -5m",
                         text);
    }
    return 0;
}

const char *duration_format(char text[TIME_TEXT_SIZE], int64_t duration)
{
    char seconds[TIME_TEXT_SIZE];

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (duration != 0 && duration % units[i].size == 0) {
            snprintf(text, TIME_TEXT_SIZE, "%" PRId64 "%s", duration / units[i].size,
                     units[i].name);
            return text;
        }
    }
    snprintf(text, TIME_TEXT_SIZE, "%.38ss", seconds_format(seconds, duration));
    return text;
}

const char *seconds_format(char text[TIME_TEXT_SIZE], int64_t time)
{
    uint64_t size = time < 0 ? 0 - (uint64_t)time : (uint64_t)time;
    int length = snprintf(text, TIME_TEXT_SIZE, "%s%" PRIu64 ".%09" PRIu64, time < 0 ? "-" : "",
                          size / SEC, size % SEC);

    while (text[length - 1] == '0')
        length--;
    text[text[length - 1] == '.' ? length - 1 : length] = '\0';
    return text;
}

const char *time_format(char text[TIME_TEXT_SIZE], int64_t time, int digits)
{
    time_t seconds = MAX(time, 0) / SEC;
    struct tm tm;
    size_t length = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", localtime_r(&seconds, &tm));

    if (digits > 0) {
        snprintf(text + length, TIME_TEXT_SIZE - length, ".%09" PRId64, MAX(time, 0) % SEC);
        text[length + 1 + (size_t)digits] = '\0';
    }
    return text;
}
