/* Finds a node's chunks in the tables, fetches their series, and seals them again. */
#include "collector/engine/rebuild.h"

#include "base/text.h"
#include "collector/engine/ahead.h"

/* A chunk, and which of its rows and stamps are wanted. */
struct span_row {
    uint64_t ref;
    int64_t boot;
    int64_t interval;
    int64_t first_row;
    int64_t last_row;
    int64_t first_stamp; /* these two are of the whole chunk */
    int64_t last_stamp;
    int64_t slack;
    int64_t from;
    int64_t to;
};

struct rebuilding {
    struct walker *walker;
    struct endpoint *endpoint;
    char node[NODE_NAME_SIZE];
    block_visit *visit;
    void *data;
    const struct haul *haul;
    const struct span_row *span;

    struct map rows; /* by stamp: the place of that row in `times[FIELD_ROW]` */
    int64_t times[FIELD_COUNT][CHUNK_TICKS_MAX + 1];
    int64_t high[CHUNK_TICKS_MAX + 1];
    ARRAY(int64_t) cells; /* for each column, rows 0 to `last_row` */
    ARRAY(struct used_column {
        const struct column_head *head;
        const int64_t *values;
        uint64_t latest;
    })
    columns;
    struct buf records;
    struct buf changes;
};

static void rebuilding_free(struct rebuilding *rebuilding)
{
    map_free(&rebuilding->rows);
    free(rebuilding->cells.items);
    free(rebuilding->columns.items);
    buf_free(&rebuilding->records);
    buf_free(&rebuilding->changes);
    free(rebuilding);
}
DEFINE_AUTO(struct rebuilding *, rebuilding_free)

/* A stamp that two ticks have, after a collector's clock was set back, belongs to neither. */
static int find_rows(struct rebuilding *rebuilding)
{
    const stamped_list *codes = &rebuilding->haul->ticks[FIELD_ROW].parts[0];
    const struct span_row *span = rebuilding->span;
    size_t at = stamped_find(codes, span->from), end = stamped_find(codes, span->to + 1);
    int r = 0;

    map_free(&rebuilding->rows);
    while (r == 0 && at < end) {
        struct stamped code = codes->items[at];
        int64_t row = code.value - first_row_code(span->ref);
        bool alone = true;

        for (; at < end && codes->items[at].stamp == code.stamp; at++)
            alone &= codes->items[at].value == code.value;
        if (alone && row >= span->first_row && row <= span->last_row)
            r = map_put(&rebuilding->rows, (uint64_t)code.stamp,
                        &rebuilding->times[FIELD_ROW][row]);
    }
    return r;
}

/* Gives whether any row has a value. */
static bool spread(const struct rebuilding *rebuilding, const stamped_list *list, int64_t *values)
{
    const struct span_row *span = rebuilding->span;
    bool any = false;

    for (int64_t row = 0; row <= span->last_row; row++)
        values[row] = NO_VALUE;
    for (size_t at = stamped_find(list, span->from);
         at < list->count && list->items[at].stamp <= span->to; at++) {
        const int64_t *row = map_get(&rebuilding->rows, (uint64_t)list->items[at].stamp);

        if (row)
            values[row - rebuilding->times[FIELD_ROW]] = list->items[at].value;
        any |= row != NULL;
    }
    return any;
}

static bool fill_column(struct rebuilding *rebuilding, const struct hauled_column *column,
                        int64_t *values)
{
    if (!spread(rebuilding, &column->parts[0], values))
        return false;
    if (column->parts[1].count == 0 || !spread(rebuilding, &column->parts[1], rebuilding->high))
        return true;
    for (int64_t row = 0; row <= rebuilding->span->last_row; row++) {
        if (values[row] != NO_VALUE && rebuilding->high[row] != NO_VALUE)
            values[row] =
                (int64_t)((uint64_t)values[row] + (uint64_t)rebuilding->high[row] * LOW_PART);
    }
    return true;
}

static int fill_columns(struct rebuilding *rebuilding)
{
    const struct haul *haul = rebuilding->haul;
    size_t rows = (size_t)rebuilding->span->last_row + 1;

    if (array_reserve(&rebuilding->cells, haul->columns.count * rows) < 0 ||
        array_reserve(&rebuilding->columns, haul->columns.count) < 0)
        return -ENOMEM;
    for (size_t field = 0; field < FIELD_COUNT; field++)
        fill_column(rebuilding, &haul->ticks[field], rebuilding->times[field]);
    rebuilding->columns.count = 0;
    for (size_t i = 0; i < haul->columns.count; i++) {
        int64_t *values = rebuilding->cells.items + rebuilding->columns.count * rows;

        if (fill_column(rebuilding, haul->columns.items[i], values))
            rebuilding->columns.items[rebuilding->columns.count++] =
                (struct used_column){.head = &haul->columns.items[i]->head, .values = values};
    }
    return 0;
}

struct task_order {
    struct stamped last; /* when it was last sent, and its place in the list then */
    const struct buf *record;
};

