/*
 * Numbers in groups, each of which is a byte with the width of its widest and then that many bits
 * for each, lowest bit first. They take more room than a Golomb code, and a quarter of the time.
 */
#pragma once

#include "collector/store/bits.h"

#define GROUP_COUNT 16

static inline unsigned group_width(const uint64_t *numbers, size_t count)
{
    uint64_t any = 0;

    for (size_t i = 0; i < count; i++)
        any |= numbers[i];
    return bit_width(any);
}

/* Fills in each group's width, and gives the bits of all; SIZE_MAX if a number is too wide. */
static inline size_t groups_measure(const uint64_t *numbers, size_t count, uint8_t *widths)
{
    size_t bits = 0;

    for (size_t at = 0; at < count; at += GROUP_COUNT) {
        size_t size = MIN(count - at, GROUP_COUNT);
        unsigned width = size == GROUP_COUNT ? group_width(numbers + at, GROUP_COUNT)
                                             : group_width(numbers + at, size);

        if (width > BITS_AT_ONCE)
            return SIZE_MAX;
        *widths++ = (uint8_t)width;
        bits += 8 + size * width;
    }
    return bits;
}

static inline void groups_put(struct bit_writer *bits, const uint64_t *numbers, size_t count,
                              const uint8_t *widths)
{
    for (size_t at = 0; at < count;) {
        unsigned width = *widths++;

        bits_put(bits, width, 8);
        for (size_t end = MIN(at + GROUP_COUNT, count); at < end; at++)
            bits_put(bits, numbers[at], width);
    }
}

/* One that is being read. A word can be loaded wherever one of its numbers starts. */
struct group {
    const uint8_t *bytes;
    size_t width;
    uint8_t copy[GROUP_COUNT * BITS_AT_ONCE / 8 + sizeof(uint64_t)];
};

/* Takes the next group, of `count` numbers. Gives false if it is cut short or malformed. */
static inline bool group_take(struct reader *in, size_t count, struct group *group)
{
    size_t size;

    if (in->at == in->end || *in->at > BITS_AT_ONCE)
        return false;
    group->width = *in->at++;
    size = (count * group->width + 7) / 8;
    if (size > reader_left(in))
        return false;
    group->bytes = in->at;
    if (size + sizeof(uint64_t) > reader_left(in)) {
        memset(group->copy + size, 0, sizeof(uint64_t));
        group->bytes = memcpy(group->copy, in->at, size);
    }
    in->at += size;
    return true;
}

/* The number that starts at that bit. */
static inline uint64_t group_number(const uint8_t *bytes, size_t bit, size_t width)
{
    return low_bits(word_at(bytes + bit / 8) >> bit % 8, (unsigned)width);
}
