/* The cargo for the engine: a block's integers as series, and then its entry in the journal. */
#include "base/text.h"
#include "collector/engine/entries.h"
#include "collector/engine/hex.h"
#include "collector/engine/journal.h"
#include "collector/engine/layout.h"
#include "collector/engine/relay.h"
#include "collector/store/totals.h"

struct shipper {
    struct buf entries; /* of the batch */
    struct message_name latest;
    int64_t disturbances; /* as of that message */
    struct buf text;
    int64_t stamps[CHUNK_TICKS_MAX + 1];
    int64_t values[CHUNK_TICKS_MAX + 1];
};

/* A series of the parcel. Without a subject it is a field of its ticks. */
struct series_name {
    const struct subject *subject;
    uint64_t counter; /* or the field */
    unsigned again;   /* the subject's earlier columns of that counter */
};

/* A chunk's row 0 is also the last of the chunk before, so its stamp is odd and the others even. */
static void make_stamps(const struct parcel *parcel, int64_t *stamps)
{
    for (size_t row = 0; row < parcel->block->rows; row++) {
        int64_t stamp = MAX(parcel->block->monotonic[row] + parcel->shift, 0) / MSEC / 2 * 2;

        stamps[row] =
            row == 0 ? stamp + (parcel->first_tick == 0) : MAX(stamp, stamps[row - 1] / 2 * 2 + 2);
    }
}

static void put_labels(struct relay *relay, const char *node, struct series_name name, bool high)
{
    struct writing *writing = &relay->delivery.writing;
    const struct subject *subject = name.subject;
    struct shipper *shipper = relay->state;

    writing_label(writing, "__name__", subject ? SERIES_COUNTER : SERIES_TICK);
    if (name.again)
        writing_number(writing, "again", name.again);
    writing_number(writing, subject ? "counter" : "field", name.counter);
    writing_label(writing, "high", high ? "1" : "");
    if (subject && subject->name[0])
        writing_label(
            writing, "name",
            hex_write(&shipper->text, (const uint8_t *)subject->name, strlen(subject->name)));
    writing_label(writing, "node", node);
    if (subject && subject->number)
        writing_number(writing, "number", subject->number);
    if (subject && subject->ref)
        writing_number(writing, "ref", subject->ref);
    if (subject)
        writing_label(writing, "scope", scope_name(subject->scope));
    writing->request.failed |= shipper->text.failed;
}

/* Sends the new rows of shipper->values. */
static int put_series(struct relay *relay, const struct parcel *parcel, struct series_name name)
{
    const struct shipper *shipper = relay->state;
    const int64_t *values = shipper->values;
    size_t first = parcel->next_row;
    int r = 0;

    /* A column that is declared later than that has its base in the latest row that was sent. */
    if (first == 1 || (first > 1 && values[first - 2] == NO_VALUE))
        first--;
    for (int high = 0; r == 0 && high < 2; high++) {
        bool any = false;

        for (size_t row = first; row < parcel->block->rows; row++) {
            if (values[row] == NO_VALUE || (high && values[row] / LOW_PART == 0))
                continue;
            writing_sample(&relay->delivery.writing, shipper->stamps[row],
                           (double)(high ? values[row] / LOW_PART : values[row] % LOW_PART));
            any = true;
        }
        if (!any)
            continue;
        put_labels(relay, parcel->name, name, high);
        r = delivery_end_series(&relay->delivery);
    }
    return r;
}

static int put_subject(struct relay *relay, const struct parcel *parcel,
                       const struct block_cursor *cursor)
{
    struct series_name name = {.subject = &cursor->subject, .counter = UINT64_MAX};
    struct column_search search = block_columns(cursor);
    struct shipper *shipper = relay->state;
    int r = 0;

    while (r == 0 &&
           (r = block_next_column(parcel->block, cursor->scope, &search, shipper->values)) > 0) {
        name.again = search.counter == name.counter ? name.again + 1 : 0;
        name.counter = search.counter;
        r = put_series(relay, parcel, name);
    }
    return r;
}

