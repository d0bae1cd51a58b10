/* Opens an OTF2 archive as a trace: its processes, threads and markers. */
#include "trace/read-otf2.h"

#include "base/text.h"

#include <inttypes.h>
#include <malloc.h>

struct marker_reading {
    struct otf2_source *source;
    struct map names;
};

static bool detect(const char *head, size_t size)
{
    return size > 6 && head[0] == CHUNK_START && text_equal(head + 2, "OTF2");
}

static void add_processes(struct otf2_source *source)
{
    const struct otf2_input *input = source->input;

    for (size_t i = 0; i < input->processes.count; i++) {
        const struct outline_process *brief = &input->outline.processes.items[i];
        const struct otf2_group *group =
            map_get(&input->definitions.groups, input->processes.items[i].group);
        struct trace_process process = {otf2_string(&input->definitions, group->name),
                                        input->outline.hosts.items[brief->host], brief->rank,
                                        brief->pid};

        trace_remember(source->trace, &source->processes, group->id,
                       trace_add_process(source->trace, process));
    }
}

/* A device's streams belong to the process that made its context. */
static uint32_t process_of(const struct otf2_source *source, const struct otf2_location *location)
{
    const struct otf2_group *group = map_get(&source->input->definitions.groups, location->group);
    uint32_t process = index_get(&source->processes, location->group);

    if (process == TRACE_NONE && group)
        process = index_get(&source->processes, group->creator);
    return process == TRACE_NONE ? 0 : process;
}

static void add_threads(struct otf2_source *source)
{
    const struct otf2_definitions *definitions = &source->input->definitions;
    size_t position = 0;

    for (const struct otf2_location *at; (at = map_next(&definitions->locations, &position));) {
        struct trace_thread thread = {otf2_string(definitions, at->name), process_of(source, at),
                                      .source = at->id};
        struct error problem;

        if (at->type == OTF2_LOCATION_TYPE_METRIC)
            thread.kind = TRACE_HOST_STREAM; /* until it is seen to record something else */
        else if (at->type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM)
            thread.kind = TRACE_DEVICE_STREAM;
        trace_remember(source->trace, &source->threads, at->id,
                       trace_add_thread(source->trace, thread));
        if (otf2_files_check_location(&source->input->files, at->id, at->events > 0, &problem) < 0)
            trace_warn(source->trace, "some or all events of %s (%s) are missing: %s",
                       source->trace->processes.items[thread.process].name, thread.name,
                       problem.text);
    }
}

/* A writer need not make these files. But if it had use for some, a missing one was lost. */
static void warn_of_lost_definitions(const struct otf2_source *source)
{
    const struct otf2_input *input = source->input;
    OTF2_LocationRef first = OTF2_UNDEFINED_LOCATION;
    size_t position = 0, missing = 0;
    bool needed = false;

    for (const struct otf2_location *at;
         (at = map_next(&input->definitions.locations, &position));) {
        enum local_definitions local = otf2_local_definitions(input, at->id);

        needed |= local == LOCAL_SOME;
        if (local == LOCAL_MISSING && at->events > 0) {
            first = MIN(first, at->id);
            missing++;
        }
    }
    if (needed && missing > 0)
        trace_warn(source->trace,
                   "the trace lacks %s/%" PRIu64 ".def (%zu such in all), so the events beside it "
                   "may have wrong names and times; copy the whole archive",
                   input->files.events, first, missing);
}

static OTF2_CallbackCode on_marker_definition(void *data, OTF2_MarkerRef id, const char *group,
                                              const char *category,
                                              OTF2_MarkerSeverity severity UNUSED)
{
    struct marker_reading *markers = data;
    const char *name = trace_text(markers->source->trace, *category ? category : group);

    return map_put(&markers->names, id, (void *)name) < 0 ? OTF2_CALLBACK_INTERRUPT
                                                          : OTF2_CALLBACK_SUCCESS;
}

/* A marker of a wider scope than a process goes to the first process. */
static OTF2_CallbackCode on_marker(void *data, OTF2_TimeStamp time, OTF2_TimeStamp duration UNUSED,
                                   OTF2_MarkerRef id, OTF2_MarkerScope scope, uint64_t scope_id,
                                   const char *text)
{
    const struct marker_reading *markers = data;
    const struct otf2_source *source = markers->source;
    uint32_t process = scope == OTF2_MARKER_SCOPE_LOCATION_GROUP
                           ? index_get(&source->processes, scope_id)
                           : TRACE_NONE;

    if (scope != OTF2_MARKER_SCOPE_LOCATION || index_get(&source->threads, scope_id) == TRACE_NONE)
        scope_id = source->input->processes.items[process == TRACE_NONE ? 0 : process].location;
    trace_add_marker(source->trace, scope_id, time, map_get(&markers->names, id), text);
    return OTF2_CALLBACK_SUCCESS;
}

