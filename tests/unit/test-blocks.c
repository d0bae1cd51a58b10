/* Values go from the encoder through frames into a block, and come out as they went in. */
#include "tests/unit/unit.h"

#include "base/hash.h"
#include "collector/store/crc.h"
#include "collector/store/retention.h"
#include "collector/store/seal.h"
#include "wire/encoder.h"

#include <endian.h>
#include <string.h>

#define ROWS 40
#define COLUMNS 36

/* Flat, stepping, wild or extreme values, with and without gaps. */
static int64_t value_at(uint64_t seed, size_t column, size_t row)
{
    uint64_t chance = hash_number(hash_number(seed, column), row);

    if (column >= 12 && chance % 37 > 0)
        return chance % 41 == 0 ? NO_VALUE : 7;
    if (column % 3 == 1 && chance % 3 == 0)
        return NO_VALUE;
    if (column % 4 == 0)
        return 42;
    if (column % 4 == 1)
        return (int64_t)(row * 100 + chance % 100) * 4096;
    return column % 4 == 2 ? (int64_t)chance : chance % 2 ? INT64_MAX : -1;
}

static struct instant instant_at(size_t row)
{
    int64_t monotonic = (int64_t)row * SEC + (int64_t)(row % 7) * USEC;

    return (struct instant){monotonic + (row < 20 ? 1000 : 700) * SEC, monotonic};
}

/* Gives the frames of one chunk, a few ticks each. */
static void encode(uint64_t seed, struct buf *frames)
{
    AUTO(encoder_free_p) struct encoder *encoder = encoder_new(SEC);
    struct column columns[COLUMNS] = {0};
    struct frame_id id;

    for (size_t row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < COLUMNS; i++) {
            columns[i].counter = COUNTER_CPU_USR + i % 2;
            columns[i].subject = (struct subject){.scope = SCOPE_CPU, .number = (uint32_t)i / 2};
            if (value_at(seed, i, row) != NO_VALUE)
                assert_true(encoder_put(encoder, &columns[i], value_at(seed, i, row)));
        }
        encoder_tick(encoder, instant_at(row));
        if (row % 3 == 0 || row == ROWS - 1)
            assert_int_equal(encoder_frame(encoder, row == ROWS - 1, frames, &id), row > 0);
    }
}

static struct reader seal(struct sealer *sealer, const struct buf *frames, size_t columns,
                          size_t ticks, struct ignored ignored)
{
    struct reader block;

    assert_int_equal(sealer_begin(sealer, columns, ticks, ignored), 0);
    for (size_t at = 0; at < frames->size;) {
        struct frame frame;
        int size = frame_read(frames->data + at, frames->size - at, &frame, NULL);

        assert_true(size > 0);
        assert_int_equal(sealer_add(sealer, frame.data.records), 0);
        at += (size_t)size;
    }
    assert_int_equal(sealer_finish(sealer, false, &block), 0);
    return block;
}

UNIT_TEST(every_value_and_time_comes_back)
{
    AUTO(block_free_p) struct block *block = calloc(1, sizeof(*block));

    for (uint64_t seed = 0; seed < 200; seed++) {
        AUTO(sealer_free_p) struct sealer *sealer = sealer_new();
        AUTO(buf_free) struct buf frames = {0};
        struct block_cursor cursor;
        int64_t values[ROWS];
        struct reader bytes;

        if (seed % 2)
            sealer_compress(sealer);
        encode(seed, &frames);
        bytes = seal(sealer, &frames, COLUMNS, ROWS - 1, (struct ignored){0});
        assert_int_equal(block_load(block, bytes.at, reader_left(&bytes)), 0);
        assert_int_equal(block_subjects(block, SCOPE_CPU, &cursor), 0);
        for (size_t i = 0; i < COLUMNS; i++) {
            assert_true(i % 2 || block_next(&cursor) == 1);
            assert_int_equal(block_values(block, &cursor, COUNTER_CPU_USR + i % 2, true, values),
                             0);
            for (size_t row = 1; row < ROWS; row++) {
                assert_int_equal(values[row], value_at(seed, i, row));
                assert_int_equal(block->realtime[row], instant_at(row).realtime);
                assert_int_equal(block->monotonic[row], instant_at(row).monotonic);
            }
        }
        assert_int_equal(block_next(&cursor), 0);
    }
}

