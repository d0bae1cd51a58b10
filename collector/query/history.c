/* Walks roll-ups, and the blocks between them. */
#include "collector/query/history.h"

#include "base/hash.h"

#include <string.h>

struct mapping {
    struct history *history;
    int64_t node;
    int (*visit)(struct block *block, void *data);
    void *data;
};

struct part {
    struct history *history;
    const struct walk *walk;
    struct window window;
};

int history_init(struct history *history, struct walker *walker, struct db *db)
{
    *history = (struct history){
        .walker = walker, .clocks.db = db, .samples = malloc(sizeof(struct samples))};
    return history->samples ? walker_init(walker, db) : -ENOMEM;
}

void history_free(struct history *history)
{
    if (history->samples)
        walker_free(history->walker);
    clock_reader_free(&history->clocks);
    free(history->samples);
    buf_free(&history->rollup);
    ZSTD_freeDCtx(history->zstd);
}

int history_spend(struct history *history, size_t samples)
{
    history->work += (int64_t)samples;
    return history->work > QUERY_WORK_MAX ? -ETIME : 0;
}

static int map_block(struct block *block, void *data)
{
    const struct mapping *mapping = data;
    struct history *history = mapping->history;
    int r = history_spend(history, block->rows);

    if (r < 0)
        return r;
    timeline_map(clock_reader_load(&history->clocks, mapping->node, history->walker->boot,
                                   block->monotonic[0], block->monotonic[block->rows - 1]),
                 block->monotonic, block->realtime, block->rows);
    return mapping->visit(block, mapping->data);
}

int history_blocks(struct history *history, int64_t node, struct window window,
                   int (*visit)(struct block *block, void *data), void *data)
{
    struct mapping mapping = {history, node, visit, data};

    /* The store's index has the times as they were known when the samples came. */
    return walker_walk(history->walker, node, MAX(window.from, 0) - CLOCK_INDEX_SLACK,
                       MIN(window.to, INT64_MAX - CLOCK_INDEX_SLACK) + CLOCK_INDEX_SLACK, map_block,
                       &mapping);
}

static int visit_subject(const struct part *part, const struct block_cursor *cursor)
{
    const struct extent *extent = &part->history->samples->extent;
    const struct walk *walk = part->walk;
    int r = 0;

    for (size_t i = 0; r == 0 && i < walk->track_count; i++) {
        if (!walk->tracks[i] || !block_has(cursor, walk->tracks[i]->counters[0]))
            continue;
        r = history_spend(part->history, extent->samples);
        if (r == 0)
            r = walk->visit(&(struct excerpt){i, &cursor->subject, extent, cursor, NULL},
                            walk->data);
    }
    return r;
}

static int visit_block(struct block *block, void *data)
{
    const struct part *part = data;
    const struct walk *walk = part->walk;
    struct block_cursor cursor;
    int r;

    samples_choose(part->history->samples, block, part->window);
    if (part->history->samples->extent.samples == 0)
        return 0;
    r = walk->visit_block ? walk->visit_block(block, walk->data) : 0;
    if (r == 0)
        r = block_subjects(block, walk->scope, &cursor);
    while (r == 0 && (r = block_next(&cursor)) > 0)
        r = visit_subject(part, &cursor);
    return r;
}

static int walk_blocks(struct history *history, const struct walk *walk, struct window window)
{
    struct part part = {history, walk, window};

    if (window.from >= window.to)
        return 0;
    return history_blocks(history, walk->node, window, visit_block, &part);
}

/* Finds the track's digests in the roll-up at hand. */
static bool find_track(const struct history *history, const struct track *track,
                       struct reader *digests)
{
    struct reader in = reader_of(history->rollup.data, history->rollup.size);
    size_t length = strlen(track->name);

    while (reader_left(&in) > 0) {
        struct reader name = reader_part(&in, reader_varint(&in));

        *digests = reader_part(&in, reader_varint(&in));
        if (!in.failed && reader_left(&name) == length && !memcmp(name.at, track->name, length))
            return true;
    }
    return false;
}

