/* Reads the ranks' pulses while the job runs, and ends it once it is stuck. */
#include "analysis/check.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/map.h"
#include "base/timetext.h"
#include "base/waiting.h"
#include "cli/run/check.h"
#include "cli/run/keeper.h"

#include <pthread.h>

struct watched {
    uint64_t id;
    int size;
    uint64_t beats;  /* of all its ranks */
    int64_t silent;  /* since those last rose */
    int64_t waited;  /* since any launch made progress, while some rank lived and waited */
    uint64_t judged; /* a hash of the pulses that were last found not to be stuck */
    int64_t rest;    /* until it may be judged again, while some ranks make progress */
    struct check_runner ranks[];
};

struct check_watch {
    const char *folder;
    int channel;
    uint32_t checks;
    int64_t timeout;
    struct map launches;
    struct map known;  /* to struct check_runner, by the hash of a file's name */
    uint64_t progress; /* of all launches, since one may wait for another that it has spawned */
    bool ended;

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
};

static struct watched *launch_of(struct check_watch *watch, const struct check_pulse *pulse)
{
    struct watched *launch = map_get(&watch->launches, pulse->launch);

    if (launch)
        return launch->size == pulse->size ? launch : NULL;
    launch = calloc(1, sizeof(*launch) + (size_t)pulse->size * sizeof(*launch->ranks));
    if (!launch || map_put(&watch->launches, pulse->launch, launch) < 0) {
        free(launch);
        return NULL;
    }
    launch->id = pulse->launch;
    launch->size = pulse->size;
    return launch;
}

static void read_pulse(struct check_watch *watch, const char *name, int stem_length)
{
    const struct check_runner *known = map_get(&watch->known, hash_text(0, name));
    AUTO_FREE char *stem = NULL;
    struct check_runner *rank;
    struct check_pulse pulse;
    struct watched *launch;

    if (known && known->pulse.finalized)
        return;
    stem = text_format("%s/%.*s", watch->folder, stem_length, name);
    launch = stem && check_pulse_read(stem, &pulse) == 0 ? launch_of(watch, &pulse) : NULL;
    if (!launch)
        return;
    rank = &launch->ranks[pulse.rank];
    free(rank->stem);
    *rank = (struct check_runner){TAKE(stem), pulse};
    map_put(&watch->known, hash_text(0, name), rank);
}

static void read_pulses(struct check_watch *watch)
{
    AUTO(closedir_p) DIR *folder = opendir(watch->folder);

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *ending = strrchr(entry->d_name, '.');

        if (ending && text_equal(ending, CHECK_PULSE_SUFFIX))
            read_pulse(watch, entry->d_name, (int)(ending - entry->d_name));
    }
}

struct survey {
    uint64_t progress;
    uint64_t beats;
    uint64_t stillness; /* a hash of where the ranks that are still stand */
    bool all_still;
    bool waiting;
    bool still_and_waiting;
};

static struct survey survey_of(const struct watched *launch)
{
    struct survey survey = {.all_still = true};

    for (int i = 0; i < launch->size; i++) {
        const struct check_pulse *pulse = &launch->ranks[i].pulse;

        survey.progress += pulse->progress;
        survey.beats += pulse->beats;
        survey.stillness = hash_number(survey.stillness, pulse->still ? pulse->length + 1 : 0);
        survey.all_still &= pulse->still != 0;
        survey.waiting |= pulse->waiting;
        survey.still_and_waiting |= pulse->still && pulse->waiting;
    }
    return survey;
}

static bool is_stuck(const struct check_watch *watch, struct watched *launch,
                     const struct survey *survey)
{
    int64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
    bool stuck;

    if (!survey->still_and_waiting || survey->stillness == launch->judged || launch->rest > 0)
        return false;
    stuck = check_is_stuck(launch->ranks, launch->size, watch->checks) > 0;
    launch->judged = survey->stillness;
    launch->rest = CHECK_WATCH_SHARE * (clock_now(CLOCK_THREAD_CPUTIME_ID) - start);
    return stuck;
}

static bool made_progress(struct check_watch *watch)
{
    uint64_t before = watch->progress;
    size_t position = 0;

    watch->progress = 0;
    for (const struct watched *one; (one = map_next(&watch->launches, &position));)
        watch->progress += survey_of(one).progress;
    return watch->progress != before;
}

