/* Reads a filter of kinds, and describes a job's kept findings. */
#include "collector/api/verdicts.h"

#include "analysis/finding.h"

static int refuse_kind(struct request *request, bool takes_none, const char *word)
{
    AUTO(buf_free) struct buf known = {0};

    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        buf_printf(&known, "%s%s", kind ? "," : "", finding_kind_name(kind));
    if (known.failed)
        return refuse_work(request, -ENOMEM);
    return refuse_parameter(request, "finding: '%.60s' is not a kind; give any%s, or some of %.*s",
                            word, takes_none ? ", none" : "", (int)known.size, (char *)known.data);
}

static int check_kind(struct request *request, const char *word, void *takes_none)
{
    return finding_kind_find(word) < 0 ? refuse_kind(request, *(bool *)takes_none, word) : 0;
}

int request_kinds(struct request *request, bool takes_none, const char **kinds)
{
    const char *text = request_text(request, "finding");
    int r = 0;

    if (!text)
        return 0;
    if (!text_equal(text, "any") && !(takes_none && text_equal(text, "none")))
        r = request_each(request, "finding", check_kind, &takes_none);
    if (r == 0)
        *kinds = text;
    return r;
}

json_t *row_lost(sqlite3_stmt *row, int column)
{
    return row_is_null(row, column) ? json_null()
                                    : json_rounded(sqlite3_column_double(row, column) / 1e6, 6);
}

static void add_findings(struct request *request, int64_t job, json_t *findings, json_t *kinds)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(request->db,
                  "SELECT kind, f.lost, summary FROM verdicts v JOIN verdict_findings f USING (job)"
                  " WHERE job = ?3 AND " SQL_FOR_VIEWER " ORDER BY place",
                  VIEWER(request), DB_INT(job));

    while (db_next(request->db, rows)) {
        json_t *finding = json_pack("{ss so so}", "kind", row_text(rows, 0), "seconds_lost",
                                    row_lost(rows, 1), "summary", json_text(row_text(rows, 2)));

        request->body.failed |= json_array_append_new(findings, finding) < 0 ||
                                json_array_append(kinds, json_object_get(finding, "kind")) < 0;
    }
}

void verdict_describe(struct request *request, int64_t job, json_t *description)
{
    AUTO_ROWS sqlite3_stmt *row =
        db_select(request->db, "SELECT lost, waste FROM verdicts WHERE job = ?1", DB_INT(job));
    bool judged = db_next(request->db, row);
    AUTO_JSON json_t *findings = judged ? json_array() : json_null();
    AUTO_JSON json_t *kinds = judged ? json_array() : json_null();
    AUTO_JSON json_t *members = NULL;

    if (judged)
        add_findings(request, job, findings, kinds);
    members = json_pack("{so so sO sO}", "seconds_lost", judged ? row_lost(row, 0) : json_null(),
                        "waste", judged ? row_lost(row, 1) : json_null(), "finding_kinds", kinds,
                        "findings", findings);
    request->body.failed |= json_object_update(description, members) < 0;
}