static int put_ticks(struct relay *relay, const struct parcel *parcel, uint64_t chunk)
{
    const struct block *block = parcel->block;
    struct shipper *shipper = relay->state;
    int r = 0;

    for (uint64_t field = 0; r == 0 && field < FIELD_COUNT; field++) {
        for (size_t row = 0; row < block->rows; row++)
            shipper->values[row] = field == FIELD_MONOTONIC ? block->monotonic[row]
                                   : field == FIELD_REALTIME
                                       ? block->realtime[row]
                                       : first_row_code(chunk) + parcel->first_tick + (int64_t)row;
        r = put_series(relay, parcel, (struct series_name){.counter = field});
    }
    return r;
}

/* A task's value is its place in the block's list, in which a later one replaces an earlier. */
static int put_tasks(struct relay *relay, const struct parcel *parcel)
{
    struct writing *writing = &relay->delivery.writing;
    struct shipper *shipper = relay->state;
    struct reader tasks;
    int r = block_tasks(parcel->block, &tasks);

    for (int place = 0; r == 0 && reader_left(&tasks) > 0; place++) {
        const uint8_t *start = tasks.at;
        struct record record;

        if (record_read(&tasks, &record) <= 0)
            return -EBADMSG;
        writing_label(writing, "__name__", SERIES_TASK);
        writing_label(writing, "node", parcel->name);
        writing_label(writing, "record",
                      hex_write(&shipper->text, start, (size_t)(tasks.at - start)));
        writing_sample(writing, shipper->stamps[parcel->block->rows - 1], place);
        writing->request.failed |= shipper->text.failed;
        r = delivery_end_series(&relay->delivery);
    }
    return r;
}

static int put_block(struct relay *relay, const struct parcel *parcel, uint64_t chunk)
{
    int r = put_ticks(relay, parcel, chunk);

    for (enum scope scope = 0; r == 0 && scope < SCOPE_COUNT; scope++) {
        struct block_cursor cursor;

        r = block_subjects(parcel->block, scope, &cursor);
        while (r == 0 && (r = block_next(&cursor)) > 0)
            r = put_subject(relay, parcel, &cursor);
    }
    return r < 0 ? r : put_tasks(relay, parcel);
}

#define NODE_COLUMNS "n.name, n.boot_id, version, cpus, connected"

static struct entry entry_of(const struct relay *relay, enum entry_kind kind, sqlite3_stmt *row)
{
    struct entry entry = {.kind = kind,
                          .cpus = row_number(row, 3),
                          .connected = row_number(row, 4),
                          .lag = relay->lag};

    text_copy(entry.name, sizeof(entry.name), row_text(row, 0));
    text_copy(entry.boot_id, sizeof(entry.boot_id), row_text(row, 1));
    text_copy(entry.version, sizeof(entry.version), row_text(row, 2));
    return entry;
}

static int begin_entry(const struct relay *relay, const struct parcel *parcel, struct entry *entry)
{
    AUTO_ROWS sqlite3_stmt *row = db_select(relay->db,
                                            "SELECT " NODE_COLUMNS ", ref, c.boot_id FROM chunks c"
                                            " JOIN nodes n ON n.id = node WHERE c.id = ?1",
                                            DB_INT(parcel->chunk));

    if (!db_next(relay->db, row))
        return -EBADMSG;
    *entry = entry_of(relay, ENTRY_PARCEL, row);
    entry->parcel.ref = (uint64_t)row_number(row, 5);
    text_copy(entry->parcel.boot_id, sizeof(entry->parcel.boot_id), row_text(row, 6));
    return 0;
}

static void describe(const struct parcel *parcel, const int64_t *stamps, struct parcel_entry *entry)
{
    const struct block *block = parcel->block;
    size_t last = block->rows - 1;
    int64_t step = 0, away = 0;

    entry->start = entry->stop = parcel->times[0];
    for (size_t row = 0; row <= last; row++) {
        entry->start = MIN(entry->start, parcel->times[row]);
        entry->stop = MAX(entry->stop, parcel->times[row]);
        away = MAX(away, llabs(parcel->times[row] / MSEC - stamps[row]));
        step = row > 0 ? MAX(step, stamps[row] - stamps[row - 1]) : 0;
    }
    entry->first_frame = parcel->next_frame;
    entry->end_frame = parcel->end_frame;
    entry->first_tick = parcel->first_tick;
    entry->last_tick = parcel->first_tick + (int64_t)last;
    entry->interval = block->interval;
    entry->skew = parcel->times[last] - block->monotonic[last];
    entry->first_stamp = stamps[0];
    entry->last_stamp = stamps[last];
    entry->slack = MIN(step + away + 1, TRACE_TIME_MAX / MSEC) * MSEC;
    entry->sealed = parcel->sealed.place != 0;
}

