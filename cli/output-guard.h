/* What an output may replace. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/*
 * Gives 1 if there is something at `path` that may be replaced, and 0 if it is missing or empty.
 * If the `whole` folder is to go, it must hold nothing of the user's.
 */
int output_guard_folder(const char *path, bool force, bool whole, struct error *err);

/* Gives 0 if nothing is at `path`, or a JSON trace of rankmon's that may be replaced. */
int output_guard_file(const char *path, bool force, struct error *err);

/* Makes the folder, with the marker which tells that rankmon wrote it. */
int output_guard_mark(const char *path, struct error *err);
