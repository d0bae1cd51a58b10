/* Checks frames, and files their records. */
#include "collector/ingest.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "collector/excess.h"
#include "collector/jobs.h"
#include "collector/query/rollups.h"
#include "collector/store/skim.h"
#include "collector/store/store.h"
#include "collector/verdicts/queue.h"

#include <fcntl.h>

/* Opens the transaction, unless the store takes nothing now. */
static int begin(struct store *store, struct error *err)
{
    const struct fault *fault = store->lost.code ? &store->lost : &store->full;

    if (fault->code)
        return error_set(err, fault->code, "%s", fault->reason.text);
    db_begin(store->writer);
    store->taken = true;
    return 0;
}

int ingest_hello(const struct ingest *ingest, struct sender *sender, const struct hello *hello,
                 struct error *err)
{
    int r = node_name_check(hello->node, err);

    if (r == 0)
        r = begin(ingest->db->store, err);
    if (r < 0)
        return r;
    db_run(ingest->db,
           "INSERT INTO nodes (id, name, boot_id, version, cpus, connected)"
           " VALUES ((SELECT id FROM nodes WHERE name = ?1), ?1, ?2, ?3, ?4, 1)"
           " ON CONFLICT (id) DO UPDATE SET boot_id = ?2, version = ?3, cpus = ?4, connected = 1",
           DB_TEXT(hello->node), DB_TEXT(hello->boot_id), DB_TEXT(hello->version),
           DB_INT(hello->cpus));
    sender->node =
        db_number(ingest->db, "SELECT id FROM nodes WHERE name = ?1", DB_TEXT(hello->node));
    text_copy(sender->boot_id, sizeof(sender->boot_id), hello->boot_id);
    return db_check(ingest->db, err);
}

void ingest_goodbye(const struct ingest *ingest, struct sender *sender)
{
    if (sender->node == 0)
        return;
    db_begin(ingest->db);
    db_run(ingest->db, "UPDATE nodes SET connected = 0 WHERE id = ?1", DB_INT(sender->node));
    sender->node = 0;
}

int ingest_commit(const struct ingest *ingest, struct error *err)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + UPKEEP_SLICE;
    struct store *store = ingest->db->store;
    int r;

    while (store->taken && chunks_seal_ended(store) && clock_now(CLOCK_MONOTONIC) < deadline)
        continue;
    r = db_commit(store->writer, err);
    if (store->lost.code)
        r = error_set(err, store->lost.code, "%s", store->lost.reason.text);
    store->lost.code = 0;
    return r;
}

static void reach(struct store *store, struct chunk *chunk, struct instant at)
{
    int64_t time = clocks_place(store->clocks, store->writer, chunk->node, chunk->boot, at);

    chunk->start = MIN(chunk->start, time);
    chunk->stop = MAX(chunk->stop, time);
    chunk->skew = time - at.monotonic;
}

/* They come after the ticks that they help to place. */
static void take_offsets(struct store *store, const struct chunk *chunk, struct reader records)
{
    struct record record;

    while (skim_to_statement(&records, &record) > 0) {
        if (record.type == RECORD_OFFSET)
            clocks_mark(store->clocks, store->writer, chunk->node, chunk->boot, &record.offset);
    }
}

COLUMN_LOOP static bool values_fit(struct reader values, int64_t columns)
{
    int64_t column = -1, change;

    do
        skim_values(&values, &column, INT64_MAX);
    while (tick_next(&values, &column, &change));
    return !values.failed && column < columns;
}

/* Moves `chunk` on by the frame, or says what is wrong with the frame. */
static const char *advance(struct store *store, struct chunk *chunk, struct reader records)
{
    bool head_due = chunk->frames++ == 0;
    struct record record;
    int r;

    chunk->bytes += (int64_t)reader_left(&records);
    while ((r = record_read(&records, &record)) > 0) {
        if ((record.type == RECORD_CHUNK) != head_due)
            return "its chunk does not start with exactly one head";
        head_due = false;
        if (record.type == RECORD_CHUNK) {
            chunk->start = INT64_MAX;
            reach(store, chunk, record.chunk.base);
        } else if (record.type == RECORD_COLUMN) {
            /* Only the last can be left out, even if the limit has risen meanwhile. */
            if (chunk->excess > 0 || chunk->columns >= store->series_limit)
                chunk->excess++;
            else
                chunk->columns++;
        } else if (record.type == RECORD_TICK) {
            if (!values_fit(record.tick.values, chunk->columns + chunk->excess))
                return "a tick has values that no column declares";
            chunk->ticks++;
            reach(store, chunk, record.tick.at);
        }
    }
    if (r < 0 || head_due)
        return "a record is malformed";
    if (chunk->columns + chunk->excess > CHUNK_COLUMNS_MAX || chunk->ticks > CHUNK_TICKS_MAX ||
        chunk->columns * chunk->ticks > CHUNK_CELLS_MAX || chunk->bytes > CHUNK_BYTES_MAX)
        return "its chunk is over the limit of columns, ticks or bytes";
    return NULL;
}

