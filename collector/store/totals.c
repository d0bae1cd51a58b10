/* Adds up, keeps and describes the totals of ranks and jobs. */
#include "collector/store/totals.h"

#include "base/hash.h"
#include "collector/query/places.h"
#include "collector/store/walker.h"

/* In the order of the table's columns. */
static const struct measure {
    const char *name;
    enum counter counter;
    bool is_time; /* microseconds */
    bool is_peak; /* the highest level, and not the sum of the rises */
} measures[] = {
    {"cpu_usr", COUNTER_TASK_CPU_USR, true, false},
    {"cpu_sys", COUNTER_TASK_CPU_SYS, true, false},
    {"runq_wait", COUNTER_TASK_RUNQ_WAIT, true, false},
    {"mpi", COUNTER_MPI_TIME, true, false},
    {"read", COUNTER_TASK_READ, false, false},
    {"write", COUNTER_TASK_WRITE, false, false},
    {"rss_max", COUNTER_TASK_RSS, false, true},
};

#define MEASURES COUNT_OF(measures)

struct totals {
    bool known[MEASURES];
    int64_t of[MEASURES];
};

static void add(struct totals *totals, size_t i, int64_t value)
{
    if (value < 0)
        return;
    totals->known[i] = true;
    if (measures[i].is_peak)
        totals->of[i] = MAX(totals->of[i], value);
    else if (__builtin_add_overflow(totals->of[i], value, &totals->of[i]))
        totals->of[i] = INT64_MAX;
}

static void add_all(struct totals *totals, const struct totals *more)
{
    for (size_t i = 0; i < MEASURES; i++) {
        if (more->known[i])
            add(totals, i, more->of[i]);
    }
}

static int measure_rank(struct block *block, const struct block_cursor *cursor,
                        struct totals *totals)
{
    int64_t values[CHUNK_TICKS_MAX + 1];

    for (size_t i = 0; i < MEASURES; i++) {
        int r;

        if (!block_has(cursor, measures[i].counter))
            continue;
        r = block_values(block, cursor, measures[i].counter, measures[i].is_peak, values);
        if (r < 0)
            return r;
        for (size_t row = 1; row < block->rows; row++)
            add(totals, i, values[row]);
    }
    return 0;
}

/* Takes the totals of ranks on one node. */
struct taker {
    struct db *db;
    int64_t node;
    int (*take)(struct taker *taker, uint64_t launch, int64_t rank, const struct totals *totals);
    struct buf *out;

    /* For a description. */
    int64_t job;
    struct places places;
    struct totals whole;
    struct map ranks; /* struct totals, by rank_key() */
};

static int take_block(struct block *block, void *data)
{
    struct taker *taker = data;
    struct block_cursor cursor;
    int r = block_subjects(block, SCOPE_RANK, &cursor);

    while (r == 0 && (r = block_next(&cursor)) > 0) {
        struct totals totals = {0};

        r = measure_rank(block, &cursor, &totals);
        if (r == 0)
            r = taker->take(taker, cursor.subject.ref, cursor.subject.number, &totals);
    }
    return r;
}

#define SUM(name)                                                                                  \
    ", " #name " = coalesce(" #name " + excluded." #name ", " #name ", excluded." #name ")"
#define SUMS SUM(cpu_usr) SUM(cpu_sys) SUM(runq_wait) SUM(mpi) SUM(read) SUM(write)
#define VALUE(i) DB_INT_IF(totals->known[i], totals->of[i])

/* Nothing is kept for a job that has been deleted. */
static int keep(struct taker *taker, uint64_t launch, int64_t rank, const struct totals *totals)
{
    db_run(taker->db,
           "INSERT INTO totals SELECT node, ref, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM launch_nodes"
           " WHERE node = ?1 AND ref = ?2 ON CONFLICT (node, ref, rank) DO UPDATE SET"
           " rss_max = coalesce(max(rss_max, ?10), rss_max, ?10)" SUMS,
           DB_INT(taker->node), DB_INT(launch), DB_INT(rank), VALUE(0), VALUE(1), VALUE(2),
           VALUE(3), VALUE(4), VALUE(5), VALUE(6));
    return 0;
}

int totals_keep(struct db *db, int64_t node, struct block *block)
{
    return take_block(block, &(struct taker){.db = db, .node = node, .take = keep});
}

static int write_rank(struct taker *taker, uint64_t launch, int64_t rank,
                      const struct totals *totals)
{
    buf_put_u64(taker->out, launch);
    buf_put_varint(taker->out, (uint64_t)rank);
    for (size_t i = 0; i < MEASURES; i++)
        buf_put_signed(taker->out, totals->known[i] ? totals->of[i] : -1);
    return 0;
}

int totals_write(struct block *block, struct buf *out)
{
    return take_block(block, &(struct taker){.out = out, .take = write_rank});
}