/* Gives false if it is damaged, or older than one of the tracks. */
static bool unpack(struct history *history, const struct walk *walk, sqlite3_stmt *row)
{
    const void *bytes = sqlite3_column_blob(row, 2);
    size_t stored = (size_t)sqlite3_column_bytes(row, 2);
    unsigned long long size = ZSTD_getFrameContentSize(bytes, stored);
    struct buf *rollup = &history->rollup;
    struct reader digests;

    if (!history->zstd)
        history->zstd = ZSTD_createDCtx();
    buf_clear(rollup);
    if (!history->zstd || size > ROLLUP_SIZE_MAX || !buf_reserve(rollup, size) ||
        ZSTD_decompressDCtx(history->zstd, rollup->data, size, bytes, stored) != size)
        return false;
    rollup->size = size;
    for (size_t i = 0; i < walk->track_count; i++) {
        if (walk->tracks[i] && !find_track(history, walk->tracks[i], &digests))
            return false;
    }
    return true;
}

/* Unpacks the first roll-up that serves, from `from` on. Gives false if there is none. */
static bool next_rollup(struct history *history, const struct walk *walk, int64_t from,
                        struct window *period)
{
    struct db *db = history->clocks.db;
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db,
                  "SELECT start, start + period, data FROM rollups WHERE node = ?1 AND start >= ?2"
                  " AND start < ?3 AND start + period <= ?3 AND period <= ?4 AND scope = ?5"
                  " ORDER BY start, period DESC",
                  DB_INT(walk->node), DB_INT(from), DB_INT(walk->window.to), DB_INT(walk->longest),
                  DB_INT(walk->scope));

    while (db_next(db, rows)) {
        *period = (struct window){row_number(rows, 0), row_number(rows, 1)};
        if (period->to > period->from && unpack(history, walk, rows))
            return true;
    }
    return false;
}

static int walk_rollup(struct history *history, const struct walk *walk)
{
    int r = history_spend(history, history->rollup.size / sizeof(double));

    for (size_t i = 0; r == 0 && i < walk->track_count; i++) {
        struct reader digests;
        struct digest digest;

        if (!walk->tracks[i] || !find_track(history, walk->tracks[i], &digests))
            continue;
        while (r == 0 && (r = digest_next(&digests, &digest)) > 0)
            r = walk->visit(&(struct excerpt){i, &digest.subject, &digest.extent, NULL, &digest},
                            walk->data);
    }
    history->walker->damaged += r == -EBADMSG;
    return r == -EBADMSG ? 0 : r;
}

static struct ignored ignored_by(const struct walk *walk)
{
    struct ignored ignored = {~(1U << walk->scope), UINT64_MAX, COUNTER_NONE};

    for (size_t i = 0; i < walk->track_count; i++) {
        const struct track *track = walk->tracks[i];

        for (size_t at = 0; track && at < track_counter_count(track); at++) {
            ignored.counters &= ~counter_bit(track->counters[at]);
            ignored.last = MAX(ignored.last, track->counters[at]);
        }
    }
    return ignored;
}

int history_walk(struct history *history, const struct walk *walk)
{
    int64_t at = walk->window.from;
    struct window period;
    int r = 0;

    history->walker->ignored = ignored_by(walk);
    while (r == 0 && walk->longest && next_rollup(history, walk, at, &period)) {
        r = walk_blocks(history, walk, (struct window){at, period.from});
        if (r == 0)
            r = walk_rollup(history, walk);
        at = period.to;
    }
    return r < 0 ? r : walk_blocks(history, walk, (struct window){at, walk->window.to});
}

int history_read(struct history *history, const struct excerpt *excerpt, const struct track *track,
                 struct tape *tape)
{
    if (excerpt->digest)
        return digest_read(excerpt->digest, track, tape);
    return samples_read(history->samples, excerpt->cursor, track, tape);
}

uint64_t excerpt_key(const struct excerpt *excerpt)
{
    const struct subject *subject = excerpt->subject;
    uint64_t key = hash_number(hash_number(0, excerpt->track), subject->number);

    return hash_text(hash_number(key, subject->ref), subject->name);
}
