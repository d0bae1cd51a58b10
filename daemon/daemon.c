/* The sampler's event loop: one timer for ticks, sends and the watchdog, and the signals. */
#include "daemon/daemon.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/sampler.h"
#include "daemon/schedule.h"
#include "daemon/spool-file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <systemd/sd-daemon.h>

struct daemon {
    struct settings *settings;
    struct hello hello;
    int root;
    struct source_setup setup;
    struct census census;
    struct fabric fabric;
    sd_event *event; /* all but the timer, since a turn of it costs a tenth of a tick */
    int timer;
    int waiter;      /* an epoll set of those two */
    bool event_busy; /* it may have fetched more than it has served */
    struct sampler *sampler;
    struct backlog backlog;
    struct sink *sink;
    struct courier *courier; /* the sink, unless that is a file */
    struct buf frame;
    bool dropping;

    int64_t send_phase; /* spreads the nodes' sends over the second */
    int64_t probe_period;
    int64_t next_tick; /* these are monotonic times, and INT64_MAX for never */
    int64_t next_send;
    int64_t next_probe;
    int64_t chunk_cut;
    bool stopping;
    bool reloading;
};

static void stop_sampling(struct daemon *daemon)
{
    sampler_free(TAKE(daemon->sampler));
    free(daemon->census.jobs.items);
    free(daemon->census.processes.items);
    daemon->census = (struct census){0};
    daemon->fabric = (struct fabric){0};
}

static void daemon_free(struct daemon *daemon)
{
    stop_sampling(daemon);
    if (daemon->sink)
        daemon->sink->destroy(daemon->sink);
    backlog_free(&daemon->backlog);
    buf_free(&daemon->frame);
    sd_event_unref(daemon->event);
    close_p(&daemon->timer);
    close_p(&daemon->waiter);
    close_p(&daemon->root);
}

static void queue_frame(struct daemon *daemon)
{
    struct frame_id id;
    int r;

    buf_clear(&daemon->frame);
    daemon->dropping &= daemon->backlog.bytes.size > 0;
    r = sampler_frame(daemon->sampler, &daemon->frame, &id);
    if (r > 0)
        r = backlog_add(&daemon->backlog, id, daemon->frame.data, daemon->frame.size);
    if (r < 0) {
        log_warning("a frame of samples is lost: out of memory");
        sampler_end_chunk(daemon->sampler);
    } else if (r > 0 && !daemon->dropping) {
        log_warning("%d MiB of samples wait for a disk, so the oldest are dropped from now on",
                    (int)(BACKLOG_SIZE / MIB));
        daemon->dropping = true;
    }
}

/* The wall clock is read first, so that a timer set from this fires after its multiple. */
static struct instant instant_now(void)
{
    struct instant now = {.realtime = clock_now(CLOCK_REALTIME)};

    now.monotonic = clock_now(CLOCK_MONOTONIC);
    return now;
}

static void tick(struct daemon *daemon, bool final)
{
    struct anchor clocks = clock_anchor();

    sampler_tick(daemon->sampler, &clocks, final);
    daemon->next_tick = schedule_tick(instant_now(), clocks.monotonic, daemon->setup.interval);
    if (daemon->next_send == INT64_MAX)
        daemon->next_send = schedule_next((struct instant){clocks.realtime, clocks.monotonic},
                                          SEND_PERIOD, daemon->send_phase);
}

/* It is relative, since libfaketime shifts the end of an absolute timer with the wall clock. */
static int arm_timer(struct daemon *daemon)
{
    int64_t when = MIN(daemon->next_tick, daemon->next_probe);
    struct itimerspec timer = {0};
    int64_t left;

    /* With several ticks a second, a send rides on one of them and costs no wake-up. */
    if (daemon->setup.interval > SEND_PERIOD / 2)
        when = MIN(when, daemon->next_send);
    left = when - clock_now(CLOCK_MONOTONIC);
    timer.it_value = (struct timespec){MAX(left, 1) / SEC, MAX(left, 1) % SEC};
    return timerfd_settime(daemon->timer, 0, &timer, NULL) < 0 ? -errno : 0;
}

