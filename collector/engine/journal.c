/* Spreads a message over a fixed set of series, and gathers it again. */
#include "collector/engine/journal.h"

#include "base/clock.h"
#include "collector/store/crc.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <zstd.h>

#define SERIES_HEAD "rankmon_raw_message"
#define SERIES_WORDS "rankmon_raw_journal"
#define JOURNAL_FORMAT 1

/* A message has so many milliseconds to itself, and takes as many lanes as it needs. */
#define LANE_WORDS 64
#define WORD sizeof(uint32_t)
#define HEAD_SIZE (3 * WORD) /* the format, and the size and the checksum of the rest */

static void pack(struct buf *bytes, const struct buf *entries)
{
    size_t room = ZSTD_compressBound(entries->size), size = 0;

    if (buf_reserve(bytes, HEAD_SIZE + room + WORD))
        size = ZSTD_compress(bytes->data + HEAD_SIZE, room, entries->data, entries->size, 1);
    bytes->failed |= entries->failed || ZSTD_isError(size);
    if (bytes->failed)
        return;
    buf_put_u32(bytes, JOURNAL_FORMAT);
    buf_put_u32(bytes, (uint32_t)size);
    buf_put_u32(bytes, crc32c(0, bytes->data + HEAD_SIZE, size));
    bytes->size += size;
    while (bytes->size % WORD != 0)
        buf_put_u8(bytes, 0);
}

static void begin_series(struct writing *writing, const char *series, int64_t collector)
{
    writing_label(writing, "__name__", series);
    writing_number(writing, "collector", (uint64_t)collector);
}

void journal_write(struct writing *writing, struct message_name *name, const struct buf *entries)
{
    AUTO(buf_free) struct buf bytes = {0};
    struct reader words;

    name->stamp =
        MAX(clock_now(CLOCK_REALTIME) / MSEC / LANE_WORDS * LANE_WORDS, name->stamp + LANE_WORDS);
    pack(&bytes, entries);
    writing->request.failed |= bytes.failed;
    words = reader_of(bytes.data, bytes.size);
    for (uint64_t lane = 0; reader_left(&words) > 0; lane++) {
        begin_series(writing, SERIES_WORDS, name->collector);
        writing_number(writing, "lane", lane);
        for (int i = 0; i < LANE_WORDS && reader_left(&words) > 0; i++)
            writing_sample(writing, name->stamp + i, reader_u32(&words));
        writing_end(writing);
    }
    begin_series(writing, SERIES_HEAD, name->collector);
    writing_sample(writing, name->stamp,
                   (double)(name->previous ? name->stamp - name->previous : 0));
    writing_end(writing);
}

/* After the clock was set back, they stay ahead of it for a while. */
int64_t journal_pause(struct message_name latest)
{
    return MIN((latest.stamp + LANE_WORDS) * MSEC - clock_now(CLOCK_REALTIME), LANE_WORDS * MSEC);
}

static int take_names(const struct export_line *line, void *data)
{
    message_names *names = data;
    int64_t collector = (int64_t)export_number(line, "collector");

    for (size_t i = 0; i < line->samples.count; i++) {
        const struct stamped *head = &line->samples.items[i];
        struct message_name *name = array_add(names);

        if (!name)
            return -ENOMEM;
        *name = (struct message_name){head->stamp, collector,
                                      head->value > 0 ? head->stamp - head->value : 0};
    }
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    const struct message_name *a = left, *b = right;

    return a->stamp != b->stamp ? ORDER(a->stamp, b->stamp) : ORDER(a->collector, b->collector);
}

int journal_list(struct endpoint *endpoint, int64_t first, int64_t last, message_names *names,
                 struct error *err)
{
    AUTO(buf_free) struct buf form = {0};
    int r;

    names->count = 0;
    export_select(&form, SERIES_HEAD, "collector!=\"\"");
    r = export_run(endpoint, &form, first, last, take_names, names, err);
    array_sort(names, compare_names);
    return r;
}

struct gathering {
    int64_t stamp;
    struct buf *bytes;
};

static int take_lane(const struct export_line *line, void *data)
{
    const struct gathering *gathering = data;
    uint64_t lane = export_number(line, "lane");
    size_t end = (lane + 1) * LANE_WORDS * WORD;
    struct buf *bytes = gathering->bytes;

    if (lane >= JOURNAL_MESSAGE_MAX / (LANE_WORDS * WORD))
        return 0;
    if (end > bytes->size) {
        if (!buf_reserve(bytes, end - bytes->size))
            return -ENOMEM;
        memset(bytes->data + bytes->size, 0, end - bytes->size);
        bytes->size = end;
    }
    for (size_t i = 0; i < line->samples.count; i++) {
        uint64_t at = (uint64_t)(line->samples.items[i].stamp - gathering->stamp);
        uint32_t word = htole32((uint32_t)line->samples.items[i].value);

        if (at < LANE_WORDS)
            memcpy(bytes->data + (lane * LANE_WORDS + at) * WORD, &word, WORD);
    }
    return 0;
}

static int unpack(struct reader in, struct buf *entries, struct error *err)
{
    uint32_t format = reader_u32(&in), size = reader_u32(&in), checksum = reader_u32(&in);
    struct reader packed = reader_part(&in, size);
    unsigned long long whole;

    if (format > JOURNAL_FORMAT)
        return error_set(err, EPROTONOSUPPORT,
                         "another collector writes format %u of the journal, and this one reads "
                         "format %d; upgrade rankmon",
                         format, JOURNAL_FORMAT);
    if (in.failed || format == 0 || crc32c(0, packed.at, size) != checksum)
        return -EBADMSG;
    whole = ZSTD_getFrameContentSize(packed.at, size);
    if (whole > JOURNAL_MESSAGE_MAX)
        return -EBADMSG;
    buf_clear(entries);
    if (!buf_reserve(entries, whole))
        return error_memory(err);
    entries->size = whole;
    return ZSTD_decompress(entries->data, whole, packed.at, size) == whole ? 0 : -EBADMSG;
}

int journal_read(struct endpoint *endpoint, struct message_name name, struct buf *entries,
                 struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};
    AUTO(buf_free) struct buf form = {0};
    int r;

    export_select(&form, SERIES_WORDS, "collector=\"%" PRId64 "\"", name.collector);
    r = export_run(endpoint, &form, name.stamp, name.stamp + LANE_WORDS - 1, take_lane,
                   &(struct gathering){name.stamp, &bytes}, err);
    return r < 0 ? r : unpack(reader_of(bytes.data, bytes.size), entries, err);
}
