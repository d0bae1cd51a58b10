/* Byte buffers and their readers. */
#include "base/buf.h"

#include "base/array.h"

#include <endian.h>
#include <stdarg.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_clear(struct buf *buf)
{
    buf->size = 0;
    buf->failed = false;
}

bool buf_reserve(struct buf *buf, size_t more)
{
    if (buf->size < buf->capacity && more <= buf->capacity - buf->size)
        return !buf->failed;
    if (buf->failed || more > SIZE_MAX / 2 - buf->size ||
        array_grow(&buf->data, &buf->capacity, MAX(buf->size + more, 1), 1) < 0)
        buf->failed = true;
    return !buf->failed;
}

void buf_consume(struct buf *buf, size_t size)
{
    if (size == 0)
        return;
    memmove(buf->data, buf->data + size, buf->size - size);
    buf->size -= size;
}

void buf_put(struct buf *buf, const void *bytes, size_t size)
{
    if (size == 0 || !buf_reserve(buf, size))
        return;
    memcpy(buf->data + buf->size, bytes, size);
    buf->size += size;
}

void buf_put_u8(struct buf *buf, uint8_t value)
{
    buf_put(buf, &value, sizeof(value));
}

void buf_put_u32(struct buf *buf, uint32_t value)
{
    value = htole32(value);
    buf_put(buf, &value, sizeof(value));
}

void buf_put_u64(struct buf *buf, uint64_t value)
{
    value = htole64(value);
    buf_put(buf, &value, sizeof(value));
}

void buf_put_varint(struct buf *buf, uint64_t value)
{
    if (buf_reserve(buf, VARINT_SIZE_MAX))
        buf->size = (size_t)(varint_write(buf->data + buf->size, value) - buf->data);
}

void buf_put_signed(struct buf *buf, int64_t value)
{
    buf_put_varint(buf, zigzag(value));
}

void buf_put_text(struct buf *buf, const char *text)
{
    size_t length = strlen(text);

    buf_put_varint(buf, length);
    buf_put(buf, text, length);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    size_t wanted = 64;

    while (buf_reserve(buf, wanted)) {
        size_t room = buf->capacity - buf->size;
        va_list args;
        int length;

        va_start(args, format);
        length = vsnprintf((char *)buf->data + buf->size, room, format, args);
        va_end(args);
        if (length < 0) {
            buf->failed = true;
        } else if ((size_t)length < room) {
            buf->size += (size_t)length;
            return;
        }
        wanted = (size_t)length + 1;
    }
}

struct reader reader_of(const void *bytes, size_t size)
{
    const uint8_t *at = size ? bytes : (const void *)"";

    return (struct reader){.at = at, .end = at + size};
}

static uint64_t give_up(struct reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
    return 0;
}

struct reader reader_part(struct reader *reader, uint64_t size)
{
    struct reader part = *reader;

    if (size > reader_left(reader)) {
        give_up(reader);
        return *reader;
    }
    reader->at += size;
    part.end = reader->at;
    return part;
}

static uint64_t read_word(struct reader *reader, size_t size)
{
    struct reader part = reader_part(reader, size);
    uint64_t value = 0;

    if (!part.failed)
        memcpy(&value, part.at, size);
    return le64toh(value);
}

uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)read_word(reader, 1);
}

uint32_t reader_u32(struct reader *reader)
{
    return (uint32_t)read_word(reader, 4);
}

uint64_t reader_u64(struct reader *reader)
{
    return read_word(reader, 8);
}

uint64_t reader_long_varint(struct reader *reader)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;

        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return give_up(reader);
}

uint64_t reader_bounded(struct reader *reader, uint64_t max)
{
    uint64_t value = reader_varint(reader);

    return value <= max ? value : give_up(reader);
}

void reader_text(struct reader *reader, char *text, size_t size)
{
    struct reader part = reader_part(reader, reader_bounded(reader, size - 1));
    size_t length = reader_left(&part);

    if (memchr(part.at, 0, length))
        length = give_up(reader);
    memcpy(text, part.at, length);
    text[length] = '\0';
}
