/* Counter repair, against seeded counters whose true rise is known. */
#include "daemon/sources/rise.h"
#include "tests/unit/unit.h"

#include <stdbool.h>
#include <stdlib.h>

#define SEEDS 200
#define READINGS 2000
#define DIP 3
#define MOST 100000

static uint64_t below(unsigned short random[3], uint64_t bound)
{
    return (uint64_t)nrand48(random) % bound;
}

/* Readings lag by up to a dip, but the last is exact. */
UNIT_TEST(dips_are_never_counted_twice)
{
    for (unsigned short seed = 0; seed < SEEDS; seed++) {
        unsigned short random[3] = {seed};
        uint64_t first = DIP + below(random, INT32_MAX), truth = first, last = first, sum = 0;

        for (int left = READINGS; left-- > 0;) {
            truth += below(random, 2) ? below(random, MOST - DIP) : 0;
            sum += (uint64_t)rise_of(&last, truth - (left ? below(random, DIP + 1) : 0), DIP, MOST);
            assert_in_range(truth - first - sum, 0, left ? DIP : 0);
        }
    }
}

UNIT_TEST(a_reset_or_a_leap_costs_only_its_own_interval)
{
    for (unsigned short seed = 0; seed < SEEDS; seed++) {
        unsigned short random[3] = {seed};
        uint64_t reading = below(random, INT32_MAX), last = reading;

        for (int i = 0; i < READINGS; i++) {
            uint64_t rise = below(random, MOST + 1);
            bool resets = below(random, 50) == 0 && reading > DIP;
            bool leaps = !resets && below(random, 50) == 0;

            reading =
                resets ? below(random, reading - DIP) : reading + rise + (leaps ? MOST + 1 : 0);
            assert_int_equal(rise_of(&last, reading, DIP, MOST), resets || leaps ? 0 : rise);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dips_are_never_counted_twice),
        cmocka_unit_test(a_reset_or_a_leap_costs_only_its_own_interval),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
