/* Telling threads from /proc, counting a rank's children once, and reads that hang. */
#include "daemon/jobs/usage.h"
#include "tests/unit/unit.h"

#include <semaphore.h>

/* What a process with those times adds to its rank. */
static int64_t settle(struct account *account, int64_t own, int64_t reaped)
{
    return account_settle(account, &(struct process){.usr = own, .reaped_usr = reaped})
        .of[USAGE_USR];
}

UNIT_TEST(a_reaped_child_adds_only_what_was_not_seen)
{
    for (int late = 0; late <= 1; late++) {
        struct account parent = {0}, child = {0};

        assert_int_equal(settle(&parent, 10, 0) + settle(&child, 500, 0), 510);
        account_inherit(&parent, &child);
        /* The parent may have been read just before it reaped. */
        if (late)
            assert_int_equal(settle(&parent, 10, 0), 0);
        assert_int_equal(settle(&parent, 11, 530), 31);
        assert_int_equal(account_total(&parent).of[USAGE_USR], 541);
    }
}

UNIT_TEST(a_branch_that_goes_unread_counts_once)
{
    struct account top = {0}, middle = {0}, leaf = {0};

    assert_int_equal(settle(&top, 1, 0) + settle(&middle, 20, 0) + settle(&leaf, 300, 0), 321);
    account_inherit(&middle, &leaf);
    assert_int_equal(settle(&middle, 20, 0), 0);
    /* It was read just before it reaped, and is gone before it can be read again. */
    account_settle(&middle, &(struct process){.usr = 20, .gone = true});
    account_inherit(&top, &middle);
    assert_int_equal(settle(&top, 1, 325), 5);
}

UNIT_TEST(a_child_that_nobody_waited_for_hides_no_later_one)
{
    struct account parent = {0}, child = {0};

    settle(&child, 500, 0);
    account_inherit(&parent, &child);
    assert_int_equal(settle(&parent, 0, 0) + settle(&parent, 0, 0), 0);
    assert_int_equal(settle(&parent, 0, 40), 40);
}

struct gate {
    struct errand errand;
    sem_t entered, open, destroyed;
};

static void gate_run(struct errand *errand)
{
    sem_post(&((struct gate *)errand)->entered);
    sem_wait(&((struct gate *)errand)->open);
}

static void gate_destroy(struct errand *errand)
{
    sem_post(&((struct gate *)errand)->destroyed);
}

static void gate_init(struct gate *gate, bool open)
{
    gate->errand = (struct errand){.run = gate_run, .destroy = gate_destroy};
    sem_init(&gate->entered, 0, 0);
    sem_init(&gate->open, 0, open);
    sem_init(&gate->destroyed, 0, 0);
}

UNIT_TEST(a_read_that_hangs_holds_up_neither_the_loop_nor_other_reads)
{
    struct helpers *helpers = helpers_new();
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + MINUTE;
    static struct gate stuck, quick;

    gate_init(&stuck, false);
    gate_init(&quick, true);
    helpers_add(helpers, &stuck.errand);
    helpers_add(helpers, &quick.errand);
    assert_int_equal(helpers_start(helpers), 0);
    sem_wait(&stuck.entered);
    assert_false(helpers_wait(helpers, MSEC));
    /* Later ticks do not wait for it again. */
    assert_true(helpers_wait(helpers, HOUR));

    while (helpers_busy(helpers, &quick.errand)) {
        assert_true(clock_now(CLOCK_MONOTONIC) < deadline);
        assert_int_equal(helpers_start(helpers), 0);
        usleep(1000);
    }
    assert_true(helpers_busy(helpers, &stuck.errand));
    helpers_drop(helpers, &quick.errand);
    helpers_drop(helpers, &stuck.errand);
    helpers_free(helpers);
    assert_int_equal(sem_trywait(&quick.destroyed), 0);
    assert_int_equal(sem_trywait(&stuck.destroyed), -1);
    sem_post(&stuck.open);
    sem_wait(&stuck.destroyed);
}

UNIT_TEST(past_so_many_reads_that_hang_the_next_waits_for_one_of_them)
{
    static struct gate gates[HELPER_THREADS_MAX + 1];
    struct gate *last = &gates[HELPER_THREADS_MAX];
    struct helpers *helpers = helpers_new();

    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        gate_init(&gates[i], false);
        helpers_add(helpers, &gates[i].errand);
    }
    for (struct gate *gate = gates; gate < last; gate++) {
        for (; sem_trywait(&gate->entered) < 0; usleep(1000))
            assert_int_equal(helpers_start(helpers), 0);
    }
    for (int look = 0; look < 2; look++) {
        assert_int_equal(helpers_start(helpers), 0);
        usleep(2 * HELPER_STUCK / USEC);
    }
    assert_int_equal(sem_trywait(&last->entered), -1);
    sem_post(&gates[0].open);
    sem_wait(&last->entered);
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        sem_post(&gates[i].open);
        helpers_drop(helpers, &gates[i].errand);
        sem_wait(&gates[i].destroyed);
    }
    helpers_free(helpers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reaped_child_adds_only_what_was_not_seen),
        cmocka_unit_test(a_branch_that_goes_unread_counts_once),
        cmocka_unit_test(a_child_that_nobody_waited_for_hides_no_later_one),
        cmocka_unit_test(a_read_that_hangs_holds_up_neither_the_loop_nor_other_reads),
        cmocka_unit_test(past_so_many_reads_that_hang_the_next_waits_for_one_of_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
