/* Writes and reads the entries of the journal. */
#include "collector/engine/entries.h"

#include "base/hostlist.h"

/* The numbers of a parcel, in their order in the journal. */
#define NUMBERS_OF(p)                                                                              \
    {                                                                                              \
        &(p)->first_frame, &(p)->end_frame, &(p)->first_tick, &(p)->last_tick, &(p)->interval,     \
            &(p)->start, &(p)->stop, &(p)->first_stamp, &(p)->last_stamp, &(p)->slack              \
    }

static void put_part(struct buf *out, struct reader part)
{
    buf_put_varint(out, reader_left(&part));
    if (reader_left(&part) > 0)
        buf_put(out, part.at, reader_left(&part));
}

static void write_parcel(struct buf *out, const struct parcel_entry *parcel)
{
    const int64_t *const numbers[] = NUMBERS_OF(parcel);

    buf_put_u64(out, parcel->ref);
    buf_put_text(out, parcel->boot_id);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buf_put_varint(out, (uint64_t)*numbers[i]);
    buf_put_signed(out, parcel->skew);
    buf_put_u8(out, parcel->sealed);
    put_part(out, parcel->notes);
    put_part(out, parcel->totals);
}

void entry_write(struct buf *out, const struct entry *entry)
{
    AUTO(buf_free) struct buf fields = {0};

    buf_put_text(&fields, entry->name);
    buf_put_text(&fields, entry->boot_id);
    buf_put_text(&fields, entry->version);
    buf_put_varint(&fields, (uint64_t)entry->cpus);
    buf_put_u8(&fields, entry->connected);
    buf_put_varint(&fields, (uint64_t)entry->lag);
    if (entry->kind == ENTRY_PARCEL)
        write_parcel(&fields, &entry->parcel);
    buf_put_u8(out, (uint8_t)entry->kind);
    put_part(out, reader_of(fields.data, fields.size));
    out->failed |= fields.failed;
}

static void read_parcel(struct reader *in, struct parcel_entry *parcel)
{
    int64_t *const numbers[] = NUMBERS_OF(parcel);

    parcel->ref = reader_u64(in);
    reader_text(in, parcel->boot_id, sizeof(parcel->boot_id));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = (int64_t)reader_bounded(in, TRACE_TIME_MAX);
    parcel->skew = reader_signed(in);
    parcel->sealed = reader_u8(in);
    parcel->notes = reader_part(in, reader_varint(in));
    parcel->totals = reader_part(in, reader_varint(in));
    in->failed |= parcel->last_tick > CHUNK_TICKS_MAX;
}

bool entry_read(struct reader *in, struct entry *entry)
{
    while (reader_left(in) > 0 && !in->failed) {
        enum entry_kind kind = reader_u8(in);
        struct reader fields = reader_part(in, reader_varint(in));

        entry->kind = kind;
        reader_text(&fields, entry->name, sizeof(entry->name));
        reader_text(&fields, entry->boot_id, sizeof(entry->boot_id));
        reader_text(&fields, entry->version, sizeof(entry->version));
        entry->cpus = (int64_t)reader_bounded(&fields, UINT32_MAX);
        entry->connected = reader_u8(&fields);
        entry->lag = (int64_t)reader_bounded(&fields, DAY);
        if (kind == ENTRY_PARCEL)
            read_parcel(&fields, &entry->parcel);
        if (!fields.failed && node_name_check(entry->name, NULL) == 0)
            return true;
    }
    return false;
}
