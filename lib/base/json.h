/* Making jansson values out of anything. Programs that include this link jansson themselves. */
#pragma once

#include "base/shortage.h"
#include "base/text.h"

#include <jansson.h>
#include <math.h>

DEFINE_AUTO(json_t *, json_decref)
#define AUTO_JSON AUTO(json_decref_p)

/*
 * Sixteen digits keep the microseconds of a Unix time, and add no noise to other numbers. As ASCII,
 * no name can act on the terminal that shows it.
 */
#define JSON_STYLE (JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(16))

/* A string from any bytes, since jansson refuses invalid UTF-8; null for NULL. */
static inline json_t *json_text(const char *text)
{
    size_t size = text ? 3 * strlen(text) + 1 : 0;
    AUTO_FREE char *valid = text ? shortage_malloc(size) : NULL;

    if (!text)
        return json_null();
    return valid ? json_string(text_valid(valid, size, text)) : NULL;
}

/* With at most so many digits after the point; null for NAN. */
static inline json_t *json_rounded(double value, int digits)
{
    double scale = pow(10, digits);

    return isfinite(value) ? json_real(round(value * scale) / scale) : json_null();
}

static inline json_t *json_integer_if(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

/* Nanoseconds as seconds. */
static inline json_t *json_seconds(int64_t time)
{
    return json_real((double)((long double)time / SEC));
}

/* A member that is a string, or "". */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

/* A member that is a number, or NAN. */
static inline double json_number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);

    return json_is_number(number) ? json_number_value(number) : NAN;
}

/* A member that is an integer, or -1. */
static inline int json_integer_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_integer(value) ? (int)json_integer_value(value) : -1;
}

/* Seconds as nanoseconds, to the microsecond, which is all that a double holds of a date; or 0. */
static inline int64_t json_time(const json_t *seconds)
{
    return llround(json_number_value(seconds) * 1e6) * USEC;
}

static inline int64_t json_time_at(const json_t *object, const char *key)
{
    return json_time(json_object_get(object, key));
}
