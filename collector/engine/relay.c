/* Finds the parcels that have something new, has them packed, and records how far they are sent. */
#include "collector/engine/relay.h"

#include "base/text.h"

struct progress {
    int64_t id;
    int64_t next_frame;
    size_t rows;
    int64_t shift;
    bool done;
};

struct batch {
    struct relay *relay;
    ARRAY(struct progress) parcels;
};

static void batch_free(struct batch *batch)
{
    free(batch->parcels.items);
}

/*
 * The engine answers a write before that is on its disk. So its parcels stay for a while, and are
 * sent again if it may have been killed meanwhile. Duplicates do it no harm. An open parcel that
 * has used its repeats up goes whole when it is sealed, and then has as many again.
 */
static int record_batch(struct store *store, const void *data, struct error *err UNUSED)
{
    const struct batch *batch = data;
    const struct delivery *delivery = &batch->relay->delivery;
    enum target target = batch->relay->cargo->target;
    struct db *db = store->writer;

    for (size_t i = 0; i < batch->parcels.count; i++) {
        const struct progress *sent = &batch->parcels.items[i];

        db_run(db,
               "UPDATE parcels SET next_frame = ?2, sent_rows = ?3, shift = ?4, sent = ?5"
               " WHERE id = ?1",
               DB_INT(sent->id), DB_INT(sent->next_frame), DB_INT(sent->rows), DB_INT(sent->shift),
               DB_INT(delivery->succeeded));
        if (sent->done)
            db_run(db, "UPDATE parcels SET done = 1 WHERE id = ?1", DB_INT(sent->id));
    }
    if (target == TARGET_ENGINE && delivery->disturbances > batch->relay->disturbances)
        db_run(db,
               "UPDATE parcels SET next_frame = first_frame, sent_rows = 0, sent = NULL, done = 0,"
               " repeats = repeats + 1 WHERE target = ?1 AND sent NOTNULL"
               " AND repeats < ?2 * (1 + done)",
               DB_INT(target), DB_INT(ENGINE_REPEATS_MAX));
    parcels_forget(db, target,
                   target == TARGET_ENGINE ? delivery->succeeded - ENGINE_DOUBT : INT64_MAX);
    return 0;
}

/* It insists, since a receiver may refuse what comes twice. */
static int record(const struct batch *batch)
{
    struct relay *relay = batch->relay;
    struct error err;

    while (store_call(relay->store, record_batch, batch, &err) < 0) {
        if (!worker_pause(&relay->worker, relay->period))
            return -ECANCELED;
    }
    relay->disturbances = relay->delivery.disturbances;
    return 0;
}

static int load_block(struct relay *relay, struct parcel *parcel, int64_t boot)
{
    AUTO(clock_reader_free) struct clock_reader clocks = {.db = relay->db};
    struct block *block = relay->walker.block;
    int r = parcel->sealed.place ? walker_load(&relay->walker, parcel->sealed)
                                 : walker_load_open(&relay->walker, parcel->chunk);

    if (r < 0)
        return r;
    memcpy(relay->times, block->realtime, block->rows * sizeof(*relay->times));
    timeline_map(clock_reader_load(&clocks, parcel->node, boot, block->monotonic[0],
                                   block->monotonic[block->rows - 1]),
                 block->monotonic, relay->times, block->rows);
    parcel->block = block;
    parcel->times = relay->times;
    return 0;
}

/* The first parcel after ?1 and up to ?2 that has something new, or whose chunk has expired. */
#define SELECT_DUE                                                                                 \
    "SELECT p.id, p.node, chunk, first_tick, shift, place, size, next_frame,"                      \
    " coalesce(end_frame, frames), sent_rows, name, boot, repeats, first_frame"                    \
    " FROM parcels p NOT INDEXED"                                                                  \
    " LEFT JOIN chunks c ON c.id = chunk LEFT JOIN nodes n ON n.id = p.node"                       \
    " WHERE p.id > ?1 AND p.id <= ?2 AND target = ?3 AND late = ?4 AND NOT done"                   \
    " AND (place NOTNULL OR frames > next_frame) ORDER BY p.id"

/* Moves `parcel` on to the next. Gives 1, 0 if there is none, or a failure to read its block. */
static int load_next(struct relay *relay, struct parcel *parcel, int64_t last, bool late)
{
    AUTO_ROWS sqlite3_stmt *row = db_select(relay->db, SELECT_DUE, DB_INT(parcel->id), DB_INT(last),
                                            DB_INT(relay->cargo->target), DB_INT(late));
    int r;

    /* While the row is open, all else is read as of the same moment. */
    if (!db_next(relay->db, row))
        return 0;
    *parcel = (struct parcel){.id = row_number(row, 0),
                              .node = row_number(row, 1),
                              .chunk = row_number(row, 2),
                              .first_tick = row_number(row, 3),
                              .shift = row_number(row, 4),
                              .sealed = {row_number(row, 5), row_number(row, 6)},
                              .next_frame = row_number(row, 7),
                              .end_frame = row_number(row, 8),
                              .next_row = (size_t)row_number(row, 9)};
    if (parcel->sealed.place && row_number(row, 12) >= ENGINE_REPEATS_MAX) {
        parcel->next_frame = row_number(row, 13);
        parcel->next_row = 0;
    }
    text_copy(parcel->name, sizeof(parcel->name), row_text(row, 10));
    r = load_block(relay, parcel, row_number(row, 11));
    if (r == 0 && row_is_null(row, 4))
        parcel->shift = parcel->times[0] - parcel->block->monotonic[0];
    return r < 0 ? r : 1;
}

