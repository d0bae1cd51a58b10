/* Node names, and lists of them such as "login,n[01-16,20]". */
#pragma once

#include "base/error.h"

/* A node's name is letters, digits, '.', '-' and '_', and starts with a letter or digit. */
int node_name_check(const char *name, struct error *err);

/*
 * Calls `visit` with each name of the list in turn, and stops at its first negative result. Blanks
 * and line ends part names as commas do, so a list may be the content of a file.
 */
int hostlist_each(const char *list, int (*visit)(const char *name, void *data, struct error *err),
                  void *data, struct error *err);