/* The last pulse of a rank that was killed or stopped says for ever that it waits. */
static void count_wait(struct watched *launch, const struct survey *survey, int64_t elapsed,
                       bool progressed)
{
    launch->silent += elapsed;
    if (progressed || !survey->waiting) {
        launch->waited = launch->silent = 0;
    } else if (survey->beats != launch->beats) {
        launch->waited += MIN(launch->silent, MAX(elapsed, CHECK_PULSE_GRACE));
        launch->silent = 0;
    }
    launch->beats = survey->beats;
}

static bool must_end(const struct check_watch *watch, struct watched *launch, int64_t elapsed,
                     bool progressed)
{
    struct survey survey = survey_of(launch);
    char duration[TIME_TEXT_SIZE];
    struct error err;
    bool stuck;

    count_wait(launch, &survey, elapsed, progressed);
    launch->rest -= MIN(launch->rest, elapsed);
    stuck = is_stuck(watch, launch, &survey);
    if (!stuck && (!watch->timeout ||
                   launch->waited - (survey.all_still ? 0 : CHECK_PULSE_GRACE) < watch->timeout))
        return false;
    if (stuck)
        log_warning("ending the job, because some ranks wait for what can never happen");
    else
        log_warning("ending the job, because it has made no progress in MPI for %s; "
                    "--deadlock-timeout sets that time",
                    duration_format(duration, watch->timeout));
    if (check_leave_verdict(watch->folder, launch->ranks, launch->size, launch->id,
                            stuck ? 0 : watch->timeout, &err) < 0)
        log_warning("the report may not say why: %s", err.text);
    return true;
}

/* Gives false once the watch is to stop. */
static bool rest(struct check_watch *watch, int64_t duration)
{
    int64_t until = clock_now(CLOCK_MONOTONIC) + duration;
    bool stopping;

    pthread_mutex_lock(&watch->lock);
    while (!watch->stopping && clock_now(CLOCK_MONOTONIC) < until)
        wait_until(&watch->wake, &watch->lock, until);
    stopping = watch->stopping;
    pthread_mutex_unlock(&watch->lock);
    return !stopping;
}

/* Time is counted in rests, so that a job that was suspended with `run` has not waited. */
static void *keep_watch(void *data)
{
    struct check_watch *watch = data;

    for (int64_t pause = CHECK_TICK, elapsed; !watch->ended && rest(watch, pause);) {
        int64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
        size_t position = 0;
        bool progressed;

        elapsed = pause;
        read_pulses(watch);
        progressed = made_progress(watch);
        pause = MAX(CHECK_TICK, CHECK_WATCH_SHARE * (clock_now(CLOCK_THREAD_CPUTIME_ID) - start));
        for (struct watched *one; !watch->ended && (one = map_next(&watch->launches, &position));)
            watch->ended = must_end(watch, one, elapsed, progressed);
    }
    if (watch->ended)
        keeper_send(watch->channel, SIGTERM);
    if (watch->ended && rest(watch, CHECK_KILL_GRACE))
        keeper_send(watch->channel, SIGKILL);
    return NULL;
}

struct check_watch *check_watch_start(const char *logs, const struct check_options *options,
                                      const struct command *command)
{
    struct check_watch *watch = options->on ? malloc(sizeof(*watch)) : NULL;
    int r = ENOMEM;

    if (watch) {
        *watch = (struct check_watch){.folder = logs,
                                      .channel = command->channel,
                                      .checks = check_options_signatures(options),
                                      .timeout = check_options_timeout(options),
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
        condition_init(&watch->wake);
        r = pthread_create(&watch->thread, NULL, keep_watch, watch);
    }
    if (r == 0)
        return watch;
    if (options->on)
        log_warning("a deadlock will not end the job: %s", strerror(r));
    free(watch);
    return NULL;
}

bool check_watch_stop(struct check_watch *watch)
{
    size_t position = 0;
    bool ended;

    if (!watch)
        return false;
    pthread_mutex_lock(&watch->lock);
    watch->stopping = true;
    pthread_cond_signal(&watch->wake);
    pthread_mutex_unlock(&watch->lock);
    pthread_join(watch->thread, NULL);
    read_pulses(watch);
    if (watch->launches.count == 0)
        log_warning("nothing was checked, because no process got through MPI_Init with the agent");
    for (struct watched *launch; (launch = map_next(&watch->launches, &position));) {
        for (int i = 0; i < launch->size; i++)
            free(launch->ranks[i].stem);
        free(launch);
    }
    map_free(&watch->launches);
    map_free(&watch->known);
    ended = watch->ended;
    free(watch);
    return ended;
}
