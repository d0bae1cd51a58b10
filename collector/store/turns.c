/* Takes a tick's values into its columns, and writes each column out. */
#include "collector/store/turns.h"

#include "collector/store/codec.h"
#include "collector/store/skim.h"

/* Both the code of a value that has not changed, and the mark of a column that has a value. */
#define STEADY 1

int turns_begin(struct turns *turns, size_t columns, size_t ticks)
{
    turns->rows = 1;
    turns->room = ticks + 1;
    turns->states.count = 0;
    if (array_reserve(&turns->states, columns) < 0 || array_reserve(&turns->present, columns) < 0 ||
        array_reserve(&turns->starts, columns * turns->room) < 0)
        return -ENOMEM;
    return array_reserve(&turns->levels, columns * turns->room);
}

void turns_free(struct turns *turns)
{
    free(turns->states.items);
    free(turns->present.items);
    free(turns->starts.items);
    free(turns->levels.items);
}

static inline void add_turn(struct turns *turns, size_t index, size_t row, bool present)
{
    struct column_state *state = &turns->states.items[index];
    size_t at = index * turns->room + state->turns++;

    turns->starts.items[at] = (uint16_t)row;
    turns->levels.items[at] = present ? (int64_t)state->latest : NO_VALUE;
    turns->present.items[index] = present ? STEADY : 0;
}

void turns_add_column(struct turns *turns, size_t number, const struct column_head *head)
{
    size_t index = turns->states.count++;

    turns->states.items[index] = (struct column_state){(uint64_t)head->base, (uint32_t)number, 0};
    add_turn(turns, index, turns->rows - 1, head->has_base);
}

static inline void change_column(struct turns *turns, size_t index, int64_t change)
{
    turns->states.items[index].latest += (uint64_t)change;
    if (change != 0 || !turns->present.items[index])
        add_turn(turns, index, turns->rows, true);
}

static inline void pause_columns(struct turns *turns, size_t from, size_t to)
{
    for (; from < to; from++) {
        if (turns->present.items[from])
            add_turn(turns, from, turns->rows, false);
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
static inline size_t add_plain_values(struct turns *turns, struct reader *values, size_t next)
{
    const uint8_t *at = values->at, *end = values->end, *present = turns->present.items;
    const size_t size = sizeof(uint64_t), count = turns->states.count;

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
        turns->states.items[next].latest += (uint64_t)unzigzag(code - 1);
        add_turn(turns, next++, turns->rows, true);
    }
    values->at = at;
    return next;
}

COLUMN_LOOP static bool add_all_values(struct turns *turns, struct reader values)
{
    size_t next = 0;

    for (;;) {
        int64_t index, change;

        next = add_plain_values(turns, &values, next);
        index = (int64_t)next - 1;
        if (!tick_next(&values, &index, &change))
            break;
        if ((size_t)index >= turns->states.count)
            return false;
        pause_columns(turns, next, (size_t)index);
        change_column(turns, (size_t)index, change);
        next = (size_t)index + 1;
    }
    pause_columns(turns, next, turns->states.count);
    return !values.failed;
}

/* It reads no further than the last column that is not ignored. */
COLUMN_LOOP static bool add_some_values(struct turns *turns, struct reader values)
{
    int64_t number = -1, change = 0;

    for (size_t index = 0; index < turns->states.count; index++) {
        int64_t wanted = turns->states.items[index].number;

        while (number < wanted) {
            if (wanted - number > (int64_t)sizeof(uint64_t))
                skim_values(&values, &number, wanted);
            if (!tick_next(&values, &number, &change))
                number = INT64_MAX;
        }
        if (number == wanted)
            change_column(turns, index, change);
        else
            pause_columns(turns, index, index + 1);
    }
    return !values.failed;
}

bool turns_add_tick(struct turns *turns, struct reader values, bool all)
{
    bool sound = all ? add_all_values(turns, values) : add_some_values(turns, values);

    turns->rows++;
    return sound;
}

void turns_write(struct turns *turns, size_t index, struct buf *out)
{
    const uint16_t *rows = turns->starts.items + index * turns->room;
    const int64_t *levels = turns->levels.items + index * turns->room;
    size_t count = turns->states.items[index].turns, first = rows[0], end = turns->rows;
    uint64_t *values = (uint64_t *)turns->values, value = 0;

    /* Most columns never change, and their bytes do not depend on their length. */
    if (count == 1 && first == 0) {
        codec_write(out, 0, levels, 1);
        return;
    }
    /* Summing the steps between turns takes no branch for each, as filling their rows would. */
    memset(values, 0, end * sizeof(*values));
    for (size_t i = 0; i < count; value = (uint64_t)levels[i++])
        values[rows[i]] = (uint64_t)levels[i] - value;
    value = 0;
    for (size_t row = first; row < end; row++)
        values[row] = value += values[row];
    codec_write(out, first, turns->values + first, end - first);
}