static void gather_notes(struct db *db, const struct parcel *parcel, struct buf *notes)
{
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        db, "SELECT note FROM notes WHERE chunk = ?1 AND frame >= ?2 AND frame < ?3 ORDER BY frame",
        DB_INT(parcel->chunk), DB_INT(parcel->next_frame), DB_INT(parcel->end_frame));

    while (db_next(db, rows))
        buf_put(notes, sqlite3_column_blob(rows, 0), (size_t)sqlite3_column_bytes(rows, 0));
}

static int pack(struct relay *relay, const struct parcel *parcel)
{
    AUTO(buf_free) struct buf totals = {0};
    AUTO(buf_free) struct buf notes = {0};
    struct shipper *shipper = relay->state;
    struct entry entry;
    int r = begin_entry(relay, parcel, &entry);

    make_stamps(parcel, shipper->stamps);
    if (r == 0 && parcel->block->rows > 1)
        r = put_block(relay, parcel, entry.parcel.ref);
    if (r == 0 && parcel->sealed.place)
        r = totals_write(parcel->block, &totals);
    if (r < 0)
        return r;
    gather_notes(relay->db, parcel, &notes);
    if (notes.failed || totals.failed || relay->db->failure)
        return -ENOMEM;
    describe(parcel, shipper->stamps, &entry.parcel);
    entry.parcel.notes = reader_of(notes.data, notes.size);
    entry.parcel.totals = reader_of(totals.data, totals.size);
    entry_write(&shipper->entries, &entry);
    return shipper->entries.size >= JOURNAL_BATCH_SIZE;
}

/* Each try has a new stamp, since readers do not look far back. They wait for the message
 * before, unless the engine may have lost that. */
static int send_entries(struct relay *relay)
{
    struct shipper *shipper = relay->state;
    int r = shipper->entries.size > 0 || shipper->entries.failed ? -EAGAIN : 0;
    int64_t previous = shipper->latest.stamp;

    shipper->latest.collector = relay->identity;
    while (r == -EAGAIN) {
        previous = shipper->disturbances == relay->delivery.disturbances ? previous : 0;
        shipper->latest.previous = previous;
        shipper->disturbances = relay->delivery.disturbances;
        writing_clear(&relay->delivery.writing);
        worker_pause(&relay->worker, journal_pause(shipper->latest));
        journal_write(&relay->delivery.writing, &shipper->latest, &shipper->entries);
        r = delivery_try(&relay->delivery);
    }
    buf_clear(&shipper->entries);
    return r;
}

/* Each is a node's id, times two, plus whether it is connected. */
typedef ARRAY(int64_t) told_nodes;

static int mark_told(struct store *store, const void *data, struct error *err UNUSED)
{
    const told_nodes *told = data;

    for (size_t i = 0; i < told->count; i++)
        db_run(store->writer, "UPDATE nodes SET told = ?1 % 2 WHERE id = ?1 / 2",
               DB_INT(told->items[i]));
    return 0;
}

/* A node that comes or goes may have no parcel to say so. */
static int tell_of_nodes(struct relay *relay)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(relay->db, "SELECT " NODE_COLUMNS ", 2 * id + connected FROM nodes n"
                             " WHERE told IS NOT connected");
    struct shipper *shipper = relay->state;
    told_nodes told = {0};
    struct error err;
    int r;

    while (db_next(relay->db, rows) && array_add(&told)) {
        struct entry entry = entry_of(relay, ENTRY_NODE, rows);

        told.items[told.count - 1] = row_number(rows, 5);
        entry_write(&shipper->entries, &entry);
    }
    sqlite3_reset(rows);
    r = send_entries(relay);
    if (r == 0 && told.count > 0)
        r = store_call(relay->store, mark_told, &told, &err);
    free(told.items);
    return r;
}

static void release(void *state)
{
    struct shipper *shipper = state;

    buf_free(&shipper->entries);
    buf_free(&shipper->text);
}

const struct cargo engine_cargo = {.target = TARGET_ENGINE,
                                   .state_size = sizeof(struct shipper),
                                   .pack = pack,
                                   .end_batch = send_entries,
                                   .end_round = tell_of_nodes,
                                   .release = release};
