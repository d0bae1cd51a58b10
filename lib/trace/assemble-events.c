/* Gives each thread its location, translates its calls, and closes what a killed one left open. */
#include "trace/assemble-events.h"

#include "trace/assemble-samples.h"
#include "trace/assemble-translator.h"

/* One event file, which has the records of one thread after another. */
struct stream {
    const struct rank_symbols *own;
    const struct log_rank *rank;
    bool *written; /* which of the rank's threads have their locations */
    const struct translator *by_kind[LOG_RECORD_KIND_END];
    struct translation t; /* it has a writer while a thread lasts */
    uint32_t thread;
    pid_t tid;
    struct location location;
    struct location shared; /* for the threads that came too late to get their own */
    OTF2_TimeStamp shared_time;
};

static bool has_stopped(const struct log_rank *rank)
{
    return rank->capped || rank->disk_full;
}

static void move_to(struct translation *t, int64_t time)
{
    time = MAX((int64_t)t->time, MIN(time, t->own->rank->process.end));
    if (time >= t->next_sample)
        t->next_sample = samples_write(t->samples, t->writer, (int64_t)t->time, time);
    t->time = (OTF2_TimeStamp)time;
}

static void write_mark(struct translation *t, const struct log_mark *mark)
{
    OTF2_StringRef text = archive_string(t->archive, mark->text);

    move_to(t, mark->time);
    archive_try(t->archive,
                OTF2_EvtWriter_ParameterString(t->writer, NULL, t->time, PARAMETER_MARKER, text));
}

static void advance(struct translation *t, int64_t time)
{
    const struct log_rank *rank = t->own->rank;

    while (t->next_mark < rank->marks.count &&
           (rank->marks.items[t->next_mark].time < time || time >= rank->process.end))
        write_mark(t, &rank->marks.items[t->next_mark++]);
    move_to(t, time);
}

static void write_cpu_time(struct translation *t)
{
    static const OTF2_Type type = OTF2_TYPE_UINT64;

    if (t->own->names.settings & LOG_WITH_CPU_TIME)
        archive_try(t->archive,
                    OTF2_EvtWriter_Metric(t->writer, NULL, t->time, t->own->cpu_time, 1, &type,
                                          &(OTF2_MetricValue){.unsigned_int = t->cpu_time}));
}

static enum log_name_kind kind_of(const struct translation *t, uint64_t number)
{
    return number < t->own->refs.count ? t->own->names.names.items[number].kind : LOG_NAME_NONE;
}

static bool enter(struct translation *t, uint64_t region)
{
    enum log_name_kind kind = kind_of(t, region);

    if (kind == LOG_NAME_NONE || kind >= LOG_NAME_MARKER || t->depth == COUNT_OF(t->regions))
        return false;
    t->regions[t->depth++] = t->own->refs.items[region];
    write_cpu_time(t);
    archive_try(t->archive, OTF2_EvtWriter_Enter(t->writer, t->attributes, t->time,
                                                 t->own->refs.items[region]));
    return true;
}

static bool leave(struct translation *t)
{
    if (t->depth == 0)
        return false;
    for (const struct translator *const *one = translators; *one; one++) {
        if ((*one)->leave)
            (*one)->leave(t);
    }
    t->depth--;
    write_cpu_time(t);
    archive_try(t->archive, OTF2_EvtWriter_Leave(t->writer, NULL, t->time, t->regions[t->depth]));
    return true;
}

/* The call lasts as long as the polls did together, so the time between them is the program's. */
static bool write_polls(struct translation *t, const struct log_record *record)
{
    const struct log_clock *clock = &t->own->rank->clock;
    const uint64_t *fields = record->fields;

    archive_try(t->archive,
                OTF2_AttributeList_AddUint64(t->attributes, ATTRIBUTE_POLLS, fields[1]));
    archive_try(t->archive, OTF2_AttributeList_AddUint64(t->attributes, ATTRIBUTE_POLL_SPAN,
                                                         (uint64_t)log_duration(clock, fields[3])));
    if (!enter(t, fields[0]))
        return false;
    advance(t, log_time(clock, record->ticks + fields[2]));
    return leave(t);
}