/* What a node is like now is not for an old frame to say. */
static bool is_outdated(const struct chunk *chunk, const struct record *record)
{
    return chunk->backfill && (record->type == RECORD_CHUNK || record->type == RECORD_SOURCE);
}

static void file_record(struct db *db, const char *boot_id, const struct chunk *chunk,
                        const struct record *record)
{
    struct db_value node = DB_INT(chunk->node);

    if (is_outdated(chunk, record))
        return;
    switch (record->type) {
    case RECORD_CHUNK:
        db_run(db, "UPDATE nodes SET interval = ?2 WHERE id = ?1", node,
               DB_INT(record->chunk.interval));
        db_run(db, "DELETE FROM sources WHERE node = ?1", node);
        break;
    case RECORD_ANCHOR:
        db_run(db, "INSERT OR IGNORE INTO anchors VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", node,
               DB_TEXT(boot_id), DB_INT(record->anchor.monotonic), DB_INT(record->anchor.realtime),
               DB_INT(record->anchor.raw), DB_INT(record->anchor.cycles),
               DB_INT(record->anchor.error));
        break;
    case RECORD_SOURCE:
        db_run(db,
               "INSERT OR REPLACE INTO sources SELECT ?1, ?2, ?3, ?4"
               " WHERE (SELECT count(*) FROM sources WHERE node = ?1 AND name != ?2) < ?5",
               node, DB_TEXT(record->source.name), DB_INT(record->source.state),
               DB_TEXT(record->source.reason), DB_INT(NODE_SOURCES_MAX));
        break;
    default:
        jobs_sight(db, chunk->node, chunk, record);
    }
}

static void file_records(struct db *db, const struct chunk *chunk, const char *boot_id, bool first,
                         struct reader records)
{
    struct record record;

    while (skim_to_statement(&records, &record) > 0)
        file_record(db, boot_id, chunk, &record);
    if (first && !chunk->backfill)
        jobs_end_unstated(db, chunk->node, chunk->id);
}

void ingest_note(struct store *store, const struct chunk *chunk, const char *boot_id, bool first,
                 struct reader records)
{
    take_offsets(store, chunk, records);
    file_records(store->writer, chunk, boot_id, first, records);
}

/* `before` is the chunk without the frame. */
static int keep_frame(struct store *store, const struct chunk *before, struct chunk *chunk,
                      const char *boot_id, const struct data *data, struct error *err)
{
    int64_t reached = MAX(before->stop, chunk->start);
    struct db *db = store->writer;

    if (!db_run(db,
                "UPDATE nodes SET first_seen = min(coalesce(first_seen, ?2), ?2),"
                " last_seen = max(coalesce(last_seen, ?3), ?3) WHERE id = ?1",
                DB_INT(chunk->node), DB_INT(chunk->start), DB_INT(chunk->stop)))
        return db->failure ? db_check(db, err)
                           : error_set(err, ESTALE, "the node was removed; connect again");

    chunks_append(store, chunk, boot_id, data);
    if (chunk->excess > before->excess)
        chunks_note_excess(store, chunk);
    file_records(db, chunk, boot_id, data->id.index == 0, data->records);
    if (reached < clock_now(CLOCK_REALTIME) - ROLLUP_DELAY)
        rollups_touch(db, chunk->node, reached, chunk->stop);
    if (data->backfill)
        verdicts_touch(db, chunk->node, reached, chunk->stop);
    return db_check(db, err);
}

static int take_frame(struct store *store, struct sender *sender, struct chunk *chunk,
                      struct data data, struct error *err)
{
    const char *boot_id = data.backfill ? data.boot_id : sender->boot_id, *fault;
    AUTO(buf_free) struct buf kept = {0};
    const struct chunk before = *chunk;

