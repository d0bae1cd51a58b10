/* Stores and loads marks and shifts. */
#include "collector/query/clocks.h"

#include "base/clock-notes.h"
#include "base/hash.h"
#include "base/text.h"
#include "collector/query/rollups.h"

struct clocks {
    struct map readers;    /* by node; each holds the marks around the latest tick that it placed */
    shifts shifts;         /* which all of them share */
    struct anchor watched; /* the collector's clocks at the latest look; zeros before the first */
};

int64_t clocks_boot(const char *boot_id)
{
    return (int64_t)(hash_text(0, boot_id) | 1);
}

static void load_shifts(struct db *db, shifts *list)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db, "SELECT since, at, total FROM clock_shifts ORDER BY at");

    while (db_next(db, rows)) {
        struct shift *shift = array_add(list);

        if (shift)
            *shift = (struct shift){row_number(rows, 0), row_number(rows, 1), row_number(rows, 2)};
        else
            db_fail(db, ENOMEM, "out of memory");
    }
}

void clock_reader_free(struct clock_reader *reader)
{
    free(reader->timeline.marks.items);
    free(reader->shifts.items);
}

#define OF_BOOT " FROM clock_marks WHERE node = ?1 AND boot = ?2"

static void load_marks(struct clock_reader *reader, int64_t from, int64_t to)
{
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        reader->db,
        "SELECT monotonic, ahead, error" OF_BOOT
        " AND monotonic >= coalesce((SELECT monotonic" OF_BOOT
        " AND monotonic <= ?3 ORDER BY monotonic DESC LIMIT 1 OFFSET ?4), 0) ORDER BY monotonic",
        DB_INT(reader->node), DB_INT(reader->boot), DB_INT(from), DB_INT(CLOCK_MARKS_NEAR - 1));
    struct timeline *timeline = &reader->timeline;
    size_t later = 0;

    timeline->marks.count = 0;
    reader->from = from;
    reader->to = INT64_MAX;
    while (reader->to == INT64_MAX && db_next(reader->db, rows)) {
        struct mark *mark = array_add(&timeline->marks);

        if (!mark) {
            db_fail(reader->db, ENOMEM, "out of memory");
            return;
        }
        *mark = (struct mark){row_number(rows, 0), row_number(rows, 1), row_number(rows, 2)};
        /* It reads on, for the blocks that follow. */
        later += mark->monotonic > to;
        if (later == CLOCK_MARKS_AHEAD + CLOCK_MARKS_NEAR)
            reader->to = mark[1 - CLOCK_MARKS_NEAR].monotonic - 1;
    }
}

const struct timeline *clock_reader_load(struct clock_reader *reader, int64_t node, int64_t boot,
                                         int64_t from, int64_t to)
{
    if (!reader->timeline.shifts) {
        load_shifts(reader->db, &reader->shifts);
        reader->timeline.shifts = &reader->shifts;
    }
    if (reader->node != node || reader->boot != boot || from < reader->from || to > reader->to) {
        reader->node = node;
        reader->boot = boot;
        load_marks(reader, from, to);
    }
    return &reader->timeline;
}

bool clock_reader_state(struct clock_reader *reader, int64_t node, int64_t boot,
                        struct clock_state *state)
{
    const struct timeline *timeline = clock_reader_load(reader, node, boot, INT64_MAX, INT64_MAX);
    const struct mark *mark;

    if (timeline->marks.count == 0)
        return false;
    mark = &timeline->marks.items[timeline->marks.count - 1];
    state->offset = db_number(reader->db, "SELECT realtime" OF_BOOT " AND monotonic = ?3",
                              DB_INT(node), DB_INT(boot), DB_INT(mark->monotonic)) -
                    (mark->monotonic + mark->offset + shifts_total(timeline->shifts, INT64_MAX));
    state->error = mark->error;
    state->drift = timeline_drift(timeline);
    return true;
}

struct clocks *clocks_new(void)
{
    return calloc(1, sizeof(struct clocks));
}

static void discard(struct clock_reader *reader)
{
    if (reader)
        clock_reader_free(reader);
    free(reader);
}

