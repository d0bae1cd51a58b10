/* The flags of a checked run. */
#include "base/timetext.h"
#include "cli/run/check.h"
#include "trace/log-checks.h"

#include <strings.h>

/* The signature itself, or those of which it is the first parts, as GLOBAL:DEADLOCK is. */
static uint32_t signatures_named(const char *text)
{
    size_t length = strlen(text);
    uint32_t named = 0;

    for (enum check_signature one = 0; one < CHECK_SIGNATURE_COUNT; one++) {
        const char *name = check_signature_name(one);

        if (strncasecmp(name, text, length) == 0 && (!name[length] || name[length] == ':'))
            named |= CHECK_BIT(one);
    }
    return named;
}

static int parse_timeout(const struct check_options *options, int64_t *timeout, struct error *err)
{
    const char *text = options->timeout ? options->timeout : CHECK_TIMEOUT_DEFAULT;

    *timeout = 0;
    return text_equal(text, "off") ? 0 : duration_parse(text, timeout, err);
}

int check_options_check(const struct check_options *options, struct error *err)
{
    bool skips = options->skipped && *options->skipped;
    int64_t timeout;

    if (!options->on && (skips || options->timeout))
        return error_set(err, EINVAL, "--%s needs --check",
                         skips ? "skip-check" : "deadlock-timeout");
    if (parse_timeout(options, &timeout, err) < 0)
        return error_set(err, EINVAL, "--deadlock-timeout: %s", err->text);
    for (const char **text = options->skipped; skips && *text; text++) {
        if (!signatures_named(*text))
            return error_set(err, EINVAL,
                             "--skip-check: '%s' is no signature; 'man rankmon-check' lists them",
                             *text);
    }
    return 0;
}

uint32_t check_options_signatures(const struct check_options *options)
{
    uint32_t signatures = CHECK_BIT(CHECK_SIGNATURE_COUNT) - 1;

    for (const char **text = options->skipped; text && *text; text++)
        signatures &= ~signatures_named(*text);
    return signatures;
}

int64_t check_options_timeout(const struct check_options *options)
{
    int64_t timeout;

    parse_timeout(options, &timeout, NULL);
    return check_options_signatures(options) & CHECK_BIT(CHECK_NO_PROGRESS) ? timeout : 0;
}

void check_options_export(const struct check_options *options, struct variables *variables)
{
    if (options->on)
        variables_put(variables,
                      text_format(CHECK_VARIABLE "=%" PRIu32, check_options_signatures(options)));
}
