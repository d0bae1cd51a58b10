/* Reads summaries, definitions and records. */
#include "trace/log-reader.h"

#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

struct log_reader {
    int fd;
    uint64_t file_size;
    uint64_t position; /* in the stream of records, of the first byte that is not in the window */
    uint64_t end;      /* likewise, of the records to give */
    bool has_polls;    /* an unfinished run may follow them */
    uint64_t ticks;
    uint64_t polls_given;
    struct reader unread;
    uint8_t window[64 * KIB];
    struct log_events header;
};

/* Opens a regular file and reads the struct at its start, which begins with a magic and a version.
 */
static int open_log(const char *path, uint32_t magic, void *header, size_t size,
                    uint64_t *file_size)
{
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    uint32_t start[2];
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_code(path ? errno : ENOMEM);
    if (!S_ISREG(status.st_mode) || pread(fd, start, sizeof(start), 0) != sizeof(start) ||
        start[0] != magic)
        return -EBADMSG;
    if (start[1] != LOG_VERSION)
        return -EPROTONOSUPPORT;
    if (pread(fd, header, size, 0) != (ssize_t)size)
        return -EBADMSG;
    *file_size = (uint64_t)status.st_size;
    return TAKE_FD(fd);
}

static int open_summary(const char *stem, struct log_summary *summary, uint64_t *file_size)
{
    AUTO_FREE char *path = text_format("%s" LOG_SUMMARY_SUFFIX, stem);

    return open_log(path, LOG_SUMMARY_MAGIC, summary, sizeof(*summary), file_size);
}

static bool is_time(int64_t time)
{
    return time >= 0 && time <= TRACE_TIME_MAX;
}

static bool has_sound_times(const struct log_summary *summary)
{
    const struct log_anchor *first = &summary->identity.first;
    const struct log_anchor *latest = &summary->latest[summary->latest_index];

    return is_time(summary->identity.age) && is_time(first->realtime) &&
           is_time(first->monotonic) && is_time(latest->realtime) && is_time(latest->monotonic);
}

int log_read_summary(const char *stem, struct log_summary *summary)
{
    struct log_identity *identity = &summary->identity;
    uint64_t file_size;
    AUTO_CLOSE int fd = open_summary(stem, summary, &file_size);

    if (fd < 0)
        return fd;
    if (summary->checksum != log_checksum(identity) || identity->rank < 0 ||
        identity->rank >= (identity->size ? identity->size : LOG_RANKS_MAX) ||
        identity->size > LOG_RANKS_MAX || summary->latest_index > 1 ||
        summary->threads > LOG_TOTALS_COUNT || !has_sound_times(summary))
        return -EBADMSG;
    identity->boot[sizeof(identity->boot) - 1] = '\0';
    identity->host[sizeof(identity->host) - 1] = '\0';
    identity->name[sizeof(identity->name) - 1] = '\0';
    return 0;
}

static int read_frames(const char *stem, struct buf *definitions)
{
    struct log_summary summary;
    uint64_t size;
    AUTO_CLOSE int fd = open_summary(stem, &summary, &size);
    ssize_t got;

    if (fd < 0)
        return fd;
    size = MIN(size - sizeof(summary), MIN(summary.definitions_size, LOG_DEFINITIONS_MAX));
    if (!buf_reserve(definitions, size))
        return -ENOMEM;
    got = pread(fd, definitions->data, size, sizeof(summary));
    if (got < 0)
        return -errno;
    definitions->size = (size_t)got;
    return 0;
}

void log_read_definitions(const char *stem, log_define_function *define, void *data)
{
    AUTO(buf_free) struct buf definitions = {0};
    struct reader frames;

    if (read_frames(stem, &definitions) < 0 || definitions.size == 0)
        return;
    for (frames = reader_of(definitions.data, definitions.size); reader_left(&frames) > 0;) {
        struct reader frame = reader_part(&frames, reader_varint(&frames));

        if (frames.failed)
            return;
        while (reader_left(&frame) > 0) {
            if (!define(data, reader_u8(&frame), &frame) || frame.failed)
                return;
        }
    }
}

void log_read_members(struct reader *reader, uint32_t count, uint64_t ranks, uint64_t *members)
{
    uint64_t member = 0;

    for (uint32_t i = 0; i < count && !reader->failed;) {
        uint64_t step = (uint64_t)reader_signed(reader);

        for (uint64_t run = reader_bounded(reader, count - i); run > 0; run--, i++) {
            member += step;
            reader->failed |= member >= ranks;
            if (members)
                members[i] = member;
        }
    }
}

