/* Keeps a chunk's columns, and writes each tick as the changes since the one before. */
#include "wire/encoder.h"

#include "base/array.h"
#include "base/hash.h"

struct slot {
    int64_t sent;  /* what the next change is counted from */
    int64_t value; /* in the tick `tick` */
    uint64_t tick;
};

struct encoder {
    int64_t interval;
    uint64_t tick;       /* the one being filled, from 2; a column that never had a value has 0 */
    struct instant last; /* of the latest finished tick */

    uint64_t chunk;
    struct frame_id next;
    struct instant base;
    size_t chunk_ticks;
    size_t chunk_bytes;
    ARRAY(struct slot) slots;

    struct buf records;
    struct buf values;
    struct buf head;
};

#define FIRST_TICK 2

static void begin_chunk(struct encoder *encoder)
{
    encoder->chunk++;
    encoder->next = (struct frame_id){.chunk = hash_unique()};
    encoder->base = encoder->last;
    encoder->chunk_ticks = 0;
    encoder->chunk_bytes = 0;
    encoder->slots.count = 0;
}

struct encoder *encoder_new(int64_t interval)
{
    struct encoder *encoder = calloc(1, sizeof(*encoder));

    if (!encoder)
        return NULL;
    encoder->interval = interval;
    encoder->tick = FIRST_TICK;
    begin_chunk(encoder);
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    free(encoder->slots.items);
    buf_free(&encoder->records);
    buf_free(&encoder->values);
    buf_free(&encoder->head);
    free(encoder);
}

static bool declare(struct encoder *encoder, enum counter counter, const struct subject *subject,
                    struct column_state *state)
{
    struct record record = {.type = RECORD_COLUMN};
    size_t columns = encoder->slots.count + 1;
    struct slot *slot;

    if (columns > CHUNK_COLUMNS_MAX || columns * (encoder->chunk_ticks + 1) > CHUNK_CELLS_MAX)
        return false;
    slot = array_add(&encoder->slots);
    if (!slot)
        return false;
    record.column.counter = counter;
    record.column.subject = *subject;
    record.column.has_base = state->tick == encoder->tick - 1;
    record.column.base = slot->sent = record.column.has_base ? state->value : 0;
    record_write(&encoder->records, &record);
    state->chunk = encoder->chunk;
    state->index = (uint32_t)(columns - 1);
    return true;
}

bool encoder_put_state(struct encoder *encoder, enum counter counter, const struct subject *subject,
                       struct column_state *state, int64_t value)
{
    if (encoder->tick > FIRST_TICK) {
        struct slot *slot;

        if (state->chunk != encoder->chunk && !declare(encoder, counter, subject, state))
            return false;
        slot = &encoder->slots.items[state->index];
        slot->value = value;
        slot->tick = encoder->tick;
    }
    state->value = value;
    state->tick = encoder->tick;
    return true;
}

void encoder_seed_state(const struct encoder *encoder, struct column_state *state, int64_t value)
{
    if (state->tick == encoder->tick - 1 && state->value == value)
        return;
    /* Only a declaration carries a base, so the series goes on in a new column. */
    state->chunk = 0;
    state->value = value;
    state->tick = encoder->tick - 1;
}

bool encoder_put(struct encoder *encoder, struct column *column, int64_t value)
{
    return encoder_put_state(encoder, column->counter, &column->subject, &column->state, value);
}

void encoder_seed(const struct encoder *encoder, struct column *column, int64_t value)
{
    encoder_seed_state(encoder, &column->state, value);
}

void encoder_record(struct encoder *encoder, const struct record *record)
{
    record_write(&encoder->records, record);
}

static void write_tick(struct encoder *encoder)
{
    struct record record = {.type = RECORD_TICK, .tick.at = encoder->last};
    uint32_t skipped = 0;

    buf_clear(&encoder->values);
    for (size_t i = 0; i < encoder->slots.count; i++) {
        struct slot *slot = &encoder->slots.items[i];

        if (slot->tick != encoder->tick) {
            skipped++;
            continue;
        }
        tick_put(&encoder->values, skipped,
                 (int64_t)((uint64_t)slot->value - (uint64_t)slot->sent));
        slot->sent = slot->value;
        skipped = 0;
    }
    encoder->records.failed |= encoder->values.failed;
    record.tick.values = reader_of(encoder->values.data, encoder->values.size);
    record_write(&encoder->records, &record);
    encoder->chunk_ticks++;
}

void encoder_tick(struct encoder *encoder, struct instant at)
{
    encoder->last.realtime = at.realtime - at.realtime % USEC;
    encoder->last.monotonic = at.monotonic - at.monotonic % USEC;
    if (encoder->tick == FIRST_TICK)
        encoder->base = encoder->last;
    else
        write_tick(encoder);
    encoder->tick++;
}

uint64_t encoder_chunk(const struct encoder *encoder)
{
    return encoder->chunk;
}

/* Half of any limit, which leaves room for one more tick. */
static bool chunk_is_large(const struct encoder *encoder)
{
    size_t columns = encoder->slots.count;

    return encoder->chunk_ticks >= CHUNK_TICKS_MAX / 2 || columns >= CHUNK_COLUMNS_MAX / 2 ||
           columns * encoder->chunk_ticks >= CHUNK_CELLS_MAX / 2 ||
           encoder->chunk_bytes + encoder->records.size >= CHUNK_BYTES_MAX / 2;
}

static bool chunk_is_due(const struct encoder *encoder)
{
    int64_t span = encoder->last.monotonic - encoder->base.monotonic;

    return chunk_is_large(encoder) || span >= CHUNK_SPAN ||
           (encoder->chunk_ticks >= CHUNK_TICKS && span >= CHUNK_SPAN_LEAST);
}

bool encoder_urgent(const struct encoder *encoder)
{
    return chunk_is_large(encoder) || encoder->records.size >= FRAME_PAYLOAD_MAX / 8;
}

/* The frame's records, after the chunk's head if it is the first. */
static const struct buf *gather(struct encoder *encoder)
{
    struct record head = {.type = RECORD_CHUNK, .chunk = {encoder->interval, encoder->base}};

    if (encoder->next.index > 0)
        return &encoder->records;
    buf_clear(&encoder->head);
    record_write(&encoder->head, &head);
    buf_put(&encoder->head, encoder->records.data, encoder->records.size);
    encoder->head.failed |= encoder->records.failed;
    return &encoder->head;
}

int encoder_frame(struct encoder *encoder, bool last, struct buf *out, struct frame_id *id)
{
    struct frame frame = {.type = FRAME_DATA, .data.id = encoder->next};
    size_t before = out->size;
    const struct buf *records;
    bool lost;

    if (encoder->tick == FIRST_TICK || (encoder->records.size == 0 && !encoder->records.failed &&
                                        !(last && encoder->next.index > 0)))
        return 0;
    frame.data.last = last || chunk_is_due(encoder);
    records = gather(encoder);
    frame.data.records = reader_of(records->data, records->size);
    lost = records->failed || records->size > FRAME_PAYLOAD_MAX - FRAME_HEADER_SIZE;
    if (!lost)
        frame_write(out, &frame);
    lost |= out->failed;

    encoder->next.index++;
    encoder->chunk_bytes += records->size;
    buf_clear(&encoder->records);
    if (lost || frame.data.last)
        begin_chunk(encoder);
    if (lost) {
        out->size = before;
        out->failed = false;
        return -ENOMEM;
    }
    *id = frame.data.id;
    return 1;
}
