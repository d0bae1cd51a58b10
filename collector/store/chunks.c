/* Stores, seals and finds chunks. */
#include "collector/store/chunks.h"

#include "collector/query/rollups.h"
#include "collector/store/parcels.h"
#include "collector/store/store.h"
#include "collector/store/totals.h"

#include <string.h>

#define SELECT_CHUNK                                                                               \
    "SELECT id, node, boot, start, stop, skew, frames, columns, ticks, bytes, ended,"              \
    " sealed_ticks, tail, tail_size, block, block_size, ref, excess FROM chunks"

static struct chunk chunk_of(struct db *db, sqlite3_stmt *found)
{
    AUTO_ROWS sqlite3_stmt *row = found;

    if (!db_next(db, row))
        return (struct chunk){0};
    return (struct chunk){
        .id = row_number(row, 0),
        .node = row_number(row, 1),
        .boot = row_number(row, 2),
        .start = row_number(row, 3),
        .stop = row_number(row, 4),
        .skew = row_number(row, 5),
        .frames = row_number(row, 6),
        .columns = row_number(row, 7),
        .ticks = row_number(row, 8),
        .bytes = row_number(row, 9),
        .ended = row_number(row, 10),
        .sealed_ticks = row_number(row, 11),
        .tail = {row_number(row, 12), row_number(row, 13)},
        .block = {row_number(row, 14), row_number(row, 15)},
        .ref = (uint64_t)row_number(row, 16),
        .excess = row_number(row, 17),
    };
}

struct chunk chunks_get(struct db *db, int64_t id)
{
    return chunk_of(db, db_select(db, SELECT_CHUNK " WHERE id = ?1", DB_INT(id)));
}

struct chunk chunks_find(struct db *db, int64_t node, uint64_t ref, int64_t guess)
{
    const struct chunk *open = guess ? map_get(&db->store->open_chunks, (uint64_t)guess) : NULL;

    if (open && open->node == node && open->ref == ref)
        return *open;
    return chunk_of(
        db, db_select(db, SELECT_CHUNK " WHERE node = ?1 AND ref = ?2", DB_INT(node), DB_INT(ref)));
}

/* Without memory for it, the next frame reads the row. */
static void remember(struct store *store, const struct chunk *chunk)
{
    struct chunk *copy = map_get(&store->open_chunks, (uint64_t)chunk->id);

    if (!copy && (copy = malloc(sizeof(*copy))) &&
        map_put(&store->open_chunks, (uint64_t)chunk->id, copy) < 0)
        free(TAKE(copy));
    if (copy)
        *copy = *chunk;
}

void chunks_forget(struct store *store)
{
    struct chunk *copy;

    for (size_t at = 0; (copy = map_next(&store->open_chunks, &at));)
        free(copy);
    map_free(&store->open_chunks);
}

/*
 * Only a store that is queried while it is written has use for one. Chunks that began together
 * take turns. A recap must not keep the tasks that a deletion is about to take from the block.
 */
static bool recap_is_due(struct store *store, const struct chunk *chunk)
{
    return (chunk->frames + chunk->id) % RECAP_FRAMES == 0 && chunk->frames >= RECAP_FRAMES &&
           chunk->frames < RECAP_FRAMES_MAX && !chunk->ended && !chunk->backfill && store->reader &&
           !store_is_outbox(store) &&
           !db_number(store->writer, "SELECT 1 FROM erasures WHERE node = ?1", DB_INT(chunk->node));
}

void chunks_append(struct store *store, struct chunk *chunk, const char *boot_id,
                   const struct data *data)
{
    struct db *db = store->writer;
    bool opens = chunk->tail.place == 0;
    struct reader carry;

    if (chunk->id == 0) {
        db_run(db, "INSERT INTO chunks (node, ref, boot, boot_id) VALUES (?1, ?2, ?3, ?4)",
               DB_INT(chunk->node), DB_INT(data->id.chunk), DB_INT(chunk->boot), DB_TEXT(boot_id));
        chunk->id = db_new_id(db);
    }
    parcels_add_frame(store, chunk, data, opens);
    chunk->ref = data->id.chunk;
    chunk->ended = data->last;
    chunk->tail = chain_add_frame(&store->segments, chunk, data->records);
    /* One that cannot be made only leaves queries more to read. */
    if (!opens && !db->failure && recap_is_due(store, chunk) &&
        walker_recap(&store->walker, chunk, &carry) == 0)
        chunk->tail = chain_add_recap(&store->segments, chunk, carry);
    remember(store, chunk);
    /* What each frame changes is in no index. */
    db_run(db,
           "UPDATE chunks SET start = ?2, stop = ?3, skew = ?4, frames = ?5, columns = ?6,"
           " ticks = ?7, bytes = ?8, tail = ?9, tail_size = ?10 WHERE id = ?1",
           DB_INT(chunk->id), DB_INT(chunk->start), DB_INT(chunk->stop), DB_INT(chunk->skew),
           DB_INT(chunk->frames), DB_INT(chunk->columns), DB_INT(chunk->ticks),
           DB_INT(chunk->bytes), DB_INT(chunk->tail.place), DB_INT(chunk->tail.size));
    if (opens || data->last)
        db_run(db, "UPDATE chunks SET head = coalesce(head, tail), ended = ?2 WHERE id = ?1",
               DB_INT(chunk->id), DB_INT(data->last));
}

