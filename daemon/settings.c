/* Checks the daemon's flags and configuration, at its start and at each reload. */
#include "daemon/settings.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/local.h"
#include "base/text.h"
#include "base/timetext.h"

#include <signal.h>
#include <sys/utsname.h>

static int settle_follow(const struct daemon_flags *flags, struct source_setup *setup,
                         struct error *err)
{
    int64_t pid;

    if (!flags->follow && (flags->job_id || flags->job_name))
        return error_set(err, EINVAL, "--job-id and --job-name need --follow");
    if (!flags->follow)
        return 0;
    if (!flags->job_id)
        return error_set(err, EINVAL, "--follow needs --job-id");
    if (strlen(flags->job_id) >= JOB_TEXT_SIZE)
        return error_set(err, EINVAL, "--job-id takes at most %d bytes", JOB_TEXT_SIZE - 1);
    if (!sources_include(setup->sources, &tasks_source))
        return error_set(err, EINVAL, "--follow needs the source tasks");
    if (text_to_integer(flags->follow, 1, INT32_MAX, &pid) < 0)
        return error_set(err, EINVAL, "--follow takes a process id, not '%s'", flags->follow);
    if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return error_set(err, ESRCH, "there is no process %s to follow", flags->follow);
    setup->follow = (struct follow){.pid = (pid_t)pid,
                                    .id = flags->job_id,
                                    .name = flags->job_name ? flags->job_name : flags->job_id};
    return 0;
}

static int settle_perf(const struct daemon_flags *flags, const struct config *config,
                       struct source_setup *setup, struct error *err)
{
    const char *interval =
        config_pick(config, CONFIG_DAEMON_COUNTERS_INTERVAL, flags->counters_interval, NULL);
    struct perf_settings *perf = &setup->perf;
    int r = interval ? interval_parse(interval, &perf->interval, err) : 0;

    perf->counters = config_pick(config, CONFIG_DAEMON_COUNTERS, flags->counters, NULL);
    perf->on_nohz_full =
        text_equal(config_pick(config, CONFIG_DAEMON_COUNTERS_NOHZ_FULL, NULL, "no"), "yes");
    perf->without_ranks =
        text_equal(config_pick(config, CONFIG_DAEMON_COUNTERS_RANKS, NULL, "yes"), "no");
    if (r < 0 || !perf->counters || !sources_include(setup->sources, &perf_source))
        return r;
    return config_blame(config, CONFIG_DAEMON_COUNTERS, flags->counters,
                        perf_check_counters(perf->counters, err), err);
}

static int settle_sampling(const struct daemon_flags *flags, const struct config *config,
                           struct source_setup *setup, struct error *err)
{
    const char *interval = config_pick(config, CONFIG_DAEMON_INTERVAL, flags->interval, NULL);
    const char *list = config_pick(config, CONFIG_DAEMON_SOURCES, flags->sources, NULL);
    int r = interval_parse(
        config_pick(config, CONFIG_DAEMON_RUN_INTERVAL_MIN, NULL, RUN_INTERVAL_MIN_DEFAULT),
        &setup->run_interval_min, err);

    setup->interval = INTERVAL_DEFAULT;
    setup->task_scan =
        task_scan_find(config_pick(config, CONFIG_DAEMON_TASK_SCAN, NULL, "auto"), err);
    setup->agent_socket =
        config_pick(config, CONFIG_DAEMON_AGENT_SOCKET, flags->agent_socket, NULL);
    if (r >= 0 && interval)
        r = interval_parse(interval, &setup->interval, err);
    if (r >= 0)
        r = config_blame(config, CONFIG_DAEMON_SOURCES, flags->sources,
                         sources_parse(list, &setup->sources, err), err);
    if (r >= 0)
        r = settle_perf(flags, config, setup, err);
    setup->helper_wait = MIN(HELPER_WAIT, setup->interval / 4);
    return r < 0 ? r : settle_follow(flags, setup, err);
}