void clocks_free(struct clocks *clocks)
{
    struct clock_reader *reader;

    if (!clocks)
        return;
    for (size_t at = 0; (reader = map_next(&clocks->readers, &at));)
        discard(reader);
    map_free(&clocks->readers);
    free(clocks->shifts.items);
    free(clocks);
}

/* Every mark does this too, since the transaction that saw a step may have failed. */
static void save_shift(const struct clocks *clocks, struct db *db)
{
    const struct shift *shift;

    if (clocks->shifts.count == 0)
        return;
    shift = &clocks->shifts.items[clocks->shifts.count - 1];
    db_run(db, "INSERT OR IGNORE INTO clock_shifts VALUES (?1, ?2, ?3)", DB_INT(shift->since),
           DB_INT(shift->at), DB_INT(shift->total));
}

/* Slewing moves both clocks alike, so only a step changes the distance between them. */
static int64_t step_between(const struct anchor *before, int64_t realtime, int64_t monotonic)
{
    return (realtime - monotonic) - (before->realtime - before->monotonic);
}

/* Looks for a step of the collector's wall clock since the latest look. */
static void watch(struct clocks *clocks, struct db *db)
{
    struct anchor before = clocks->watched, now;
    int64_t realtime = clock_now(CLOCK_REALTIME), monotonic = clock_now(CLOCK_MONOTONIC);
    int64_t step = step_between(&before, realtime, monotonic), total;
    struct shift *shift;

    if (before.realtime && llabs(step) <= CLOCK_STEP_LEAST) {
        clocks->watched.realtime += monotonic - before.monotonic;
        clocks->watched.monotonic = monotonic;
        return;
    }
    /* The quick look may only have been preempted. */
    clocks->watched = now = clock_anchor();
    step = step_between(&before, now.realtime, now.monotonic);
    if (!before.realtime)
        load_shifts(db, &clocks->shifts);
    if (!before.realtime || llabs(step) <= CLOCK_STEP_LEAST + before.error + now.error)
        return;
    total = shifts_total(&clocks->shifts, INT64_MAX);
    shift = array_add(&clocks->shifts);
    if (shift)
        *shift = (struct shift){before.realtime - total, now.realtime - step - total, total + step};
    else
        db_fail(db, ENOMEM, "out of memory");
    save_shift(clocks, db);
}

/* NULL when out of memory. */
static struct clock_reader *reader_of_node(struct clocks *clocks, struct db *db, int64_t node)
{
    struct clock_reader *reader = map_get(&clocks->readers, (uint64_t)node);

    watch(clocks, db);
    if (!reader) {
        reader = calloc(1, sizeof(*reader));
        if (!reader || map_put(&clocks->readers, (uint64_t)node, reader) < 0) {
            free(reader);
            db_fail(db, ENOMEM, "out of memory");
            return NULL;
        }
        reader->timeline.shifts = &clocks->shifts;
    }
    reader->db = db;
    /* What a failed transaction loads is incomplete. */
    if (db->failure)
        reader->node = 0;
    return db->failure ? NULL : reader;
}

static bool is_plausible(const struct clock_offset *measured)
{
    return clock_measurement_is_plausible(&(struct clock_measurement){
        measured->at.monotonic, measured->at.realtime, measured->offset, measured->error});
}

/* The first mark after an outage moves the samples since the last, which may be rolled up. */
static void revise(struct db *db, int64_t node, const struct timeline *earlier, int64_t monotonic)
{
    int64_t span[] = {earlier->marks.items[earlier->marks.count - 1].monotonic, monotonic};
    int64_t times[COUNT_OF(span)];

    if (span[1] - span[0] < ROLLUP_DELAY)
        return;
    timeline_map(earlier, span, times, COUNT_OF(span));
    rollups_touch(db, node, times[0], times[1]);
}

