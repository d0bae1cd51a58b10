/* The finding mpi_error: what `run --check` found, which came with the launch's trace. */
#include "analysis/report.h"

static const char *text_or_none(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* What came with a trace is its importer's word, so only what fits a finding's shape is taken. */
static void take_imported(struct inquiry *inquiry, const json_t *given)
{
    const struct input_launch *launch = inquiry->launch;
    const json_t *ranks = json_object_get(given, "ranks");
    const json_t *evidence = json_object_get(given, "evidence");
    json_t *details = json_object_get(given, "details");
    int kind = finding_kind_find(json_text_at(given, "kind"));
    struct finding *finding = kind < 0 ? NULL : inquiry_add(inquiry, (enum finding_kind)kind);
    double from = json_number_at(given, "from"), to = json_number_at(given, "to");

    if (!finding)
        return;
    finding->fatal = true;
    if (from > 0 && from <= to && to < (double)(INT64_MAX / SEC)) {
        finding->from = json_time_at(given, "from");
        finding->to = json_time_at(given, "to");
    }
    finding->seconds_lost = fmin(fmax(json_number_at(given, "seconds_lost"), 0),
                                 seconds_between(launch->start, launch->end));
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        int32_t number = (int32_t)json_integer_value(json_array_get(ranks, i));
        const struct input_rank *rank = launch_find_rank(launch, number);

        if (rank)
            finding_add_rank(finding, inquiry->input, launch, rank);
        else
            finding_add_number(finding, number);
    }
    for (size_t i = 0; i < json_array_size(evidence); i++) {
        const json_t *fact = json_array_get(evidence, i);

        finding_add_evidence(finding, json_text_at(fact, "name"), json_number_at(fact, "value"),
                             text_or_none(fact, "unit"), text_or_none(fact, "track"), "%s",
                             json_text_at(fact, "text"));
    }
    text_copy(finding->signature, sizeof(finding->signature), json_text_at(given, "signature"));
    buf_printf(&finding->summary, "%s", json_text_at(given, "summary"));
    buf_printf(&finding->advice, "%s", json_text_at(given, "advice"));
    finding->details = json_is_object(details) ? json_incref(details) : NULL;
}

void detect_mpi_errors(struct inquiry *inquiry)
{
    const json_t *imported = inquiry->launch->imported;

    for (size_t i = 0; i < json_array_size(imported); i++)
        take_imported(inquiry, json_array_get(imported, i));
}
