/* One thread's file of events. Only that thread touches it, so nothing here locks. */
#pragma once

#include "agent/logfile.h"
#include "agent/rank.h"

#define EVENTS_PATH_SIZE (PATH_MAX + 64)

struct events {
    struct log_events *file; /* mapped, with its buffer; NULL if it could not be made */
    uint8_t *at;
    uint8_t *limit; /* a call may start before this */
    uint8_t *end;   /* and any other record before this */
    uint64_t time;  /* of the last record */
    uint64_t bias;  /* added to an address in the buffer, it gives the length up to there */

    uint64_t buffer_time;      /* of the last record before the buffer */
    struct log_digest *digest; /* mapped, once records are counted instead of kept */
    uint32_t number;           /* of the file */
    bool failed;
    bool discards;
    char path[EVENTS_PATH_SIZE];
};

/* If either fails, the rank's events end. */
void events_open(struct events *events, uint32_t number);
bool events_empty_buffer(struct events *events) SHARED(events_empty_buffer);

/* Makes events that go nowhere, in `size` bytes of zeros. */
void events_open_sink(struct events *events, void *memory, size_t size);

/* Writes out the run of empty polls that the thread is in. */
void events_end_polls(struct events *events) SHARED(events_end_polls);

/* What events_enter() and events_leave() do when more than the record is asked for. */
void events_enter_slowly(struct events *events, uint64_t time, uint32_t region)
    SHARED(events_enter_slowly);
void events_put_cpu_time(struct events *events, uint64_t time) SHARED(events_put_cpu_time);

/* Makes `end` the end of the records. To go back is allowed over the last, if it took no time. */
ALWAYS_INLINE void events_commit(struct events *events, uint8_t *end)
{
    events->at = end;
    PUBLISH(events->file->length, (uintptr_t)end + events->bias);
}

/* As varint_write(), laid out for a number that is mostly small. */
ALWAYS_INLINE uint8_t *events_write_field(uint8_t *at, uint64_t value)
{
    if (RARELY(value >= 0x80))
        return varint_write(at, value);
    *at = (uint8_t)value;
    return at + 1;
}

/* Writes the ticks since the last record. */
ALWAYS_INLINE uint8_t *events_write_time(struct events *events, uint8_t *at, uint64_t time)
{
    uint64_t ticks = time - events->time;

    if (time <= events->time)
        return events_write_field(at, 0);
    events->time = time;
    if (ticks < 0x80 || RARELY(ticks >= 0x4000))
        return varint_write(at, ticks);
    at[0] = (uint8_t)(ticks | 0x80);
    at[1] = (uint8_t)(ticks >> 7);
    return at + 2;
}

/* As events_append(), where there is known to be room. */
ALWAYS_INLINE uint8_t *events_write(struct events *events, unsigned kind, uint64_t time,
                                    const uint64_t *fields, size_t count)
{
    uint8_t *start = events->at;
    uint8_t *at = events_write_time(events, varint_write(start, LOG_HEAD(kind, count)), time);

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        at = events_write_field(at, fields[i]);
    events_commit(events, at);
    return start;
}

/* Appends a record and gives its start, or NULL. A time that falls is raised: 0 is the cheapest. */
ALWAYS_INLINE uint8_t *events_append(struct events *events, unsigned kind, uint64_t time,
                                     const uint64_t *fields, size_t count)
{
    if (RARELY(events->at >= events->end) && !events_empty_buffer(events))
        return NULL;
    return events_write(events, kind, time, fields, count);
}

#define events_put(events, kind, time, ...) events_append(events, kind, time, FIELDS(__VA_ARGS__))

/* Comes before any record that is not part of a call which has been entered. */
ALWAYS_INLINE void events_settle(struct events *events)
{
    if (RARELY(events->file->polls.count > 0))
        events_end_polls(events);
}

ALWAYS_INLINE void events_enter(struct events *events, uint64_t time, uint32_t region)
{
    events_settle(events);
    if (RARELY(events->at >= events->limit || rank_state.extras))
        events_enter_slowly(events, time, region);
    else
        events_write(events, LOG_ENTER, time, FIELDS(region));
}

ALWAYS_INLINE void events_leave(struct events *events, uint64_t time)
{
    if (RARELY(rank_state.cpu_time))
        events_put_cpu_time(events, time);
    events_append(events, LOG_LEAVE, time, NULL, 0);
}

/* Adds an empty poll to the run. */
ALWAYS_INLINE void events_poll(struct events *events, uint64_t region, uint64_t start, uint64_t end)
{
    struct log_polls *polls = &events->file->polls;
    struct log_poll *poll = polls->regions;

    while (poll < polls->regions + polls->count && poll->region != region)
        poll++;
    polls->end = end;
    if (poll < polls->regions + polls->count) {
        poll->count++;
        poll->ticks += end - start;
        return;
    }
    if (polls->count == LOG_POLL_REGIONS)
        events_end_polls(events);
    if (polls->count == 0)
        polls->start = start;
    polls->regions[polls->count] =
        (struct log_poll){.region = region, .count = 1, .ticks = end - start};
    PUBLISH(polls->count, polls->count + 1);
}
