/* Asks for series, and parses the JSON lines of the answer. */
#include "collector/engine/export.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define EXACT_DIGITS 18

const char *export_text(const struct export_line *line, const char *label)
{
    return json_string_value(json_object_get(line->labels, label)) ?: "";
}

uint64_t export_number(const struct export_line *line, const char *label)
{
    return strtoull(export_text(line, label), NULL, 10);
}

/*
 * The engine remembers for 10 s which series a selector matched, and so would miss new ones. The
 * last condition holds for all series, and makes the selector one that it has not seen.
 */
void export_select(struct buf *form, const char *name, const char *conditions, ...)
{
    AUTO_FREE char *selector = NULL;
    AUTO_FREE char *inner = NULL;
    va_list arguments;

    va_start(arguments, conditions);
    if (vasprintf(&inner, conditions, arguments) < 0)
        inner = NULL;
    va_end(arguments);
    if (inner)
        selector = text_format("%s{%s,fresh!=\"%" PRIx64 "\"}", name, inner, hash_unique());
    form->failed |= !selector;
    buf_printf(form, "match[]=");
    for (const char *at = selector; at && *at; at++) {
        if (isalnum((unsigned char)*at))
            buf_put_u8(form, (uint8_t)*at);
        else
            buf_printf(form, "%%%02x", (unsigned char)*at);
    }
    buf_put_u8(form, '&');
}

/* Nearly all are plain integers, for which strtod() is slow. NULL if there is no number. */
static const char *read_number(const char *text, int64_t *number)
{
    const char *at = text;
    char *end;
    double value;

    for (*number = 0; isdigit((unsigned char)*at) && at - text < EXACT_DIGITS; at++)
        *number = *number * 10 + (*at - '0');
    if (at > text && (*at == ',' || *at == ']'))
        return at;
    value = strtod(text, &end);
    if (end == text || !(fabs(value) < 1e18))
        return NULL;
    *number = llround(value);
    return end;
}

/* Gives what follows the list, or NULL. */
static const char *read_list(const char *at, const char *start, struct export_line *line,
                             bool stamps)
{
    size_t count = 0;

    at = at ? text_after(at, start) : NULL;
    while (at && *at != ']') {
        if (count == line->samples.count && (stamps || !array_add(&line->samples)))
            return NULL;
        at =
            read_number(at + (count > 0 && *at == ','), stamps ? &line->samples.items[count].stamp
                                                               : &line->samples.items[count].value);
        count++;
    }
    return at && count == line->samples.count ? at + 1 : NULL;
}

static int read_lines(const struct endpoint *endpoint, struct export_line *line,
                      export_visit *visit, void *data, struct error *err)
{
    const char *at = (const char *)endpoint->answer.data, *end = at + endpoint->answer.size;

    while (at < end) {
        AUTO_JSON json_t *labels = NULL;
        json_error_t parsed;
        int r;

        at = text_after(at, "{\"metric\":");
        if (at)
            labels = json_loadb(at, (size_t)(end - at), JSON_DISABLE_EOF_CHECK, &parsed);
        line->samples.count = 0;
        at = read_list(labels ? at + parsed.position : NULL, ",\"values\":[", line, false);
        at = read_list(at, ",\"timestamps\":[", line, true);
        at = at ? text_after(at, "}\n") : NULL;
        if (!at)
            return error_set(err, EPROTO,
                             "%s does not answer as VictoriaMetrics does; check the address that "
                             "'%s' names",
                             endpoint->address->url, endpoint->address->key);
        line->labels = labels;
        r = visit(line, data);
        if (r < 0)
            return error_system(err, r, "cannot take the engine's answer");
    }
    return 0;
}

int export_run(struct endpoint *endpoint, struct buf *form, int64_t first, int64_t last,
               export_visit *visit, void *data, struct error *err)
{
    static const char *const headers[] = {NULL};
    struct export_line line = {0};
    int r;

    /* It reads them as fractions and rounds down, so half a millisecond keeps each exact. */
    first = MAX(first, 1);
    last = MAX(last, first);
    buf_printf(form, "start=%" PRId64 ".%03d5&end=%" PRId64 ".%03d5", first / 1000,
               (int)(first % 1000), last / 1000, (int)(last % 1000));
    r = endpoint_post(endpoint, headers, form, err);
    buf_clear(form);
    if (r == 0)
        r = read_lines(endpoint, &line, visit, data, err);
    free(line.samples.items);
    return r;
}
