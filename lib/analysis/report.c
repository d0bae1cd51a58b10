/* Runs the detectors on each launch, and puts the report together. */
#include "analysis/report-account.h"

static void (*const detectors[])(struct inquiry *inquiry) = {
#define DETECTOR(name) name,
#include "analysis/finding-list.h"
#undef DETECTOR
};

static void inquiry_free(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->findings.count; i++)
        finding_free(&inquiry->findings.items[i]);
    free(inquiry->findings.items);
}

static int costliest_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;

    if (a->fatal != b->fatal)
        return ORDER(b->fatal, a->fatal);
    if (a->seconds_lost != b->seconds_lost)
        return ORDER(b->seconds_lost, a->seconds_lost);
    return a->launch != b->launch ? ORDER(a->launch, b->launch) : ORDER(a->kind, b->kind);
}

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

static int examine(struct inquiry *inquiry, const struct input_launch *launch, json_t *launches,
                   json_t *ranks)
{
    AUTO(delays_free) struct delays delays = {0};

    if (delays_find(inquiry->input, launch, &delays) < 0 ||
        account_launch(&delays, launches, ranks) < 0)
        return -ENOMEM;
    inquiry->launch = launch;
    inquiry->delays = &delays;
    for (size_t i = 0; i < json_array_size(launch->imported); i++)
        take_imported(inquiry, json_array_get(launch->imported, i));
    for (size_t i = 0; i < COUNT_OF(detectors); i++)
        detectors[i](inquiry);
    inquiry->delays = NULL;
    return inquiry->failed ? -ENOMEM : 0;
}

/* An error in a program's use of MPI comes before the crash or the hang that it led to. */
static int append_findings(struct inquiry *inquiry, json_t *findings)
{
    for (int errors = 1; errors >= 0; errors--) {
        for (size_t i = 0; i < inquiry->findings.count; i++) {
            struct finding *finding = &inquiry->findings.items[i];

            if ((finding->kind == FINDING_MPI_ERROR) == errors &&
                json_array_append_new(findings, finding_json(finding)) < 0)
                return -ENOMEM;
        }
        array_sort(&inquiry->findings, costliest_first);
    }
    return 0;
}

json_t *report_json(const struct report_input *input)
{
    AUTO(inquiry_free) struct inquiry inquiry = {.input = input};
    AUTO_JSON json_t *launches = json_array();
    AUTO_JSON json_t *ranks = json_array();
    AUTO_JSON json_t *findings = json_array();

    for (size_t i = 0; i < input->launches.count; i++) {
        if (examine(&inquiry, &input->launches.items[i], launches, ranks) < 0)
            return NULL;
    }
    if (append_findings(&inquiry, findings) < 0)
        return NULL;
    return json_pack("{so sO sO sO so}", "account", account_job(input, launches), "launches",
                     launches, "ranks", ranks, "findings", findings, "notes", account_notes(input));
}
