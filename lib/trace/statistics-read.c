/* Reads a file of statistics, a rank at a time, trusting nothing in it. */
#include "trace/statistics.h"

#include "base/text.h"

#include <fcntl.h>

#define WORD_SIZE sizeof(uint32_t)

struct statistics {
    char *path;
    FILE *file;
    struct buf bytes;
    struct statistics_rank rank;
};

static int damaged(const struct statistics *statistics, struct error *err)
{
    return error_set(err, EBADMSG, "%s is damaged or cut short; run the job again",
                     statistics->path);
}

/* Gives a reader that has failed if there are not so many bytes. */
static struct reader take(struct statistics *statistics, size_t size)
{
    struct buf *bytes = &statistics->bytes;

    if (size == 0 || size > STATISTICS_RANK_SIZE_MAX || !buf_reserve(bytes, size) ||
        fread(bytes->data, size, 1, statistics->file) != 1)
        return (struct reader){.failed = true};
    return reader_of(bytes->data, size);
}

int statistics_open(const char *folder, struct statistics **statistics, struct error *err)
{
    AUTO(statistics_close_p) struct statistics *opened = calloc(1, sizeof(*opened));
    AUTO_CLOSE int fd = -1;
    struct reader start;
    uint32_t version;

    if (opened)
        opened->path = text_format("%s/" STATISTICS_FILE, folder);
    if (!opened || !opened->path)
        return error_memory(err);
    fd = open(opened->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    opened->file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!opened->file)
        return error_system(err, errno, "cannot read %s", opened->path);
    fd = -1;
    start = take(opened, 2 * WORD_SIZE);
    if (start.failed || reader_u32(&start) != STATISTICS_MAGIC)
        return damaged(opened, err);
    version = reader_u32(&start);
    if (version != STATISTICS_VERSION)
        return error_set(err, EPROTONOSUPPORT, "%s has version %u, not %d; upgrade rankmon",
                         opened->path, version, STATISTICS_VERSION);
    *statistics = TAKE(opened);
    return 0;
}

static void clear(struct statistics_rank *rank)
{
    for (size_t i = 0; i < rank->routines.count; i++)
        free(rank->routines.items[i].name);
    rank->routines.count = 0;
    rank->traffic.count = 0;
}

void statistics_close(struct statistics *statistics)
{
    if (!statistics)
        return;
    clear(&statistics->rank);
    free(statistics->rank.routines.items);
    free(statistics->rank.traffic.items);
    buf_free(&statistics->bytes);
    fclose_p(&statistics->file);
    free(statistics->path);
    free(statistics);
}

static int64_t read_time(struct reader *reader)
{
    return (int64_t)reader_bounded(reader, LOG_SPAN_MAX);
}

static void read_times(struct reader *reader, struct statistics_times *times)
{
    times->total = read_time(reader);
    times->least = read_time(reader);
    times->most = read_time(reader);
}

static bool read_routine(struct reader *reader, struct statistics_routine *routine)
{
    char name[NAME_TEXT_SIZE];

    if (!routine)
        return false;
    reader_text(reader, name, sizeof(name));
    routine->name = strdup(reader->failed ? "" : name);
    routine->kind = (enum log_name_kind)reader_bounded(reader, LOG_NAME_KIND_COUNT - 1);
    routine->throttled = reader_bounded(reader, 1);
    routine->calls = reader_varint(reader);
    read_times(reader, &routine->inclusive);
    read_times(reader, &routine->exclusive);
    routine->cpu_inclusive = read_time(reader);
    routine->cpu_exclusive = read_time(reader);
    return routine->name;
}

static bool read_traffic(struct reader *reader, struct statistics_rank *rank)
{
    struct statistics_traffic *traffic = array_add(&rank->traffic);

    if (!traffic)
        return false;
    traffic->routine = reader_varint(reader);
    traffic->kind = (enum traffic_kind)reader_bounded(reader, TRAFFIC_KIND_COUNT - 1);
    traffic->peer = (int)reader_bounded(reader, LOG_RANKS_MAX) - 1;
    traffic->size_class = (unsigned)reader_bounded(reader, TRAFFIC_SIZE_CLASSES - 1);
    traffic->count = reader_varint(reader);
    traffic->bytes = reader_varint(reader);
    traffic->time = read_time(reader);
    reader->failed |= traffic->routine >= rank->routines.count;
    if (!reader->failed)
        rank->routines.items[traffic->routine].bytes[traffic->kind] += traffic->bytes;
    return true;
}

int statistics_next(struct statistics *statistics, const struct statistics_rank **rank,
                    struct error *err)
{
    struct statistics_rank *next = &statistics->rank;
    struct reader reader = take(statistics, WORD_SIZE);
    uint32_t size = reader.failed ? 0 : reader_u32(&reader);

    if (size == 0)
        return reader.failed ? damaged(statistics, err) : 0;
    reader = take(statistics, size);
    if (reader.failed)
        return damaged(statistics, err);
    clear(next);
    next->rank = (int)reader_bounded(&reader, LOG_RANKS_MAX - 1);
    next->flags = (unsigned)reader_varint(&reader);
    for (size_t left = reader_bounded(&reader, DIGEST_ROUTINES); left > 0; left--) {
        if (!read_routine(&reader, array_add(&next->routines)))
            return error_memory(err);
    }
    for (size_t left = reader_bounded(&reader, DIGEST_TRAFFIC); left > 0; left--) {
        if (!read_traffic(&reader, next))
            return error_memory(err);
    }
    if (reader.failed)
        return damaged(statistics, err);
    *rank = next;
    return 1;
}
