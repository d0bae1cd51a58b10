/* Puts the values of tracks into the rows of `rankmon top`. */
#pragma once

#include "cli/top.h"

/* In Unix seconds. A row shows its latest value in there, or its mean if the time is past. */
struct top_span {
    double from, to;
    bool past;
};

/* A new string, which is the same for a row and for the labels of its series. */
json_t *top_identity(enum top_level level, const json_t *item);

/*
 * `rows` is an object of nodes, jobs or ranks by their identity. Gives each a member for each of
 * `tracks`, a list with commas, of which it has a series.
 */
int top_add_values(struct client *client, const struct top_list *list, json_t *rows,
                   const char *tracks, struct top_span span, struct error *err);
