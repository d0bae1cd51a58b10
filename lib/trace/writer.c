/* Drives a format's writer over a trace's threads, and over added metrics. */
#include "trace/writer.h"

#include "base/text.h"
#include "trace/reader.h"

#include <fnmatch.h>

struct trace_writer {
    struct trace *trace;
    const struct writer_format *format;
    void *state;
    struct error *err; /* during the copy */
    struct stream_scope scope;
    const struct metric *metrics;
    uint32_t stream;    /* its thread, or TRACE_NONE before the first mark */
    struct map indexes; /* of the stream's metrics in the trace */
};

int trace_output_choose(const char *format, const char *path, enum trace_output otherwise,
                        enum trace_output *output, struct error *err)
{
    enum trace_output json = fnmatch("*.gz", path, 0) == 0 ? OUTPUT_JSON_GZIP : OUTPUT_JSON;
    bool named_json =
        fnmatch("*.json", path, FNM_CASEFOLD) == 0 || fnmatch("*.json.gz", path, FNM_CASEFOLD) == 0;

    if (!format)
        *output = named_json ? json : otherwise;
    else if (text_equal(format, "json") || text_equal(format, "otf2"))
        *output = text_equal(format, "json") ? json : OUTPUT_OTF2;
    else
        return error_set(err, EINVAL, "cannot write the format \"%s\"; --format takes otf2 or json",
                         format);
    return 0;
}

int trace_writer_open(struct trace *trace, enum trace_output output, const char *path,
                      struct trace_writer **writer, struct error *err)
{
    AUTO(trace_writer_close_p) struct trace_writer *made = calloc(1, sizeof(*made));
    int r;

    if (!made)
        return error_memory(err);
    made->trace = trace;
    made->format = output == OUTPUT_OTF2 ? &otf2_writer_format : &json_writer_format;
    r = made->format->open(trace, output, path, &made->state, err);
    if (r < 0)
        return r;
    *writer = TAKE(made);
    return 0;
}

void trace_writer_close(struct trace_writer *writer)
{
    if (!writer)
        return;
    if (writer->state)
        writer->format->close(writer->state);
    map_free(&writer->indexes);
    free(writer);
}

static int copy_event(void *data, const struct trace_event *event)
{
    const struct trace_writer *writer = data;

    return writer->format->event(writer->state, event, writer->err);
}

int trace_writer_copy(struct trace_writer *writer, struct error *err)
{
    int r = 0;

    writer->err = err;
    progress_step(writer->trace->options.progress, "writing");
    for (uint32_t i = 0; r == 0 && i < writer->trace->threads.count; i++) {
        r = writer->format->begin_thread(writer->state, i, err);
        if (r == 0)
            r = trace_read(writer->trace, i, copy_event, writer, err);
    }
    return r;
}

int trace_writer_stream(struct trace_writer *writer, const struct stream_scope *scope,
                        const struct metric *metrics, struct error *err)
{
    if (scope->process >= writer->trace->processes.count)
        return error_set(err, EINVAL, "%s has no process %zu", writer->trace->path, scope->process);
    writer->scope = *scope;
    writer->metrics = metrics;
    writer->stream = TRACE_NONE;
    map_free(&writer->indexes);
    return 0;
}

static int begin_stream(struct trace_writer *writer, struct error *err)
{
    const struct stream_scope *scope = &writer->scope;
    struct trace_thread thread = {scope->node ? "node tracks" : "rank tracks", scope->process,
                                  scope->node ? TRACE_HOST_STREAM : TRACE_METRIC_STREAM};

    writer->stream = trace_add_thread(writer->trace, thread);
    if (writer->stream == TRACE_NONE)
        return error_memory(err);
    return writer->format->begin_thread(writer->state, writer->stream, err);
}

const char *stream_host(const struct trace *trace, const struct stream_scope *scope)
{
    const struct outline_host *host = &trace->processes.items[scope->process].host;

    return scope->node && host->named && !scope->own_host ? host->name : scope->node;
}

struct trace_metric stream_metric(const struct trace *trace, const struct stream_scope *scope,
                                  const struct metric *track)
{
    return (struct trace_metric){track->name,
                                 track->unit,
                                 track->description,
                                 stream_host(trace, scope),
                                 scope->node ? TRACE_OF_HOST : TRACE_OF_PROCESS,
                                 track->level ? TRACE_LEVEL : TRACE_MEAN};
}

static uint32_t metric_of(struct trace_writer *writer, uint32_t number)
{
    struct trace *trace = writer->trace;
    uint32_t index = index_get(&writer->indexes, number);

    if (index == TRACE_NONE) {
        index =
            trace_add_metric(trace, stream_metric(trace, &writer->scope, &writer->metrics[number]));
        trace_remember(trace, &writer->indexes, number, index);
    }
    return index;
}

int trace_writer_marks(struct trace_writer *writer, const struct mark *marks, size_t count,
                       struct error *err)
{
    int r = count > 0 && writer->stream == TRACE_NONE ? begin_stream(writer, err) : 0;

    for (size_t i = 0; r == 0 && i < count; i++) {
        struct trace_event event = {marks[i].ticks, .thread = writer->stream, .kind = TRACE_METRIC,
                                    .metric = {metric_of(writer, marks[i].metric), marks[i].value}};

        if (writer->trace->inner->out_of_memory)
            return error_memory(err);
        trace_widen(writer->trace, event.time, event.time);
        r = writer->format->event(writer->state, &event, err);
    }
    return r;
}

int trace_writer_finish(struct trace_writer *writer, struct error *err)
{
    return writer->format->finish(writer->state, err);
}
