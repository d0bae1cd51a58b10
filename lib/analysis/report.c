/* Runs the detectors on each launch, and puts the report together. */
#include "analysis/report-account.h"

static void (*const detectors[])(struct inquiry *inquiry) = {
#define FINDING(kind, name, detector) detector,
#include "analysis/finding-list.h"
#undef FINDING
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

static int examine(struct inquiry *inquiry, const struct input_launch *launch, json_t *launches,
                   json_t *ranks)
{
    AUTO(delays_free) struct delays delays = {0};

    if (delays_find(inquiry->input, launch, &delays) < 0 ||
        account_launch(&delays, launches, ranks) < 0)
        return -ENOMEM;
    inquiry->launch = launch;
    inquiry->delays = &delays;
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
