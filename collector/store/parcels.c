/* Opens, closes and forgets parcels, and keeps their notes. */
#include "collector/store/parcels.h"

static bool is_noted(const struct record *record)
{
    return record->type != RECORD_COLUMN && record->type != RECORD_TICK &&
           record->type != RECORD_TASK;
}

static void add_note(struct db *db, const struct chunk *chunk, const struct data *data)
{
    AUTO(buf_free) struct buf records = {0};
    AUTO(buf_free) struct buf note = {0};
    struct reader in = data->records;
    struct record record;

    while (record_read(&in, &record) > 0) {
        if (is_noted(&record))
            record_write(&records, &record);
    }
    if (records.size == 0 && !records.failed)
        return;
    buf_put_varint(&note, data->id.index);
    buf_put_u8(&note, data->backfill);
    buf_put_signed(&note, chunk->stop);
    buf_put_signed(&note, chunk->skew);
    buf_put_varint(&note, records.size);
    buf_put(&note, records.data, records.size);
    if (records.failed || note.failed)
        db_fail(db, ENOMEM, "out of memory");
    db_run(db, "INSERT INTO notes VALUES (?1, ?2, ?3)", DB_INT(chunk->id), DB_INT(data->id.index),
           DB_BLOB(note.data, note.size));
}

bool note_read(struct reader *in, struct note *note)
{
    if (reader_left(in) == 0)
        return false;
    note->frame = (int64_t)reader_bounded(in, INT32_MAX);
    note->backfill = reader_u8(in);
    note->stop = reader_signed(in);
    note->skew = reader_signed(in);
    note->records = reader_part(in, reader_varint(in));
    return !in->failed;
}

void parcels_adopt(struct store *store)
{
    db_run(store->writer, "DELETE FROM parcels WHERE NOT (?1 & (1 << target))",
           DB_INT(store->targets));
    db_commit(store->writer, NULL);
}

void parcels_add_frame(struct store *store, const struct chunk *chunk, const struct data *data,
                       bool opens)
{
    struct db *db = store->writer;

    for (int target = 0; opens && target < TARGET_COUNT; target++) {
        if (store->targets & 1U << target)
            db_run(db,
                   "INSERT INTO parcels (target, node, chunk, opened, late, first_tick,"
                   " first_frame, next_frame) VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6, ?6)",
                   DB_INT(target), DB_INT(chunk->node), DB_INT(chunk->id),
                   DB_INT(clock_now(CLOCK_REALTIME)), DB_INT(chunk->sealed_ticks),
                   DB_INT(data->id.index));
    }
    if (store->targets & 1U << TARGET_RECEIVER && data->backfill)
        db_run(db, "UPDATE parcels SET late = 1 WHERE chunk = ?1 AND place ISNULL AND target = ?2",
               DB_INT(chunk->id), DB_INT(TARGET_RECEIVER));
    if (store_is_outbox(store))
        add_note(db, chunk, data);
}

void parcels_close(struct store *store, const struct chunk *chunk, struct location block)
{
    db_run(store->writer,
           "UPDATE parcels SET place = ?2, size = ?3, end_frame = ?4"
           " WHERE chunk = ?1 AND place ISNULL",
           DB_INT(chunk->id), DB_INT(block.place), DB_INT(block.size), DB_INT(chunk->frames));
}

#define SENT_BEFORE " WHERE done AND target = ?1 AND sent < ?2"

void parcels_forget(struct db *db, enum target target, int64_t before)
{
    if (target == TARGET_ENGINE)
        db_run(db,
               "DELETE FROM notes WHERE (chunk, frame) IN (SELECT n.chunk, frame FROM parcels p"
               " CROSS JOIN notes n ON n.chunk = p.chunk AND frame >= first_frame"
               " AND frame < end_frame" SENT_BEFORE ")",
               DB_INT(target), DB_INT(before));
    db_run(db, "DELETE FROM parcels" SENT_BEFORE, DB_INT(target), DB_INT(before));
}

bool parcels_hold(struct store *store, int64_t segment)
{
    return store_is_outbox(store) &&
           db_number(store->writer,
                     "SELECT 1 FROM parcels WHERE place >= ?1 AND place < ?2 AND +target = ?3",
                     DB_INT(PLACE(segment, 0)), DB_INT(PLACE(segment + 1, 0)),
                     DB_INT(TARGET_ENGINE));
}

int64_t parcels_age(struct store *store, int64_t node)
{
    int64_t opened = 0;

    if (store_is_outbox(store))
        opened = db_number(store->writer,
                           "SELECT opened FROM parcels INDEXED BY parcels_by_node"
                           " WHERE node = ?1 AND target = ?2 ORDER BY id",
                           DB_INT(node), DB_INT(TARGET_ENGINE));
    return opened ? MAX(clock_now(CLOCK_REALTIME) - opened, 1) : 0;
}
