/* Replays a chunk's records into columns, and writes those as a block. */
#include "collector/store/seal.h"

#include "base/array.h"
#include "collector/store/packer.h"
#include "collector/store/skim.h"
#include "collector/store/turns.h"

struct open_column {
    struct column_head head;
    size_t index; /* among the turns' */
};

struct sealer {
    struct packer packer;
    struct ignored ignored;
    size_t columns_expected;
    size_t rows_expected;

    int64_t interval;
    size_t rows;
    struct instant last;
    int64_t lateness[CHUNK_TICKS_MAX + 1]; /* monotonic time, less a whole interval for each row */
    int64_t skew[CHUNK_TICKS_MAX + 1];     /* wall-clock time, less monotonic */
    size_t declared;                       /* columns, with those that are ignored */
    ARRAY(struct open_column) columns;     /* the others */
    struct turns turns;
    struct buf scratch;
};

struct sealer *sealer_new(void)
{
    return calloc(1, sizeof(struct sealer));
}

void sealer_compress(struct sealer *sealer)
{
    sealer->packer.compress = true;
}

void sealer_free(struct sealer *sealer)
{
    if (!sealer)
        return;
    packer_free(&sealer->packer);
    free(sealer->columns.items);
    turns_free(&sealer->turns);
    buf_free(&sealer->scratch);
    free(sealer);
}

int sealer_begin(struct sealer *sealer, size_t columns, size_t ticks, struct ignored ignored)
{
    if (columns > CHUNK_COLUMNS_MAX || ticks > CHUNK_TICKS_MAX || columns * ticks > CHUNK_CELLS_MAX)
        return -EBADMSG;
    if (array_reserve(&sealer->columns, columns) < 0 ||
        turns_begin(&sealer->turns, columns, ticks) < 0)
        return -ENOMEM;
    sealer->columns_expected = columns;
    sealer->rows_expected = ticks + 1;
    sealer->ignored = ignored;
    sealer->declared = sealer->columns.count = 0;
    sealer->rows = 0;
    packer_clear(&sealer->packer);
    return 0;
}

static void add_row(struct sealer *sealer, struct instant at)
{
    sealer->lateness[sealer->rows] = at.monotonic - (int64_t)sealer->rows * sealer->interval;
    sealer->skew[sealer->rows] = at.realtime - at.monotonic;
    sealer->last = at;
    sealer->rows++;
}

static bool is_ignored(const struct ignored *ignored, enum scope scope, enum counter counter)
{
    return ignored->scopes & 1U << scope || ignored->counters & counter_bit(counter) ||
           (ignored->last && counter > ignored->last);
}

static int add_column(struct sealer *sealer, const struct column_head *head)
{
    size_t index = sealer->columns.count, number = sealer->declared++;

    if (number >= sealer->columns_expected)
        return -EBADMSG;
    if (is_ignored(&sealer->ignored, head->subject.scope, head->counter))
        return 0;
    sealer->columns.items[sealer->columns.count++] = (struct open_column){*head, index};
    turns_add_column(&sealer->turns, number, head);
    return 0;
}

/* Counts the ignored columns that come next, from only the first two fields of each. */
static void pass_ignored(struct sealer *sealer, struct reader *records)
{
    struct reader after = *records, body;

    while (sealer->rows > 0 && sealer->declared < sealer->columns_expected &&
           skim_record(&after, &body) == RECORD_COLUMN) {
        enum counter counter = (enum counter)(uint16_t)reader_varint(&body);
        uint64_t scope = reader_varint(&body);

        if (scope >= SCOPE_COUNT || !is_ignored(&sealer->ignored, (enum scope)scope, counter))
            return;
        sealer->declared++;
        *records = after;
    }
}

static int add_tick(struct sealer *sealer, const struct tick *tick)
{
    bool all = sealer->columns.count == sealer->declared;

    if (sealer->rows == sealer->rows_expected || !turns_add_tick(&sealer->turns, tick->values, all))
        return -EBADMSG;
    add_row(sealer, tick->at);
    return 0;
}

static int add_record(struct sealer *sealer, struct record *record)
{
    if ((record->type == RECORD_CHUNK) != (sealer->rows == 0))
        return -EBADMSG;
    switch (record->type) {
    case RECORD_CHUNK:
        sealer->interval = record->chunk.interval;
        add_row(sealer, record->chunk.base);
        return 0;
    case RECORD_COLUMN:
        return add_column(sealer, &record->column);
    case RECORD_TICK:
        return add_tick(sealer, &record->tick);
    case RECORD_TASK:
        record_write(&sealer->packer.sections[SECTION_TASKS], record);
        return 0;
    default:
        return 0;
    }
}