static bool write_point(struct translation *t, const struct log_record *record)
{
    static const OTF2_Type type = OTF2_TYPE_DOUBLE;
    bool is_marker = record->kind == LOG_MARKER;
    OTF2_MetricValue value = {.unsigned_int = __builtin_bswap64(record->fields[1])};
    uint32_t ref;

    if (kind_of(t, record->fields[0]) != (is_marker ? LOG_NAME_MARKER : LOG_NAME_COUNTER))
        return false;
    ref = t->own->refs.items[record->fields[0]];
    archive_try(
        t->archive,
        is_marker ? OTF2_EvtWriter_ParameterString(t->writer, NULL, t->time, PARAMETER_MARKER, ref)
                  : OTF2_EvtWriter_Metric(t->writer, NULL, t->time, ref, 1, &type, &value));
    return true;
}

static void write_switch(struct translation *t, bool off)
{
    archive_try(t->archive,
                OTF2_EvtWriter_MeasurementOnOff(t->writer, NULL, t->time,
                                                off ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON));
}

/* The first thread lies between the program's own begin and end. Others are told by their LWPs. */
static bool begin_thread(struct stream *stream, uint64_t thread, pid_t tid, int64_t start)
{
    const struct assemble_process *process = &stream->rank->process;
    bool shares = thread >= THREAD_LOCATIONS_MAX;
    struct location *location = shares ? &stream->shared : &stream->location;
    struct translation *t = &stream->t;

    if (!shares && stream->written[thread])
        return false;
    if (!shares) {
        stream->written[thread] = true;
        *location = (struct location){.process = process, .thread = (uint32_t)thread, .tid = tid};
    }
    if (!location->writer && !archive_open_location(t->archive, location))
        return false;
    stream->thread = location->thread;
    stream->tid = tid;
    t->writer = location->writer;
    t->attributes = location->attributes;
    t->time = shares ? stream->shared_time : (OTF2_TimeStamp)process->start;
    t->cpu_time = 0;
    t->next_sample = samples_choose(t->samples, tid);
    t->next_mark = thread == 0 ? 0 : SIZE_MAX;
    if (thread == 0)
        return true;
    t->time = (OTF2_TimeStamp)MAX((int64_t)t->time, MIN(start, process->end));
    archive_try(t->archive, OTF2_EvtWriter_ThreadBegin(t->writer, NULL, t->time,
                                                       OTF2_UNDEFINED_COMM, (uint64_t)tid));
    return true;
}

/* Calls that have no end in the log last until `end`. */
static void end_thread(struct stream *stream, int64_t end)
{
    const struct log_rank *rank = stream->rank;
    struct translation *t = &stream->t;
    bool cut = has_stopped(rank) && end >= rank->stop;

    advance(t, cut ? rank->stop : end);
    OTF2_AttributeList_RemoveAllAttributes(t->attributes);
    while (leave(t))
        continue;
    if (cut)
        write_switch(t, true);
    advance(t, end);
    while (t->next_mark < rank->marks.count)
        write_mark(t, &rank->marks.items[t->next_mark++]);
    if (stream->thread > 0)
        archive_try(t->archive,
                    OTF2_EvtWriter_ThreadEnd(t->writer, NULL, t->time, OTF2_UNDEFINED_COMM,
                                             (uint64_t)stream->tid));
    if (t->writer == stream->shared.writer)
        stream->shared_time = t->time;
    else
        archive_close_location(t->archive, &stream->location);
    t->writer = NULL;
    for (size_t i = 0; i < STATE_COUNT; i++)
        free(TAKE(t->state[i]));
}

static int64_t start_of(const struct stream *stream, uint64_t thread, uint64_t otherwise)
{
    const struct rank_symbols *own = stream->own;

    return log_time(&own->rank->clock,
                    thread < own->threads.count ? own->threads.items[thread].start : otherwise);
}

static int64_t end_of(const struct stream *stream, uint64_t thread)
{
    const struct rank_symbols *own = stream->own;

    return thread < own->threads.count && own->threads.items[thread].end
               ? log_time(&own->rank->clock, own->threads.items[thread].end)
               : own->rank->process.end;
}

