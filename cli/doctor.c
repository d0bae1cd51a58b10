/* rankmon doctor: what is wrong with the collector and the nodes, and what to change. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/listing.h"

#define NODES_SHOWN 3

/* Checks with the same outcome are one, so that a thousand alike nodes fit a screen. */
struct checks {
    json_t *list;
    json_t *by_outcome;
    bool failing;
    bool incomplete; /* out of memory */
};

static void checks_free(struct checks *checks)
{
    json_decref(checks->list);
    json_decref(checks->by_outcome);
}

static json_t *new_check(const char *name, const char *state, const char *reason)
{
    const char *advice = strstr(reason, "; ");
    AUTO_FREE char *cause = strndup(reason, advice ? (size_t)(advice - reason) : strlen(reason));

    return json_pack("{so so s[] so so}", "check", json_text(name), "state", json_text(state),
                     "nodes", "reason", json_text(reason[0] ? cause : NULL), "advice",
                     json_text(advice ? advice + 2 : NULL));
}

/* `reason` reads "cause; what to change". `node` is NULL for the collector's own. */
static void add(struct checks *checks, const char *name, const char *state, const char *reason,
                const char *node)
{
    AUTO_FREE char *outcome = text_format("%s\n%s\n%s", name, state, reason);
    json_t *check = json_object_get(checks->by_outcome, outcome);

    if (!check) {
        check = new_check(name, state, reason);
        checks->incomplete |= json_array_append(checks->list, check) < 0;
        if (json_object_set_new(checks->by_outcome, outcome, check) < 0)
            return;
    }
    if (node)
        json_array_append_new(json_object_get(check, "nodes"), json_text(node));
    checks->failing |= text_equal(state, "failing");
}

static void check_node(struct checks *checks, const json_t *node, bool live)
{
    const char *name = json_text_at(node, "name");
    double offset =
        fabs(json_number_at(node, "clock_offset")) - json_number_at(node, "clock_error");
    const json_t *source;
    size_t i;

    if (live && !json_is_true(json_object_get(node, "up"))) {
        add(checks, "node", "failing",
            "it sends no samples; start rankmond there, or see why in 'journalctl -u rankmond'",
            name);
        return;
    }
    add(checks, "node", "ok", "", name);
    if (offset > (double)CLOCK_OFFSET_NOTICEABLE / SEC)
        add(checks, "clock", "failing",
            "its wall clock differs from the collector's, so it ticks at other moments than the "
            "other nodes; synchronise them, as with chrony",
            name);
    json_array_foreach (json_object_get(node, "sources"), i, source)
        add(checks, json_text_at(source, "name"), json_text_at(source, "state"),
            json_text_at(source, "reason"), name);
}

static void check_certificate(struct checks *checks, int64_t expires)
{
    int64_t left = expires - clock_now(CLOCK_REALTIME);
    char date[TIME_TEXT_SIZE], reason[REASON_SIZE];

    snprintf(reason, sizeof(reason),
             "it %s at %s; renew it, and reload the collector (systemctl reload, or SIGHUP)",
             left > 0 ? "expires" : "expired", time_format(date, expires, 0));
    add(checks, "certificate", left > CERTIFICATE_NOTICE ? "ok" : "failing",
        left > CERTIFICATE_NOTICE ? "" : reason, NULL);
}

static void check_caller(struct checks *checks, struct client *client)
{
    AUTO_JSON json_t *caller = NULL;
    char who[REASON_SIZE];
    const char *doubt;
    struct error err;

    if (client_get(client, ROUTE("caller"), NULL, &caller, &err) < 0) {
        add(checks, "credentials", "failing", err.text, NULL);
        return;
    }
    doubt = json_text_at(caller, "reason");
    if (!json_text_at(caller, "proof")[0] && client_lack(client))
        doubt = client_lack(client);
    snprintf(who, sizeof(who), "known as %s by %s, and sees %s", json_text_at(caller, "user"),
             json_text_at(caller, "proof"),
             json_is_true(json_object_get(caller, "admin")) ? "all jobs" : "that user's jobs");
    add(checks, "credentials", doubt[0] ? "failing" : "ok", doubt[0] ? doubt : who, NULL);
    if (json_is_number(json_object_get(caller, "certificate_expires")))
        check_certificate(checks, json_time_at(caller, "certificate_expires"));
}

/* `only` is NULL for every node. */
static void check_refusals(struct checks *checks, const json_t *health, const char *only)
{
    const json_t *refusal;
    size_t i;

    json_array_foreach (json_object_get(health, "refusals"), i, refusal) {
        const char *node = json_text_at(refusal, "node");

        if (!only || text_equal(node, only))
            add(checks, "refused", "failing", json_text_at(refusal, "reason"),
                node[0] ? node : NULL);
    }
}

