/* Joins the fetching of tracks to one of three writers: a copy of OTF2 or JSON, or a conversion. */
#include "cli/attach-output.h"

#include "base/hash.h"
#include "base/text.h"
#include "trace/json-attach.h"
#include "trace/otf2-attach.h"
#include "wire/catalogue.h"

#include <fnmatch.h>

/* One writer is set. */
struct sink {
    struct trace *trace;
    const struct metric *metrics;
    struct map recorded; /* the keys of the tracks that the trace has */
    struct otf2_attach *otf2;
    struct json_attach *json;
    struct trace_writer *converter;
};

static void sink_free(struct sink *sink)
{
    map_free(&sink->recorded);
    otf2_attach_close(sink->otf2);
    json_attach_close(sink->json);
    trace_writer_close(sink->converter);
}

int attach_output_choose(const struct trace *trace, const char *format, const char *path,
                         struct attach_output *output, struct error *err)
{
    const struct otf2_input *archive = trace_otf2_input(trace);
    bool from_json = text_equal(trace->format, "json");
    enum trace_output by_name;
    int r = trace_output_choose(NULL, path, OUTPUT_OTF2, &by_name, err)
                ?: trace_output_choose(format, path, from_json ? OUTPUT_JSON : OUTPUT_OTF2,
                                       &output->format, err);

    if (r < 0)
        return r;
    output->is_file = output->format != OUTPUT_OTF2 && (!from_json || by_name != OUTPUT_OTF2);
    if (output->format != OUTPUT_OTF2) {
        output->is_copy = from_json && (!output->is_file || trace->files.count == 1);
        return 0;
    }
    r = archive ? otf2_input_check(archive, err) : 0;
    output->is_copy = archive && r == 0;
    return r == -ENOMEM ? r : 0;
}

static uint64_t track_key(const char *host, size_t process, const char *name)
{
    return hash_text(host ? hash_text(0, host) : hash_number(1, process), name);
}

static int note_recorded(void *data, const struct trace_event *event)
{
    struct sink *sink = data;
    const struct trace_metric *metric;

    if (event->kind != TRACE_METRIC)
        return 0;
    metric = &sink->trace->metrics.items[event->metric.metric];
    return map_put(&sink->recorded,
                   track_key(metric->scope == TRACE_OF_HOST ? metric->host : NULL,
                             sink->trace->threads.items[event->thread].process, metric->name),
                   sink);
}

/* Only the events tell whose a metric is. */
static int find_recorded(struct sink *sink, struct error *err)
{
    for (size_t i = 0; i < sink->trace->metrics.count; i++) {
        if (track_find(sink->trace->metrics.items[i].name))
            return trace_read_all(sink->trace, note_recorded, sink, err);
    }
    return 0;
}

static bool sink_has_metric(void *data, const struct stream_scope *scope, const char *name)
{
    const struct sink *sink = data;

    if (sink->otf2)
        return otf2_input_has_metric(trace_otf2_input(sink->trace), scope->process, name);
    return map_get(&sink->recorded,
                   track_key(stream_host(sink->trace, scope), scope->process, name));
}

static int sink_stream(void *data, const struct stream_scope *scope, struct error *err)
{
    const struct sink *sink = data;

    if (sink->otf2)
        return otf2_attach_stream(sink->otf2, scope, err);
    if (sink->converter)
        return trace_writer_stream(sink->converter, scope, sink->metrics, err);
    json_attach_stream(sink->json, scope);
    return 0;
}

static int sink_marks(void *data, const struct mark *marks, size_t count, struct error *err)
{
    const struct sink *sink = data;

    if (sink->otf2)
        return otf2_attach_marks(sink->otf2, marks, count, err);
    if (sink->converter)
        return trace_writer_marks(sink->converter, marks, count, err);
    return json_attach_marks(sink->json, marks, count, err);
}

/* Each file keeps its name, and is packed if that says so. */
static int write_json_folder(const struct sink *sink, const char *folder, struct error *err)
{
    int r = 0;

    for (uint32_t i = 0; r == 0 && i < sink->trace->files.count; i++) {
        const char *name = basename(sink->trace->files.items[i].path);
        AUTO_FREE char *path = text_format("%s/%s", folder, name);

        r = path ? json_attach_write(sink->json, i, path, fnmatch("*.gz", name, 0) == 0, err)
                 : error_memory(err);
    }
    return r;
}

int attach_output_write(const struct attach_output *output, const char *path, struct match *match,
                        const struct track_choice *choice, struct error *err)
{
    struct trace *trace = match->trace;
    AUTO(sink_free) struct sink data = {.trace = trace, .metrics = choice->metrics.items};
    const struct track_sink sink = {&data, sink_has_metric, sink_stream, sink_marks};
    int r;

    if (!output->is_copy)
        r = find_recorded(&data, err)
                ?: trace_writer_open(trace, output->format, path, &data.converter, err)
                ?: trace_writer_copy(data.converter, err);
    else if (output->format == OUTPUT_OTF2)
        r = otf2_attach_open(trace_otf2_input(trace), path, data.metrics, choice->metrics.count,
                             &data.otf2, err);
    else
        r = find_recorded(&data, err) ?: json_attach_open(trace, data.metrics, &data.json, err);
    if (r == 0)
        r = tracks_transfer(match, choice, &sink, err);
    if (r < 0)
        return r;
    progress_step(trace->options.progress, "writing");
    if (data.converter)
        return trace_writer_finish(data.converter, err);
    if (data.otf2)
        return otf2_attach_finish(data.otf2, match->request->scratch, err);
    if (output->is_file)
        return json_attach_write(data.json, 0, path, output->format == OUTPUT_JSON_GZIP, err);
    return write_json_folder(&data, path, err);
}
