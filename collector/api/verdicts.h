/* What the routes that show kept findings share. */
#pragma once

#include "collector/api/request.h"

/* The viewer is always ?1 and ?2. */
#define VIEWER(request)                                                                            \
    DB_INT((request)->viewer.admin), DB_INT_IF((request)->viewer.known, (request)->viewer.uid)
#define SQL_VISIBLE "(?1 OR uid = ?2)"

/* Whether the row `f` of a job's findings or nodes is for this viewer; `v` is the job's verdict. */
#define SQL_FOR_VIEWER "f.veiled = (v.veiled AND NOT ?1)"

/* Whether the kind of the row `f` is among `kinds`, which came from request_kinds(). */
#define SQL_KIND_AMONG(kinds)                                                                      \
    "(" kinds " = 'any' OR instr(',' || " kinds " || ',', ',' || f.kind || ','))"

/* Sets `kinds` to the parameter `finding`, if given: kinds with commas, "any", or perhaps "none".
 */
int request_kinds(struct request *request, bool takes_none, const char **kinds);

/* Microseconds as seconds; null for NULL. */
json_t *row_lost(sqlite3_stmt *row, int column);

/* Adds "findings", "finding_kinds", "seconds_lost" and "waste" to a job's description. */
void verdict_describe(struct request *request, int64_t job, json_t *description);