/* Gives false for a record that cannot stand here, after which nothing can be trusted. */
static bool translate(struct stream *stream, const struct log_record *record, int64_t time)
{
    struct translation *t = &stream->t;
    const uint64_t *fields = record->fields;
    const struct translator *translator;

    if ((record->kind == LOG_THREAD) != !t->writer)
        return false;
    if (record->kind == LOG_THREAD)
        return begin_thread(stream, fields[0], (pid_t)(fields[1] & INT32_MAX),
                            start_of(stream, fields[0], record->ticks));
    advance(t, time);
    switch (record->kind) {
    case LOG_ENTER:
        return enter(t, fields[0]);
    case LOG_LEAVE:
        return leave(t);
    case LOG_POLLS:
        return write_polls(t, record);
    case LOG_CPU_TIME:
        t->cpu_time = fields[0];
        return true;
    case LOG_THREAD_END:
        end_thread(stream, time);
        return true;
    case LOG_MARKER:
    case LOG_COUNTER:
        return write_point(t, record);
    case LOG_PAUSE:
        write_switch(t, fields[0]);
        return true;
    default:
        translator = stream->by_kind[record->kind];
        return translator ? translator->translate(t, record)
                          : record->kind == LOG_TRAFFIC || record->kind == LOG_MATCHED;
    }
}

static void write_file(struct stream *stream, uint32_t file)
{
    AUTO(log_reader_close_p) struct log_reader *reader = NULL;
    const struct log_rank *rank = stream->rank;
    int64_t stop = has_stopped(rank) ? rank->stop : INT64_MAX;
    struct log_record record = {0};
    int64_t time = 0;

    if (log_reader_open(rank->stem, file, &reader) < 0)
        return;
    stream->shared =
        (struct location){.process = &rank->process, .thread = THREAD_LOCATIONS_MAX + file};
    stream->shared_time = (OTF2_TimeStamp)rank->process.start;
    while (log_reader_next(reader, &record) && !archive_failed(stream->t.archive)) {
        time = log_time(&rank->clock, record.ticks);
        if (time > stop || !translate(stream, &record, time))
            break;
    }
    /* The thread lived on until the rank was gone, unless it is damage that ends the log. */
    if (stream->t.writer)
        end_thread(stream, time > stop || log_reader_is_at_end(reader)
                               ? end_of(stream, stream->thread)
                               : (int64_t)stream->t.time);
    if (stream->shared.writer)
        archive_close_location(stream->t.archive, &stream->shared);
}

/* Threads that only the sampler saw, such as those that MPI starts for itself. */
static void write_sampled_threads(struct stream *stream, size_t thread)
{
    int64_t start, end;
    pid_t tid;

    for (; thread < THREAD_LOCATIONS_MAX &&
           samples_next_unchosen(stream->t.samples, &tid, &start, &end);
         thread++) {
        if (begin_thread(stream, thread, tid, start))
            end_thread(stream, end);
    }
}

void assemble_rank(const struct rank_symbols *own)
{
    AUTO(samples_close_p) struct samples *samples = samples_open(own->symbols, own->rank);
    bool written[THREAD_LOCATIONS_MAX] = {0};
    struct stream stream = {
        .own = own,
        .rank = own->rank,
        .written = written,
        .t = {.archive = own->symbols->archive, .own = own, .samples = samples}};
    bool has_events = !(own->names.settings & LOG_WITH_STATISTICS_ONLY);

    for (const struct translator *const *one = translators; *one; one++) {
        for (unsigned kind = (*one)->first_record; kind && kind <= (*one)->last_record; kind++)
            stream.by_kind[kind] = *one;
    }
    for (uint32_t file = 0; has_events && file < own->rank->threads; file++)
        write_file(&stream, file);
    for (size_t thread = 0; thread < MAX(own->threads.count, 1); thread++) {
        pid_t tid = thread < own->threads.count ? own->threads.items[thread].tid : 0;

        if (begin_thread(&stream, thread, tid, start_of(&stream, thread, 0)))
            end_thread(&stream, end_of(&stream, thread));
    }
    write_sampled_threads(&stream, MAX(own->threads.count, 1));
}
