/* A job's report, for `rankmon report` and the end of `rankmon run`. */
#pragma once

#include "cli/client.h"

/*
 * The changes to a collector's thresholds, as one list that the caller frees; NULL when out of
 * memory. The collector of a run folder has no configuration, so with `own` this user's come first.
 * Then come the lists `of_run` and `asked`, each of which may be NULL.
 */
char *report_thresholds(bool own, const char *of_run, const char *asked);

int report_fetch(struct client *client, const char *job, const char *thresholds, json_t **report,
                 struct error *err);

/* Prints what fits one screen, or with `whole` every rank and finding, with the evidence. */
int report_print(const json_t *report, bool whole, FILE *to, struct error *err);

/* report-findings.c: the findings' part of that, within so many lines unless it is `whole`. */
void report_print_findings(const json_t *report, bool whole, int lines, FILE *to);

/* Prints text after `first`, folded at blanks and made harmless. Gives the lines; `to` may be NULL.
 */
int report_print_folded(FILE *to, const char *first, const char *text);