/* Setting the timer anew also clears it. */
static int on_timer(struct daemon *daemon)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);

    if (now >= daemon->next_tick)
        tick(daemon, false);
    if (now >= daemon->chunk_cut) {
        sampler_end_chunk(daemon->sampler);
        daemon->chunk_cut = INT64_MAX;
    }
    if (now >= daemon->next_send || sampler_urgent(daemon->sampler)) {
        queue_frame(daemon);
        daemon->sink->send(daemon->sink);
        daemon->next_send = INT64_MAX;
    }
    /* A tick that hangs never gets here, and a courier that hangs does not answer. */
    if (now >= daemon->next_probe) {
        if (!daemon->courier || courier_probe(daemon->courier))
            sd_notify(0, "WATCHDOG=1");
        daemon->next_probe = now + daemon->probe_period;
    }
    return arm_timer(daemon);
}

static int on_signal(sd_event_source *source UNUSED, const struct signalfd_siginfo *info,
                     void *data)
{
    struct daemon *daemon = data;

    daemon->reloading |= info->ssi_signo == SIGHUP;
    daemon->stopping |= info->ssi_signo != SIGHUP;
    return 0;
}

static int watch(const struct daemon *daemon, int fd)
{
    struct epoll_event readable = {.events = EPOLLIN, .data.fd = fd};

    return epoll_ctl(daemon->waiter, EPOLL_CTL_ADD, fd, &readable) < 0 ? -errno : 0;
}

static int open_loop(struct daemon *daemon, const sigset_t *signals)
{
    int r = sd_event_new(&daemon->event);

    for (int number = 1; r >= 0 && number < SIGRTMIN; number++) {
        if (sigismember(signals, number) == 1)
            r = sd_event_add_signal(daemon->event, NULL, number, on_signal, daemon);
    }
    if (r >= 0 && daemon->courier)
        r = courier_watch(daemon->courier, daemon->event);
    if (r < 0)
        return r;
    daemon->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (daemon->timer < 0)
        return -errno;
    daemon->waiter = epoll_create1(EPOLL_CLOEXEC);
    if (daemon->waiter < 0)
        return -errno;
    r = watch(daemon, daemon->timer);
    return r < 0 ? r : watch(daemon, sd_event_get_fd(daemon->event));
}

static int take_turn(struct daemon *daemon)
{
    struct epoll_event ready[2];
    int count = epoll_wait(daemon->waiter, ready, COUNT_OF(ready), daemon->event_busy ? 0 : -1);
    int r = count < 0 && errno != EINTR ? -errno : 0;

    for (int i = 0; i < count; i++) {
        if (ready[i].data.fd == daemon->timer)
            r = on_timer(daemon);
        else
            daemon->event_busy = true;
    }
    if (r == 0 && daemon->event_busy) {
        r = sd_event_run(daemon->event, 0);
        daemon->event_busy = r > 0;
    }
    return r;
}

static int start_courier(struct daemon *daemon, struct error *err)
{
    const struct settings *settings = daemon->settings;
    AUTO_FREE char *fallback = NULL;
    AUTO_CLOSE int folder = -1;
    int r = settings_find_route(daemon->settings, err);

    if (r < 0)
        return r;
    r = settings->state ? 0 : fs_state_folder("daemon", &fallback, err);
    if (r == 0)
        r = spool_folder_open(settings->state ? settings->state : fallback, settings->node, err);
    if (r == -EBUSY)
        return error_set(err, r, "%s; stop it, or give this one its own --node", err->text);
    if (r < 0 && settings->state)
        return error_set(err, r, "%s; name another with --state", err->text);
    if (r < 0)
        log_warning("%s; unsent samples will not outlive a stop unless --state names a folder",
                    err->text);
    folder = MAX(r, -1);
    r = courier_start(&daemon->hello, &settings->courier, folder, &daemon->backlog,
                      &daemon->courier, err);
    if (r == 0)
        daemon->sink = courier_sink(daemon->courier);
    return r;
}

static int start_sampling(struct daemon *daemon, struct error *err)
{
    struct source_setup *setup = &daemon->setup;
    int64_t span;

    *setup = daemon->settings->sampling;
    setup->root = daemon->root;
    setup->boot_id = daemon->hello.boot_id;
    setup->census = &daemon->census;
    setup->fabric = &daemon->fabric;
    setup->event = daemon->event;
    setup->courier = daemon->courier ? courier_report(daemon->courier) : NULL;
    daemon->sampler = sampler_new(setup, setup->sources);
    if (!daemon->sampler)
        return error_memory(err);
    tick(daemon, false);
    /* Nodes that start together would otherwise have their chunks sealed together for ever. */
    span = MIN(CHUNK_TICKS * setup->interval, CHUNK_SPAN);
    daemon->chunk_cut = INT64_MAX;
    if (daemon->courier)
        daemon->chunk_cut = daemon->next_tick + CHUNK_SPAN_LEAST + (int64_t)(hash_unique() % span);
    return 0;
}

