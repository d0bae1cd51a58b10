/*
 * What a column's writer and reader share. It is its first value, the rows that have values, and
 * the changes between those.
 *
 * Counters move in ticks, pages or sectors, so changes are divided by what they have in common.
 * What they then differ by from a typical one is written in groups of one width, or where that is
 * much larger in an exponential Golomb code; where most do not differ, only the others are, each
 * after its distance from the last. So a column is small without a compressor, and can be read
 * alone.
 */
#pragma once

#include "base/limits.h"
#include "collector/store/codec.h"
#include "collector/store/groups.h"

#define ORDER_MASK 63
#define ORDER_GROUPS (ORDER_MAX + 1) /* stands for no Golomb code */
#define FLAG_SIGNED 64
#define FLAG_SPARSE 128
