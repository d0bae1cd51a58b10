/* Maps a check file, and gathers all that a replay must know ahead. */
#include "analysis/check-log.h"

#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

#define MANY_THREADS UINTPTR_MAX

static int open_part(const char *stem, const char *suffix)
{
    AUTO_FREE char *path = text_format("%s%s", stem, suffix);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    return fd < 0 ? error_code(errno) : fd;
}

int check_pulse_read(const char *stem, struct check_pulse *pulse)
{
    AUTO_CLOSE int fd = open_part(stem, CHECK_PULSE_SUFFIX);

    if (fd < 0)
        return fd;
    if (pread(fd, pulse, sizeof(*pulse), 0) != sizeof(*pulse) || pulse->rank < 0 ||
        pulse->rank >= pulse->size || pulse->size > LOG_RANKS_MAX)
        return -EBADMSG;
    return 0;
}

/* The buffer's records are copied behind the others, so that all lie in one piece. */
static int map_records(struct check_log *log, int fd, uint64_t length)
{
    const size_t fields = offsetof(struct check_header, buffer);
    AUTO_FREE struct check_header *header = malloc(sizeof(*header));
    uint8_t again[offsetof(struct check_header, buffer)], *records;
    struct stat status;
    size_t buffered;

    if (!header)
        return -ENOMEM;
    if (pread(fd, header, fields, 0) != (ssize_t)fields || fstat(fd, &status) < 0 ||
        header->magic != CHECK_MAGIC || header->version != LOG_VERSION)
        return -EBADMSG;
    buffered = header->length > header->written ? header->length - header->written : 0;
    if (buffered > sizeof(header->buffer) || (uint64_t)status.st_size < sizeof(*header) ||
        (uint64_t)status.st_size - sizeof(*header) < header->written)
        return -EBADMSG;
    log->mapped = sizeof(*header) + header->written + buffered;
    log->mapping = mmap(NULL, log->mapped, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (log->mapping == MAP_FAILED ||
        mmap(log->mapping, log->mapped - buffered, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd, 0) == MAP_FAILED)
        return -ENOMEM;
    records = (uint8_t *)log->mapping + sizeof(*header);
    if (pread(fd, records + header->written, buffered, (off_t)fields) != (ssize_t)buffered ||
        pread(fd, again, fields, 0) != (ssize_t)fields || memcmp(again, header, fields) != 0)
        return -EAGAIN;
    log->checks = header->checks;
    log->flags = header->flags;
    log->records =
        reader_of(records, MIN(length ? length : UINT64_MAX, header->written + buffered));
    return 0;
}

static uint64_t envelope_of(const struct check_operation *operation, int64_t tag)
{
    return hash_number(hash_number(operation->step == CHECK_SEND, (uint64_t)operation->comm),
                       (uint64_t)tag);
}

static uintptr_t user_of(const struct check_log *log, uint64_t envelope)
{
    return (uintptr_t)map_get(&log->envelopes, envelope);
}

bool check_log_races(const struct check_log *log, const struct check_operation *operation)
{
    return log->many_threads &&
           (operation->tag == CHECK_ANY || user_of(log, envelope_of(operation, CHECK_ANY)) ||
            user_of(log, envelope_of(operation, operation->tag)) == MANY_THREADS);
}

static int note_envelope(struct check_log *log, const struct check_operation *operation,
                         uintptr_t thread)
{
    uint64_t envelope = envelope_of(operation, operation->tag);
    uintptr_t user = user_of(log, envelope);

    user = user && user != thread ? MANY_THREADS : thread;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds small numbers */
    return map_put(&log->envelopes, envelope, (void *)user);
}

static int read_call(struct check_log *log, struct reader *record)
{
    struct reader start = *record;
    struct check_operation operation;
    struct check_note note;
    struct check_wait *wait;

    if (!check_next_note(log, record, &note))
        return 0;
    while (log->waits.count < (size_t)note.thread) {
        if (!array_add(&log->waits))
            return -ENOMEM;
    }
    wait = &log->waits.items[note.thread - 1];
    *wait = (struct check_wait){0};
    log->many_threads |= log->flags & CHECK_THREADED && log->last_call.at &&
                         check_note_at(log, log->last_call).thread != note.thread;
    log->last_call = start;
    log->polling = (struct reader){0};
    while (check_next_step(record, &operation)) {
        if (operation.step >= CHECK_WAIT_ALL)
            *wait = (struct check_wait){start, operation.step, operation.awaited};
        else if (log->flags & CHECK_THREADED && operation.step != CHECK_COLLECTIVE &&
                 note_envelope(log, &operation, (uintptr_t)note.thread) < 0)
            return -ENOMEM;
    }
    return 0;
}

static struct reader take_group(struct reader *record)
{
    struct reader group = *record;

    log_read_members(record, (uint32_t)reader_bounded(record, LOG_RANKS_MAX), LOG_RANKS_MAX, NULL);
    group.end = record->at;
    return group;
}

static int read_comm(struct check_log *log, struct reader *record)
{
    struct check_comm *comm = array_add(&log->comms);

    if (!comm)
        return -ENOMEM;
    comm->function = reader_signed(record);
    comm->parent = reader_signed(record);
    comm->tag = reader_signed(record);
    comm->rank = (int)reader_signed(record);
    comm->groups[0] = take_group(record);
    comm->groups[1] = take_group(record);
    record->failed |= !CHECK_HAS(log->functions, comm->function);
    log->comms.count -= record->failed;
    return 0;
}

static int read_site(struct check_log *log, struct reader *record)
{
    struct check_site site;
    char path[PATH_MAX] = "";

    site.address = (uint64_t)reader_signed(record);
    site.stamp = (uint64_t)reader_signed(record);
    reader_text(record, path, sizeof(path));
    if (array_reserve(&log->sites, log->sites.count + 1) < 0 || !(site.path = strdup(path)))
        return -ENOMEM;
    log->sites.items[log->sites.count++] = site;
    return 0;
}

static int read_function(struct check_log *log, struct reader *record)
{
    struct check_function *function = array_add(&log->functions);

    if (!function)
        return -ENOMEM;
    reader_text(record, function->name, sizeof(function->name));
    function->hash = hash_text(0, function->name);
    function->parameters = *record;
    return 0;
}

static int read_ending(struct check_log *log, struct reader *record)
{
    struct check_ending *ending = array_add(&log->endings);

    if (!ending)
        return -ENOMEM;
    ending->operation = reader_signed(record);
    ending->outcome = (enum check_outcome)reader_signed(record);
    ending->fields = *record;
    return 0;
}

static int read_record(struct check_log *log, enum check_record kind, struct reader *record)
{
    struct reader start = *record;
    struct check_note note;
    int64_t thread;

    switch (kind) {
    case CHECK_FUNCTION:
        return read_function(log, record);
    case CHECK_SITE:
        return read_site(log, record);
    case CHECK_TYPE:
        return check_types_read(&log->types, record);
    case CHECK_COMM:
        return read_comm(log, record);
    case CHECK_CALL:
        return read_call(log, record);
    case CHECK_OUTCOME:
        return read_ending(log, record);
    case CHECK_ERROR:
        if (!array_add(&log->errors))
            return -ENOMEM;
        log->errors.items[log->errors.count - 1] = start;
        return 0;
    case CHECK_RETURN:
        thread = reader_signed(record);
        if (CHECK_HAS(log->waits, thread))
            log->waits.items[thread - 1] = (struct check_wait){0};
        return 0;
    case CHECK_POLLING:
        if (check_next_note(log, record, &note))
            log->polling = start;
        return 0;
    case CHECK_FINALIZING:
        if (check_next_note(log, record, &note))
            log->finalizing = log->last_call = start;
        return 0;
    default:
        return 0;
    }
}

static int compare_endings(const void *left, const void *right)
{
    const struct check_ending *a = left, *b = right;

    return a->operation != b->operation ? ORDER(a->operation, b->operation)
                                        : ORDER(a->outcome, b->outcome);
}

int check_log_read(struct check_log *log, const char *stem, uint64_t length)
{
    AUTO_CLOSE int fd = open_part(stem, CHECK_SUFFIX);
    int r = fd < 0 ? fd : map_records(log, fd, length);
    struct reader unread = log->records, record;
    const uint8_t *sound = unread.at;
    enum check_record kind;

    while (r == 0 && log->comms.count < LOG_COMM_SELF)
        r = array_add(&log->comms) ? 0 : -ENOMEM;
    while (r == 0 && check_next_record(&unread, &kind, &record)) {
        r = read_record(log, kind, &record);
        if (record.failed)
            break;
        sound = unread.at;
    }
    if (sound != log->records.end)
        log->flags |= CHECK_CUT;
    log->records.end = sound;
    array_sort(&log->endings, compare_endings);
    return r;
}

const struct reader *check_log_ending(const struct check_log *log, int64_t operation,
                                      enum check_outcome outcome)
{
    const struct check_ending key = {.operation = operation, .outcome = outcome};
    const struct check_ending *found =
        log->endings.count
            ? bsearch(&key, log->endings.items, log->endings.count, sizeof(key), compare_endings)
            : NULL;

    return found ? &found->fields : NULL;
}

void check_log_free(struct check_log *log)
{
    for (size_t i = 0; i < log->sites.count; i++)
        free(log->sites.items[i].path);
    free(log->functions.items);
    free(log->sites.items);
    check_types_free(&log->types);
    free(log->comms.items);
    free(log->endings.items);
    free(log->errors.items);
    free(log->waits.items);
    map_free(&log->envelopes);
    if (log->mapping && log->mapping != MAP_FAILED)
        munmap(log->mapping, log->mapped);
    *log = (struct check_log){.rank = log->rank, .traced = log->traced};
}