int log_read_digest(const char *stem, uint32_t file, struct log_digest *digest)
{
    AUTO_FREE char *path = text_format(LOG_DIGEST_FORMAT, stem, file);
    uint64_t size;
    AUTO_CLOSE int fd = open_log(path, LOG_DIGEST_MAGIC, digest, sizeof(*digest), &size);

    return MIN(fd, 0);
}

int log_reader_open(const char *stem, uint32_t file, struct log_reader **reader)
{
    AUTO_FREE char *path = text_format(LOG_EVENTS_FORMAT, stem, file);
    AUTO(log_reader_close_p) struct log_reader *opened = calloc(1, sizeof(*opened));
    struct log_events *header;

    if (!opened)
        return -ENOMEM;
    header = &opened->header;
    opened->fd = open_log(path, LOG_EVENTS_MAGIC, header, sizeof(*header), &opened->file_size);
    if (opened->fd < 0)
        return opened->fd;
    if (header->written > header->length || header->length > INT64_MAX / 2 ||
        header->length - header->written > header->buffer_size ||
        header->polls.count > LOG_POLL_REGIONS)
        return -EBADMSG;
    opened->unread = reader_of(opened->window, 0);
    opened->end = header->digested ? header->written : header->length;
    opened->has_polls = !header->digested;
    *reader = TAKE(opened);
    return 0;
}

void log_reader_close(struct log_reader *reader)
{
    if (reader)
        close_p(&reader->fd);
    free(reader);
}

bool log_reader_has_digest(const struct log_reader *reader)
{
    return reader->header.digested;
}

void log_reader_resume(struct log_reader *reader, const struct log_digest *digest)
{
    const struct log_events *header = &reader->header;

    reader->position = header->written + MIN(digest->offset, header->length - header->written);
    reader->end = header->length;
    reader->has_polls = true;
    reader->ticks = digest->ticks;
    reader->unread = reader_of(reader->window, 0);
}

bool log_reader_is_cut(const struct log_reader *reader)
{
    const struct log_events *header = &reader->header;

    return reader->file_size < sizeof(*header) + header->buffer_size + header->written;
}

bool log_reader_is_at_end(const struct log_reader *reader)
{
    return reader->position == reader->end && !reader->unread.failed &&
           reader_left(&reader->unread) == 0;
}

/* Tops up the window: from the end of the file first, and then from the buffer before it. */
static void refill(struct log_reader *reader)
{
    const struct log_events *header = &reader->header;
    size_t size = reader_left(&reader->unread);

    memmove(reader->window, reader->unread.at, size);
    while (size < sizeof(reader->window) && reader->position < reader->end) {
        bool buffered = reader->position >= header->written;
        uint64_t wanted = (buffered ? header->length : header->written) - reader->position;
        uint64_t offset =
            buffered ? reader->position - header->written : reader->position + header->buffer_size;
        ssize_t got =
            pread(reader->fd, reader->window + size, MIN(wanted, sizeof(reader->window) - size),
                  (off_t)(sizeof(*header) + offset));

        if (got <= 0)
            break;
        size += (size_t)got;
        reader->position += (uint64_t)got;
    }
    reader->unread = reader_of(reader->window, size);
}

static bool next_unfinished_poll(struct log_reader *reader, struct log_record *record)
{
    const struct log_polls *polls = &reader->header.polls;
    const struct log_poll *poll = &polls->regions[reader->polls_given];

    if (!reader->has_polls || !log_reader_is_at_end(reader) || reader->polls_given >= polls->count)
        return false;
    /* A run that does not start after the last record was being written out at the kill. */
    if (reader->polls_given == 0 && polls->start < reader->ticks)
        return false;
    reader->ticks = reader->polls_given == 0 ? polls->start : reader->ticks + poll[-1].ticks;
    reader->polls_given++;
    *record =
        (struct log_record){.kind = LOG_POLLS,
                            .ticks = reader->ticks,
                            .fields = {poll->region, poll->count, poll->ticks,
                                       polls->end > polls->start ? polls->end - polls->start : 0}};
    return true;
}

bool log_reader_next(struct log_reader *reader, struct log_record *record)
{
    struct reader *unread = &reader->unread;

    if (unread->failed)
        return false;
    if (reader_left(unread) < LOG_RECORD_SIZE_MAX)
        refill(reader);
    if (reader_left(unread) == 0)
        return next_unfinished_poll(reader, record);
    record->ticks = reader->ticks;
    if (!log_record_read(unread, record))
        return false;
    reader->ticks = record->ticks;
    return true;
}