/* Of a node with many columns, whose changes have every length, and which seldom pause. */
static int64_t crowded_value_at(uint64_t seed, size_t column, size_t row)
{
    uint64_t chance = hash_number(hash_number(seed, column), row);

    if (row > 1 && chance % 97 == 0)
        return NO_VALUE;
    return chance % 3 ? 0 : (int64_t)(hash_number(chance, 1) >> (chance % 63 + 1));
}

UNIT_TEST(a_column_comes_back_alone_from_among_ignored_ones)
{
    enum {
        COUNT = 60
    };
    AUTO(block_free_p) struct block *block = calloc(1, sizeof(*block));
    AUTO(sealer_free_p) struct sealer *sealer = sealer_new();

    for (uint64_t seed = 0; seed < 4 * COUNT; seed++) {
        AUTO(encoder_free_p) struct encoder *encoder = encoder_new(SEC);
        enum counter wanted = (enum counter)(seed % COUNT + 1);
        AUTO(buf_free) struct buf frames = {0};
        struct column columns[COUNT] = {0};
        struct block_cursor cursor;
        int64_t values[ROWS];
        struct frame_id id;
        struct reader bytes;

        for (size_t row = 0; row < ROWS; row++) {
            for (size_t i = 0; i < COUNT; i++) {
                columns[i].counter = (enum counter)(i + 1);
                if (crowded_value_at(seed, i + 1, row) != NO_VALUE)
                    encoder_put(encoder, &columns[i], crowded_value_at(seed, i + 1, row));
            }
            encoder_tick(encoder, instant_at(row));
        }
        assert_int_equal(encoder_frame(encoder, true, &frames, &id), 1);
        for (int alone = 0; alone <= 1; alone++) {
            bytes = seal(sealer, &frames, COUNT, ROWS - 1,
                         (struct ignored){.counters = alone ? ~counter_bit(wanted) : 0});
            assert_int_equal(block_load(block, bytes.at, reader_left(&bytes)), 0);
            assert_int_equal(block_subjects(block, SCOPE_NODE, &cursor), 0);
            assert_int_equal(block_next(&cursor), 1);
            assert_int_equal(block_has(&cursor, wanted % COUNT + 1), !alone);
            assert_int_equal(block_values(block, &cursor, wanted, true, values), 0);
            for (size_t row = 1; row < ROWS; row++)
                assert_int_equal(values[row], crowded_value_at(seed, wanted, row));
        }
    }
}

UNIT_TEST(a_seeded_counter_has_a_rise_in_its_first_tick_and_after_a_pause)
{
    static const int64_t expected[] = {NO_VALUE, NO_VALUE, 30, NO_VALUE, 5};
    AUTO(encoder_free_p) struct encoder *encoder = encoder_new(SEC);
    AUTO(sealer_free_p) struct sealer *sealer = sealer_new();
    AUTO(block_free_p) struct block *block = calloc(1, sizeof(*block));
    AUTO(buf_free) struct buf frames = {0};
    struct column column = {.counter = COUNTER_TASK_CPU_USR};
    int64_t values[COUNT_OF(expected)];
    struct block_cursor cursor;
    struct frame_id id;
    struct reader bytes;

    for (size_t row = 0; row < COUNT_OF(expected); row++) {
        if (expected[row] != NO_VALUE) {
            encoder_seed(encoder, &column, 100 * (int64_t)row);
            encoder_put(encoder, &column, 100 * (int64_t)row + expected[row]);
        }
        encoder_tick(encoder, instant_at(row));
    }
    assert_int_equal(encoder_frame(encoder, true, &frames, &id), 1);
    bytes = seal(sealer, &frames, 2, COUNT_OF(expected) - 1, (struct ignored){0});
    assert_int_equal(block_load(block, bytes.at, reader_left(&bytes)), 0);
    assert_int_equal(block_subjects(block, SCOPE_NODE, &cursor), 0);
    assert_int_equal(block_next(&cursor), 1);
    assert_int_equal(block_values(block, &cursor, COUNTER_TASK_CPU_USR, false, values), 0);
    assert_memory_equal(values, expected, sizeof(expected));
}

