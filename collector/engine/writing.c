/* Encodes a WriteRequest in Protocol Buffers, and compresses it with Snappy. */
#include "collector/engine/writing.h"

#include <endian.h>
#include <snappy-c.h>
#include <string.h>

/* A field's first byte has its number and its type. */
enum tag {
    TAG_SERIES = 1 << 3 | 2,
    TAG_LABEL = 1 << 3 | 2,
    TAG_SAMPLE = 2 << 3 | 2,
    TAG_LABEL_NAME = 1 << 3 | 2,
    TAG_LABEL_VALUE = 2 << 3 | 2,
    TAG_SAMPLE_VALUE = 1 << 3 | 1,
    TAG_SAMPLE_TIME = 2 << 3,
};

#define SAMPLE_SIZE_MAX (4 + sizeof(double) + VARINT_SIZE_MAX)
#define DIGITS_MAX 20

void writing_free(struct writing *writing)
{
    buf_free(&writing->request);
    buf_free(&writing->labels);
    buf_free(&writing->points);
    buf_free(&writing->packed);
}

void writing_clear(struct writing *writing)
{
    buf_clear(&writing->request);
    buf_clear(&writing->labels);
    buf_clear(&writing->points);
    writing->samples = 0;
}

static size_t field_size(const char *text)
{
    uint8_t length[VARINT_SIZE_MAX];

    return 1 + (size_t)(varint_write(length, strlen(text)) - length) + strlen(text);
}

void writing_label(struct writing *writing, const char *name, const char *value)
{
    struct buf *out = &writing->labels;

    if (!value[0])
        return;
    buf_put_u8(out, TAG_LABEL);
    buf_put_varint(out, field_size(name) + field_size(value));
    buf_put_u8(out, TAG_LABEL_NAME);
    buf_put_text(out, name);
    buf_put_u8(out, TAG_LABEL_VALUE);
    buf_put_text(out, value);
}

void writing_number(struct writing *writing, const char *name, uint64_t value)
{
    char digits[DIGITS_MAX + 1], *at = digits + DIGITS_MAX;

    *at = '\0';
    do
        *--at = (char)('0' + value % 10);
    while (value /= 10);
    writing_label(writing, name, at);
}

void writing_sample(struct writing *writing, int64_t milliseconds, double value)
{
    struct buf *out = &writing->points;
    uint8_t *start, *at;
    uint64_t bits;

    if (!buf_reserve(out, SAMPLE_SIZE_MAX))
        return;
    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    start = out->data + out->size;
    start[0] = TAG_SAMPLE;
    start[2] = TAG_SAMPLE_VALUE;
    at = mempcpy(start + 3, &bits, sizeof(bits));
    *at++ = TAG_SAMPLE_TIME;
    at = varint_write(at, (uint64_t)milliseconds);
    start[1] = (uint8_t)(at - start - 2);
    out->size += (size_t)(at - start);
    writing->samples++;
}

void writing_end(struct writing *writing)
{
    struct buf *out = &writing->request, *labels = &writing->labels, *points = &writing->points;

    if (points->size > 0) {
        buf_put_u8(out, TAG_SERIES);
        buf_put_varint(out, labels->size + points->size);
        buf_put(out, labels->data, labels->size);
        buf_put(out, points->data, points->size);
    }
    out->failed |= labels->failed || points->failed;
    buf_clear(labels);
    buf_clear(points);
}

int writing_post(struct writing *writing, struct endpoint *endpoint, struct error *err)
{
    static const char *const headers[] = {"Content-Encoding: snappy",
                                          "Content-Type: application/x-protobuf",
                                          "X-Prometheus-Remote-Write-Version: 0.1.0", NULL};
    struct buf *packed = &writing->packed;
    size_t size = snappy_max_compressed_length(writing->request.size);

    buf_clear(packed);
    if (writing->request.failed || !buf_reserve(packed, size) ||
        snappy_compress((const char *)writing->request.data, writing->request.size,
                        (char *)packed->data, &size) != SNAPPY_OK)
        return error_memory(err);
    packed->size = size;
    return endpoint_post(endpoint, headers, packed, err);
}
