/*
 * Moves a thread's records from its mapped buffer to the end of its file, or into its digest.
 *
 * Mapping the growing file itself would take a page fault every few hundred calls, and would meet
 * a full disk as a signal. The buffer's pages stay warm, and write() returns an error.
 *
 * Statistics are made from the same records as a trace, so no wrapper knows of them.
 */
#include "agent/events.h"

#include "agent/hooks.h"
#include "agent/settings.h"
#include "agent/thread.h"
#include "trace/log-digest.h"

#define MAPPED_SIZE (sizeof(struct log_events) + LOG_BUFFER_SIZE)

/* Starts the buffer again. Near the cap only part of it is used, so that the cap is met exactly. */
static void refill(struct events *events, int64_t left)
{
    int64_t room = events->file->buffer_size - LOG_RECORD_SIZE_MAX - LOG_BUFFER_SLACK;

    events->at = events->file->buffer;
    events->bias = events->file->written - (uintptr_t)events->at;
    events->limit = events->at + (left > 0 ? MIN(left, room) : room);
    events->end = events->limit + LOG_BUFFER_SLACK;
    events->buffer_time = events->time;
}

static bool give_up(struct events *events)
{
    events->failed = true;
    rank_stop(LOG_STOP_DISK);
    return false;
}

void events_open(struct events *events, uint32_t number)
{
    snprintf(events->path, sizeof(events->path), LOG_EVENTS_FORMAT, rank_stem(), number);
    events->number = number;
    events->file = logfile_create(events->path, MAPPED_SIZE);
    if (!events->file) {
        give_up(events);
        return;
    }
    events->file->version = LOG_VERSION;
    events->file->buffer_size = LOG_BUFFER_SIZE;
    PUBLISH(events->file->magic, LOG_EVENTS_MAGIC);
    refill(events, rank_spend(0));
}

void events_open_sink(struct events *events, void *memory, size_t size)
{
    *events = (struct events){.file = memory, .discards = true};
    events->file->buffer_size = (uint32_t)(size - sizeof(*events->file));
    refill(events, 0);
}

/* Gives what is left below the cap in `left`. */
static bool write_buffer(struct events *events, int64_t *left)
{
    struct log_events *file = events->file;
    size_t size = file->length - file->written;

    if (!logfile_write(events->path, MAPPED_SIZE + file->written, file->buffer, size))
        return false;
    PUBLISH(file->written, file->length);
    *left = rank_spend(size);
    refill(events, *left);
    return true;
}

static void open_digest(void *data)
{
    struct events *events = data;
    char path[EVENTS_PATH_SIZE];

    snprintf(path, sizeof(path), LOG_DIGEST_FORMAT, rank_stem(), events->number);
    events->digest = logfile_create(path, sizeof(*events->digest));
    if (!events->digest) {
        give_up(events);
        return;
    }
    events->digest->version = LOG_VERSION;
    events->digest->ticks = events->buffer_time;
    PUBLISH(events->digest->magic, LOG_DIGEST_MAGIC);
    PUBLISH(events->file->digested, 1);
}

/* The digest says how far it has come, so that a reader can finish it after a kill. */
static void digest_buffer(struct events *events)
{
    struct log_events *file = events->file;
    struct log_digest *digest = events->digest;
    struct reader unread = reader_of(file->buffer, file->length - file->written);
    struct log_record record = {.ticks = digest->ticks};

    while (reader_left(&unread) > 0 && log_record_read(&unread, &record)) {
        log_digest_add(digest, &record);
        PUBLISH(digest->offset, (uint64_t)(unread.at - file->buffer));
    }
    PUBLISH(file->length, file->written);
    PUBLISH(digest->offset, 0);
    refill(events, rank_spend(0));
}

bool events_empty_buffer(struct events *events)
{
    THREAD_HIDDEN;
    int64_t left = 0;

    if (events->discards) {
        refill(events, 0);
        return true;
    }
    if (events->failed)
        return false;
    if (!events->digest && !settings_get()->statistics_only && !write_buffer(events, &left))
        return give_up(events);
    if (left > 0)
        return true;
    if (!events->digest)
        agent_detour(open_digest, events);
    if (!events->digest)
        return false;
    digest_buffer(events);
    return true;
}

void events_put_cpu_time(struct events *events, uint64_t time)
{
    if (!events->discards)
        events_put(events, LOG_CPU_TIME, time, (uint64_t)clock_now(CLOCK_THREAD_CPUTIME_ID));
}

void events_enter_slowly(struct events *events, uint64_t time, uint32_t region)
{
    THREAD_HIDDEN;

    if (events->at >= events->limit)
        events_empty_buffer(events);
    if (rank_state.extras && !events->discards) {
        HOOKS_RUN(routine_entered, events, time, region);
    }
    if (rank_state.cpu_time)
        events_put_cpu_time(events, time);
    events_put(events, LOG_ENTER, time, region);
}

void events_end_polls(struct events *events)
{
    struct log_polls *polls = &events->file->polls;
    uint64_t time = polls->start;
    uint64_t span = polls->end > polls->start ? polls->end - polls->start : 0;

    for (size_t i = 0; i < polls->count; i++) {
        const struct log_poll *poll = &polls->regions[i];

        events_put(events, LOG_POLLS, time, poll->region, poll->count, poll->ticks, span);
        time += poll->ticks;
    }
    PUBLISH(polls->count, 0);
}
