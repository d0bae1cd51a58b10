/* Checks the agent's flags, and turns them into its variables. */
#include "cli/agent-options.h"

#include "base/buf.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timetext.h"
#include "trace/log-format.h"

#define IO_LIBRARY "librankmon-io.so"
#define SETTING_COUNT 11

/* A flag as it was given. It has a `text`, `patterns`, or neither. */
struct setting {
    const char *flag;
    const char *variable;
    const char *text;
    const char *const *patterns;
};

struct settings {
    struct setting all[SETTING_COUNT];
};

static struct settings settings_of(const struct agent_options *options)
{
    return (struct settings){{
        {"stats", AGENT_STATS_VARIABLE, .text = options->stats ? "1" : NULL},
        {"io", NULL, .text = options->io ? "1" : NULL},
        {"cpu-time", AGENT_CPU_TIME_VARIABLE, .text = options->cpu_time ? "1" : NULL},
        {"include", AGENT_INCLUDE_VARIABLE, .patterns = options->include},
        {"exclude", AGENT_EXCLUDE_VARIABLE, .patterns = options->exclude},
        {"fold", AGENT_FOLD_VARIABLE, .patterns = options->fold},
        {"throttle", AGENT_THROTTLE_VARIABLE, .text = options->throttle},
        {"throttle-below", AGENT_THROTTLE_BELOW_VARIABLE, .text = options->throttle_below},
        {"trace-size", AGENT_SIZE_VARIABLE, .text = options->trace_size},
        {"timer", AGENT_TIMER_VARIABLE, .text = options->timer},
        {"check", NULL, .text = options->check.on ? "1" : NULL},
    }};
}

static bool is_given(const struct setting *setting)
{
    return setting->text || (setting->patterns && *setting->patterns);
}

const char **agent_options_list(const char ***list, int argc)
{
    *list = calloc((size_t)argc + 1, sizeof(**list));
    if (!*list) {
        log_error("out of memory");
        exit(EXIT_FAILURE);
    }
    return *list;
}

void agent_options_free(struct agent_options *options)
{
    free(options->include);
    free(options->exclude);
    free(options->fold);
    free(options->check.skipped);
}

static int check_patterns(const struct setting *setting, struct error *err)
{
    size_t size = 0;

    for (const char *const *pattern = setting->patterns; pattern && *pattern; pattern++)
        size += strlen(*pattern) + 1;
    if (size > PATTERNS_SIZE)
        return error_set(err, E2BIG,
                         "--%s: the patterns take more than %d bytes; join some with wildcards",
                         setting->flag, PATTERNS_SIZE);
    return 0;
}

static int check_values(const struct agent_options *options, struct error *err)
{
    const char *timer = options->timer;
    const char *throttle = options->throttle;
    int64_t number;

    if (options->trace_size && text_to_size(options->trace_size, &number, err) < 0)
        return error_set(err, EINVAL, "--trace-size: %s", err->text);
    if (options->throttle_below && duration_parse(options->throttle_below, &number, err) < 0)
        return error_set(err, EINVAL, "--throttle-below: %s", err->text);
    if (throttle && !text_equal(throttle, "off") &&
        text_to_integer(throttle, 1, INT64_MAX, &number) < 0)
        return error_set(err, EINVAL, "--throttle: '%s' is neither a number of calls nor 'off'",
                         throttle);
    if (timer && !text_equal(timer, "auto") && !text_equal(timer, "cycles") &&
        !text_equal(timer, "monotonic"))
        return error_set(err, EINVAL, "--timer: '%s' is not auto, cycles or monotonic", timer);
    if (options->stats && options->trace_size)
        return error_set(err, EINVAL, "--stats keeps no events, so leave --trace-size out");
    return check_options_check(&options->check, err);
}

int agent_options_check(const struct agent_options *options, bool tracing, struct error *err)
{
    const struct settings settings = settings_of(options);

    for (const struct setting *one = settings.all; one < settings.all + SETTING_COUNT; one++) {
        int r = check_patterns(one, err);

        if (r < 0)
            return r;
        if (!tracing && is_given(one))
            return error_set(err, EINVAL, "--%s needs the agent, which --no-trace leaves out",
                             one->flag);
    }
    return check_values(options, err);
}

static char *assignment_of(const struct setting *setting)
{
    struct buf text = {0};

    buf_printf(&text, "%s=%s", setting->variable,
               setting->text ? setting->text : *setting->patterns);
    for (size_t i = 1; setting->patterns && setting->patterns[i]; i++)
        buf_printf(&text, "%c%s", AGENT_PATTERN_SEPARATOR, setting->patterns[i]);
    if (text.failed)
        buf_free(&text);
    return (char *)text.data;
}

int agent_options_export(const struct agent_options *options, struct variables *variables,
                         struct error *err)
{
    const struct settings settings = settings_of(options);

    for (const struct setting *one = settings.all; one < settings.all + SETTING_COUNT; one++) {
        if (one->variable && is_given(one))
            variables_put(variables, assignment_of(one));
    }
    check_options_export(&options->check, variables);
    return options->io ? variables_preload(variables, IO_LIBRARY, err) : 0;
}
