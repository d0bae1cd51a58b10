/* Replays a chunk's records into a list of changes for each column, and writes those as a block. */
#include "collector/store/seal.h"

#include "base/array.h"
#include "collector/store/packer.h"
#include "collector/store/skim.h"

struct open_column {
    struct column_head head;
    size_t index; /* of its state */
};

/* The part of a column that a tick needs. */
struct column_state {
    uint64_t latest;
    uint32_t number; /* in the chunk */
    uint32_t turns;
};

/* Both the code of a value that has not changed, and the mark of a column that has a value. */
#define STEADY 1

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
    ARRAY(struct open_column) columns;     /* these three are of the others */
    ARRAY(struct column_state) states;
    ARRAY(uint8_t) present; /* STEADY for those with a value in the latest row */

    /* A turn is a row from which a column has a new value, or none. Each has room for all rows. */
    ARRAY(uint16_t) turn_rows;
    ARRAY(int64_t) turn_values;
    int64_t values[CHUNK_TICKS_MAX + 1];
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
    free(sealer->states.items);
    free(sealer->present.items);
    free(sealer->turn_rows.items);
    free(sealer->turn_values.items);
    buf_free(&sealer->scratch);
    free(sealer);
}

int sealer_begin(struct sealer *sealer, size_t columns, size_t ticks, struct ignored ignored)
{
    if (columns > CHUNK_COLUMNS_MAX || ticks > CHUNK_TICKS_MAX || columns * ticks > CHUNK_CELLS_MAX)
        return -EBADMSG;
    if (array_reserve(&sealer->columns, columns) < 0 ||
        array_reserve(&sealer->states, columns) < 0 ||
        array_reserve(&sealer->present, columns) < 0 ||
        array_reserve(&sealer->turn_rows, columns * (ticks + 1)) < 0 ||
        array_reserve(&sealer->turn_values, columns * (ticks + 1)) < 0)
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

static inline void add_turn(struct sealer *sealer, size_t index, size_t row, bool present)
{
    struct column_state *state = &sealer->states.items[index];
    size_t at = index * sealer->rows_expected + state->turns++;

    sealer->turn_rows.items[at] = (uint16_t)row;
    sealer->turn_values.items[at] = present ? (int64_t)state->latest : NO_VALUE;
    sealer->present.items[index] = present ? STEADY : 0;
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
    sealer->states.items[index] = (struct column_state){(uint64_t)head->base, (uint32_t)number, 0};
    add_turn(sealer, index, sealer->rows - 1, head->has_base);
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

static inline void change_column(struct sealer *sealer, size_t index, int64_t change)
{
    sealer->states.items[index].latest += (uint64_t)change;
    if (change != 0 || !sealer->present.items[index])
        add_turn(sealer, index, sealer->rows, true);
}

static inline void pause_columns(struct sealer *sealer, size_t from, size_t to)
{
    for (; from < to; from++) {
        if (sealer->present.items[from])
            add_turn(sealer, from, sealer->rows, false);
    }
}

/* The varint at the start of `word`, whose last byte has the lowest bit of `ends`. */
static inline uint64_t varint_in(uint64_t word, uint64_t ends)
{
    word &= (ends ^ (ends - 1)) & ~BYTE_TOPS;
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

/*
 * Takes plain values a word at a time, and gives the next column. Most do not change in a tick,
 * and a branch on the length of those that do would often be mispredicted.
 */
static inline size_t add_plain_values(struct sealer *sealer, struct reader *values, size_t next)
{
    const uint8_t *at = values->at, *end = values->end, *present = sealer->present.items;
    const size_t size = sizeof(uint64_t), count = sealer->columns.count;

    while ((size_t)(end - at) >= 2 * size && next + size <= count) {
        uint64_t others = (word_at(at) ^ BYTE_ONES) | (word_at(present + next) ^ BYTE_ONES);
        size_t steady = others ? (size_t)__builtin_ctzll(others) / 8 : size;
        uint64_t word, ends, code;

        at += steady;
        next += steady;
        if (others == 0)
            continue;
        word = word_at(at);
        ends = ~word & BYTE_TOPS;
        code = varint_in(word, ends);
        if (ends == 0 || code == 0)
            break;
        at += (size_t)__builtin_ctzll(ends) / 8 + 1;
        sealer->states.items[next].latest += (uint64_t)unzigzag(code - 1);
        add_turn(sealer, next++, sealer->rows, true);
    }
    values->at = at;
    return next;
}

COLUMN_LOOP static bool add_all_values(struct sealer *sealer, struct reader values)
{
    size_t next = 0;

    for (;;) {
        int64_t index, change;

        next = add_plain_values(sealer, &values, next);
        index = (int64_t)next - 1;
        if (!tick_next(&values, &index, &change))
            break;
        if ((size_t)index >= sealer->columns.count)
            return false;
        pause_columns(sealer, next, (size_t)index);
        change_column(sealer, (size_t)index, change);
        next = (size_t)index + 1;
    }
    pause_columns(sealer, next, sealer->columns.count);
    return !values.failed;
}

/* It reads no further than the last column that is not ignored. */
COLUMN_LOOP static bool add_some_values(struct sealer *sealer, struct reader values)
{
    int64_t number = -1, change = 0;

    for (size_t index = 0; index < sealer->columns.count; index++) {
        int64_t wanted = sealer->states.items[index].number;

        while (number < wanted) {
            if (wanted - number > (int64_t)sizeof(uint64_t))
                skim_values(&values, &number, wanted);
            if (!tick_next(&values, &number, &change))
                number = INT64_MAX;
        }
        if (number == wanted)
            change_column(sealer, index, change);
        else
            pause_columns(sealer, index, index + 1);
    }
    return !values.failed;
}

static int add_tick(struct sealer *sealer, const struct tick *tick)
{
    bool all = sealer->columns.count == sealer->declared;

    if (sealer->rows == sealer->rows_expected ||
        !(all ? add_all_values(sealer, tick->values) : add_some_values(sealer, tick->values)))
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

static void write_column(struct sealer *sealer, size_t index, struct buf *out)
{
    const uint16_t *rows = sealer->turn_rows.items + index * sealer->rows_expected;
    const int64_t *turns = sealer->turn_values.items + index * sealer->rows_expected;
    size_t count = sealer->states.items[index].turns, first = rows[0], end = sealer->rows;
    uint64_t *values = (uint64_t *)sealer->values, value = 0;

    /* Most columns never change, and their bytes do not depend on their length. */
    if (count == 1 && first == 0) {
        codec_write(out, 0, turns, 1);
        return;
    }
    /* Summing the steps between turns takes no branch for each, as filling their rows would. */
    memset(values, 0, end * sizeof(*values));
    for (size_t i = 0; i < count; value = (uint64_t)turns[i++])
        values[rows[i]] = (uint64_t)turns[i] - value;
    value = 0;
    for (size_t row = first; row < end; row++)
        values[row] = value += values[row];
    codec_write(out, first, sealer->values + first, end - first);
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
        write_column(sealer, column->index, values);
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
        record.column.has_base = sealer->present.items[i];
        record.column.base = (int64_t)sealer->states.items[i].latest;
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
