/* report.html: the page's job view and one launch's data, as one file of bounded size. */
#pragma once

#include "cli/client.h"

/*
 * It shows the longest launch. `thresholds` is a list of changes for its findings, or NULL.
 * A NULL `path` is standard output; a file is replaced whole.
 */
int html_report_write(struct client *client, const char *job, const char *thresholds,
                      const char *path, struct error *err);
