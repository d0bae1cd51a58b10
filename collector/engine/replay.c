/* Applies the entries of the journal, through the same code that files a daemon's records. */
#include "collector/engine/replay.h"

#include "collector/engine/entries.h"
#include "collector/ingest.h"
#include "collector/jobs.h"
#include "collector/store/erase.h"
#include "collector/store/parcels.h"
#include "collector/store/totals.h"
#include "collector/verdicts/queue.h"

struct replay {
    struct store *store;
    struct db *db;
    struct message_name name;
    struct entry entry;
};

static int64_t find_node(const struct replay *replay)
{
    return db_number(replay->db, "SELECT id FROM nodes WHERE name = ?1",
                     DB_TEXT(replay->entry.name));
}

/* A collector that has lost the node to another no longer speaks for it. */
static int64_t take_node(const struct replay *replay)
{
    const struct entry *entry = &replay->entry;
    int64_t node = find_node(replay);
    bool is_new = node == 0;

    if (is_new) {
        db_run(
            replay->db,
            "INSERT INTO nodes (name, boot_id, version, cpus, connected) VALUES (?1, '', '', 0, 0)",
            DB_TEXT(entry->name));
        node = db_new_id(replay->db);
    }
    db_run(replay->db,
           "UPDATE nodes SET boot_id = ?2, version = ?3, cpus = ?4, connected = ?5, lag = ?6,"
           " collector = ?7 WHERE id = ?1 AND (?5 OR ?8 OR collector = ?7)",
           DB_INT(node), DB_TEXT(entry->boot_id), DB_TEXT(entry->version), DB_INT(entry->cpus),
           DB_INT(entry->connected), DB_INT(entry->lag), DB_INT(replay->name.collector),
           DB_INT(is_new));
    return node;
}

/* Whether the node has gone on to a later chunk, which makes this one backfill. */
static bool is_overtaken(struct db *db, const struct chunk *chunk,
                         const struct parcel_entry *parcel)
{
    return db_number(db,
                     "SELECT CASE WHEN boot = ?2 THEN c.stop - skew > ?3 - ?4 ELSE c.stop > ?3 END"
                     " FROM spans s JOIN chunks c ON c.id = chunk WHERE s.node = ?1 AND chunk != ?5"
                     " ORDER BY s.stop DESC",
                     DB_INT(chunk->node), DB_INT(chunk->boot),
                     DB_INT(parcel->stop + CLOCK_INDEX_SLACK), DB_INT(parcel->skew),
                     DB_INT(chunk->id));
}

static void take_notes(const struct replay *replay, struct chunk chunk)
{
    const struct parcel_entry *parcel = &replay->entry.parcel;
    struct reader notes = parcel->notes;
    bool overtaken = reader_left(&notes) > 0 && is_overtaken(replay->db, &chunk, parcel);
    struct note note;

    while (note_read(&notes, &note)) {
        struct record record;

        if (note.frame < chunk.frames)
            continue;
        chunk.stop = note.stop;
        chunk.skew = note.skew;
        chunk.backfill = note.backfill || overtaken;
        ingest_note(replay->store, &chunk, parcel->boot_id, note.frame == 0, note.records);
        while (record_read(&note.records, &record) > 0) {
            if (record.type == RECORD_JOB)
                jobs_agree_on_key(replay->db, chunk.node, replay->entry.name, &record.job,
                                  replay->name.stamp);
        }
    }
}

