/* Times and durations as people write them. */
#include "tests/unit/unit.h"

#include "base/timetext.h"

#include <time.h>

#define NEW_YEAR (1704067200 * SEC)

UNIT_TEST(durations_are_exact_and_need_a_unit)
{
    static const char *const wrong[] = {"",    "5",    "0s",        "-1s", "s",    "1x",
                                        "1s2", "1e3s", "99999999d", "6M",  "1d 6M"};
    static const struct {
        const char *text;
        int64_t value;
    } right[] = {{"100ms", 100 * MSEC}, {"0.1s", 100 * MSEC}, {"1h30m", 90 * MINUTE},
                 {"2.5 us", 2500},      {"1.5D", 36 * HOUR},  {"5min", 5 * MINUTE},
                 {"5MIN", 5 * MINUTE},  {"5MS", 5 * MSEC}};
    char text[TIME_TEXT_SIZE];
    int64_t value, again;

    for (size_t i = 0; i < COUNT_OF(right); i++) {
        assert_int_equal(duration_parse(right[i].text, &value, NULL), 0);
        assert_int_equal(value, right[i].value);
        assert_int_equal(duration_parse(duration_format(text, value), &again, NULL), 0);
        assert_int_equal(again, value);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(duration_parse(wrong[i], &value, NULL), -EINVAL);
    assert_int_equal(interval_parse("10ms", &value, NULL), 0);
    assert_int_equal(interval_parse("9ms", &value, NULL), -ERANGE);
}

UNIT_TEST(times_in_every_notation)
{
    static const struct {
        const char *text;
        int64_t after;
    } right[] = {
        {"1704067200.123456789", 123456789},
        {"now", HOUR},
        {"-5m", 55 * MINUTE},
        {"2024-01-01T00:00:01.5Z", 1500 * MSEC},
        {"2024-01-01T05:30+05:30", 0},
        {"2023-12-31T19:00:00-0500", 0},
        {"2024-01-01T01:00:00 01:00", 0},
        {"2024-01-01 03:00", HOUR},
        {"2024-01-02", 22 * HOUR},
    };
    char text[TIME_TEXT_SIZE];
    int64_t time;

    setenv("TZ", "XXX-2", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(right); i++) {
        assert_int_equal(time_parse(right[i].text, NEW_YEAR + HOUR, &time, NULL), 0);
        assert_int_equal(time - NEW_YEAR, right[i].after);
    }
    assert_string_equal(time_format(text, NEW_YEAR + 1999 * USEC, 3), "2024-01-01T02:00:00.001");
    assert_string_equal(seconds_format(text, NEW_YEAR), "1704067200");
    assert_string_equal(seconds_format(text, -1500 * MSEC), "-1.5");
}

UNIT_TEST(a_malformed_time_is_named_in_its_error)
{
    static const char *const wrong[] = {"noon",         "5m",         "-5",
                                        "2023-02-29",   "2024-13-01", "2024-01-01T24:00",
                                        "01/02/2024",   "1,5",        "2024-01-01T00:00Zx",
                                        "1704067200000"};
    struct error err;
    int64_t time;

    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_true(time_parse(wrong[i], NEW_YEAR, &time, &err) < 0);
        assert_contains(err.text, wrong[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_exact_and_need_a_unit),
        cmocka_unit_test(times_in_every_notation),
        cmocka_unit_test(a_malformed_time_is_named_in_its_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