static void read_markers(struct otf2_source *source, OTF2_Reader *reader)
{
    AUTO_FREE char *path = text_format("%s.marker", source->input->files.events);
    struct marker_reading markers = {source};
    OTF2_MarkerReaderCallbacks *callbacks;
    OTF2_ErrorCode code = OTF2_ERROR_INVALID;
    OTF2_MarkerReader *file;
    struct error problem;
    uint64_t count, most = otf2_records_bound(path);

    if (!path || access(path, F_OK) < 0)
        return;
    file = OTF2_Reader_GetMarkerReader(reader);
    callbacks = OTF2_MarkerReaderCallbacks_New();
    if (file && callbacks) {
        OTF2_MarkerReaderCallbacks_SetDefMarkerCallback(callbacks, on_marker_definition);
        OTF2_MarkerReaderCallbacks_SetMarkerCallback(callbacks, on_marker);
        OTF2_Reader_RegisterMarkerCallbacks(reader, file, callbacks, &markers);
        code = OTF2_Reader_ReadMarkers(reader, file, most, &count);
        code = code == OTF2_SUCCESS && count == most ? OTF2_ERROR_INTEGRITY_FAULT : code;
    }
    OTF2_MarkerReaderCallbacks_Delete(callbacks);
    map_free(&markers.names);
    if (otf2_check(code, &problem, "some markers are missing, since %s is damaged", path) < 0)
        trace_warn(source->trace, "%s", problem.text);
}

/*
 * The library allocates and clears two chunks for each location. If malloc gave them back to the
 * kernel each time, their page faults would be most of the work on an archive of many ranks.
 */
static void keep_chunks_in_the_heap(OTF2_Reader *reader)
{
    uint64_t events = 0, definitions = 0;
    int both;

    OTF2_Reader_GetChunkSize(reader, &events, &definitions);
    both = (int)(MIN(events, OTF2_CHUNK_SIZE_MAX) + MIN(definitions, OTF2_CHUNK_SIZE_MAX));
    mallopt(M_MMAP_THRESHOLD, both);
    mallopt(M_TRIM_THRESHOLD, 4 * both);
}

static int open_archive(struct trace *trace, struct error *err)
{
    struct otf2_source *source = trace->inner->state = calloc(1, sizeof(*source));
    AUTO(OTF2_Reader_Close_p) OTF2_Reader *reader = NULL;
    struct trace_file *events;
    int r;

    if (!source)
        return error_memory(err);
    if (trace->files.count > 1)
        return trace_ambiguous(trace, err);
    source->trace = trace;
    r = otf2_input_open(trace->files.items->path, &source->input, err);
    if (r == 0)
        r = otf2_open(source->input->files.anchor, &reader, err);
    if (r < 0)
        return r;
    keep_chunks_in_the_heap(reader);
    trace->outline.clock = source->input->outline.clock;
    trace->outline.job = source->input->outline.job;
    add_processes(source);
    events = array_add(&trace->files);
    if (!events || trace->inner->out_of_memory)
        return error_memory(err);
    events->path = source->input->files.events;
    add_threads(source);
    warn_of_lost_definitions(source);
    r = otf2_read_symbols(source, reader, err);
    if (r == 0)
        read_markers(source, reader);
    map_free(&source->threads);
    return r;
}

const struct otf2_input *trace_otf2_input(const struct trace *trace)
{
    const struct otf2_source *source = trace->inner->state;

    return trace->inner->format == &otf2_format ? source->input : NULL;
}

static void close_archive(void *state)
{
    struct otf2_source *source = state;
    struct map *maps[] = {&source->regions, &source->frames,  &source->processes, &source->comms,
                          &source->windows, &source->metrics, &source->files,     &source->periods};

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    free(source->low_regions.items);
    otf2_input_close(source->input);
    free(source);
}

const struct trace_format otf2_format = {
    .name = "otf2",
    .title = "OTF2",
    .pattern = "*.otf2",
    .detect = detect,
    .open = open_archive,
    .read = otf2_read_events,
    .close = close_archive,
};