void chunks_note_excess(struct store *store, const struct chunk *chunk)
{
    db_run(store->writer, "UPDATE chunks SET excess = ?2 WHERE id = ?1", DB_INT(chunk->id),
           DB_INT(chunk->excess));
}

static void add_block(struct store *store, const struct chunk *chunk, struct reader bytes)
{
    struct db_value size = DB_INT(reader_left(&bytes));
    int64_t place = segments_append(&store->segments, SEGMENT_BLOCKS, reader_of("", 0), bytes);
    struct db *db = store->writer;

    free(map_remove(&store->open_chunks, (uint64_t)chunk->id));
    db_run(db, "INSERT INTO blocks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", DB_INT(place), size,
           DB_INT(chunk->node), DB_INT(chunk->id), DB_INT(chunk->boot), DB_INT(chunk->start),
           DB_INT(chunk->stop));
    db_run(db,
           "UPDATE chunks SET start = stop, sealed_ticks = ticks, head = NULL, tail = 0,"
           " tail_size = 0, block = ?2, block_size = ?3 WHERE id = ?1",
           DB_INT(chunk->id), DB_INT(place), size);
    db_run(db, "UPDATE segments SET start = min(coalesce(start, ?2), ?2) WHERE id = ?1",
           DB_INT(PLACE_SEGMENT(place)), DB_INT(chunk->start));
    db_run(db, "UPDATE nodes SET longest = ?2 WHERE id = ?1 AND longest < ?2", DB_INT(chunk->node),
           DB_INT(chunk->stop - chunk->start));
    parcels_close(store, chunk, (struct location){place, size.number});
    rollups_touch(db, chunk->node, chunk->start, chunk->stop);
}

static bool seal(struct store *store, int64_t id)
{
    struct db *db = store->writer;
    struct chunk chunk = chunks_get(db, id);
    struct reader bytes;
    int r;

    if (chunk.id == 0)
        return false;
    r = walker_seal(&store->walker, &chunk, !chunk.ended, &bytes);
    if (r == 0)
        r = block_load(store->walker.block, bytes.at, reader_left(&bytes));
    if (r == 0)
        r = totals_keep(db, chunk.node, store->walker.block);
    /* Frames that were damaged on disk leave a block that reads as damaged. */
    if (r == -EBADMSG)
        bytes = reader_of("", 1);
    else if (r < 0)
        db_fail(db, r, strerror(-r));
    if (!db->failure)
        add_block(store, &chunk, bytes);
    return !db->failure;
}

bool chunks_seal_ended(struct store *store)
{
    return seal(store, db_number(store->writer, "SELECT id FROM chunks INDEXED BY chunks_ended"
                                                " WHERE ended AND head NOTNULL ORDER BY head"));
}

bool chunks_seal_of_node(struct store *store, int64_t node)
{
    return seal(store, db_number(store->writer,
                                 "SELECT id FROM chunks INDEXED BY chunks_open"
                                 " WHERE node = ?1 AND head NOTNULL",
                                 DB_INT(node)));
}

bool chunks_seal_up_to(struct store *store, int64_t segment)
{
    return seal(store, db_number(store->writer,
                                 "SELECT id FROM chunks INDEXED BY chunks_by_head WHERE head < ?1",
                                 DB_INT(PLACE(segment + 1, 0))));
}

bool chunks_seal_carried(struct store *store, int64_t segment)
{
    return seal(store, db_number(store->writer,
                                 "SELECT id FROM chunks INDEXED BY chunks_by_head"
                                 " WHERE head NOTNULL AND block >= ?1 AND block < ?2",
                                 DB_INT(PLACE(segment, 0)), DB_INT(PLACE(segment + 1, 0))));
}