int sealer_add(struct sealer *sealer, struct reader records)
{
    struct record record;
    int r;

    while ((r = record_read(&records, &record)) > 0) {
        r = add_record(sealer, &record);
        if (r < 0)
            break;
        pass_ignored(sealer, &records);
    }
    return r;
}

static int compare_subjects(const struct subject *a, const struct subject *b)
{
    if (a->scope != b->scope)
        return ORDER(a->scope, b->scope);
    if (a->number != b->number)
        return ORDER(a->number, b->number);
    return a->ref != b->ref ? ORDER(a->ref, b->ref) : strcmp(a->name, b->name);
}

static int compare_columns(const void *left, const void *right)
{
    const struct open_column *a = left, *b = right;
    int order = compare_subjects(&a->head.subject, &b->head.subject);

    if (order == 0)
        order = ORDER(a->head.counter, b->head.counter);
    return order ? order : ORDER(a->index, b->index);
}

static void put_scratch(struct sealer *sealer, struct buf *out)
{
    buf_put_varint(out, sealer->scratch.size);
    buf_put(out, sealer->scratch.data, sealer->scratch.size);
    out->failed |= sealer->scratch.failed;
}

/* Writes the subject of the column `at` with all its columns, and gives the next subject's. */
static size_t write_subject(struct sealer *sealer, size_t at)
{
    const struct subject *subject = &sealer->columns.items[at].head.subject;
    struct buf *subjects = &sealer->packer.sections[SECTION_SUBJECTS(subject->scope)];
    struct buf *values = &sealer->packer.sections[SECTION_VALUES(subject->scope)];
    enum counter previous = COUNTER_NONE;
    size_t start = values->size;

    buf_clear(&sealer->scratch);
    for (; at < sealer->columns.count; at++) {
        const struct open_column *column = &sealer->columns.items[at];
        size_t before = values->size;

        if (compare_subjects(subject, &column->head.subject) != 0)
            break;
        turns_write(&sealer->turns, column->index, values);
        buf_put_varint(&sealer->scratch, column->head.counter - previous);
        buf_put_varint(&sealer->scratch, values->size - before);
        previous = column->head.counter;
    }
    subject_write(subjects, subject);
    buf_put_varint(subjects, values->size - start);
    put_scratch(sealer, subjects);
    return at;
}

/* The records after which the chunk's further frames read as a chunk of their own. */
static void write_carry(struct sealer *sealer)
{
    const struct buf *tasks = &sealer->packer.sections[SECTION_TASKS];
    struct buf *carry = &sealer->packer.sections[SECTION_CARRY];
    struct record record = {.type = RECORD_CHUNK, .chunk = {sealer->interval, sealer->last}};

    record_write(carry, &record);
    record.type = RECORD_COLUMN;
    for (size_t i = 0; i < sealer->columns.count; i++) {
        record.column = sealer->columns.items[i].head;
        record.column.has_base = sealer->turns.present.items[i];
        record.column.base = (int64_t)sealer->turns.states.items[i].latest;
        record_write(carry, &record);
    }
    buf_put(carry, tasks->data, tasks->size);
}

int sealer_carry(struct sealer *sealer, struct reader *carry)
{
    const struct buf *sections = sealer->packer.sections;

    if (sealer->rows != sealer->rows_expected)
        return -EBADMSG;
    write_carry(sealer);
    *carry = reader_of(sections[SECTION_CARRY].data, sections[SECTION_CARRY].size);
    return sections[SECTION_CARRY].failed || sections[SECTION_TASKS].failed ? -ENOMEM : 0;
}

int sealer_finish(struct sealer *sealer, bool carry, struct reader *block)
{
    struct buf *times = &sealer->packer.sections[SECTION_TIMES];

    if (sealer->rows != sealer->rows_expected)
        return -EBADMSG;
    if (carry)
        write_carry(sealer);
    buf_clear(&sealer->scratch);
    codec_write(&sealer->scratch, 0, sealer->lateness, sealer->rows);
    put_scratch(sealer, times);
    codec_write(times, 0, sealer->skew, sealer->rows);

    array_sort(&sealer->columns, compare_columns);
    for (size_t at = 0; at < sealer->columns.count;)
        at = write_subject(sealer, at);
    return packer_finish(&sealer->packer, sealer->interval, sealer->rows - 1, block);
}
