/* Appends records to a mapped buffer, and that to the file when it is full. */
#include "agent/check/journal.h"

#include "agent/logfile.h"
#include "agent/rank.h"

static struct {
    struct check_header *header;
    enum check_record kind;
    struct buf record;
    uint32_t last_thread;
    bool broken; /* a record was lost, and later ones may refer to it */
    char path[PATH_MAX + 64];
} self;

struct check_header *journal_open(uint32_t checks, bool threaded)
{
    snprintf(self.path, sizeof(self.path), "%s" CHECK_SUFFIX, rank_stem());
    self.header = logfile_create(self.path, sizeof(*self.header));
    if (!self.header)
        return NULL;
    self.header->version = LOG_VERSION;
    self.header->checks = checks;
    self.header->flags = threaded ? CHECK_THREADED : 0;
    PUBLISH(self.header->magic, CHECK_MAGIC);
    return self.header;
}

bool journal_wants(enum check_signature signature)
{
    return self.header->checks & CHECK_BIT(signature);
}

void journal_flag(uint32_t flag)
{
    self.header->flags |= flag;
}

bool journal_has_flag(uint32_t flag)
{
    return self.header->flags & flag;
}

uint32_t journal_new_thread(void)
{
    if (self.last_thread < CHECK_THREADS_MAX)
        return ++self.last_thread;
    journal_flag(CHECK_CUT);
    return self.last_thread;
}

struct buf *journal_begin(enum check_record kind)
{
    self.kind = kind;
    buf_clear(&self.record);
    if (buf_reserve(&self.record, sizeof(uint32_t)))
        self.record.size = sizeof(uint32_t);
    return &self.record;
}

void journal_put(const int64_t *fields, size_t count)
{
    uint8_t *at;

    if (!buf_reserve(&self.record, count * VARINT_SIZE_MAX))
        return;
    at = self.record.data + self.record.size;
    for (size_t i = 0; i < count; i++)
        at = varint_write(at, zigzag(fields[i]));
    self.record.size = (size_t)(at - self.record.data);
}

static bool write_out(const void *bytes, size_t size)
{
    struct check_header *header = self.header;
    uint64_t end = header->written + size;

    if (!logfile_write(self.path, sizeof(*header) + header->written, bytes, size))
        return false;
    PUBLISH(header->written, end);
    PUBLISH(header->length, end);
    return true;
}

static bool append(const void *bytes, size_t size)
{
    struct check_header *header = self.header;

    if (header->length - header->written + size > sizeof(header->buffer) &&
        !write_out(header->buffer, header->length - header->written))
        return false;
    if (size > sizeof(header->buffer))
        return write_out(bytes, size);
    memcpy(header->buffer + (header->length - header->written), bytes, size);
    PUBLISH(header->length, header->length + size);
    return true;
}

void journal_commit(void)
{
    size_t size = self.record.size - sizeof(uint32_t);
    uint32_t head = CHECK_HEAD(self.kind, size);

    if (self.header->length > CHECK_LOG_SIZE_MAX)
        journal_flag(CHECK_CUT);
    if (self.broken || (self.header->flags & CHECK_CUT && self.kind != CHECK_ERROR &&
                        self.kind != CHECK_SITE && self.kind != CHECK_FUNCTION))
        return;
    self.broken = self.record.failed || size >> CHECK_SIZE_BITS ||
                  !append(memcpy(self.record.data, &head, sizeof(head)), self.record.size);
    if (self.broken)
        journal_flag(CHECK_CUT);
}