UNIT_TEST(a_frame_with_any_bit_flipped_is_never_taken)
{
    AUTO(buf_free) struct buf frames = {0};
    struct frame frame;
    int size;

    encode(1, &frames);
    size = frame_read(frames.data, frames.size, &frame, NULL);
    for (int cut = 0; cut < size; cut++)
        assert_int_equal(frame_read(frames.data, (size_t)cut, &frame, NULL), 0);
    for (int bit = 0; bit < 8 * size; bit++) {
        frames.data[bit / 8] ^= 1U << bit % 8;
        assert_true(frame_read(frames.data, frames.size, &frame, NULL) <= 0);
        frames.data[bit / 8] ^= 1U << bit % 8;
    }
}

static int read_all(struct block *block, const struct buf *bytes)
{
    static int64_t values[CHUNK_TICKS_MAX + 1];
    struct block_cursor cursor;
    int r = block_load(block, bytes->data, bytes->size);

    if (r == 0)
        r = block_subjects(block, SCOPE_CPU, &cursor);
    while (r == 0 && (r = block_next(&cursor)) > 0) {
        r = block_values(block, &cursor, COUNTER_CPU_USR, false, values);
        if (r == 0)
            r = block_values(block, &cursor, COUNTER_CPU_SYS, false, values);
    }
    return r;
}

static void forge_checksums(struct buf *block)
{
    size_t pieces = howmany(block->size, BLOCK_PIECE + sizeof(uint32_t));
    size_t body = pieces * sizeof(uint32_t);

    for (size_t piece = 0; piece < pieces; piece++) {
        uint32_t sum = htole32(block_checksum(block->data + body, block->size - body, piece));

        memcpy(block->data + piece * sizeof(sum), &sum, sizeof(sum));
    }
}

UNIT_TEST(a_damaged_block_is_refused_and_is_safe_to_read_even_with_matching_checksums)
{
    AUTO(sealer_free_p) struct sealer *sealer = sealer_new();
    AUTO(block_free_p) struct block *block = calloc(1, sizeof(*block));
    AUTO(buf_free) struct buf frames = {0};
    struct reader sound;

    encode(1, &frames);
    sound = seal(sealer, &frames, COLUMNS, ROWS - 1, (struct ignored){0});
    assert_true(reader_left(&sound) > BLOCK_PIECE);
    for (size_t bit = 0; bit < 8 * reader_left(&sound); bit++) {
        AUTO(buf_free) struct buf damaged = {0};
        int r;

        buf_put(&damaged, sound.at, reader_left(&sound));
        damaged.data[bit / 8] ^= 1U << bit % 8;
        assert_int_equal(read_all(block, &damaged), -EBADMSG);
        forge_checksums(&damaged);
        r = read_all(block, &damaged);
        assert_true(r == 0 || r == -EBADMSG);
    }
}

UNIT_TEST(a_column_of_any_width_density_and_length_comes_back)
{
    static int64_t values[CHUNK_TICKS_MAX + 1], back[CHUNK_TICKS_MAX + 1];

    for (uint64_t seed = 0; seed < 5000; seed++) {
        size_t rows = seed % 500 == 0 ? COUNT_OF(values) : hash_number(seed, 1) % 70 + 1;
        size_t first = seed % 3 == 0 ? seed % rows : 0;
        uint64_t unit = seed % 7 == 0 ? 4096 : 1, value = hash_number(seed, 2);
        AUTO(buf_free) struct buf bytes = {0};

        for (size_t row = 0; row < rows; row++) {
            uint64_t chance = hash_number(seed, row + 3);

            if (chance % (seed % 13 + 1) == 0)
                value += (hash_number(chance, 1) >> (seed % 2 ? chance % 64 : seed % 64)) * unit;
            value -= seed % 5 * unit;
            values[row] =
                row < first || (seed % 11 == 0 && chance % 4 == 1) ? NO_VALUE : (int64_t)value;
        }
        codec_write(&bytes, first, values + first, rows - first);
        assert_int_equal(codec_read(reader_of(bytes.data, bytes.size), back, rows), 0);
        assert_memory_equal(back, values, rows * sizeof(values[0]));
    }
}

