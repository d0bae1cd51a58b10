/* What the commands that ask a route and print its answer have in common. */
#pragma once

#include "base/options.h"
#include "base/timetext.h"
#include "cli/client.h"
#include "cli/table.h"

struct listing {
    struct client_target target;
    bool json;
    bool csv;
    bool one_page;    /* the caller has set a limit */
    const char *from; /* Unix seconds, once listing_parse() has run */
    const char *to;
    char times[2][TIME_TEXT_SIZE];
};

/* clang-format off */
#define LISTING_FLAGS(listing)                                                                     \
    CLIENT_FLAGS(&(listing)->target),                                                              \
    {"json", 0, NULL, "print the answer as JSON", .on = &(listing)->json},                         \
    {"csv", 0, NULL, "print the table as CSV", .on = &(listing)->csv}

#define WINDOW_FLAGS(listing)                                                                      \
    {"from", 0, "TIME", "Unix seconds, ISO 8601, or relative (-5m)", .text = &(listing)->from},    \
    {"to", 0, "TIME", "the end of the window", .text = &(listing)->to}
/* clang-format on */

/* As options_parse(). Times are settled here, in the user's own time zone. */
int listing_parse(struct listing *listing, const struct usage *usage, int argc, char **argv);

/* Prints an answer as a table. It may change the answer. */
typedef int listing_show(json_t *answer, bool csv, struct error *err);

/* Prints an answer as the flags say, and gives the exit status. */
int listing_print(const struct listing *listing, json_t *answer, listing_show *show);

/* The same, after fetching the pages of the route's array `list`. */
int listing_run(const struct listing *listing, const char *const *route,
                const struct parameter *parameters, const char *list, listing_show *show);
