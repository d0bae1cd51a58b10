/* What the parts of `rankmon top` share: a list, and how it is fetched and drawn. */
#pragma once

#include "base/limits.h"
#include "cli/client.h"
#include "cli/table.h"

enum top_level {
    TOP_NODES,
    TOP_JOBS,
    TOP_RANKS,
    TOP_THREADS,
    TOP_LEVEL_COUNT
};

enum top_format {
    TOP_TEXT,
    TOP_WHOLE,
    TOP_TENTHS,
    TOP_BYTES,
    TOP_DURATION
};

/* A list of these ends with a row of zeros. */
struct top_column {
    const char *key; /* in a row, and for --sort */
    const char *heading;
    enum top_format format;
    int width;  /* 0 shares the rest of the line */
    bool spare; /* left out of a narrow terminal */
};

struct top_kind {
    const char *name;
    const struct top_column *columns;
    const char *sort;   /* the usual column */
    const char *advice; /* for an empty list */
};

extern const struct top_kind top_kinds[TOP_LEVEL_COUNT];

struct top_list {
    enum top_level level;
    char node[TOP_NAME_SIZE]; /* "" for all */
    char job[TOP_NAME_SIZE];  /* a key or an id; "" for all */
    int launch, rank;         /* -1 for any */

    json_t *rows; /* NULL before the first answer. A row's "identity" lasts from one to the next */
    char title[2 * TOP_NAME_SIZE];
    const struct top_column *sort;
    bool reversed;
    size_t chosen, first; /* rows: the one under the cursor, and the first in sight */
};

/* Gives the list's rows in no order, and sets its title. A rank's list also gets its node. */
int top_fetch(struct client *client, struct top_list *list, json_t **rows, struct error *err);

/* Lines above and below the rows. */
#define TOP_FRAME_LINES 3

bool top_column_shown(const struct top_column *column, int width);

/* Appends what paints a whole terminal. `trouble` is why the list is stale, or NULL. */
void top_draw(struct buf *screen, struct top_list *list, int width, int height,
              const char *trouble);

/* Appends the title and all rows, as plain lines. */
void top_print(struct buf *text, const struct top_list *list, int width);
