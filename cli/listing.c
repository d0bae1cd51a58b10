/* Fetches and prints a list. */
#include "cli/listing.h"

#include "base/clock.h"
#include "base/log.h"

int listing_parse(struct listing *listing, const struct usage *usage, int argc, char **argv)
{
    const char **times[] = {&listing->from, &listing->to};
    int first = options_parse(usage, argc, argv);
    int64_t now = clock_now(CLOCK_REALTIME);

    if (listing->json && listing->csv)
        exit(options_wrong(usage, "--json and --csv do not go together"));
    if (listing->target.run && listing->target.url)
        exit(options_wrong(usage, "--run and --url do not go together"));
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct error err;
        int64_t time;

        if (!*times[i])
            continue;
        if (time_parse(*times[i], now, &time, &err) < 0)
            exit(options_wrong(usage, "--%s: %s", i == 0 ? "from" : "to", err.text));
        *times[i] = seconds_format(listing->times[i], time);
    }
    return first;
}

static int failure(const struct error *err)
{
    log_error("%s", err->text);
    return EXIT_FAILURE;
}

int listing_print(const struct listing *listing, json_t *answer, listing_show *show)
{
    struct error err;

    if (!listing->json)
        return show(answer, listing->csv, &err) < 0 ? failure(&err) : EXIT_SUCCESS;
    json_dumpf(answer, stdout, JSON_STYLE);
    putchar('\n');
    return EXIT_SUCCESS;
}

int listing_run(const struct listing *listing, const char *const *route,
                const struct parameter *parameters, const char *list, listing_show *show)
{
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *answer = NULL;
    struct error err;

    if (client_open(&listing->target, &client, &err) < 0 ||
        (listing->one_page ? client_get(client, route, parameters, &answer, &err)
                           : client_get_all(client, route, parameters, list, &answer, &err)) < 0)
        return failure(&err);
    if (client_lack(client) && json_is_array(json_object_get(answer, list)) &&
        json_array_size(json_object_get(answer, list)) == 0)
        log_warning("jobs may be hidden, because %s", client_lack(client));
    return listing_print(listing, answer, show);
}
