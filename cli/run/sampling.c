/* Asks the site's service for a run's samples and copies them, or starts a daemon. */
#include "cli/run/sampling.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timetext.h"
#include "wire/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/utsname.h>

char *sampling_stem(const char *nodes)
{
    struct utsname host;

    uname(&host);
    return text_format("%s/%016" PRIx64 "-%016" PRIx64, nodes, hash_text(0, host.nodename),
                       (uint64_t)clock_now(CLOCK_MONOTONIC));
}

static int open_to_append(const char *stem, const char *ending)
{
    AUTO_FREE char *path = text_format("%s%s", stem, ending);
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;

    return fd < 0 ? error_code(errno) : fd;
}

int sampling_note_clock(const char *stem, const struct clock_measurement *measurement,
                        struct error *err)
{
    AUTO_CLOSE int fd = open_to_append(stem, CLOCK_NOTES_SUFFIX);
    int r = fd < 0 ? fd : clock_notes_add(fd, measurement);

    return r < 0 ? error_system(err, r, "cannot write %s" CLOCK_NOTES_SUFFIX, stem) : 0;
}

static void *copy_frames(void *data)
{
    struct sampling *sampling = data;
    char bytes[GUEST_MESSAGE_SIZE];
    ssize_t size;

    while (sampling->copy_result == 0 &&
           (size = TEMP_FAILURE_RETRY(recv(sampling->connection, bytes, sizeof(bytes), 0))) > 0)
        sampling->copy_result = fs_write_all(sampling->file, bytes, (size_t)size);
    return NULL;
}

/* Gives the connection; -ENOENT if there is no service; or another error that is worth a word. */
static int ask_service(const struct sampling_order *order, struct error *err)
{
    struct live_request request = {LIVE_MAGIC, LIVE_SAMPLE, .follow = order->follow};
    AUTO_CLOSE int fd = -1;
    struct live_answer answer;

    text_copy(request.id, sizeof(request.id), order->id);
    text_copy(request.name, sizeof(request.name), order->name);
    /* The service counts the events that its admin chose. */
    if (order->counters || !live_service_socket() ||
        interval_parse(order->interval, &request.interval, err) < 0)
        return -ENOENT;
    fd = live_ask(live_service_socket(), &request, -1);
    if (fd < 0)
        return fd == -ENOENT || fd == -ECONNREFUSED
                   ? -ENOENT
                   : error_system(err, fd, "cannot reach %s", live_service_socket());
    if (!live_await(fd, GUEST_ANSWER_WAIT) ||
        recv(fd, &answer, sizeof(answer), 0) != sizeof(answer))
        return error_set(err, ETIMEDOUT, "it does not answer");
    answer.refusal[sizeof(answer.refusal) - 1] = '\0';
    if (answer.interval <= 0)
        return error_set(err, EBUSY, "%s", answer.refusal);
    if (answer.interval > request.interval)
        log_warning("samples are %g s apart, the least that the site's service allows",
                    (double)answer.interval / SEC);
    return fcntl(fd, F_SETFL, 0) < 0 ? error_system(err, errno, "cannot read from it")
                                     : TAKE_FD(fd);
}

static int start_copying(struct sampling *sampling, const struct sampling_order *order,
                         struct error *err)
{
    int r = sampling->file = open_to_append(order->stem, ".frames");

    if (r >= 0)
        r = -pthread_create(&sampling->copier, NULL, copy_frames, sampling);
    if (r == 0)
        return 0;
    close_p(&sampling->connection);
    close_p(&sampling->file);
    *sampling = NO_SAMPLING;
    return error_system(err, r, "cannot write %s.frames", order->stem);
}

int sampling_start(struct sampling *sampling, const struct sampling_order *order, struct error *err)
{
    AUTO_FREE char *frames = text_format("%s.frames", order->stem);
    char follow[16];

    if (!frames)
        return error_memory(err);
    sampling->connection = ask_service(order, err);
    if (sampling->connection >= 0)
        return start_copying(sampling, order, err);
    if (sampling->connection != -ENOENT)
        log_warning("a private daemon samples in place of the site's service: %s", err->text);
    snprintf(follow, sizeof(follow), "%d", order->follow);
    return service_start(
        &sampling->daemon, "rankmond",
        (const char *const[]){"--interval", order->interval, "--output", frames, "--follow", follow,
                              "--job-id", order->id, "--job-name", order->name,
                              order->counters ? "--counters" : NULL, order->counters, NULL},
        -1, err);
}

static int stop_copying(struct sampling *sampling, struct error *err)
{
    bool had_ended = pthread_tryjoin_np(sampling->copier, NULL) == 0;
    int64_t deadline = clock_now(CLOCK_REALTIME) + SERVICE_STOP_TIMEOUT;
    AUTO_CLOSE int asked =
        had_ended ? -1
                  : live_ask(live_service_socket(),
                             &(struct live_request){.magic = LIVE_MAGIC, .kind = LIVE_STOP}, -1);
    bool ended = asked >= 0 && pthread_timedjoin_np(sampling->copier, NULL,
                                                    &(struct timespec){deadline / SEC, 0}) == 0;

    if (!had_ended && !ended) {
        shutdown(sampling->connection, SHUT_RDWR);
        pthread_join(sampling->copier, NULL);
    }
    close(sampling->connection);
    close(sampling->file);
    if (sampling->copy_result < 0)
        return error_system(err, sampling->copy_result, "cannot write them");
    return ended ? 0 : error_set(err, EPIPE, "the site's service has stopped");
}

int sampling_stop(struct sampling *sampling, struct error *err)
{
    int r = sampling->connection >= 0 ? stop_copying(sampling, err)
                                      : service_stop(&sampling->daemon, err);

    service_close(&sampling->daemon);
    *sampling = NO_SAMPLING;
    return r;
}
