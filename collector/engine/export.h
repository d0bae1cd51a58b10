/* Reads raw samples from the engine's /api/v1/export. */
#pragma once

#include "base/array.h"
#include "collector/engine/endpoint.h"

#include <jansson.h>

struct stamped {
    int64_t stamp; /* milliseconds */
    int64_t value;
};

/* Some samples of one series. More of it may follow in another line. */
struct export_line {
    const json_t *labels;
    ARRAY(struct stamped) samples;
};

/* "" and 0 for a label that the series lacks. */
const char *export_text(const struct export_line *line, const char *label);
uint64_t export_number(const struct export_line *line, const char *label);

typedef int export_visit(const struct export_line *line, void *data);

/* Adds a selector to `form`: the series of that name with these conditions, as in node="n1". */
void export_select(struct buf *form, const char *name, const char *conditions, ...)
    PRINTF_LIKE(3, 4);

/*
 * Visits what `form` selects from one stamp to another, both included, and empties `form`. A
 * negative result of `visit` ends that.
 */
int export_run(struct endpoint *endpoint, struct buf *form, int64_t first, int64_t last,
               export_visit *visit, void *data, struct error *err);
