/* Writes and reads the summary and the head of a timeline's file. */
#include "timeline/timeline.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define CHECKSUM_PIECE (64 * KIB)

void timeline_close(struct timeline_file *timeline)
{
    close_p(&timeline->fd);
    free(timeline->routines.items);
    free(timeline->processes.items);
    free(timeline->threads.items);
    free(timeline->parts.items);
    buf_free(&timeline->head);
    *timeline = NO_TIMELINE;
}

int timeline_read_bytes(int fd, uint64_t offset, void *bytes, size_t size)
{
    ssize_t got;

    if (offset > TIMELINE_SIZE_MAX)
        return -EBADMSG;
    got = TEMP_FAILURE_RETRY(pread(fd, bytes, size, (off_t)offset));
    if (got < 0)
        return error_code(errno);
    return (size_t)got == size ? 0 : -EBADMSG;
}

static int read_into(int fd, uint64_t offset, uint64_t size, struct buf *bytes)
{
    int r;

    buf_clear(bytes);
    r = buf_reserve(bytes, size + 1) ? timeline_read_bytes(fd, offset, bytes->data, size) : -ENOMEM;
    if (r == 0)
        bytes->size = size;
    return r;
}

int timeline_read_part(const struct timeline_file *timeline, const struct timeline_part *part,
                       struct buf *bytes)
{
    return read_into(timeline->fd, part->offset, part->size, bytes);
}

static int sum_up(int fd, uint64_t size, timeline_goes_on *goes_on, void *data, uint32_t *checksum)
{
    uint8_t bytes[CHECKSUM_PIECE];
    uLong sum = 0;

    for (uint64_t at = TIMELINE_CHECKED_FROM; at < size; at += sizeof(bytes)) {
        size_t length = MIN(size - at, sizeof(bytes));
        int r = goes_on && !goes_on(data) ? -ECANCELED : timeline_read_bytes(fd, at, bytes, length);

        if (r < 0)
            return r;
        sum = crc32_z(sum, bytes, length);
    }
    *checksum = (uint32_t)sum;
    return 0;
}

int timeline_checksum(int fd, uint64_t size, uint32_t *checksum)
{
    return sum_up(fd, size, NULL, NULL, checksum);
}

int timeline_verify(const struct timeline_file *timeline, timeline_goes_on *goes_on, void *data)
{
    uint32_t checksum = 0;
    int r = sum_up(timeline->fd, timeline->summary.size, goes_on, data, &checksum);

    return r == 0 && checksum != timeline->summary.checksum ? -EBADMSG : r;
}

void timeline_put_summary(struct buf *to, const struct timeline_summary *summary)
{
    buf_put_u32(to, TIMELINE_MAGIC);
    buf_put_u32(to, TIMELINE_FORMAT);
    buf_put_u32(to, summary->checksum);
    buf_put_u32(to, summary->launch);
    buf_put_u64(to, summary->id);
    buf_put_u64(to, summary->start);
    buf_put_u64(to, summary->length);
    buf_put_u64(to, summary->head);
    buf_put_u64(to, summary->size);
}

int timeline_read_summary(int fd, struct timeline_summary *summary)
{
    uint8_t bytes[TIMELINE_SUMMARY_SIZE] = {0};
    struct reader in = reader_of(bytes, sizeof(bytes));
    struct timeline_summary read;
    struct stat file;
    int r =
        fstat(fd, &file) < 0 ? error_code(errno) : timeline_read_bytes(fd, 0, bytes, sizeof(bytes));

    if (r < 0)
        return r;
    if (reader_u32(&in) != TIMELINE_MAGIC)
        return -EBADMSG;
    if (reader_u32(&in) != TIMELINE_FORMAT)
        return -EPROTONOSUPPORT;
    read.checksum = reader_u32(&in);
    read.launch = reader_u32(&in);
    read.id = reader_u64(&in);
    read.start = reader_u64(&in);
    read.length = reader_u64(&in);
    read.head = reader_u64(&in);
    read.size = reader_u64(&in);
    if (read.size != (uint64_t)file.st_size || read.head > read.size ||
        read.size - read.head > TIMELINE_HEAD_MAX || read.start >= TRACE_TIME_MAX ||
        read.length >> TIMELINE_LEVEL_MAX || read.launch > INT32_MAX)
        return -EBADMSG;
    *summary = read;
    return 0;
}

/* A text ends with its NUL, so that it can be used where it lies. */
static void put_text(struct buf *to, const char *text)
{
    buf_put(to, text, strnlen(text, TIMELINE_TEXT_MAX));
    buf_put_u8(to, 0);
}

static const char *take_text(struct reader *in)
{
    const char *text = (const char *)in->at;

    reader_part(in, strnlen(text, MIN(reader_left(in), TIMELINE_TEXT_MAX)));
    reader_bounded(in, 0);
    return in->failed ? "" : text;
}

static void put_thread(struct buf *to, const struct timeline_thread *thread)
{
    put_text(to, thread->name);
    buf_put_varint(to, thread->process);
    buf_put_varint(to, (uint64_t)MAX(thread->tid, 0));
    buf_put_varint(to, thread->device);
    buf_put_varint(to, thread->end);
    buf_put_varint(to, thread->start);
    for (int kind = 0; kind < LANE_COUNT; kind++) {
        buf_put_varint(to, thread->lanes[kind].index);
        buf_put_varint(to, thread->lanes[kind].blocks);
    }
}

