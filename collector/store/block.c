/* Reads a block. */
#include "collector/store/block.h"

#include "collector/store/crc.h"

#include <string.h>

#define SUM_SIZE sizeof(uint32_t)
#define PIECES_AT_FIRST 2 /* as a rule they hold the head, the times and the node's subjects */

uint32_t block_checksum(const uint8_t *body, size_t size, size_t piece)
{
    size_t at = piece * BLOCK_PIECE;

    return crc32c((uint32_t)piece, body + at, MIN(size - at, BLOCK_PIECE));
}

static bool read_file(struct block *block, size_t at, size_t size)
{
    return pread(block->fd, block->file.data + at, size, block->offset + (off_t)at) ==
           (ssize_t)size;
}

/* Gives those bytes of the body, once they are read and checked. */
static int fetch(struct block *block, size_t at, size_t size, struct reader *bytes)
{
    size_t piece = at / BLOCK_PIECE, end = howmany(at + size, BLOCK_PIECE);
    size_t from, to = MIN(end * BLOCK_PIECE, block->body_size);

    if (at + size > block->body_size)
        return -EBADMSG;
    *bytes = reader_of(block->body + at, size);
    while (piece < end && block->checked.data[piece])
        piece++;
    if (piece == end || size == 0)
        return 0;
    from = MAX(piece * BLOCK_PIECE, block->body_read);
    if (from < to && !read_file(block, (size_t)(block->body - block->sums) + from, to - from))
        return -EBADMSG;
    for (; piece < end; piece++) {
        struct reader sum = reader_of(block->sums + piece * SUM_SIZE, SUM_SIZE);

        if (reader_u32(&sum) != block_checksum(block->body, block->body_size, piece))
            return -EBADMSG;
        block->checked.data[piece] = true;
    }
    return 0;
}

static int unpack(struct block *block, int number)
{
    __typeof__(&block->sections[0]) section = &block->sections[number];
    struct reader stored;
    int r = fetch(block, section->at, section->stored, &stored);

    if (r < 0)
        return r;
    if (!block->zstd)
        block->zstd = ZSTD_createDCtx();
    buf_clear(&section->bytes);
    if (!block->zstd || !buf_reserve(&section->bytes, section->size))
        return -ENOMEM;
    if (ZSTD_decompressDCtx(block->zstd, section->bytes.data, section->size, stored.at,
                            section->stored) != section->size)
        return -EBADMSG;
    section->unpacked = true;
    return 0;
}

static int section_part(struct block *block, int number, uint64_t at, uint64_t size,
                        struct reader *part)
{
    __typeof__(&block->sections[0]) section = &block->sections[number];
    int r;

    if (at + size > section->size)
        return -EBADMSG;
    /* A section that was not worth compressing is stored as it is. */
    if (section->stored == section->size)
        return fetch(block, section->at + at, size, part);
    r = section->unpacked ? 0 : unpack(block, number);
    if (r == 0)
        *part = reader_of(section->bytes.data + at, size);
    return r;
}

int block_section(struct block *block, int number, struct reader *content)
{
    return section_part(block, number, 0, block->sections[number].size, content);
}

COLUMN_LOOP static int load_times(struct block *block)
{
    uint64_t due = 0, interval = (uint64_t)block->interval, signs = 0;
    struct reader times;
    int r = block_section(block, SECTION_TIMES, &times);

    if (r < 0)
        return r;
    if (codec_read(reader_part(&times, reader_varint(&times)), block->monotonic, block->rows) < 0 ||
        codec_read(times, block->realtime, block->rows) < 0)
        return -EBADMSG;
    /* What is added is not negative, so a sum that overflows comes out negative. */
    for (size_t row = 0, rows = block->rows; row < rows; row++, due += interval) {
        uint64_t monotonic = (uint64_t)block->monotonic[row] + due;
        uint64_t realtime = (uint64_t)block->realtime[row] + monotonic;

        block->monotonic[row] = (int64_t)monotonic;
        block->realtime[row] = (int64_t)realtime;
        signs |= monotonic | realtime;
    }
    return (int64_t)signs < 0 ? -EBADMSG : 0;
}

static int load_head(struct block *block)
{
    struct reader in;
    size_t at = 0;
    int r = fetch(block, 0, MIN(block->body_size, BLOCK_PIECE), &in);

    if (r < 0 || reader_u8(&in) != BLOCK_FORMAT)
        return -EBADMSG;
    block->interval = (int64_t)reader_bounded(&in, INTERVAL_MAX);
    block->rows = reader_bounded(&in, CHUNK_TICKS_MAX) + 1;
    for (int i = 0; i < SECTION_COUNT; i++) {
        block->sections[i].size = reader_bounded(&in, BLOCK_SECTION_MAX);
        block->sections[i].stored = reader_bounded(&in, BLOCK_SECTION_MAX);
        block->sections[i].unpacked = false;
    }
    at = (size_t)(in.at - block->body);
    for (int i = 0; i < SECTION_COUNT; at += block->sections[i++].stored)
        block->sections[i].at = at;
    if (in.failed || at != block->body_size || block->interval < INTERVAL_MIN)
        return -EBADMSG;
    return load_times(block);
}