void totals_keep_written(struct db *db, int64_t node, struct reader in)
{
    while (reader_left(&in) > 0 && !in.failed) {
        uint64_t launch = reader_u64(&in);
        int64_t rank = (int64_t)reader_bounded(&in, UINT32_MAX);
        struct totals totals = {0};

        for (size_t i = 0; i < MEASURES; i++)
            add(&totals, i, reader_signed(&in));
        if (!in.failed)
            keep(&(struct taker){.db = db, .node = node}, launch, rank, &totals);
    }
}

static uint64_t rank_key(int64_t launch, int64_t rank)
{
    return hash_number((uint64_t)launch, (uint64_t)rank);
}

static int gather(struct taker *taker, uint64_t launch, int64_t rank, const struct totals *totals)
{
    const struct place *place = place_of_launch(&taker->places, taker->node, launch);
    struct totals *sum;

    if (!place || place->job != taker->job)
        return 0;
    /* The job's own command holds all that its launches used, but for their time in MPI. */
    for (size_t i = 0; i < MEASURES; i++) {
        bool held = place->within_whole && measures[i].counter != COUNTER_MPI_TIME;

        if (totals->known[i] && (measures[i].is_peak ? !place->hidden : !held))
            add(&taker->whole, i, totals->of[i]);
    }
    if (place->hidden)
        return 0;
    sum = map_get(&taker->ranks, rank_key(place->launch, rank));
    if (!sum) {
        sum = calloc(1, sizeof(*sum));
        if (!sum || map_put(&taker->ranks, rank_key(place->launch, rank), sum) < 0) {
            free(sum);
            return -ENOMEM;
        }
    }
    add_all(sum, totals);
    return 0;
}

static int gather_kept(struct taker *taker)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(taker->db,
                  "SELECT t.* FROM launches l JOIN launch_nodes n ON n.launch = l.id"
                  " JOIN totals t ON t.node = n.node AND t.ref = n.ref WHERE l.job = ?1",
                  DB_INT(taker->job));
    int r = 0;

    while (r == 0 && db_next(taker->db, rows)) {
        struct totals totals;

        for (int i = 0; i < (int)MEASURES; i++) {
            totals.known[i] = !row_is_null(rows, 3 + i);
            totals.of[i] = row_number(rows, 3 + i);
        }
        taker->node = row_number(rows, 0);
        r = gather(taker, (uint64_t)row_number(rows, 1), row_number(rows, 2), &totals);
    }
    return r;
}

static int gather_open(struct taker *taker)
{
    AUTO_ROWS sqlite3_stmt *nodes =
        db_select(taker->db,
                  "SELECT DISTINCT node, start, coalesce(jobs.stop + ?2, ?3) FROM jobs"
                  " JOIN job_nodes ON job = id WHERE id = ?1",
                  DB_INT(taker->job), DB_INT(JOB_MERGE_SLACK), DB_INT(INT64_MAX));
    AUTO(walker_free) struct walker walker = {0};
    int r = walker_init(&walker, taker->db);

    walker.ignored.scopes = ~(1U << SCOPE_RANK);
    while (r == 0 && db_next(taker->db, nodes))
        r = walker_expect(&walker, row_number(nodes, 0));
    sqlite3_reset(nodes);
    while (r == 0 && db_next(taker->db, nodes)) {
        taker->node = row_number(nodes, 0);
        r = walker_walk_open(&walker, taker->node, row_number(nodes, 1), row_number(nodes, 2),
                             take_block, taker);
    }
    return r;
}

static int describe(const struct totals *totals, json_t *owner)
{
    json_t *all = json_object();
    int r = json_object_set_new(owner, "totals", all);

    for (size_t i = 0; r == 0 && i < MEASURES; i++) {
        json_t *value = json_null();

        if (totals && totals->known[i])
            value = measures[i].is_time ? json_real((double)totals->of[i] * USEC / SEC)
                                        : json_integer(totals->of[i]);
        r = json_object_set_new(all, measures[i].name, value);
    }
    return r < 0 ? -ENOMEM : 0;
}

static void taker_free(struct taker *taker)
{
    struct totals *totals;

    for (size_t at = 0; (totals = map_next(&taker->ranks, &at));)
        free(totals);
    map_free(&taker->ranks);
    places_free(&taker->places);
}

int totals_describe(struct db *db, int64_t job, json_t *description)
{
    AUTO(taker_free) struct taker taker = {.db = db, .take = gather, .job = job, .places.db = db};
    const json_t *ranks = json_object_get(description, "ranks");
    int r = gather_kept(&taker);

    if (r == 0)
        r = gather_open(&taker);
    for (size_t i = 0; r == 0 && i < json_array_size(ranks); i++) {
        json_t *rank = json_array_get(ranks, i);

        r = describe(
            map_get(&taker.ranks, rank_key(json_integer_value(json_object_get(rank, "launch")),
                                           json_integer_value(json_object_get(rank, "rank")))),
            rank);
    }
    return r < 0 ? r : describe(&taker.whole, description);
}