UNIT_TEST(the_store_leaves_part_of_the_disk_and_is_not_emptied_by_other_files)
{
    struct retention retention = {.size = INT64_MAX};

    assert_int_equal(retention_limit(&retention, 100, 900), 800);
    assert_int_equal(retention_limit(&retention, 810, 190), 800);
    assert_int_equal(retention_limit(&retention, 760, 240), 800);
    assert_int_equal(retention_limit(&retention, 760, 0), 800);
    assert_int_equal(retention_limit(&retention, 800, 1200), 1600);
    assert_int_equal(retention_limit(&retention, 900, 0), 900);
    retention.size = 500;
    assert_int_equal(retention_limit(&retention, 900, 0), 500);
}

UNIT_TEST(a_leap_of_the_clock_ages_the_store_only_once_it_has_stood_for_a_day)
{
    struct ageing ageing = {.offset = 100 * DAY};

    assert_false(ageing_follow(&ageing, 101 * DAY + HOUR, DAY, HOUR));
    assert_false(ageing_follow(&ageing, 102 * DAY, 2 * DAY, HOUR));
    assert_int_equal(ageing_now(&ageing, 2 * DAY), 102 * DAY);

    /* One that is taken back leaves no mark. */
    assert_true(ageing_follow(&ageing, 503 * DAY, 3 * DAY, HOUR));
    assert_false(ageing_follow(&ageing, 103 * DAY + HOUR, 3 * DAY + HOUR, HOUR));
    assert_int_equal(ageing.leap, 0);

    /* A second one begins the wait anew. */
    assert_true(ageing_follow(&ageing, 108 * DAY - HOUR, 5 * DAY - HOUR, HOUR));
    assert_true(ageing_follow(&ageing, 505 * DAY, 5 * DAY, HOUR));
    assert_false(ageing_follow(&ageing, 506 * DAY - 1, 6 * DAY - 1, HOUR));
    assert_int_equal(ageing.leap, 400 * DAY);
    assert_int_equal(ageing_now(&ageing, 6 * DAY), 106 * DAY);
    assert_false(ageing_follow(&ageing, 506 * DAY, 6 * DAY, HOUR));
    assert_int_equal(ageing_now(&ageing, 6 * DAY), 506 * DAY);
}

static void checksums_are_the_same_on_every_processor(void **state UNUSED)
{
    uint8_t bytes[40];

    assert_int_equal(crc32c(0, (const uint8_t *)"123456789", 9), 0xe3069283);
    for (size_t size = 0; size < sizeof(bytes); size++) {
        bytes[size] = (uint8_t)(size * 151 + 7);
        assert_int_equal(crc32c((uint32_t)size, bytes + 1, size),
                         crc32c_portable((uint32_t)size, bytes + 1, size));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksums_are_the_same_on_every_processor),
        cmocka_unit_test(every_value_and_time_comes_back),
        cmocka_unit_test(a_column_comes_back_alone_from_among_ignored_ones),
        cmocka_unit_test(a_seeded_counter_has_a_rise_in_its_first_tick_and_after_a_pause),
        cmocka_unit_test(a_frame_with_any_bit_flipped_is_never_taken),
        cmocka_unit_test(
            a_damaged_block_is_refused_and_is_safe_to_read_even_with_matching_checksums),
        cmocka_unit_test(a_column_of_any_width_density_and_length_comes_back),
        cmocka_unit_test(the_store_leaves_part_of_the_disk_and_is_not_emptied_by_other_files),
        cmocka_unit_test(a_leap_of_the_clock_ages_the_store_only_once_it_has_stood_for_a_day),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
