/* Timed waits go by the monotonic clock. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "base/waiting.h"

UNIT_TEST(a_wait_lasts_until_its_deadline)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + 20 * MSEC;
    pthread_cond_t never;
    HOLD(&lock);

    condition_init(&never);
    while (wait_until(&never, &lock, deadline))
        continue;
    assert_true(clock_now(CLOCK_MONOTONIC) >= deadline);
    pthread_cond_destroy(&never);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_wait_lasts_until_its_deadline)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