static int start(struct daemon *daemon, struct error *err)
{
    const char *output = daemon->settings->flags->output;
    struct hello *hello = &daemon->hello;
    uint64_t watchdog;
    sigset_t signals;
    int r = clock_boot_id(hello->boot_id);

    if (r < 0)
        return error_system(err, r, "cannot read the boot id; is /proc mounted?");
    text_copy(hello->node, sizeof(hello->node), daemon->settings->node);
    text_copy(hello->version, sizeof(hello->version), PACKAGE_VERSION);
    hello->cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    daemon->send_phase = (int64_t)(hash_text(0, hello->node) % SEND_PERIOD);
    if (sd_watchdog_enabled(0, &watchdog) > 0) {
        daemon->probe_period = (int64_t)watchdog * USEC / WATCHDOG_PROBES;
        daemon->next_probe = 0;
    }

    /* The courier and every thread inherit this. One that writes a file ends at a hang-up. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    if (!output)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    r = output ? output_new(output, hello, &daemon->backlog, &daemon->sink, err)
               : start_courier(daemon, err);
    if (r < 0)
        return r;
    r = open_loop(daemon, &signals);
    if (r < 0)
        return error_system(err, r, "cannot set up the event loop");
    daemon->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (daemon->root < 0)
        return error_system(err, errno, "cannot open the root folder");
    return start_sampling(daemon, err);
}

static int read_again(const struct settings *now, struct settings *next, struct error *err)
{
    int r = config_load(next->flags->config, &next->config, err);
    const char *fixed;

    if (r == 0)
        r = settings_settle(next, err);
    if (r < 0)
        return r;
    fixed = settings_fixed_change(now, next);
    if (fixed)
        return error_set(err, EINVAL, "'%s' changes only with a restart", fixed);
    return settings_find_route(next, err);
}

/* The sources keep pointers into the settings that they were made with, so those stay while they
 * do. */
static int reload(struct daemon *daemon, struct error *err)
{
    AUTO(settings_free) struct settings next = {.flags = daemon->settings->flags};
    struct settings old = *daemon->settings;
    int r = 0;

    daemon->reloading = false;
    if (read_again(&old, &next, err) < 0) {
        log_error("%s; the old settings stay in force", err->text);
        return 0;
    }
    courier_configure(daemon->courier, &next.courier);
    if (!settings_sample_alike(&old, &next)) {
        tick(daemon, true);
        queue_frame(daemon);
        stop_sampling(daemon);
        *daemon->settings = next;
        next = old;
        r = start_sampling(daemon, err);
    }
    if (r == 0)
        log_info("reloaded the configuration");
    return r;
}

static int serve(struct daemon *daemon, struct error *err)
{
    int r = arm_timer(daemon);

    sd_notify(0, "READY=1");
    while (r >= 0 && !daemon->stopping &&
           !(daemon->courier && courier_has_ended(daemon->courier))) {
        r = take_turn(daemon);
        if (r < 0 || !daemon->reloading)
            continue;
        sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%jd",
                   (intmax_t)(clock_now(CLOCK_MONOTONIC) / USEC));
        if (reload(daemon, err) < 0)
            return -ENOMEM;
        sd_notify(0, "READY=1");
        r = arm_timer(daemon);
    }
    return r < 0 ? error_system(err, r, "the event loop failed") : 0;
}

int daemon_run(struct settings *settings, struct error *err)
{
    AUTO(daemon_free)
    struct daemon daemon = {.settings = settings,
                            .root = -1,
                            .timer = -1,
                            .waiter = -1,
                            .backlog.limit = BACKLOG_SIZE,
                            .next_send = INT64_MAX,
                            .next_probe = INT64_MAX};
    int r = start(&daemon, err);
    int finished;

    if (r < 0)
        return r;
    r = serve(&daemon, err);
    if (daemon.sampler) {
        tick(&daemon, true);
        queue_frame(&daemon);
    }
    sd_notify(0, "STOPPING=1");
    finished = daemon.sink->finish(daemon.sink, r < 0 ? NULL : err);
    return r < 0 ? r : finished;
}