int settings_settle(struct settings *settings, struct error *err)
{
    const struct daemon_flags *flags = settings->flags;
    const struct config *config = &settings->config;
    const char *node = config_pick(config, CONFIG_DAEMON_NODE, flags->node, NULL);
    struct utsname machine;
    int r;

    if (flags->output && (flags->collector || flags->state || flags->keys))
        return error_set(err, EINVAL,
                         "--output takes the place of --collector, --keys and --state");
    uname(&machine);
    r = node_name_check(node ? node : machine.nodename, err);
    if (r < 0)
        return node ? r : error_set(err, r, "%s; give the node a name with --node", err->text);
    text_copy(settings->node, sizeof(settings->node), node ? node : machine.nodename);
    settings->state = config_pick(config, CONFIG_DAEMON_STATE, flags->state, NULL);
    settings->pin = config_pick(config, CONFIG_DAEMON_PIN, flags->pin, NULL);
    return settle_sampling(flags, config, &settings->sampling, err);
}

/* Gives 1 if any of them is reached over the network. */
static int read_collectors(const char *list, struct route *route, struct error *err)
{
    bool networked = false;

    if (strlen(list) >= sizeof(route->addresses))
        return error_set(err, E2BIG, "the list of collectors has over %d bytes; name fewer",
                         COLLECTOR_LIST_SIZE - 1);
    for (char *address = route->addresses; list; address += strlen(address) + 1) {
        size_t length = strcspn(list += strspn(list, " "), ",");
        int port = INGEST_PORT_DEFAULT;
        char host[NODE_NAME_SIZE];
        struct sockaddr_un path;
        int r;

        memcpy(address, list, length);
        list = list[length] ? list + length + 1 : NULL;
        if (address_is_path(address))
            r = local_address(address, &path, err) < 0 ? -ENAMETOOLONG : 0;
        else
            r = address_split(address, host, &port, err);
        if (r < 0)
            return r;
        networked |= !address_is_path(address);
        route->count++;
    }
    return networked;
}

int settings_find_route(struct settings *settings, struct error *err)
{
    const struct config *config = &settings->config;
    const char *list =
        config_pick(config, CONFIG_DAEMON_COLLECTOR, settings->flags->collector, NULL);
    const char *keys =
        config_pick(config, CONFIG_DAEMON_KEYS, settings->flags->keys, KEYS_FOLDER_DEFAULT);
    const char *spool_size = config_pick(config, CONFIG_DAEMON_SPOOL_SIZE, NULL, NULL);
    struct route *route = &settings->courier.route;
    AUTO_FREE char *fallback = NULL;
    int r = list ? 0 : local_ingest_default(&fallback, err);

    if (r == 0 && spool_size)
        r = text_to_size(spool_size, &settings->courier.spool_size, err);
    if (r == 0)
        r = config_blame(config, CONFIG_DAEMON_COLLECTOR, settings->flags->collector,
                         read_collectors(list ? list : fallback, route, err), err);
    if (r < 0)
        return r;
    settings->courier.interval = settings->sampling.interval;
    if (text_equal(config_pick(config, CONFIG_DAEMON_COLLECTOR_ORDER, NULL, "listed"), "spread"))
        route->first = hash_text(0, settings->node) % route->count;
    route->tls =
        r > 0 && text_equal(config_pick(config, CONFIG_DAEMON_PLAIN_TCP, NULL, "no"), "no");
    return route->tls ? key_of_node(keys, settings->node, &route->key, err) : 0;
}

void settings_free(struct settings *settings)
{
    config_free(&settings->config);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

bool settings_sample_alike(const struct settings *a, const struct settings *b)
{
    const struct source_setup *x = &a->sampling, *y = &b->sampling;

    return x->interval == y->interval && x->sources == y->sources && x->task_scan == y->task_scan &&
           x->run_interval_min == y->run_interval_min &&
           same_text(x->agent_socket, y->agent_socket) &&
           same_text(x->perf.counters, y->perf.counters) && x->perf.interval == y->perf.interval &&
           x->perf.on_nohz_full == y->perf.on_nohz_full &&
           x->perf.without_ranks == y->perf.without_ranks;
}

const char *settings_fixed_change(const struct settings *a, const struct settings *b)
{
    if (!text_equal(a->node, b->node))
        return "node";
    if (!same_text(a->state, b->state))
        return "state";
    return same_text(a->pin, b->pin) ? NULL : "pin";
}