void timeline_put_head(struct buf *to, const struct timeline_file *timeline)
{
    put_text(to, timeline->name);
    put_text(to, timeline->format);
    buf_put_varint(to, timeline->error);
    buf_put_varint(to, timeline->events);
    buf_put_varint(to, timeline->messages);
    buf_put_varint(to, timeline->routines.count);
    for (size_t i = 0; i < timeline->routines.count; i++) {
        put_text(to, timeline->routines.items[i].name);
        put_text(to, timeline->routines.items[i].group);
        buf_put_varint(to, timeline->routines.items[i].mpi);
    }
    buf_put_varint(to, timeline->processes.count);
    for (size_t i = 0; i < timeline->processes.count; i++) {
        const struct timeline_process *process = &timeline->processes.items[i];

        put_text(to, process->name);
        put_text(to, process->node);
        buf_put_varint(to, (uint64_t)((int64_t)process->rank + 1));
        buf_put_varint(to, (uint64_t)MAX(process->pid, 0));
    }
    buf_put_varint(to, timeline->threads.count);
    for (size_t i = 0; i < timeline->threads.count; i++)
        put_thread(to, &timeline->threads.items[i]);
    buf_put_varint(to, timeline->parts.count);
    for (size_t i = 0; i < timeline->parts.count; i++) {
        buf_put_varint(to, (uint32_t)timeline->parts.items[i].rank);
        buf_put_varint(to, timeline->parts.items[i].offset);
        buf_put_varint(to, timeline->parts.items[i].size);
    }
    buf_put_varint(to, timeline->annex.offset);
    buf_put_varint(to, timeline->annex.size);
}

static int take_routines(struct timeline_file *timeline, struct reader *in)
{
    for (uint64_t left = reader_bounded(in, TIMELINE_ROUTINES_MAX); left && !in->failed; left--) {
        struct timeline_routine *routine = array_add(&timeline->routines);

        if (!routine)
            return -ENOMEM;
        routine->name = take_text(in);
        routine->group = take_text(in);
        routine->mpi = reader_bounded(in, 1);
    }
    return 0;
}

static int take_processes(struct timeline_file *timeline, struct reader *in)
{
    for (uint64_t left = reader_bounded(in, TIMELINE_THREADS_MAX); left && !in->failed; left--) {
        struct timeline_process *process = array_add(&timeline->processes);

        if (!process)
            return -ENOMEM;
        process->name = take_text(in);
        process->node = take_text(in);
        process->rank = (int)((int64_t)reader_bounded(in, INT32_MAX + UINT64_C(1)) - 1);
        process->pid = (int)reader_bounded(in, INT32_MAX);
    }
    return 0;
}

static int take_threads(struct timeline_file *timeline, struct reader *in)
{
    for (uint64_t left = reader_bounded(in, TIMELINE_THREADS_MAX); left && !in->failed; left--) {
        struct timeline_thread *thread = array_add(&timeline->threads);

        if (!thread)
            return -ENOMEM;
        thread->name = take_text(in);
        thread->process = (uint32_t)reader_bounded(in, UINT32_MAX);
        thread->tid = (int)reader_bounded(in, INT32_MAX);
        thread->device = reader_bounded(in, 1);
        thread->end = reader_bounded(in, timeline->summary.length);
        thread->start = reader_bounded(in, thread->end);
        for (int kind = 0; kind < LANE_COUNT; kind++) {
            thread->lanes[kind].index = reader_bounded(in, timeline->summary.head);
            thread->lanes[kind].blocks =
                reader_bounded(in, timeline->summary.head / TIMELINE_ENTRY_SIZE);
        }
        in->failed |= thread->process >= timeline->processes.count;
    }
    return 0;
}

static int take_parts(struct timeline_file *timeline, struct reader *in)
{
    for (uint64_t left = reader_bounded(in, TIMELINE_THREADS_MAX); left && !in->failed; left--) {
        struct timeline_part *part = array_add(&timeline->parts);

        if (!part)
            return -ENOMEM;
        part->rank = (int)reader_bounded(in, UINT32_MAX);
        part->offset = reader_bounded(in, timeline->summary.head);
        part->size = reader_bounded(in, PROFILE_PART_MAX);
    }
    return 0;
}

int timeline_read_head(struct timeline_file *timeline)
{
    const struct timeline_summary *summary = &timeline->summary;
    struct reader in;
    int r = timeline_read_summary(timeline->fd, &timeline->summary);

    if (r == 0)
        r = read_into(timeline->fd, summary->head, summary->size - summary->head, &timeline->head);
    if (r < 0)
        return r;
    in = reader_of(timeline->head.data, timeline->head.size);
    timeline->name = take_text(&in);
    timeline->format = take_text(&in);
    timeline->error = reader_bounded(&in, INT64_MAX);
    timeline->events = reader_bounded(&in, INT64_MAX);
    timeline->messages = reader_bounded(&in, INT64_MAX);
    r = take_routines(timeline, &in);
    if (r == 0)
        r = take_processes(timeline, &in);
    if (r == 0)
        r = take_threads(timeline, &in);
    if (r == 0)
        r = take_parts(timeline, &in);
    if (reader_left(&in) > 0) {
        timeline->annex.offset = reader_bounded(&in, summary->head);
        timeline->annex.size = reader_bounded(&in, MIN(summary->head, ANNEX_SIZE_MAX));
    }
    return r == 0 && in.failed ? -EBADMSG : r;
}