/* The collector repeats the reason of a service that it writes to, which is shown once. */
static void check_collector(struct checks *checks, const json_t *health)
{
    static const char *const outlets[] = {"engine", "remote_write"};
    const char *reason = json_text_at(health, "reason");

    for (size_t i = 0; i < COUNT_OF(outlets); i++) {
        if (text_equal(reason, json_text_at(json_object_get(health, outlets[i]), "reason")))
            reason = "";
    }
    add(checks, "collector", reason[0] ? "failing" : "ok", reason, NULL);
    for (size_t i = 0; i < COUNT_OF(outlets); i++) {
        const json_t *outlet = json_object_get(health, outlets[i]);

        if (json_is_object(outlet))
            add(checks, outlets[i], json_text_at(outlet, "status"), json_text_at(outlet, "reason"),
                NULL);
    }
}

static void check_all(struct checks *checks, const struct client_target *target, const char *node)
{
    AUTO(client_close_p) struct client *client = NULL;
    AUTO_JSON json_t *health = NULL;
    AUTO_JSON json_t *answer = NULL;
    const json_t *each;
    struct error err;
    bool live;
    size_t i;
    int r = client_open(target, &client, &err);

    if (r == 0)
        r = client_get(client, ROUTE("health"), NULL, &health, &err);
    if (r < 0) {
        add(checks,
            r == -EACCES         ? "credentials"
            : r == -EKEYREJECTED ? "certificate"
                                 : "collector",
            "failing", err.text, NULL);
        return;
    }
    check_collector(checks, health);
    live = !json_is_true(json_object_get(health, "read_only"));
    if (!target->run)
        check_caller(checks, client);
    check_refusals(checks, health, node);
    if (client_get_all(client, node ? ROUTE("nodes", node) : ROUTE("nodes"), NULL, "nodes", &answer,
                       &err) < 0)
        add(checks, "node", "failing", err.text, NULL);
    else if (node)
        check_node(checks, answer, live);
    else if (json_array_size(json_object_get(answer, "nodes")) == 0)
        add(checks, "node", "failing",
            "no node has reported; start rankmond, with this collector as 'collector' in [daemon], "
            "or see why in 'journalctl -u rankmond'",
            NULL);
    json_array_foreach (json_object_get(answer, "nodes"), i, each)
        check_node(checks, each, live);
}

static void shorten_nodes(json_t *check)
{
    json_t *nodes = json_object_get(check, "nodes");
    size_t count = json_array_size(nodes);

    if (count <= NODES_SHOWN + 1)
        return;
    while (json_array_size(nodes) > NODES_SHOWN)
        json_array_remove(nodes, json_array_size(nodes) - 1);
    json_array_append_new(nodes, json_sprintf("+%zu", count - NODES_SHOWN));
}

static int show(json_t *answer, bool csv, struct error *err)
{
    /* For people the advice follows its reason, since either can be long. */
    const struct table_column columns[] = {
        {"check", "CHECK", CELL_TEXT},
        {"state", "STATE", CELL_TEXT},
        {"nodes", "NODES", CELL_TEXT},
        {"reason", "WHY, AND WHAT TO CHANGE", CELL_TEXT},
        {csv ? "advice" : NULL, NULL, CELL_TEXT},
        {0},
    };
    json_t *list = json_object_get(answer, "checks"), *check;
    size_t i;

    json_array_foreach (list, i, check) {
        if (csv)
            break;
        shorten_nodes(check);
        if (json_text_at(check, "advice")[0])
            json_object_set_new(check, "reason",
                                json_sprintf("%s; %s", json_text_at(check, "reason"),
                                             json_text_at(check, "advice")));
    }
    return table_print(columns, list, csv, stdout, err);
}

int command_doctor(int argc, char **argv)
{
    struct listing listing = {0};
    const struct flag flags[] = {LISTING_FLAGS(&listing), {0}};
    const struct usage usage = {
        .command = "rankmon doctor",
        .synopsis = "[OPTION...] [NODE]",
        .summary = "Check the collector, your credentials and every node, and say what to change.\n"
                   "The exit status is 1 if anything is failing.",
        .flags = flags,
        .operands_most = 1,
    };
    int first = listing_parse(&listing, &usage, argc, argv);
    AUTO(checks_free) struct checks checks = {.list = json_array(), .by_outcome = json_object()};
    AUTO_JSON json_t *answer = NULL;
    int status;

    check_all(&checks, &listing.target, first < argc ? argv[first] : NULL);
    answer = json_pack("{sb sO}", "ok", !checks.failing, "checks", checks.list);
    if (!answer || checks.incomplete) {
        log_error("out of memory");
        return EXIT_FAILURE;
    }
    status = listing_print(&listing, answer, show);
    return checks.failing ? EXIT_FAILURE : status;
}
