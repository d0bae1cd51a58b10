/* Keeps account of the roll-ups that are due, and makes them. */
#include "collector/query/rollups.h"

#include "collector/query/history.h"
#include "collector/store/parcels.h"

static const struct tier {
    int64_t bucket;
    int64_t period;
} tiers[] = {{ROLLUP_BUCKET, HOUR}, {HOUR, DAY}};

struct maker {
    const struct tier *tier;
    struct walker walker;
    struct history history;
    struct map by_key;
    ARRAY(struct digest_writer *) writers;
    struct buf digests;
    struct buf whole;
};

int64_t rollups_for_step(int64_t step)
{
    int64_t period = 0;

    for (size_t i = 0; step > 0 && i < COUNT_OF(tiers); i++)
        period = step % tiers[i].bucket == 0 ? tiers[i].period : period;
    return period;
}

static void renew(struct db *db, int64_t node, int64_t period, int64_t start)
{
    if (db_run(db,
               "INSERT INTO rollups_due VALUES (?1, ?2, ?3, 0)"
               " ON CONFLICT (stop, period, node) DO UPDATE SET scope = 0 WHERE scope != 0",
               DB_INT(start + period), DB_INT(period), DB_INT(node)) > 0)
        db_run(db, "DELETE FROM rollups WHERE node = ?1 AND start = ?2 AND period = ?3",
               DB_INT(node), DB_INT(start), DB_INT(period));
}

/* The start of the next period that has a roll-up; `last` if none has before that. */
static int64_t next_made(struct db *db, int64_t node, int64_t period, int64_t start, int64_t last)
{
    if (start + period >= last)
        return start + period;
    return db_number(db,
                     "SELECT coalesce(min(start), ?4) FROM rollups"
                     " WHERE node = ?1 AND period = ?2 AND start > ?3 AND start < ?4",
                     DB_INT(node), DB_INT(period), DB_INT(start), DB_INT(last));
}

void rollups_touch(struct db *db, int64_t node, int64_t from, int64_t to)
{
    /* With an engine, making one would hold the daemons up, and no later sample would renew it. */
    if (db->store->remote || store_is_outbox(db->store))
        return;
    from = MAX(from, CLOCK_INDEX_SLACK) - CLOCK_INDEX_SLACK;
    to = MIN(to, TRACE_TIME_MAX) + CLOCK_INDEX_SLACK;
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        int64_t period = tiers[i].period, last = to / period * period;
        int64_t start = from / period * period;

        /* A clock that leapt by years must not make every hour between them due. */
        for (int count = 1; start <= last && !db->failure; count++) {
            renew(db, node, period, start);
            start = count < ROLLUP_TOUCHED_MAX ? start + period
                                               : next_made(db, node, period, start, last);
        }
    }
}

void rollups_drop(struct db *db, int64_t node, int64_t before)
{
    db_run(db, "DELETE FROM rollups WHERE node = ?1 AND start < ?2", DB_INT(node), DB_INT(before));
    if (before == INT64_MAX)
        db_run(db, "DELETE FROM rollups_due WHERE node = ?1", DB_INT(node));
}

static void maker_free(struct maker *maker)
{
    for (size_t i = 0; i < maker->writers.count; i++) {
        digest_writer_free(maker->writers.items[i]);
        free(maker->writers.items[i]);
    }
    free(maker->writers.items);
    map_free(&maker->by_key);
    history_free(&maker->history);
    buf_free(&maker->digests);
    buf_free(&maker->whole);
}

static int take_excerpt(const struct excerpt *excerpt, void *data)
{
    struct maker *maker = data;
    uint64_t key = excerpt_key(excerpt);
    struct digest_writer *writer = map_get(&maker->by_key, key);
    int r;

    if (!writer) {
        if (maker->writers.count == ROLLUP_SERIES_MAX)
            return -ERANGE;
        if (array_reserve(&maker->writers, maker->writers.count + 1) < 0 ||
            !(writer = malloc(sizeof(*writer))))
            return -ENOMEM;
        *writer = (struct digest_writer){.subject = *excerpt->subject,
                                         .track = &tracks[excerpt->track],
                                         .bucket = maker->tier->bucket};
        maker->writers.items[maker->writers.count++] = writer;
        if (map_put(&maker->by_key, key, writer) < 0)
            return -ENOMEM;
    }
    extent_add(&writer->extent, excerpt->extent);
    r = history_read(&maker->history, excerpt, writer->track, &writer->tape);
    digest_condense(writer);
    return r;
}

