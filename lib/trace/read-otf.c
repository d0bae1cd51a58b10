/* Reads OTF 1, as VampirTrace writes it, one stream after the other. */
#include "trace/read-otf.h"

#include "base/text.h"

#include <fcntl.h>

#define OPEN_FILES 16
#define BUFFER_SIZE (64 * KIB)

static void set_handlers(OTF_HandlerArray *array, struct otf *otf, const struct otf_handler *row)
{
    for (; row->handler; row++) {
        OTF_HandlerArray_setHandler(array, (OTF_FunctionPointer *)row->handler, row->record);
        OTF_HandlerArray_setFirstHandlerArg(array, otf, row->record);
    }
}

/* A packed stream ends with zlib's mark of a flush, and a plain one with a newline. */
static bool is_whole(const char *path, bool packed)
{
    const char *end = packed ? "\0\0\xff\xff" : "\n";
    ssize_t size = packed ? 4 : 1;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char tail[4];

    return fd >= 0 && lseek(fd, -size, SEEK_END) >= 0 && read(fd, tail, size) == size &&
           memcmp(tail, end, size) == 0;
}

static int read_stream(struct otf *otf, OTF_Reader *reader, OTF_HandlerArray *array,
                       const char *stem, const OTF_MapEntry *stream)
{
    AUTO_FREE char *plain = text_format("%s.%x.events", stem, stream->argument);
    AUTO_FREE char *zipped = text_format("%s.%x.events.z", stem, stream->argument);
    bool packed = plain && access(plain, F_OK) < 0;
    const char *path = packed ? zipped : plain;
    uint64_t count;

    if (!plain || !zipped)
        return error_memory(otf->err);
    if (access(path, R_OK) < 0) {
        trace_warn(otf->trace, "the events of %s are missing: %s", plain, strerror(errno));
        return 0;
    }
    OTF_Reader_setProcessStatusAll(reader, 0);
    for (uint32_t i = 0; i < stream->n; i++)
        OTF_Reader_enableProcess(reader, stream->values[i]);
    otf->now = 0;
    count = OTF_Reader_readEvents(reader, array);
    OTF_Reader_reset(reader);
    OTF_Reader_closeAllStreams(reader);
    if (otf->failure < 0)
        return otf->failure;
    if (count != OTF_READ_ERROR && (packed || is_whole(path, packed)))
        return 0;
    if (is_whole(path, packed))
        return error_set(otf->err, EBADMSG, "%s is damaged after tick %llu; copy the trace again",
                         path, (unsigned long long)otf->now);
    trace_warn(otf->trace, "%s is cut off after tick %llu; the rest is missing", path,
               (unsigned long long)otf->now);
    return 0;
}

static int read_all(struct otf *otf, OTF_Reader *reader, OTF_HandlerArray *array, const char *stem)
{
    OTF_MasterControl *streams = OTF_Reader_getMasterControl(reader);
    uint32_t count = OTF_MasterControl_getCount(streams);
    int r = 0;

    set_handlers(array, otf, otf_definition_handlers);
    set_handlers(array, otf, otf_event_handlers);
    OTF_Reader_setBufferSizes(reader, BUFFER_SIZE);
    OTF_Reader_setZBufferSizes(reader, BUFFER_SIZE);
    if (OTF_Reader_readDefinitions(reader, array) == OTF_READ_ERROR || otf->held.count == 0)
        return error_set(otf->err, EBADMSG, "%s.0.def is missing or damaged; copy the trace again",
                         stem);
    otf_define_held(otf);
    if (OTF_Reader_readMarkers(reader, array) == OTF_READ_ERROR)
        trace_warn(otf->trace, "some markers are missing, since %s.0.marker is damaged", stem);
    OTF_Reader_closeAllStreams(reader);
    for (uint32_t i = 0; r == 0 && i < count; i++) {
        progress_show(otf->trace->options.progress, (double)i / count);
        r = read_stream(otf, reader, array, stem, OTF_MasterControl_getEntryByIndex(streams, i));
    }
    return r;
}

DEFINE_AUTO(OTF_FileManager *, OTF_FileManager_close)
DEFINE_AUTO(OTF_HandlerArray *, OTF_HandlerArray_close)
DEFINE_AUTO(OTF_Reader *, OTF_Reader_close)

static int open_otf(struct trace *trace, struct error *err)
{
    const char *path = trace->files.items->path;
    AUTO_FREE char *stem = OTF_stripFilename(path);
    AUTO(OTF_FileManager_close_p) OTF_FileManager *files = OTF_FileManager_open(OPEN_FILES);
    AUTO(OTF_HandlerArray_close_p) OTF_HandlerArray *array = OTF_HandlerArray_open();
    AUTO(OTF_Reader_close_p) OTF_Reader *reader = NULL;
    struct otf otf = {trace, err};
    int r = stem && files && array ? spool_open(trace, err) : error_memory(err);

    if (r < 0 || trace->files.count > 1)
        return r < 0 ? r : trace_ambiguous(trace, err);
    reader = OTF_Reader_open(stem, files);
    if (!reader)
        return error_set(err, EBADMSG, "%s is damaged or not named NAME.otf; copy the trace again",
                         path);
    trace->outline.clock.resolution = SEC / USEC;
    r = read_all(&otf, reader, array, stem);
    free(otf.held.items);
    map_free(&otf.indexes);
    map_free(&otf.names);
    map_free(&otf.collectives);
    if (r == 0)
        r = spool_finish(trace, err);
    trace->outline.clock.date = otf.date;
    return r;
}

/* The master file has lines of "STREAM:PROCESS,PROCESS", in hexadecimal. */
static bool detect(const char *head, size_t size)
{
    size_t digits = strspn(head, "0123456789abcdef");

    return digits > 0 && head[digits] == ':' && strspn(head, "0123456789abcdef:,\r\n") == size;
}

const struct trace_format otf_format = {
    .name = "otf",
    .title = "OTF",
    .pattern = "*.otf",
    .detect = detect,
    .open = open_otf,
};