static int compare_tasks(const void *left, const void *right)
{
    const struct task_order *a = left, *b = right;

    return a->last.stamp != b->last.stamp ? ORDER(a->last.stamp, b->last.stamp)
                                          : ORDER(a->last.value, b->last.value);
}

static void write_tasks(struct rebuilding *rebuilding)
{
    const struct haul *haul = rebuilding->haul;
    ARRAY(struct task_order) order = {0};

    for (size_t i = 0; i < haul->tasks.count; i++) {
        const stamped_list *seen = &haul->tasks.items[i].seen;

        /* The first stamp may be the last of the chunk before. */
        size_t first = stamped_find(seen, rebuilding->span->first_stamp + 1);
        size_t end = stamped_find(seen, rebuilding->span->last_stamp + 1);
        struct task_order *task = first < end ? array_add(&order) : NULL;

        rebuilding->records.failed |= first < end && !task;
        for (; task && first < end; first++) {
            struct task_order next = {seen->items[first], &haul->tasks.items[i].record};

            if (!task->record || compare_tasks(&next, task) > 0)
                *task = next;
        }
    }
    array_sort(&order, compare_tasks);
    for (size_t i = 0; i < order.count; i++)
        buf_put(&rebuilding->records, order.items[i].record->data, order.items[i].record->size);
    free(order.items);
}

static struct instant instant_at(const struct rebuilding *rebuilding, int64_t row)
{
    return (struct instant){rebuilding->times[FIELD_REALTIME][row],
                            rebuilding->times[FIELD_MONOTONIC][row]};
}

static void write_tick(struct rebuilding *rebuilding, int64_t row)
{
    struct record record = {.type = RECORD_TICK, .tick.at = instant_at(rebuilding, row)};
    struct buf *changes = &rebuilding->changes;
    uint32_t skipped = 0;

    buf_clear(changes);
    for (size_t i = 0; i < rebuilding->columns.count; i++) {
        struct used_column *column = &rebuilding->columns.items[i];

        if (column->values[row] == NO_VALUE) {
            skipped++;
            continue;
        }
        tick_put(changes, skipped, (int64_t)((uint64_t)column->values[row] - column->latest));
        column->latest = (uint64_t)column->values[row];
        skipped = 0;
    }
    record.tick.values = reader_of(changes->data, changes->size);
    record_write(&rebuilding->records, &record);
    rebuilding->records.failed |= changes->failed;
}

/* Writes the rows as the records of a chunk of their own. */
static void write_rows(struct rebuilding *rebuilding, int64_t first, int64_t last)
{
    struct record record = {.type = RECORD_CHUNK,
                            .chunk = {rebuilding->span->interval, instant_at(rebuilding, first)}};

    buf_clear(&rebuilding->records);
    record_write(&rebuilding->records, &record);
    record.type = RECORD_COLUMN;
    for (size_t i = 0; i < rebuilding->columns.count; i++) {
        struct used_column *column = &rebuilding->columns.items[i];

        record.column = *column->head;
        record.column.has_base = column->values[first] != NO_VALUE;
        record.column.base = record.column.has_base ? column->values[first] : 0;
        column->latest = (uint64_t)record.column.base;
        record_write(&rebuilding->records, &record);
    }
    for (int64_t row = first + 1; row <= last; row++)
        write_tick(rebuilding, row);
    write_tasks(rebuilding);
}

static int visit_rows(struct rebuilding *rebuilding, int64_t first, int64_t last)
{
    struct walker *walker = rebuilding->walker;
    const struct buf *records = &rebuilding->records;
    struct reader bytes = {0};
    int r = sealer_begin(walker->sealer, rebuilding->columns.count, (size_t)(last - first),
                         (struct ignored){0});

    write_rows(rebuilding, first, last);
    if (r == 0)
        r = records->failed ? -ENOMEM
                            : sealer_add(walker->sealer, reader_of(records->data, records->size));
    if (r == 0)
        r = sealer_finish(walker->sealer, false, &bytes);
    if (r == 0)
        r = block_load(walker->block, bytes.at, reader_left(&bytes));
    walker->boot = rebuilding->span->boot;
    if (r == 0)
        r = rebuilding->visit(walker->block, rebuilding->data);
    walker->damaged += r == -EBADMSG;
    return r == -EBADMSG ? 0 : MIN(r, 0);
}

/* Rows that the engine lacks part the chunk into several blocks, with gaps between them. */
static int visit_span(struct rebuilding *rebuilding)
{
    int64_t first = 0, last_row = rebuilding->span->last_row;
    int r = find_rows(rebuilding);

    if (r == 0)
        r = fill_columns(rebuilding);
    for (int64_t row = 0; r == 0 && row <= last_row + 1; row++) {
        if (row <= last_row && rebuilding->times[FIELD_MONOTONIC][row] != NO_VALUE &&
            rebuilding->times[FIELD_REALTIME][row] != NO_VALUE)
            continue;
        if (row - 1 > first)
            r = visit_rows(rebuilding, first, row - 1);
        first = row + 1;
    }
    return r;
}