static void write_track(struct maker *maker, const struct track *track)
{
    buf_clear(&maker->digests);
    for (size_t i = 0; i < maker->writers.count; i++) {
        if (maker->writers.items[i]->track == track)
            digest_write(maker->writers.items[i], &maker->digests);
    }
    buf_put_text(&maker->whole, track->name);
    buf_put_varint(&maker->whole, maker->digests.size);
    buf_put(&maker->whole, maker->digests.data, maker->digests.size);
    maker->whole.failed |= maker->digests.failed;
}

DEFINE_AUTO(ZSTD_CCtx *, ZSTD_freeCCtx)

static void save(struct maker *maker, struct db *db, const struct walk *walk)
{
    AUTO(ZSTD_freeCCtx_p) ZSTD_CCtx *zstd = ZSTD_createCCtx();
    size_t size = ZSTD_compressBound(maker->whole.size);
    AUTO_FREE void *packed = malloc(size);

    if (!zstd || !packed || maker->whole.failed || maker->whole.size > ROLLUP_SIZE_MAX)
        return;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(zstd, packed, size, maker->whole.data, maker->whole.size);
    if (!ZSTD_isError(size))
        db_run(db, "INSERT OR REPLACE INTO rollups VALUES (?1, ?2, ?3, ?4, ?5)", DB_INT(walk->node),
               DB_INT(walk->window.from), DB_INT(maker->tier->period), DB_INT(walk->scope),
               DB_BLOB(packed, size));
}

/* One that cannot be made, or that would hide a damaged block, is left out. */
static void make(struct db *db, const struct tier *tier, struct walk walk)
{
    AUTO(maker_free) struct maker maker = {.tier = tier};
    AUTO_FREE const struct track **chosen = calloc(track_count, sizeof(const struct track *));

    if (!chosen || history_init(&maker.history, &maker.walker, db) < 0)
        return;
    for (size_t i = 0; i < track_count; i++)
        chosen[i] = track_has_scope(&tracks[i], walk.scope) ? &tracks[i] : NULL;
    walk.window.from = walk.window.to - tier->period;
    walk.longest = tier == tiers ? 0 : tier[-1].period;
    walk.tracks = chosen;
    walk.track_count = track_count;
    walk.visit = take_excerpt;
    walk.data = &maker;
    if (history_walk(&maker.history, &walk) < 0 || maker.walker.damaged)
        return;
    for (size_t i = 0; i < track_count; i++) {
        if (chosen[i])
            write_track(&maker, chosen[i]);
    }
    save(&maker, db, &walk);
}

#define THIS_DUE " WHERE stop = ?1 AND period = ?2 AND node = ?3"

bool rollups_work(struct db *db, int64_t now)
{
    AUTO_ROWS sqlite3_stmt *due =
        db_select(db,
                  "SELECT stop, period, node, scope FROM rollups_due WHERE stop <= ?1"
                  " ORDER BY stop, period LIMIT 1",
                  DB_INT(now - ROLLUP_DELAY));
    struct walk walk = {0};
    int64_t period;

    if (!db_next(db, due))
        return false;
    walk.window.to = row_number(due, 0);
    period = row_number(due, 1);
    walk.node = row_number(due, 2);
    walk.scope = (enum scope)row_number(due, 3);
    sqlite3_reset(due);
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        if (tiers[i].period == period)
            make(db, &tiers[i], walk);
    }
    /* Threads are many and brief, and have none. */
    if (walk.scope + 1 < SCOPE_THREAD)
        db_run(db, "UPDATE rollups_due SET scope = scope + 1" THIS_DUE, DB_INT(walk.window.to),
               DB_INT(period), DB_INT(walk.node));
    else
        db_run(db, "DELETE FROM rollups_due" THIS_DUE, DB_INT(walk.window.to), DB_INT(period),
               DB_INT(walk.node));
    return !db->failure;
}