    if (chunk->id == 0)
        chunk->boot = clocks_boot(boot_id);
    take_offsets(store, chunk, data.records);
    fault = advance(store, chunk, data.records);
    if (fault)
        return error_set(err, EBADMSG,
                         "a frame is dropped with the rest of its chunk: %s;"
                         " check that rankmond and the collector are of one version",
                         fault);
    if (chunk->excess > 0) {
        excess_remove(&before, chunk, data.records, &kept);
        data.records = reader_of(kept.data, kept.size);
    }
    sender->excess = chunk->excess - before.excess;
    return kept.failed ? error_memory(err) : keep_frame(store, &before, chunk, boot_id, &data, err);
}

int ingest_data(const struct ingest *ingest, struct sender *sender, const struct data *data,
                struct error *err)
{
    struct store *store = ingest->db->store;
    struct chunk chunk;
    int r;

    if (sender->node == 0)
        return error_set(err, EPROTO, "samples came before a greeting");
    r = begin(store, err);
    if (r < 0)
        return r;
    chunk = chunks_find(store->writer, sender->node, data->id.chunk, sender->chunk);
    if (store->writer->failure)
        return db_check(store->writer, err);
    if (data->id.index < chunk.frames)
        return INGEST_DUPLICATE;
    if (data->id.index > chunk.frames || chunk.ended)
        return INGEST_ORPHAN;
    chunk.node = sender->node;
    chunk.backfill = data->backfill;
    r = take_frame(store, sender, &chunk, *data, err);
    sender->chunk = chunk.id;
    return r < 0 ? r : INGEST_STORED;
}

static int greet_file(const struct ingest *ingest, struct sender *sender, const struct hello *hello,
                      const char *path, struct error *err)
{
    int r = ingest_hello(ingest, sender, hello, err);

    if (r < 0)
        return r;
    return clocks_import(ingest->db->store->clocks, ingest->db, sender->node,
                         clocks_boot(hello->boot_id), path, err);
}

/* Takes the whole frames at the start of `bytes`, and leaves the rest. */
static int take_frames(const struct ingest *ingest, struct sender *sender, const char *path,
                       struct buf *bytes, struct error *err)
{
    size_t used = 0;
    struct frame frame;
    int size;

    while ((size = frame_read(bytes->data + used, bytes->size - used, &frame, err)) > 0) {
        int r = 0;

        if (frame.type == FRAME_HELLO)
            r = greet_file(ingest, sender, &frame.hello, path, err);
        else if (frame.type == FRAME_DATA)
            r = ingest_data(ingest, sender, &frame.data, err);
        if (r < 0)
            return r;
        chunks_seal_ended(ingest->db->store);
        used += (size_t)size;
    }
    buf_consume(bytes, used);
    return size;
}

static int take_file(const struct ingest *ingest, struct sender *sender, const char *path, int fd,
                     struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};

    while (buf_reserve(&bytes, INGEST_READ_SIZE)) {
        ssize_t size = read(fd, bytes.data + bytes.size, INGEST_READ_SIZE);
        int r;

        if (size < 0)
            return error_system(err, errno, "cannot read it");
        if (size == 0 && (bytes.size > 0 || sender->node == 0))
            return error_set(err, EBADMSG, "it is cut off");
        if (size == 0)
            return 0;
        bytes.size += (size_t)size;
        r = take_frames(ingest, sender, path, &bytes, err);
        if (r < 0)
            return r;
    }
    return error_memory(err);
}

int ingest_file(const struct ingest *ingest, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct sender sender = {0};
    int r;

    if (fd < 0)
        return error_system(err, errno, "cannot read %s", path);
    r = take_file(ingest, &sender, path, fd, err);
    if (ingest->db->failure)
        return db_check(ingest->db, err);
    if (r == -EPROTONOSUPPORT)
        return error_set(err, r, "%s: %s", path, err->text);
    if (r < 0 && sender.node == 0)
        return error_set(err, r, "%s: %s; give a file that rankmond --output wrote", path,
                         err->text);
    jobs_end_unstated(ingest->db, sender.node, INT64_MAX);
    while (chunks_seal_of_node(ingest->db->store, sender.node))
        continue;
    ingest_goodbye(ingest, &sender);
    if (r < 0)
        error_format(err, "%s: %s; the samples before that are kept", path, err->text);
    return r < 0;
}