static int lay_out(struct block *block, const uint8_t *bytes, size_t size)
{
    size_t pieces = howmany(size, BLOCK_PIECE + SUM_SIZE);

    if (size <= pieces * SUM_SIZE)
        return -EBADMSG;
    buf_clear(&block->checked);
    if (!buf_reserve(&block->checked, pieces))
        return -ENOMEM;
    memset(block->checked.data, 0, pieces);
    block->sums = bytes;
    block->body = bytes + pieces * SUM_SIZE;
    block->body_read = block->body_size = size - pieces * SUM_SIZE;
    return 0;
}

int block_load(struct block *block, const void *bytes, size_t size)
{
    int r = lay_out(block, bytes, size);

    block->fd = -1;
    return r < 0 ? r : load_head(block);
}

int block_open(struct block *block, int fd, off_t offset, size_t size)
{
    int r;

    if (size == 0 || size > BLOCK_SIZE_MAX)
        return -EBADMSG;
    buf_clear(&block->file);
    r = buf_reserve(&block->file, size) ? lay_out(block, block->file.data, size) : -ENOMEM;
    if (r < 0)
        return r;
    block->fd = fd;
    block->offset = offset;
    block->body_read = MIN(block->body_size, (size_t)PIECES_AT_FIRST * BLOCK_PIECE);
    if (!read_file(block, 0, size - block->body_size + block->body_read))
        return -EBADMSG;
    return load_head(block);
}

void block_free(struct block *block)
{
    if (!block)
        return;
    for (int i = 0; i < SECTION_COUNT; i++)
        buf_free(&block->sections[i].bytes);
    buf_free(&block->file);
    buf_free(&block->checked);
    ZSTD_freeDCtx(block->zstd);
    free(block);
}

int block_subjects(struct block *block, enum scope scope, struct block_cursor *cursor)
{
    *cursor = (struct block_cursor){.scope = scope};
    return block_section(block, SECTION_SUBJECTS(scope), &cursor->rest);
}

int block_next(struct block_cursor *cursor)
{
    if (reader_left(&cursor->rest) == 0)
        return 0;
    subject_read(&cursor->rest, &cursor->subject);
    cursor->values_at = cursor->values_end;
    cursor->values_end += reader_bounded(&cursor->rest, BLOCK_SECTION_MAX);
    cursor->columns = reader_part(&cursor->rest, reader_varint(&cursor->rest));
    return cursor->rest.failed ? -EBADMSG : 1;
}

struct column_search block_columns(const struct block_cursor *cursor)
{
    return (struct column_search){.rest = cursor->columns, .at = cursor->values_at};
}

static inline void step_column(struct column_search *search)
{
    search->counter += reader_varint(&search->rest);
    search->at += search->size;
    search->size = (uint32_t)reader_varint(&search->rest);
}

int block_next_column(struct block *block, enum scope scope, struct column_search *search,
                      int64_t *levels)
{
    struct reader column;
    int r;

    if (reader_left(&search->rest) == 0)
        return search->rest.failed ? -EBADMSG : 0;
    step_column(search);
    r = section_part(block, SECTION_VALUES(scope), search->at, search->size, &column);
    if (r == 0)
        r = codec_read(column, levels, block->rows);
    return r < 0 ? r : 1;
}

static bool find_column(struct column_search *search, enum counter counter)
{
    while (reader_left(&search->rest) > 0 && search->counter <= counter) {
        step_column(search);
        if (search->counter == counter)
            return true;
    }
    return false;
}

bool block_has(const struct block_cursor *cursor, enum counter counter)
{
    return find_column(&(struct column_search){.rest = cursor->columns}, counter);
}

COLUMN_LOOP static void take_rises(const int64_t *levels, int64_t *restrict rises, size_t rows)
{
    rises[0] = NO_VALUE;
    for (size_t row = 1; row < rows; row++) {
        int64_t level = levels[row], before = levels[row - 1];
        int64_t rise = (int64_t)((uint64_t)level - (uint64_t)before);

        /* NO_VALUE is below every level, and a rise that overflows is negative. */
        rises[row] = ((level < before) + (before == NO_VALUE) + (rise < 0)) ? NO_VALUE : rise;
    }
}

static int read_column(struct block *block, struct reader column, bool level, int64_t *values)
{
    int r = codec_read(column, level ? values : block->levels, block->rows);

    if (r == 0 && !level)
        take_rises(block->levels, values, block->rows);
    return r;
}

int block_values(struct block *block, const struct block_cursor *cursor, enum counter counter,
                 bool level, int64_t *values)
{
    struct column_search search = block_columns(cursor);
    size_t rows = block->rows;
    int64_t *into = values;

    /* A series that paused goes on in a second column. */
    for (; find_column(&search, counter); into = block->scratch) {
        struct reader column;
        int r = section_part(block, SECTION_VALUES(cursor->scope), search.at, search.size, &column);

        if (r == 0)
            r = read_column(block, column, level, into);
        if (r < 0)
            return r;
        for (size_t row = 1; into != values && row < rows; row++)
            values[row] = into[row] == NO_VALUE ? values[row] : into[row];
    }
    for (size_t row = 0; into == values && row < rows; row++)
        values[row] = NO_VALUE;
    return search.rest.failed ? -EBADMSG : 0;
}

int block_tasks(struct block *block, struct reader *tasks)
{
    return block_section(block, SECTION_TASKS, tasks);
}
