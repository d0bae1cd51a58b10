/* Writes a thread's cells as JSON: runs of one state, as pairs of numbers or as text. */
#pragma once

#include "base/buf.h"

/* Appends a comma and the member `runs` or `runs_text`. Adds each state's cells to `uses`. */
void timeline_append_runs(struct buf *body, const uint32_t *cells, size_t count, bool as_text,
                          uint64_t *uses);
