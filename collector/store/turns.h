/*
 * The columns of a chunk that is being replayed. Most values do not change in a tick, so only turns
 * are kept: the rows from which a column has a new value, or none.
 */
#pragma once

#include "base/array.h"
#include "wire/record.h"

/* All zeros is ready to begin. It keeps its memory from one chunk to the next. */
struct turns {
    size_t rows;
    size_t room; /* for so many rows */
    ARRAY(struct column_state {
        uint64_t latest;
        uint32_t number; /* in the chunk */
        uint32_t turns;
    })
    states;
    ARRAY(uint8_t) present; /* not 0 for a column with a value in the latest row */
    ARRAY(uint16_t) starts; /* these two have `room` turns for each column */
    ARRAY(int64_t) levels;
    int64_t values[CHUNK_TICKS_MAX + 1];
};

/* Starts with row 0. No more columns and ticks than these may be added. Gives 0 or -ENOMEM. */
int turns_begin(struct turns *turns, size_t columns, size_t ticks);
void turns_free(struct turns *turns);

/* `number` is its place among all that the chunk declares, and rises. */
void turns_add_column(struct turns *turns, size_t number, const struct column_head *head);
/* `all` says that no declared column was left out. Gives false if the values are malformed. */
bool turns_add_tick(struct turns *turns, struct reader values, bool all);

/* Appends the column that was added as that one, as codec_write() does. */
void turns_write(struct turns *turns, size_t index, struct buf *out);
