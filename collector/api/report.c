/* The route /jobs/{job}/report. */
#include "collector/report/report.h"
#include "collector/api/routes.h"

static int answer_report(struct request *request)
{
    struct thresholds thresholds = status_thresholds(request->status);
    const char *changes = request_text(request, "thresholds");
    AUTO_JSON json_t *report = NULL;
    AUTO_JSON json_t *answer = NULL;
    struct error err;
    int64_t job;
    int r = find_job(request, request->subject, &job);

    if (r < 0)
        return r;
    if (changes && thresholds_change(&thresholds, changes, &err) < 0)
        return refuse_parameter(request, "thresholds: %s", err.text);
    r = report_make(request->db, job, &thresholds, &request->viewer, request->now, &report);
    if (r == -ETIME)
        return refuse(request, 400, "too_much_work",
                      "the job has too many samples for one report; /api/v1/jobs/JOB has its "
                      "ranks' totals, and /api/v1/query its tracks");
    if (r < 0)
        return refuse_work(request, r);
    answer = json_pack("{so}", "job", job_describe(request, job));
    return request_answer(request, json_object_update(answer, report) < 0 ? NULL : TAKE(answer));
}

const struct route report_route = {
    .path = "/api/v1/jobs/{job}/report",
    .summary = "Where a job's time went, and why, as 'rankmon report --json' gives it",
    .parameters = PARAMETERS(PARAMETER(
        "thresholds", "Other thresholds for this report, as in lost_share=2%,hang_timeout=10s")),
    .answer = "{job:{" JOB_MEMBERS "} " REPORT_MEMBERS "}",
    .run = answer_report,
};
