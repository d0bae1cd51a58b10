/* Reads the files of one location of an OTF2 archive, as far as they are whole. */
#include "base/text.h"
#include "trace/read-otf2.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

/* The layout of an event file, as far as it takes to step over records. */
enum {
    CHUNK_HEADER_SIZE = 18,
    CHUNK_LITTLE_ENDIAN = 0x42,
    END_MARK_SIZE = 2,
    RECORD_TIME = 5,
    RECORD_FIRST_EVENT = 10,
    LONG_LENGTH = 0xff,
};

/* These hold one number and no length, and there LONG_LENGTH stands for "undefined". */
static const uint8_t bare_records[] = {12, 13, 16, 17, 20, 21, 24, 28, 29, 30};

static uint64_t read_word(struct reader *reader, bool little)
{
    uint64_t word = reader_u64(reader);

    return little ? word : __builtin_bswap64(word);
}

/* The library cannot tell where a cut file ends, and reads on into whatever its buffer held. */
static uint64_t whole_events(const char *path, uint64_t chunk_size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_FREE uint8_t *chunk = malloc(chunk_size);
    struct stat status;
    struct reader reader;
    uint64_t count;
    ssize_t size;
    bool little;

    if (fd < 0 || !chunk || fstat(fd, &status) < 0 || status.st_size <= CHUNK_HEADER_SIZE)
        return 0;
    size = pread(fd, chunk, chunk_size,
                 (off_t)((status.st_size - CHUNK_HEADER_SIZE - 1) / chunk_size * chunk_size));
    reader = reader_of(chunk, MAX(size, 0));
    if (reader_u8(&reader) != CHUNK_START)
        return 0;
    little = reader_u8(&reader) == CHUNK_LITTLE_ENDIAN;
    count = read_word(&reader, little) - 1;
    reader_u64(&reader);
    for (uint8_t type; (type = reader_u8(&reader)) >= RECORD_TIME;) {
        uint64_t length = type == RECORD_TIME ? sizeof(uint64_t) : reader_u8(&reader);

        if (length == LONG_LENGTH)
            length =
                memchr(bare_records, type, sizeof(bare_records)) ? 0 : read_word(&reader, little);
        reader_part(&reader, length);
        count += type >= RECORD_FIRST_EVENT && !reader.failed;
    }
    return count;
}

static bool file_is_whole(const char *path)
{
    static const char end_mark[END_MARK_SIZE] = {2, 1};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char tail[sizeof(end_mark)];

    return fd >= 0 && lseek(fd, -(off_t)sizeof(tail), SEEK_END) >= CHUNK_HEADER_SIZE &&
           read(fd, tail, sizeof(tail)) == sizeof(tail) && !memcmp(tail, end_mark, sizeof(tail));
}

static char *definitions_path(const struct otf2_input *input, OTF2_LocationRef location)
{
    return text_format("%s/%" PRIu64 ".def", input->files.events, location);
}

enum local_definitions otf2_local_definitions(const struct otf2_input *input,
                                              OTF2_LocationRef location)
{
    AUTO_FREE char *path = definitions_path(input, location);
    struct stat status;

    if (!path || stat(path, &status) < 0)
        return LOCAL_MISSING;
    if (!file_is_whole(path))
        return LOCAL_CUT;
    return status.st_size > CHUNK_HEADER_SIZE + END_MARK_SIZE ? LOCAL_SOME : LOCAL_EMPTY;
}

static int read_local_definitions(OTF2_Reader *reader, const struct otf2_input *input,
                                  OTF2_LocationRef location, struct error *err)
{
    AUTO_FREE char *path = definitions_path(input, location);
    OTF2_ErrorCode code = OTF2_ERROR_INVALID;
    OTF2_DefReader *local;
    uint64_t count;

    if (!path)
        return -ENOMEM;
    local = OTF2_Reader_GetDefReader(reader, location);
    if (local) {
        uint64_t most = otf2_records_bound(path);

        code = OTF2_Reader_ReadLocalDefinitions(reader, local, most, &count);
        code = code == OTF2_SUCCESS && count == most ? OTF2_ERROR_INTEGRITY_FAULT : code;
        OTF2_Reader_CloseDefReader(reader, local);
    }
    return otf2_check(code, err, "%s is damaged; copy or record the trace again", path);
}

static int read_location(struct otf2_pass *pass, OTF2_Reader *reader, const char *path,
                         const struct otf2_location *location, uint64_t most, struct error *err)
{
    OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, location->id);
    OTF2_ErrorCode code = events ? OTF2_SUCCESS : OTF2_ERROR_INVALID;
    uint64_t count = PROGRESS_EVENTS;
    uint64_t done = 0, bound = otf2_records_bound(path);
    int r = 0;

    /* The library clears a whole chunk for a file, which for an empty one is most of the work. */
    if (events && pass->local == LOCAL_SOME)
        r = read_local_definitions(reader, pass->source->input, location->id, err);
    if (events && r == 0)
        r = otf2_register_callbacks(reader, events, pass);
    if (r < 0)
        return r;
    for (; code == OTF2_SUCCESS && count == PROGRESS_EVENTS && done < most; done += count) {
        reading_progress(pass->reading, done, location->events);
        code = OTF2_Reader_ReadLocalEvents(reader, events, MIN(MIN(most, bound) - done, count),
                                           &count);
        code = code == OTF2_SUCCESS && done + count >= bound ? OTF2_ERROR_INTEGRITY_FAULT : code;
    }
    if (pass->reading->refusal < 0)
        return pass->reading->refusal;
    pass->reading->repairs.foreign = done - MIN(pass->handled, done);
    return otf2_check(code, err,
                      "%s is damaged after event %" PRIu64 "; copy or record the trace again", path,
                      pass->handled);
}

/* Each location gets a reader of its own, since the library keeps all that it has read of one. */
int otf2_read_events(struct reading *reading, struct error *err)
{
    struct otf2_source *source = reading->trace->inner->state;
    const struct otf2_input *input = source->input;
    OTF2_LocationRef id = reading->trace->threads.items[reading->thread].source;
    struct otf2_pass pass = {reading, source, trace_rank_of(reading->trace, reading->thread),
                             TRACE_NO_CPU, otf2_local_definitions(input, id)};
    AUTO_FREE char *path = text_format("%s/%" PRIu64 ".evt", input->files.events, id);
    AUTO(OTF2_Reader_Close_p) OTF2_Reader *reader = NULL;
    uint64_t chunk_sizes[2] = {OTF2_CHUNK_SIZE_MIN};
    uint64_t most = UINT64_MAX;
    int r = path ? otf2_open(input->files.anchor, &reader, err) : -ENOMEM;

    if (r < 0)
        return r;
    OTF2_Reader_GetChunkSize(reader, &chunk_sizes[0], &chunk_sizes[1]);
    if (!file_is_whole(path))
        most = whole_events(path, chunk_sizes[0]);
    if (most == 0 || pass.local == LOCAL_CUT)
        return 0;
    OTF2_Reader_SelectLocation(reader, id);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_Reader_OpenEvtFiles(reader);
    r = read_location(&pass, reader, path, map_get(&input->definitions.locations, id), most, err);
    map_free(&pass.transfers);
    return r;
}
