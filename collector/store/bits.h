/*
 * An exponential Golomb code, lowest bit first.
 *
 * In the code of order k, a number of at most k bits is a 1 and then k bits. One of k + z bits is
 * z zeros, a 1, and then its bits but the highest.
 */
#pragma once

#include "base/buf.h"

#include <endian.h>
#include <string.h>

#define WORD_BITS 64
#define ORDER_MAX 62    /* that is written */
#define BITS_AT_ONCE 56 /* that a word is sure to hold, wherever in a byte they start */

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    return le64toh(word);
}

static inline unsigned bit_width(uint64_t number)
{
    return number ? WORD_BITS - (unsigned)__builtin_clzll(number) : 0;
}

static inline uint64_t low_bits(uint64_t number, unsigned count)
{
    return number & ((UINT64_C(1) << count) - 1);
}

/* How many numbers have each width. That is enough to choose their code. */
struct widths {
    uint32_t counts[WORD_BITS + 1];
    uint64_t any; /* the bits of all of them */
};

static inline void widths_add(struct widths *widths, uint64_t number, size_t times)
{
    widths->counts[bit_width(number)] += (uint32_t)times;
    widths->any |= number;
}

/* Gives the fewest bits that the numbers can take, and the order at which they do. */
static inline size_t widths_best(const struct widths *widths, unsigned *order)
{
    unsigned widest = bit_width(widths->any);
    size_t narrow = 0, wide = 0, wide_bits = 0, best = SIZE_MAX;

    for (unsigned width = 0; width <= widest; width++) {
        wide += widths->counts[width];
        wide_bits += (size_t)widths->counts[width] * width;
    }
    *order = 0;
    for (unsigned k = 0; k <= MIN(widest, ORDER_MAX); k++) {
        size_t bits;

        narrow += widths->counts[k];
        wide -= widths->counts[k];
        wide_bits -= (size_t)widths->counts[k] * k;
        bits = narrow * (k + 1) + 2 * wide_bits - wide * k;
        if (bits < best) {
            best = bits;
            *order = k;
        }
    }
    return best;
}

#define CODE_SIZE_MAX 17 /* bytes */

/* It needs room for a word past what it writes. */
struct bit_writer {
    uint8_t *at;
    uint64_t word;
    unsigned used; /* of the byte at `at` */
};

/* `count` is at most BITS_AT_ONCE, and `bits` has no more. */
static inline void bits_put(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    uint64_t word = writer->word | bits << writer->used, bytes = htole64(word);
    unsigned used = writer->used + count;

    memcpy(writer->at, &bytes, sizeof(bytes));
    *writer = (struct bit_writer){writer->at + used / 8, word >> (used & ~7U), used % 8};
}

static inline __attribute__((always_inline)) void bits_put_code(struct bit_writer *writer,
                                                                uint64_t number, unsigned order)
{
    /* The place of its highest bit, or the order if that is more. */
    unsigned count = WORD_BITS - 1 - (unsigned)__builtin_clzll(number | UINT64_C(1) << order);
    unsigned zeros = count - order + (number >> order != 0);

    if (__builtin_expect(zeros + 1 + count <= BITS_AT_ONCE, 1)) {
        bits_put(writer, (low_bits(number, count) << 1 | 1) << zeros, zeros + 1 + count);
        return;
    }
    bits_put(writer, 0, zeros / 2);
    bits_put(writer, UINT64_C(1) << (zeros - zeros / 2), zeros - zeros / 2 + 1);
    bits_put(writer, low_bits(number, count / 2), count / 2);
    bits_put(writer, low_bits(number, count) >> count / 2, count - count / 2);
}

/* Gives the address after the last byte. */
static inline uint8_t *bits_end(const struct bit_writer *writer)
{
    return writer->at + (writer->used > 0);
}

/* Past its end it reads zeros. */
struct bit_reader {
    const uint8_t *bytes;
    size_t size;
    size_t at; /* in bits */
};

/* Whether it was cut short or malformed. */
static inline bool bits_failed(const struct bit_reader *reader)
{
    return reader->at > reader->size * 8;
}

/* Gives at least BITS_AT_ONCE of the next bits. */
static inline uint64_t bits_peek(struct bit_reader reader)
{
    size_t byte = reader.at / 8;
    uint64_t word = 0;

    if (__builtin_expect(byte + sizeof(word) <= reader.size, 1)) {
        word = word_at(reader.bytes + byte);
    } else {
        for (size_t i = reader.size; i > byte; i--)
            word = word << 8 | reader.bytes[i - 1];
    }
    return word >> reader.at % 8;
}

static inline uint64_t bits_get_one(struct bit_reader *reader)
{
    uint64_t bit = bits_peek(*reader) & 1;

    reader->at++;
    return bit;
}

/* For a code of more than BITS_AT_ONCE. */
static inline uint64_t bits_get_long_code(struct bit_reader *reader, unsigned order)
{
    unsigned width = order, count;
    uint64_t number;

    while (width <= WORD_BITS && !bits_get_one(reader))
        width++;
    if (width > WORD_BITS) {
        reader->at = reader->size * 8 + 1;
        return 0;
    }
    count = width - (width > order);
    number = (uint64_t)(width > order) << count;
    for (unsigned i = 0; i < count; i++)
        number |= bits_get_one(reader) << i;
    return number;
}

static inline __attribute__((always_inline)) uint64_t bits_get_code(struct bit_reader *reader,
                                                                    unsigned order)
{
    uint64_t word = bits_peek(*reader);
    uint64_t zeros = (unsigned)__builtin_ctzll(word | UINT64_C(1) << (WORD_BITS - 1));
    uint64_t is_wide = ~word & 1, count = order + zeros - is_wide, length = zeros + 1 + count;

    if (__builtin_expect(length > BITS_AT_ONCE, 0))
        return bits_get_long_code(reader, order);
    reader->at += length;
    return low_bits(word >> (zeros + 1), (unsigned)count) | is_wide << count;
}