void clocks_mark(struct clocks *clocks, struct db *db, int64_t node, int64_t boot,
                 const struct clock_offset *measured)
{
    struct clock_reader *reader = is_plausible(measured) ? reader_of_node(clocks, db, node) : NULL;
    int64_t monotonic = measured->at.monotonic;
    struct timeline earlier;
    struct mark mark;

    if (!reader)
        return;
    earlier = *clock_reader_load(reader, node, boot, monotonic, monotonic);
    while (earlier.marks.count > 0 &&
           earlier.marks.items[earlier.marks.count - 1].monotonic >= monotonic)
        earlier.marks.count--;
    mark = timeline_weigh(&earlier, measured);
    db_run(db,
           "INSERT INTO clock_marks VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
           " ON CONFLICT (node, boot, monotonic) DO UPDATE SET realtime = ?6 WHERE realtime != ?6",
           DB_INT(node), DB_INT(boot), DB_INT(monotonic), DB_INT(mark.offset), DB_INT(mark.error),
           DB_INT(measured->at.realtime));
    save_shift(clocks, db);
    if (earlier.marks.count > 0)
        revise(db, node, &earlier, mark.monotonic);
    reader->node = 0;
}

int64_t clocks_place(struct clocks *clocks, struct db *db, int64_t node, int64_t boot,
                     struct instant at)
{
    struct clock_reader *reader = reader_of_node(clocks, db, node);
    int64_t time = at.realtime;

    if (!reader)
        return time;
    timeline_map(clock_reader_load(reader, node, boot, at.monotonic, at.monotonic), &at.monotonic,
                 &time, 1);
    if (db->failure)
        reader->node = 0;
    return time;
}

int clocks_import(struct clocks *clocks, struct db *db, int64_t node, int64_t boot,
                  const char *frames, struct error *err)
{
    const char *ending = strrchr(frames, '.');
    AUTO(fclose_p) FILE *file = NULL;
    AUTO_FREE char *path = NULL;
    struct clock_measurement one;

    if (!ending || !text_equal(ending, ".frames"))
        return 0;
    path = text_format("%.*s" CLOCK_NOTES_SUFFIX, (int)(ending - frames), frames);
    if (!path)
        return error_memory(err);
    file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : error_system(err, errno, "cannot read %s", path);
    /* A line that is cut or damaged only widens the bound, and must not cost the samples. */
    while (clock_notes_next(file, &one))
        clocks_mark(clocks, db, node, boot,
                    &(struct clock_offset){one.offset,
                                           one.error,
                                           {.realtime = one.realtime, .monotonic = one.monotonic}});
    return ferror(file) ? error_system(err, errno, "cannot read %s", path) : 0;
}

static bool next_boot(struct db *db, int64_t node, int64_t *boot)
{
    *boot = db_number(db, "SELECT min(boot) FROM clock_marks WHERE node = ?1 AND boot > ?2",
                      DB_INT(node), DB_INT(*boot));
    return *boot != 0;
}

/* Samples go in the order of their arrival, so backfill outlives chunks that are later in time. */
static int64_t oldest_kept(struct db *db, int64_t node, int64_t before)
{
    return db_number(db,
                     "SELECT min(start) FROM (SELECT ?2 AS start"
                     " UNION ALL SELECT * FROM (SELECT start FROM blocks WHERE node = ?1"
                     "  AND stop != ?2 ORDER BY stop LIMIT 1)"
                     " UNION ALL SELECT start FROM chunks INDEXED BY chunks_open"
                     "  WHERE node = ?1 AND head NOTNULL)",
                     DB_INT(node), DB_INT(before));
}

void clocks_drop(struct db *db, int64_t node, int64_t before)
{
    int64_t steady;

    if (before == INT64_MAX) {
        db_run(db, "DELETE FROM clock_marks WHERE node = ?1", DB_INT(node));
        return;
    }
    steady = oldest_kept(db, node, before) - CLOCK_MARKS_NEAR * CLOCK_GAP_MAX -
             db_number(db, "SELECT max(0, max(total)) FROM clock_shifts");
    /* Boot by boot, so that only the marks that go are read. The last of them stays. */
    for (int64_t boot = INT64_MIN; next_boot(db, node, &boot);)
        db_run(db,
               "DELETE" OF_BOOT " AND monotonic < (SELECT max(monotonic)" OF_BOOT
               " AND monotonic < (SELECT ?3 - ahead" OF_BOOT " ORDER BY monotonic LIMIT 1))",
               DB_INT(node), DB_INT(boot), DB_INT(steady));
}

void clocks_forget(struct clocks *clocks, int64_t node)
{
    discard(map_remove(&clocks->readers, (uint64_t)node));
}
