/* Makes a launch's findings, and says what could not be checked. */
#include "cli/run/check.h"

#include "analysis/check.h"
#include "base/log.h"

int check_findings(struct log_launch *launch, int number, json_t **findings, struct error *err)
{
    struct check_result result;

    if (check_launch(launch, number, &result) < 0)
        return error_memory(err);
    if (!result.findings)
        return 0;
    if (result.unchecked)
        log_warning(
            "%d rank%s left no readable check file, so errors there may be missed; check the "
            "free space and 'ulimit -f'",
            result.unchecked, text_plural(result.unchecked));
    if (result.cut)
        log_warning(
            "the messages and collectives of %d rank%s were checked only in part, because a "
            "check file reached %d MiB or %d threads, filled the disk or is damaged; check a "
            "shorter run",
            result.cut, text_plural(result.cut), (int)(CHECK_LOG_SIZE_MAX / MIB),
            CHECK_THREADS_MAX);
    if (result.blind)
        log_warning("the messages and collectives of %d rank%s were not checked, because they use "
                    "calls that MPI 4 added",
                    result.blind, text_plural(result.blind));
    if (result.overflowed)
        log_warning("only the first %d different errors are reported; mend them, or use "
                    "--skip-check",
                    CHECK_ERRORS_MAX);
    *findings = result.findings;
    return 0;
}

void check_tell_findings(const json_t *findings)
{
    const json_t *finding, *call;
    size_t i, k;

    json_array_foreach (findings, i, finding) {
        log_warning("%s: %s", json_text_at(finding, "signature"), json_text_at(finding, "summary"));
        json_array_foreach (json_object_get(finding, "evidence"), k, call)
            log_info("  %s", json_text_at(call, "text"));
    }
}
