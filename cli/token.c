/* rankmon token: makes, lists and revokes bearer tokens. */
#include "base/log.h"
#include "cli/commands.h"
#include "cli/listing.h"

struct wishes {
    const char *name;
    const char *expires;
    const char *user;
    bool admin;
};

static int show_list(json_t *answer, bool csv, struct error *err)
{
    static const struct table_column columns[] = {
        {"id", "ID", CELL_TEXT},
        {"user", "USER", CELL_TEXT},
        {"admin", "ADMIN", CELL_TEXT},
        {"created", "MADE", CELL_DATE},
        {"expires", "EXPIRES", CELL_DATE},
        {"name", "NAME", CELL_TEXT},
        {0},
    };

    return table_print(columns, json_object_get(answer, "tokens"), csv, stdout, err);
}

/* The secret stands alone on standard output, for RANKMON_TOKEN=$(rankmon token make). */
static int show_made(json_t *answer, bool csv UNUSED, struct error *err UNUSED)
{
    char secret[ERROR_TEXT_SIZE], expires[TIME_TEXT_SIZE];

    puts(text_printable(secret, sizeof(secret), json_text_at(answer, "token")));
    log_info("the token has the id %s and lasts until %s; it cannot be shown again",
             json_text_at(answer, "id"), time_format(expires, json_time_at(answer, "expires"), 0));
    return 0;
}

static int show_revoked(json_t *answer, bool csv UNUSED, struct error *err UNUSED)
{
    log_info("the token %s is revoked", json_text_at(answer, "revoked"));
    return 0;
}

/* Revokes `id`, or without one makes a token. */
static int change(const struct listing *listing, const struct wishes *wishes, const char *id)
{
    const struct parameter parameters[] = {
        {"name", wishes->name},
        {"expires", wishes->expires},
        {"user", wishes->user},
        {"admin", wishes->admin ? "true" : NULL},
        {0},
    };
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *answer = NULL;
    struct error err;
    int r = client_open(&listing->target, &client, &err);

    if (r == 0)
        r = id ? client_delete(client, ROUTE("tokens", id), NULL, &answer, &err)
               : client_post(client, ROUTE("tokens"), parameters, NULL, 0, &answer, &err);
    if (r < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    return listing_print(listing, answer, id ? show_revoked : show_made);
}

int command_token(int argc, char **argv)
{
    struct listing listing = {0};
    struct wishes wishes = {0};
    const struct flag flags[] = {
        {"name", 0, "TEXT", "what the new token is for", .text = &wishes.name},
        {"expires", 0, "DURATION", "how long it lasts (default 30d)", .text = &wishes.expires},
        {"admin", 0, NULL, "let it read everything, as for a scraper", .on = &wishes.admin},
        {"user", 0, "USER", "make it for this user, as an admin", .text = &wishes.user},
        {"url", 0, "URL", "the collector to ask", .text = &listing.target.url},
        {"json", 0, NULL, "print the answer as JSON", .on = &listing.json},
        {"csv", 0, NULL, "print the list as CSV", .on = &listing.csv},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon token",
        .synopsis = "[OPTION...] make | list | revoke ID",
        .summary = "Make, list and revoke the tokens with which browsers and scrapers ask as you.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = 2,
    };
    int first = listing_parse(&listing, &usage, argc, argv);
    const char *id = first + 1 < argc ? argv[first + 1] : NULL;
    bool make = text_equal(argv[first], "make"), list = text_equal(argv[first], "list");

    if (id ? !text_equal(argv[first], "revoke") || !id[0] : !make && !list)
        return options_wrong(&usage, "say make, list, or revoke and an id");
    if (!make && (wishes.name || wishes.expires || wishes.user || wishes.admin))
        return options_wrong(&usage, "--name, --expires, --admin and --user go with make");
    if (!list && listing.csv)
        return options_wrong(&usage, "--csv goes with list");
    return list ? listing_run(&listing, ROUTE("tokens"), NULL, "tokens", show_list)
                : change(&listing, &wishes, id);
}
