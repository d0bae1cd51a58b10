/* Packs and unpacks frames. */
#include "wire/frame.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

#define MAGIC "RKMF"
#define LENGTH_AT 8
#define CHECKSUM_AT 12

enum {
    DATA_LAST = 1,
    DATA_BACKFILL = 2,
};

int frame_agree(struct versions daemon, struct error *err)
{
    uint32_t most = MAX(daemon.most, 1);

    if (daemon.least > WIRE_VERSION || most < WIRE_VERSION_LEAST)
        return error_set(err, EPROTONOSUPPORT,
                         "the daemon speaks versions %u to %u of the protocol, and the collector "
                         "%d to %d; upgrade the %s",
                         daemon.least, most, WIRE_VERSION_LEAST, WIRE_VERSION,
                         daemon.least > WIRE_VERSION ? "collector" : "daemon");
    return (int)MIN(most, WIRE_VERSION);
}

/* Covers the header up to the checksum, and the payload. */
static uint32_t checksum(const uint8_t *frame, size_t length)
{
    uLong sum = crc32(0, frame, CHECKSUM_AT);

    return (uint32_t)crc32(sum, frame + FRAME_HEADER_SIZE, (uInt)length);
}

static void patch_u32(uint8_t *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof(value));
}

static void write_id(struct buf *out, const struct frame_id *id)
{
    buf_put_u64(out, id->chunk);
    buf_put_varint(out, id->index);
}

static void write_payload(struct buf *out, const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_HELLO:
        buf_put_text(out, frame->hello.node);
        buf_put_text(out, frame->hello.boot_id);
        buf_put_text(out, frame->hello.version);
        buf_put_varint(out, frame->hello.cpus);
        buf_put_varint(out, frame->hello.protocol.least);
        buf_put_varint(out, frame->hello.protocol.most);
        buf_put_u64(out, frame->hello.instance);
        break;
    case FRAME_DATA:
        write_id(out, &frame->data.id);
        buf_put_u8(out,
                   (frame->data.last ? DATA_LAST : 0) | (frame->data.backfill ? DATA_BACKFILL : 0));
        if (frame->data.backfill)
            buf_put_text(out, frame->data.boot_id);
        buf_put(out, frame->data.records.at, reader_left(&frame->data.records));
        break;
    case FRAME_ACK:
    case FRAME_MISSING:
        write_id(out, &frame->ack);
        if (frame->unpassed > 0)
            buf_put_varint(out, (uint64_t)frame->unpassed);
        break;
    case FRAME_WELCOME:
        buf_put_varint(out, frame->welcome);
        break;
    case FRAME_REFUSAL:
        buf_put_text(out, frame->refusal);
        break;
    case FRAME_PING:
    case FRAME_PONG:
        buf_put_signed(out, frame->ping.sent);
        buf_put_signed(out, frame->ping.realtime);
        buf_put_signed(out, frame->ping.held);
        break;
    }
}

void frame_write(struct buf *out, const struct frame *frame)
{
    const uint8_t header[FRAME_HEADER_SIZE] = {MAGIC[0], MAGIC[1],     MAGIC[2],
                                               MAGIC[3], WIRE_VERSION, frame->type};
    size_t start = out->size;
    size_t length;

    buf_put(out, header, sizeof(header));
    write_payload(out, frame);
    if (out->failed)
        return;
    length = out->size - start - FRAME_HEADER_SIZE;
    patch_u32(out->data + start + LENGTH_AT, (uint32_t)length);
    patch_u32(out->data + start + CHECKSUM_AT, checksum(out->data + start, length));
}

static void read_id(struct reader *in, struct frame_id *id)
{
    id->chunk = reader_u64(in);
    id->index = (uint32_t)reader_bounded(in, INT32_MAX);
}

static void read_hello(struct reader *in, struct hello *hello)
{
    *hello = (struct hello){0};
    reader_text(in, hello->node, sizeof(hello->node));
    reader_text(in, hello->boot_id, sizeof(hello->boot_id));
    reader_text(in, hello->version, sizeof(hello->version));
    hello->cpus = (uint32_t)reader_bounded(in, INT32_MAX);
    if (reader_left(in) == 0)
        return;
    hello->protocol.least = (uint32_t)reader_bounded(in, INT32_MAX);
    hello->protocol.most = (uint32_t)reader_bounded(in, INT32_MAX);
    hello->instance = reader_u64(in);
}

static void read_data(struct reader *in, struct data *data)
{
    uint8_t flags;

    read_id(in, &data->id);
    flags = reader_u8(in);
    data->last = flags & DATA_LAST;
    data->backfill = flags & DATA_BACKFILL;
    data->boot_id[0] = '\0';
    if (data->backfill)
        reader_text(in, data->boot_id, sizeof(data->boot_id));
    data->records = *in;
}

static void read_payload(struct reader *in, struct frame *frame)
{
    switch (frame->type) {
    case FRAME_HELLO:
        read_hello(in, &frame->hello);
        break;
    case FRAME_DATA:
        read_data(in, &frame->data);
        break;
    case FRAME_ACK:
    case FRAME_MISSING:
        read_id(in, &frame->ack);
        frame->unpassed = reader_left(in) > 0 ? (int64_t)reader_bounded(in, TRACE_TIME_MAX) : 0;
        break;
    case FRAME_WELCOME:
        frame->welcome = (uint32_t)reader_bounded(in, INT32_MAX);
        break;
    case FRAME_REFUSAL:
        reader_text(in, frame->refusal, sizeof(frame->refusal));
        break;
    case FRAME_PING:
    case FRAME_PONG:
        frame->ping.sent = reader_signed(in);
        frame->ping.realtime = reader_signed(in);
        frame->ping.held = reader_left(in) > 0 ? reader_signed(in) : 0;
        break;
    }
}

int frame_read(const void *bytes, size_t size, struct frame *frame, struct error *err)
{
    struct reader in = reader_of(bytes, size);
    struct reader payload;
    uint32_t length, sum;
    uint8_t version;

    if (memcmp(in.at, MAGIC, MIN(size, strlen(MAGIC))) != 0)
        return error_set(err, EBADMSG, "the bytes are not a rankmon frame");
    if (size < FRAME_HEADER_SIZE)
        return 0;
    reader_part(&in, strlen(MAGIC));
    version = reader_u8(&in);
    frame->type = reader_u8(&in);
    reader_part(&in, 2);
    length = reader_u32(&in);
    sum = reader_u32(&in);

    if (version != WIRE_VERSION)
        return error_set(err, EPROTONOSUPPORT,
                         "a frame has version %d and this program reads version %d; upgrade the "
                         "older side",
                         version, WIRE_VERSION);
    if (length > FRAME_PAYLOAD_MAX)
        return error_set(err, EBADMSG, "a frame of %u bytes is over the limit of %d MiB", length,
                         (int)(FRAME_PAYLOAD_MAX / MIB));
    payload = reader_part(&in, length);
    if (payload.failed)
        return 0;
    if (sum != checksum(bytes, length))
        return error_set(err, EBADMSG, "a frame is damaged: its checksum is wrong");
    read_payload(&payload, frame);
    if (payload.failed)
        return error_set(err, EBADMSG, "a frame of type %d is malformed", frame->type);
    return (int)(FRAME_HEADER_SIZE + length);
}