/* Gives 1 if the batch is full, and else 0 or a negative errno. */
static int fill(struct batch *batch, struct parcel *parcel, int64_t last, bool late)
{
    struct relay *relay = batch->relay;
    int r = 0;

    while (r == 0 && (r = load_next(relay, parcel, last, late)) != 0) {
        struct progress *progress = array_add(&batch->parcels);

        if (!progress)
            return -ENOMEM;
        r = r < 0 ? r : relay->cargo->pack(relay, parcel);
        /* Open frames that cannot be read may have been sealed just now, and are tried again. */
        if (r == -EBADMSG && !parcel->sealed.place)
            batch->parcels.count--;
        else
            *progress = (struct progress){parcel->id, parcel->end_frame,
                                          parcel->block ? parcel->block->rows : 0, parcel->shift,
                                          parcel->sealed.place != 0};
        if (r == 0 || r == -EBADMSG)
            r = batch->parcels.count == RELAY_BATCH;
    }
    return relay->db->failure ? relay->db->failure : r;
}

/* Backfill has requests of its own, since a receiver may refuse one for its age. */
static int send_parcels(struct relay *relay, int64_t last, bool late)
{
    struct parcel parcel = {0};
    int more = 1;

    while (more > 0) {
        AUTO(batch_free) struct batch batch = {.relay = relay};
        int r = 0;

        more = fill(&batch, &parcel, last, late);
        if (more < 0 || batch.parcels.count == 0)
            return more;
        if (relay->delivery.writing.request.size > 0 || relay->delivery.writing.request.failed)
            r = delivery_send(&relay->delivery);
        if (r == 0 && relay->cargo->end_batch)
            r = relay->cargo->end_batch(relay);
        if (r == 0)
            r = record(&batch);
        if (r < 0 || relay->worker.stopping)
            return r < 0 ? r : -ECANCELED;
    }
    return 0;
}

/* It tests the receiver first, so that a failure shows even while no node sends. */
static int run_round(struct relay *relay)
{
    int r = delivery_send(&relay->delivery);
    int64_t last;

    if (r == 0)
        r = record(&(struct batch){.relay = relay});
    /* A chunk that begins later must not overtake the end of the one before it. */
    last = db_number(relay->db, "SELECT max(id) FROM parcels");
    for (int late = 0; r == 0 && late <= (relay->cargo->target == TARGET_RECEIVER); late++)
        r = send_parcels(relay, last, late);
    if (r == 0 && relay->cargo->end_round)
        r = relay->cargo->end_round(relay);
    segment_files_close(&relay->walker.files);
    return r;
}

static void *run(void *data)
{
    struct relay *relay = data;
    int64_t due;

    do {
        struct error err;
        int r;

        due = clock_now(CLOCK_MONOTONIC) + relay->period;
        r = run_round(relay);
        if (db_commit(relay->db, &err) == 0 && r < 0)
            error_format_system(&err, -r, "cannot pass samples on");
        if (r < 0 && !relay->worker.stopping)
            outlet_wrote(relay->outlet, 0, err.text);
        writing_clear(&relay->delivery.writing);
    } while (worker_pause(&relay->worker, due - clock_now(CLOCK_MONOTONIC)));
    return NULL;
}

int relay_start(struct relay *relay, struct error *err)
{
    int r = store_connect(relay->store, &relay->db, err);

    if (r < 0)
        return r;
    relay->address.stopping = &relay->worker.stopping;
    relay->delivery = (struct delivery){
        .worker = &relay->worker, .outlet = relay->outlet, .endpoint.address = &relay->address};
    relay->state = calloc(1, relay->cargo->state_size);
    if (!relay->state || walker_init(&relay->walker, relay->db) < 0)
        return error_memory(err);
    r = worker_start(&relay->worker, run, relay);
    return r < 0 ? error_system(err, r, "cannot start a thread") : 0;
}

void relay_stop(struct relay *relay)
{
    worker_stop(&relay->worker);
    if (relay->state && relay->cargo->release)
        relay->cargo->release(relay->state);
    free(relay->state);
    walker_free(&relay->walker);
    db_close(relay->db);
    delivery_free(&relay->delivery);
    service_address_free(&relay->address);
}
