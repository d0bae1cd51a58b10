/* Derives metrics from the catalogue, by Prometheus's conventions: base units, named at the end. */
#include "wire/metric-names.h"

#include "base/text.h"

static const struct unit {
    const char *name;
    const char *suffix;
    double scale;
} units[] = {
    {"%", "_ratio", 0.01},
    {"ratio", "_ratio", 1},
    {"B", "_bytes", 1},
    {"1/s", "_per_second", 1},
    {"B/s", "_bytes_per_second", 1},
    {"s", "_seconds", 1},
    {"Hz", "_hertz", 1},
    {"W", "_watts", 1},
};

/* Less a first word that only repeats the scope. */
static const char *short_name(const struct track *track, const char *scope)
{
    const char *rest = text_after(track->name, scope);

    return rest && *rest == '_' ? rest + 1 : track->name;
}

struct metric metric_of(const struct track *track, enum scope scope)
{
    struct unit unit = {.suffix = "", .scale = 1};
    struct metric metric;

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_equal(units[i].name, track->unit))
            unit = units[i];
    }
    snprintf(metric.name, sizeof(metric.name), "rankmon_%s_%s%s", scope_name(scope),
             short_name(track, scope_name(scope)), unit.suffix);
    metric.scale = unit.scale;
    return metric;
}

const char *metric_label(const char *label)
{
    return text_equal(label, "job") ? "job_id" : label;
}
