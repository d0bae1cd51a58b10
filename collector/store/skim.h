/* Passes over values and records without reading them. */
#pragma once

#include "collector/store/bits.h"
#include "wire/record.h"

#define BYTE_ONES (UINT64_MAX / UINT8_MAX)
#define BYTE_TOPS (BYTE_ONES << 7)

/*
 * As calls of tick_next() that each leave `*column` below `wanted`, but a word at a time. It stops
 * early at what is not plain, such as skipped columns.
 */
static inline void skim_values(struct reader *values, int64_t *column, int64_t wanted)
{
    const uint8_t *at = values->at;
    int64_t reached = *column;

    while (values->end - at >= (ptrdiff_t)sizeof(uint64_t)) {
        uint64_t word = word_at(at), ends = ~word & BYTE_TOPS;
        int64_t count = (int64_t)((ends >> 7) * BYTE_ONES >> 56);

        if (ends == 0 || (word - BYTE_ONES) & ends || reached + count >= wanted)
            break;
        reached += count;
        at += sizeof(word) - (size_t)__builtin_clzll(ends) / 8;
    }
    values->at = at;
    *column = reached;
}

/* Gives the type of the next record and moves past it, or gives 0 at the end or at a fault. */
static inline uint64_t skim_record(struct reader *records, struct reader *body)
{
    uint64_t type = reader_varint(records), size = reader_varint(records);

    if (records->failed || size > reader_left(records))
        return 0;
    *body = (struct reader){records->at, records->at + size, false};
    records->at += size;
    return type;
}

/* As record_read(), but it passes over columns and ticks, which are most of a frame. */
static inline int skim_to_statement(struct reader *records, struct record *record)
{
    for (struct reader after = *records, body;; *records = after) {
        uint64_t type = skim_record(&after, &body);

        if (type != RECORD_COLUMN && type != RECORD_TICK)
            return record_read(records, record);
    }
}
