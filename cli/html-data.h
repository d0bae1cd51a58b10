/*
 * Gathers the data of report.html from the API. web/src/job/file.ts answers the view from it.
 *
 * The size is bounded because every list is cut to fit. A large launch keeps some of its ranks:
 * those that findings name, and others at even distances.
 */
#pragma once

#include "base/buf.h"
#include "cli/client.h"

#define HTML_NUMBER_SIZE 24

struct html_data {
    struct client *client;
    const char *job;
    const char *thresholds;        /* or NULL */
    char launch[HTML_NUMBER_SIZE]; /* empty if the job has none */
    json_t *root;
    size_t room; /* the bytes that lists may still take */
    int stride;
    int named[HTML_RANKS_NAMED];
    size_t named_count;
};

/* html-data.c */

/* Gives the object, which the caller frees. */
int html_data_gather(struct client *client, const char *job, const char *thresholds, json_t **root,
                     struct error *err);

/* Asks for a timeline of the launch. `parameters` may have up to seven rows. */
int html_ask_timeline(struct html_data *data, const struct parameter *parameters, json_t **answer,
                      struct error *err);

/* Cuts the end off a list that is too long, and then notes under `what` that it is partial. */
void html_fit(struct html_data *data, json_t *list, const char *what);
void html_note_partial(struct html_data *data, const char *what);

/* Appends a number to a list such as "0,4,8". */
static inline void html_list_number(struct buf *list, int number)
{
    buf_printf(list, "%s%d", list->size ? "," : "", number);
}

static inline const char *html_number(char text[HTML_NUMBER_SIZE], size_t number)
{
    snprintf(text, HTML_NUMBER_SIZE, "%zu", number);
    return text;
}

/* html-timeline.c: the members "timeline" and "levels". `mains` is each process's first thread. */
int html_add_timeline(struct html_data *data, json_t *mains, struct error *err);

/* html-tracks.c: the members "tracks" and "series". */
int html_add_tracks(struct html_data *data, size_t ranks, size_t nodes, struct error *err);
