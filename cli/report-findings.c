/* Prints a report's findings, as many of them in full as there is room for. */
#include "analysis/finding.h"
#include "cli/report.h"

#include <time.h>

#define INDENT "   "

static void say_time(struct buf *line, double seconds, bool with_date)
{
    char text[REPORT_TEXT_SIZE] = "?";
    struct tm parts;

    if (isfinite(seconds) && localtime_r(&(time_t){(time_t)seconds}, &parts))
        strftime(text, sizeof(text), with_date ? "%F %T" : "%T", &parts);
    buf_printf(line, "%s", text);
}

static void say_heading(const json_t *report, const json_t *finding, struct buf *line)
{
    double wall = json_number_at(json_object_get(report, "account"), "wall");
    double lost = json_number_at(finding, "seconds_lost");
    bool with_date = wall * SEC > DAY;

    buf_printf(line, "%s", json_text_at(finding, "kind"));
    if (json_text_at(finding, "signature")[0])
        buf_printf(line, " %s", json_text_at(finding, "signature"));
    if (json_array_size(json_object_get(report, "launches")) > 1 &&
        json_integer_at(finding, "launch") >= 0)
        buf_printf(line, " in launch %d", json_integer_at(finding, "launch"));
    buf_printf(line, ": ");
    if (lost > 0 && wall > 0)
        buf_printf(line, "%s lost (%.0f%% of the job), ", SECONDS(lost), 100 * lost / wall);
    buf_printf(line, "from ");
    say_time(line, json_number_at(finding, "from"), with_date);
    buf_printf(line, " to ");
    say_time(line, json_number_at(finding, "to"), with_date);
}

static void say_call(const json_t *call, struct buf *line)
{
    const json_t *ranks = json_object_get(call, "ranks");
    size_t count = json_array_size(ranks);

    if (count > 0)
        buf_printf(line, "rank %d", (int)json_integer_value(json_array_get(ranks, 0)));
    if (count > 1)
        buf_printf(line, " and %zu more", count - 1);
    buf_printf(line, "%s%s", count > 0 ? ": " : "", json_text_at(call, "call"));
    if (json_text_at(call, "function")[0])
        buf_printf(line, " in %s", json_text_at(call, "function"));
    if (json_text_at(call, "file")[0])
        buf_printf(line, " at %s:%d", json_text_at(call, "file"), json_integer_at(call, "line"));
}

static int print_line(FILE *to, const char *first, struct buf *line)
{
    int lines = line->data ? report_print_folded(to, first, (const char *)line->data) : 0;

    buf_free(line);
    return lines;
}

/* The evidence of a hang is who waits for whom, so it is never left out. `to` may be NULL. */
static int print_finding(const json_t *report, size_t place, bool whole, FILE *to)
{
    const json_t *finding = json_array_get(json_object_get(report, "findings"), place);
    const json_t *calls = json_object_get(json_object_get(finding, "details"), "calls");
    const json_t *evidence = json_object_get(finding, "evidence");
    bool is_hang = text_equal(json_text_at(finding, "kind"), finding_kind_name(FINDING_HANG));
    size_t most = whole ? SIZE_MAX : REPORT_FACTS_SHOWN;
    struct buf line = {0};
    char number[REPORT_TEXT_SIZE];
    int lines;

    snprintf(number, sizeof(number), "%zu. ", place + 1);
    say_heading(report, finding, &line);
    lines = print_line(to, number, &line);
    lines += report_print_folded(to, INDENT, json_text_at(finding, "summary"));
    for (size_t i = 0; i < MIN(json_array_size(calls), most); i++) {
        say_call(json_array_get(calls, i), &line);
        lines += print_line(to, INDENT "- ", &line);
    }
    for (size_t i = 0; (whole || is_hang) && i < MIN(json_array_size(evidence), most); i++)
        lines +=
            report_print_folded(to, INDENT "- ", json_text_at(json_array_get(evidence, i), "text"));
    return lines + report_print_folded(to, INDENT, json_text_at(finding, "advice"));
}

static void print_rest(const json_t *findings, size_t first, FILE *to)
{
    size_t count = json_array_size(findings), named = MIN(count, first + REPORT_FINDINGS_NAMED);
    struct buf line = {0};

    for (size_t i = first; i < named; i++)
        buf_printf(&line, "%s%s", i > first ? ", " : "",
                   json_text_at(json_array_get(findings, i), "kind"));
    if (named < count)
        buf_printf(&line, " and %zu more", count - named);
    buf_printf(&line, "; 'rankmon report --all' gives each.");
    print_line(to, "Also: ", &line);
}

void report_print_findings(const json_t *report, bool whole, int lines, FILE *to)
{
    const json_t *findings = json_object_get(report, "findings");
    size_t count = json_array_size(findings), shown = 0;

    if (count == 0)
        fputs("No findings.\n", to);
    for (; shown < count; shown++) {
        /* Someone who asked for a check wants every error that it found. */
        bool wanted = whole || shown == 0 ||
                      text_equal(json_text_at(json_array_get(findings, shown), "kind"),
                                 finding_kind_name(FINDING_MPI_ERROR));

        if (!wanted && print_finding(report, shown, false, NULL) + (shown + 1 < count) > lines)
            break;
        lines -= print_finding(report, shown, whole, to);
    }
    if (shown < count)
        print_rest(findings, shown, to);
}
