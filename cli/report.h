/* A job's report, for `rankmon report` and the end of `rankmon run`. */
#pragma once

#include "cli/client.h"

/*
 * Asks for it. The collector of a run folder has no configuration, so with `own_thresholds` those
 * of this user's are sent along. `thresholds` is a list of changes to them, or NULL.
 */
int report_fetch(struct client *client, const char *job, bool own_thresholds,
                 const char *thresholds, json_t **report, struct error *err);

/* Prints what fits one screen, or with `whole` every rank and finding, with the evidence. */
int report_print(const json_t *report, bool whole, FILE *to, struct error *err);

/* report-findings.c: the findings' part of that, within so many lines unless it is `whole`. */
void report_print_findings(const json_t *report, bool whole, int lines, FILE *to);

/* Prints text after `first`, folded at blanks and made harmless. Gives the lines; `to` may be NULL.
 */
int report_print_folded(FILE *to, const char *first, const char *text);
