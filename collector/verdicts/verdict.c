/* Boils a report down to a verdict, and writes that. */
#include "collector/verdicts/verdict.h"

#include "base/hash.h"
#include "collector/report/report.h"

int64_t verdict_basis(const struct thresholds *thresholds)
{
    uint64_t hash = hash_text(0, PACKAGE_VERSION);

    for (size_t i = 0; i < THRESHOLD_COUNT; i++) {
        uint64_t bits;

        memcpy(&bits, &thresholds->of[i], sizeof(bits));
        hash = hash_number(hash, bits);
    }
    return (int64_t)hash;
}

/* The bound leaves room for sums. What is not known is 0. */
static struct db_value microseconds(double seconds)
{
    return DB_INT(llround(fmin(fmax(seconds * 1e6, 0), 0x1p59)));
}

/* Without a scheduler's word, a job is taken to hold a CPU for each rank, or as many as it used. */
static double cpus_of(const json_t *report)
{
    const json_t *cpus = json_object_get(json_object_get(report, "account"), "cpus"), *launch;
    double given = json_number_at(cpus, "given"), held = fmax(json_number_at(cpus, "used"), 1);
    size_t i;

    json_array_foreach (json_object_get(report, "launches"), i, launch)
        held = fmax(held, json_number_at(launch, "size"));
    return given > 0 ? given : held;
}

static void add_up(struct verdict *verdict, const json_t *report)
{
    const json_t *finding;
    size_t i;

    verdict->findings = json_incref(json_object_get(report, "findings"));
    json_array_foreach (verdict->findings, i, finding)
        verdict->lost += fmax(json_number_at(finding, "seconds_lost"), 0);
    verdict->lost = fmin(verdict->lost, json_number_at(json_object_get(report, "account"), "wall"));
    verdict->waste = verdict->lost * cpus_of(report);
}

static double sampled_seconds(const json_t *report)
{
    const json_t *cpus = json_object_get(json_object_get(report, "account"), "cpus");

    return fmax(json_number_at(cpus, "seconds"), 0);
}

static bool has_culprit(const json_t *findings)
{
    const json_t *finding;
    size_t i;

    json_array_foreach (findings, i, finding) {
        if (json_is_object(json_object_get(finding, "culprit")))
            return true;
    }
    return false;
}

static int add_veiled(struct db *db, const struct thresholds *thresholds, int64_t now,
                      struct verdict *verdict)
{
    const struct viewer owner = {
        .known = true,
        .uid = (uid_t)db_number(db, "SELECT uid FROM jobs WHERE id = ?1", DB_INT(verdict->job))};
    AUTO_JSON json_t *report = NULL;
    int r = report_make(db, verdict->job, thresholds, &owner, now, &report);

    if (r == 0 && !json_equal(json_object_get(report, "findings"), verdict->findings))
        verdict->veiled = json_incref(json_object_get(report, "findings"));
    return r;
}

int verdict_make(struct db *db, const struct thresholds *thresholds, int64_t now,
                 struct verdict *verdict)
{
    const struct viewer admin = {.known = true, .admin = true};
    int64_t before =
        db_number(db, "SELECT sampled FROM verdicts WHERE job = ?1", DB_INT(verdict->job));
    AUTO_JSON json_t *report = NULL;
    int r = report_make(db, verdict->job, thresholds, &admin, now, &report);

    verdict->basis = verdict_basis(thresholds);
    if (r < 0)
        return r;
    /* Retention has taken samples, so the earlier verdict knows better. */
    verdict->sampled = sampled_seconds(report);
    if (verdict->sampled * 1e6 < (double)before * VERDICTS_SAMPLES_KEPT)
        return 0;
    add_up(verdict, report);
    json_decref(TAKE(report));
    r = has_culprit(verdict->findings) ? add_veiled(db, thresholds, now, verdict) : 0;
    if (r < 0)
        verdict_free(verdict);
    return r;
}

/* The first of a kind is the costliest, and gives the summary and the culprit. */
static void keep_findings(struct db *db, int64_t job, bool veiled, const json_t *findings)
{
    const json_t *finding, *node;
    size_t place, i;

    json_array_foreach (findings, place, finding) {
        const json_t *culprit = json_object_get(finding, "culprit");
        const char *name = json_string_value(json_object_get(culprit, "name"));
        struct db_value kind = DB_TEXT(json_text_at(finding, "kind"));
        struct db_value lost = microseconds(json_number_at(finding, "seconds_lost"));

        db_run(db,
               "INSERT INTO verdict_findings VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
               " ON CONFLICT (job, veiled, kind) DO UPDATE SET lost = lost + ?5",
               DB_INT(job), DB_INT(veiled), kind, DB_INT(place), lost,
               DB_TEXT(json_text_at(finding, "summary")));
        json_array_foreach (json_object_get(finding, "nodes"), i, node) {
            db_run(db,
                   "INSERT INTO verdict_nodes SELECT ?1, ?2, ?3, nodes.id, ?5, ?6, stop"
                   " FROM nodes, jobs WHERE nodes.name = ?4 AND jobs.id = ?1"
                   " ON CONFLICT (job, veiled, kind, node) DO UPDATE SET lost = lost + ?5,"
                   " culprit = coalesce(culprit, ?6)",
                   DB_INT(job), DB_INT(veiled), kind, DB_TEXT(json_string_value(node)), lost,
                   DB_TEXT(name));
        }
    }
}

void verdict_keep(struct db *db, const struct verdict *verdict)
{
    struct db_value job = DB_INT(verdict->job);

    db_run(db, "DELETE FROM verdicts_due WHERE id = ?1", DB_INT(verdict->due));
    if (!verdict->findings) {
        db_run(db, "UPDATE verdicts SET basis = ?2 WHERE job = ?1", job, DB_INT(verdict->basis));
        return;
    }
    /* The job may have been deleted or have gone on meanwhile. */
    if (!db_run(db,
                "INSERT OR REPLACE INTO verdicts SELECT id, ?2, ?3, ?4, ?5, ?6 FROM jobs"
                " WHERE id = ?1 AND stop NOTNULL",
                job, DB_INT(verdict->basis), microseconds(verdict->sampled),
                DB_INT(verdict->veiled != NULL), microseconds(verdict->lost),
                microseconds(verdict->waste)))
        return;
    db_run(db, "DELETE FROM verdict_findings WHERE job = ?1", job);
    db_run(db, "DELETE FROM verdict_nodes WHERE job = ?1", job);
    keep_findings(db, verdict->job, false, verdict->findings);
    keep_findings(db, verdict->job, true, verdict->veiled);
}

void verdict_free(struct verdict *verdict)
{
    json_decref(TAKE(verdict->findings));
    json_decref(TAKE(verdict->veiled));
}