static void extend(const struct replay *replay, const struct chunk *chunk)
{
    const struct parcel_entry *parcel = &replay->entry.parcel;
    struct db_value id = DB_INT(chunk->id), node = DB_INT(chunk->node);
    struct db_value start = DB_INT(MIN(chunk->start, parcel->start));
    struct db_value stop = DB_INT(MAX(chunk->stop, parcel->stop));
    struct db *db = replay->db;

    db_run(db,
           "UPDATE chunks SET start = ?2, stop = ?3, skew = ?4, frames = max(frames, ?5),"
           " ticks = max(ticks, ?6) WHERE id = ?1",
           id, start, stop, DB_INT(parcel->skew), DB_INT(parcel->end_frame),
           DB_INT(parcel->last_tick));
    db_run(db,
           "INSERT INTO spans VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (chunk) DO UPDATE"
           " SET stop = ?3, first_stamp = min(first_stamp, ?5), last_stamp = max(last_stamp, ?6),"
           " slack = max(slack, ?7), written = ?8",
           id, node, stop, DB_INT(parcel->interval), DB_INT(parcel->first_stamp),
           DB_INT(parcel->last_stamp), DB_INT(parcel->slack), DB_INT(replay->name.stamp * MSEC));
    db_run(db,
           "UPDATE nodes SET first_seen = min(coalesce(first_seen, ?2), ?2), longest = max(longest,"
           " ?3 - ?2), last_seen = max(coalesce(last_seen, ?3), ?3) WHERE id = ?1",
           node, start, stop);
}

static void take_parcel(const struct replay *replay, int64_t node)
{
    const struct parcel_entry *parcel = &replay->entry.parcel;
    struct db *db = replay->db;
    struct chunk chunk = chunks_find(db, node, parcel->ref, 0);

    /* Its earlier frames have expired, or were lost and come again with all that follows. */
    if (parcel->first_frame > chunk.frames)
        return;
    if (chunk.id == 0) {
        chunk = (struct chunk){
            .node = node, .boot = clocks_boot(parcel->boot_id), .start = parcel->start};
        db_run(db,
               "INSERT INTO chunks (node, ref, boot, boot_id, frames, ticks, sealed_ticks)"
               " VALUES (?1, ?2, ?3, ?4, 0, 0, 0)",
               DB_INT(node), DB_INT(parcel->ref), DB_INT(chunk.boot), DB_TEXT(parcel->boot_id));
        chunk.id = db_new_id(db);
    }
    extend(replay, &chunk);
    take_notes(replay, chunk);
    if (parcel->sealed && parcel->last_tick > chunk.sealed_ticks &&
        is_overtaken(db, &chunk, parcel))
        verdicts_touch(db, node, parcel->start, parcel->stop);
    if (parcel->sealed && parcel->first_tick == chunk.sealed_ticks) {
        totals_keep_written(db, node, parcel->totals);
        db_run(db, "UPDATE chunks SET sealed_ticks = ?2 WHERE id = ?1", DB_INT(chunk.id),
               DB_INT(parcel->last_tick));
    }
}

static void take_entry(const struct replay *replay)
{
    int64_t id;

    switch (replay->entry.kind) {
    case ENTRY_NODE:
        take_node(replay);
        break;
    case ENTRY_PARCEL:
        take_parcel(replay, take_node(replay));
        break;
    case ENTRY_REMOVE_NODE:
        id = find_node(replay);
        if (id)
            erase_node(replay->store, id);
        break;
    case ENTRY_DELETE_JOB:
        id = db_number(replay->db, "SELECT id FROM jobs WHERE key = ?1",
                       DB_TEXT(replay->entry.name));
        if (id)
            erase_job(replay->store, id);
        break;
    default:
        break;
    }
}

int replay_message(struct store *store, const void *message, struct error *err UNUSED)
{
    const struct message *taken = message;
    struct replay replay = {.store = store, .db = store->writer, .name = taken->name};
    struct reader in = reader_of(taken->entries.data, taken->entries.size);

    while (entry_read(&in, &replay.entry))
        take_entry(&replay);
    db_run(replay.db, "INSERT OR REPLACE INTO journals VALUES (?1, ?2)",
           DB_INT(taken->name.collector), DB_INT(taken->name.stamp));
    db_run(replay.db, "DELETE FROM journals WHERE stamp < ?1",
           DB_INT(taken->name.stamp - 2 * JOURNAL_OVERLAP / MSEC));
    return 0;
}
