/*
 * A finding: one cause of lost time. Failure is sticky, so a detector fills one in and checks
 * nothing; the report fails as a whole when memory runs out.
 */
#pragma once

#include "analysis/report-input.h"
#include "base/buf.h"

enum finding_kind {
#define FINDING(kind, name, detector) FINDING_##kind,
#include "analysis/finding-list.h"
#undef FINDING
    FINDING_KIND_COUNT
};

/* As in collector/api/route.h. */
#define FINDING_SHAPE                                                                              \
    "{kind:string launch:integer? ranks:[integer] nodes:[string] from:number to:number"            \
    " seconds_lost:number culprit:{name:string? pid:integer? kind:string user:string?"             \
    " job:string?}? signature:string? summary:string advice:string"                                \
    " evidence:[{name:string value:number? unit:string? track:string? text:string}]"               \
    " details:object?}"

struct finding {
    enum finding_kind kind;
    int launch;                /* -1 if it is of the whole job */
    ARRAY(int32_t) ranks;      /* where the cause lies */
    ARRAY(const char *) nodes; /* theirs, by names that the input holds */
    int64_t from, to;
    double seconds_lost; /* by which the job took longer: wall time, not a sum over ranks */
    bool fatal;          /* it ended the job, so it comes before any that only slowed it */
    struct culprit culprit;
    char signature[JOB_TEXT_SIZE]; /* empty for none */
    struct buf summary;            /* sentences, for buf_printf() */
    struct buf advice;
    json_t *evidence;
    json_t *details; /* an object of the kind's own, or NULL */
    bool failed;
};

const char *finding_kind_name(enum finding_kind kind);
/* The kind of that name, or -EINVAL. */
int finding_kind_find(const char *name);

void finding_free(struct finding *finding);

/* Each may be given more than once, and in any order. */
void finding_add_node(struct finding *finding, const struct input_node *node);
void finding_add_number(struct finding *finding, int32_t rank);
/* Adds its number and its node. */
void finding_add_rank(struct finding *finding, const struct report_input *input,
                      const struct input_launch *launch, const struct input_rank *rank);

/* One measured fact. `value` may be NAN; `unit` may be NULL, and so may the `track` that shows it.
 */
void finding_add_evidence(struct finding *finding, const char *name, double value, const char *unit,
                          const char *track, const char *format, ...) PRINTF_LIKE(6, 7);

/* As in "rank 17 on n042", or "ranks 0-3,8,12,16 and 205 more on 53 nodes". */
const char *finding_where(struct finding *finding, char text[REPORT_TEXT_SIZE]);

/* In FINDING_SHAPE. NULL if anything failed. */
json_t *finding_json(struct finding *finding);

/* Quantities for sentences, as in "4.1 s", "12 min" and "1.5 GiB". */
const char *seconds_text(char text[REPORT_TEXT_SIZE], double seconds);
const char *bytes_text(char text[REPORT_TEXT_SIZE], double bytes);

/* The same in room that lasts to the end of the block. */
#define WHERE(finding) finding_where(finding, (char[REPORT_TEXT_SIZE]){0})
#define SECONDS(seconds) seconds_text((char[REPORT_TEXT_SIZE]){0}, seconds)
#define BYTES(bytes) bytes_text((char[REPORT_TEXT_SIZE]){0}, bytes)
