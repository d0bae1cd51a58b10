/* Sorts events by thread and time, and turns whole calls into enters and leaves. */
#include "trace/spool.h"

#include "trace/sorter.h"

#define DETAILS_SIZE_BITS 24 /* of a handle; the rest is the place in the file */
#define DETAILS_SIZE_MAX ((1u << DETAILS_SIZE_BITS) - 1)

struct spool {
    struct sorter *sorter;
    ARRAY(struct spool_thread {
        uint32_t file;
        uint64_t events;
        int64_t first;
        int64_t last;
    })
    threads;
    FILE *details;
    uint64_t details_size;
};

/* A call that has been entered. */
struct open_call {
    int64_t end; /* or SPOOL_MOMENT, if a leave is to come */
    int64_t cpu;
    bool in_pair; /* it, or a call around it, awaits a leave */
};

struct replay {
    struct reading *reading;
    int64_t zero;
    ARRAY(struct open_call) open;
};

/* Of whole calls that start together, the longer holds the shorter. */
static int compare_spooled(const void *left, const void *right)
{
    const struct spooled *a = left;
    const struct spooled *b = right;

    return ORDER(a->event.thread, b->event.thread) ?: ORDER(a->time, b->time)
                                                   ?: ORDER(b->length, a->length);
}

int spool_open(struct trace *trace, struct error *err)
{
    struct spool *spool = trace->inner->spool = calloc(1, sizeof(*spool));

    return spool ? sorter_open(sizeof(struct spooled), compare_spooled, &spool->sorter, err)
                 : error_memory(err);
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    sorter_close(spool->sorter);
    fclose_p(&spool->details);
    free(spool->threads.items);
    free(spool);
}

uint32_t spool_thread(struct trace *trace, uint32_t file, struct trace_thread thread)
{
    struct spool_thread *added = array_add(&trace->inner->spool->threads);

    trace->inner->out_of_memory |= !added;
    if (trace->inner->out_of_memory)
        return TRACE_NONE;
    *added = (struct spool_thread){file, .first = INT64_MAX, .last = INT64_MIN};
    thread.source = trace->threads.count;
    return trace_add_thread(trace, thread);
}

int spool_add(struct trace *trace, const struct spooled *record, struct error *err)
{
    struct spool *spool = trace->inner->spool;
    struct spool_thread *thread;

    if (trace->inner->out_of_memory)
        return error_memory(err);
    thread = &spool->threads.items[record->event.thread];
    thread->events++;
    thread->first = MIN(thread->first, record->time);
    thread->last =
        MAX(thread->last, record->time + (record->length == SPOOL_MOMENT ? 0 : record->length));
    return sorter_add(spool->sorter, record, err);
}

int spool_append(struct trace *trace, const struct trace_event *event, struct error *err)
{
    struct spooled record = {*event, (int64_t)MIN(event->time, INT64_MAX), SPOOL_MOMENT};
    int64_t last;

    if (trace->inner->out_of_memory)
        return error_memory(err);
    last = trace->inner->spool->threads.items[event->thread].last;
    trace->repairs.backward += record.time < last;
    record.time = MAX(record.time, last);
    return spool_add(trace, &record, err);
}

int spool_keep_details(struct trace *trace, const struct buf *text, uint64_t *details,
                       struct error *err)
{
    struct spool *spool = trace->inner->spool;

    if (text->failed)
        return error_memory(err);
    if (!trace->options.details || text->size == 0)
        return 0;
    if (text->size > DETAILS_SIZE_MAX) {
        trace_warn(trace, "%s: a record's arguments of %zu bytes are too long, and are left out",
                   trace->path, text->size);
        return 0;
    }
    if (!spool->details) {
        AUTO_CLOSE int fd = scratch_open(err);

        if (fd < 0)
            return fd;
        spool->details = fdopen(fd, "w");
        if (!spool->details)
            return error_memory(err);
        (void)TAKE_FD(fd);
    }
    if (fwrite_unlocked(text->data, text->size, 1, spool->details) != 1)
        return scratch_failure(errno, err);
    *details = spool->details_size << DETAILS_SIZE_BITS | text->size;
    spool->details_size += text->size;
    return 0;
}

int spool_details(const struct trace *trace, uint64_t details, struct buf *to, struct error *err)
{
    size_t size = details & DETAILS_SIZE_MAX;

    if (!buf_reserve(to, size))
        return error_memory(err);
    errno = EIO;
    if (pread(fileno(trace->inner->spool->details), to->data + to->size, size,
              (off_t)(details >> DETAILS_SIZE_BITS)) != (ssize_t)size)
        return scratch_failure(errno, err);
    to->size += size;
    return 0;
}