/* What the same stretch needs of other nodes, whose chunks begin and end at other times. */
static struct stamp_range likely_range(const struct stretch *stretch, const struct span_row *all)
{
    struct stamp_range range = {all->from - CHUNK_SPAN / MSEC, all->to + CHUNK_SPAN / MSEC};

    if (stretch->open)
        return range;
    return (struct stamp_range){MAX(range.first, stretch->from / MSEC - 2 * all->slack),
                                MIN(range.last, stretch->to / MSEC + 2 * all->slack)};
}

/* Sets rebuilding->haul, which may be `own`. `whole` is the stretch, if these are all its spans. */
static int fetch(struct rebuilding *rebuilding, struct haul *own, const struct span_row *all,
                 const struct stretch *whole, struct error *err)
{
    struct stamp_range needed = {all->from, all->to};
    struct walker *walker = rebuilding->walker;
    int r = whole ? ahead_find(walker, rebuilding->endpoint, whole->node, needed,
                               likely_range(whole, all), &rebuilding->haul, err)
                  : 0;

    if (r != 0)
        return MIN(r, 0);
    rebuilding->haul = own;
    text_copy(own->node, sizeof(own->node), rebuilding->node);
    r = haul_columns(own, 1, rebuilding->endpoint, walker->ignored, needed, err);
    if (r < 0 || walker->ignored.scopes & 1U << SCOPE_THREAD)
        return r;
    return haul_tasks(own, rebuilding->endpoint,
                      (struct stamp_range){all->first_stamp, all->last_stamp}, err);
}

static int visit_spans(struct rebuilding *rebuilding, const struct span_row *spans, size_t count,
                       const struct stretch *whole)
{
    struct span_row all = spans[0];
    AUTO(haul_free) struct haul own = {0};
    struct error err;
    int r;

    for (size_t i = 1; i < count; i++) {
        all.from = MIN(all.from, spans[i].from);
        all.to = MAX(all.to, spans[i].to);
        all.first_stamp = MIN(all.first_stamp, spans[i].first_stamp);
        all.last_stamp = MAX(all.last_stamp, spans[i].last_stamp);
        all.slack = MAX(all.slack, spans[i].slack);
    }
    r = fetch(rebuilding, &own, &all, whole, &err);
    if (r < 0) {
        db_fail(rebuilding->walker->db, EIO, err.text);
        r = -EIO;
    }
    for (size_t i = 0; r == 0 && i < count; i++) {
        rebuilding->span = &spans[i];
        r = visit_span(rebuilding);
    }
    rebuilding->haul = NULL;
    rebuilding->span = NULL;
    return r;
}

static struct span_row span_of(sqlite3_stmt *row, const struct stretch *stretch)
{
    int64_t slack = row_number(row, 7) / MSEC;
    struct span_row span = {.ref = (uint64_t)row_number(row, 0),
                            .boot = row_number(row, 1),
                            .interval = row_number(row, 2),
                            .first_row = stretch->open ? row_number(row, 3) : 0,
                            .last_row = row_number(row, 4),
                            .first_stamp = row_number(row, 5),
                            .last_stamp = row_number(row, 6),
                            .slack = slack};

    /* Totals take all that is open, since a job's ranks may be sampled past its end. */
    span.from = MAX(span.first_stamp, stretch->open ? 0 : stretch->from / MSEC - slack);
    span.to = MIN(span.last_stamp, stretch->open ? INT64_MAX : stretch->to / MSEC + slack);
    return span;
}

int rebuild_walk(struct endpoint *endpoint, struct walker *walker, const struct stretch *stretch,
                 block_visit *visit, void *data)
{
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        walker->db,
        "SELECT ref, boot, s.interval, sealed_ticks, ticks, first_stamp, last_stamp, slack, name"
        " FROM nodes n CROSS JOIN spans s ON s.node = n.id CROSS JOIN chunks c ON c.id = chunk"
        " WHERE n.id = ?1 AND s.stop > ?2 AND s.stop <= ?3 + longest AND start <= ?3"
        " AND ticks > CASE WHEN ?4 THEN sealed_ticks ELSE 0 END ORDER BY s.stop",
        DB_INT(stretch->node), DB_INT(stretch->from), DB_INT(stretch->to), DB_INT(stretch->open));
    AUTO(rebuilding_free_p) struct rebuilding *rebuilding = calloc(1, sizeof(*rebuilding));
    struct span_row spans[ENGINE_READ_CHUNKS];
    const struct stretch *whole = stretch;
    size_t count = 0;
    int r = 0;

    if (!rebuilding)
        return -ENOMEM;
    rebuilding->walker = walker;
    rebuilding->endpoint = endpoint;
    rebuilding->visit = visit;
    rebuilding->data = data;
    while (r == 0 && db_next(walker->db, rows)) {
        text_copy(rebuilding->node, sizeof(rebuilding->node), row_text(rows, 8));
        spans[count++] = span_of(rows, stretch);
        if (count == COUNT_OF(spans)) {
            whole = NULL;
            r = visit_spans(rebuilding, spans, count, NULL);
            count = 0;
        }
    }
    return r == 0 && count > 0 ? visit_spans(rebuilding, spans, count, whole) : r;
}
