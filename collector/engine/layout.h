/*
 * How a block lies in the engine: a series for each column, and a sample for each row at that
 * row's stamp. docs/formats.md has the names. No value has over 12 digits, so all come back exact.
 */
#pragma once

#include "base/limits.h"

#include <stdint.h>

#define SERIES_COUNTER "rankmon_raw_counter"
#define SERIES_TICK "rankmon_raw_tick"
#define SERIES_TASK "rankmon_raw_task"

/* A larger number has its multiples of this in a second series, with the label `high`. */
#define LOW_PART INT64_C(1000000000000)

/* The label `field` of SERIES_TICK. */
enum tick_field {
    FIELD_ROW,
    FIELD_MONOTONIC,
    FIELD_REALTIME,
    FIELD_COUNT
};

/* FIELD_ROW tells the chunk, by a part of its ref, and the number of the tick in it. */
#define ROWS_APART (2 * CHUNK_TICKS_MAX)

static inline int64_t first_row_code(uint64_t chunk)
{
    return (int64_t)(chunk % (LOW_PART / ROWS_APART)) * ROWS_APART;
}