int spool_finish(struct trace *trace, struct error *err)
{
    struct spool *spool = trace->inner->spool;
    struct progress *progress = trace->options.progress;
    const char *step = progress ? progress->step : NULL;
    __int128 first = INT64_MAX;
    __int128 last = INT64_MIN;
    int r;

    if (trace->inner->out_of_memory)
        return error_memory(err);
    for (size_t i = 0; i < spool->threads.count; i++) {
        const struct spool_thread *thread = &spool->threads.items[i];
        __int128 zero = trace->files.items[thread->file].zero;

        if (thread->events > 0) {
            first = MIN(first, zero + thread->first);
            last = MAX(last, zero + thread->last);
        }
    }
    if (first > last)
        return error_set(err, EBADMSG, "%s holds no events; name a trace that has some",
                         trace->path);
    if (last - MIN(first, 0) >= INT64_MAX)
        return error_set(err, ERANGE, "the times of %s are out of range; record it again",
                         trace->path);
    for (size_t i = 0; first < 0 && i < trace->files.count; i++)
        trace->files.items[i].zero -= (int64_t)first;
    trace->outline.clock.offset = (uint64_t)MAX(first, 0);
    trace->outline.clock.length = (uint64_t)(last - first);
    if (spool->details && fflush(spool->details) != 0)
        return scratch_failure(errno, err);
    progress_step(progress, "sorting");
    r = sorter_finish(spool->sorter, progress, err);
    progress_step(progress, step);
    return r;
}

static struct open_call *innermost(const struct replay *replay)
{
    return replay->open.count ? &replay->open.items[replay->open.count - 1] : NULL;
}

/* Leaves the innermost call, which is a whole one, by `time` at the latest. */
static int leave_whole(struct replay *replay, int64_t time)
{
    const struct open_call *call = &replay->open.items[--replay->open.count];
    uint64_t end = (uint64_t)(replay->zero + MIN(call->end, time));
    struct trace_event leave = trace_call_event(TRACE_LEAVE, end, TRACE_NONE);

    replay->reading->repairs.overlapping += time < call->end;
    leave.call.cpu = call->cpu;
    return reading_emit(replay->reading, &leave);
}

/*
 * Whether the innermost call ends before this record. Of two whole calls that overlap, the one that
 * loses less is shortened: rounding makes both siblings that overlap and children that stick out.
 */
static bool ends_before(const struct open_call *call, const struct spooled *record, bool in_pair)
{
    if (!call || call->end == SPOOL_MOMENT)
        return false;
    if (call->end <= record->time || (record->event.kind == TRACE_LEAVE && in_pair))
        return true;
    return record->length != SPOOL_MOMENT &&
           record->time + record->length - call->end > call->end - record->time;
}

static bool has_open_pair(const struct replay *replay)
{
    return innermost(replay) && innermost(replay)->in_pair;
}

static int note_call(struct replay *replay, const struct spooled *record)
{
    const struct open_call *outer = innermost(replay);
    struct open_call call = {SPOOL_MOMENT, TRACE_NO_CPU,
                             record->length == SPOOL_MOMENT || has_open_pair(replay)};
    struct open_call *added;

    if (record->length != SPOOL_MOMENT) {
        call.end = MIN(record->time + record->length, outer ? outer->end : INT64_MAX);
        replay->reading->repairs.overlapping += call.end < record->time + record->length;
        if (record->event.call.cpu >= 0 && record->cpu_length >= 0)
            call.cpu = record->event.call.cpu + record->cpu_length;
    }
    added = array_add(&replay->open);
    if (!added)
        return -ENOMEM;
    *added = call;
    return 0;
}

static int replay_record(struct replay *replay, const struct spooled *record)
{
    struct trace_event event = record->event;
    bool in_pair = event.kind == TRACE_LEAVE && has_open_pair(replay);
    int r = 0;

    while (r == 0 && ends_before(innermost(replay), record, in_pair))
        r = leave_whole(replay, record->time);
    if (r == 0 && event.kind == TRACE_ENTER)
        r = note_call(replay, record);
    if (event.kind == TRACE_LEAVE && !in_pair && replay->open.count > 0) {
        replay->reading->repairs.undefined++;
        return r;
    }
    event.time = (uint64_t)(replay->zero + record->time);
    if (r == 0)
        r = reading_emit(replay->reading, &event);
    replay->open.count = MIN(replay->open.count, replay->reading->open.count);
    return r;
}

int spool_read(struct reading *reading, struct error *err)
{
    const struct trace *trace = reading->trace;
    struct spool *spool = trace->inner->spool;
    uint32_t source = trace->threads.items[reading->thread].source;
    const struct spool_thread *thread = &spool->threads.items[source];
    struct replay replay = {reading, trace->files.items[thread->file].zero};
    struct spooled key = {{.thread = source}, INT64_MIN, SPOOL_MOMENT};
    int r = sorter_seek(spool->sorter, &key, err);
    const void *record;

    for (uint64_t i = 0; r == 0 && i < thread->events; i++) {
        if (i % PROGRESS_EVENTS == 0)
            reading_progress(reading, i, thread->events);
        r = sorter_next(spool->sorter, &record, err);
        if (r > 0)
            r = replay_record(&replay, record);
    }
    while (r == 0 && replay.open.count > 0 && innermost(&replay)->end != SPOOL_MOMENT)
        r = leave_whole(&replay, INT64_MAX);
    free(replay.open.items);
    return r;
}
