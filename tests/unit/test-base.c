/* Bytes, maps, text and host lists. */
#include "tests/unit/unit.h"

#include "base/buf.h"
#include "base/hash.h"
#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"

UNIT_TEST(numbers_and_text_come_back_and_any_cut_is_noticed)
{
    static const int64_t numbers[] = {0, -1, 63, 64, INT64_MAX, INT64_MIN};
    AUTO(buf_free) struct buf bytes = {0};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buf_put_signed(&bytes, numbers[i]);
    buf_put_text(&bytes, "abc");
    buf_put_u64(&bytes, 0x0102030405060708);
    assert_int_equal(bytes.data[bytes.size - 1], 1);

    for (size_t size = 0; size <= bytes.size; size++) {
        struct reader in = reader_of(bytes.data, size);
        char text[4];

        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            assert_true(reader_signed(&in) == numbers[i] || in.failed);
        reader_text(&in, text, sizeof(text));
        assert_true(text_equal(text, "abc") || in.failed);
        assert_true(reader_u64(&in) == 0x0102030405060708 || in.failed);
        assert_int_equal(in.failed, size < bytes.size);
    }
}

UNIT_TEST(a_varint_past_64_bits_and_text_that_is_too_long_or_holds_a_nul_fail)
{
    struct reader overlong = reader_of("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10);
    struct reader too_long = reader_of("\4abcd", 5), with_nul = reader_of("\2a\0", 3);
    char text[4];

    reader_varint(&overlong);
    reader_text(&too_long, text, sizeof(text));
    reader_text(&with_nul, text, sizeof(text));
    assert_true(overlong.failed && too_long.failed && with_nul.failed);
}

UNIT_TEST(a_map_agrees_with_a_plain_array)
{
    AUTO(map_free) struct map map = {0};
    void *expected[300] = {0};
    size_t count = 0, position = 0;

    for (uint64_t step = 0; step < 50000; step++) {
        uint64_t chance = hash_number(1, step), key = chance % COUNT_OF(expected);

        assert_ptr_equal(map_get(&map, key), expected[key]);
        if (chance >> 63) {
            expected[key] = &expected[step % COUNT_OF(expected)];
            assert_int_equal(map_put(&map, key, expected[key]), 0);
        } else {
            assert_ptr_equal(map_remove(&map, key), TAKE(expected[key]));
        }
    }
    for (size_t key = 0; key < COUNT_OF(expected); key++)
        count += expected[key] != NULL;
    assert_int_equal(map.count, count);
    while (map_next(&map, &position))
        count--;
    assert_int_equal(count, 0);
}

UNIT_TEST(stored_hashes_keep_their_values)
{
    /* The first output of SplitMix64 from the seed 0. */
    assert_int_equal(hash_number(0, 0), 0xe220a8397b1dcdaf);
    assert_int_not_equal(hash_text(hash_text(0, "a"), "b"), hash_text(hash_text(0, "ab"), ""));
}

UNIT_TEST(text_is_made_valid_or_printable_without_cutting_a_character)
{
    char out[64];

    assert_string_equal(text_valid(out, sizeof(out), "é\n\xe2\x82"), "é\n\uFFFD\uFFFD");
    assert_string_equal(text_valid(out, sizeof(out), "\xc0\xaf"), "\uFFFD\uFFFD");
    assert_string_equal(text_valid(out, sizeof(out), "\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD");
    assert_string_equal(text_valid(out, 4, "aé€"), "aé");
    assert_string_equal(text_printable(out, sizeof(out), "ƒ\x1b[0m\xc2\x9b\xff"),
                        "ƒ\\x1b[0m\\xc2\\x9b\\xff");
    assert_string_equal(text_printable(out, sizeof(out), "\u061c\u200d\u200f\uFEFF"),
                        "\\xd8\\x9c\u200d\\xe2\\x80\\x8f\\xef\\xbb\\xbf");
}

UNIT_TEST(integers_and_sizes)
{
    static const char *const not_sizes[] = {"", "0", "-1M", "M", "1X", "1MM", "1e30"};
    int64_t value = 0;

    assert_int_equal(text_to_integer("-12", -20, 20, &value), 0);
    assert_int_equal(text_to_integer(" 1", 0, 9, &value), -EINVAL);
    assert_int_equal(text_to_integer("1x", 0, 9, &value), -EINVAL);
    assert_int_equal(text_to_integer("99999999999999999999", 0, INT64_MAX, &value), -ERANGE);
    assert_int_equal(value, -12);
    assert_int_equal(text_to_size("1.5GiB", &value, NULL), 0);
    assert_int_equal(value, 3 * GIB / 2);
    assert_int_equal(text_to_size("64k", &value, NULL), 0);
    assert_int_equal(value, 64 * KIB);
    for (size_t i = 0; i < COUNT_OF(not_sizes); i++)
        assert_int_equal(text_to_size(not_sizes[i], &value, NULL), -EINVAL);
}

static int collect(const char *name, void *names, struct error *err UNUSED)
{
    buf_printf(names, "%s ", name);
    return 0;
}

UNIT_TEST(host_lists)
{
    static const char *const malformed[] = {"",
                                            "a,",
                                            "n[",
                                            "n]",
                                            "n[]",
                                            "n[1-]",
                                            "n[2-1]",
                                            "n[1,]",
                                            "n[a]",
                                            "n[[1]]",
                                            "a, ,b",
                                            "n[1],'n2'",
                                            "n1 # rack 1",
                                            "n[1234567890]",
                                            "[1][2][3][4][5][6][7][8][9]"};
    AUTO(buf_free) struct buf names = {0};

    assert_int_equal(hostlist_each("login,n[08-10,3],r[1-2]c[0-1].ib", collect, &names, NULL), 0);
    assert_string_equal((const char *)names.data,
                        "login n08 n09 n10 n3 r1c0.ib r1c1.ib r2c0.ib r2c1.ib ");
    buf_clear(&names);
    assert_int_equal(hostlist_each("\uFEFFa\r\nn[1-2] , b\tc\r\n", collect, &names, NULL), 0);
    assert_string_equal((const char *)names.data, "a n1 n2 b c ");
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_int_equal(hostlist_each(malformed[i], collect, &names, NULL), -EINVAL);
    assert_int_equal(hostlist_each("n[0-999][0-999]", collect, &names, NULL), -E2BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_and_text_come_back_and_any_cut_is_noticed),
        cmocka_unit_test(a_varint_past_64_bits_and_text_that_is_too_long_or_holds_a_nul_fail),
        cmocka_unit_test(a_map_agrees_with_a_plain_array),
        cmocka_unit_test(stored_hashes_keep_their_values),
        cmocka_unit_test(text_is_made_valid_or_printable_without_cutting_a_character),
        cmocka_unit_test(integers_and_sizes),
        cmocka_unit_test(host_lists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
