/* Fills in findings, and puts them into words and JSON. */
#include "analysis/finding.h"

#include "analysis/lists.h"

#include <stdarg.h>

static const char *const kind_names[FINDING_KIND_COUNT] = {
#define FINDING(kind, name, detector) name,
#include "analysis/finding-list.h"
#undef FINDING
};

const char *finding_kind_name(enum finding_kind kind)
{
    return kind_names[kind];
}

int finding_kind_find(const char *name)
{
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (text_equal(kind_names[kind], name))
            return kind;
    }
    return -EINVAL;
}

void finding_free(struct finding *finding)
{
    free(finding->ranks.items);
    free(finding->nodes.items);
    buf_free(&finding->summary);
    buf_free(&finding->advice);
    json_decref(finding->evidence);
    json_decref(finding->details);
}

void finding_add_node(struct finding *finding, const struct input_node *node)
{
    const char **added = array_add(&finding->nodes);

    if (added)
        *added = node->name;
    finding->failed |= !added;
}

void finding_add_number(struct finding *finding, int32_t rank)
{
    int32_t *added = array_add(&finding->ranks);

    if (added)
        *added = rank;
    finding->failed |= !added;
}

void finding_add_rank(struct finding *finding, const struct report_input *input,
                      const struct input_launch *launch, const struct input_rank *rank)
{
    finding_add_number(finding, rank->rank);
    finding_add_node(finding, node_of_rank(input, launch, rank));
}

void finding_add_evidence(struct finding *finding, const char *name, double value, const char *unit,
                          const char *track, const char *format, ...)
{
    char text[REASON_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (!finding->evidence)
        finding->evidence = json_array();
    finding->failed |=
        json_array_append_new(finding->evidence,
                              json_pack("{ss so so so so}", "name", name, "value",
                                        json_rounded(value, 3), "unit", json_text(unit), "track",
                                        json_text(track), "text", json_text(text))) < 0;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void put_in_order(struct finding *finding)
{
    list_settle(&finding->ranks, list_by_number);
    list_settle(&finding->nodes, by_name);
}

static void say_ranks(const struct finding *finding, struct buf *out)
{
    size_t count = finding->ranks.count, told;

    buf_printf(out, "rank%s ", text_plural(count));
    told = list_tell_runs(out, finding->ranks.items, count, REPORT_NAMES_SHOWN);
    if (told < count)
        buf_printf(out, " and %zu more", count - told);
}

const char *finding_where(struct finding *finding, char text[REPORT_TEXT_SIZE])
{
    AUTO(buf_free) struct buf out = {0};
    size_t nodes;

    put_in_order(finding);
    nodes = finding->nodes.count;
    if (finding->ranks.count > 0) {
        say_ranks(finding, &out);
        buf_printf(&out, "%s", nodes > 0 ? " on " : "");
    }
    for (size_t i = 0; nodes <= REPORT_NAMES_SHOWN && i < nodes; i++)
        buf_printf(&out, "%s%s", i > 0 ? "," : "", finding->nodes.items[i]);
    if (nodes > REPORT_NAMES_SHOWN)
        buf_printf(&out, "%zu nodes", nodes);
    finding->failed |= out.failed;
    return text_copy(text, REPORT_TEXT_SIZE, out.data ? (const char *)out.data : "the job");
}

static json_t *text_if_any(const char *text)
{
    return json_text(text[0] ? text : NULL);
}

static json_t *culprit_json(const struct culprit *culprit)
{
    static const char *const kinds[] = {[CULPRIT_PROCESS] = "process",
                                        [CULPRIT_KTHREAD] = "kthread",
                                        [CULPRIT_HYPERVISOR] = "hypervisor",
                                        [CULPRIT_UNSEEN] = "unseen"};

    if (culprit->kind == CULPRIT_NONE)
        return json_null();
    return json_pack("{so so ss so so}", "name", text_if_any(culprit->name), "pid",
                     json_integer_if(culprit->pid > 0, culprit->pid), "kind", kinds[culprit->kind],
                     "user", text_if_any(culprit->user), "job", text_if_any(culprit->job));
}

static json_t *sentences_json(const struct buf *text)
{
    return text->failed ? NULL : json_text(text->data ? (const char *)text->data : "");
}

json_t *finding_json(struct finding *finding)
{
    AUTO_JSON json_t *ranks = json_array();
    AUTO_JSON json_t *nodes = json_array();

    put_in_order(finding);
    for (size_t i = 0; i < finding->ranks.count; i++)
        finding->failed |= json_array_append_new(ranks, json_integer(finding->ranks.items[i])) < 0;
    for (size_t i = 0; i < finding->nodes.count; i++)
        finding->failed |= json_array_append_new(nodes, json_text(finding->nodes.items[i])) < 0;
    if (finding->failed)
        return NULL;
    return json_pack(
        "{ss so sO sO so so so so so so so so so}", "kind", kind_names[finding->kind], "launch",
        json_integer_if(finding->launch >= 0, finding->launch), "ranks", ranks, "nodes", nodes,
        "from", json_seconds(finding->from), "to", json_seconds(finding->to), "seconds_lost",
        json_rounded(finding->seconds_lost, 3), "culprit", culprit_json(&finding->culprit),
        "signature", text_if_any(finding->signature), "summary", sentences_json(&finding->summary),
        "advice", sentences_json(&finding->advice), "evidence",
        finding->evidence ? json_incref(finding->evidence) : json_array(), "details",
        finding->details ? json_incref(finding->details) : json_null());
}

const char *seconds_text(char text[REPORT_TEXT_SIZE], double seconds)
{
    if (seconds >= 2.0 * HOUR / SEC)
        snprintf(text, REPORT_TEXT_SIZE, "%.1f h", seconds * SEC / HOUR);
    else if (seconds >= 5.0 * MINUTE / SEC)
        snprintf(text, REPORT_TEXT_SIZE, "%.0f min", seconds * SEC / MINUTE);
    else
        snprintf(text, REPORT_TEXT_SIZE, "%.*f s", (seconds < 10) + (seconds < 1), seconds);
    return text;
}

const char *bytes_text(char text[REPORT_TEXT_SIZE], double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;

    for (; bytes >= KIB && unit + 1 < COUNT_OF(units); unit++)
        bytes /= KIB;
    snprintf(text, REPORT_TEXT_SIZE, "%.*f %s", unit > 0 && bytes < 10, bytes, units[unit]);
    return text;
}
