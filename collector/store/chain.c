/* Writes and reads the links of a chunk. */
#include "collector/store/chain.h"

#include "collector/store/chunks.h"
#include "collector/store/crc.h"

#include <endian.h>
#include <string.h>

#define LINK_RECAP (UINT32_C(1) << 31) /* in `size` */

/* Little-endian. Only a recap has the last two. */
struct link {
    uint32_t checksum;
    uint32_t size; /* these two are of the link before */
    uint64_t place;
    uint64_t ticks;
    uint64_t stop;
};

static size_t head_size(bool is_recap)
{
    return is_recap ? sizeof(struct link) : offsetof(struct link, ticks);
}

static uint32_t checksum(const struct chunk *chunk, struct reader head, struct reader records)
{
    uint32_t sum = (uint32_t)chunk->id;

    sum = crc32c(sum, head.at + sizeof(sum), reader_left(&head) - sizeof(sum));
    return crc32c(sum, records.at, reader_left(&records));
}

static struct location add_link(struct segments *segments, const struct chunk *chunk, bool is_recap,
                                struct reader records)
{
    struct link link = {0, htole32((uint32_t)chunk->tail.size | (is_recap ? LINK_RECAP : 0)),
                        htole64((uint64_t)chunk->tail.place), htole64((uint64_t)chunk->ticks),
                        htole64((uint64_t)chunk->stop)};
    struct reader head = reader_of(&link, head_size(is_recap));

    link.checksum = htole32(checksum(chunk, head, records));
    return (struct location){segments_append(segments, SEGMENT_FRAMES, head, records),
                             (int64_t)(reader_left(&head) + reader_left(&records))};
}

struct location chain_add_frame(struct segments *segments, const struct chunk *chunk,
                                struct reader records)
{
    return add_link(segments, chunk, false, records);
}

struct location chain_add_recap(struct segments *segments, const struct chunk *chunk,
                                struct reader carry)
{
    return reader_left(&carry) > FRAME_PAYLOAD_MAX ? chunk->tail
                                                   : add_link(segments, chunk, true, carry);
}

void chain_free(struct chain *chain)
{
    buf_free(&chain->bytes);
    free(chain->parts.items);
}

/* Both by the times that the ticks had when they came, and by the clock as it is known now. */
static bool recap_serves(const struct link *link, struct reader carry, const struct chunk *chunk,
                         int64_t from)
{
    struct record first;

    return (int64_t)le64toh(link->stop) <= from && record_read(&carry, &first) > 0 &&
           first.type == RECORD_CHUNK &&
           (int64_t)((uint64_t)first.chunk.base.monotonic + (uint64_t)chunk->skew) <= from;
}

/* Reads the link at `*at`, and moves that to the one before, or to none if no more is needed. */
static int read_link(struct chain *chain, int fd, const struct chunk *chunk, struct location *at)
{
    size_t size = (size_t)at->size;
    struct reader head, records;
    struct link link = {0};
    struct chain_part *part;
    uint8_t *bytes;
    bool is_recap;

    if (size > LINK_SIZE_MAX)
        return -EBADMSG;
    if (!buf_reserve(&chain->bytes, size))
        return -ENOMEM;
    bytes = chain->bytes.data + chain->bytes.size;
    if (pread(fd, bytes, size, PLACE_OFFSET(at->place)) != (ssize_t)size)
        return -EBADMSG;
    memcpy(&link, bytes, MIN(size, sizeof(link)));
    is_recap = le32toh(link.size) & LINK_RECAP;
    records = reader_of(bytes, size);
    head = reader_part(&records, head_size(is_recap));
    if (head.failed || le32toh(link.checksum) != checksum(chunk, head, records))
        return -EBADMSG;

    *at = (struct location){(int64_t)le64toh(link.place), le32toh(link.size) & ~LINK_RECAP};
    if (is_recap && !recap_serves(&link, records, chunk, chain->from))
        return 0;
    part = array_add(&chain->parts);
    if (!part)
        return -ENOMEM;
    *part = (struct chain_part){(size_t)(records.at - chain->bytes.data), reader_left(&records)};
    chain->bytes.size += size;
    if (is_recap) {
        chain->recapped = true;
        chain->ticks_before = (int64_t)MIN(le64toh(link.ticks), CHUNK_TICKS_MAX);
        *at = (struct location){0};
    }
    return 0;
}

int chain_read(struct chain *chain, struct segment_files *files, int folder,
               const struct chunk *chunk, int64_t from)
{
    struct location at = chunk->tail;

    buf_clear(&chain->bytes);
    chain->parts.count = 0;
    chain->tail = 0;
    chain->from = from;
    chain->recapped = false;
    chain->ticks_before = chunk->sealed_ticks;
    /* Each frame has at most one recap after it. */
    for (int64_t links = 0; at.place; links++) {
        int fd = segment_files_get(files, folder, PLACE_SEGMENT(at.place)), r;

        if (fd == -ENOENT || links / 2 >= chunk->frames)
            return -EBADMSG;
        r = fd < 0 ? fd : read_link(chain, fd, chunk, &at);
        if (r < 0)
            return r;
    }
    chain->tail = chunk->tail.place;
    return 0;
}
