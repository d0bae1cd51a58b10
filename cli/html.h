/* report.html: the page's job view and one launch's data, as one file of bounded size. */
#pragma once

#include "cli/client.h"

/* A NULL `launch` is the longest. A NULL `path` is standard output; a file is replaced whole. */
int html_report_write(struct client *client, const char *job, const int *launch, const char *path,
                      struct error *err);
